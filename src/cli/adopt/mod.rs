//! The commands that bring mcpreel into a project or a shell.

mod completions;
mod fixture;
mod import;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Import(import::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Fixture(fixture::Args),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Import(args) => import::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Fixture(args) => fixture::run(args),
        }
    }
}
