//! `mcpreel tidy`

use std::{
    collections::HashSet,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{bail, ensure};
use mcpreel_cassettes::{Redactor, Rule, audit::is_audit_file, text::count};
use mcpreel_harness::{Settings, files::server_name, run::last_stale};

use super::flags::{RedactArgs, SettingsArgs};
use crate::{
    input::FolderArgs,
    tidy::{Report, Tidied, Unused, remove, stale_in},
};

/// Redact a cassette again by today's rules, and prune what a run did not use
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mcpreel tidy cassettes/crm.jsonl --redact '$..email'\n  mcpreel tidy --prune\n  \
                        mcpreel run --report report.json -- pytest && mcpreel tidy cassettes/ --prune report.json"
)]
pub(super) struct Args {
    /// Cassettes, or folders of them
    #[arg(required_unless_present = "prune", value_name = "CASSETTE")]
    cassettes: Vec<PathBuf>,
    /// Remove the cassettes that the last run listed as stale, or with a report of `run` or `replay`, those and the calls that it lists as unused
    #[arg(long, value_name = "REPORT", num_args = 0..=1)]
    prune: Option<Option<PathBuf>>,
    #[command(flatten)]
    folders: FolderArgs,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    redaction: RedactArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // As in `tidy --prune cassettes/`.
    let (folder, report) = match args.prune.clone().flatten() {
        Some(folder) if folder.is_dir() => (Some(folder), None),
        report => (None, report.as_deref().map(Report::read).transpose()?),
    };
    let given: Vec<_> = args.cassettes.iter().cloned().chain(folder).collect();
    let stale = match (&args.prune, &report) {
        (_, Some(report)) => report.stale.clone(),
        (Some(_), None) => last_stale()?,
        (None, None) => Vec::new(),
    };
    let stale = stale_in(&stale, &given);
    let (settings, flags) = (args.settings.load()?, args.redaction.onto(Settings::default()));
    ensure!(
        !given.is_empty() || flags.redact.is_empty(),
        "name the cassettes or the folder that --redact is for"
    );
    let only_removes =
        given.is_empty() || (args.prune.is_some() && report.is_none() && flags.redact.is_empty());
    let mut paths = if only_removes { Vec::new() } else { args.folders.some_cassettes(&given)? };
    let removed: HashSet<_> = stale.iter().flat_map(|path| path.canonicalize()).collect();
    paths.retain(|path| !path.canonicalize().is_ok_and(|path| removed.contains(&path)));
    if paths.is_empty() {
        if stale.is_empty() {
            writeln!(io::stdout(), "nothing to remove: the run listed no stale cassette here")?;
        }
        return remove_all(&stale, args.dry_run).map(|()| ExitCode::SUCCESS);
    }
    // Nothing is written or removed until every cassette has proved fit.
    let mut all = Vec::new();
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
        all.push(match report.as_ref().map(|report| report.unused(path)).transpose()? {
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
    if told.len() == all.len() && stale.is_empty() {
        bail!("the report prunes none of these cassettes\n  {}", told.join("\n  "));
    }
    remove_all(&stale, args.dry_run)?;
    told.extend(audited);
    let name_rule_hid_nothing = flags.redact.iter().any(|rule| matches!(rule, Rule::Name(_)))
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
    if name_rule_hid_nothing {
        told.push(
            "note: a rule of one word names a key; to hide the word itself, give --redact '(WORD)'".into(),
        );
    }
    writeln!(io::stdout(), "{}", told.join("\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn remove_all(stale: &[PathBuf], is_dry_run: bool) -> anyhow::Result<()> {
    for path in stale {
        if !is_dry_run {
            remove(path)?;
        }
        let fate = if is_dry_run { "would remove it" } else { "removed" };
        writeln!(io::stdout(), "{}: {fate}, since no test uses it", path.display())?;
    }
    Ok(())
}
