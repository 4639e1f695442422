//! Cassettes on disk.

mod append;
mod format;
mod late;
mod read;
mod record;
mod rescan;
mod sink;
mod staging;
mod store;
mod summary;

use std::{io, path::PathBuf};

pub use append::Appender;
pub(crate) use format::to_json;
pub use read::{Reader, Torn, open};
pub use record::Recorder;
pub use rescan::{Row, rescan};
pub(crate) use sink::Sink;
pub use staging::{Commit, Staging};
pub use store::Store;

use crate::text::shell_word;

/// No line is written or read beyond this, whatever the limit on messages is.
const MAX_LINE: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no cassette at {}; record one with `mcpreel record {} -- SERVER`", .0.display(), shell_word(&.0.to_string_lossy()))]
    Missing(PathBuf),
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write to {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path}, line {line}: {why}")]
    Damaged { path: PathBuf, line: usize, why: String },
    #[error("{path} {why}")]
    Refused { path: PathBuf, why: String },
}
