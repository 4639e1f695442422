//! The commands that serve a whole project.

mod run;
mod sweep;
mod tidy;
mod wrap;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Run(run::Args),
    Sweep(sweep::Args),
    Wrap(wrap::Args),
    Tidy(tidy::Args),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Sweep(args) => sweep::run(args),
            Self::Wrap(args) => wrap::run(args),
            Self::Tidy(args) => tidy::run(args),
        }
    }
}
