//! Adds up entries as they pass. Of each call only its duration is kept.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcpreel_cassettes::{Frame, Side, mcp};

use super::{Account, Figures, Row, Stats, tokens};
use crate::{
    percentile,
    read::{Call, Entry, Status, What},
};

#[derive(Default)]
pub struct Tally {
    servers: BTreeMap<String, ServerTally>,
}

#[derive(Default)]
struct ServerTally {
    /// When the server first responded, by source and session.
    startups: HashMap<(usize, Arc<str>), Option<f64>>,
    /// By method and tool.
    sums: HashMap<(String, Option<String>), Sum>,
    /// The tokens of each tool's latest definition.
    definitions: HashMap<String, i64>,
}

#[derive(Default)]
struct Sum {
    figures: Figures,
    durations: Vec<f64>,
}

impl Tally {
    pub fn take(&mut self, entry: &Entry) {
        let session = &entry.session;
        let server = self.servers.entry(session.server.clone()).or_default();
        let startup = server.startups.entry((session.source, session.id.clone())).or_default();
        let What::Outcome(call, status, response) = &entry.what else { return };
        if call.side == Side::Server {
            return;
        }
        *startup = startup.or(response.as_ref().map(|_| entry.ms));
        if mcp::is_housekeeping(&call.method) {
            return;
        }
        let sum = server.sums.entry((call.method.clone(), call.tool.clone())).or_default();
        sum.add(call, *status, response.as_ref(), entry.ms);
        for (name, tool) in
            response.iter().filter(|_| call.method == "tools/list").flat_map(Frame::listed_tools)
        {
            server.definitions.insert(name.into(), tokens::of_definition(tool));
        }
    }

    pub fn finish(self) -> Stats {
        Stats { servers: self.servers.into_iter().map(|(name, server)| server.finish(name)).collect() }
    }
}

impl ServerTally {
    fn finish(mut self, name: String) -> Account {
        let listed_tools = self.definitions.len();
        for (tool, tokens) in self.definitions {
            let sum = self.sums.entry(("tools/call".into(), Some(tool))).or_default();
            sum.figures.estimated_definition_tokens = tokens;
        }
        let mut total = Sum::default();
        for sum in self.sums.values() {
            total.absorb(sum);
        }
        let row = |((method, tool), sum): (_, Sum)| Row { method, tool, figures: sum.finish() };
        let mut rows: Vec<_> = self.sums.into_iter().map(row).collect();
        rows.sort_by(|a, b| a.key().cmp(&b.key()));
        let sessions = self.startups.len();
        let mut startups: Vec<_> = self.startups.into_values().flatten().collect();
        startups.sort_by(f64::total_cmp);
        Account {
            server: name,
            sessions,
            startup_ms: percentile(&startups, 50),
            listed_tools,
            total: total.finish(),
            rows,
        }
    }
}

impl Sum {
    fn add(&mut self, call: &Call, status: Status, response: Option<&Frame>, ms: f64) {
        let figures = &mut self.figures;
        figures.calls += 1;
        figures.errors += i64::from(status == Status::Error);
        figures.request_bytes += call.bytes as i64;
        let Some(response) = response else { return figures.unanswered += 1 };
        figures.response_bytes += response.bytes().len() as i64;
        let tokens =
            response.error().map(tokens::of_error).or_else(|| response.result().map(tokens::of_result));
        figures.estimated_result_tokens += tokens.unwrap_or(0);
        self.durations.push(call.until(ms));
    }

    fn absorb(&mut self, other: &Self) {
        let (own, its) = (&mut self.figures, &other.figures);
        own.calls += its.calls;
        own.errors += its.errors;
        own.unanswered += its.unanswered;
        own.request_bytes += its.request_bytes;
        own.response_bytes += its.response_bytes;
        own.estimated_result_tokens += its.estimated_result_tokens;
        own.estimated_definition_tokens += its.estimated_definition_tokens;
        self.durations.extend(&other.durations);
    }

    fn finish(mut self) -> Figures {
        self.durations.sort_by(f64::total_cmp);
        let [p50_ms, p95_ms, p99_ms, max_ms] =
            [50, 95, 99, 100].map(|rank| percentile(&self.durations, rank));
        Figures { p50_ms, p95_ms, p99_ms, max_ms, ..self.figures }
    }
}
