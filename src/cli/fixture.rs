//! `mcpreel fixture`

use std::{path::PathBuf, process::ExitCode};

use mcpreel_harness::{Mode, StandIn, fixture};

use super::flags::{SettingsArgs, mode};
use crate::process::{TROUBLE, block_on};

/// Serve one test, for the Python and Node packages
#[derive(clap::Args)]
pub(super) struct Args {
    /// Be a server on stdio, for the fixture at this address
    #[arg(long, value_name = "ADDRESS")]
    relay: Option<PathBuf>,
    /// Serve the whole of the test run that has started this
    #[arg(long)]
    attach: bool,
    /// When to record, unless the test says
    #[arg(long, value_name = "MODE", env = "MCPREEL_RECORD", value_parser = mode())]
    record: Option<Mode>,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(super) fn run(Args { relay, attach, record, settings }: Args) -> anyhow::Result<ExitCode> {
    if let Some(address) = relay {
        return StandIn::of_fixture(&address).run();
    }
    if attach {
        return block_on(fixture::attach(settings.settings.as_deref(), record)).map(|()| ExitCode::SUCCESS);
    }
    let has_served = block_on(fixture::serve(settings.settings.as_deref(), record))?;
    Ok(if has_served { ExitCode::SUCCESS } else { TROUBLE.into() })
}
