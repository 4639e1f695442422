//! Stubs: answers that the user wrote, which come ahead of any recording. `docs/stubs.md` is the manual.

mod answer;
mod check;
mod evidence;
mod index;
mod listing;
mod shape;
mod syntax;
mod template;

use std::fmt;

pub(crate) use answer::Answer;
pub use check::{Compile, Finding, Flaw, Served, Validator, check_stubs};
pub use evidence::Evidence;
pub(crate) use index::{Stubs, Uses};
pub use listing::Listing;
use mcpreel_cassettes::{Frame, json::Json, mcp, text::printable};
pub use syntax::WrittenStub;
use wildmatch::WildMatch;

#[derive(Debug)]
pub struct Stub {
    /// Its tool or method, and where it was written. It is also its key in reports and counters.
    name: String,
    written: WrittenStub,
    /// Of its tool if it has one, else of its method.
    glob: WildMatch,
    /// The JSON of the arguments that a request must have.
    arguments: Option<Vec<u8>>,
    /// Never empty. The last one repeats.
    answers: Vec<Answer>,
}

impl Stub {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn written(&self) -> &WrittenStub {
        &self.written
    }

    /// Whether its `server` admits this name.
    pub fn is_for(&self, server: &str) -> bool {
        self.written.server.as_ref().is_none_or(|glob| crate::fits_glob(glob, server))
    }

    fn subject(&self) -> &str {
        self.written.tool.as_ref().or(self.written.method.as_ref()).map_or("", |subject| subject)
    }

    /// Its tool or method up to the first wildcard.
    fn fixed_start(&self) -> &str {
        self.subject().split(['*', '?']).next().unwrap_or_default()
    }

    fn has_wildcard(&self) -> bool {
        self.fixed_start() != self.subject()
    }

    /// The one tool that it names.
    pub(crate) fn tool(&self) -> Option<&str> {
        self.written.tool.as_deref().filter(|_| !self.has_wildcard())
    }

    pub(crate) fn method(&self) -> &str {
        self.written.method.as_deref().unwrap_or("tools/call")
    }

    /// Whether its tool or method is this one. No wildcard takes the handshake.
    pub(crate) fn is_about(&self, method: &str, tool: Option<&str>) -> bool {
        match self.written.tool {
            Some(_) => tool.is_some_and(|tool| self.glob.matches(tool)),
            None => self.glob.matches(method) && !(self.has_wildcard() && mcp::is_housekeeping(method)),
        }
    }

    /// `uses` counts the requests that it has answered before.
    fn is_spent(&self, uses: u64) -> bool {
        self.written.times.is_some_and(|times| uses >= times.get())
    }

    fn fits(&self, request: &Frame) -> bool {
        let when = self.written.when.as_ref();
        let given = request.param("arguments").filter(|given| *given != Json::NULL).or(Json::parse(b"{}"));
        self.is_about(&request.method(), request.tool().as_deref())
            && self.wanted_arguments().zip(given).is_none_or(|(wanted, given)| is_within(wanted, given))
            && when.zip(request.json()).is_none_or(|(path, json)| !path.select(json).is_empty())
    }

    fn wanted_arguments(&self) -> Option<Json<'_>> {
        self.arguments.as_deref().and_then(Json::parse)
    }

    pub(crate) fn answer(&self, uses: u64) -> &Answer {
        &self.answers[uses.min(self.answers.len() as u64 - 1) as usize]
    }
}

/// An object may have more members than are wanted, at any depth. An array may not have more items.
fn is_within(wanted: Json, given: Json) -> bool {
    if wanted.is_object() {
        let has = |(key, value): (Json, Json)| {
            given.get(&key.plain_string()).is_some_and(|own| is_within(value, own))
        };
        given.is_object() && wanted.members().all(has)
    } else if wanted.is_array() {
        given.is_array()
            && wanted.items().count() == given.items().count()
            && wanted.items().zip(given.items()).all(|(wanted, given)| is_within(wanted, given))
    } else {
        wanted.canonical() == given.canonical()
    }
}

impl fmt::Display for Stub {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the stub for {}", printable(&self.name))
    }
}

/// Why a run fails in which the stub of this name was not used.
pub fn never_used(stub: &str) -> String {
    format!(
        "the stub for {} was never used; check its selectors, and that no earlier stub takes its calls",
        printable(stub)
    )
}
