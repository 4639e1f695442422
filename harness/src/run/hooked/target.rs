//! What a connection is to, and whether a cassette was recorded from that.

use std::{collections::BTreeMap, fs, path::Path, sync::LazyLock};

use mcpreel_cassettes::{
    Frame, Header, Var,
    placeholder::{self, Mark},
    text::hex,
};
use regex::Regex;
use sha2::{Digest, Sha256};

use super::{
    given::{self, Values},
    name,
    project::{INSTALLED, Project},
};
use crate::{config::Configured, run::identify::fits, spec::Program};

static LOOPBACK_PORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(localhost|127\.0\.0\.1|\[::1\]|0\.0\.0\.0):[0-9]+").expect("the pattern is valid")
});

/// The path of an interpreter, as an argument or in a shell's script.
static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|[\s'"])/[^\s'"]*/bin/(python|node)[0-9.]*t?($|[\s'"])"#).expect("the pattern is valid")
});

/// An absolute path, or a number as long as a port that the system chooses.
static CHANGING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"['"](/|\w:\\)[^'"\n]*|#!.*|[0-9]{5,}"#).expect("the pattern is valid"));

/// Stands for any text in a recorded word. No argument can hold it.
const ANY: &str = "\0";

#[derive(Clone)]
pub(super) struct Target {
    pub(super) name: String,
    /// Its name is the configuration's, and is all its identity.
    pub(super) is_configured: bool,
    pub(super) header: Header,
    /// What else tells two starts apart, and is not stored: the folder, and the changes to the environment.
    manner: Vec<String>,
    /// Its environment or headers, which may hold secrets.
    pub(super) settings: Vec<(String, String)>,
    /// The temporary folders that it is given, in order.
    pub(super) temporary: Vec<String>,
    /// All its variables or its own headers, once they are known.
    values: Option<Values>,
    /// Its client reads no answer once it has closed the connection.
    pub(super) stops_reading_at_close: bool,
}

impl Target {
    /// `temporary` are the folders that it may mention.
    pub(super) fn of_program(
        program: &Program,
        changes: &BTreeMap<String, String>,
        project: &Project,
        temporary: &[String],
    ) -> Self {
        let (mut command, cwd) = (program.words(), program.cwd.clone().unwrap_or_default());
        let scripts = scripts(&command, Path::new(&cwd), project, temporary);
        // Where a program is installed differs between machines.
        command[0] = name::program(&command[0]).to_owned();
        for word in &mut command {
            *word = INTERPRETER.replace_all(word, "$1$2$3").into_owned();
        }
        let given = command
            .iter()
            .chain([&cwd])
            .chain(program.env.values())
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("\n");
        let temporary = mentioned(given.as_bytes(), temporary);
        let mut folders =
            [project.vars().into_iter().map(|var| var.value).collect(), temporary.clone()].concat();
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        let portable =
            |word: &String| folders.iter().fold(word.clone(), |word, folder| word.replace(folder, "{{}}"));
        Self {
            name: name::of_command(&command.iter().map(portable).collect::<Vec<_>>()),
            is_configured: false,
            settings: crate::spec::Spec::Program(program.clone()).settings(),
            header: Header {
                transport: "stdio".into(),
                command,
                scripts,
                given: given::digests(changes),
                ..Header::default()
            },
            manner: changes.iter().map(|(name, value)| format!("{name}={value}")).chain([cwd]).collect(),
            temporary,
            values: Some(program.env.clone()),
            stops_reading_at_close: false,
        }
    }

    pub(super) fn of_url(header: Header, host: &str, settings: Vec<(String, String)>) -> Self {
        Self {
            name: name::of_host(host),
            is_configured: false,
            header,
            manner: Vec::new(),
            settings,
            temporary: Vec::new(),
            values: None,
            stops_reading_at_close: true,
        }
    }

    /// For a connection to a URL, with the `X-` headers of its first message.
    pub(super) fn opened_by(mut self, first: &Frame) -> Self {
        if self.values.is_none() {
            let headers = first.http.iter().flat_map(|http| http.private.iter().cloned());
            let values = self.values.insert(headers.filter(|(name, _)| name.starts_with("x-")).collect());
            self.header.given = given::digests(values);
        }
        self
    }

    /// A variable or header that had another value when a cassette was recorded.
    pub(super) fn changed_value<'a>(&'a self, recorded: &'a Header) -> Option<&'a str> {
        given::changed(
            &recorded.given,
            &self.header.given,
            self.values.as_ref().filter(|_| !self.is_configured)?,
        )
    }

    pub(super) fn named_by(self, configured: &Configured) -> Self {
        let settings = [configured.settings(), self.settings].concat();
        Self { name: configured.name.clone(), is_configured: true, settings, ..self }
    }

    pub(super) fn is_same_start(&self, other: &Self) -> bool {
        match self.is_configured {
            true => other.is_configured && self.name == other.name,
            false => (&self.header, &self.manner) == (&other.header, &other.manner),
        }
    }

    /// Whether a stored header has this command or URL, whatever its secrets are.
    pub(super) fn fits(&self, recorded: &Header, vars: &[Var]) -> bool {
        let words = |header: &Header| header.command.iter().chain(&header.url).cloned().collect::<Vec<_>>();
        let (mut recorded, own) = (words(recorded), words(&self.header));
        if let Some(program) = recorded.first_mut().filter(|_| self.header.url.is_none()) {
            *program = name::program(program).to_owned();
        }
        let is_same = |(recorded, own): (&String, &String)| {
            let (recorded, own) = (comparable(&expand(recorded, vars)), comparable(own));
            recorded == own || fits(&recorded.split(ANY).collect::<Vec<_>>(), &own)
        };
        recorded.len() == own.len() && recorded.iter().zip(&own).all(is_same)
    }

    /// A script that is gone has not changed: replay does not need it.
    pub(super) fn changed_script<'a>(&self, recorded: &'a Header) -> Option<&'a str> {
        let has_changed = |(path, digest): &(&String, &String)| {
            self.header.scripts.get(*path).is_some_and(|own| own != *digest)
        };
        recorded.scripts.iter().find(has_changed).map(|(path, _)| &**path)
    }
}

