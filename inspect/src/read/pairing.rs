//! Turns the lines of one cassette, or of one trail, into entries.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;
use mcpreel_cassettes::{Event, Frame, Header, Kind, Line, Pending, Repeat, Side};

use super::{Call, Entry, Place, Session, Source, Status, What, entry::Order};

pub(super) struct Pairing {
    source: Source,
    pub(super) number: usize,
    keeps_requests: bool,
    sessions: HashMap<Arc<str>, Open>,
    begun: usize,
    /// The calls that have had no outcome, each with its status if no answer comes.
    waiting: BTreeMap<Order, (Arc<Session>, Arc<Call>, Status)>,
    /// The first of the segments that have been read without a gap.
    pub(super) first_segment: u64,
    pub(super) ready: VecDeque<Entry>,
}

/// A session that has not ended.
struct Open {
    session: Arc<Session>,
    /// The requests of the client and of the server.
    pending: [Pending<Arc<Call>>; 2],
    /// Its start has been read, and no response of its server.
    is_starting: bool,
    ms: f64,
}

impl Pairing {
    pub(super) fn new(source: Source, number: usize, keeps_requests: bool) -> Self {
        let (sessions, waiting, ready) = Default::default();
        Self { source, number, keeps_requests, sessions, begun: 0, waiting, first_segment: 1, ready }
    }

    /// Returns the line's time, if it has one.
    pub(super) fn take(&mut self, line: Line, segment: u64) -> Option<Timestamp> {
        let Line { number, span, checksum, session: id, ms, event, repeat } = line;
        match (repeat, &event) {
            (Some(Repeat::Header), _) if self.sessions.contains_key(&id) => return None,
            (Some(Repeat::Request(asked_in)), _) if asked_in >= self.first_segment => return None,
            (Some(Repeat::Handshake), Event::Message(_, message)) => {
                self.sessions.get(&id)?.session.note_revision(message);
                return None;
            }
            (_, Event::Start(_)) => self.end(&id),
            _ => {}
        }
        let open = self.sessions.entry(id.clone()).or_insert_with(|| {
            let header =
                if let Event::Start(header) = &event { Header::clone(header) } else { Header::default() };
            let server = header.name.clone().unwrap_or_else(|| self.source.name.clone());
            self.begun += 1;
            let (id, revision) = (id.clone(), OnceLock::new());
            let session =
                Arc::new(Session { id, number: self.begun, server, source: self.number, header, revision });
            Open { session, pending: Default::default(), is_starting: repeat.is_none(), ms }
        });
        open.ms = ms;
        let (session, place) =
            (open.session.clone(), Place { segment, line: number, span, checksum, item: 0 });
        let time = session.time(ms);
        let what = match event {
            Event::Message(side, frame) => {
                for (item, message) in frame.messages().enumerate() {
                    let place = Place { item, ..place.clone() };
                    let what = self.pair(&id, side, message, &place)?;
                    self.ready.push_back(Entry { session: session.clone(), place, ms, what });
                }
                return time;
            }
            Event::Start(_) => What::Start { continues: repeat.is_some() },
            Event::Stderr(text) => What::Stderr(text),
            Event::Fault(note) => What::Fault(note),
            Event::End(end) => {
                self.end(&id);
                What::End(end)
            }
        };
        self.ready.push_back(Entry { session, place, ms, what });
        time
    }

    fn pair(&mut self, session: &str, side: Side, message: Frame, place: &Place) -> Option<What> {
        let open = self.sessions.get_mut(session)?;
        if message.kind() == Kind::Request {
            let call = Arc::new(Call {
                side,
                place: place.clone(),
                ms: open.ms,
                id: message.id().map(|id| id.to_string()).unwrap_or_default(),
                method: message.method().into_owned(),
                tool: message.tool().map(Into::into),
                title: message.title(),
                bytes: message.bytes().len(),
                is_early: open.is_starting,
                request: self.keeps_requests.then(|| message.detached()),
            });
            open.pending[side as usize].open(&message, call.clone());
            self.waiting.insert(place.order(), (open.session.clone(), call.clone(), Status::Unanswered));
            return Some(What::Request(call, message));
        }
        if message.kind() == Kind::Response
            && let Some(call) = open.pending[side.other() as usize].close(&message)
        {
            self.waiting.remove(&call.place.order());
            open.is_starting &= side == Side::Client;
            if call.method == "initialize" {
                open.session.note_revision(&message);
            }
            let status = if message.is_error(&self.source.error_when) { Status::Error } else { Status::Ok };
            return Some(What::Outcome(call, status, Some(message)));
        }
        if let Some(id) = message.cancels()
            && let Some(call) = open.pending[side as usize].get_mut(&id.into())
            && let Some((.., status)) = self.waiting.get_mut(&call.place.order())
        {
            *status = Status::Cancelled;
        }
        Some(What::Message(side, message))
    }

    /// The segment and the time of the first request that has had no outcome.
    pub(super) fn oldest_waiting(&self) -> Option<(u64, Option<Timestamp>)> {
        self.waiting.values().next().map(|(session, call, _)| (call.place.segment, session.time(call.ms)))
    }

    /// Gives an outcome to the calls from before `time`. One that is answered after all gets a second.
    pub(super) fn give_up_before(&mut self, time: Timestamp) {
        while self.oldest_waiting().is_some_and(|(_, asked)| asked.is_some_and(|asked| asked < time))
            && let Some((_, (session, call, status))) = self.waiting.pop_first()
        {
            self.ready.push_back(unanswered(session, call.ms, call, status));
        }
    }

    fn end(&mut self, session: &str) {
        let Some(mut open) = self.sessions.remove(session) else { return };
        let mut places: Vec<_> =
            open.pending.iter_mut().flat_map(Pending::drain).map(|call| call.place.order()).collect();
        places.sort_unstable();
        for (session, call, status) in places.iter().filter_map(|place| self.waiting.remove(place)) {
            self.ready.push_back(unanswered(session, open.ms, call, status));
        }
    }

    /// No more will be read. `status` is for the calls that wait and were not cancelled.
    pub(super) fn finish(&mut self, status: Status) {
        for (session, call, own) in std::mem::take(&mut self.waiting).into_values() {
            let ms = self.sessions.get(&session.id).map_or(call.ms, |open| open.ms);
            self.ready.push_back(unanswered(
                session,
                ms,
                call,
                if own == Status::Cancelled { own } else { status },
            ));
        }
        self.sessions.clear();
    }
}

fn unanswered(session: Arc<Session>, ms: f64, call: Arc<Call>, status: Status) -> Entry {
    Entry { session, place: call.place.clone(), ms, what: What::Outcome(call, status, None) }
}
