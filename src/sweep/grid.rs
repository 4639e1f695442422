//! Which faults a sweep tries at which calls.

use std::{collections::HashSet, fmt, str::FromStr};

use anyhow::bail;
use mcpreel_cassettes::{
    Frame,
    text::{count, excerpt},
};
use mcpreel_replay::{Fault, Verdict};
use serde::Serialize;

/// A fault with nothing said yet of where it fires.
#[derive(Clone)]
pub(crate) struct Column {
    fault: Fault,
    /// It was not asked for, so it need not apply anywhere.
    pub(super) is_default: bool,
}

impl FromStr for Column {
    type Err = anyhow::Error;

    fn from_str(spec: &str) -> anyhow::Result<Self> {
        let column = Self { fault: spec.parse()?, is_default: false };
        if !column.can_take(if column.fault.hits_start() {
            "server=*"
        } else {
            "server=*,method=*,tool=*,line=1"
        }) {
            bail!(
                "sweep chooses the call, so give the fault without server, method, tool or line; `mcpreel run` takes those"
            );
        }
        Ok(column)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fault.fmt(f)
    }
}

impl Column {
    /// One fault for each way in which a call goes wrong.
    pub(crate) fn defaults() -> anyhow::Result<Vec<Self>> {
        let specs = [
            "unavailable",
            "exit",
            "hang",
            "malformed",
            "malformed=text",
            "error",
            "tool-error",
            "status=503",
        ];
        specs.into_iter().map(|spec| Ok(Self { fault: spec.parse()?, is_default: true })).collect()
    }

    /// No selector can be given twice.
    fn can_take(&self, selectors: &str) -> bool {
        format!("{self},{selectors}").parse::<Fault>().is_ok()
    }

    /// The fault, aimed at a row; `None` if it cannot happen there.
    pub(super) fn at(&self, row: &Row) -> Option<Fault> {
        let applies = self.fault.hits_start() == row.method.is_none()
            && (row.is_http || !self.fault.needs_http())
            && (row.tool.is_some() || !self.fault.needs_tool());
        // Unless the user has counted, a retry gets through.
        let once = if self.fault.hits_start() || self.fault.is_counted() { "" } else { ",first=1" };
        applies.then(|| format!("{self},{}{once}", row.selectors).parse().ok())?
    }
}

/// A distinct call, or a server's start.
#[derive(Serialize)]
pub(super) struct Row {
    pub(super) server: String,
    pub(super) method: Option<String>,
    pub(super) tool: Option<String>,
    /// For people: what is called, and with what.
    pub(super) call: String,
    #[serde(skip)]
    selectors: String,
    /// Of its request in the cassette, if it has one.
    #[serde(skip)]
    line: Option<u32>,
    #[serde(skip)]
    is_http: bool,
}

impl Row {
    /// Why a fault that was aimed here did not fire in a run, given its server's verdict.
    pub(super) fn why_spared(&self, verdict: Option<&Verdict>) -> String {
        let Some(verdict) = verdict else { return "the server was not reached this time".into() };
        let Some(method) = &self.method else {
            return "the server was started, but the fault did not fire; check its selectors".into();
        };
        let calls = verdict.calls.iter().filter(|call| call.method == *method);
        match calls.filter(|call| self.line.is_none() || call.line == self.line).count() {
            0 => "the call did not come this time".into(),
            times => format!(
                "the call came {}, but the fault did not fire; check its selectors",
                count(times, "time")
            ),
        }
    }
}

/// The rows for one server: its start, and then its calls in the cassette's order, which every shard agrees on.
pub(super) fn rows(server: &str, is_http: bool, clean: &Verdict) -> Vec<Row> {
    let row = |method, tool, call, line, selectors: String| Row {
        selectors: format!("server={}{selectors}", glob(server)),
        server: server.to_owned(),
        method,
        tool,
        call,
        line,
        is_http,
    };
    let mut rows = vec![row(None, None, "(start)".into(), None, String::new())];
    let (mut calls, mut seen) = (Vec::from_iter(&clean.calls), HashSet::new());
    calls.sort_by_key(|call| (call.line, &call.method));
    for call in calls {
        // An answer that was synthesised has no line.
        let selector =
            call.line.map_or(format!(",method={}", glob(&call.method)), |line| format!(",line={line}"));
        let request = Frame::new(
            serde_json::json!({"id": 0, "method": call.method, "params": call.params}).to_string(),
        );
        if seen.insert(request.key()) {
            let title = call.tool.as_ref().map_or(request.title(), |tool| excerpt(tool, 80));
            let shown =
                if request.target().is_some() { request.param("arguments") } else { request.params() };
            let shown = shown.map(|json| json.to_string()).filter(|json| json != "{}" && json != "null");
            let arguments = shown.map(|json| format!(" {}", excerpt(&json, 200)));
            rows.push(row(
                Some(call.method.clone()),
                call.tool.clone(),
                title + &arguments.unwrap_or_default(),
                call.line,
                selector,
            ));
        }
    }
    rows
}

/// A glob for a name, with `?` for what the syntax of faults would take for its own.
fn glob(name: &str) -> String {
    name.chars().map(|c| if c.is_alphanumeric() || "_-./:@".contains(c) { c } else { '?' }).collect()
}

/// `I/N`: the I-th of N equal parts of the cells.
#[derive(Clone, Copy)]
pub(crate) struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard.filter(|it| (1..=it.count).contains(&it.index)).ok_or("write it as I/N, with I from 1 to N")
    }
}

impl Shard {
    /// `cell` is counted from 0.
    pub(super) fn has(self, cell: usize) -> bool {
        cell % self.count == self.index - 1
    }
}
