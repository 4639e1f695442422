//! The commands that bring mcpreel into a project or a shell.

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
