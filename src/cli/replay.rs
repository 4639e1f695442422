//! `mcpreel replay`

use std::{path::PathBuf, process::ExitCode};

use super::flags::{Reaching, Replaying, Serving};
use crate::{
    job::{Job, Task},
    settings::{Mode, Settings},
};

/// Be the server: answer from a cassette, and fail on a request that it lacks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel replay git.jsonl
  mcpreel replay git.jsonl --listen 0 --fault 'delay=2s,tool=git_log'
  mcpreel replay git.jsonl --record new -- mcp-server-git")]
pub(super) struct Args {
    /// The file to play
    cassette: PathBuf,
    /// Play only this session: its id, or its number counted from 1
    #[arg(long, value_name = "SESSION")]
    session: Option<String>,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    replaying: Replaying,
    #[command(flatten)]
    reaching: Reaching,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { cassette, session, serving, replaying, reaching } = args;
    let flags = replaying.onto(Settings { session, ..Settings::default() });
    let must_record = flags.typed_mode().is_some_and(|mode| mode != Mode::None);
    serving.serve(Some(&cassette), flags, |name, mut settings| {
        // A server that will not be asked need not have its token in the environment.
        let may_record = settings.mode() == Mode::New
            || settings.mode().records(&cassette)
            || !cassette.exists()
            || (settings.mode() != Mode::None && settings.state.is_some());
        settings.start = reaching.clone().server(&mut settings.clone()).ok().map(|server| server.header());
        let server = (must_record || (reaching.is_given() && may_record))
            .then(|| reaching.server(&mut settings))
            .transpose()?;
        Job::new(name, Task::Replay(cassette.clone(), server), &settings)
    })
}
