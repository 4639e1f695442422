//! Runs a suite once for each fault at each call.

mod grid;
mod output;
mod results;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use indicatif::{ProgressBar, ProgressStyle};
use mcpreel_cassettes::{Redactor, Side};
use mcpreel_harness::{
    Mode, Settings,
    run::{Ending, Interrupted, Report, Suite, in_background},
};
use mcpreel_proxy::{
    platform::{Signal, Signals},
    tell,
};
use mcpreel_replay::Fault;
use tokio::sync::SetOnce;

use grid::Row;
pub(crate) use grid::{Column, Shard};
use output::Output;
use results::{Cell, Results, Status};

pub(crate) struct Sweep {
    pub(crate) suite: Suite,
    pub(crate) faults: Vec<Column>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) jobs: usize,
    pub(crate) shard: Option<Shard>,
    pub(crate) must_pass: bool,
    pub(crate) output: PathBuf,
}

impl Sweep {
    pub(crate) async fn run(&self) -> anyhow::Result<Results> {
        let (mut signals, interruption) = (Signals::new()?, SetOnce::new());
        let listen = async {
            _ = interruption.set(signals.stop().await);
            future::pending().await
        };
        let swept = tokio::select! {
            swept = self.sweep(&interruption) => swept?,
            never = listen => never,
        };
        interruption.get().map_or(Ok(swept), |signal| Err(Interrupted(*signal).into()))
    }

