//! Where a scenario's servers come from: its own file, a client's configuration, or the command line.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use mcpreel_proxy::Server;
use serde::Deserialize;
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use super::{
    Options,
    file::at,
    variables::{Variables, plain},
};
use crate::{
    clients::{Config, Launch, Program, Remote},
    input::server_name,
    settings::Settings,
};

pub(super) struct Source {
    /// The name of its cassette.
    pub(super) stem: String,
    /// How to reach it live, or why that cannot be done. A replay does not mind.
    pub(super) live: Result<Live, String>,
}

#[derive(Clone)]
pub(super) enum Live {
    Described(Launch),
    Given(Server),
}

/// A server as a scenario writes it, or what a restart changes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    command: Option<Vec<Value>>,
    #[serde(default)]
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Value>,
}

impl Description {
    /// A list is a command, and a string a URL.
    pub(super) fn new(written: &Value) -> anyhow::Result<Self> {
        let description: Self = serde_json::from_value(match written {
            Value::Array(_) => json!({"command": written}),
            Value::String(url) if url.contains("://") || url.starts_with('$') => json!({"url": url}),
            Value::Object(keys) if keys.get("command").is_none_or(Value::is_array) => written.clone(),
            _ => bail!("a command is a list of words, such as [npx, my-server]"),
        })?;
        let is_local =
            description.command.is_some() || description.cwd.is_some() || !description.env.is_empty();
        let is_remote = description.url.is_some() || !description.headers.is_empty();
        ensure!(
            !(is_local && is_remote),
            "a server has either `command`, `env` and `cwd`, or `url` and `headers`"
        );
        ensure!(description.command.as_ref().is_none_or(|words| !words.is_empty()), "the command is empty");
        Ok(description)
    }

    /// The server that this describes, or `base` with these changes.
    pub(super) fn launch(self, base: Option<&Launch>, folder: &Path) -> anyhow::Result<Launch> {
        let texts = |map: BTreeMap<String, Value>| map.into_iter().map(|(name, value)| (name, plain(&value)));
        let is_local = self.command.is_some() || self.cwd.is_some() || !self.env.is_empty();
        let is_remote = self.url.is_some() || !self.headers.is_empty();
        let base = match base {
            Some(base @ Launch::Program(_)) if !is_remote => base.clone(),
            Some(base @ Launch::Remote(_)) if !is_local => base.clone(),
            _ if self.url.is_some() => Launch::Remote(Remote::default()),
            _ if self.command.is_some() => {
                Launch::Program(Program { cwd: Some(folder.to_string_lossy().into()), ..Program::default() })
            }
            _ => bail!("a server needs a `command` or a `url`"),
        };
        Ok(match base {
            Launch::Program(mut program) => {
                if let Some((command, args)) = self.command.as_ref().and_then(|words| words.split_first()) {
                    (program.command, program.args) = (plain(command), args.iter().map(plain).collect());
                }
                program.env.extend(texts(self.env));
                program.cwd = self.cwd.map(|cwd| folder.join(cwd).to_string_lossy().into()).or(program.cwd);
                Launch::Program(program)
            }
            Launch::Remote(mut remote) => {
                remote.url = self.url.unwrap_or(remote.url);
                remote
                    .headers
                    .retain(|(name, _)| !self.headers.keys().any(|new| new.eq_ignore_ascii_case(name)));
                remote.headers.extend(texts(self.headers));
                Launch::Remote(remote)
            }
        })
    }
}

/// Every server that steps may name. The command line wins over a configuration, and that over the file.
pub(super) fn declared(
    file: &Path,
    written: &BTreeMap<String, Spanned<Value>>,
    config: Option<PathBuf>,
    variables: &Variables,
    options: &Options,
) -> anyhow::Result<BTreeMap<String, Source>> {
    let folder = PathBuf::from(plain(&variables.fill(&"$here".into())?));
    let mut servers = BTreeMap::new();
    for (name, server) in written {
        let launch = |written: &Value| Description::new(written)?.launch(None, &folder);
        let check = || {
            let is_fit = name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            ensure!(is_fit, "a server's name is that of its cassette: letters, digits, `-`, `_` and `.`");
            launch(&server.value)
        };
        at(file, server, check())?;
        let live = at(file, server, variables.fill(&server.value).and_then(|filled| launch(&filled)));
        servers.insert(
            name.clone(),
            Source { stem: name.clone(), live: live.map(Live::Described).map_err(|error| error.to_string()) },
        );
    }
    let fallback = options.file.config.clone().filter(|_| servers.is_empty() && options.server.is_none());
    if let Some(config) = config.or(fallback) {
        let config = Config::read(&config)?;
        config.check_cassette_names()?;
        servers.extend(config.servers.iter().map(|server| {
            let live = server.live().cloned().map(Live::Described).map_err(|error| error.to_string());
            (server.name.clone(), Source { stem: server.stem(), live })
        }));
    }
    if servers.is_empty() {
        let advice =
            "names no server; add `servers`, end with `-- COMMAND ARGS…`, or use --url URL or --config FILE";
        servers.insert(
            server_name(file),
            Source { stem: server_name(file), live: Err(format!("{} {advice}", file.display())) },
        );
    }
    if let Some(server) = &options.server {
        let is_alone = servers.len() == 1;
        let only = servers.values_mut().next().filter(|_| is_alone);
        only.context("the scenario has several servers, so one on the command line cannot stand for them; use --config")?.live =
            Ok(Live::Given(server.clone()));
    }
    Ok(servers)
}

impl Live {
    pub(super) fn server(&self, settings: &Settings) -> anyhow::Result<Server> {
        match self {
            Self::Described(launch) => launch.server(settings.ca_cert.as_deref()),
            Self::Given(server) => Ok(server.clone()),
        }
    }

    pub(super) fn is_remote(&self) -> bool {
        !matches!(self, Self::Described(Launch::Program(_)) | Self::Given(Server::Program(_)))
    }

    pub(super) fn changed(&self, changes: Description, folder: &Path) -> anyhow::Result<Self> {
        match self {
            Self::Described(launch) => changes.launch(Some(launch), folder).map(Self::Described),
            Self::Given(_) => {
                Err(anyhow!("a server from the command line cannot be restarted with other settings"))
            }
        }
    }
}
