//! Reads a cassette once, and works out which request caused each thing that the server said.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use mcpreel_cassettes::{
    Error, Event, Frame, Id, Kind, Line, Pending, Side, Store,
    json::{Json, Location, Step as PathStep},
    mcp,
    text::printable,
};

use super::{
    Context, Ending, Handshake, Queues, RecordedSession, Recording, Role, Source, Step, Subject, Tape,
    asks::{self, Ask},
    refusal::{is_last_resort, is_refusal, is_turned_away},
    start_of,
};
use crate::{
    Matching,
    key::Sketch,
    variables::{Selected, Variables, value_of},
};

pub(super) fn index(store: Store, length: u64, matching: Matching) -> Result<Tape, Error> {
    let variables = Variables::new(&matching, selected_values(&store, &matching)?);
    let mut builder = Builder::new(&matching, variables);
    let (mut numbers, mut sessions) = (HashMap::<Arc<str>, usize>::default(), Vec::<Session>::new());
    let mut current = 0;
    let torn = store.read_through(length, |line| {
        if sessions.get(current).is_none_or(|session| session.name != line.session) {
            current = *numbers.entry(line.session.clone()).or_insert(sessions.len());
            if current == sessions.len() {
                let is_wanted =
                    |wanted: &String| **wanted == *line.session || wanted.parse() == Ok(current + 1);
                let is_skipped = !matching.session.as_ref().is_none_or(is_wanted);
                sessions.push(Session {
                    name: line.session.clone(),
                    number: current as u32,
                    is_skipped,
                    ..<_>::default()
                });
            }
        }
        if !sessions[current].is_skipped {
            builder.add(&mut sessions[current], line);
        }
    })?;
    if let Some(wanted) = matching.session.as_ref()
        && sessions.iter().all(|session| session.is_skipped)
    {
        let names: Vec<_> = sessions.iter().take(20).map(|session| &*session.name).collect();
        let names = printable(&names.join(", ")).into_owned();
        let why = format!(
            "has no session `{wanted}`; give a number from 1 to {}, or one of: {names}",
            sessions.len()
        );
        return Err(Error::Refused { path: store.path().to_owned(), why });
    }
    let Builder { mut recordings, subjects, mut queues, variables, starts, .. } = builder;
    let mut starts = Vec::from_iter(starts);
    starts.sort_by_key(|(_, (number, _))| *number);
    let sessions: Vec<_> = sessions
        .into_iter()
        .map(|it| RecordedSession { handshake: it.handshake, start: it.start.unwrap_or(u32::MAX) })
        .collect();
    queues.split(&mut recordings, &sessions);
    Ok(Tape {
        store,
        length,
        matching,
        variables,
        recordings,
        subjects,
        sessions,
        starts: starts.into_iter().map(|(start, (_, session))| (start, session)).collect(),
        queues,
        torn,
        tools: <_>::default(),
        by_subject: <_>::default(),
        writes: <_>::default(),
        has_stateless_answer: <_>::default(),
        templates: <_>::default(),
        ends: <_>::default(),
    })
}

/// The recorded values that `--bind` points at.
fn selected_values(store: &Store, matching: &Matching) -> Result<HashMap<Vec<u8>, Selected>, Error> {
    let mut values = HashMap::default();
    if matching.bind.is_empty() {
        return Ok(values);
    }
    for line in store.reader() {
        let Line { number, event: Event::Message(Side::Client, frame), .. } = line? else { continue };
        for message in frame.messages() {
            let Some(json) = message.json() else { continue };
            let locations: Vec<_> = matching.bind.iter().flat_map(|path| path.select(json)).collect();
            for (location, value) in locations.iter().zip(Location::get_all(json, &locations)) {
                let (Some(value), Some(last)) = (value, location.0.last()) else { continue };
                let key = if let PathStep::Key(key) = last { key.clone() } else { String::new() };
                let scalar = Json::parse(&value).filter(|value| value.is_string() || value.is_number());
                if let Some(text) = scalar.map(value_of).filter(|text| !text.is_empty()) {
                    values.entry(text.into_owned()).or_insert(Selected { key, line: number as u32 });
                }
            }
        }
    }
    Ok(values)
}

