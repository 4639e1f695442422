//! The configuration files of MCP clients.
//!
//! Every client's file comes down to named servers, each with a [`Spec`]. A server that `wrap` has
//! routed through the recorder is read as the server that it was.

mod copy;
mod dialect;
mod document;
mod edit;
mod oauth;
mod recorder;
mod wrapping;

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use mcpreel_cassettes::text::printable;
use mcpreel_proxy::Upstream;
use serde_json::Value;

use dialect::Dialect;
use document::Document;
pub use recorder::Recorder;
pub use wrapping::Recorders;

use crate::{
    naming,
    spec::{REFERENCE, Spec, Unset, Variables, upper_snake_case},
};

/// Where clients keep their servers.
pub const ROOTS: [&[&str]; 5] =
    [&["mcpServers"], &["servers"], &["mcp_servers"], &["context_servers"], &["mcp", "servers"]];

/// A client's configuration file, found valid.
pub struct Config {
    pub path: PathBuf,
    /// The servers that are enabled, in the file's order.
    pub servers: Vec<Configured>,
    disabled: Vec<Configured>,
    document: Document,
    dialect: Dialect,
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
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let config = Self::of(path, Document::read(path)?)?;
        if config.servers.is_empty() && config.recorders().is_empty() {
            bail!(
                "{} has no enabled server with a command or a URL; they are looked for under `mcpServers`, \
                 `servers`, `mcp_servers` and `context_servers`",
                path.display()
            );
        }
        Ok(config)
    }

    fn of(path: &Path, document: Document) -> anyhow::Result<Self> {
        let dialect = Dialect::of(path, &document);
        let variables = Variables { syntax: dialect.variables(), workspace: project(path) };
        let (mut servers, mut disabled) = (Vec::<Configured>::new(), Vec::new());
        for root in ROOTS {
            let root: Vec<_> = root.iter().map(ToString::to_string).collect();
            let wrong = |place: &[String], why: &str| {
                anyhow!("{}, line {}: {}", path.display(), document.line(place), printable(why))
            };
            let entries = match document.get(&root) {
                None | Some(Value::Null) => continue,
                Some(Value::Object(entries)) => entries,
                Some(_) => return Err(wrong(&root, "this must map each server's name to its settings")),
            };
            for (name, entry) in entries {
                let place = [&root[..], std::slice::from_ref(name)].concat();
                let is_enabled = entry["disabled"] != true && entry["enabled"] != false;
                let written = match dialect.read(entry) {
                    Ok(Some(written)) => written,
                    Err(mistake) if is_enabled => {
                        let place = [&place[..], mistake.key.map(str::to_owned).as_slice()].concat();
                        return Err(wrong(&place, &format!("the server `{name}` {}", mistake.why)));
                    }
                    _ => continue,
                };
                if servers.iter().any(|server| server.name == *name) {
                    return Err(wrong(&place, &format!("there are two servers named `{name}`; rename one")));
                }
                let (recorder, inner) = Recorder::of(&written).unzip();
                let written = inner.unwrap_or(written);
                let (spec, unset) = variables.expand(&written, entry);
                let server = Configured { name: name.clone(), spec, written, unset, recorder, place };
                if is_enabled { &mut servers } else { &mut disabled }.push(server);
            }
        }
        Ok(Self { path: path.to_owned(), servers, disabled, document, dialect })
    }

    fn entries(&self) -> impl Iterator<Item = &Configured> {
        self.servers.iter().chain(&self.disabled)
    }

    /// The server of this name, or an error that lists the names.
    pub fn server(&self, name: &str) -> anyhow::Result<&Configured> {
        self.servers.iter().find(|server| server.name == name).ok_or_else(|| {
            let names: Vec<_> = self.servers.iter().map(|server| printable(&server.name)).collect();
            anyhow!(
                "{} has no server `{}`; it has {}",
                self.path.display(),
                printable(name),
                names.join(", ")
            )
        })
    }

    pub fn has_disabled(&self, name: &str) -> bool {
        self.disabled.iter().any(|server| server.name == name)
    }

    /// Refuses two servers that would share a cassette, on any file system.
    pub fn check_cassette_names(&self) -> anyhow::Result<()> {
        for (at, server) in self.servers.iter().enumerate() {
            let is_alike = |other: &&Configured| other.stem().to_lowercase() == server.stem().to_lowercase();
            if let Some(other) = self.servers[..at].iter().find(is_alike) {
                bail!(
                    "{}, line {}: the servers `{}` and `{}` would share the cassette {}.jsonl; rename one",
                    self.path.display(),
                    self.document.line(&server.place),
                    printable(&other.name),
                    printable(&server.name),
                    server.stem(),
                );
            }
        }
        Ok(())
    }
}

impl Configured {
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
        naming::stem(&self.name)
    }

    /// The variable in which `run` gives its local address.
    pub fn url_variable(&self) -> String {
        format!("MCPREEL_URL_{}", upper_snake_case(&self.name))
    }

    /// Its environment variables and arguments, or its headers, which may hold secrets.
    pub fn settings(&self) -> Vec<(String, String)> {
        let mut settings = self.spec.settings();
        settings.retain(|(_, value)| !self.lacks_variable_in(value));
        settings
    }

    /// Whether a value of `spec` still names a variable, for want of its value.
    pub fn lacks_variable_in(&self, value: &str) -> bool {
        value.contains('$')
            && self.unset.iter().any(|name| value.contains(name) || value.contains("${input:"))
    }

    /// The text of a value of `spec` before, between and after the variables that it lacks.
    pub fn literals_of<'a>(&self, value: &'a str) -> Vec<&'a str> {
        if self.lacks_variable_in(value) { REFERENCE.split(value).collect() } else { vec![value] }
    }

    /// The real server, if every variable that it needs is set.
    pub fn upstream(&self, ca_cert: Option<&Path>) -> anyhow::Result<Upstream> {
        self.live()?.upstream(ca_cert)
    }

    /// Its spec, for whoever is about to start the real server.
    pub fn live(&self) -> anyhow::Result<&Spec> {
        if !self.unset.is_empty() {
            let names: Vec<_> = self.unset.iter().map(|name| printable(name)).collect();
            bail!("the server `{}` needs {} in the environment", printable(&self.name), names.join(" and "));
        }
        Ok(&self.spec)
    }
}

/// Where a client starts the servers of a configuration: in its folder, or above `.vscode` and the like.
pub fn project(config: &Path) -> PathBuf {
    let mut folder = std::path::absolute(config).unwrap_or_default();
    folder.pop();
    if [".vscode", ".cursor", ".gemini", ".codex", ".zed"].iter().any(|name| folder.ends_with(name)) {
        folder.pop();
    }
    folder
}
