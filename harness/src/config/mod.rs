//! The configuration files of MCP clients.
//!
//! Every client's file comes down to named servers, each with a [`Spec`]. A server that `wrap` has
//! routed through the recorder is read as the server that it was.

mod bridge;
mod clients;
mod copy;
mod document;
mod edit;
mod entries;
mod oauth;
mod places;
mod recorder;
mod shorthand;
mod wrapping;

use std::{
    collections::{HashMap, HashSet},
    fmt,
    path::{Path, PathBuf},
};

use anyhow::bail;
use mcpreel_cassettes::text::printable;
use mcpreel_proxy::{Upstream, tell};
use serde_json::Value;

pub use bridge::HEADER_VARIABLE;
use clients::Client;
use document::Document;
pub use entries::top_keys;
use entries::{Entries, Entry};
pub use places::{Found, find, project};
pub use recorder::Recorder;
pub use wrapping::Recorders;

use crate::{
    naming,
    spec::{FILE_PREFIX, Mistake, REFERENCE, Spec, Unset, Variables, upper_snake_case},
};

/// A client's configuration file.
pub struct Config {
    pub path: PathBuf,
    /// The servers that are enabled, in the file's order.
    pub servers: Vec<Configured>,
    pub disabled: Vec<Configured>,
    /// What stands where servers do, and cannot be read as one. It is no reason to refuse the others.
    pub passed_over: Vec<PassedOver>,
    /// The places of all that is disabled or passed over.
    unused: Vec<Vec<String>>,
    document: Document,
    client: &'static Client,
}

/// An entry that cannot be read.
pub struct PassedOver {
    name: Option<String>,
    line: Option<usize>,
    why: String,
}

/// One server of a [`Config`].
#[derive(Clone, Debug)]
pub struct Configured {
    pub name: String,
    /// With variables expanded from this process's environment.
    pub spec: Spec,
    /// As the file has it.
    pub written: Spec,
    /// The environment variables that `spec` needs and that are not set. They stay as written.
    pub unset: Unset,
    /// What `wrap` has put in front of it.
    pub recorder: Option<Recorder>,
    /// The keys that lead to its entry.
    place: Vec<String>,
}

impl Config {
    /// Tells the user what it passes over, and refuses a file that leaves nothing to do.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let config = Self::open(path)?;
        for entry in &config.passed_over {
            tell(format_args!("passed over in {}, {entry}", path.display()));
        }
        if config.servers.is_empty() && config.recorders().is_empty() {
            bail!(
                "{} has no enabled server with a command or a URL; they are looked for under `mcpServers`, \
                 `servers`, `mcp_servers`, `context_servers` and `mcp`, and at the top level",
                path.display()
            );
        }
        Ok(config)
    }

    fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self::of(path, Document::read(path)?))
    }

    fn of(path: &Path, mut document: Document) -> Self {
        let Entries { entries, roots, misshapen } = Entries::of(&document);
        let client = Client::of(path, &document, &roots);
        for entry in &entries {
            if let Some(members) = document.object_mut(&entry.place) {
                (client.spell_out)(members);
            }
        }
        let (mut servers, mut disabled, mut unused) = (Vec::new(), Vec::new(), Vec::new());
        let mut mistakes: Vec<_> = misshapen
            .into_iter()
            .map(|place| (None, place, "this must map each server's name to its settings".to_owned()))
            .collect();
        let mut names = HashSet::new();
        for entry in entries {
            let value = document.get(&entry.place).unwrap_or(&Value::Null);
            let is_enabled = value["disabled"] != true && value["enabled"] != false;
            let server = match Spec::read(value) {
                Err(Mistake { key: None, .. })
                    if value["type"] == "sdk" || (client.has_extensions && value.is_object()) =>
                {
                    continue;
                }
                Ok(_) if names.contains(&entry.name) => {
                    Err(Mistake { key: None, why: "has the name of an earlier one; rename it".into() })
                }
                written => written.map(|written| Configured::in_file(path, client, &entry, value, written)),
            };
            if !is_enabled || server.is_err() {
                unused.push(entry.place.clone());
            }
            match (server, is_enabled) {
                (Ok(server), true) => {
                    names.insert(entry.name);
                    servers.push(server);
                }
                (Ok(server), false) => disabled.push(server),
                (Err(Mistake { key, why }), true) => {
                    let place = [&entry.place[..], key.map(str::to_owned).as_slice()].concat();
                    mistakes.push((Some(entry.name), place, why));
                }
                (Err(_), false) => {}
            }
        }
        let lines = document.lines(mistakes.iter().map(|(_, place, _)| &place[..]));
        let passed_over = mistakes.into_iter().zip(lines);
        let passed_over = passed_over.map(|((name, _, why), line)| PassedOver { name, line, why }).collect();
        Self { path: path.to_owned(), servers, disabled, passed_over, unused, document, client }
    }

    fn entries(&self) -> impl Iterator<Item = &Configured> {
        self.servers.iter().chain(&self.disabled)
    }

    /// The server of this name, or an error that says why there is none.
    pub fn server(&self, name: &str) -> anyhow::Result<&Configured> {
        if let Some(server) = self.servers.iter().find(|server| server.name == name) {
            return Ok(server);
        }
        if let Some(entry) = self.passed_over.iter().find(|entry| entry.name.as_deref() == Some(name)) {
            bail!("{}, {entry}", self.path.display());
        }
        let names: Vec<_> = self.servers.iter().map(|server| printable(&server.name)).collect();
        bail!("{} has no server `{}`; it has {}", self.path.display(), printable(name), names.join(", "))
    }

    pub(crate) fn has_disabled(&self, name: &str) -> bool {
        self.disabled.iter().any(|server| server.name == name)
    }

    /// Refuses two servers that would share a cassette, on any file system.
    pub fn check_cassette_names(&self) -> anyhow::Result<()> {
        let mut by_stem = HashMap::new();
        for server in &self.servers {
            if let Some(other) = by_stem.insert(server.stem().to_lowercase(), server) {
                let line = self.document.lines([&server.place[..]])[0];
                bail!(
                    "{}{}: the servers `{}` and `{}` would share the cassette {}.jsonl; rename one",
                    self.path.display(),
                    line.map(|line| format!(", line {line}")).unwrap_or_default(),
                    printable(&other.name),
                    printable(&server.name),
                    server.stem(),
                );
            }
        }
        Ok(())
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(name) = &self.name {
            write!(f, "the server `{}` ", printable(name))?;
        }
        f.write_str(&self.why)
    }
}

