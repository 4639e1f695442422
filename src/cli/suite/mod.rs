//! The commands that serve a whole project.

mod wrap;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Wrap(wrap::Args),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Wrap(args) => wrap::run(args),
        }
    }
}
