//! How a server is started or reached, as configurations, tests, scenarios and flags describe it.

mod variables;

use std::{collections::BTreeMap, path::Path};

use anyhow::{anyhow, bail, ensure};
use mcpreel_cassettes::{settings_in, text::printable};
use mcpreel_proxy::Upstream;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use variables::expand_or_fail;
pub(crate) use variables::{FILE_PREFIX, REFERENCE, Syntax, Unset, Variables, upper_snake_case};

pub(crate) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
pub(crate) const HEADER_KEYS: [&str; 2] = ["headers", "http_headers"];
/// The keys that may name an entry's transport.
pub(crate) const TYPE_KEYS: [&str; 2] = ["type", "transport"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spec {
    Program(Program),
    Remote(Remote),
}

/// A server on stdio.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Absolute once it is expanded.
    pub cwd: Option<String>,
}

/// A server at a URL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remote {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// The file says that it speaks the legacy HTTP+SSE transport.
    pub is_sse: bool,
}

/// How an entry writes its command.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CommandForm {
    /// `command`, `args` and `env`.
    WithArgs,
    /// `path`, `args` and `env` under `command`, as Zed once had it.
    Nested,
    /// All the words in `command`, and `environment`, as OpenCode has it.
    List,
}

/// What is wrong with an entry, as the end of a sentence about its server. It never quotes a value,
/// which may be a secret.
pub(crate) struct Mistake {
    pub(crate) key: Option<&'static str>,
    pub(crate) why: String,
}

impl CommandForm {
    pub(crate) fn of(entry: &Value) -> Self {
        match entry["command"] {
            Value::Object(_) => Self::Nested,
            Value::Array(_) => Self::List,
            _ => Self::WithArgs,
        }
    }

    pub(crate) fn env_key(self) -> &'static str {
        if self == Self::List { "environment" } else { "env" }
    }
}

impl Remote {
    pub(crate) fn is_sse_in(entry: &Value) -> bool {
        TYPE_KEYS.iter().find_map(|key| entry[key].as_str()) == Some("sse")
    }

    /// Whether its URL has a scheme that we speak, or a variable in its place.
    pub(crate) fn may_be_reached(&self) -> bool {
        let scheme = self.url.split("://").next().unwrap_or_default();
        scheme.contains(['$', '{'])
            || ["http", "https", "ws", "wss"].iter().any(|it| scheme.eq_ignore_ascii_case(it))
    }

    pub(crate) fn is_websocket(&self) -> bool {
        self.url.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("ws"))
    }
}

impl Spec {
    /// Whether each call is an HTTP request, and so has a status.
    pub fn is_http(&self) -> bool {
        matches!(self, Self::Remote(remote) if !remote.is_websocket())
    }

    /// `ca_cert` is one more authority to trust.
    pub fn upstream(&self, ca_cert: Option<&Path>) -> anyhow::Result<Upstream> {
        Ok(match self {
            Self::Program(program) => Upstream::Program(program.into()),
            Self::Remote(Remote { url, headers, .. }) => {
                Upstream::Remote(mcpreel_proxy::Remote::new(url, headers, ca_cert)?)
            }
        })
    }

    /// Its environment variables and arguments, or its headers, which may hold secrets.
    pub(crate) fn settings(&self) -> Vec<(String, String)> {
        match self {
            Self::Program(program) => {
                let words = program.words();
                let arguments = settings_in(&words).map(|(name, value)| (name.into(), value.into()));
                program.env.clone().into_iter().chain(arguments).collect()
            }
            Self::Remote(remote) => remote.headers.clone(),
        }
    }

