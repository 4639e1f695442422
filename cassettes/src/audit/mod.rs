//! Tamper evidence: a hash chain over a cassette's bytes, and seals. `docs/audit.md` is the contract.

mod chain;
mod compose;
mod key;
mod link;
mod marks;
mod policy;
mod segment;
mod trail_verifier;
mod upkeep;
mod verdict;
mod verify;
mod writer;

use std::{fs::File, path::Path};

pub(crate) use chain::Chain;
pub(crate) use compose::Composer;
pub use key::{PublicKey, generate_key};
pub use link::Hash;
use marks::Opening;
pub use marks::{Begun, Removed};
pub use policy::{Policy, Rotation};
pub use segment::{Opened, Segment, Trail};
pub use trail_verifier::TrailVerifier;
pub use verdict::{
    FileVerdict, Gap, KeptHead, Problem, ProblemKind, Sealed, TrailVerdict, Unclosed, Verdict,
};
pub use verify::Verifier;

use crate::Error;

/// Whether a file was recorded with `--audit`. One that is damaged at one end still counts, and so does the
/// place of a trail's current file after a recorder was killed as it rotated.
pub fn is_audit_file(path: &Path) -> bool {
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        return Segment::all(path).is_ok_and(|closed| !closed.is_empty());
    }
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let ends_in_link = || link::hash_before(&file, file.metadata().ok()?.len()).ok()?;
    matches!(Opening::of(path, &file), Ok(Opening::Chained { .. })) || ends_in_link().is_some()
}

/// Stands in the way of whatever would add unchained lines to an audit file, or replace it.
pub(crate) fn refuse(path: &Path, remedy: &str) -> Result<(), Error> {
    if is_audit_file(path) {
        return Err(Error::Refused { path: path.to_owned(), why: format!("is an audit file{remedy}") });
    }
    Ok(())
}
