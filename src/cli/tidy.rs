//! `mcpreel tidy`

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{bail, ensure};
use mcpreel_cassettes::{Redactor, Rule, audit::is_audit_file, text::count};
use mcpreel_harness::{Settings, files::server_name};

use super::flags::{RedactArgs, SettingsArgs};
use crate::{
    input::some_cassettes,
    tidy::{Tidied, Unused},
};

/// Redact a cassette again by today's rules, and prune the calls that a run did not use
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mcpreel tidy cassettes/crm.jsonl --redact '$..email'\n  \
                        mcpreel run --report report.json -- pytest && mcpreel tidy cassettes/ --prune report.json")]
pub(super) struct Args {
    /// Cassettes, or folders of them
    #[arg(required = true, value_name = "CASSETTE")]
    cassettes: Vec<PathBuf>,
    /// Remove the calls that this report, from `run` or `replay`, lists as unused
    #[arg(long, value_name = "REPORT")]
    prune: Option<PathBuf>,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    redaction: RedactArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (settings, flags) = (args.settings.load()?, args.redaction.onto(Settings::default()));
    // Nothing is written until every cassette has proved fit.
    let mut all = Vec::new();
    let paths = some_cassettes(&args.cassettes)?;
    let (audited, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_audit_file(path));
    let audited: Vec<_> = audited
        .iter()
        .map(|path| format!("{} is an audit file, which is never rewritten", path.display()))
        .collect();
    ensure!(!paths.is_empty(), audited.join("\n"));
    for path in &paths {
        let redaction = settings.resolve(Some(&server_name(path)), &flags).redaction();
        let tidy = |unused: &Unused| Tidied::of(path, Redactor::new(redaction.clone()), unused);
        let unpruned = |why: Option<&'static str>| tidy(&Unused::default()).map(|tidied| (path, tidied, why));
        all.push(match args.prune.as_deref().map(|report| Unused::read(report, path)).transpose()? {
            None => unpruned(None)?,
            Some(None) => unpruned(Some("the report tells of no replay of it, at this path"))?,
            Some(Some(unused)) => match tidy(&unused)? {
                tidied if tidied.pruned.is_empty() || tidied.has_calls() => (path, tidied, None),
                _ => unpruned(Some(
                    "the report lists every call of it as unused; if that is right, delete it",
                ))?,
            },
        });
    }
    let skipped = all
        .iter()
        .filter_map(|(path, _, why)| why.map(|why| format!("{}: not pruned: {why}", path.display())));
    let mut told: Vec<_> = skipped.collect();
    if told.len() == all.len() {
        bail!("the report prunes none of these cassettes\n  {}", told.join("\n  "));
    }
    told.extend(audited);
    let is_name_in_vain = flags.redact.iter().any(|rule| matches!(rule, Rule::Name(_)))
        && all.iter().all(|(_, tidied, _)| tidied.redacted == 0);
    for (path, tidied, why_unpruned) in all {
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
            if why_unpruned.is_none() {
                told.push(format!("{}: nothing to change", path.display()));
            }
            continue;
        }
        if !args.dry_run {
            tidied.write(path)?;
        }
        told.push(format!("{}: {}", path.display(), changes.join(", ")));
        told.extend(tidied.pruned.iter().map(|call| format!("  {call}")));
    }
    if is_name_in_vain {
        told.push(
            "note: a rule of one word names a key; to hide the word itself, give --redact '(WORD)'".into(),
        );
    }
    writeln!(io::stdout(), "{}", told.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}
