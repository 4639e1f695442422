//! What can go wrong with a file or a stream.

use std::{io, path::PathBuf};

use crate::text::shell_word;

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

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is longer than the limit of {0} bytes; raise it with --max-message")]
pub struct TooLong(pub usize);
