//! The index of a cassette: which requests it has, and where their answers lie in the file.

mod asks;
mod build;
mod context;
mod ends;
mod queues;
mod refusal;
mod template;

use std::{
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

pub(crate) use context::{Context, Handshake};
use ends::Ends;
use foldhash::{HashMap, HashSet};
use mcpreel_cassettes::{
    End, Error, Frame, Header, Kind, Line, Store, Torn,
    json::{self, Json},
    lock, mcp,
};
pub(crate) use queues::Queue;
use queues::Queues;
use smallvec::SmallVec;
pub(crate) use template::Template;

use crate::{
    Matching,
    key::{Sketch, digest},
    ledger::RecordingSet,
    variables::{Bindings, Hole, Place, Variables},
};

pub struct Tape {
    store: Store,
    /// How many bytes of the cassette count.
    pub(crate) length: u64,
    pub(crate) matching: Matching,
    pub(crate) variables: Variables,
    /// In the order of their requests. Everything else refers to them by index.
    pub(crate) recordings: Vec<Recording>,
    pub(crate) subjects: Vec<Subject>,
    pub(crate) sessions: Vec<RecordedSession>,
    /// Each way in which a recorded server was started or reached, with the first session that had it.
    starts: Vec<(Vec<u8>, u32)>,
    queues: Queues,
    torn: Vec<Torn>,
    // The rest is worked out when it is first needed.
    tools: OnceLock<Tools>,
    by_subject: OnceLock<Vec<Vec<u32>>>,
    writes: OnceLock<RecordingSet>,
    has_stateless_answer: OnceLock<bool>,
    /// By a queue's first recording.
    templates: Mutex<HashMap<u32, Option<Arc<Template>>>>,
    ends: Mutex<HashMap<u32, Arc<Ends>>>,
}

/// Which of a tape's sessions began as a client's server would now. Their recordings come first.
#[derive(Clone, Default)]
pub struct OwnStarts(Arc<[bool]>);

/// The arguments or the URL, as JSON. The program is left out, since its path differs between machines.
fn start_of(header: &Header) -> Vec<u8> {
    json::array(header.command.iter().skip(1).chain(&header.url).map(json::quote))
}

pub(crate) struct RecordedSession {
    pub(crate) handshake: Handshake,
    /// Its place in [`Tape::starts`].
    start: u32,
}

/// A request or a notification of the client, and all that it caused.
pub(crate) struct Recording {
    pub(crate) request: Source,
    pub(crate) session: u32,
    pub(crate) subject: u32,
    /// The neighbours in its queue.
    pub(crate) previous: Option<u32>,
    pub(crate) next: Option<u32>,
    /// Recordings from this index on began after this one was answered.
    pub(crate) precedes: u32,
    pub(crate) context: Context,
    pub(crate) sketch: Sketch,
    pub(crate) ms: f64,
    pub(crate) steps: SmallVec<[Step; 1]>,
    pub(crate) ending: Ending,
    /// Its refusal is about the request or the server's load, so it is better than a miss in any context.
    pub(crate) is_last_resort: bool,
    /// Its refusal is about the recorder's login.
    pub(crate) needs_login: bool,
}

impl Recording {
    pub(crate) fn response(&self) -> Option<&Step> {
        self.steps.iter().find(|step| step.role == Role::Response)
    }

    /// From now on it is played only if the request has no other answer.
    fn give_way(&mut self) {
        (self.context, self.is_last_resort) = (self.context.unmatchable(), true);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Answered,
    /// With a refusal of the way that it was asked, such as a 401, which suits no other context.
    Refused,
    /// It was cancelled or is listening, or it is a notification.
    Waits,
    Died(Box<End>),
    /// The recording ends before its answer, or the transport turned it away.
    Lost,
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) source: Source,
    pub(crate) ms: f64,
    pub(crate) role: Role,
    /// The server named a request's number as a string.
    pub(crate) quotes_id: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Response,
    Notification,
    /// Progress, an event of a subscription or its end: it names this recording's request.
    About(u32),
    /// A request of the server, with a number of its own.
    Ask(u32),
    /// The client's reply to the request with this number.
    Reply(u32),
}

/// Where a message lies in the file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Source {
    start: u64,
    pub(crate) length: u32,
    /// Its place in a batch.
    item: u32,
    pub(crate) line: u32,
    checksum: u32,
}

