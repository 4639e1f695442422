//! `mcpreel export`

use std::{
    fs::File,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};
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
use crate::{
    process::block_on,
    ship::{Destination, Shipment},
    viewer,
};

/// Write the calls as JSON, CSV, a web page or OpenTelemetry spans, or ship them as they happen
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel export cassettes/ --format csv -o calls.csv
  mcpreel export git.jsonl --format html -o bug.html
  mcpreel export logs/ --format jsonl --caller alice --since 7d
  mcpreel export logs/ --follow --cursor shipped.json --endpoint http://localhost:4318")]
pub(super) struct Args {
    /// Cassettes, or folders of them, which are merged in time order
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// What to write [default: csv, html or otlp if FILE ends so; otlp with --endpoint; jsonl with --follow or --cursor; else json]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to FILE, and not to stdout. With --follow or --cursor, append to it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Send each call when it completes, across rotations, until interrupted
    #[arg(long, short)]
    follow: bool,
    /// Keep in FILE how far the export has come, and go on from there the next time
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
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
    /// The call log, a call a line
    Jsonl,
    /// The call log, for a spreadsheet
    Csv,
    /// The viewer and its data, as one file
    Html,
    /// OpenTelemetry spans, as lines of OTLP/JSON
    Otlp,
}

impl Args {
    fn ships(&self) -> bool {
        self.follow || self.cursor.is_some()
    }

    fn format(&self) -> anyhow::Result<Format> {
        let named =
            self.output.as_ref().and_then(|path| Format::from_str(path.extension()?.to_str()?, true).ok());
        let format = match (self.format, named) {
            (Some(format), _) => format,
            _ if self.collector.is_given() => Format::Otlp,
            (_, Some(format @ (Format::Csv | Format::Html | Format::Otlp))) => format,
            _ if self.ships() => Format::Jsonl,
            _ => Format::Json,
        };
        if (self.payloads || self.collector.is_given()) && format != Format::Otlp {
            bail!("{} goes with --format otlp", if self.payloads { "--payloads" } else { "--endpoint" });
        } else if self.key.is_some() && format != Format::Html {
            bail!("--key goes with --format html; to check an audit file, use `mcpreel audit verify`");
        } else if self.ships() && matches!(format, Format::Json | Format::Html) {
            bail!("--follow and --cursor need a format that can be added to: jsonl, csv or otlp");
        }
        Ok(format)
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (format, ships, payloads) = (args.format()?, args.ships(), args.payloads);
    let collector = args.collector.collector(ships && format == Format::Otlp && args.output.is_none())?;
    let (finder, filter) = (args.read.finder()?, args.filter.filter()?);
    let sources = if args.follow { finder.so_far(&args.paths)? } else { finder.all(&args.paths)? };
    if let Some(output) = &args.output {
        protect(output, &sources)?;
    }
    if ships {
        ensure!(
            args.cursor.is_none() || filter.until.is_none(),
            "the cursor would pass the calls after --until, and no later export would send them; leave --until out"
        );
        for own in args.output.iter().chain(&args.cursor) {
            ensure!(
                !finder.would_find(own, &args.paths),
                "{} would be read as a cassette; put it in another folder",
                own.display()
            );
        }
        let destination = Destination::new(args.output.as_deref(), collector)?;
        let mut shipment = match format {
            Format::Otlp => Shipment::spans(destination, payloads),
            Format::Csv => Shipment::csv(destination),
            _ => Shipment::jsonl(destination),
        };
        let found = || Ok(finder.so_far(&args.paths)?.into_iter().filter(Source::exists).collect());
        read::say_what_is_awaited(&args.paths);
        block_on(shipment.run(&found, &filter, args.cursor.as_deref(), args.follow))?;
        return Ok(ExitCode::SUCCESS);
    }

    let key = args.key.as_deref().map(PublicKey::load).transpose()?;
    let mut index = Index::default();
    for source in &sources {
        index.add(source)?;
    }
    let bar = || read::progress(&sources);
    read::read(&sources, &filter, &bar(), |entry| {
        if format == Format::Html || matches!(entry.what, What::Request(..) | What::Outcome(..)) {
            _ = index.take(entry);
        }
        Ok(())
    })?;
    if format == Format::Otlp && index.rows().iter().any(|row| row.session.header.started.is_none()) {
        tell("a session does not say when it started, so its spans are dated 1970");
    }
    let columns = csv::Columns::of(index.rows());

    let to_terminal = args.output.is_none() && collector.is_none() && io::stdout().is_terminal();
    let progress = if to_terminal { ProgressBar::hidden() } else { bar() };
    progress.set_length(index.rows().len() as u64);
    let rows = progress.wrap_iter(index.in_time_order().into_iter()).map(|number| Ok(index.fetch(number)?));
    if let Some(mut collector) = collector {
        trace(calls(rows), payloads, |request| block_on(collector.send_once(&request)))?;
        progress.finish_and_clear();
        tell(collector);
        return Ok(ExitCode::SUCCESS);
    }
    let write = |out: &mut dyn Write| {
        match format {
            Format::Json => {
                out.write_all(json::OPENING.as_bytes())?;
                for (at, call) in calls(rows).enumerate() {
                    write!(out, "{}\n{}", if at == 0 { "" } else { "," }, json::line(&call?))?;
                }
                out.write_all(json::CLOSING.as_bytes())?;
            }
            Format::Jsonl => {
                for call in calls(rows) {
                    writeln!(out, "{}", json::line(&call?))?;
                }
            }
            Format::Csv => {
                out.write_all(columns.header().as_bytes())?;
                for call in calls(rows) {
                    out.write_all(columns.line(&call?).as_bytes())?;
                }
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
