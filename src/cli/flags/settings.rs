//! The flags that are also keys of `mcpreel.yaml`. Each group adds itself to a [`Settings`].

use std::path::PathBuf;

use mcpreel_cassettes::{Label, Period, Rule, Selector, Var, audit::Rotation, text::shell_word};
use mcpreel_harness::{Mode, Pace, Settings, Size, StubFile};
use mcpreel_replay::Fault;

#[derive(clap::Args, Clone)]
pub(crate) struct SettingsArgs {
    /// Read settings from FILE, and not from the nearest mcpreel.yaml
    #[arg(long, value_name = "FILE", env = "MCPREEL_SETTINGS")]
    pub(crate) settings: Option<PathBuf>,
}

impl SettingsArgs {
    pub(crate) fn load(&self) -> anyhow::Result<Settings> {
        Settings::load(self.settings.as_deref())
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Secrets and variables")]
pub(crate) struct RedactArgs {
    /// Also hide this: a JSONPath, the name of a variable, flag, header or key, or a regular expression
    #[arg(long, value_name = "RULE")]
    redact: Vec<Rule>,
    /// Do not hide this: a JSONPath, a name or a regular expression
    #[arg(long, value_name = "RULE")]
    keep: Vec<Rule>,
    /// Store secrets as they are
    #[arg(long)]
    no_redact: bool,
    /// Name a value that differs between runs, such as a temporary folder, or give a secret's value
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<Var>,
}

impl RedactArgs {
    /// The flags that decide what is a secret, for a command that is shown, with a space before each word.
    pub(crate) fn rules_as_flags(&self) -> String {
        let rules = self
            .redact
            .iter()
            .map(|rule| ("redact", rule))
            .chain(self.keep.iter().map(|rule| ("keep", rule)));
        rules.map(|(flag, rule)| format!(" --{flag} {}", shell_word(&rule.to_string()))).collect()
    }

    pub(crate) fn onto(self, flags: Settings) -> Settings {
        let Self { redact, keep, no_redact, var } = self;
        Settings { redact, keep, var, no_redact: no_redact.then_some(true), ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct IgnoreArgs {
    /// Leave out what this JSONPath selects, as in $.params.arguments.timestamp
    #[arg(long, value_name = "PATH")]
    ignore: Vec<Selector>,
}

impl IgnoreArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { ignore: self.ignore, ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct ErrorArgs {
    /// Also count a response as an error if this JSONPath selects something in it
    #[arg(long, value_name = "PATH")]
    error_when: Vec<Selector>,
}

impl ErrorArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { error_when: self.error_when, ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct MatchArgs {
    #[command(flatten)]
    ignore: IgnoreArgs,
    /// Let what this JSONPath selects, such as a fresh UUID, take any value, and echo that in answers
    #[arg(long, value_name = "PATH")]
    bind: Vec<Selector>,
    /// Let any answer repeat, and not only those that are safe to
    #[arg(long)]
    reuse: bool,
    #[command(flatten)]
    read_only: ReadOnlyArgs,
}

#[derive(clap::Args, Clone)]
pub(crate) struct ReadOnlyArgs {
    /// Take the tools with this name for read-only, and so for safe to repeat; * and ? are wildcards
    #[arg(long, value_name = "GLOB")]
    read_only: Vec<String>,
}

impl ReadOnlyArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { read_only: self.read_only, ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct StubArgs {
    /// Read stubs from this YAML file: answers that come ahead of any recording, and are checked against it
    #[arg(long, value_name = "FILE", value_parser = read_stubs)]
    stub: Vec<StubFile>,
}

fn read_stubs(path: &str) -> Result<StubFile, String> {
    StubFile::read(path.as_ref()).map_err(|error| format!("{error:#}"))
}

impl StubArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        flags.with_stub_files(self.stub)
    }
}

impl MatchArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings {
            bind: self.bind,
            reuse: self.reuse.then_some(true),
            ..self.ignore.onto(self.read_only.onto(flags))
        }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Replaying")]
pub(crate) struct ReplayArgs {
    /// When to record, given the server
    #[arg(long, value_name = "MODE", env = "MCPREEL_RECORD", value_parser = super::mode())]
    record: Option<Mode>,
    #[command(flatten)]
    matching: MatchArgs,
    /// Also fail on repeats, synthesised answers, unused recordings and answers out of order
    #[arg(long)]
    strict: bool,
    /// Take as long as the recording did, times FACTOR
    #[arg(long, value_name = "FACTOR", num_args = 0..=1, default_missing_value = "1")]
    pace: Option<Pace>,
}

impl ReplayArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        let Self { record, matching, strict, pace } = self;
        Settings { record, strict: strict.then_some(true), pace, ..matching.onto(flags) }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Faults and stubs")]
pub(crate) struct FaultArgs {
    /// Inject a fault: KIND[=VALUE] and selectors, as in delay=2s,tool=search or exit,first=2
    ///
    /// Kinds: delay, hang, malformed, exit, disconnect, unavailable, error, tool-error, status, wrong-id,
    /// duplicate, noise, drip, patch.
    ///
    /// Selectors: server, method, tool, when, line, recording, stub, nth, first, every, p.
    ///
    /// Options: forward=yes lets the request reach the server, so that only the reply is lost. exit and
    /// disconnect take at=before|halfway|after, status takes retry-after=SECONDS, and patch=PATH takes
    /// set=JSON, remove or rename=NAME.
    #[arg(long, value_name = "FAULT")]
    fault: Vec<Fault>,
    /// The seed for p= and for ranges of delay [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    stubs: StubArgs,
}

impl FaultArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { fault: self.fault, seed: self.seed, ..self.stubs.onto(flags) }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Audit")]
pub(crate) struct AuditArgs {
    /// Chain each line to the one before by its hash, and seal each session
    #[arg(long)]
    audit: bool,
    /// Sign the seals with this key from `mcpreel audit keygen`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Have each message on the disk before it is forwarded, so that it survives a loss of power
    #[arg(long)]
    sync: bool,
    /// Note this with the caller of each session; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<Label>,
}

impl AuditArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings {
            audit: self.audit.then_some(true),
            key: self.key,
            sync: self.sync.then_some(true),
            label: self.label,
            ..flags
        }
    }
}

/// For a trail that `record` adds to day after day.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Audit")]
pub(crate) struct TrailArgs {
    #[command(flatten)]
    audit: AuditArgs,
    /// Close the file and start the next by time, size or both: 1d, 100MiB, 1d,100MiB. Closed ones are gzipped
    #[arg(long, value_name = "TIME|SIZE")]
    rotate: Option<Rotation>,
    /// Remove closed segments that are older than this, such as 90d, and leave a signed line that says so
    #[arg(long, value_name = "TIME")]
    retain: Option<Period>,
}

impl TrailArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { rotate: self.rotate, retain: self.retain, ..self.audit.onto(flags) }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct LimitArgs {
    /// Refuse a message that is longer than this [default: 64MiB]
    #[arg(long, value_name = "SIZE")]
    max_message: Option<Size>,
}

impl LimitArgs {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { max_message: self.max_message, ..flags }
    }
}
