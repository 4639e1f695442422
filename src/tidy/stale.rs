//! Removes the cassettes that no test uses.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_cassettes::audit::is_audit_file;
use mcpreel_harness::files::is_cassette;

/// Removes those that lie in one of the `places`, or all if there are none, and returns them.
pub(crate) fn remove(
    stale: &[PathBuf],
    places: &[PathBuf],
    is_dry_run: bool,
) -> anyhow::Result<Vec<PathBuf>> {
    let holds = |place: &Path, path: &Path| matches!((place.canonicalize(), path.canonicalize()), (Ok(place), Ok(path)) if path.starts_with(&place));
    let is_meant = |path: &&PathBuf| {
        is_cassette(path)
            && !is_audit_file(path)
            && (places.is_empty() || places.iter().any(|place| holds(place, path)))
    };
    let meant: Vec<_> = stale.iter().filter(is_meant).cloned().collect();
    for path in meant.iter().filter(|_| !is_dry_run) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        // The test's folder and its file's, if they are empty now.
        for folder in path.ancestors().skip(1).take(2) {
            _ = fs::remove_dir(folder);
        }
    }
    Ok(meant)
}
