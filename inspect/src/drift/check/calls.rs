//! What checking and drafting a contract both ask of a cassette's calls.

use std::collections::{BTreeSet, HashSet};

use mcpreel_cassettes::{Frame, Period, Selector, json::Json};
use serde_json::Value;

use crate::drift::{Cassette, Entry, catalog::Catalog};

/// The tools that the server has: those that it lists, and those that it answered for.
pub(super) fn tools_seen(
    catalog: &Catalog,
    cassette: &Cassette,
    error_when: &[Selector],
) -> BTreeSet<String> {
    let mut seen: BTreeSet<_> =
        catalog.tools().into_iter().flat_map(|listing| listing.items.keys().cloned()).collect();
    for entry in cassette.client_entries() {
        if let Some(tool) = entry.tool().filter(|tool| !seen.contains(*tool))
            && final_result(&cassette.response(entry), error_when).is_some()
        {
            seen.insert(tool.to_owned());
        }
    }
    seen
}

/// The result of a call that succeeded, and is neither a question nor a task.
pub(super) fn final_result<'a>(response: &'a Option<Frame>, error_when: &[Selector]) -> Option<Json<'a>> {
    let result = response.as_ref().filter(|response| !response.is_error(error_when))?.result()?;
    let is_final = mcpreel_cassettes::mcp::is_complete(result) && result.get("task").is_none();
    is_final.then_some(result)
}

pub(super) fn calls_of<'a>(tool: &str, cassette: &'a Cassette) -> Vec<&'a Entry> {
    cassette.client_entries().filter(|entry| entry.tool() == Some(tool)).collect()
}

/// A call that goes on after a question is still one call.
pub(super) fn times_called(cassette: &Cassette, calls: &[&Entry]) -> usize {
    let goes_on =
        |request: Frame| ["inputResponses", "requestState"].iter().any(|key| request.param(key).is_some());
    calls.iter().filter(|call| !goes_on(cassette.request(call))).count()
}

/// The index of the first text block, and the JSON that it holds, or else its text.
pub(super) fn json_text(result: Json) -> (usize, Option<Value>) {
    let blocks = result.get("content").into_iter().flat_map(Json::items).enumerate();
    let Some((index, text)) = blocks.filter_map(|(index, block)| Some((index, block.get("text")?))).next()
    else {
        return (0, None);
    };
    (index, Some(Json::parse_embedded(&text.plain()).unwrap_or(text).to_value()))
}

/// The longest that a session's first request waited, and its line.
pub(super) fn startup(cassette: &Cassette) -> Option<(Period, usize)> {
    let mut sessions = HashSet::new();
    let firsts =
        cassette.client_entries().filter(|call| call.duration().is_some() && sessions.insert(&call.session));
    firsts.map(|call| (Period::from_ms(call.ms + call.duration().unwrap_or(0.0)), call.line)).max()
}

pub(super) fn percentile(calls: &[&Entry], percent: usize) -> Option<Period> {
    let mut times: Vec<_> = calls.iter().filter_map(|call| call.duration().map(Period::from_ms)).collect();
    times.sort();
    crate::percentile(&times, percent)
}
