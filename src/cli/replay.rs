//! `mcpreel replay`

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use mcpreel_harness::{Caller, Mode, Server, Settings};

use super::flags::{ReplayArgs, ServeArgs, ServerArgs};

/// Be the server: answer from a cassette, and fail on a request that it lacks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel replay git.jsonl
  mcpreel replay git.jsonl --listen 0 --fault 'delay=2s,tool=git_log'
  mcpreel replay git.jsonl --record new -- mcp-server-git")]
pub(super) struct Args {
    /// The file to play; with --stub it may be left out
    #[arg(required_unless_present = "stub")]
    cassette: Option<PathBuf>,
    /// Play only this session: its id, or its number counted from 1
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    #[command(flatten)]
    serve: ServeArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { cassette, session, serve, replay, server } = args;
    let flags = replay.onto(Settings { session, ..Settings::default() });
    let (has_server, must_record) =
        (server.is_given(), flags.typed_mode().is_some_and(|mode| mode != Mode::None));
    serve.serve(cassette.as_deref(), flags, server, |name, settings| {
        ensure!(has_server || !must_record, ServerArgs::MISSING);
        let Some(cassette) = &cassette else {
            ensure!(
                !has_server,
                "name the cassette; for stubs before a live server with none, use `mcpreel proxy`"
            );
            return Server::stubbed(name, settings, Caller::Command);
        };
        Server::open(name, cassette, has_server, settings, Caller::Command)
    })
}
