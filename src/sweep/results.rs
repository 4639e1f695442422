//! What a sweep found, as data and as a table.

use std::{collections::BTreeSet, fmt, path::PathBuf, rc::Rc, time::Duration};

use comfy_table::{Table, presets};
use mcpreel_cassettes::text::{count, excerpt, printable};
use serde::Serialize;

use super::grid::Row;
use crate::junit;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Passed,
    Failed,
    Hung,
    /// The fault never fired.
    NotReached,
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Hung => "hung",
            Self::NotReached => "not reached",
        }
    }
}

/// One fault at one call.
#[derive(Serialize)]
pub(super) struct Cell {
    #[serde(flatten)]
    pub(super) row: Rc<Row>,
    pub(super) fault: String,
    pub(super) status: Status,
    #[serde(skip)]
    pub(super) has_fired: bool,
    /// Why it did not pass.
    pub(super) message: Option<String>,
    pub(super) duration_ms: u64,
    /// Reproduces it, in a POSIX shell.
    pub(super) command: String,
    pub(super) output: PathBuf,
}

#[derive(Default, Serialize)]
pub(crate) struct Results {
    pub(crate) ok: bool,
    faults: Vec<String>,
    /// The faults that were asked for and fired in no cell.
    unfired: BTreeSet<String>,
    cells: Vec<Cell>,
    /// Why no cell was run.
    failures: Vec<String>,
    #[serde(skip)]
    must_pass: bool,
}

impl Results {
    pub(super) fn new(
        mut faults: Vec<String>,
        unfired: BTreeSet<String>,
        cells: Vec<Cell>,
        must_pass: bool,
    ) -> Self {
        faults.retain(|fault| cells.iter().any(|cell| cell.fault == *fault));
        let results = Self { ok: false, faults, unfired, cells, failures: Vec::new(), must_pass };
        Self { ok: !results.cells.iter().any(|cell| results.counts_against(cell)), ..results }
    }

    pub(super) fn without_cells(failure: String) -> Self {
        Self { failures: vec![failure], ..Self::default() }
    }

    fn counts_against(&self, cell: &Cell) -> bool {
        cell.status == Status::Hung
            || (self.must_pass && cell.status == Status::Failed)
            || self.unfired.contains(&cell.fault)
    }

    /// A case fails just when it fails the sweep.
    pub(crate) fn cases(&self) -> Vec<junit::Case> {
        let case = |cell: &Cell| junit::Case {
            suite: cell.row.server.clone(),
            name: format!("{} at {}", cell.fault, cell.row.call),
            time: Some(Duration::from_millis(cell.duration_ms)),
            outcome: match cell.status {
                Status::Passed => junit::Outcome::Passed,
                _ if self.counts_against(cell) => junit::Outcome::Failed(cell.to_string()),
                _ => junit::Outcome::Skipped(cell.to_string()),
            },
        };
        let failed = |failure: &String| junit::Case {
            suite: "mcpreel sweep".into(),
            name: "the clean run".into(),
            time: None,
            outcome: junit::Outcome::Failed(failure.clone()),
        };
        self.cells.iter().map(case).chain(self.failures.iter().map(failed)).collect()
    }

    fn table(&self) -> Table {
        let faults = self.faults.iter().map(|fault| excerpt(fault, 30));
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(["server".into(), "call".into()].into_iter().chain(faults));
        for cells in self.cells.chunk_by(|a, b| Rc::ptr_eq(&a.row, &b.row)) {
            let statuses = self.faults.iter().map(|fault| {
                cells
                    .iter()
                    .find(|cell| cell.fault == *fault)
                    .map_or("-", |cell| cell.status.name())
                    .to_owned()
            });
            let row = &cells[0].row;
            table.add_row([excerpt(&row.server, 20), excerpt(&row.call, 36)].into_iter().chain(statuses));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        table
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (fault, server) = (printable(&self.fault), printable(&self.row.server));
        write!(f, "{}: {fault} at {server} {}", self.status.name(), self.row.call)?;
        self.message.iter().try_for_each(|message| write!(f, "\n  {message}"))?;
        write!(f, "\n  again:  {}\n  output: {}", printable(&self.command), self.output.display())
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.failures.is_empty() {
            return f.write_str(&self.failures.join("\n"));
        }
        writeln!(f, "{}", self.table().trim_fmt())?;
        let mut totals = Vec::new();
        // The worst come last, where the eye is.
        for status in [Status::Passed, Status::NotReached, Status::Failed, Status::Hung] {
            let cells: Vec<_> = self.cells.iter().filter(|cell| cell.status == status).collect();
            totals.push(format!("{} {}", cells.len(), status.name()));
            cells.iter().filter(|_| status != Status::Passed).try_for_each(|cell| writeln!(f, "\n{cell}"))?;
        }
        write!(f, "\n{}: {}", count(self.cells.len(), "cell"), totals.join(", "))?;
        self.unfired.iter().try_for_each(|fault| {
            write!(
                f,
                "\nthe sweep fails: the fault `{}` fired in no cell, so nothing was tested against it",
                printable(fault)
            )
        })
    }
}
