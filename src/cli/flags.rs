//! Flags that mean the same in every command. Each group adds itself to a [`Settings`].

use std::{
    ffi::OsString,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};

use mcpreel_cassettes::{Rule, Selector, Var};

use mcpreel_inspect::drift::Period;
use mcpreel_proxy::{Address, Listen, Program, Remote, Server};
use mcpreel_replay::Fault;

use crate::settings::{Mode, Pace, Settings, Size};

#[derive(clap::Args, Clone)]
pub(crate) struct SettingsFile {
    /// Read settings from FILE, and not from the nearest mcpreel.yaml
    #[arg(long, value_name = "FILE", env = "MCPREEL_SETTINGS")]
    pub(crate) settings: Option<PathBuf>,
}

impl SettingsFile {
    pub(crate) fn load(&self) -> anyhow::Result<Settings> {
        Settings::load(self.settings.as_deref())
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Secrets and variables")]
pub(crate) struct Redacting {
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

impl Redacting {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        let Self { redact, keep, no_redact, var } = self;
        Settings { redact, keep, var, no_redact: no_redact.then_some(true), ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct Ignoring {
    /// Leave out what this JSONPath selects, as in $.params.arguments.timestamp
    #[arg(long, value_name = "PATH")]
    ignore: Vec<Selector>,
}

impl Ignoring {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { ignore: self.ignore, ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct Judging {
    /// Also count a response as an error if this JSONPath selects something in it
    #[arg(long, value_name = "PATH")]
    error_when: Vec<Selector>,
}

impl Judging {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { error_when: self.error_when, ..flags }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct Loosening {
    #[command(flatten)]
    ignoring: Ignoring,
    /// Let what this JSONPath selects, such as a fresh UUID, take any value, and echo that in answers
    #[arg(long, value_name = "PATH")]
    bind: Vec<Selector>,
    /// Let any answer repeat, and not only those that are safe to
    #[arg(long)]
    reuse: bool,
}

impl Loosening {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { bind: self.bind, reuse: self.reuse.then_some(true), ..self.ignoring.onto(flags) }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Replaying")]
pub(crate) struct Replaying {
    /// When to record, given the server
    #[arg(long, value_name = "MODE", env = "MCPREEL_RECORD")]
    record: Option<Mode>,
    #[command(flatten)]
    loosening: Loosening,
    /// Also fail on repeats, synthesised answers, unused recordings and answers out of order
    #[arg(long)]
    strict: bool,
    /// Take as long as the recording did, times FACTOR
    #[arg(long, value_name = "FACTOR", num_args = 0..=1, default_missing_value = "1")]
    pace: Option<Pace>,
}

impl Replaying {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        let Self { record, loosening, strict, pace } = self;
        Settings { record, strict: strict.then_some(true), pace, ..loosening.onto(flags) }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Faults")]
pub(crate) struct Breaking {
    /// Inject a fault: KIND[=VALUE] and selectors, as in delay=2s,tool=search or exit,first=2
    ///
    /// Kinds: delay, hang, malformed, exit, disconnect, unavailable, error, tool-error, status, wrong-id,
    /// duplicate, noise, drip, patch.
    ///
    /// Selectors: server, method, tool, when, line, nth, first, every, p.
    ///
    /// Options: forward=yes lets the request reach the server, so that only the reply is lost. exit and
    /// disconnect take at=before|halfway|after, status takes retry-after=SECONDS, and patch=PATH takes
    /// set=JSON, remove or rename=NAME.
    #[arg(long, value_name = "FAULT")]
    fault: Vec<Fault>,
    /// The seed for p= and for ranges of delay [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Breaking {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { fault: self.fault, seed: self.seed, ..flags }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Audit")]
pub(crate) struct Auditing {
    /// Chain each line to the one before by its hash, and seal each session
    #[arg(long)]
    audit: bool,
    /// Sign the seals with this key from `mcpreel audit keygen`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Have each message on the disk before it is forwarded, so that it survives a loss of power
    #[arg(long)]
    sync: bool,
}

impl Auditing {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings {
            audit: self.audit.then_some(true),
            key: self.key,
            sync: self.sync.then_some(true),
            ..flags
        }
    }
}

/// `SERVER`, wherever a command takes one.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Server")]
pub(crate) struct Reaching {
    /// Reach the server at an http://, https://, ws:// or wss:// URL
    #[arg(long, value_name = "URL", conflicts_with = "command")]
    url: Option<String>,
    /// Send this header to it. ${VAR} is read from the environment, so that a token stays out of argv
    #[arg(long, value_name = "NAME: VALUE", requires = "url")]
    header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// The command that starts the server, after --
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Reaching {
    pub(crate) fn is_given(&self) -> bool {
        self.url.is_some() || !self.command.is_empty()
    }

    /// Whatever `${VAR}` brings into a header is a secret, under any name, and goes into `settings`.
    pub(crate) fn server(self, settings: &mut Settings) -> anyhow::Result<Server> {
        ensure!(self.is_given(), "no server is given; end with `-- COMMAND ARGS…`, or use --url URL");
        let Some(url) = &self.url else {
            return Ok(Server::Program(Program { command: self.command, ..Program::default() }));
        };
        Ok(Server::Remote(remote(url, &self.header, self.ca_cert.as_deref(), settings)?))
    }
}

/// A URL with its `--header` and `--ca-cert` flags, and with each `${VAR}` filled in.
pub(crate) fn remote(
    url: &str,
    flags: &[String],
    ca_cert: Option<&Path>,
    settings: &mut Settings,
) -> anyhow::Result<Remote> {
    let mut headers = Vec::new();
    for header in flags {
        let (name, value) = header.split_once(':').context("a --header has no colon; write 'Name: value'")?;
        headers.push((name.trim().to_owned(), expand(value.trim(), settings)?));
    }
    let url = expand(url, &mut Settings::default())?;
    Remote::new(&url, &headers, ca_cert.or(settings.ca_cert.as_deref()))
}

fn expand(mut text: &str, settings: &mut Settings) -> anyhow::Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        let (name, after) = rest.split_once('}').context("a `${` in --header or --url has no closing `}`")?;
        let value = std::env::var(name)
            .ok()
            .with_context(|| format!("the environment variable {name} is not set"))?;
        settings.redact.push(Rule::Name(name.to_owned()));
        expanded.extend([before, &value]);
        text = after;
    }
    Ok(expanded + text)
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Listening")]
pub(crate) struct Listening {
    /// Serve HTTP and WebSocket at /mcp and legacy SSE at /sse, and not stdio. 0 takes any free port
    #[arg(long, value_name = "[HOST:]PORT")]
    listen: Option<Address>,
    /// Admit the web page at ORIGIN, such as http://localhost:6274
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    allow_origin: Vec<String>,
    /// Demand this of every client, as a bearer token or as ?token=. Needed beyond loopback
    #[arg(long, value_name = "TOKEN", env = "MCPREEL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// End a session that has been idle for this long [default: 30m]
    #[arg(long, value_name = "TIME", requires = "listen", value_parser = time)]
    idle_timeout: Option<Duration>,
    /// Refuse sessions beyond this many [default: 1000]
    #[arg(long, value_name = "N", requires = "listen")]
    max_sessions: Option<NonZeroUsize>,
}

impl Listening {
    /// `None` for stdio.
    pub(crate) fn listen(&self) -> Option<Listen> {
        let default = Listen::default();
        Some(Listen {
            address: self.listen?,
            allowed_origins: self.allow_origin.clone(),
            token: self.token.clone(),
            idle_timeout: self.idle_timeout.unwrap_or(default.idle_timeout),
            max_sessions: self.max_sessions.map_or(default.max_sessions, NonZeroUsize::get),
        })
    }
}

/// A length of time above zero, such as `90s` or `2h`.
pub(crate) fn time(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().map(|Period(time)| time);
    time.filter(|time| !time.is_zero()).ok_or("give a time with its unit, such as 500ms, 90s or 2h")
}

#[derive(clap::Args, Clone)]
pub(crate) struct Limiting {
    /// Refuse a message that is longer than this [default: 64MiB]
    #[arg(long, value_name = "SIZE")]
    max_message: Option<Size>,
}

impl Limiting {
    pub(crate) fn onto(self, flags: Settings) -> Settings {
        Settings { max_message: self.max_message, ..flags }
    }
}
