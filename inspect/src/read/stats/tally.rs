//! Adds up entries as they pass. Of each call only its duration is kept.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcpreel_cassettes::{Frame, Side, mcp};

use super::{Account, Figures, Row, Share, Stats, tokens};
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
    callers: BTreeMap<String, Sum>,
    tests: BTreeMap<String, Sum>,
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
        if call.is_early && response.is_some() {
            startup.get_or_insert(entry.ms);
        }
        if mcp::is_housekeeping(&call.method) {
            return;
        }
        let sum = server.sums.entry((call.method.clone(), call.tool.clone())).or_default();
        let own = Sum::figures(call, *status, response.as_ref());
        let duration = response.as_ref().map(|_| call.until(entry.ms));
        let caller =
            session.header.caller.as_ref().map(|caller| server.callers.entry(caller.title()).or_default());
        let test = session.header.test.clone().map(|test| server.tests.entry(test).or_default());
        for sum in [Some(sum), caller, test].into_iter().flatten() {
            sum.add(&own, duration.as_slice());
        }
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
            total.add(&sum.figures, &sum.durations);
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
            callers: shares(self.callers),
            tests: shares(self.tests),
        }
    }
}

fn shares(sums: BTreeMap<String, Sum>) -> Vec<Share> {
    let mut shares: Vec<_> =
        sums.into_iter().map(|(name, sum)| Share { name, figures: sum.finish() }).collect();
    shares.sort_by_key(|share| -share.figures.calls);
    shares
}

impl Sum {
    /// Those of one call.
    fn figures(call: &Call, status: Status, response: Option<&Frame>) -> Figures {
        let tokens =
            |it: &Frame| it.error().map(tokens::of_error).or_else(|| it.result().map(tokens::of_result));
        Figures {
            calls: 1,
            errors: (status == Status::Error).into(),
            unanswered: response.is_none().into(),
            request_bytes: call.bytes as i64,
            response_bytes: response.map_or(0, |response| response.bytes().len() as i64),
            estimated_result_tokens: response.and_then(tokens).unwrap_or(0),
            ..Figures::default()
        }
    }

    fn add(&mut self, its: &Figures, durations: &[f64]) {
        let own = &mut self.figures;
        own.calls += its.calls;
        own.errors += its.errors;
        own.unanswered += its.unanswered;
        own.request_bytes += its.request_bytes;
        own.response_bytes += its.response_bytes;
        own.estimated_result_tokens += its.estimated_result_tokens;
        own.estimated_definition_tokens += its.estimated_definition_tokens;
        self.durations.extend(durations);
    }

    fn finish(mut self) -> Figures {
        self.durations.sort_by(f64::total_cmp);
        let [p50_ms, p95_ms, p99_ms, max_ms] =
            [50, 95, 99, 100].map(|rank| percentile(&self.durations, rank));
        Figures { p50_ms, p95_ms, p99_ms, max_ms, ..self.figures }
    }
}
