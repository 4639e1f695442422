//! Puts live answers into a cassette. Every other byte stays, skipped calls included.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use mcpreel_cassettes::{
    Call, Event, Frame, Id, Kind, Pending, Side,
    json::{self, Edit, Json, Location},
};

use crate::drift::{Cassette, catalog};

/// A request's line and id: a batch has several on a line.
type Place = (usize, Option<Id>);

#[derive(Default)]
pub(super) struct Update {
    answers: HashMap<Place, Frame>,
    /// A listing becomes one page, and its later pages go.
    listings: HashMap<Place, Option<Frame>>,
    /// The sessions that have not been shown to be true as a whole.
    stale: HashSet<Arc<str>>,
    unmendable: BTreeMap<usize, &'static str>,
}

fn place(line: usize, request: &Frame) -> Place {
    (line, request.id().map(Id::from))
}

impl Update {
    pub(super) fn answer(&mut self, call: &Call, answer: &Frame) {
        self.answers.insert(place(call.line, &call.request), answer.clone());
    }

    pub(super) fn capabilities(&mut self, cassette: &Cassette, live: &Frame) {
        let Some(capabilities) = live.result().and_then(|result| result.get("capabilities")) else { return };
        for (call, recorded) in cassette.openings() {
            let location = Location::of(&["result", "capabilities"]);
            self.answer(&cassette.call(call), &recorded.edit(&location, Edit::Set(capabilities.bytes())));
        }
    }

    pub(super) fn listing(&mut self, call: &Call, kind: catalog::Kind, pages: &[Frame]) {
        self.listings.insert(place(call.line, &call.request), Some(catalog::joined(pages, kind.list)));
    }

    pub(super) fn later_page(&mut self, call: &Call) {
        self.listings.insert(place(call.line, &call.request), None);
    }

    pub(super) fn discard_live_listings(&mut self) {
        self.listings.clear();
    }

    pub(super) fn mark_stale(&mut self, call: &Call) {
        // A call that had no answer has none that could age.
        self.stale.extend(call.response.as_ref().map(|_| call.session.clone()));
    }

    /// The call has drifted, and its live answer is not one to keep.
    pub(super) fn cannot_mend(&mut self, call: &Call, why: &'static str) {
        self.mark_stale(call);
        self.unmendable.entry(call.line).or_insert(why);
    }

    pub(super) fn unmendable(&self) -> BTreeMap<usize, &'static str> {
        self.unmendable.clone()
    }

    pub(super) fn apply(self, cassette: &Cassette, bytes: &[u8], now: Timestamp) -> Option<Vec<u8>> {
        let mendable = self.answers.into_iter().filter(|((line, _), _)| !self.unmendable.contains_key(line));
        let mut changed: HashMap<_, _> =
            mendable.map(|(place, answer)| (place, Some(answer))).chain(self.listings).collect();
        let (mut edits, mut pending) = (Vec::new(), HashMap::<_, Pending<_>>::new());
        for line in cassette.lines() {
            let span = line.span.start as usize..line.span.end as usize;
            let text = &bytes[span.clone()];
            let (side, frame) = match &line.event {
                Event::Message(side, frame) => (*side, frame),
                Event::Start(_) if !self.stale.contains(&line.session) => {
                    let started = json::quote(format!("{now:.3}"));
                    let header = Json::parse(text)
                        .and_then(|header| Location::of(&["started"]).edit(header, Edit::Set(&started)));
                    edits.extend(header.map(|header| (span, header)));
                    continue;
                }
                _ => continue,
            };
            let pending = pending.entry(line.session.clone()).or_default();
            for message in frame.messages() {
                let change = match (side, message.kind()) {
                    (Side::Client, Kind::Request) => {
                        let change = changed.remove(&place(line.number, &message));
                        pending.open(&message, change.clone());
                        change.filter(Option::is_none)
                    }
                    (Side::Server, Kind::Response) => pending.close(&message).flatten(),
                    _ => None,
                };
                match (change, message.body()) {
                    (Some(Some(answer)), old) => {
                        let new = answer.with_id(message.id().unwrap_or(Json::NULL)).compact().to_vec();
                        let at = text.windows(old.len()).position(|window| *window == old);
                        edits.extend(at.map(|at| (span.start + at..span.start + at + old.len(), new)));
                    }
                    (Some(None), _) if frame.kind() != Kind::Batch => {
                        let rest = bytes[span.end..].iter().take_while(|byte| byte.is_ascii_whitespace());
                        edits.push((span.start..span.end + rest.count(), Vec::new()));
                    }
                    _ => {}
                }
            }
        }
        (!edits.is_empty()).then(|| json::splice(bytes, edits))
    }
}
