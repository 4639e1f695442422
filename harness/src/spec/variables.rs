//! `${VAR}` and its relatives, expanded as the clients do.

use std::{
    collections::BTreeSet,
    env,
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
    sync::LazyLock,
};

use anyhow::ensure;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Program, Remote, Spec};
use crate::files::read_text;

/// `${anything}`, or Gemini's `$NAME`.
pub(crate) static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{([^{}]+)\}|\$([A-Za-z_][A-Za-z0-9_]*)"));
static IN_BARE_BRACES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{((?:env|file):[^{}]+)\}"));
static IN_DOUBLE_BRACES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{\{\s*((?:secrets|inputs)\.[^{}\s]+)\s*\}\}"));

/// Starts a reference to the text of a file, and the name of such a file in [`Unset`].
pub(crate) const FILE_PREFIX: &str = "file:";

/// Which references a text has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    None,
    /// `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${input:id}`, `${workspaceFolder}` and the like.
    Braces,
    /// Those, and `$NAME`.
    Shell,
    /// `${NAME}` and `${NAME:default}`.
    ColonDefault,
    /// `{env:NAME}` and `{file:path}`.
    BareBraces,
    /// `${{ secrets.NAME }}` and `${{ inputs.id }}`.
    DoubleBraces,
}

pub(crate) struct Variables {
    pub(crate) syntax: Syntax,
    /// What `${workspaceFolder}` is, and where relative paths start.
    pub(crate) workspace: PathBuf,
    /// The folder of the configuration, if the text is from one.
    pub(crate) folder: Option<PathBuf>,
}

/// The environment variables that are needed and not set.
pub(crate) type Unset = BTreeSet<String>;

/// Expands the value of a flag. Also returns the names of the variables in it.
pub fn expand_or_fail(text: &str) -> anyhow::Result<(String, Vec<String>)> {
    ensure!(
        !REFERENCE.replace_all(text, "").contains("${"),
        "a `${{` in --header or --url has no closing `}}`"
    );
    let mut unset = Unset::new();
    let expanded =
        Variables { syntax: Syntax::Braces, workspace: ".".into(), folder: None }.text(text, &mut unset);
    if let Some(name) = unset.first() {
        anyhow::bail!("the environment variable {name} is not set");
    }
    let references = REFERENCE.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    let names = references.filter_map(|reference| reference.trim_start_matches("env:").split(":-").next());
    Ok((expanded, names.map(str::to_owned).collect()))
}

impl Syntax {
    /// Whether a value only names a variable, and has no default that could be a secret.
    pub(crate) fn only_names_variable(self, text: &str) -> bool {
        let is_whole = |found: Captures| {
            found[0] == *text && found.get(1).is_some_and(|inner| !self.usual(inner.as_str()).contains(":-"))
        };
        self.pattern().captures(text).is_some_and(is_whole)
    }

    /// For a copy in another folder: `text` with the references that start in `folder` made absolute.
    pub(crate) fn anchored(self, text: &str, folder: &Path) -> String {
        let anchored = self.pattern().replace_all(text, |found: &Captures| {
            let reference = found.get(1).map_or("", |inner| inner.as_str());
            match (self, reference.strip_prefix(FILE_PREFIX)) {
                (Self::BareBraces, Some(file)) if !file.starts_with("~/") => {
                    format!("{{{FILE_PREFIX}{}}}", folder.join(file).display())
                }
                (Self::Braces, _) if is_own_folder(reference) => folder.display().to_string(),
                _ => found[0].to_owned(),
            }
        });
        anchored.into_owned()
    }

    fn pattern(self) -> &'static Regex {
        match self {
            Self::BareBraces => &IN_BARE_BRACES,
            Self::DoubleBraces => &IN_DOUBLE_BRACES,
            Self::None | Self::Braces | Self::Shell | Self::ColonDefault => &REFERENCE,
        }
    }

    /// What is inside a reference's braces, as [`Self::Braces`] would have it.
    fn usual(self, inner: &str) -> String {
        match self {
            Self::ColonDefault => inner.replacen(':', ":-", 1),
            Self::DoubleBraces => match inner.split_once('.') {
                Some(("inputs", id)) => format!("input:{id}"),
                other => other.map_or(inner, |(_, name)| name).to_owned(),
            },
            Self::None | Self::Braces | Self::Shell | Self::BareBraces => inner.to_owned(),
        }
    }
}

