//! How every command that checks something reports: for people, as JSON, and as JUnit XML.

use std::{
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::bail;
use serde::Serialize;
use serde_json::json;

use crate::{
    junit::{self, Case, Outcome},
    output,
    process::status,
    report,
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reports")]
pub(crate) struct ReportArgs {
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

impl ReportArgs {
    /// With the file that the settings name, if no flag names one.
    pub(crate) fn or_in(self, report: Option<PathBuf>) -> anyhow::Result<Self> {
        let report = self.report.or(report);
        report.as_deref().map(output::protect).transpose()?;
        Ok(Self { report, ..self })
    }

    /// Whether nothing else may be written to stdout.
    pub(crate) fn takes_stdout(&self) -> bool {
        self.json
    }

    /// Prints for people, as soon as there is something to say. The exit status is the check's even if
    /// the reader has left.
    pub(crate) fn say(&self, text: impl Display) {
        if !self.json {
            _ = write!(io::stdout().lock(), "{text}");
        }
    }

    /// Runs a command that ends with [`Self::finish`], and finishes for it if it breaks off.
    pub(crate) fn reporting_errors(
        self,
        command: &str,
        work: impl FnOnce() -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        let checked = || {
            if let Some(path) = self.junit.as_ref().filter(|_| self.junit == self.report) {
                bail!("{} is named for the JSON report too; give --junit another file", path.display());
            }
            work()
        };
        checked().inspect_err(|error| {
            let outcome = Outcome::Failed(report::reason(error));
            let case =
                Case { suite: format!("mcpreel {command}"), name: command.into(), time: None, outcome };
            _ = self.finish(command, false, report::failure(error), [case]);
        })
    }

    pub(crate) fn finish(
        &self,
        command: &str,
        ok: bool,
        report: impl Serialize,
        cases: impl IntoIterator<Item = Case>,
    ) -> anyhow::Result<ExitCode> {
        let mut report = serde_json::to_value(report)?;
        report["version"] = 1.into();
        report["ok"] = ok.into();
        if report["failures"].is_null() {
            report["failures"] = json!([]);
        }
        report.sort_all_objects();
        self.report.iter().try_for_each(|path| output::write_json(path, &report))?;
        if let Some(path) = self.junit.as_ref().filter(|_| self.junit != self.report) {
            junit::write(path, &format!("mcpreel {command}"), cases)?;
        }
        match self.json.then(|| writeln!(io::stdout().lock(), "{report:#}")) {
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(status(ok)),
        }
    }
}

/// Refuses a protected file while the flags are parsed, before a long check runs.
fn writable(path: &str) -> anyhow::Result<PathBuf> {
    output::protect(path.as_ref()).map(|()| path.into())
}
