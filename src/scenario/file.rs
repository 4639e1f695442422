//! A scenario's file, read and checked as a whole before anything starts.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use mcpreel_cassettes::{Period, Redactor, Var, mcp};
use mcpreel_harness::files::{read_text, read_yaml};
use mcpreel_proxy::tell;
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{
    Options,
    place::at,
    sources::{self, Source},
    steps::{Reader, Step, WrittenStep},
    variables::{Allowance, Variables, is_name, mentions, typed},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    servers: BTreeMap<String, Spanned<Value>>,
    config: Option<PathBuf>,
    #[serde(default)]
    vars: BTreeMap<String, Spanned<Value>>,
    protocol: Option<Spanned<String>>,
    #[serde(default)]
    replies: Replies,
    startup: Option<Period>,
    timeout: Option<Period>,
    steps: Spanned<Vec<Spanned<WrittenStep>>>,
}

/// The results to give when a server asks.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Replies {
    elicitation: Option<Map<String, Value>>,
    sampling: Option<Map<String, Value>>,
    roots: Option<Map<String, Value>>,
}

impl Replies {
    /// Each with its capability and its method.
    pub(super) fn all(&self) -> impl Iterator<Item = (&'static str, &'static str, Value)> {
        let all = [
            ("elicitation", "elicitation/create", &self.elicitation),
            ("sampling", "sampling/createMessage", &self.sampling),
            ("roots", "roots/list", &self.roots),
        ];
        all.into_iter().filter_map(|(name, method, result)| Some((name, method, result.clone()?.into())))
    }
}

pub(crate) struct Scenario {
    pub(super) path: PathBuf,
    /// Where its files are, and where its servers run.
    pub(super) folder: PathBuf,
    /// Holds the folder that `${tmp}` names.
    pub(super) scratch: tempfile::TempDir,
    /// The built-in variables that it uses. They differ between machines, so cassettes hold their names.
    pub(super) places: Vec<Var>,
    /// The given variables that are plain data, which cassettes and reports hold as it is.
    pub(super) data: Vec<Var>,
    pub(super) variables: Variables,
    /// Those that a step uses.
    pub(super) servers: BTreeMap<String, Source>,
    pub(super) protocol: Option<String>,
    pub(super) replies: Replies,
    pub(super) startup: Duration,
    pub(super) steps: Vec<Step>,
}

/// Whether a value is a folder, or text so long that it will not turn up by chance.
fn is_distinct(value: &Value) -> bool {
    const SHORTEST: usize = 8;
    value.as_str().is_some_and(|text| text.len() >= SHORTEST || Path::new(text).is_absolute())
}

impl Scenario {
    pub(crate) fn read(path: &Path, options: &Options) -> anyhow::Result<Self> {
        let written = read_yaml::<Option<Written>>(path)?
            .with_context(|| format!("{} has no steps", path.display()))?;
        let folder = dunce::canonicalize(
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")),
        )?;
        let scratch = tempfile::Builder::new()
            .prefix("mcpreel-drive-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        std::fs::create_dir(scratch.path().join("tmp"))?;
        let text = read_text(path)?;
        let places = [("here", folder.clone()), ("tmp", dunce::canonicalize(scratch.path())?.join("tmp"))];
        let places =
            places.map(|(name, place)| Var { name: name.into(), value: place.to_string_lossy().into() });
        let mut variables =
            Variables(places.iter().map(|var| (var.name.clone(), var.value.clone().into())).collect());
        let is_used = |var: &Var| mentions(&text, &var.name);

        for Var { name, .. } in options.flags.var.iter().filter(|var| !is_used(var)) {
            tell(format_args!("--var {name} is given, but {} never uses ${name}", path.display()));
        }
        let settings = options.file.resolve(None, &options.flags);
        let (mut redactor, mut data) = (Redactor::new(settings.redaction()), Vec::new());
        for var in &settings.var {
            let default = written.vars.get(&var.name);
            let value = match default {
                Some(default) => at(path, default, typed(var, &default.value))?,
                None => var.value.as_str().into(),
            };
            let is_secret = redactor.setting(&var.name, &var.value).is_some();
            if (default.is_some() || is_used(var)) && !is_secret && !is_distinct(&value) {
                data.push(var.clone());
            }
            variables.0.insert(var.name.clone(), value);
        }
        let mut defaults: Vec<_> =
            written.vars.iter().filter(|(name, _)| !variables.0.contains_key(*name)).collect();
        defaults.sort_by_key(|(_, value)| (value.referenced.line(), value.referenced.column()));
        let mut allowance = Allowance::default();
        for (name, value) in defaults {
            let filled = match &value.value {
                _ if !is_name(name) => Err(anyhow!("a variable's name is made of letters, digits and `_`")),
                Value::Null => Err(anyhow!("`{name}` has no value; give --var {name}=VALUE")),
                template => variables.fill_within(template, &mut allowance),
            };
            variables.0.insert(name.clone(), at(path, value, filled)?);
        }
        if let Some(protocol) = &written.protocol {
            let known = [&mcp::HANDSHAKE_REVISIONS[..], &[mcp::STATELESS_REVISION]].concat();
            if !known.contains(&&*protocol.value) {
                return at(path, protocol, Err(anyhow!("`protocol` is one of {}", known.join(", "))));
            }
        }
        for (name, _, result) in written.replies.all() {
            variables.fill(&result).with_context(|| format!("{}, in the reply to {name}", path.display()))?;
        }

        let config = options.config.clone().or(written.config.map(|config| folder.join(config)));
        let mut servers = sources::declared(path, &written.servers, config, &variables, options)?;
        let mut reader = Reader {
            file: path,
            folder: &folder,
            servers: servers.keys().cloned().collect(),
            timeout: written.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
            known: variables.clone(),
            used: Vec::new(),
            checksums: Vec::new(),
        };
        let steps = reader.sequence(written.steps, false)?;
        if options.repeat > 1 && reader.checksums.is_empty() {
            bail!("--repeat compares checksums, and no step of {} has a `checksum`", path.display());
        }
        servers.retain(|name, _| reader.used.contains(name));
        Ok(Self {
            path: path.to_owned(),
            places: places.into_iter().filter(is_used).collect(),
            data,
            folder,
            scratch,
            variables,
            servers,
            protocol: written.protocol.map(|protocol| protocol.value),
            replies: written.replies,
            startup: written.startup.map_or(DEFAULT_TIMEOUT, |period| period.0),
            steps,
        })
    }
}
