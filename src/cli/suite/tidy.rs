//! `mcpreel tidy`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::bail;
use mcpreel_cassettes::{Redactor, text::count};

use crate::{
    cli::flags::{Redacting, SettingsFile},
    settings::{Settings, server_name},
    suite::tidy::{Tidied, Unused},
};

/// Redact a cassette again by today's rules, and prune the calls that a run did not use
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mcpreel tidy cassettes/crm.jsonl --redact '$..email'\n  \
                        mcpreel run --report report.json -- pytest && mcpreel tidy cassettes/*.jsonl --prune report.json")]
pub(crate) struct Args {
    #[arg(required = true, value_name = "CASSETTE")]
    cassettes: Vec<PathBuf>,
    /// Remove the calls that this report, from `run` or `replay`, lists as unused
    #[arg(long, value_name = "REPORT")]
    prune: Option<PathBuf>,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: SettingsFile,
    #[command(flatten)]
    redacting: Redacting,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (settings, flags) = (args.settings.load()?, args.redacting.onto(Settings::default()));
    // Nothing is written until every cassette has proved fit.
    let mut all = Vec::new();
    for path in &args.cassettes {
        let unused = args.prune.as_deref().map(|report| Unused::read(report, path)).transpose()?;
        let redactor = Redactor::new(settings.resolve(Some(&server_name(path)), &flags).redaction());
        let tidied = Tidied::of(path, redactor, &unused.unwrap_or_default())?;
        if !tidied.pruned.is_empty() && !tidied.has_calls() {
            bail!("the report lists every call of {} as unused; if that is right, delete it", path.display());
        }
        all.push((path, tidied));
    }
    let mut told = Vec::new();
    for (path, tidied) in all {
        let changes = [
            (tidied.redacted, "redacted", "redact", "line"),
            (tidied.torn, "removed", "remove", "unfinished line"),
            (tidied.pruned.len(), "pruned", "prune", "call"),
        ];
        let changes =
            changes.into_iter().filter(|(number, ..)| *number > 0).map(|(number, did, will, noun)| {
                format!(
                    "{} {}",
                    if args.dry_run { format!("would {will}") } else { did.into() },
                    count(number, noun)
                )
            });
        let changes: Vec<_> = changes.collect();
        if changes.is_empty() {
            told.push(format!("{}: nothing to change", path.display()));
            continue;
        }
        if !args.dry_run {
            tidied.write(path)?;
        }
        told.push(format!("{}: {}", path.display(), changes.join(", ")));
        told.extend(tidied.pruned.iter().map(|call| format!("  {call}")));
    }
    writeln!(io::stdout(), "{}", told.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}
