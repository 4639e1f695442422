//! `mcpreel run`

use std::{fs::File, path::PathBuf, process::ExitCode};

use anyhow::Context;
use mcpreel_harness::{
    Settings,
    run::{Suite, in_foreground},
};
use mcpreel_proxy::{platform::Signals, tell};

use super::flags::{AuditArgs, FaultArgs, ReplayArgs, SuiteArgs};
use crate::{output, process::block_on, report};

/// Run a test command with every configured server recorded, or replayed once it has a cassette
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel run --config .mcp.json --cassettes tests/cassettes -- pytest
  mcpreel run --record all -- npm test
  mcpreel run --fault 'exit,tool=claim,first=2' -- pytest")]
pub(super) struct Args {
    /// Write every server's verdict to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    faults: FaultArgs,
    #[command(flatten)]
    audit: AuditArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = args.suite.file.load();
    let path = args.report.clone().or_else(|| file.as_ref().ok()?.report.clone());
    path.as_deref().map(output::protect).transpose()?;
    let outcome = block_on(async {
        let suite = args.suite(file?)?;
        // From here on a signal leaves no temporary folder behind.
        let mut signals = Signals::new()?;
        suite.run(&Settings::default(), async |tests| in_foreground(tests, &mut signals).await).await
    });
    let outcome = outcome.inspect_err(|error| report::write_failure(path.as_deref(), error))?;
    tell(&outcome);
    path.iter().try_for_each(|path| output::write_json(path, &outcome))?;
    Ok(outcome.status().into())
}

impl Args {
    fn suite(self, file: Settings) -> anyhow::Result<Suite> {
        if let Some(file) = &self.ca_cert {
            File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        }
        let flags = Settings { ca_cert: self.ca_cert, ..Settings::default() };
        self.suite.suite(file, self.audit.onto(self.faults.onto(self.replay.onto(flags))))
    }
}
