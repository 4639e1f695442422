//! What a cassette holds: transcripts, statistics and exports.
//!
//! A [`Merge`] reads cassettes into one stream of [`Entry`] values, in which each answer is paired
//! with its call. A transcript and statistics consume that stream as it passes. Exports and the viewer
//! need another order, so they keep an [`Index`] and fetch each payload again when they want it.

mod entry;
pub mod export;
mod filter;
mod gist;
mod index;
mod input;
mod merge;
mod pairing;
mod pattern;
pub mod stats;
mod summary;
mod tail;
mod transcript;
mod units;

pub use entry::{Call, Entry, Place, Session, Source, Status, What};
pub use filter::Filter;
pub use index::{Content, Index, Row};
pub use input::Mark;
pub use merge::{Cursor, Merge};
pub use pattern::Pattern;
pub use summary::{Detail, Summary};
pub use transcript::Transcript;
