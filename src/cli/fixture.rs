//! `mcpreel fixture`

use std::process::ExitCode;

use super::flags::SettingsFile;
use crate::{fixture, settings::Mode};

/// Serve one test, for the Python and Node packages
#[derive(clap::Args)]
pub(super) struct Args {
    /// Be a server on stdio, for the fixture at this port
    #[arg(long, value_name = "PORT")]
    relay: Option<u16>,
    /// When to record, unless the test says
    #[arg(long, value_name = "MODE", env = "MCPREEL_RECORD")]
    record: Option<Mode>,
    #[command(flatten)]
    settings: SettingsFile,
}

pub(super) fn run(Args { relay, record, settings }: Args) -> anyhow::Result<ExitCode> {
    match relay {
        Some(port) => fixture::relay(port),
        None => fixture::serve(settings.settings.as_deref(), record),
    }
}
