//! Runs a whole test command with every configured server recorded or replayed.

pub(crate) mod platform;

use std::process::ExitCode;

/// Acts as a server's command, if this process was started under that command's name.
pub(crate) fn stand_in() -> Option<anyhow::Result<ExitCode>> {
    None
}
