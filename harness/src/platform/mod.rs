//! What differs between operating systems in the harness. The pipeline has a module of its own for that.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::*;
