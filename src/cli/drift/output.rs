//! What the four commands share: how they report, and how two of them compare.

use std::{
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::ensure;
use mcpreel_inspect::drift::{Changes, Impact, Options, Recording};
use serde_json::Value;

use crate::{
    cli::{
        flags::{Ignoring, Judging},
        status,
    },
    report,
    scenario::junit::{self, Case, Outcome},
    settings::Settings,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub(super) struct Reporting {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Write the report to FILE as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the report to FILE as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Reporting {
    /// Prints for people, as soon as there is something to say. The exit status is the check's even if
    /// the reader has left.
    pub(super) fn say(&self, text: impl Display) {
        if !self.json {
            _ = write!(io::stdout().lock(), "{text}");
        }
    }

    pub(super) fn finish(
        &self,
        command: &str,
        passed: bool,
        mut report: Value,
        cases: Vec<Case>,
    ) -> anyhow::Result<ExitCode> {
        report["version"] = 1.into();
        report["passed"] = passed.into();
        report.sort_all_objects();
        self.report.iter().try_for_each(|path| report::write_json(path, &report))?;
        self.junit
            .as_ref()
            .map(|path| junit::write(path, &format!("mcpreel {command}"), cases))
            .transpose()?;
        match self.json.then(|| writeln!(io::stdout().lock(), "{report:#}")) {
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(status(passed)),
        }
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Comparing")]
pub(super) struct Comparing {
    /// Compare only fields and types, not values
    #[arg(long)]
    shape: bool,
    /// Also count ids and times inside answers
    #[arg(long, conflicts_with = "shape")]
    exact: bool,
    /// Pass if every change is compatible, such as a new tool or field
    #[arg(long)]
    allow_compatible: bool,
    #[command(flatten)]
    ignoring: Ignoring,
    #[command(flatten)]
    judging: Judging,
}

impl Comparing {
    pub(super) fn flags(&self) -> Settings {
        self.judging.clone().onto(self.ignoring.clone().onto(Settings::default()))
    }

    pub(super) fn options(&self, settings: &Settings) -> Options {
        let (ignore, error_when) = (settings.ignore.clone(), settings.error_when.clone());
        Options { shape: self.shape, exact: self.exact, ignore, error_when }
    }

    fn allows(&self, impact: Impact) -> bool {
        self.allow_compatible && impact == Impact::Compatible
    }

    pub(super) fn passes(&self, found: &Changes) -> bool {
        found.changes.iter().all(|change| self.allows(change.impact))
    }

    /// A case for each subject that was compared.
    pub(super) fn cases(&self, cassette: &Path, found: &Changes) -> Vec<Case> {
        let case = |subject: &String| {
            let failures = found.of(subject).filter(|change| !self.allows(change.impact));
            case(cassette, subject, outcome(failures))
        };
        found.compared.iter().map(case).collect()
    }
}

pub(super) fn case(file: &Path, name: impl Display, outcome: Outcome) -> Case {
    Case { suite: file.display().to_string(), name: name.to_string(), time: None, outcome }
}

pub(super) fn outcome(failures: impl Iterator<Item = impl Display>) -> Outcome {
    let lines: Vec<_> = failures.map(|failure| failure.to_string()).collect();
    if lines.is_empty() { Outcome::Passed } else { Outcome::Failed(lines.join("\n")) }
}

pub(super) fn read(cassette: &Path) -> anyhow::Result<Recording> {
    ensure!(
        !cassette.is_dir(),
        "{} is a folder; give one cassette, such as {}",
        cassette.display(),
        cassette.join("SERVER.jsonl").display()
    );
    let recording = Recording::read(cassette)?;
    recording.torn.iter().for_each(mcpreel_proxy::tell);
    ensure!(!recording.is_empty(), "{} is empty; record it again", cassette.display());
    Ok(recording)
}
