//! An entry that starts `mcpreel record` in front of its server.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    Configured, Dialect, Document,
    edit::Change::{DropFirst, Prepend, Remove, Set},
};
use crate::spec::{HEADER_KEYS, Program, Remote, Spec, URL_KEYS};

/// The keys that may name an entry's transport.
const TYPE_KEYS: [&str; 2] = ["type", "transport"];

/// The recorder's command, up to where the server begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorder {
    pub program: String,
    /// `record`, the cassette and any flags.
    pub args: Vec<String>,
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
                let header = |pair: &[String]| {
                    let (name, value) = pair.get(1).filter(|_| pair[0] == "--header")?.split_once(':')?;
                    Some((name.to_owned(), value.trim_start().to_owned()))
                };
                let headers = flags.chunks(2).map(header).collect::<Option<_>>()?;
                Spec::Remote(Remote { url: url.clone(), headers, is_sse: false })
            }
            _ => return None,
        };
        Some((Self { program: outer.command.clone(), args: own.to_vec() }, inner))
    }

    /// Why a server cannot be put behind a recorder, if so.
    pub(super) fn obstacle(document: &Document, server: &Configured) -> Option<String> {
        let is_remote = matches!(server.written, Spec::Remote(_));
        let keys = [
            "bearer_token_env_var",
            "env_http_headers",
            "headersHelper",
            "oauth",
            "auth",
            "authProviderType",
        ];
        let key = keys.into_iter().find(|key| is_remote && entry(document, server).get(key).is_some())?;
        Some(format!("the client signs in to it by `{key}`, which it would not do for a command"))
    }

    /// Puts this recorder in front of a server that has none. Variables are left to the client.
    pub(super) fn wrap(&self, document: &Document, server: &Configured) -> anyhow::Result<Document> {
        let entry = entry(document, server);
        let (place, command) = command_place(document, server);
        let mut args = self.args.clone();
        let changes = match &server.written {
            Spec::Program(program) => {
                args.extend(["--".to_owned(), program.command.clone()]);
                let args = match document.get(&place).is_some_and(|entry| entry["args"].is_array()) {
                    true => Prepend("args", args),
                    false => Set { key: "args", value: args.into(), after: command },
                };
                vec![Set { key: command, value: self.program.clone().into(), after: "" }, args]
            }
            Spec::Remote(Remote { url, headers, .. }) => {
                args.extend(["--url".to_owned(), url.clone()]);
                args.extend(
                    headers.iter().flat_map(|(name, value)| ["--header".into(), format!("{name}: {value}")]),
                );
                let after = first_key(entry, &URL_KEYS).unwrap_or_default();
                let mut changes = vec![
                    Set { key: "command", value: self.program.clone().into(), after },
                    Set { key: "args", value: args.into(), after: "command" },
                ];
                changes.extend(URL_KEYS.into_iter().chain(HEADER_KEYS).map(Remove));
                changes.extend(first_key(entry, &TYPE_KEYS).map(|key| Set {
                    key,
                    value: "stdio".into(),
                    after,
                }));
                changes
            }
        };
        document.edit(&place, changes)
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
            Spec::Remote(Remote { url, headers, .. }) => {
                let key = first_key(before, &URL_KEYS).unwrap_or(match dialect {
                    Dialect::Gemini => "httpUrl",
                    Dialect::Windsurf => "serverUrl",
                    _ => "url",
                });
                let mut changes = vec![Set { key, value: url.clone().into(), after: "command" }];
                let usual = HEADER_KEYS[usize::from(dialect == Dialect::Codex)];
                let headers: Map<_, _> =
                    headers.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect();
                if let Some(named) =
                    first_key(before, &HEADER_KEYS).or((!headers.is_empty()).then_some(usual))
                {
                    changes.push(Set { key: named, value: headers.into(), after: key });
                }
                if let Some(key) = first_key(entry(document, server), &TYPE_KEYS) {
                    changes.push(Set {
                        key,
                        value: before[key].as_str().unwrap_or("http").into(),
                        after: "",
                    });
                }
                changes.extend([Remove("command"), Remove("args")]);
                changes
            }
        };
        document.edit(&place, changes)
    }
}

fn entry<'a>(document: &'a Document, server: &Configured) -> &'a Value {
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
