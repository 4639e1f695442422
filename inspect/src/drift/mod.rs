//! Whether cassettes are still true: to each other, to the live server, and to a contract.
//!
//! [`diff`] and [`Verification`] share one comparison. It first puts the newer side into the words
//! of the older one, so that an id which the server made anew is no difference.

mod cassette;
mod catalog;
mod change;
mod check;
mod compare;
mod diff;
mod evolution;
mod links;
mod schema;
mod values;
mod verify;

use mcpreel_cassettes::volatile;

pub use cassette::Cassette;
use cassette::Entry;
pub use catalog::joined;
pub use change::{Change, Changes, Impact};
pub use check::{Check, Checked, Checks, Contract, Finding, draft};
pub use compare::{Options, complaint};
pub use diff::diff;
pub use schema::Schema;
pub use values::{contrast, first_difference};
pub use verify::{Reach, Resend, Session, Verification, Verified};

/// Stands for a text that would take too much memory to keep.
fn digest(text: impl AsRef<[u8]>) -> u128 {
    xxhash_rust::xxh3::xxh3_128(text.as_ref())
}
