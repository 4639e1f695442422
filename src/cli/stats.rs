//! `mcpreel stats`

use std::{
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use mcpreel_inspect::read::stats::{Comparison, Tally};
use serde::Serialize;

use super::flags::read::{self, FilterArgs, ReadArgs};

/// Count calls, errors, latency, bytes and estimated tokens for each server, tool, caller and test
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel stats cassettes/
  mcpreel stats before.jsonl after.jsonl
  mcpreel stats api.jsonl --error-when '$.result.content[?@.text.success == false]'")]
pub(super) struct Args {
    /// A cassette, or a folder of them
    cassette: PathBuf,
    /// A second one, to show what changed from the first
    after: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (finder, filter) = (args.read.finder()?, args.filter.filter()?);
    let measure = |path| {
        let (sources, mut tally) = (finder.all(&[path])?, Tally::default());
        let progress = read::progress(&sources);
        read::read(&sources, &filter, &progress, |entry| {
            tally.take(&entry);
            Ok(())
        })?;
        anyhow::Ok(tally.finish())
    };
    let before = measure(args.cassette)?;
    match args.after {
        Some(after) => print(Comparison::new(before, measure(after)?), args.json),
        None => print(before, args.json),
    }
}

fn print(report: impl Display + Serialize, as_json: bool) -> anyhow::Result<ExitCode> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u8,
        #[serde(flatten)]
        report: T,
    }
    let text = if as_json {
        serde_json::to_string_pretty(&Versioned { version: 1, report })?
    } else {
        report.to_string()
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}