impl Source {
    fn new(Line { span, number, checksum, .. }: &Line, item: usize) -> Self {
        Self {
            start: span.start,
            length: (span.end - span.start) as u32,
            item: item as u32,
            line: *number as u32,
            checksum: *checksum,
        }
    }
}

/// A method and, for a call, its tool.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Subject {
    pub(crate) method: String,
    pub(crate) tool: Option<String>,
}

/// What the recorded listings say of tools.
#[derive(Default)]
struct Tools {
    read_only: HashSet<String>,
    idempotent: HashSet<String>,
}

impl Tape {
    /// Indexes the first `length` bytes of a cassette.
    pub fn new(store: Store, length: u64, matching: Matching) -> Result<Self, Error> {
        build::index(store, length, matching)
    }

    pub fn torn(&self) -> &[Torn] {
        &self.torn
    }

    /// The line of each request, and a digest of it that is the same in every cassette.
    pub fn request_digests(&self) -> impl Iterator<Item = (u32, String)> {
        self.recordings.iter().filter_map(|recording| {
            let key = self.load(recording.request).ok()?.key();
            Some((recording.request.line, format!("{:08x}", digest(&key) as u32)))
        })
    }

    pub(crate) fn name(&self) -> std::borrow::Cow<'_, str> {
        self.store.path().to_string_lossy()
    }

    pub(crate) fn load(&self, source: Source) -> Result<Frame, Error> {
        let frame =
            self.store.frame(source.start..source.start + u64::from(source.length), source.checksum)?;
        let item = (frame.kind() == Kind::Batch).then(|| frame.messages().nth(source.item as usize));
        Ok(item.flatten().unwrap_or(frame))
    }

    pub(crate) fn get(&self, index: u32) -> &Recording {
        &self.recordings[index as usize]
    }

    pub(crate) fn subject(&self, index: u32) -> &Subject {
        &self.subjects[self.get(index).subject as usize]
    }

    pub(crate) fn holes(&self, index: u32) -> &[Hole] {
        self.queues.holes(index)
    }

    /// The recorded starts that are like this one.
    pub fn starts_like(&self, header: &Header) -> OwnStarts {
        let live = start_of(header);
        let is_alike = |(recorded, session): &(Vec<u8>, u32)| {
            if !self.variables.may_be_in(recorded) {
                return *recorded == live;
            }
            let place = Place { session: *session, line: 0 };
            let sides = Json::parse(recorded).zip(Json::parse(&live));
            sides
                .and_then(|(recorded, live)| {
                    self.variables.compare(recorded, place, live, &Bindings::default())
                })
                .is_some()
        };
        OwnStarts(self.starts.iter().map(is_alike).collect())
    }

    pub(crate) fn is_own(&self, index: u32, own: &OwnStarts) -> bool {
        own.0.get(self.sessions[self.get(index).session as usize].start as usize) == Some(&true)
    }

    /// The queues whose recordings a request may fit.
    pub(crate) fn queues_for(&self, method: &str, key: &[u8]) -> SmallVec<[Queue; 1]> {
        self.queues.find(key, |index| self.subject(index).method == method)
    }

    pub(crate) fn template(&self, queue: Queue) -> Option<Arc<Template>> {
        lock(&self.templates)
            .entry(queue.first)
            .or_insert_with(|| Template::of(self, queue).map(Arc::new))
            .clone()
    }

    /// The only recordings of a queue that a live key can fit, if the text around their variables tells.
    pub(crate) fn narrow(&self, queue: Queue, key: Json) -> Option<Vec<u32>> {
        let ends =
            lock(&self.ends).entry(queue.first).or_insert_with(|| Ends::of(self, queue).into()).clone();
        ends.narrow(self, key)
    }

    /// The recordings of a queue, from this one on.
    pub(crate) fn queue_from(&self, index: u32) -> impl Iterator<Item = u32> + Clone {
        std::iter::successors(Some(index), |&index| self.get(index).next)
    }

    pub(crate) fn queue_back_from(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |&index| self.get(index).previous)
    }

    pub(crate) fn indices(&self) -> Range<u32> {
        0..self.recordings.len() as u32
    }

    /// The recordings of the first subject that `is_it` accepts, in order.
    pub(crate) fn with_subject(&self, is_it: impl Fn(&Subject) -> bool) -> &[u32] {
        let Some(subject) = self.subjects.iter().position(is_it) else { return &[] };
        &self.by_subject.get_or_init(|| {
            let mut lists = vec![Vec::new(); self.subjects.len()];
            for index in self.indices() {
                lists[self.get(index).subject as usize].push(index);
            }
            lists
        })[subject]
    }

    /// For a method that names no tool.
    pub(crate) fn with_method(&self, method: &str) -> impl Iterator<Item = u32> {
        self.with_subject(|subject| subject.method == method).iter().copied()
    }

    /// Whether the server answered any stateless request but a probe.
    pub(crate) fn has_stateless_answer(&self) -> bool {
        let is_one = |it: &Recording| {
            it.context.is_stateless
                && it.ending == Ending::Answered
                && self.subjects[it.subject as usize].method != "server/discover"
        };
        *self.has_stateless_answer.get_or_init(|| self.recordings.iter().any(is_one))
    }

    /// The recordings that are not [read-only](Self::is_read_only).
    pub(crate) fn writes(&self) -> &RecordingSet {
        self.writes.get_or_init(|| {
            let mut writes = RecordingSet::default();
            for index in self.indices().filter(|&index| !self.is_read_only(index)) {
                writes.add(index);
            }
            writes
        })
    }

    pub(crate) fn response(&self, index: u32) -> Result<Option<Frame>, Error> {
        self.get(index).response().map(|step| self.load(step.source)).transpose()
    }

    /// Whether a call got no answer, and its test passed all the same. Its client will give up again.
    pub(crate) fn was_given_up(&self, index: u32) -> bool {
        let recording = self.get(index);
        self.matching.is_of_scope && recording.ending == Ending::Lost && recording.response().is_none()
    }

    /// How many times as long as its recording a call takes. If the client waited for it and then went on
    /// without the answer, that may have been a timeout, which only the recorded time brings about again.
    pub(crate) fn pace(&self, index: u32) -> Option<f64> {
        const SHORTEST_TIMEOUT_MS: f64 = 50.0;
        let own = self.get(index);
        let meanwhile = (index + 1..own.precedes.min(self.indices().end)).take(100);
        let mut calls = meanwhile
            .filter(|&other| self.get(other).session == own.session && self.subject(other).method != "ping");
        let mut went_on =
            || calls.next().is_some_and(|next| self.get(next).ms - own.ms >= SHORTEST_TIMEOUT_MS);
        self.matching.pace.or_else(|| {
            (self.matching.is_of_scope && own.ending == Ending::Answered && went_on()).then_some(1.0)
        })
    }

    /// Whether the request changes nothing, so that a live server need never have seen it.
    pub(crate) fn is_read_only(&self, index: u32) -> bool {
        let Subject { method, tool } = self.subject(index);
        self.changes_nothing(method, tool.as_deref())
    }

    pub(crate) fn changes_nothing(&self, method: &str, tool: Option<&str>) -> bool {
        match tool {
            Some(tool) => {
                self.tools().read_only.contains(tool)
                    || self.matching.read_only.iter().any(|glob| crate::fits_glob(glob, tool))
            }
            None => mcp::is_read(method) || mcp::is_housekeeping(method) || mcp::is_subscription(method),
        }
    }

    /// Whether making the request twice is the same as making it once.
    pub(crate) fn is_idempotent(&self, index: u32) -> bool {
        let tool = self.subject(index).tool.as_ref();
        self.is_read_only(index) || tool.is_some_and(|tool| self.tools().idempotent.contains(tool))
    }

    fn tools(&self) -> &Tools {
        self.tools.get_or_init(|| {
            let mut tools = Tools::default();
            for listing in self.with_method("tools/list").filter_map(|index| self.response(index).ok()?) {
                for (name, tool) in listing.listed_tools() {
                    let if_marked = |hint| {
                        tool.at(&["annotations", hint]).is_some_and(Json::is_true).then(|| name.to_string())
                    };
                    tools.read_only.extend(if_marked("readOnlyHint"));
                    tools.idempotent.extend(if_marked("idempotentHint"));
                }
            }
            tools
        })
    }
}
