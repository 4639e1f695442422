//! Finds and reads the cassettes that a command is given.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use mcpreel_inspect::drift::Cassette;

/// The cassettes in a folder, or else the path itself.
pub(crate) fn cassettes(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut found: Vec<PathBuf> = listed.with_context(|| format!("cannot read {}", path.display()))?;
    found.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl") && path.is_file());
    found.sort();
    Ok(found)
}

/// The cassettes that the paths name. A folder with none is a mistake.
pub(crate) fn some_cassettes(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for path in paths {
        let found = cassettes(path)?;
        if found.is_empty() {
            bail!("the folder {} holds no cassette; their names end in .jsonl", path.display());
        }
        all.extend(found);
    }
    Ok(all)
}

/// All of one cassette, which must hold something.
pub(crate) fn read_cassette(path: &Path) -> anyhow::Result<Cassette> {
    let cassette = Cassette::read(path)?;
    for torn in &cassette.torn {
        mcpreel_proxy::tell(torn);
    }
    ensure!(!cassette.is_empty(), "{} is empty; record it again", path.display());
    Ok(cassette)
}
