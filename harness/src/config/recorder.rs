//! An entry that starts `mcpreel record` in front of its server.

use std::path::Path;

use mcpreel_proxy::login::Store;
use serde_json::{Map, Value};

use super::{
    Configured, Dialect, Document,
    edit::Change::{self, DropFirst, Prepend, Remove, Set},
};
use crate::spec::{HEADER_KEYS, Program, Remote, Spec, URL_KEYS};

/// The keys that may name an entry's transport.
const TYPE_KEYS: [&str; 2] = ["type", "transport"];

/// With a number after it, the variable that holds a header's value.
const HEADER_VARIABLE: &str = "MCPREEL_HEADER_";
/// Codex refuses these beside a `command`, so they are kept under another name.
const CODEX_OAUTH_KEYS: [(&str, &str); 4] = [
    ("auth", "mcpreel_auth"),
    ("oauth", "mcpreel_oauth"),
    ("oauth_resource", "mcpreel_oauth_resource"),
    ("scopes", "mcpreel_scopes"),
];

/// The recorder's command, up to where the server begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorder {
    pub program: String,
    /// `record`, the cassette and any flags.
    pub args: Vec<String>,
    /// Where it finds the login for a remote server, if not in the usual place. Few clients hand their
    /// environment on.
    pub home: Option<String>,
    /// It has its server's headers on the command line, as `wrap` once wrote them.
    pub shows_headers: bool,
}

impl Recorder {
    /// The recorder that an entry starts, and the server behind it.
    pub(super) fn of(spec: &Spec) -> Option<(Self, Spec)> {
        let Spec::Program(outer) = spec else { return None };
        let is_ours = Path::new(&outer.command).file_name()?.to_str()?.contains("mcpreel");
        if !is_ours || outer.args.first()? != "record" {
            return None;
        }
        let (own, server) =
            outer.args.split_at(outer.args.iter().position(|arg| arg == "--" || arg == "--url")?);
        let inner = match server {
            [dashes, command, args @ ..] if dashes == "--" => {
                Spec::Program(Program { command: command.clone(), args: args.to_vec(), ..outer.clone() })
            }
            [_, url, flags @ ..] => {
                let header = |pair: &[String]| match pair {
                    [flag, header] if flag == "--header" => {
                        header.split_once(':').map(|(name, value)| (name.into(), value.trim_start().into()))
                    }
                    [flag, header] if flag == "--header-env" => {
                        let (name, variable) = header.split_once('=')?;
                        Some((name.to_owned(), outer.env.get(variable)?.clone()))
                    }
                    _ => None,
                };
                let headers = flags.chunks(2).map(header).collect::<Option<_>>()?;
                Spec::Remote(Remote { url: url.clone(), headers, is_sse: false })
            }
            _ => return None,
        };
        let is_remote = matches!(inner, Spec::Remote(_));
        let home = outer.env.get(Store::HOME_VARIABLE).filter(|_| is_remote).cloned();
        let shows_headers = is_remote && server.iter().any(|word| word == "--header");
        Some((Self { program: outer.command.clone(), args: own.to_vec(), home, shows_headers }, inner))
    }

    /// Why a server cannot be put behind a recorder, if so.
    pub(super) fn obstacle(document: &Document, server: &Configured) -> Option<String> {
        let is_remote = matches!(server.written, Spec::Remote(_));
        let is_unsupported = |key: &&str| match (*key, &entry(document, server)[key]) {
            (_, Value::Null) | ("auth", Value::Object(_)) => false,
            ("auth", kind) => kind != "oauth",
            ("authProviderType", kind) => kind != "dynamic_discovery",
            _ => true,
        };
        let keys = ["bearer_token_env_var", "env_http_headers", "headersHelper", "auth", "authProviderType"];
        let key = keys.into_iter().filter(|_| is_remote).find(is_unsupported)?;
        Some(format!("the client signs in to it by `{key}`, which it would not do for a command"))
    }

    /// Puts this recorder in front of a server that has none. Variables are left to the client.
    pub(super) fn wrap(&self, document: &Document, server: &Configured) -> anyhow::Result<Document> {
        let (place, command) = command_place(document, server);
        let changes = match &server.written {
            Spec::Program(program) => {
                let args = [&self.args[..], &["--".to_owned(), program.command.clone()]].concat();
                let args = match document.get(&place).is_some_and(|entry| entry["args"].is_array()) {
                    true => Prepend("args", args),
                    false => Set { key: "args", value: args.into(), after: command },
                };
                vec![Set { key: command, value: self.program.clone().into(), after: "" }, args]
            }
            Spec::Remote(remote) => self.wrap_remote(entry(document, server), remote, document.is_toml()),
        };
        document.edit(&place, changes)
    }

