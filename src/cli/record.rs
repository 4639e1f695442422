//! `mcpreel record`

use std::{path::PathBuf, process::ExitCode};

use mcpreel_proxy::tell;

use super::flags::{Auditing, Reaching, Serving};
use crate::{
    job::{Job, Task},
    settings::Settings,
};

/// Stand between a client and a server, and append all that they say to a cassette
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel record git.jsonl -- mcp-server-git
  mcpreel record api.jsonl --listen 8080 --url https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'")]
pub(super) struct Args {
    /// The file to append to; it is made if need be
    cassette: PathBuf,
    /// Replace the cassette, once the session has ended cleanly with a call in it
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    reaching: Reaching,
    #[command(flatten)]
    auditing: Auditing,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { cassette, overwrite, serving, reaching, auditing } = args;
    serving.serve(Some(&cassette), auditing.onto(Settings::default()), |name, mut settings| {
        let task = if overwrite { Task::Overwrite } else { Task::Record };
        let job = Job::new(name, task(cassette.clone(), reaching.server(&mut settings)?), &settings)?;
        if job.pipeline.is_appending() && !settings.is_audited() {
            tell(format_args!(
                "appending to {}, whose older answers play first; --overwrite replaces it",
                cassette.display()
            ));
        }
        Ok(job)
    })
}
