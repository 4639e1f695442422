//! The commands that read cassettes.

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
