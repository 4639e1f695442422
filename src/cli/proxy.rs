//! `mcpreel proxy`

use std::process::ExitCode;

use mcpreel_harness::{Caller, Server, Settings};

use super::flags::{ServeArgs, ServerArgs};

/// Stand before a live server with no cassette: to inject faults, or to change the transport
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel proxy --fault 'exit,tool=claim,nth=2' -- my-server
  mcpreel proxy --listen 8080 -- mcp-server-git")]
pub(super) struct Args {
    #[command(flatten)]
    serve: ServeArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) fn run(Args { serve, server }: Args) -> anyhow::Result<ExitCode> {
    serve.serve(None, Settings::default(), server, |name, settings| {
        Server::proxy(name, settings, Caller::Command)
    })
}
