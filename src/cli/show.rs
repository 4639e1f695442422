//! `mcpreel show`

use std::{
    collections::HashSet,
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    thread,
    time::Duration,
};

use mcpreel_inspect::read::{Filter, Merge, Transcript};
use mcpreel_proxy::tell;

use super::flags::read::{self, FilterArgs, Finder, ReadArgs};

/// Print a transcript: each call with its answer, duration and errors
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel show git.jsonl --tool git_log
  mcpreel show cassettes/ --follow

For JSON or CSV, use `mcpreel export`.")]
pub(super) struct Args {
    /// Cassettes, or folders of them, which are merged in time order
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// Print whole messages, and not only the start of what they say
    #[arg(long)]
    full: bool,
    /// Keep printing what is recorded, until interrupted
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filter: FilterArgs,
    /// Only calls that failed or got no answer
    #[arg(long)]
    errors: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (finder, filter) = (args.read.finder()?, args.filter.into());
    let mut transcript = Transcript::new(args.full, args.errors);
    let mut out = BufWriter::new(io::stdout().lock());
    if args.follow {
        return follow(&finder, &args.paths, &filter, transcript, out);
    }
    let sources = finder.all(&args.paths)?;
    // On a terminal the transcript is its own sign of progress.
    let progress = read::progress(sources.iter().map(|it| &it.path).filter(|_| !io::stdout().is_terminal()));
    read::read(&sources, &filter, &progress, |entry| Ok(transcript.write(&entry, &mut out)?))?;
    out.flush()?;
    if transcript.is_empty() && filter.is_empty() {
        tell(if args.errors { "no call failed" } else { "nothing has been recorded" });
    }
    Ok(ExitCode::SUCCESS)
}

fn follow(
    finder: &Finder,
    paths: &[PathBuf],
    filter: &Filter,
    mut transcript: Transcript,
    mut out: impl Write,
) -> anyhow::Result<ExitCode> {
    let (mut merge, mut followed) = (Merge::following(), HashSet::new());
    for path in paths.iter().filter(|path| !path.exists()) {
        tell(format_args!("waiting for {} to appear", path.display()));
    }
    loop {
        for path in merge.drop_replaced() {
            tell(format_args!("{} was replaced or removed; starting it again", path.display()));
            followed.remove(&path);
        }
        for source in finder.so_far(paths)? {
            if source.path.exists() && followed.insert(source.path.clone()) {
                merge.add(source)?;
            }
        }
        while let Some(entry) = merge.next().transpose()? {
            if filter.admits(&entry) {
                transcript.write(&entry, &mut out)?;
            }
        }
        out.flush()?;
        for message in merge.take_torn() {
            tell(message);
        }
        thread::sleep(Duration::from_millis(100));
    }
}
