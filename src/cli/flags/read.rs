//! What the readers share: finding cassettes, choosing entries, and showing progress.

use std::{collections::HashSet, fs, path::PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mcpreel_harness::{Settings, files::server_name};
use mcpreel_inspect::read::{Entry, Filter, Merge, Source};
use mcpreel_proxy::tell;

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
    /// For reading once, where a folder with nothing in it is a mistake.
    pub(crate) fn all(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
        self.so_far(&self.folders.some_cassettes(paths)?)
    }

    /// For following, where a folder may fill later.
    pub(crate) fn so_far(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
        let (mut sources, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            for path in self.folders.cassettes(path)? {
                if seen.insert(path.clone()) {
                    let name = server_name(&path);
                    let error_when = self.file.resolve(Some(&name), &self.flags).error_when;
                    sources.push(Source { path, name, error_when });
                }
            }
        }
        Ok(sources)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterArgs {
    /// Only calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Only messages with this method, such as resources/read
    #[arg(long, value_name = "NAME")]
    method: Vec<String>,
    /// Only this session: its id, or its number counted from 1
    #[arg(long, value_name = "SESSION")]
    session: Vec<String>,
}

impl From<FilterArgs> for Filter {
    fn from(flags: FilterArgs) -> Self {
        Self { tools: flags.tool, methods: flags.method, sessions: flags.session }
    }
}

/// Gives `visit` each entry that the filter admits, in time order.
pub(crate) fn read(
    sources: &[Source],
    filter: &Filter,
    progress: &ProgressBar,
    mut visit: impl FnMut(Entry) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut merge = Merge::default();
    sources.iter().try_for_each(|source| merge.add(source.clone()))?;
    let mut matched = filter.is_empty();
    while let Some(entry) = merge.next().transpose()? {
        progress.set_position(merge.position());
        if filter.admits(&entry) {
            matched = true;
            visit(entry)?;
        }
    }
    progress.finish_and_clear();
    for message in merge.take_torn() {
        tell(message);
    }
    if !matched {
        tell("nothing matches the filters; `mcpreel show` without them names every tool, method and session");
    }
    Ok(())
}

/// A bar over the bytes of these files, drawn if they are long and stderr is a terminal.
pub(crate) fn progress<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> ProgressBar {
    const LONG: u64 = 32 << 20;
    let total = paths.into_iter().filter_map(|path| Some(fs::metadata(path).ok()?.len())).sum();
    match ProgressStyle::with_template("{bar:40} {percent}%, {eta} left") {
        Ok(style) if total >= LONG => {
            ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
        }
        _ => ProgressBar::hidden(),
    }
}