impl Configured {
    fn in_file(path: &Path, client: &Client, entry: &Entry, value: &Value, written: Spec) -> Self {
        let variables = Variables {
            syntax: client.variables,
            workspace: entry.project.as_ref().map_or_else(|| project(path), PathBuf::from),
            folder: Some(places::folder_of(path)),
        };
        let (recorder, inner) = Recorder::of(&written).unzip();
        let written = inner.unwrap_or(written);
        let (spec, unset) = variables.expand(&written, value);
        Self { name: entry.name.clone(), spec, written, unset, recorder, place: entry.place.clone() }
    }

    /// A server that is in no file.
    pub(crate) fn new(name: &str, entry: &Value, variables: &Variables) -> anyhow::Result<Self> {
        let written = Spec::parse(entry)?;
        let (spec, unset) = variables.expand(&written, entry);
        Ok(Self { name: name.to_owned(), spec, written, unset, recorder: None, place: Vec::new() })
    }

    /// Its cassette in `folder`, whatever its name is made of.
    pub fn cassette(&self, folder: &Path) -> PathBuf {
        naming::cassette_in(folder, &self.name)
    }

    /// Its name, fit to be a file's.
    pub fn stem(&self) -> String {
        crate::settings::stem(&self.name)
    }

    /// The variable in which `run` gives its local address.
    pub(crate) fn url_variable(&self) -> String {
        format!("MCPREEL_URL_{}", upper_snake_case(&self.name))
    }

    /// Its environment variables and arguments, or its headers, which may hold secrets.
    pub fn settings(&self) -> Vec<(String, String)> {
        let mut settings = self.spec.settings();
        settings.retain(|(_, value)| !self.lacks_variable_in(value));
        settings
    }

    /// Whether a value of `spec` still names a variable, for want of its value.
    pub(crate) fn lacks_variable_in(&self, value: &str) -> bool {
        value.contains('$')
            && self.unset.iter().any(|name| value.contains(name) || value.contains("${input:"))
    }

    /// The text of a value of `spec` before, between and after the variables that it lacks.
    pub(crate) fn literals_of<'a>(&self, value: &'a str) -> Vec<&'a str> {
        if self.lacks_variable_in(value) { REFERENCE.split(value).collect() } else { vec![value] }
    }

    /// The real server, if every variable that it needs is set.
    pub fn upstream(&self, ca_cert: Option<&Path>) -> anyhow::Result<Upstream> {
        self.live()?.upstream(ca_cert)
    }

    /// Its spec, for whoever is about to start the real server.
    pub fn live(&self) -> anyhow::Result<&Spec> {
        if let Some(file) = self.unset.iter().find_map(|name| name.strip_prefix(FILE_PREFIX)) {
            bail!(
                "the server `{}` needs the file {}, which cannot be read",
                printable(&self.name),
                printable(file)
            );
        }
        if !self.unset.is_empty() {
            let names: Vec<_> = self.unset.iter().map(|name| printable(name)).collect();
            bail!("the server `{}` needs {} in the environment", printable(&self.name), names.join(" and "));
        }
        Ok(&self.spec)
    }
}
