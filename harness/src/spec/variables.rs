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
    LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}|\$([A-Za-z_][A-Za-z0-9_]*)").expect("the pattern is valid"));

/// Which references a text has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    None,
    Braces,
    /// `$NAME` too.
    Shell,
}

pub(crate) struct Variables {
    pub(crate) syntax: Syntax,
    /// What `${workspaceFolder}` is, and where relative paths start.
    pub(crate) workspace: PathBuf,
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
    let expanded = Variables { syntax: Syntax::Braces, workspace: ".".into() }.text(text, &mut unset);
    if let Some(name) = unset.first() {
        anyhow::bail!("the environment variable {name} is not set");
    }
    let references = REFERENCE.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    let names = references.filter_map(|reference| reference.trim_start_matches("env:").split(":-").next());
    Ok((expanded, names.map(str::to_owned).collect()))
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

    fn text(&self, text: &str, unset: &mut Unset) -> String {
        if self.syntax == Syntax::None || !text.contains('$') {
            return text.to_owned();
        }
        let expanded = REFERENCE.replace_all(text, |found: &Captures| {
            let name =
                if self.syntax == Syntax::Shell { found.get(1).or(found.get(2)) } else { found.get(1) };
            name.and_then(|name| self.value(name.as_str(), unset)).unwrap_or_else(|| found[0].to_owned())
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
            _ => {}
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