impl Variables {
    /// Also adds what `entry` takes from the environment or from a file in its own way.
    pub(crate) fn expand(&self, written: &Spec, entry: &Value) -> (Spec, Unset) {
        let mut unset = Unset::new();
        let mut expand = |text: &String| self.text(text, &mut unset);
        let spec = match written {
            Spec::Program(Program { command, args, env, cwd }) => {
                let file = entry["envFile"].as_str().map(|file| self.workspace.join(expand(&file.into())));
                let from_file = file.and_then(|file| read_text(&file).ok()).unwrap_or_default();
                let own = env.iter().map(|(name, value)| (name.clone(), expand(value)));
                Spec::Program(Program {
                    env: from_file.lines().filter_map(assignment).chain(own).collect(),
                    command: expand(command),
                    args: args.iter().map(&mut expand).collect(),
                    cwd: cwd.as_ref().map(|cwd| self.workspace.join(expand(cwd)).to_string_lossy().into()),
                })
            }
            Spec::Remote(Remote { url, headers, is_sse }) => {
                let url = expand(url);
                let mut headers: Vec<_> =
                    headers.iter().map(|(name, value)| (name.clone(), expand(value))).collect();
                if let Some(variable) = entry["bearer_token_env_var"].as_str() {
                    let token = look_up(variable, &mut unset);
                    headers.extend(token.map(|token| ("Authorization".into(), format!("Bearer {token}"))));
                }
                for (name, variable) in super::map(entry, "env_http_headers").unwrap_or_default() {
                    headers.extend(env::var(variable).ok().map(|value| (name, value)));
                }
                Spec::Remote(Remote { url, headers, is_sse: *is_sse })
            }
        };
        (spec, unset)
    }

    /// A reference that has no value is left as `${…}`, which is how the rest of the code knows one.
    fn text(&self, text: &str, unset: &mut Unset) -> String {
        if self.syntax == Syntax::None || !text.contains(['$', '{']) {
            return text.to_owned();
        }
        let expanded = self.syntax.pattern().replace_all(text, |found: &Captures| match found.get(1) {
            Some(inner) => {
                let reference = self.syntax.usual(inner.as_str());
                self.value(&reference, unset).unwrap_or_else(|| format!("${{{reference}}}"))
            }
            None if self.syntax == Syntax::Shell => {
                self.value(&found[2], unset).unwrap_or_else(|| found[0].into())
            }
            None => found[0].into(),
        });
        expanded.into_owned()
    }

    fn value(&self, reference: &str, unset: &mut Unset) -> Option<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        match reference {
            "workspaceFolder" | "workspaceRoot" => return Some(text(&self.workspace)),
            "workspaceFolderBasename" => return self.workspace.file_name().map(|name| text(name.as_ref())),
            "userHome" => return env::home_dir().map(|home| text(&home)),
            "pathSeparator" | "/" => return Some(MAIN_SEPARATOR_STR.into()),
            _ if self.folder.is_some() && is_own_folder(reference) => {
                return self.folder.as_deref().map(text);
            }
            _ => {}
        }
        if let (Syntax::BareBraces, Some(file)) = (self.syntax, reference.strip_prefix(FILE_PREFIX)) {
            let content = self.content_of(file);
            if content.is_none() {
                unset.insert(reference.to_owned());
            }
            return content;
        }
        // VS Code would ask the user.
        if let Some(id) = reference.strip_prefix("input:") {
            return look_up(&format!("MCPREEL_INPUT_{}", upper_snake_case(id)), unset);
        }
        let name = reference.strip_prefix("env:").unwrap_or(reference);
        match name.split_once(":-") {
            Some((name, default)) => {
                Some(env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or(default.into()))
            }
            // Anything else is for a shell to expand, as in `sh -c 'echo ${1%.py}'`.
            None if !name.starts_with(|c: char| c.is_ascii_digit()) && is_name(name) => look_up(name, unset),
            None => None,
        }
    }

    fn content_of(&self, file: &str) -> Option<String> {
        let path = match file.strip_prefix("~/") {
            Some(in_home) => env::home_dir()?.join(in_home),
            None => self.folder.as_ref()?.join(file),
        };
        // Reading a pipe or a device might never end.
        if !path.is_file() {
            return None;
        }
        Some(read_text(&path).ok()?.trim().to_owned())
    }
}

/// Claude Code sets this variable to the folder of a plugin, which is where its configuration is.
fn is_own_folder(reference: &str) -> bool {
    reference == "CLAUDE_PLUGIN_ROOT" && env::var_os(reference).is_none()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn look_up(name: &str, unset: &mut Unset) -> Option<String> {
    let value = env::var(name).ok();
    if value.is_none() {
        unset.insert(name.to_owned());
    }
    value
}

/// A line of an `envFile`.
fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.rsplit_once(quote));
    let (value, _) = quoted.or(value.split_once(" #")).unwrap_or((value, ""));
    is_name(name).then(|| (name.to_owned(), value.to_owned()))
}

/// `my-server` as the end of an environment variable's name: `MY_SERVER`.
pub(crate) fn upper_snake_case(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}
