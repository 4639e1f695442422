//! `mcpreel demo`

use std::process::ExitCode;

use crate::demo;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Run only the demo server, on stdio
    #[arg(long, required = true)]
    serve: bool,
    /// Serve the server after drift: a renamed field, a dropped field and an extra tool
    #[arg(long, requires = "serve")]
    changed: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(demo::serve(args.changed));
    // A read of stdin that is still waiting would block an ordinary shutdown.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}
