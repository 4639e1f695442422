//! Which faults a sweep tries at which calls.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    str::FromStr,
};

use anyhow::bail;
use mcpreel_cassettes::{
    Frame,
    text::{count, excerpt},
};
use mcpreel_harness::{
    config::Configured,
    run::{Report, Scoped},
};
use mcpreel_replay::{Call, Fault, Verdict};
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
    /// What makes another call the same as this.
    #[serde(skip)]
    key: Vec<u8>,
    /// The tests that make it, or `None` if the whole suite must run.
    #[serde(skip)]
    pub(super) tests: Option<BTreeSet<String>>,
    #[serde(skip)]
    is_http: bool,
}

impl Row {
    /// Why a fault that was aimed here did not fire in a run.
    pub(super) fn why_not_fired(&self, report: &Report) -> String {
        let verdicts: Vec<_> = report.verdicts().filter(|(name, _)| **name == self.server).collect();
        if verdicts.is_empty() {
            return "the server was not reached this time".into();
        }
        if self.method.is_none() {
            return "the server was started, but the fault did not fire; check its selectors".into();
        }
        let calls = verdicts.iter().flat_map(|(_, verdict)| &verdict.calls);
        match calls.filter(|call| request(call).key() == self.key).count() {
            0 => "the call did not come this time".into(),
            times => format!(
                "the call came {}, but the fault did not fire; check its selectors",
                count(times, "time")
            ),
        }
    }
}

/// For each server its start, and then its calls in the cassettes' order, which every shard agrees on.
pub(super) fn rows(configured: &[Configured], clean: &Report) -> Vec<Row> {
    let mut rows = Vec::new();
    if clean.scopes.is_empty() {
        for server in configured {
            rows.extend(
                clean
                    .servers
                    .get(&server.name)
                    .into_iter()
                    .flat_map(|verdict| rows_of(&server.name, server.spec.is_http(), verdict, None)),
            );
        }
    }
    for scope in &clean.scopes {
        for (name, verdict) in scope.servers.iter().filter(|(_, verdict)| verdict.cassette.is_some()) {
            rows.extend(rows_of(name, scope.on_http.contains(name), verdict, Some(scope)));
        }
    }
    let (mut distinct, mut indices) = (Vec::<Row>::new(), HashMap::new());
    for row in rows {
        // A digest is the same for calls that differ only in a temporary folder, and a stub has one row.
        let key = if row.selectors.contains(",recording=") || row.selectors.contains(",stub=") {
            row.selectors.clone().into()
        } else {
            row.key.clone()
        };
        let index = *indices.entry((row.server.clone(), key)).or_insert(distinct.len());
        match distinct.get_mut(index) {
            Some(first) => first.tests = first.tests.take().zip(row.tests).map(|(own, more)| &own | &more),
            None => distinct.push(row),
        }
    }
    if !clean.scopes.is_empty() {
        distinct.sort_by(|a, b| a.server.cmp(&b.server));
    }
    distinct
}

fn rows_of(server: &str, is_http: bool, clean: &Verdict, scope: Option<&Scoped>) -> Vec<Row> {
    let tests =
        scope.filter(|scope| !scope.tests.is_empty()).map(|scope| scope.tests.iter().cloned().collect());
    let row = |method, tool, call, key, selectors: String| Row {
        selectors: format!("server={}{selectors}", glob(server)),
        server: server.to_owned(),
        method,
        tool,
        call,
        key,
        tests: tests.clone(),
        is_http,
    };
    let mut rows = vec![row(None, None, "(start)".into(), Vec::new(), String::new())];
    let mut calls = Vec::from_iter(&clean.calls);
    calls.sort_by_key(|call| (call.line, &call.method));
    for call in calls {
        let digest =
            scope.zip(call.line).and_then(|(scope, line)| scope.digests.get(&(server.to_owned(), line)));
        let selector = match (digest, call.line) {
            (Some(digest), _) => format!(",recording={digest}"),
            (None, Some(line)) => format!(",line={line}"),
            (None, None) if let Some(stub) = &call.stub => format!(",stub={}", glob(stub)),
            // An answer that was synthesised has no line.
            (None, None) => format!(",method={}", glob(&call.method)),
        };
        let request = request(call);
        let title = call.tool.as_ref().map_or(request.title(), |tool| excerpt(tool, 80));
        let shown = if request.target().is_some() { request.param("arguments") } else { request.params() };
        let shown = shown.map(|json| json.to_string()).filter(|json| json != "{}" && json != "null");
        let arguments = shown.map(|json| format!(" {}", excerpt(&json, 200))).unwrap_or_default();
        rows.push(row(
            Some(call.method.clone()),
            call.tool.clone(),
            title + &arguments,
            request.key(),
            selector,
        ));
    }
    rows
}

fn request(call: &Call) -> Frame {
    Frame::new(serde_json::json!({"id": 0, "method": call.method, "params": call.params}).to_string())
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
