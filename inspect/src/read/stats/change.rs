//! How the figures of two recordings differ.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Account, Figures, Row, Stats};

#[derive(Serialize)]
pub struct Comparison {
    before: Stats,
    after: Stats,
    /// Each figure after, less the one before.
    change: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    server: String,
    startup_ms: Option<f64>,
    total: Figures,
    rows: Vec<Row>,
}

/// Something as it was before and after. At least one of the two is there.
pub(super) type Pair<'a, T> = [Option<&'a T>; 2];

impl Comparison {
    pub fn new(before: Stats, after: Stats) -> Self {
        let mut comparison = Self { before, after, change: Vec::new() };
        comparison.change = comparison.servers().into_iter().filter_map(Change::of).collect();
        comparison
    }

    /// Servers are paired by name, unless each side has only one: `old.jsonl` and `new.jsonl`.
    pub(super) fn servers(&self) -> Vec<Pair<'_, Account>> {
        match (&*self.before.servers, &*self.after.servers) {
            ([before], [after]) => vec![[Some(before), Some(after)]],
            (before, after) => pair([before, after], |account| &account.server),
        }
    }
}

impl Change {
    fn of(servers @ [before, after]: Pair<Account>) -> Option<Self> {
        let row = |rows @ [before, after]: Pair<Row>| {
            let Row { method, tool, .. } = after.or(before)?;
            let figures = difference(rows.map(|row| row.map(|row| &row.figures)));
            Some(Row { method: method.clone(), tool: tool.clone(), figures })
        };
        Some(Self {
            server: after.or(before)?.server.clone(),
            startup_ms: ms_difference(servers.map(|server| server?.startup_ms)),
            total: difference(servers.map(|server| server.map(|server| &server.total))),
            rows: rows(servers).into_iter().filter_map(row).collect(),
        })
    }
}

pub(super) fn rows(servers: Pair<'_, Account>) -> Vec<Pair<'_, Row>> {
    pair(servers.map(|server| server.map_or(&[][..], |server| &server.rows)), Row::key)
}

fn pair<'a, T, K: Ord>(sides: [&'a [T]; 2], key: impl Fn(&'a T) -> K) -> Vec<Pair<'a, T>> {
    let mut pairs = BTreeMap::<K, Pair<T>>::new();
    for (side, items) in sides.into_iter().enumerate() {
        for item in items {
            pairs.entry(key(item)).or_default()[side] = Some(item);
        }
    }
    pairs.into_values().collect()
}

fn difference(figures: Pair<Figures>) -> Figures {
    let [before, after] = figures.map(|figures| figures.cloned().unwrap_or_default());
    Figures {
        calls: after.calls - before.calls,
        errors: after.errors - before.errors,
        unanswered: after.unanswered - before.unanswered,
        p50_ms: ms_difference([before.p50_ms, after.p50_ms]),
        p95_ms: ms_difference([before.p95_ms, after.p95_ms]),
        p99_ms: ms_difference([before.p99_ms, after.p99_ms]),
        max_ms: ms_difference([before.max_ms, after.max_ms]),
        request_bytes: after.request_bytes - before.request_bytes,
        response_bytes: after.response_bytes - before.response_bytes,
        estimated_result_tokens: after.estimated_result_tokens - before.estimated_result_tokens,
        estimated_definition_tokens: after.estimated_definition_tokens - before.estimated_definition_tokens,
    }
}

fn ms_difference([before, after]: [Option<f64>; 2]) -> Option<f64> {
    Some(((after? - before?) * 1000.0).round() / 1000.0)
}
