//! What came of a scenario.

use std::{collections::BTreeMap, fmt};

use mcpreel_cassettes::{
    Period,
    text::{count, printable},
};
use serde::Serialize;
use serde_json::Value;

#[derive(Default, Serialize)]
pub(crate) struct Played {
    pub(super) scenario: String,
    pub(super) runs: usize,
    pub(crate) steps: Vec<PlayedStep>,
    pub(super) calls: Vec<LoggedCall>,
    /// SHA-256, by name, one for each run that got that far.
    pub(super) checksums: BTreeMap<String, Vec<String>>,
    /// What went wrong outside any step.
    pub(crate) failures: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Passed,
    Failed,
    NotReached,
}

#[derive(Serialize)]
pub(crate) struct PlayedStep {
    pub(crate) run: usize,
    pub(crate) name: String,
    pub(crate) line: u64,
    pub(crate) status: Status,
    pub(crate) duration_ms: f64,
    pub(crate) message: Option<String>,
}

#[derive(Serialize)]
pub(super) struct LoggedCall {
    pub(super) run: usize,
    /// Of the step.
    pub(super) line: u64,
    pub(super) time: String,
    pub(super) duration_ms: f64,
    pub(super) server: String,
    pub(super) method: String,
    pub(super) tool: Option<String>,
    /// Of a tool or a prompt; else the params.
    pub(super) arguments: Value,
    /// The result, or the error.
    pub(super) response: Value,
    /// `ok`, `error` or `unanswered`.
    pub(super) status: &'static str,
}

impl Played {
    pub(crate) fn passed(&self) -> bool {
        self.failures.is_empty() && self.steps.iter().all(|step| step.status == Status::Passed)
    }
}

impl fmt::Display for PlayedStep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, time) = (&self.name, Period::from_ms(self.duration_ms));
        match (self.status, &self.message) {
            (Status::Passed, _) => writeln!(f, "ok      {name} ({time})"),
            (Status::NotReached, _) => Ok(()),
            (Status::Failed, why) => {
                writeln!(
                    f,
                    "FAILED  {name} (line {})\n        {}",
                    self.line,
                    printable(why.as_deref().unwrap_or_default())
                )
            }
        }
    }
}

/// The end of the report. Each step has been shown as it ended.
impl fmt::Display for Played {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (name, sums) in &self.checksums {
            let mut sums = sums.clone();
            sums.dedup();
            sums.iter().try_for_each(|sum| writeln!(f, "sha256  {sum}  {}", printable(name)))?;
        }
        self.failures.iter().try_for_each(|failure| writeln!(f, "FAILED  {}", printable(failure)))?;
        let made = self.steps.iter().filter(|step| step.status != Status::NotReached).count();
        let verdict = if self.passed() { "passed" } else { "failed" };
        write!(f, "{}: {verdict} ({}", printable(&self.scenario), count(made, "step"))?;
        if self.runs > 1 {
            write!(f, " in {} runs", self.runs)?;
        }
        match self.steps.len() - made {
            0 => writeln!(f, ")"),
            left => writeln!(f, ", {left} not reached)"),
        }
    }
}

pub(super) fn milliseconds(since: tokio::time::Instant) -> f64 {
    since.elapsed().as_micros() as f64 / 1000.0
}
