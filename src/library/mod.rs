//! The public API. Nothing of the internal crates shows through it.

mod replay;
mod server;
mod stub;
mod verdict;

use std::fmt;

pub use replay::Replay;
pub use server::Server;
pub use stub::{Answer, Stub};
pub use verdict::{Call, Verdict};

/// Why a cassette cannot be served: it is missing or damaged, a setting is misspelt, a stub does not fit, or there is no port.
pub struct Error(anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// The same as `Display`, since this is what `unwrap` and `?` show in a test.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
