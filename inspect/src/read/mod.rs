//! What a cassette holds: transcripts, statistics and exports.
//!
//! A [`Merge`] reads cassettes into one stream of [`Entry`] values, in which each answer is paired
//! with its call. Everything else here consumes that stream.

mod entry;
mod filter;
mod gist;
mod merge;
mod pairing;
mod tail;
mod transcript;
mod units;

pub use entry::{Call, Entry, Place, Session, Status, What};
pub use filter::Filter;
pub use merge::{Merge, Source};
pub use transcript::Transcript;