    fn wrap_remote(
        &self,
        entry: &Value,
        Remote { url, headers, .. }: &Remote,
        is_codex: bool,
    ) -> Vec<Change<'static>> {
        let mut args = self.args.clone();
        args.extend(["--url".to_owned(), url.clone()]);
        let mut env = entry["env"].as_object().cloned().unwrap_or_default();
        for ((name, value), number) in headers.iter().zip(1..) {
            if self.shows_headers {
                args.extend(["--header".into(), format!("{name}: {value}")]);
            } else {
                args.extend(["--header-env".into(), format!("{name}={HEADER_VARIABLE}{number}")]);
                env.insert(format!("{HEADER_VARIABLE}{number}"), value.clone().into());
            }
        }
        env.extend(self.home.clone().map(|home| (Store::HOME_VARIABLE.into(), home.into())));
        let after = first_key(entry, &URL_KEYS).unwrap_or_default();
        let mut changes = vec![
            Set { key: "command", value: self.program.clone().into(), after },
            Set { key: "args", value: args.into(), after: "command" },
        ];
        if !env.is_empty() {
            changes.push(Set { key: "env", value: env.into(), after: "args" });
        }
        if is_codex {
            changes.extend(CODEX_OAUTH_KEYS.into_iter().flat_map(|(own, ours)| rename(entry, own, ours)));
        }
        changes.extend(URL_KEYS.into_iter().chain(HEADER_KEYS).map(Remove));
        changes.extend(first_key(entry, &TYPE_KEYS).map(|key| Set { key, value: "stdio".into(), after }));
        changes
    }

    /// Takes this recorder away from its server. `before` is the entry as it once was, or null; it
    /// decides only between spellings that mean the same.
    pub(super) fn unwrap(
        &self,
        document: &Document,
        server: &Configured,
        dialect: Dialect,
        before: &Value,
    ) -> anyhow::Result<Document> {
        let (place, command) = command_place(document, server);
        let changes = match &server.written {
            Spec::Program(program) => {
                let had_args = before["args"].is_array() || before["command"]["args"].is_array();
                let args = match had_args || !program.args.is_empty() {
                    true => DropFirst("args", self.args.len() + 2),
                    false => Remove("args"),
                };
                vec![Set { key: command, value: program.command.clone().into(), after: "" }, args]
            }
            Spec::Remote(remote) => unwrap_remote(entry(document, server), remote, dialect, before),
        };
        document.edit(&place, changes)
    }
}

fn unwrap_remote(
    entry: &Value,
    Remote { url, headers, .. }: &Remote,
    dialect: Dialect,
    before: &Value,
) -> Vec<Change<'static>> {
    let key = first_key(before, &URL_KEYS).unwrap_or(match dialect {
        Dialect::Gemini => "httpUrl",
        Dialect::Windsurf => "serverUrl",
        _ => "url",
    });
    let mut changes = vec![Set { key, value: url.clone().into(), after: "command" }];
    let usual = HEADER_KEYS[usize::from(dialect == Dialect::Codex)];
    let headers: Map<_, _> =
        headers.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();
    if let Some(named) = first_key(before, &HEADER_KEYS).or((!headers.is_empty()).then_some(usual)) {
        changes.push(Set { key: named, value: headers.into(), after: key });
    }
    if let Some(key) = first_key(entry, &TYPE_KEYS) {
        changes.push(Set { key, value: before[key].as_str().unwrap_or("http").into(), after: "" });
    }
    changes.extend([Remove("command"), Remove("args")]);
    changes.extend(CODEX_OAUTH_KEYS.into_iter().flat_map(|(own, ours)| rename(entry, ours, own)));
    let mut env = entry["env"].as_object().cloned().unwrap_or_default();
    env.retain(|name, _| !name.starts_with(HEADER_VARIABLE) && name != Store::HOME_VARIABLE);
    changes.push(if env.is_empty() {
        Remove("env")
    } else {
        Set { key: "env", value: env.into(), after: "" }
    });
    changes
}

fn rename<'a>(entry: &Value, old: &'a str, new: &'a str) -> Vec<Change<'a>> {
    let renamed = |value: &Value| vec![Set { key: new, value: value.clone(), after: old }, Remove(old)];
    entry.get(old).map(renamed).unwrap_or_default()
}

pub(super) fn entry<'a>(document: &'a Document, server: &Configured) -> &'a Value {
    document.get(&server.place).unwrap_or(&Value::Null)
}

fn first_key(entry: &Value, keys: &[&'static str]) -> Option<&'static str> {
    keys.iter().copied().find(|key| !entry[key].is_null())
}

/// The object that holds a server's command and arguments, and the command's key in it.
pub(super) fn command_place(document: &Document, server: &Configured) -> (Vec<String>, &'static str) {
    match entry(document, server)["command"].is_object() {
        true => ([&server.place[..], &["command".to_owned()]].concat(), "path"),
        false => (server.place.clone(), "command"),
    }
}
