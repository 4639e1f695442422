//! `mcpreel.yaml`. Each key means the same as the flag with its name.

#[cfg(feature = "suites")]
mod file;
#[cfg(feature = "suites")]
mod options;
#[cfg(feature = "suites")]
mod stubs;
mod values;

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use mcpreel_cassettes::{
    Label, Period, Redaction, Rule, Selector, Var,
    audit::{Policy, Rotation},
};
use mcpreel_replay::{Fault, Matching, Stub, fits_glob};
use serde::{Deserialize, Serialize};
#[cfg(feature = "suites")]
pub use stubs::StubFile;
#[cfg(feature = "suites")]
pub(crate) use stubs::StubOrigin;
pub use values::{Pace, Scoping, Size};

use crate::Mode;

/// Settings at one level: the file's top, one of its servers, or the command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub config: Option<PathBuf>,
    pub cassettes: Option<PathBuf>,
    pub scope: Option<Scoping>,
    pub live: Vec<String>,
    pub record: Option<Mode>,
    pub ignore: Vec<Selector>,
    pub bind: Vec<Selector>,
    pub reuse: Option<bool>,
    pub read_only: Vec<String>,
    pub strict: Option<bool>,
    pub pace: Option<Pace>,
    pub session: Option<String>,
    pub fault: Vec<Fault>,
    pub seed: Option<u64>,
    #[cfg(feature = "suites")]
    pub stub: stubs::StubSources,
    /// What `stub` has been read as. Not a key of the file.
    #[serde(skip)]
    pub stubs: Vec<Arc<Stub>>,
    /// A stub may go unused, since a fault may keep the tests from coming to it. Not a key of the file.
    #[serde(skip)]
    pub excuses_stubs: bool,
    pub state: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub max_message: Option<Size>,
    pub audit: Option<bool>,
    pub key: Option<PathBuf>,
    pub sync: Option<bool>,
    pub rotate: Option<Rotation>,
    pub retain: Option<Period>,
    pub label: Vec<Label>,
    pub ca_cert: Option<PathBuf>,
    pub var: Vec<Var>,
    pub redact: Vec<Rule>,
    pub keep: Vec<Rule>,
    pub no_redact: Option<bool>,
    pub error_when: Vec<Selector>,
    pub servers: BTreeMap<String, Settings>,
    /// The tests to run, if not all. Not a key of the file.
    #[serde(skip_deserializing)]
    pub only: Vec<String>,
    /// Record, and keep nothing. Not a key of the file.
    #[serde(skip)]
    pub verifies: bool,
    /// Environment variables that may be secret, besides this process's own. Not a key of the file.
    #[serde(skip)]
    pub environment: Vec<(String, String)>,
}

impl Settings {
    /// What holds for one server: the file's top, then its entry there, then the flags.
    pub fn resolve(&self, server: Option<&str>, flags: &Self) -> Self {
        // A command that is given only a cassette knows its server by the file's name.
        let by_stem = |name: &str| self.servers.iter().find(|(own, _)| stem(own) == name).map(|(_, it)| it);
        let own = server.and_then(|name| self.servers.get(name).or_else(|| by_stem(name)));
        let own = own.cloned().unwrap_or_default();
        self.clone().under(own).under(flags.clone())
    }

