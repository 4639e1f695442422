//! Which recordings a report lists as unused.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde::Deserialize;

use crate::input::read_text;

/// The lines of each unused recording, by the line of its request.
#[derive(Default)]
pub(crate) struct Unused(pub(super) BTreeMap<usize, Vec<Vec<usize>>>);

/// What is needed here of the report of `replay`, or of `run`, which holds one for each server.
#[derive(Deserialize)]
struct Report {
    version: Option<u64>,
    #[serde(default)]
    servers: BTreeMap<String, Report>,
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

#[derive(Deserialize)]
struct Recording {
    line: usize,
    lines: Vec<usize>,
}

impl Unused {
    /// `None` if the report tells of no replay of this cassette.
    pub(crate) fn read(path: &Path, cassette: &Path) -> anyhow::Result<Option<Self>> {
        let (shown, name) = (path.display(), cassette.display());
        let report: Report = serde_json::from_str(&read_text(path)?)
            .with_context(|| format!("{shown} is no report of `mcpreel run` or `mcpreel replay`"))?;
        if report.version != Some(1) {
            bail!("{shown} is no report of version 1; write one with this mcpreel's --report");
        }
        let mut verdicts = [&report].into_iter().chain(report.servers.values());
        let is_about = |verdict: &&Report| {
            verdict.cassette.as_deref().map(Path::file_name) == Some(cassette.file_name())
        };
        let Some(verdict) = verdicts.find(is_about) else { return Ok(None) };
        if report.tests_status != 0 || !verdict.misses.is_empty() || !verdict.faults.is_empty() {
            bail!(
                "{shown} tells of failed tests, misses or faults, which leave good calls unused; prune after a clean run"
            );
        }
        if fs::metadata(cassette).is_ok_and(|now| Some(now.len()) != verdict.cassette_bytes) {
            bail!("{name} has changed since {shown} was written; replay it again for a new report");
        }
        let mut unused = Self::default();
        for recording in &verdict.unused {
            unused.0.entry(recording.line).or_default().push(recording.lines.clone());
        }
        Ok(Some(unused))
    }
}
