//! `mcpreel demo`

use std::process::ExitCode;

use crate::{demo, process::block_on};

/// Record, replay and break a built-in server, step by step, and leave its cassette here
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel demo
  mcpreel record queue.jsonl -- mcpreel demo --serve")]
pub(super) struct Args {
    /// Run only the built-in server, on stdio
    #[arg(long)]
    serve: bool,
    /// Make it the same server after drift: a renamed field, a dropped field and an extra tool
    #[arg(long, requires = "serve")]
    changed: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.serve {
        block_on(demo::serve(args.changed))?;
    } else {
        // rmcp hands each notification to a new task. As a task itself, the tour queues behind those,
        // and so sees a call's progress before its answer.
        block_on(async { tokio::spawn(demo::tour()).await? })?;
    }
    Ok(ExitCode::SUCCESS)
}
