//! `mcpreel diff`

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use mcpreel_harness::files::server_name;
use mcpreel_inspect::drift::diff;

use super::flags::{CompareArgs, ReportArgs, SettingsArgs};
use crate::input::read_cassette;

/// Compare two cassettes by meaning: tools, schemas and answers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel diff old.jsonl new.jsonl
  mcpreel diff old.jsonl new.jsonl --shape --ignore '$.result.content[0].text.debug'")]
pub(super) struct Args {
    /// The older cassette
    old: PathBuf,
    /// The newer cassette
    new: PathBuf,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    compare: CompareArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.report.clone().reporting_errors("diff", || compare(args))
}

fn compare(Args { old, new, settings, compare, report }: Args) -> anyhow::Result<ExitCode> {
    let settings = settings.load()?.resolve(Some(&server_name(&old)), &compare.flags());
    let (before, after) = (read_cassette(&old)?, read_cassette(&new)?);
    let mut found = diff(&before, &after, compare.options(&settings));
    for cassette in [&before, &after] {
        found.hide_secrets_of(cassette, &settings.redaction());
    }
    before.ensure_unchanged().and(after.ensure_unchanged())?;
    ensure!(
        !found.compared.is_empty(),
        "there is nothing to compare: {} and {} share no listing and no answered call",
        old.display(),
        new.display()
    );
    report.say(format_args!("{found}{} → {}: {}\n", old.display(), new.display(), found.summary()));
    let mut json = serde_json::to_value(&found)?;
    (json["old"], json["new"]) = (old.to_string_lossy().into(), new.to_string_lossy().into());
    report.finish("diff", compare.passes(&found), json, compare.cases(&old, &found))
}
