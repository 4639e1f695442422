//! Turns the lines of one cassette into entries.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use mcpreel_cassettes::{Event, Frame, Header, Kind, Line, Pending, Side};

use super::{Call, Entry, Place, Session, Source, Status, What, gist};

pub(super) struct Pairing {
    source: Source,
    number: usize,
    sessions: HashMap<Arc<str>, Open>,
    begun: usize,
    pub(super) ready: VecDeque<Entry>,
}

/// A session that has not ended.
struct Open {
    session: Arc<Session>,
    /// The requests of the client and of the server, each with its status if no answer comes.
    pending: [Pending<(Arc<Call>, Status)>; 2],
    ms: f64,
}

impl Pairing {
    pub(super) fn new(source: Source, number: usize) -> Self {
        Self { source, number, sessions: HashMap::new(), begun: 0, ready: VecDeque::new() }
    }

    pub(super) fn take(&mut self, line: Line) {
        let Line { number, span, session: id, ms, event, .. } = line;
        let header = if let Event::Start(header) = &event { Some(header) } else { None };
        if header.is_some()
            && let Some(mut earlier) = self.sessions.remove(&id)
        {
            self.ready.extend(earlier.give_up());
        }
        let open = self.sessions.entry(id.clone()).or_insert_with(|| {
            let header = header.map_or_else(Header::default, |header| Header::clone(header));
            let server = header.name.clone().unwrap_or_else(|| self.source.name.clone());
            self.begun += 1;
            let session =
                Arc::new(Session { id: id.clone(), number: self.begun, server, source: self.number, header });
            Open { session, pending: Default::default(), ms }
        });
        open.ms = ms;
        let (session, place) = (open.session.clone(), Place { line: number, span, item: 0 });
        let what = match event {
            Event::Message(side, frame) => {
                for (item, message) in frame.messages().enumerate() {
                    let place = Place { item, ..place.clone() };
                    let what = open.pair(side, message, &place, &self.source);
                    self.ready.push_back(Entry { session: session.clone(), place, ms, what });
                }
                return;
            }
            Event::Start(_) => What::Start,
            Event::Stderr(text) => What::Stderr(text),
            Event::Fault(note) => What::Fault(note),
            Event::End(end) => {
                self.ready.extend(open.give_up());
                self.sessions.remove(&id);
                What::End(end)
            }
        };
        self.ready.push_back(Entry { session, place, ms, what });
    }

    /// The cassette has ended, so no more answers will come.
    pub(super) fn finish(&mut self) {
        let mut unanswered: Vec<_> = self.sessions.drain().flat_map(|(_, mut open)| open.give_up()).collect();
        unanswered.sort_by_key(|entry| entry.place.line);
        self.ready.extend(unanswered);
    }
}

impl Open {
    fn pair(&mut self, side: Side, message: Frame, place: &Place, source: &Source) -> What {
        if message.kind() == Kind::Request {
            let call = Arc::new(Call {
                side,
                place: place.clone(),
                ms: self.ms,
                id: message.id().map(|id| id.to_string()).unwrap_or_default(),
                method: message.method().into_owned(),
                tool: message.tool().map(Into::into),
                title: message.title(),
                gist: gist::of(&message),
                bytes: message.bytes().len(),
            });
            self.pending[side as usize].open(&message, (call.clone(), Status::Unanswered));
            return What::Request(call, message);
        }
        if message.kind() == Kind::Response
            && let Some((call, _)) = self.pending[side.other() as usize].close(&message)
        {
            let status = if message.is_error(&source.error_when) { Status::Error } else { Status::Ok };
            return What::Outcome(call, status, Some(message));
        }
        if let Some(id) = message.cancels()
            && let Some((_, status)) = self.pending[side as usize].get_mut(&id.into())
        {
            *status = Status::Cancelled;
        }
        What::Message(side, message)
    }

    fn give_up(&mut self) -> Vec<Entry> {
        let mut calls: Vec<_> = self.pending.iter_mut().flat_map(Pending::drain).collect();
        calls.sort_by_key(|(call, _)| (call.place.line, call.place.item));
        let outcome = |(call, status): (Arc<Call>, Status)| Entry {
            session: self.session.clone(),
            place: call.place.clone(),
            ms: self.ms,
            what: What::Outcome(call, status, None),
        };
        calls.into_iter().map(outcome).collect()
    }
}
