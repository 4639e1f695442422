//! How a command runs, and how it ends.

use std::{io, process::ExitCode};

use mcpreel_harness::run::Interrupted;

/// A check failed: a miss, drift, a budget, a broken chain.
pub(crate) const CHECK_FAILED: u8 = 1;
/// The command line was wrong, or something could not be read or written.
pub(crate) const TROUBLE: u8 = 2;

/// The exit status of a command that checks something.
pub(crate) fn status(passed: bool) -> ExitCode {
    ExitCode::from(if passed { 0 } else { CHECK_FAILED })
}

/// Reports an error. A reader that has seen enough, as in `mcpreel show … | head`, is none.
pub(crate) fn fail(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    mcpreel_proxy::tell(format_args!("{error:#}"));
    ExitCode::from(error.downcast_ref().map_or(TROUBLE, Interrupted::status))
}

/// Runs a command's asynchronous part, on this thread alone.
pub(crate) fn block_on<T>(task: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(task);
    // A write to a peer that has stopped reading may never return.
    runtime.shutdown_background();
    outcome
}
