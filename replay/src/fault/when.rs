//! Which requests a fault hits.

use mcpreel_cassettes::{Frame, Selector, mcp};
use wildmatch::WildMatch;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Fault;
use crate::{Entry, Ledger, Match};

#[derive(Clone, Debug, Default)]
pub(super) struct When {
    pub(super) server: Option<WildMatch>,
    pub(super) method: Option<WildMatch>,
    pub(super) tool: Option<WildMatch>,
    pub(super) condition: Option<Selector>,
    pub(super) line: Option<u32>,
    /// The digest of a recorded request, which stands for its line in any cassette that has it.
    pub(super) recording: Option<String>,
    pub(super) stub: Option<WildMatch>,
    pub(super) nth: Option<u64>,
    pub(super) first: Option<u64>,
    pub(super) every: Option<u64>,
    pub(super) probability: Option<f64>,
}

/// The random numbers of one request under one fault.
#[derive(Clone, Copy)]
pub(super) struct Random(u64);

impl Random {
    /// A number from 0 up to 1. Each `purpose` gets its own.
    pub(super) fn draw(self, purpose: &str) -> f64 {
        (xxh3_64_with_seed(purpose.as_bytes(), self.0) >> 11) as f64 / (1u64 << 53) as f64
    }
}

impl Fault {
    pub(super) fn selects(&self, request: &Frame, matched: &Match) -> bool {
        let When { method, tool, condition, .. } = &self.when;
        let (own_method, own_tool) = (request.method(), request.tool());
        !self.hits_start()
            && self.when.recording.is_none()
            && (own_tool.is_some() || !self.needs_tool())
            // A message on a WebSocket has no status.
            && (request.http.is_some() || !self.needs_http())
            && self.when.line.is_none_or(|wanted| matched.line == Some(wanted))
 && self.when.stub.as_ref().is_none_or(|glob| matched.stub.as_ref().is_some_and(|stub| glob.matches(stub.name())))
            && method
                .as_ref()
                .map_or(self.when.line.is_some() || !mcp::is_housekeeping(&own_method), |glob| {
                    glob.matches(&own_method)
                })
            && tool.as_ref().is_none_or(|glob| own_tool.is_some_and(|tool| glob.matches(&tool)))
            && condition
                .as_ref()
                .is_none_or(|path| request.json().is_some_and(|json| !path.select(json).is_empty()))
    }

    /// Counts a selected request, and says whether this is one to hit. That depends on the seed,
    /// on the request and on how often that has come, but on no other request.
    pub(super) fn count(&self, key: &[u8], seed: u64, ledger: &mut Ledger) -> Option<Random> {
        let When { nth, first, every, probability, .. } = self.when;
        // Only a random fault tells requests apart, and without one a long run need not remember them.
        let request = if self.is_random() { xxh3_64(key) } else { 0 };
        ledger.enter(Entry::Selected { fault: self.spec.clone(), request });
        let counts = &ledger.counts[&self.spec];
        let salt = [seed, request, counts.by_request[&request]].map(u64::to_le_bytes).concat();
        let random = Random(xxh3_64_with_seed(self.spec.as_bytes(), xxh3_64(&salt)));
        let is_hit = nth.is_none_or(|nth| counts.all == nth)
            && first.is_none_or(|first| counts.all <= first)
            && every.is_none_or(|every| counts.all.is_multiple_of(every))
            && probability.is_none_or(|probability| random.draw("hit") < probability);
        is_hit.then_some(random)
    }
}
