//! What `run` and `sweep` share: a test command, its servers and their cassettes.

use std::{ffi::OsString, path::PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcpreel_harness::{Scoping, Settings, run::Suite};

use super::{LimitArgs, RedactArgs, SettingsArgs};

#[derive(clap::Args)]
pub(crate) struct SuiteArgs {
    /// Keep cassettes for each test, or for the whole suite [default: test, or suite with a configuration]
    #[arg(long, value_name = "SCOPE", value_parser = scoping())]
    scope: Option<Scoping>,
    /// Leave the servers with this name real; * and ? are wildcards
    #[arg(long, value_name = "GLOB")]
    live: Vec<String>,
    /// Run only this test, class or file, given as FILE::NAME
    #[arg(long, value_name = "TEST")]
    only: Vec<String>,
    /// A client configuration, such as .mcp.json, which names the servers and lets any language reach them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the cassettes under DIR [default: cassettes, beside each test's file]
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
        let Self { scope, live, only, config, cassettes, .. } = self;
        let flags = Settings { scope, live, only, config, cassettes, ..flags };
        Suite::new(file, self.file.settings, self.redaction.onto(self.limits.onto(flags)), self.tests)
    }
}

fn scoping() -> impl TypedValueParser<Value = Scoping> {
    PossibleValuesParser::new(["test", "suite"])
        .map(|name| if name == "test" { Scoping::Test } else { Scoping::Suite })
}
