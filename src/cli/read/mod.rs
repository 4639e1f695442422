//! The commands that read cassettes.

mod input;
mod show;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Show(show::Args),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Show(args) => show::run(args),
        }
    }
}
