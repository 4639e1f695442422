//! Tamper evidence: a hash chain over a cassette's bytes, and seals. `docs/audit.md` is the contract.

mod chain;
mod key;
mod link;
mod verdict;
mod verify;

use std::{fs::File, path::Path};

pub(crate) use chain::Chain;
pub use key::{PublicKey, generate_key};
pub use link::Hash;
pub use verdict::{KeptHead, Problem, ProblemKind, Unclosed, Verdict};
pub use verify::Verifier;

use crate::Error;

/// Whether a file was recorded with `--audit`. One that is damaged at one end still counts.
pub fn is_audit_file(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let ends_in_link = || link::hash_before(&file, file.metadata().ok()?.len()).ok()?;
    matches!(link::opening(path, &file), Ok(link::Opening::Chained { .. })) || ends_in_link().is_some()
}

/// Stands in the way of whatever would add unchained lines to an audit file, or replace it.
pub(crate) fn refuse(path: &Path, remedy: &str) -> Result<(), Error> {
    if is_audit_file(path) {
        return Err(Error::Refused { path: path.to_owned(), why: format!("is an audit file{remedy}") });
    }
    Ok(())
}
