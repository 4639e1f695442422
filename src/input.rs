//! Finds and reads the cassettes that a command is given.

use std::{
    collections::{BTreeSet, HashMap},
    fs, io,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::audit::{Opened, Segment};
use mcpreel_harness::files::{cassettes_below, is_cassette};
use mcpreel_inspect::drift::Cassette;

#[derive(clap::Args, Clone, Copy)]
pub(crate) struct FolderArgs {
    /// Also take the cassettes in the folders below; the default for a folder with none of its own
    #[arg(long)]
    recursive: bool,
}

impl FolderArgs {
    /// The cassettes in a folder, or else the path itself.
    fn cassettes(self, path: &Path) -> anyhow::Result<Vec<PathBuf>> {
        if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let found = cassettes_in(path)
            .and_then(|own| if self.descends(&own) { cassettes_below(path) } else { Ok(own) });
        found.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Whether the folders below this one are searched too.
    pub(crate) fn descends_into(self, folder: &Path) -> bool {
        cassettes_in(folder).is_ok_and(|own| self.descends(&own))
    }

    fn descends(self, own: &[PathBuf]) -> bool {
        self.recursive || own.is_empty()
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

    /// The trails that the paths name, each by its current file, with the segments that were named.
    /// A folder names all segments, which is `None`.
    pub(crate) fn trails(
        self,
        paths: &[PathBuf],
    ) -> anyhow::Result<Vec<(PathBuf, Option<RangeInclusive<u64>>)>> {
        let (mut order, mut named) = (Vec::new(), HashMap::<PathBuf, Option<BTreeSet<(u64, u64)>>>::new());
        for path in paths {
            let is_folder = path.is_dir();
            for file in self.cassettes(path)? {
                let closed = Segment::named(&file);
                let trail = closed.as_ref().map_or(&file, |closed| &closed.trail);
                if !named.contains_key(trail) {
                    order.push(trail.clone());
                }
                let numbers = named.entry(trail.clone()).or_insert(Some(BTreeSet::new()));
                match numbers {
                    Some(numbers) if !is_folder => {
                        _ = numbers
                            .insert(closed.map_or_else(|| from_now(&file), |it| (it.number, it.number)))
                    }
                    _ => *numbers = None,
                }
            }
        }
        let mut trails = Vec::new();
        for path in order {
            let Some(numbers) = named.remove(&path).flatten() else {
                trails.push((path, None));
                continue;
            };
            let numbers = Vec::from_iter(numbers);
            for run in numbers.chunk_by(|before, after| after.0 <= before.1.saturating_add(1)) {
                let last = run.iter().map(|(_, last)| *last).max().unwrap_or_default();
                trails.push((path.clone(), Some(run[0].0..=last)));
            }
        }
        Ok(trails)
    }
}

/// The first and last segment that a current file stands for: itself, and those that follow while it is read.
fn from_now(path: &Path) -> (u64, u64) {
    // A pipe can be opened only once.
    if path.exists() && !path.is_file() {
        (1, 1)
    } else {
        (Opened::new(path).map_or(1, |it| it.number), u64::MAX)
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

fn cassettes_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut own = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    own.retain(|path| is_cassette(path));
    own.sort();
    Ok(own)
}

pub(crate) fn has_content(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}
