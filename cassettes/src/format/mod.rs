//! The lines of a cassette: how they are spelt, read and written.

pub(crate) mod late;
pub(crate) mod line;
mod read;
mod sink;
mod store;
mod unpack;

pub use read::{Reader, Torn, open, open_unpacked};
pub(crate) use sink::{STAGING, Sink};
pub use store::Store;
pub use unpack::{Unpacked, is_packed};

/// No line is written or read beyond this, whatever the limit on messages is.
pub(crate) const MAX_LINE: usize = 1 << 30;
