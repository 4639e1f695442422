//! `mcpreel proxy`

use std::process::ExitCode;

use super::flags::{Reaching, Serving};
use crate::{
    job::{Job, Task},
    settings::Settings,
};

/// Stand before a live server with no cassette: to inject faults, or to change the transport
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel proxy --fault 'exit,tool=claim,nth=2' -- my-server
  mcpreel proxy --listen 8080 -- mcp-server-git")]
pub(super) struct Args {
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    reaching: Reaching,
}

pub(super) fn run(Args { serving, reaching }: Args) -> anyhow::Result<ExitCode> {
    serving.serve(None, Settings::default(), |name, mut settings| {
        Job::new(name, Task::Proxy(reaching.server(&mut settings)?), &settings)
    })
}
