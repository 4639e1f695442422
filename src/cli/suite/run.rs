//! `mcpreel run`

use std::{ffi::OsString, fs::File, path::PathBuf, process::ExitCode};

use anyhow::Context;
use mcpreel_proxy::{platform::Signals, tell};

use crate::{
    cli::{
        block_on,
        flags::{Auditing, Breaking, Limiting, Redacting, Replaying, SettingsFile},
    },
    report,
    settings::Settings,
    suite::{Suite, in_foreground},
};

/// Run a test command with every configured server recorded, or replayed once it has a cassette
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel run --config .mcp.json --cassettes tests/cassettes -- pytest
  mcpreel run --record all -- npm test
  mcpreel run --fault 'exit,tool=claim,first=2' -- pytest")]
pub(crate) struct Args {
    /// Write every server's verdict to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    #[command(flatten)]
    project: Project,
    #[command(flatten)]
    replaying: Replaying,
    #[command(flatten)]
    breaking: Breaking,
    #[command(flatten)]
    auditing: Auditing,
}

/// What `run` and `sweep` share.
#[derive(clap::Args)]
pub(super) struct Project {
    /// The client configuration that lists the servers, such as .mcp.json
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Each server's cassette is DIR/<server>.jsonl
    #[arg(long, value_name = "DIR")]
    cassettes: Option<PathBuf>,
    /// The test command; {config} is the rewritten configuration, and {url:NAME} a server's local address
    #[arg(last = true, required = true, value_name = "TESTS")]
    tests: Vec<OsString>,
    #[command(flatten)]
    pub(super) file: SettingsFile,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    redacting: Redacting,
}

impl Project {
    pub(super) fn suite(self, flags: Settings) -> anyhow::Result<Suite> {
        let flags = Settings { config: self.config, cassettes: self.cassettes, ..flags };
        Suite::new(self.file.load()?, self.redacting.onto(self.limiting.onto(flags)), self.tests)
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(file) = &args.ca_cert {
        File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let flags = Settings { report: args.report, ca_cert: args.ca_cert, ..Settings::default() };
    let suite = args.project.suite(args.auditing.onto(args.breaking.onto(args.replaying.onto(flags))))?;
    let report = block_on(async {
        // From here on a signal leaves no temporary folder behind.
        let mut signals = Signals::new()?;
        suite.run(&Settings::default(), async |tests| in_foreground(tests, &mut signals).await).await
    })?;
    tell(&report);
    suite.settings(None).report.iter().try_for_each(|path| report::write_json(path, &report))?;
    Ok(report.status().into())
}
