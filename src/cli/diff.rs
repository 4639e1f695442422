//! `mcpreel diff`

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use mcpreel_inspect::drift::diff;

use super::flags::{Comparing, Reporting, SettingsFile};
use crate::input::{read_cassette, server_name};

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
    settings: SettingsFile,
    #[command(flatten)]
    comparing: Comparing,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.reporting.clone().cover("diff", || compare(args))
}

fn compare(Args { old, new, settings, comparing, reporting }: Args) -> anyhow::Result<ExitCode> {
    let settings = settings.load()?.resolve(Some(&server_name(&old)), &comparing.flags());
    let found = diff(&read_cassette(&old)?, &read_cassette(&new)?, comparing.options(&settings));
    ensure!(
        !found.compared.is_empty(),
        "there is nothing to compare: {} and {} share no listing and no answered call",
        old.display(),
        new.display()
    );
    reporting.say(format_args!("{found}{} → {}: {}\n", old.display(), new.display(), found.summary()));
    let mut report = serde_json::to_value(&found)?;
    (report["old"], report["new"]) = (old.to_string_lossy().into(), new.to_string_lossy().into());
    reporting.finish("diff", comparing.passes(&found), report, comparing.cases(&old, &found))
}