/// What is going on in one recorded session. The numbers are indices of recordings.
#[derive(Default)]
struct Session {
    name: Arc<str>,
    number: u32,
    is_skipped: bool,
    start: Option<u32>,
    handshake: Handshake,
    pending: Pending<Waiting>,
    /// The requests that may be causing what the server says now.
    working: BTreeSet<u32>,
    /// The last one that may have caused what the server says while none is at work.
    latest: Option<u32>,
    exchanges: HashMap<u64, u32>,
    tokens: HashMap<Id, u32>,
    subscriptions: HashMap<Id, u32>,
    /// Each request of the server that waits: its recording and its number.
    asks: Pending<(u32, u32)>,
    /// Those that may yet prove to be another recording's.
    unsettled: Vec<Ask>,
}

/// A request that waits for its response.
struct Waiting {
    index: u32,
    digest: u128,
    /// Its progress token, if that ends with it.
    token: Option<Id>,
    has_number: bool,
}

struct Builder<'a> {
    matching: &'a Matching,
    variables: Variables,
    /// Each distinct start: its number, and the first session that had it.
    starts: HashMap<Vec<u8>, (u32, u32)>,
    /// By the session that others name their secrets as, the first of them.
    secret_groups: HashMap<Arc<str>, u32>,
    recordings: Vec<Recording>,
    subjects: Vec<Subject>,
    subject_numbers: HashMap<Subject, u32>,
    queues: Queues,
    /// How many requests the server has made.
    asked: u32,
}

impl<'a> Builder<'a> {
    fn new(matching: &'a Matching, variables: Variables) -> Self {
        Self {
            matching,
            variables,
            starts: HashMap::default(),
            secret_groups: HashMap::default(),
            recordings: Vec::new(),
            subjects: Vec::new(),
            subject_numbers: HashMap::default(),
            queues: Queues::default(),
            asked: 0,
        }
    }

    fn add(&mut self, session: &mut Session, line: &Line) {
        match &line.event {
            Event::Message(side, frame) if frame.kind() == Kind::Batch => {
                for (item, message) in frame.messages().enumerate() {
                    self.add_message(session, line, *side, &message, Source::new(line, item));
                }
            }
            Event::Message(side, frame) => {
                self.add_message(session, line, *side, frame, Source::new(line, 0))
            }
            Event::Start(header) => {
                let next = (self.starts.len() as u32, session.number);
                session.start = Some(self.starts.entry(start_of(header)).or_insert(next).0);
                let group = header.secrets_as.as_deref().map_or_else(|| session.name.clone(), Arc::from);
                let earliest = *self.secret_groups.entry(group).or_insert(session.number);
                self.variables.names.share(session.number, earliest);
            }
            Event::End(end) if end.died => {
                for &index in &session.working {
                    self.recordings[index as usize].ending = Ending::Died(Box::new(end.clone()));
                }
            }
            _ => {}
        }
    }

