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
use mcpreel_proxy::{platform::allow_many_files, tell};

use super::flags::read::{self, FilterArgs, Finder, ReadArgs};

/// Print a transcript: each call with its answer, duration and errors
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel show git.jsonl --tool git_log
  mcpreel show cassettes/ --follow
  mcpreel show logs/ --since yesterday --caller alice --grep invoice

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
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (finder, filter) = (args.read.finder()?, args.filter.filter()?);
    let mut transcript = Transcript::new(args.full);
    let mut out = BufWriter::new(io::stdout().lock());
    if args.follow {
        return follow(&finder, &args.paths, &filter, transcript, out);
    }
    let sources = finder.all(&args.paths)?;
    // On a terminal the transcript is its own sign of progress.
    let progress = read::progress(if io::stdout().is_terminal() { &[] } else { &sources });
    read::read(&sources, &filter, &progress, |entry| Ok(transcript.write(&entry, &mut out)?))?;
    out.flush()?;
    if transcript.is_empty() && filter.is_empty() {
        tell(if filter.only_errors { "no call failed" } else { "nothing has been recorded" });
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
    let (mut merge, mut followed) = (Merge::new(filter).following(), HashSet::new());
    allow_many_files();
    read::say_what_is_awaited(paths);
    loop {
        for path in merge.refresh() {
            tell(format_args!("{} was replaced or removed; starting it again", path.display()));
            followed.retain(|(own, _)| *own != path);
        }
        for source in finder.so_far(paths)? {
            if source.exists() && followed.insert(source.key()) {
                merge.add(source);
            }
        }
        while let Some(entry) = merge.next().transpose()? {
            for entry in filter.apply(entry) {
                transcript.write(&entry, &mut out)?;
            }
        }
        out.flush()?;
        for message in merge.take_warnings() {
            tell(message);
        }
        thread::sleep(Duration::from_millis(100));
    }
}
