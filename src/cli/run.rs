//! `mcpreel run`

use std::{fs::File, io, path::PathBuf, process::ExitCode};

use anyhow::Context;
use mcpreel_harness::{
    Settings,
    run::{Report, Suite, Verified, in_foreground},
};
use mcpreel_inspect::drift::{Cassette, diff};
use mcpreel_proxy::{platform::Signals, tell};
use serde_json::{Value, json};

use super::flags::{AuditArgs, FaultArgs, ReplayArgs, ReportArgs, StrictnessArgs, SuiteArgs};
use crate::{
    junit::{self, Case},
    process::block_on,
};

/// Run a test command with every server recorded, or replayed once it has a cassette
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel run -- pytest
  mcpreel run --record all -- npm test
  mcpreel run --fault 'exit,tool=claim,first=2' -- pytest
  mcpreel run --config .mcp.json --cassettes cassettes -- go test ./...")]
pub(super) struct Args {
    /// Run the tests against the live servers, write nothing, and report how each cassette has drifted
    #[arg(long, conflicts_with = "fault")]
    verify: bool,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    faults: FaultArgs,
    #[command(flatten)]
    strictness: StrictnessArgs,
    #[command(flatten)]
    audit: AuditArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = args.suite.file.load();
    let reports = args.report.clone().or_in(file.as_ref().ok().and_then(|file| file.report.clone()))?;
    reports.clone().reporting_errors("run", || {
        let strictness = args.strictness.clone();
        let suite = args.suite(file?)?;
        let mut report = block_on(async {
            // From here on a signal leaves no temporary folder behind.
            let mut signals = Signals::new()?;
            let supervise = async |mut tests: std::process::Command| {
                if reports.takes_stdout() {
                    tests.stdout(io::stderr());
                }
                in_foreground(tests, &mut signals).await
            };
            suite.run(&Settings::default(), supervise).await
        })?;
        let drift = verify(&suite, &strictness, &mut report)?;
        tell(&report);
        let mut json = serde_json::to_value(&report)?;
        if suite.flags.verifies {
            json["drift"] = drift.into();
        }
        reports.finish("run", report.ok, json, cases(&report))?;
        Ok(report.status().into())
    })
}

impl Args {
    fn suite(self, file: Settings) -> anyhow::Result<Suite> {
        if let Some(file) = &self.ca_cert {
            File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        }
        let flags = Settings { ca_cert: self.ca_cert, verifies: self.verify, ..Settings::default() };
        self.suite.suite(file, self.audit.onto(self.faults.onto(self.replay.onto(flags))))
    }
}

/// Compares each cassette with what its live server has said, and adds that to the report.
fn verify(suite: &Suite, strictness: &StrictnessArgs, report: &mut Report) -> anyhow::Result<Vec<Value>> {
    let (mut all, mut verified) = (Vec::new(), std::mem::take(&mut report.verified));
    verified.sort_by(|a, b| a.cassette.cmp(&b.cassette));
    for Verified { test, server, cassette, live, .. } in &verified {
        if !cassette.exists() {
            report.failures.push(format!(
                "{test}: {server}: there is no cassette at {}; run without --verify to record it",
                cassette.display()
            ));
            continue;
        }
        let mut live = Cassette::read(live)?;
        live.path = "the live run".into();
        let (recorded, settings) = (Cassette::read(cassette)?, suite.settings(Some(server)));
        let mut found = diff(&recorded, &live, strictness.options(&settings));
        found.hide_secrets_of(&recorded, &settings.redaction());
        if !found.changes.is_empty() {
            report.notes.push(format!(
                "{test}, {}:\n  {}",
                cassette.display(),
                found.to_string().trim_end().replace('\n', "\n  ")
            ));
        }
        if !strictness.passes(&found) {
            report.failures.push(format!("{test}: {server} has drifted: {}", found.summary()));
        }
        let mut json = serde_json::to_value(&found)?;
        (json["test"], json["server"], json["cassette"]) =
            (json!(test), json!(server), json!(cassette.to_string_lossy()));
        all.push(json);
    }
    if suite.flags.verifies {
        report.notes.push(format!(
            "compared {} with the live servers, and wrote nothing",
            mcpreel_cassettes::text::count(all.len(), "cassette")
        ));
    }
    report.judge();
    Ok(all)
}

/// A case for each scope, or without hooks for each server, and one for the run as a whole.
fn cases(report: &Report) -> Vec<Case> {
    let case = |suite: &str, name: &str, failures: Vec<String>| {
        junit::case(suite.as_ref(), name, junit::outcome(failures.into_iter()))
    };
    let mut cases = Vec::new();
    for scope in &report.scopes {
        let (file, name) = scope
            .id
            .split_once("::")
            .unwrap_or(("mcpreel run", if scope.id.is_empty() { "the suite" } else { &scope.id }));
        let mut failures = scope.failures.clone();
        failures
            .extend((failures.is_empty() && scope.passed == Some(false)).then(|| "it did not pass".into()));
        cases.push(case(file, name, failures));
    }
    for (name, verdict) in report.servers.iter().filter(|_| report.scopes.is_empty()) {
        cases.push(case("mcpreel run", name, verdict.explanations().collect()));
    }
    let status = Some(report.ending.status())
        .filter(|status| *status != 0)
        .map(|status| format!("the tests ended with status {status}"));
    cases.push(case("mcpreel run", "the run", status.into_iter().chain(report.failures.clone()).collect()));
    cases
}