/// Those of these paths that are in a text, in its order.
pub(super) fn mentioned(text: &[u8], paths: &[String]) -> Vec<String> {
    if paths.is_empty() {
        return Vec::new();
    }
    let text = String::from_utf8_lossy(text).replace(r"\\", r"\");
    let is_whole = |&(at, path): &(usize, &str)| {
        !text[at + path.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
    };
    let mut found: Vec<_> =
        paths.iter().filter_map(|path| text.match_indices(&**path).find(is_whole)).collect();
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(|(_, path)| path.to_owned()).collect()
}

fn expand(stored: &str, vars: &[Var]) -> String {
    let (mut expanded, mut done) = (String::new(), 0);
    for (span, mark) in placeholder::marks(stored.as_bytes()) {
        expanded += &stored[done..span.start];
        if let Mark::Placeholder(placeholder) = mark {
            expanded += vars.iter().find(|var| var.name == placeholder.name).map_or(ANY, |var| &var.value);
        }
        done = span.end;
    }
    expanded + &stored[done..]
}

/// Without a port on loopback, and without the place where a package is installed.
fn comparable(word: &str) -> String {
    let word = LOOPBACK_PORT.replace_all(word, "localhost").replace('\\', "/").replace("\r\n", "\n");
    let in_package = INSTALLED.iter().find_map(|folder| word.rsplit_once(&format!("/{folder}/")));
    in_package.filter(|(before, _)| !before.contains('\n')).map_or(&*word, |(_, rest)| rest).to_owned()
}

/// The digest of each script that a command names, if it is the project's own or a test has written it.
fn scripts(
    command: &[String],
    cwd: &Path,
    project: &Project,
    temporary: &[String],
) -> BTreeMap<String, String> {
    const EXTENSIONS: [&str; 9] = ["py", "js", "mjs", "cjs", "ts", "mts", "cts", "sh", "rb"];
    let directory = command.windows(2).find(|pair| pair[0] == "--directory").map(|pair| cwd.join(&pair[1]));
    let cwd = directory.as_deref().unwrap_or(cwd);
    let is_script =
        |word: &&str| Path::new(word).extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own == *it));
    let in_shell =
        command.windows(2).filter(|pair| pair[0] == "-c" && name::program(&command[0]).ends_with("sh"));
    let words =
        command.iter().map(String::as_str).chain(in_shell.flat_map(|pair| pair[1].split_whitespace()));
    let mut paths: Vec<_> = words.filter(is_script).map(|word| cwd.join(word)).collect();
    for pair in command.windows(2).filter(|pair| pair[0] == "-m") {
        let module = pair[1].replace('.', "/");
        for folder in [cwd.to_owned(), project.root.clone(), project.root.join("src")] {
            paths.extend(
                [format!("{module}.py"), format!("{module}/__main__.py")].map(|file| folder.join(file)),
            );
        }
    }
    let digest = |path: &Path| {
        let path = dunce::canonicalize(path).ok()?;
        let is_installed = path.iter().any(|part| INSTALLED.iter().any(|it| part == *it));
        let name = match temporary.iter().find_map(|folder| path.strip_prefix(folder).ok()) {
            Some(below) => format!("TMP/{}", below.display()).replace('\\', "/"),
            None if path.starts_with(&project.repository) && !is_installed => project.relative(&path),
            None => return None,
        };
        // Git may convert line ends, and a script that a test writes may name this run's folders and ports.
        let mut text = fs::read_to_string(&path).ok()?.replace("\r\n", "\n");
        if name.starts_with("TMP/") {
            text = CHANGING.replace_all(&text, "").into_owned();
        }
        Some((name, hex(&Sha256::digest(text)[..8])))
    };
    paths.iter().filter_map(|path| digest(path)).collect()
}
