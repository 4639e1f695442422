//! The cassettes that no test uses any more.

use std::{
    collections::{BTreeSet, HashSet},
    env, fs,
    path::{Path, PathBuf},
};

use mcpreel_cassettes::{lock, placeholder, text::hex};
use sha2::{Digest, Sha256};

use super::{
    Run,
    project::Project,
    scope::{Kind, Outcome},
};
use crate::{
    files::{self, from_here, header_of},
    naming::Test,
};

/// What the test runners have found.
#[derive(Default)]
pub(super) struct Collected {
    pub(super) has_runner: bool,
    /// Some tests could not be loaded.
    pub(super) has_failed: bool,
    pub(super) ids: HashSet<String>,
    /// The files whose tests are all among the ids.
    whole_files: HashSet<String>,
    /// Where the cassettes of those files and their neighbours lie.
    folders: BTreeSet<PathBuf>,
}

impl Run {
    /// Returns the indices of the tests that `--only` leaves out.
    pub(super) fn note_collected(&self, tests: &[Test], is_whole: bool) -> Vec<usize> {
        let (mut collected, mut skip) = (lock(&self.collected), Vec::new());
        collected.has_runner = true;
        for (index, test) in tests.iter().enumerate() {
            let id = self.project.id(test);
            if is_whole && collected.whole_files.insert(self.project.relative(&test.file)) {
                collected.folders.insert(self.project.cassettes_for(&test.file));
            }
            if !self.is_selected(&id) {
                skip.push(index);
            }
            collected.ids.insert(id);
        }
        skip
    }

    /// Those whose test is gone, and those that a test which passed did not use.
    pub(super) fn stale(&self, outcomes: &[Outcome]) -> Vec<PathBuf> {
        let collected = lock(&self.collected);
        let used: HashSet<_> =
            outcomes.iter().flat_map(|outcome| &outcome.servers).map(|served| &served.cassette).collect();
        // A test that starts no server now may only be sharing one that was started for another.
        let is_complete = |outcome: &&Outcome| {
            outcome.kind == Kind::Test
                && outcome.passed == Some(true)
                && outcome.failures.is_empty()
                && !outcome.servers.is_empty()
        };
        let is_plain_run = self.settings.fault.is_empty() && self.settings.live.is_empty();
        let complete: HashSet<_> =
            outcomes.iter().filter(|_| is_plain_run).filter(is_complete).map(|outcome| &outcome.id).collect();
        let is_stale = |cassette: &PathBuf| {
            let Some(id) = header_of(cassette).and_then(|header| header.test) else { return false };
            // What `MCPREEL_TEST` names may look like a test's id, and belongs to another runner.
            let is_named = cassette.parent() == Some(&from_here(&self.project.named_place(&id)));
            let Some((file, names)) = id.split_once("::").filter(|_| !is_named) else { return false };
            let is_group = names.split("::").any(|name| name == "fixture" || name == "beforeAll");
            // An id in which the recorder has hidden something is no longer the runner's.
            let is_comparable = !is_group && placeholder::marks(id.as_bytes()).next().is_none();
            !self.project.root.join(file).exists()
                || (is_comparable && collected.whole_files.contains(file) && !collected.ids.contains(&id))
                || complete.contains(&id)
        };
        let all = collected.folders.iter().flat_map(|folder| files::readable_cassettes_below(folder));
        let stale: BTreeSet<_> =
            all.map(|path| from_here(&path)).filter(|path| !used.contains(path) && is_stale(path)).collect();
        stale.into_iter().collect()
    }
}

/// Leaves the list for `mcpreel tidy --prune`, outside the project.
pub(super) fn save(project: &Project, stale: &[PathBuf]) {
    let Some(path) = list_path(project) else { return };
    let whole: Vec<_> = stale.iter().filter_map(|path| std::path::absolute(path).ok()).collect();
    match serde_json::to_vec(&whole) {
        Ok(list) if !stale.is_empty() => _ = files::replace(&path, &list, None),
        _ => _ = fs::remove_file(path),
    }
}

/// The cassettes that the last run in this project listed as stale.
pub fn last_stale() -> anyhow::Result<Vec<PathBuf>> {
    let list = list_path(&Project::find(None)?).and_then(|path| fs::read(path).ok()).unwrap_or_default();
    Ok(serde_json::from_slice::<Vec<PathBuf>>(&list)
        .unwrap_or_default()
        .iter()
        .map(|path| from_here(path))
        .collect())
}

fn list_path(project: &Project) -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))?;
    let digest = hex(&Sha256::digest(project.root.as_os_str().as_encoded_bytes())[..8]);
    Some(Path::new(&cache).join("mcpreel").join(format!("stale-{digest}.json")))
}
