//! One server's entry: how the client reaches it.

use std::{collections::BTreeMap, path::Path};

use mcpreel_proxy::Server;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Dialect;

pub(super) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
pub(super) const HEADER_KEYS: [&str; 2] = ["headers", "http_headers"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Launch {
    Program(Program),
    Remote(Remote),
}

/// A server on stdio.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Absolute once it is expanded.
    pub(crate) cwd: Option<String>,
}

/// A server at a URL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Remote {
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    /// The file says that it speaks the legacy HTTP+SSE transport.
    pub(crate) is_sse: bool,
}

/// What is wrong with an entry, as the end of a sentence about its server. It never quotes a value,
/// which may be a secret.
pub(super) struct Mistake {
    pub(super) key: Option<&'static str>,
    pub(super) why: String,
}

impl Remote {
    pub(crate) fn is_websocket(&self) -> bool {
        self.url.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("ws"))
    }
}

impl Launch {
    /// Whether each call is an HTTP request, and so has a status.
    pub(crate) fn is_http(&self) -> bool {
        matches!(self, Self::Remote(remote) if !remote.is_websocket())
    }

    /// `ca_cert` is one more authority to trust.
    pub(crate) fn server(&self, ca_cert: Option<&Path>) -> anyhow::Result<Server> {
        Ok(match self {
            Self::Program(program) => Server::Program(program.into()),
            Self::Remote(Remote { url, headers, .. }) => {
                Server::Remote(mcpreel_proxy::Remote::new(url, headers, ca_cert)?)
            }
        })
    }

    /// `None` for a server that the client provides itself.
    pub(super) fn read(entry: &Value, dialect: Dialect) -> Result<Option<Self>, Mistake> {
        // Zed once kept all three under `command`.
        let nested = entry["command"].is_object();
        let (source, key) = if nested { (&entry["command"], "path") } else { (entry, "command") };
        if let Some(command) = string(source, key)? {
            let (args, env) = (list(source, "args")?, map(source, "env")?.into_iter().collect());
            return Ok(Some(Self::Program(Program { command, args, env, cwd: string(entry, "cwd")? })));
        }
        for key in URL_KEYS {
            if let Some(url) = string(entry, key)? {
                let headers = [map(entry, HEADER_KEYS[0])?, map(entry, HEADER_KEYS[1])?].concat();
                let is_sse = match entry["type"].as_str().or(entry["transport"].as_str()) {
                    Some(transport) => transport == "sse",
                    None => dialect == Dialect::Gemini && key == "url",
                };
                return Ok(Some(Self::Remote(Remote { url, headers, is_sse })));
            }
        }
        match dialect {
            Dialect::Zed if entry.is_object() => Ok(None),
            _ if entry["type"] == "sdk" => Ok(None),
            _ => Err(Mistake { key: None, why: "has neither a `command` nor a `url`; give it one".into() }),
        }
    }
}

impl From<&Program> for mcpreel_proxy::Program {
    fn from(Program { command, args, env, cwd }: &Program) -> Self {
        Self {
            command: [command].into_iter().chain(args).map(Into::into).collect(),
            env: env.iter().map(|(name, value)| (name.into(), Some(value.into()))).collect(),
            cwd: cwd.as_ref().map(Into::into),
        }
    }
}

fn string(entry: &Value, key: &'static str) -> Result<Option<String>, Mistake> {
    match &entry[key] {
        Value::Null => Ok(None),
        Value::String(text) if text.is_empty() && key == "cwd" => Ok(None),
        Value::String(text) if !text.is_empty() && !text.contains('\0') => Ok(Some(text.clone())),
        _ => Err(must_be(key, "a string that is not empty")),
    }
}

fn list(entry: &Value, key: &'static str) -> Result<Vec<String>, Mistake> {
    let words = match &entry[key] {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.iter().map(word).collect(),
        _ => None,
    };
    words.ok_or_else(|| must_be(key, "a list of strings"))
}

pub(super) fn map(entry: &Value, key: &'static str) -> Result<Vec<(String, String)>, Mistake> {
    let pairs = match &entry[key] {
        Value::Null => Some(Vec::new()),
        Value::Object(members) => {
            let given = members.iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| Some((name.clone(), word(value)?))).collect()
        }
        _ => None,
    };
    pairs.ok_or_else(|| must_be(key, "a map from names to strings"))
}

/// Several clients take a number or a boolean where a string belongs.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (!text.contains('\0')).then(|| text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn must_be(key: &'static str, what: &str) -> Mistake {
    Mistake { key: Some(key), why: format!("needs {what} as its `{key}`") }
}
