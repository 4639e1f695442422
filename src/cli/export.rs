//! `mcpreel export`

use std::{
    fs::File,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use clap::ValueEnum;
use indicatif::ProgressBar;
use mcpreel_cassettes::audit::PublicKey;
use mcpreel_inspect::read::{
    Content, Index, Row, Source, What,
    export::{
        Logged, csv, json,
        otlp::{Request, Spans},
    },
};
use mcpreel_proxy::tell;

use super::flags::{
    CollectorArgs,
    read::{self, FilterArgs, ReadArgs},
};
use crate::viewer;

/// Write the calls as JSON, CSV, a web page or OpenTelemetry spans
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel export cassettes/ --format csv -o calls.csv
  mcpreel export git.jsonl --format html -o bug.html
  mcpreel export cassettes/ --format otlp --endpoint http://localhost:4318")]
pub(super) struct Args {
    /// Cassettes, or folders of them, which are merged in time order
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// What to write [default: as FILE's extension says, or json]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to FILE, and not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// With otlp: put the arguments and results of tools into the spans
    #[arg(long)]
    payloads: bool,
    /// With html: check the seals of audit files against this public key
    #[arg(long, value_name = "FILE.pub")]
    key: Option<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    collector: CollectorArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// The call log, as one document
    Json,
    /// The call log, for a spreadsheet
    Csv,
    /// The viewer and its data, as one file
    Html,
    /// OpenTelemetry spans, as lines of OTLP/JSON
    Otlp,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str());
    let format = args.format.or_else(|| Format::from_str(extension?, true).ok()).unwrap_or(Format::Json);
    let payloads = args.payloads;
    let collector = args.collector.collector()?;
    if (payloads || collector.is_some()) && format != Format::Otlp {
        bail!("{} goes with --format otlp", if payloads { "--payloads" } else { "--endpoint" });
    } else if args.key.is_some() && format != Format::Html {
        bail!("--key goes with --format html; to check an audit file, use `mcpreel audit verify`");
    }
    let key = args.key.as_deref().map(PublicKey::load).transpose()?;
    let sources = args.read.finder()?.all(&args.paths)?;
    args.output.as_deref().map(|output| protect(output, &sources)).transpose()?;

    let mut index = Index::default();
    sources.iter().enumerate().try_for_each(|(number, source)| index.add(number, source))?;
    let bar = || read::progress(sources.iter().map(|source| &source.path));
    read::read(&sources, &args.filter.into(), &bar(), |entry| {
        if format == Format::Html || matches!(entry.what, What::Request(..) | What::Outcome(..)) {
            _ = index.take(entry);
        }
        Ok(())
    })?;
    if format == Format::Otlp && index.rows().iter().any(|row| row.session.header.started.is_none()) {
        tell("a session does not say when it started, so its spans are dated 1970");
    }

    let to_terminal = args.output.is_none() && collector.is_none() && io::stdout().is_terminal();
    let progress = if to_terminal { ProgressBar::hidden() } else { bar() };
    progress.set_length(index.rows().len() as u64);
    let rows = progress.wrap_iter(index.in_time_order().into_iter()).map(|number| Ok(index.fetch(number)?));
    if let Some(mut collector) = collector {
        trace(calls(rows), payloads, |request| collector.send(request))?;
        progress.finish_and_clear();
        tell(collector);
        return Ok(ExitCode::SUCCESS);
    }
    let write = |out: &mut dyn Write| {
        match format {
            Format::Json => {
                out.write_all(json::OPENING.as_bytes())?;
                for (at, call) in calls(rows).enumerate() {
                    json::write(&call?, at == 0, out)?;
                }
                out.write_all(json::CLOSING.as_bytes())?;
            }
            Format::Csv => {
                out.write_all(csv::HEADER.as_bytes())?;
                calls(rows).try_for_each(|call| anyhow::Ok(csv::write(&call?, out)?))?;
            }
            Format::Html => viewer::write_page(&sources, key, rows, out)?,
            Format::Otlp => trace(calls(rows), payloads, |request| Ok(writeln!(out, "{}", request.json)?))?,
        }
        anyhow::Ok(out.flush()?)
    };
    match &args.output {
        None => write(&mut BufWriter::new(io::stdout().lock()))?,
        Some(path) => File::create(path)
            .map_err(Into::into)
            .and_then(|file| write(&mut BufWriter::new(file)))
            .with_context(|| format!("cannot write {}", path.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn calls(
    rows: impl Iterator<Item = anyhow::Result<(Row, Content)>>,
) -> impl Iterator<Item = anyhow::Result<Logged>> {
    rows.filter_map(|row| row.map(|(row, content)| Logged::new(row, content)).transpose())
}

/// Gives `send` the calls as OTLP export requests.
fn trace(
    calls: impl Iterator<Item = anyhow::Result<Logged>>,
    with_payloads: bool,
    mut send: impl FnMut(Request) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut spans = Spans::new(with_payloads);
    for call in calls {
        spans.add(&call?);
        spans.is_full().then(|| spans.take()).flatten().map(&mut send).transpose()?;
    }
    spans.take().map_or(Ok(()), send)
}

/// A slip after `-o` must not cost a recording.
fn protect(output: &Path, sources: &[Source]) -> anyhow::Result<()> {
    let is_input = |source: &Source| source.path.canonicalize().ok() == output.canonicalize().ok();
    if output.is_file() && sources.iter().any(is_input) {
        bail!("{} is a cassette, and an export would destroy it; give -o another name", output.display());
    }
    crate::output::protect(output)
}
