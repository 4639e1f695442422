//! What the readers share: finding cassettes, reading them, and showing progress.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mcpreel_cassettes::audit::Segment;
use mcpreel_harness::{Settings, files::server_name};
use mcpreel_inspect::read::{Entry, Filter, Merge, Source};
use mcpreel_proxy::tell;

pub(crate) use super::filter::FilterArgs;
use super::{ErrorArgs, SettingsArgs};
use crate::input::FolderArgs;

#[derive(clap::Args)]
pub(crate) struct ReadArgs {
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    errors: ErrorArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl ReadArgs {
    pub(crate) fn finder(self) -> anyhow::Result<Finder> {
        Ok(Finder {
            folders: self.folders,
            file: self.settings.load()?,
            flags: self.errors.onto(Settings::default()),
        })
    }
}

/// Finds cassettes, and the settings of each.
pub(crate) struct Finder {
    folders: FolderArgs,
    file: Settings,
    flags: Settings,
}

impl Finder {
    /// For reading once, where a missing file or a folder with nothing in it is a mistake.
    pub(crate) fn all(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
        self.folders.some_cassettes(paths)?;
        if let Some(missing) = paths.iter().find(|path| !path.exists()) {
            return Err(mcpreel_cassettes::Error::Missing(missing.clone()).into());
        }
        let sources = self.so_far(paths)?;
        for source in &sources {
            let numbers = source.numbers();
            if *numbers.start() > 1 && *numbers.end() == u64::MAX && paths.len() == 1 {
                let (path, number) = (source.path.display(), numbers.start());
                tell(format_args!(
                    "{path} is segment {number} of a trail; give its folder to read the others too"
                ));
            }
        }
        Ok(sources)
    }

    /// For following, where a folder may fill later.
    pub(crate) fn so_far(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
        let source = |(path, segments): (PathBuf, _)| {
            let name = server_name(&path);
            let error_when = self.file.resolve(Some(&name), &self.flags).error_when;
            Source { path, segments, name, error_when }
        };
        Ok(self.folders.trails(paths)?.into_iter().map(source).collect())
    }

    /// Whether a file of this name could be taken for a cassette in one of the folders.
    pub(crate) fn would_find(&self, file: &Path, paths: &[PathBuf]) -> bool {
        let folder = path::absolute(file).and_then(|file| file.with_file_name("").canonicalize());
        let holds = |path: &PathBuf| {
            path.canonicalize().is_ok_and(|path| {
                folder.as_ref().is_ok_and(|it| {
                    *it == path || (it.starts_with(&path) && self.folders.descends_into(&path))
                })
            })
        };
        file.extension().is_some_and(|extension| extension == "jsonl") && paths.iter().any(holds)
    }
}

pub(crate) fn say_what_is_awaited(paths: &[PathBuf]) {
    for path in paths.iter().filter(|path| !path.exists()) {
        tell(format_args!("waiting for {} to appear", path.display()));
    }
}

/// Gives `visit` each entry that the filter admits, in time order.
pub(crate) fn read(
    sources: &[Source],
    filter: &Filter,
    progress: &ProgressBar,
    mut visit: impl FnMut(Entry) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut merge = Merge::new(filter);
    for source in sources {
        merge.add(source.clone());
    }
    let (mut matched, mut count) = (filter.is_empty(), 0_usize);
    while let Some(entry) = merge.next().transpose()? {
        count += 1;
        if count.is_multiple_of(256) && !progress.is_hidden() {
            progress.set_position(merge.position());
        }
        for entry in filter.apply(entry) {
            matched = true;
            visit(entry)?;
        }
    }
    progress.finish_and_clear();
    for message in merge.take_warnings() {
        tell(message);
    }
    if !matched {
        tell("nothing matches the filters; `mcpreel stats` without them names the tools, callers and tests");
    }
    Ok(())
}

/// A bar over the stored bytes of these sources.
pub(crate) fn progress(sources: &[Source]) -> ProgressBar {
    bar(sources.iter().map(|source| stored_bytes(&source.path, &source.numbers())).sum())
}

/// The size on the disk of these segments of a trail.
pub(crate) fn stored_bytes(trail: &Path, numbers: &std::ops::RangeInclusive<u64>) -> u64 {
    // Listing the folder for each of a suite's cassettes would take longer than reading them.
    let is_rotated = mcpreel_cassettes::audit::is_audit_file(trail) || !trail.exists();
    let closed = if is_rotated { Segment::all(trail).unwrap_or_default() } else { Vec::new() };
    let closed = closed.into_iter().filter(|it| numbers.contains(&it.number)).map(|it| it.path);
    let current = (*numbers.end() == u64::MAX).then(|| trail.to_owned());
    closed.chain(current).filter_map(|path| Some(fs::metadata(path).ok()?.len())).sum()
}

/// It is drawn if there are many bytes and stderr is a terminal.
pub(crate) fn bar(bytes: u64) -> ProgressBar {
    const LONG: u64 = 32 << 20;
    match ProgressStyle::with_template("{bar:40} {percent}%, {eta} left") {
        Ok(style) if bytes >= LONG => {
            ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear)
        }
        _ => ProgressBar::hidden(),
    }
}
