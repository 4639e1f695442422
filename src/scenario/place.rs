//! Says where in a scenario a mistake is.

use std::path::Path;

use anyhow::anyhow;
use serde_saphyr::Spanned;

/// Puts the file and the line in front of a mistake.
pub(super) fn at<T, U>(file: &Path, place: &Spanned<T>, outcome: anyhow::Result<U>) -> anyhow::Result<U> {
    outcome.map_err(|error| anyhow!("{}, line {}: {error:#}", file.display(), place.referenced.line()))
}
