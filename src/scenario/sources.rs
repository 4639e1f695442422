//! Where a scenario's servers come from: its own file, a client's configuration, or the command line.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use mcpreel_harness::{
    Settings,
    config::Config,
    files::server_name,
    spec::{Program, Spec},
};
use mcpreel_proxy::Upstream;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;

use super::{
    Options,
    place::at,
    variables::{Variables, plain},
};

pub(super) struct Source {
    /// The name of its cassette.
    pub(super) stem: String,
    /// How to reach it live, or why that cannot be done. A replay does not mind.
    pub(super) live: Result<Live, String>,
}

#[derive(Clone)]
pub(super) enum Live {
    Described(Spec),
    Given(Upstream),
}

/// What a restart changes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Changes {
    command: Option<Value>,
    args: Option<Value>,
    #[serde(default)]
    env: Map<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: Map<String, Value>,
}

impl Changes {
    pub(super) fn new(written: &Value) -> anyhow::Result<Self> {
        Ok(serde_json::from_value(entry(written)?)?)
    }

    fn apply(self, spec: &Spec, folder: &Path) -> anyhow::Result<Spec> {
        let Self { command, args, env, cwd, url, headers } = self;
        let (mut entry, is_local) = (json!({}), command.is_some() || cwd.is_some() || !env.is_empty());
        match spec {
            Spec::Program(program) if url.is_none() => entry = serde_json::to_value(program)?,
            Spec::Remote(remote) if !is_local => {
                let kept = remote
                    .headers
                    .iter()
                    .filter(|(name, _)| !headers.keys().any(|new| new.eq_ignore_ascii_case(name)));
                entry = json!({"url": remote.url, "headers": Value::from_iter(kept.cloned())});
            }
            _ => {}
        }
        for (key, value) in
            [("command", command), ("args", args), ("cwd", cwd.map(Into::into)), ("url", url.map(Into::into))]
        {
            if let Some(value) = value {
                entry[key] = value;
            }
        }
        for (key, members) in [("env", env), ("headers", headers)] {
            for (name, value) in members {
                entry[key][name] = value;
            }
        }
        parse(&entry, folder)
    }
}

/// In a scenario, any value may stand for its text.
fn entry(written: &Value) -> anyhow::Result<Value> {
    let is_one_string = written["command"].is_string() && written["args"].is_null();
    ensure!(!is_one_string, "a command is a list of words, such as [npx, my-server]");
    let mut entry = Spec::entry(written)?;
    for values in entry.as_object_mut().into_iter().flat_map(Map::values_mut) {
        match values {
            Value::Array(words) => *words = words.iter().map(|word| plain(word).into()).collect(),
            Value::Object(members) => {
                *members = members.iter().map(|(name, it)| (name.clone(), plain(it).into())).collect()
            }
            Value::Null => {}
            word => *word = plain(word).into(),
        }
    }
    Ok(entry)
}

/// A command runs in the scenario's folder, or in one that starts there.
fn parse(written: &Value, folder: &Path) -> anyhow::Result<Spec> {
    let mut spec = Spec::parse(&entry(written)?)?;
    if let Spec::Program(Program { cwd, .. }) = &mut spec {
        *cwd = Some(cwd.as_ref().map_or(folder.to_owned(), |cwd| folder.join(cwd)).to_string_lossy().into());
    }
    Ok(spec)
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
        let check = || {
            let is_fit = name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            ensure!(is_fit, "a server's name is that of its cassette: letters, digits, `-`, `_` and `.`");
            parse(&server.value, &folder)
        };
        at(file, server, check())?;
        let live = at(file, server, variables.fill(&server.value).and_then(|filled| parse(&filled, &folder)));
        servers.insert(
            name.clone(),
            Source { stem: name.clone(), live: live.map(Live::Described).map_err(|error| error.to_string()) },
        );
    }
    let fallback =
        if servers.is_empty() && options.server.is_none() { options.file.config.clone() } else { None };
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
        ensure!(
            servers.len() == 1,
            "the scenario has several servers, so one on the command line cannot stand for them; use --config"
        );
        for only in servers.values_mut() {
            only.live = Ok(Live::Given(server.clone()));
        }
    }
    Ok(servers)
}

impl Live {
    pub(super) fn upstream(&self, settings: &Settings) -> anyhow::Result<Upstream> {
        match self {
            Self::Described(spec) => spec.upstream(settings.ca_cert.as_deref()),
            Self::Given(upstream) => Ok(upstream.clone()),
        }
    }

    pub(super) fn changed(&self, changes: Changes, folder: &Path) -> anyhow::Result<Self> {
        match self {
            Self::Described(spec) => changes.apply(spec, folder).map(Self::Described),
            Self::Given(_) => bail!("a server from the command line cannot be restarted with other settings"),
        }
    }
}
