//! Removes the cassettes that no test uses.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_cassettes::audit::is_audit_file;
use mcpreel_harness::files::is_cassette;

/// Those that lie in one of the `places`, or all if there are none.
pub(crate) fn stale_in(stale: &[PathBuf], places: &[PathBuf]) -> Vec<PathBuf> {
    let holds = |place: &Path, path: &Path| match (place.canonicalize(), path.canonicalize()) {
        (Ok(place), Ok(path)) => path.starts_with(place),
        _ => false,
    };
    let is_meant = |path: &&PathBuf| {
        is_cassette(path)
            && !is_audit_file(path)
            && (places.is_empty() || places.iter().any(|place| holds(place, path)))
    };
    stale.iter().filter(is_meant).cloned().collect()
}

pub(crate) fn remove(cassette: &Path) -> anyhow::Result<()> {
    fs::remove_file(cassette).with_context(|| format!("cannot remove {}", cassette.display()))?;
    // The test's folder and its file's, if they are empty now.
    for folder in cassette.ancestors().skip(1).take(2) {
        _ = fs::remove_dir(folder);
    }
    Ok(())
}
