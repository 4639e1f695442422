//! What `run` and `sweep` share: a configuration, its cassettes and a test command.

use std::{ffi::OsString, path::PathBuf};

use mcpreel_harness::{Settings, run::Suite};

use super::{LimitArgs, RedactArgs, SettingsArgs};

#[derive(clap::Args)]
pub(crate) struct SuiteArgs {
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
    pub(crate) file: SettingsArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    redaction: RedactArgs,
}

impl SuiteArgs {
    /// `file` is what [`Self::file`] holds.
    pub(crate) fn suite(self, file: Settings, flags: Settings) -> anyhow::Result<Suite> {
        let flags = Settings { config: self.config, cassettes: self.cassettes, ..flags };
        Suite::new(file, self.redaction.onto(self.limits.onto(flags)), self.tests)
    }
}
