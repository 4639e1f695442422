//! The commands that keep cassettes true to their servers.

mod check;
mod comparing;
mod diff;
mod drive;
mod verify;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Drive(drive::Args),
    Verify(verify::Args),
    Diff(diff::Args),
    Check(check::Args),
}

impl Command {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Drive(args) => drive::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Check(args) => check::run(args),
        }
    }
}
