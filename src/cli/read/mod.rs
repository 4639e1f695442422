//! The commands that read cassettes.

mod audit;
mod input;
mod show;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Show(show::Args),
    #[command(subcommand)]
    Audit(audit::Command),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Show(args) => show::run(args),
            Self::Audit(command) => command.run(),
        }
    }
}