    /// Lists add up; any other value of `top` wins.
    fn under(mut self, top: Self) -> Self {
        self.var.retain(|own| top.var.iter().all(|var| var.name != own.name));
        self.fault.retain(|own| !top.fault.contains(own));
        let names: HashSet<_> = top.stubs.iter().map(|stub| stub.name().to_owned()).collect();
        self.stubs.retain(|own| !names.contains(own.name()));
        Self {
            config: top.config.or(self.config),
            cassettes: top.cassettes.or(self.cassettes),
            scope: top.scope.or(self.scope),
            live: [self.live, top.live].concat(),
            only: [self.only, top.only].concat(),
            verifies: top.verifies || self.verifies,
            record: top.record.or(self.record),
            bind: [self.bind, top.bind].concat(),
            reuse: top.reuse.or(self.reuse),
            read_only: [self.read_only, top.read_only].concat(),
            strict: top.strict.or(self.strict),
            pace: top.pace.or(self.pace),
            session: top.session.or(self.session),
            fault: [top.fault, self.fault].concat(),
            seed: top.seed.or(self.seed),
            #[cfg(feature = "suites")]
            stub: top.stub.and(self.stub),
            stubs: [top.stubs, self.stubs].concat(),
            excuses_stubs: top.excuses_stubs || self.excuses_stubs,
            state: top.state.or(self.state),
            report: top.report.or(self.report),
            max_message: top.max_message.or(self.max_message),
            audit: top.audit.or(self.audit),
            key: top.key.or(self.key),
            sync: top.sync.or(self.sync),
            rotate: top.rotate.or(self.rotate),
            retain: top.retain.or(self.retain),
            label: [self.label, top.label].concat(),
            ca_cert: top.ca_cert.or(self.ca_cert),
            ignore: [self.ignore, top.ignore].concat(),
            var: [top.var, self.var].concat(),
            redact: [self.redact, top.redact].concat(),
            keep: [self.keep, top.keep].concat(),
            no_redact: top.no_redact.or(self.no_redact),
            error_when: [self.error_when, top.error_when].concat(),
            servers: BTreeMap::new(),
            environment: [self.environment, top.environment].concat(),
        }
    }

    /// A CI machine records only when it is told to.
    pub fn mode(&self) -> Mode {
        let is_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
        self.record.unwrap_or(if is_ci { Mode::None } else { Mode::Once })
    }

    /// The mode of `--record`. That of the environment speaks to every command of a test suite, also to
    /// those that have no use for it.
    pub fn typed_mode(&self) -> Option<Mode> {
        self.record.filter(|_| std::env::var_os("MCPREEL_RECORD").is_none_or(|mode| mode.is_empty()))
    }

    /// Whether `live` leaves the server of this name real.
    pub fn is_live(&self, server: &str) -> bool {
        self.live.iter().any(|glob| fits_glob(glob, server))
    }

    /// The settings of a trail mean nothing without `audit`, so they imply it.
    pub fn is_audited(&self) -> bool {
        let is_kept = self.rotate.is_some() || self.retain.is_some();
        self.audit
            .unwrap_or(self.key.is_some() || self.sync == Some(true) || is_kept || !self.label.is_empty())
    }

    pub fn audit_policy(&self) -> anyhow::Result<Policy> {
        if let Some(Period(retain)) = self.retain {
            anyhow::ensure!(
                self.rotate.is_some(),
                "--retain removes closed segments, so it needs --rotate, as in --rotate 1d"
            );
            anyhow::ensure!(
                retain.as_secs() > 0 && Some(retain) >= self.rotate.and_then(Rotation::period),
                "--retain {} would remove each segment soon after it closes; `m` is minutes, so give days, as in 365d",
                Period(retain)
            );
        }
        Ok(Policy {
            key: self.key.clone(),
            sync: self.sync == Some(true),
            rotate: self.rotate.unwrap_or_default(),
            retain: self.retain.map(|Period(time)| time),
            ..Policy::default()
        })
    }

    pub(crate) fn matching(&self) -> Matching {
        Matching {
            ignore: self.ignore.clone(),
            bind: self.bind.clone(),
            vars: self.var.clone(),
            redact: self.redact.iter().filter_map(Rule::path).cloned().collect(),
            reuse: self.reuse.unwrap_or(false),
            read_only: self.read_only.clone(),
            pace: self.pace.map(|pace| pace.0),
            session: self.session.clone(),
            ..Matching::default()
        }
    }

    /// The rules of redaction, which look for secrets in this process's environment too.
    pub fn redaction(&self) -> Redaction {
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

/// A server's name, fit to be a file's.
pub(crate) fn stem(server: &str) -> String {
    let fit = |(at, c): (usize, char)| match c {
        '-' | '.' if at > 0 => c,
        _ if c.is_alphanumeric() => c,
        _ => '_',
    };
    if server.is_empty() { "_".into() } else { server.char_indices().take(100).map(fit).collect() }
}