    /// Reads a command's words, a URL, or an entry as in `.mcp.json`. A client's file has keys of the
    /// client's own, but here any other key is a mistake.
    pub fn parse(written: &Value) -> anyhow::Result<Self> {
        let entry = Self::entry(written)?;
        let (keys, types): (&[_], &[_]) = match entry["url"].is_null() {
            true => (&["command", "args", "env", "envFile", "cwd", "type"], &["stdio"]),
            false => {
                (&["url", "headers", "type"], &["http", "streamable-http", "streamableHttp", "sse", "ws"])
            }
        };
        let spec = Self::read(&entry).map_err(|mistake| anyhow!("the server {}", mistake.why))?;
        for (key, value) in entry.as_object().into_iter().flatten() {
            let (kind, key, all) = (keys[0], printable(key), keys.join(", "));
            ensure!(
                value.is_null() || keys.contains(&&*key),
                "a server with a `{kind}` has no key `{key}`; it has {all}"
            );
        }
        ensure!(
            entry["type"].is_null() || types.iter().any(|name| entry["type"] == *name),
            "the `type` of a server with a `{}` must be one of: {}",
            keys[0],
            types.join(", ")
        );
        Ok(spec)
    }

    /// Any of the spellings that [`Self::parse`] takes, as an entry.
    pub fn entry(written: &Value) -> anyhow::Result<Value> {
        let mut entry = match written {
            Value::String(url) if url.contains("://") || url.starts_with('$') => json!({"url": url}),
            Value::String(_) => {
                bail!(
                    "a command is a list of its words, such as [npx, my-server]; a server that is one string must be a URL"
                )
            }
            Value::Array(_) => json!({"command": written}),
            Value::Object(_) => written.clone(),
            _ => bail!("the server must be a command as a list of strings, a URL, or stdio parameters"),
        };
        if let Value::Array(words) = entry["command"].clone() {
            let [command, args @ ..] = &words[..] else { bail!("the server's command is empty") };
            let more = entry["args"].as_array().map_or(&[][..], Vec::as_slice);
            (entry["command"], entry["args"]) = (command.clone(), [args, more].concat().into());
        }
        Ok(entry)
    }

    /// Reads an entry of a client's configuration, and passes over the keys that it does not know.
    pub(crate) fn read(entry: &Value) -> Result<Self, Mistake> {
        if let Some(program) = Program::read(entry)? {
            return Ok(Self::Program(program));
        }
        for key in URL_KEYS {
            if let Some(url) = string(entry, key)? {
                let headers = [map(entry, HEADER_KEYS[0])?, map(entry, HEADER_KEYS[1])?].concat();
                return Ok(Self::Remote(Remote { url, headers, is_sse: Remote::is_sse_in(entry) }));
            }
        }
        Err(Mistake { key: None, why: "has neither a `command` nor a `url`; give it one".into() })
    }
}

impl Program {
    /// `None` if the entry has no command.
    fn read(entry: &Value) -> Result<Option<Self>, Mistake> {
        let form = CommandForm::of(entry);
        let (source, key) =
            if form == CommandForm::Nested { (&entry["command"], "path") } else { (entry, "command") };
        let (command, args) = if form == CommandForm::List {
            match &list(entry, key)?[..] {
                [_, ..] if !list(entry, "args")?.is_empty() => {
                    return Err(must_be(key, "one string, beside `args`,"));
                }
                [command, args @ ..] if !command.is_empty() => (command.clone(), args.to_vec()),
                _ => return Err(must_be(key, "a program and its arguments")),
            }
        } else {
            let Some(command) = string(source, key)? else { return Ok(None) };
            (command, list(source, "args")?)
        };
        let env = map(source, form.env_key())?.into_iter().collect();
        Ok(Some(Self { command, args, env, cwd: string(entry, "cwd")? }))
    }

    pub(crate) fn words(&self) -> Vec<String> {
        [std::slice::from_ref(&self.command), &self.args].concat()
    }
}

impl From<&Program> for mcpreel_proxy::Program {
    fn from(program @ Program { env, cwd, .. }: &Program) -> Self {
        Self {
            command: program.words().into_iter().map(Into::into).collect(),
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

fn map(entry: &Value, key: &'static str) -> Result<Vec<(String, String)>, Mistake> {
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
