//! Finds and reads the cassettes that a command is given.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use mcpreel_harness::files::{cassettes_below, is_cassette};
use mcpreel_inspect::drift::Cassette;

#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct FolderArgs {
    /// Also take the cassettes in the folders below; the default for a folder with none of its own
    #[arg(long)]
    recursive: bool,
}

impl FolderArgs {
    /// The cassettes in a folder, or else the path itself.
    pub(crate) fn cassettes(self, path: &Path) -> anyhow::Result<Vec<PathBuf>> {
        if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let list = || {
            let mut own =
                fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            own.retain(|path| is_cassette(path));
            own.sort();
            if self.recursive || own.is_empty() { cassettes_below(path) } else { Ok(own) }
        };
        list().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The cassettes that the paths name. A folder with none is a mistake.
    pub(crate) fn some_cassettes(self, paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for path in paths {
            let found = self.cassettes(path)?;
            if found.is_empty() {
                bail!("the folder {} holds no cassette; their names end in .jsonl", path.display());
            }
            all.extend(found);
        }
        Ok(all)
    }
}

/// One cassette, which must hold something.
pub(crate) fn read_cassette(path: &Path) -> anyhow::Result<Cassette> {
    let cassette = Cassette::read(path)?;
    for torn in &cassette.torn {
        mcpreel_proxy::tell(torn);
    }
    ensure!(!cassette.is_empty(), "{} is empty; record it again", path.display());
    Ok(cassette)
}
