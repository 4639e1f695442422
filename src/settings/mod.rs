//! `mcpreel.yaml`. Each key is the twin of the flag with its name.

mod values;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail};
use mcpreel_cassettes::{Redaction, Rule, Selector, Var};
use mcpreel_replay::Fault;
use serde::{Deserialize, Serialize};
pub(crate) use values::{Mode, Pace, Size};

use crate::input::{self, read_yaml};

/// Settings at one level: the file's top, one of its servers, or the command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    pub(crate) config: Option<PathBuf>,
    pub(crate) cassettes: Option<PathBuf>,
    pub(crate) record: Option<Mode>,
    pub(crate) ignore: Vec<Selector>,
    pub(crate) bind: Vec<Selector>,
    pub(crate) reuse: Option<bool>,
    pub(crate) strict: Option<bool>,
    pub(crate) pace: Option<Pace>,
    pub(crate) session: Option<String>,
    pub(crate) fault: Vec<Fault>,
    pub(crate) seed: Option<u64>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) report: Option<PathBuf>,
    pub(crate) max_message: Option<Size>,
    pub(crate) audit: Option<bool>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) sync: Option<bool>,
    pub(crate) ca_cert: Option<PathBuf>,
    pub(crate) var: Vec<Var>,
    pub(crate) redact: Vec<Rule>,
    pub(crate) keep: Vec<Rule>,
    pub(crate) no_redact: Option<bool>,
    pub(crate) error_when: Vec<Selector>,
    pub(crate) servers: BTreeMap<String, Settings>,
    /// Environment variables that may be secret, besides this process's own. Not a key of the file.
    #[serde(skip)]
    pub(crate) environment: Vec<(String, String)>,
    /// What a miss advises: see [`mcpreel_replay::Matching::how_to_record`]. Not a key of the file.
    #[serde(skip)]
    pub(crate) how_to_record: Option<&'static str>,
    /// See [`mcpreel_replay::Matching::start`]. Not a key of the file.
    #[serde(skip)]
    pub(crate) start: Option<mcpreel_cassettes::Header>,
}

impl Settings {
    /// Reads the file that `--settings` names, or else the nearest `mcpreel.yaml` from here upwards.
    pub(crate) fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let nearest = || Self::nearest(&std::env::current_dir().ok()?);
        let Some(path) = named.map(Path::to_owned).or_else(nearest) else { return Ok(Self::default()) };
        let mut settings = read_yaml::<Option<Self>>(&path)
            .map_err(|error| match error.to_string().contains("expected sequence") {
                true => anyhow!(
                    "{error}\nThat key takes a list, as in fault: [\"exit,first=1\"] or var: [NAME=VALUE]"
                ),
                false => error,
            })?
            .unwrap_or_default();
        if let Some((name, _)) = settings.servers.iter().find(|(_, server)| !server.servers.is_empty()) {
            bail!("{}: the server `{name}` has `servers` of its own; they belong at the top", path.display());
        }
        settings.anchor(path.parent().unwrap_or(Path::new("")));
        Ok(settings)
    }

    /// The file that holds for `folder`.
    pub(crate) fn nearest(folder: &Path) -> Option<PathBuf> {
        input::nearest(&["mcpreel.yaml", "mcpreel.yml"], folder)
    }

    /// Paths in the file are relative to the file.
    fn anchor(&mut self, folder: &Path) {
        for path in [
            &mut self.config,
            &mut self.cassettes,
            &mut self.state,
            &mut self.report,
            &mut self.key,
            &mut self.ca_cert,
        ]
        .into_iter()
        .flatten()
        {
            *path = folder.join(&path);
        }
        self.servers.values_mut().for_each(|server| server.anchor(folder));
    }

    /// What holds for one server: the file's top, then its entry there, then the flags.
    pub(crate) fn resolve(&self, server: Option<&str>, flags: &Self) -> Self {
        let own = server.and_then(|name| self.servers.get(name)).cloned().unwrap_or_default();
        self.clone().under(own).under(flags.clone())
    }

    /// Lists add up; any other value of `top` wins.
    fn under(mut self, top: Self) -> Self {
        self.var.retain(|own| top.var.iter().all(|var| var.name != own.name));
        self.fault.retain(|own| !top.fault.contains(own));
        Self {
            config: top.config.or(self.config),
            cassettes: top.cassettes.or(self.cassettes),
            record: top.record.or(self.record),
            bind: [self.bind, top.bind].concat(),
            reuse: top.reuse.or(self.reuse),
            strict: top.strict.or(self.strict),
            pace: top.pace.or(self.pace),
            session: top.session.or(self.session),
            fault: [top.fault, self.fault].concat(),
            seed: top.seed.or(self.seed),
            state: top.state.or(self.state),
            report: top.report.or(self.report),
            max_message: top.max_message.or(self.max_message),
            audit: top.audit.or(self.audit),
            key: top.key.or(self.key),
            sync: top.sync.or(self.sync),
            ca_cert: top.ca_cert.or(self.ca_cert),
            ignore: [self.ignore, top.ignore].concat(),
            var: [top.var, self.var].concat(),
            redact: [self.redact, top.redact].concat(),
            keep: [self.keep, top.keep].concat(),
            no_redact: top.no_redact.or(self.no_redact),
            error_when: [self.error_when, top.error_when].concat(),
            start: top.start.or(self.start),
            servers: BTreeMap::new(),
            environment: [self.environment, top.environment].concat(),
            how_to_record: top.how_to_record.or(self.how_to_record),
        }
    }

    /// A CI machine records only when it is told to.
    pub(crate) fn mode(&self) -> Mode {
        let is_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
        self.record.unwrap_or(if is_ci { Mode::None } else { Mode::Once })
    }

    /// The mode of `--record`. That of the environment speaks to every command of a test suite, also to
    /// those that have no use for it.
    pub(crate) fn typed_mode(&self) -> Option<Mode> {
        self.record.filter(|_| std::env::var_os("MCPREEL_RECORD").is_none_or(|mode| mode.is_empty()))
    }

    /// `key` and `sync` mean nothing without `audit`, so they imply it.
    pub(crate) fn is_audited(&self) -> bool {
        self.audit.unwrap_or(self.key.is_some() || self.sync == Some(true))
    }

    /// The rules of redaction, which look for secrets in this process's environment too.
    pub(crate) fn redaction(&self) -> Redaction {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut settings: Vec<_> =
            std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        settings.sort();
        settings.splice(..0, self.environment.iter().cloned());
        Redaction {
            off: self.no_redact.unwrap_or(false),
            redact: self.redact.clone(),
            keep: self.keep.clone(),
            vars: self.var.clone(),
            settings,
            shared_names: None,
        }
    }
}
