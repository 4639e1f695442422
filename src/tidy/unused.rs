//! Which recordings a report lists as unused.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::Frame;
use mcpreel_harness::files::read_text_up_to;
use serde::Deserialize;

const UNCLEAN: &str =
    "tells of failed tests, misses or faults, which leave good calls unused; prune after a clean run";

/// The unused recordings, by the line of their request.
#[derive(Default)]
pub(crate) struct Unused(pub(super) BTreeMap<usize, Vec<Recording>>);

/// What is needed here of the report of `replay`, or of `run`, which holds one for each server.
#[derive(Deserialize)]
pub(crate) struct Report {
    #[serde(skip)]
    path: PathBuf,
    version: Option<u64>,
    #[serde(default)]
    servers: BTreeMap<String, Report>,
    #[serde(default)]
    scopes: Vec<Report>,
    #[serde(default)]
    pub(crate) stale: Vec<PathBuf>,
    cassette: Option<PathBuf>,
    cassette_bytes: Option<u64>,
    #[serde(default)]
    unused: Vec<Recording>,
    #[serde(default)]
    misses: Vec<serde::de::IgnoredAny>,
    #[serde(default)]
    faults: Vec<serde::de::IgnoredAny>,
    #[serde(default)]
    tests_status: u8,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Recording {
    method: String,
    tool: Option<String>,
    line: usize,
    pub(super) lines: Vec<usize>,
}

impl Recording {
    pub(super) fn is_of(&self, request: &Frame) -> bool {
        request.method() == self.method && request.tool().as_deref() == self.tool.as_deref()
    }
}

impl Report {
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let report: Report = serde_json::from_str(&read_text_up_to(path, 1024)?)
            .with_context(|| format!("{shown} is no report of `mcpreel run` or `mcpreel replay`"))?;
        if report.version != Some(1) {
            bail!("{shown} is no report of version 1; write one with this mcpreel's --report");
        }
        ensure!(report.tests_status == 0, "{shown} {UNCLEAN}");
        Ok(Self { path: path.to_owned(), ..report })
    }

    /// `None` if the report tells of no replay of this cassette.
    pub(crate) fn unused(&self, cassette: &Path) -> anyhow::Result<Option<Unused>> {
        let (shown, name) = (self.path.display(), cassette.display());
        let of_scopes = self.scopes.iter().flat_map(|scope| scope.servers.values());
        let verdicts = [self].into_iter().chain(self.servers.values()).chain(of_scopes);
        // A report from another machine names a file that is not here, and then the name must do.
        let is_about = |verdict: &&Report| {
            verdict.cassette.as_deref().is_some_and(|played| match played.canonicalize() {
                Ok(played) => cassette.canonicalize().is_ok_and(|own| own == played),
                Err(_) => self.scopes.is_empty() && played.file_name() == cassette.file_name(),
            })
        };
        // Several tests may have played one cassette.
        let verdicts: Vec<_> = verdicts.filter(is_about).collect();
        let [first, others @ ..] = &verdicts[..] else {
            let is_empty = self.cassette.is_none() && self.servers.is_empty() && self.scopes.is_empty();
            ensure!(!is_empty, "{shown} tells of no replay at all; prune after a clean run");
            return Ok(None);
        };
        if verdicts.iter().any(|verdict| !verdict.misses.is_empty() || !verdict.faults.is_empty()) {
            bail!("{shown} {UNCLEAN}");
        }
        if fs::metadata(cassette)
            .is_ok_and(|now| verdicts.iter().any(|it| it.cassette_bytes != Some(now.len())))
        {
            bail!("{name} has changed since {shown} was written; replay it again for a new report");
        }
        let mut unused = Unused::default();
        let others: Vec<HashSet<_>> = others.iter().map(|verdict| verdict.unused.iter().collect()).collect();
        for recording in first.unused.iter().filter(|it| others.iter().all(|unused| unused.contains(it))) {
            unused.0.entry(recording.line).or_default().push(recording.clone());
        }
        Ok(Some(unused))
    }
}