    fn add_message(
        &mut self,
        session: &mut Session,
        line: &Line,
        side: Side,
        message: &Frame,
        source: Source,
    ) {
        let step = |role| Step { source, ms: line.ms, role, quotes_id: false };
        if side == Side::Server && message.kind() != Kind::Response {
            self.variables.names.handle_answer(session.number, 0, message.bytes());
        }
        match (side, message.kind()) {
            (Side::Client, Kind::Request | Kind::Notification) => match message.cancels() {
                Some(id) => self.cancel(session, &id.into(), message.exchange),
                None => self.begin(session, line, message, source),
            },
            (Side::Client, Kind::Response) => {
                if let Some((index, asked)) = session.asks.close(message) {
                    self.push(index, step(Role::Reply(asked)));
                    if let Some(ask) = session.unsettled.iter_mut().find(|ask| ask.number == asked) {
                        ask.replied = Some(source.line);
                    }
                }
            }
            (Side::Server, Kind::Response) => self.answer(session, message, step(Role::Response)),
            (Side::Server, Kind::Request) => {
                if let Some(index) = self.cause(session, message) {
                    self.asked += 1;
                    session.asks.open(message, (index, self.asked));
                    self.push(index, step(Role::Ask(self.asked)));
                    if message.exchange.is_none() && session.working.len() > 1 && message.method() != "ping" {
                        let ask = Ask {
                            number: self.asked,
                            holder: index,
                            newest: index,
                            asked: source.line,
                            replied: None,
                        };
                        session.unsettled.push(ask);
                    }
                }
            }
            (Side::Server, Kind::Notification) => {
                let mut quotes_id = false;
                let mut owner_of = |id: Json, owners: &HashMap<Id, u32>| {
                    let (tried, owner) = Id::meant_by(id)
                        .enumerate()
                        .find_map(|(tried, id)| Some((tried, *owners.get(&id)?)))?;
                    quotes_id = tried > 0;
                    Some(owner)
                };
                let token = message.progress_of().map(|token| owner_of(token, &session.tokens));
                let subscription = message.meta(mcp::SUBSCRIPTION_ID).or(message.cancels());
                let subscription = subscription.and_then(|id| owner_of(id, &session.subscriptions));
                let (cause, role) = match (token, subscription) {
                    (Some(None), _) => return,
                    (Some(Some(owner)), _) if session.working.contains(&owner) => {
                        (Some(owner), Role::About(owner))
                    }
                    (_, Some(owner)) if message.method().ends_with("/acknowledged") => {
                        (Some(owner), Role::About(owner))
                    }
                    (Some(Some(owner)), _) | (_, Some(owner)) => {
                        (self.last_real_call(session), Role::About(owner))
                    }
                    (None, None) => (self.cause(session, message), Role::Notification),
                };
                if let Some(index) = cause {
                    self.push(index, Step { quotes_id, ..step(role) });
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, session: &mut Session, line: &Line, request: &Frame, source: Source) {
        let (index, method) = (self.recordings.len() as u32, request.method());
        if method == "initialize" {
            session.handshake = Handshake::of(request);
        }
        let is_listening = request.is_listening();
        let waits = is_listening || request.kind() == Kind::Notification;
        if waits {
            session.latest = Some(index);
        } else if !matches!(&*method, "ping" | "logging/setLevel") {
            // Another client may not share these habits, so nothing else may hang on them.
            session.working.insert(index);
        }
        session.subscriptions.extend(request.id().filter(|_| is_listening).map(|id| (id.into(), index)));
        session.exchanges.extend(request.exchange.filter(|_| !waits).map(|exchange| (exchange, index)));
        let token = request.meta("progressToken").map(Id::from);
        session.tokens.extend(token.clone().map(|token| (token, index)));
        // A task reports its progress long after the response that announced it.
        let token = token.filter(|_| request.param("task").is_none());

        let key = self.matching.key(request);
        self.recordings.push(Recording {
            request: source,
            session: session.number,
            subject: 0,
            previous: None,
            next: None,
            precedes: u32::MAX,
            context: Context::of(request, &session.handshake),
            sketch: Sketch::of(&key),
            ms: line.ms,
            steps: <_>::default(),
            ending: if waits { Ending::Waits } else { Ending::Lost },
            is_last_resort: false,
            needs_login: false,
        });
        self.recordings[index as usize].subject = self.subject(&method, request.tool().as_deref());
        self.variables.names.handle_request(session.number, &key);
        let digest = self.queues.add(&mut self.recordings, &key, &self.variables);
        let has_number = request.id().is_some_and(Json::is_number);
        session.pending.open(request, Waiting { index, digest, token, has_number });
    }

    fn subject(&mut self, method: &str, tool: Option<&str>) -> u32 {
        let previous = self.recordings.iter().nth_back(1).map(|recording| recording.subject);
        let is_same = |subject: &Subject| subject.method == method && subject.tool.as_deref() == tool;
        previous.filter(|&number| is_same(&self.subjects[number as usize])).unwrap_or_else(|| {
            let subject = Subject { method: method.to_owned(), tool: tool.map(str::to_owned) };
            *self.subject_numbers.entry(subject).or_insert_with_key(|subject| {
                self.subjects.push(subject.clone());
                self.subjects.len() as u32 - 1
            })
        })
    }

    /// Whatever came after a cancellation is left out: the client that cancels has stopped listening.
    fn cancel(&mut self, session: &mut Session, id: &Id, exchange: Option<u64>) {
        // Stateless HTTP clients share ids, but each cancels within its own exchange.
        let told = exchange.and_then(|exchange| session.exchanges.get(&exchange).copied());
        if let Some(index) = told.or_else(|| Some(session.pending.get_mut(id)?.index)) {
            self.recordings[index as usize].ending = Ending::Waits;
            session.working.remove(&index);
            session.tokens.retain(|_, owner| *owner != index);
            session.exchanges.retain(|_, owner| *owner != index);
            session.subscriptions.remove(id);
        }
    }

    fn answer(&mut self, session: &mut Session, response: &Frame, step: Step) {
        let Some(Waiting { index, digest, token, has_number }) = session.pending.close(response) else {
            return;
        };
        self.variables.names.handle_answer(session.number, digest, response.bytes());
        let step = Step { quotes_id: has_number && response.id().is_some_and(Json::is_string), ..step };
        let was_working = session.working.remove(&index);
        if was_working && !self.is_listing(index) {
            asks::settle(&mut session.unsettled, index, &mut self.recordings);
        }
        session.unsettled.retain(|ask| session.working.first().is_some_and(|&oldest| oldest <= ask.newest));
        if let Some(token) = token {
            session.tokens.remove(&token);
        }
        if let Some(exchange) = response.exchange {
            session.exchanges.remove(&exchange);
        }
        let is_subscribed = session.subscriptions.extract_if(|_, owner| *owner == index).count() > 0;
        if is_subscribed && response.error().is_none() {
            // A subscription ends when it ended, not as soon as it is made.
            let cause = self.last_real_call(session).unwrap_or(index);
            return self.push(cause, Step { role: Role::About(index), ..step });
        }
        let begun = self.recordings.len() as u32;
        let recording = &mut self.recordings[index as usize];
        if is_turned_away(response, recording.context) {
            // The step is never played. A miss tells what it was.
            recording.ending = Ending::Lost;
            recording.steps.push(step);
        } else if recording.ending == Ending::Lost || is_subscribed {
            recording.ending = if is_refusal(response) { Ending::Refused } else { Ending::Answered };
            recording.is_last_resort = is_last_resort(response);
            recording.needs_login = response.http.as_ref().is_some_and(|http| http.needs_login);
            // Only a client on HTTP can do something about it.
            if recording.needs_login && response.exchange.is_none() {
                recording.give_way();
            }
            recording.precedes = begun;
            recording.steps.push(step);
            if was_working && (session.latest.is_none() || !self.is_listing(index)) {
                session.latest = Some(index);
            }
        }
    }

    /// Over HTTP the stream tells. Over stdio nothing does, so the newest request at work is taken.
    fn cause(&self, session: &Session, message: &Frame) -> Option<u32> {
        let told = message.exchange.and_then(|exchange| session.exchanges.get(&exchange).copied());
        let is_its_own = message.kind() == Kind::Request || message.method() == "notifications/message";
        let newest = session.working.last().copied().filter(|_| is_its_own);
        told.or(newest).or_else(|| self.last_real_call(session))
    }

    /// Clients differ in when they list, so news of a change must not depend on a listing.
    fn last_real_call(&self, session: &Session) -> Option<u32> {
        let working = session.working.iter().rev().copied().find(|&index| !self.is_listing(index));
        working.or(session.latest).or(session.working.last().copied())
    }

    fn is_listing(&self, index: u32) -> bool {
        mcp::is_listing(&self.subjects[self.recordings[index as usize].subject as usize].method)
    }

    fn push(&mut self, index: u32, step: Step) {
        self.recordings[index as usize].steps.push(step);
    }
}
