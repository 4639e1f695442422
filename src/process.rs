//! How a command runs, and how it ends.

use std::{fmt, io, process::ExitCode};

use mcpreel_proxy::platform::Signal;

/// A check failed: a miss, drift, a budget, a broken chain.
pub(crate) const CHECK_FAILED: u8 = 1;
/// The command line was wrong, or something could not be read or written.
pub(crate) const TROUBLE: u8 = 2;

/// A signal has ended the command before its work was done.
#[derive(Debug)]
pub(crate) struct Interrupted(pub(crate) Signal);

impl Interrupted {
    /// As a shell would give it.
    pub(crate) fn status(&self) -> u8 {
        match self.0 {
            Signal::Hangup => 129,
            Signal::Interrupt => 130,
            Signal::Quit => 131,
            _ => 143,
        }
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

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
