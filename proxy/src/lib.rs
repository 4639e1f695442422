//! Transports, child processes, and the pipeline between them.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.

use std::{fmt::Display, io::Write};

/// Says something to the user on stderr, in one write, and does not mind if nobody listens.
pub fn tell(message: impl Display) {
    _ = std::io::stderr().write_all(format!("mcpreel: {message}\n").as_bytes());
}
