//! The commands that read cassettes.

mod audit;
mod collector;
mod export;
mod input;
mod show;
mod stats;
mod view;

use std::process::ExitCode;

pub(super) use input::some_cassettes;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Show(show::Args),
    Stats(stats::Args),
    View(view::Args),
    Export(export::Args),
    #[command(subcommand)]
    Audit(audit::Command),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Show(args) => show::run(args),
            Self::Stats(args) => stats::run(args),
            Self::View(args) => view::run(args),
            Self::Export(args) => export::run(args),
            Self::Audit(command) => command.run(),
        }
    }
}