    async fn sweep(&self, interruption: &SetOnce<Signal>) -> anyhow::Result<Results> {
        const MARGIN: Duration = Duration::from_secs(60);
        self.prepare_output().with_context(|| format!("cannot write to {}", self.output.display()))?;
        let (start, log) = (Instant::now(), self.output.join("clean.log"));
        let clean = self.attempt(None, self.timeout.unwrap_or(Duration::MAX), &log, interruption).await?;
        if !interruption.initialized() {
            tell(&clean);
        }
        if !clean.ok {
            return Ok(Results::without_cells(format!(
                "the suite does not pass even without a fault; its output is in {}",
                log.display()
            )));
        }
        let timeout = self.timeout.unwrap_or(start.elapsed() + MARGIN);
        let (cells, elsewhere): (Vec<_>, Vec<_>) = (self.cells(&clean)?.into_iter().enumerate())
            .partition(|(index, _)| self.shard.is_none_or(|shard| shard.has(*index)));
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} cells, {eta} left")?;
        let progress = ProgressBar::new(cells.len() as u64).with_style(style);
        progress.tick();
        let mut done: Vec<_> = stream::iter(cells)
            .take_while(|_| future::ready(!interruption.initialized()))
            .map(async |(index, (row, column, fault))| {
                let (start, output) =
                    (Instant::now(), self.output.join(format!("cell-{:03}.log", index + 1)));
                let report = self.attempt(Some((&fault, &row)), timeout, &output, interruption).await?;
                let (status, message) = judge(&report, &row, &fault, timeout);
                let has_fired = report.has_fired(&fault);
                let (duration_ms, command) = (
                    start.elapsed().as_millis() as u64,
                    self.suite.command_line("none", &self.flags_for(&fault, &row)),
                );
                progress.inc(1);
                anyhow::Ok((
                    index,
                    Cell { row, fault: column, status, has_fired, message, duration_ms, command, output },
                ))
            })
            .buffer_unordered(self.jobs)
            .try_collect()
            .await?;
        progress.finish_and_clear();
        done.sort_by_key(|(index, _)| *index);
        let done: Vec<_> = done.into_iter().map(|(_, cell)| cell).collect();
        let mut unfired = self.unfired(&done);
        // A fault may fire only in another shard's cells, so try those before reporting that it never fired.
        for (_, (row, column, fault)) in elsewhere {
            if unfired.contains(&column) && !interruption.initialized() {
                let report = self
                    .attempt(Some((&fault, &row)), timeout, &self.output.join("probe.log"), interruption)
                    .await?;
                if report.has_fired(&fault) {
                    unfired.remove(&column);
                }
            }
        }
        let faults = self.faults.iter().map(ToString::to_string).collect();
        Ok(Results::new(faults, unfired, done, self.must_pass))
    }

    /// The faults that were asked for and have cells among these, but fired in none.
    fn unfired(&self, cells: &[Cell]) -> BTreeSet<String> {
        let is_unfired = |column: &String| {
            let mut own = cells.iter().filter(|cell| cell.fault == *column).peekable();
            own.peek().is_some() && own.all(|cell| !cell.has_fired)
        };
        self.faults
            .iter()
            .filter(|column| !column.is_default)
            .map(ToString::to_string)
            .filter(is_unfired)
            .collect()
    }

    fn prepare_output(&self) -> std::io::Result<()> {
        if !self.output.exists() {
            fs::create_dir_all(&self.output)?;
            fs::write(self.output.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// Each cell's row, the name of its column, and its fault.
    fn cells(&self, clean: &Report) -> anyhow::Result<Vec<(Rc<Row>, String, Fault)>> {
        let mut cells = Vec::new();
        for row in grid::rows(self.suite.servers(), clean).into_iter().map(Rc::new) {
            cells.extend(
                self.faults.iter().filter_map(|it| Some((row.clone(), it.to_string(), it.at(&row)?))),
            );
        }
        let is_idle = |column: &&Column| cells.iter().all(|(_, own, _)| *own != column.to_string());
        if let Some(column) = self.faults.iter().filter(|column| !column.is_default).find(is_idle) {
            bail!("the fault `{column}` applies to none of the calls that the tests make");
        }
        Ok(cells)
    }

    /// Runs the suite offline, and saves what it printed together with the summary.
    async fn attempt(
        &self,
        cell: Option<(&Fault, &Row)>,
        timeout: Duration,
        log: &Path,
        interruption: &SetOnce<Signal>,
    ) -> anyhow::Result<Report> {
        let more = Settings {
            record: Some(Mode::None),
            // A fault leaves recordings unused and has answers repeat.
            strict: cell.map(|_| false),
            excuses_stubs: cell.is_some(),
            fault: cell.iter().map(|(fault, _)| (*fault).clone()).collect(),
            only: cell.iter().flat_map(|(_, row)| row.tests.clone()).flatten().collect(),
            ..Settings::default()
        };
        let mut output = None;
        let supervise = async |mut command| {
            output = Some(Output::of(&mut command)?);
            in_background(command, timeout, interruption).await
        };
        let mut suite = self.suite.clone();
        suite.flags.only.retain(|_| more.only.is_empty());
        let report = suite.run(&more, supervise).await?;
        let printed = match output {
            Some(output) => output.finish().await,
            None => Vec::new(),
        };
        let mut redactor = Redactor::new(self.suite.redaction());
        let saved =
            [&*redactor.text(Side::Client, &printed), format!("mcpreel: {report}\n").as_bytes()].concat();
        fs::write(log, saved).with_context(|| format!("cannot write to {}", log.display()))?;
        Ok(report)
    }

    /// The flags of the `mcpreel run` that does what a cell did.
    fn flags_for(&self, fault: &Fault, row: &Row) -> Settings {
        let only = row.tests.clone().map_or(self.suite.flags.only.clone(), Vec::from_iter);
        Settings { fault: vec![fault.clone()], only, ..self.suite.flags.clone() }
    }
}

fn judge(report: &Report, row: &Row, fault: &Fault, timeout: Duration) -> (Status, Option<String>) {
    match report.ending {
        Ending::TimedOut => (Status::Hung, Some(format!("the tests were still running after {timeout:.0?}"))),
        _ if !report.has_fired(fault) => (Status::NotReached, Some(row.why_not_fired(report))),
        _ if report.ok => (Status::Passed, None),
        ending => {
            let status = (ending.status() != 0).then(|| format!("the tests exited with {}", ending.status()));
            (
                Status::Failed,
                Some(status.into_iter().chain(report.failures.clone()).collect::<Vec<_>>().join("; ")),
            )
        }
    }
}
