//! How every command that checks something reports: for people, as JSON, and as JUnit XML.

use std::{
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde::Serialize;

use super::status;
use crate::{
    junit::{self, Case, Outcome},
    report,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub(super) struct Reporting {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Write the report to FILE as JSON
    #[arg(long, value_name = "FILE", value_parser = writable)]
    report: Option<PathBuf>,
    /// Write the report to FILE as JUnit XML
    #[arg(long, value_name = "FILE", value_parser = writable)]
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
        ok: bool,
        report: impl Serialize,
        cases: impl IntoIterator<Item = Case>,
    ) -> anyhow::Result<ExitCode> {
        let mut report = serde_json::to_value(report)?;
        report["version"] = 1.into();
        report["ok"] = ok.into();
        report.sort_all_objects();
        self.report.iter().try_for_each(|path| report::write_json(path, &report))?;
        self.junit
            .as_ref()
            .map(|path| junit::write(path, &format!("mcpreel {command}"), cases))
            .transpose()?;
        match self.json.then(|| writeln!(io::stdout().lock(), "{report:#}")) {
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(status(ok)),
        }
    }
}

/// A slip shows at once, and not after a long check.
fn writable(path: &str) -> anyhow::Result<PathBuf> {
    report::protect(path.as_ref()).map(|()| path.into())
}

pub(super) fn case(file: &Path, name: impl Display, outcome: Outcome) -> Case {
    Case { suite: file.display().to_string(), name: name.to_string(), time: None, outcome }
}

pub(super) fn outcome(failures: impl Iterator<Item = impl Display>) -> Outcome {
    let lines: Vec<_> = failures.map(|failure| failure.to_string()).collect();
    if lines.is_empty() { Outcome::Passed } else { Outcome::Failed(lines.join("\n")) }
}
