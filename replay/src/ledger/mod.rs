//! All that outlives one client: positions, variables, fault counters and the report.
//!
//! It changes only by [`Entry`], so processes share it by reading each other's entries.

mod position;
mod recent;
mod secrets;
mod stubs;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use mcpreel_cassettes::{Event, Frame, Redaction, Side, Var, mcp};
pub(crate) use position::{Position, RecordingSet};
pub(crate) use recent::Recent;
use recent::{Noted, Request};
use secrets::Secrets;
use serde::{Deserialize, Serialize};
use stubs::StubState;

use crate::{
    Call, Fired, Match, Miss, Nearest, Note, Tape, Time,
    variables::{Bindings, Fresh, Value, Variable, VariableKind, Words},
};

/// Names a position. Clients with the same lane share one.
pub type Lane = Arc<str>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// What the first process decided for all: whether to record, and how much of the cassette there
    /// is to play. What is appended later belongs to the next run.
    Opened {
        records: bool,
        length: u64,
    },
    Played {
        lane: Lane,
        recording: u32,
    },
    /// It was answered so late that the client may have given up, so it may be played once more.
    Spared {
        lane: Lane,
        recording: u32,
    },
    Bound {
        lane: Lane,
        variable: Variable,
        value: Value,
    },
    /// A call that may change the live server has gone to it, so the recordings may be out of date.
    WentLive(Lane),
    /// Every position goes back to the start, and every fault counts from nothing.
    Rewound,
    /// One fault has been set anew, and counts from nothing.
    Recounted(String),
    Call(Call),
    Miss(Miss),
    Repeat(Note),
    Synthesised(Note),
    OutOfOrder(Note),
    /// A fault's selectors took a request with this digest.
    Selected {
        fault: String,
        request: u64,
    },
    Fired(Fired),
    /// A request has met the stub of this name for the first time.
    StubUsed(String),
    StubAnswered {
        lane: Lane,
        stub: String,
    },
    Nearest(Nearest),
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) all: u64,
    pub(crate) by_request: HashMap<u64, u64>,
}

/// Change it only through [`Self::enter`], and from one thread at a time. Where processes share it, give
/// [`Self::apply`] the others' entries before each use, and give them [`Self::take_unshared`] afterwards.
#[derive(Default)]
pub struct Ledger {
    words: Words,
    pub(crate) secrets: Secrets,
    /// What the server was last started with, by name.
    pub(crate) settings: HashMap<String, String>,
    /// How many notes of each kind to keep.
    most: usize,
    keeps_calls: bool,
    /// The entries made here that other processes have yet to be told; `None` if there are none such.
    unshared: Option<Vec<u8>>,
    opened: Option<(bool, u64)>,
    positions: HashMap<Lane, Position>,
    pub(crate) ever_played: RecordingSet,
    pub(crate) counts: HashMap<String, Counts>,
    pub(crate) fired_faults: HashSet<String>,
    /// Whether this process has had a discovery probe, and whether it has had any other request.
    pub(crate) was_probed: bool,
    pub(crate) was_used: bool,
    pub(crate) calls: Recent<Call>,
    /// The calls after those.
    requests: Recent<Request>,
    pub(crate) misses: Recent<Miss>,
    pub(crate) repeats: Recent<Note>,
    pub(crate) synthesised: Recent<Note>,
    pub(crate) out_of_order: Recent<Note>,
    pub(crate) fired: Recent<Fired>,
    pub(crate) stubs: StubState,
    pub(crate) nearest: Recent<Nearest>,
}

impl Ledger {
    /// A ledger that keeps no calls, and only the last 10,000 notes of each other kind.
    pub fn new(redaction: Redaction) -> Self {
        let words = Words::among(&redaction.settings);
        Self { words, secrets: Secrets::new(redaction), most: 10_000, ..Self::default() }
    }

    /// Takes note of what one start of the server is given, which may hold secrets.
    pub fn learn_settings(&mut self, settings: &[(String, String)]) {
        self.secrets.learn_settings(settings);
        self.settings.extend(settings.iter().rev().cloned());
    }

    /// Gives a `{{var:…}}` its value in one lane.
    pub fn define(&mut self, lane: Lane, Var { name, value }: Var) {
        let variable = Variable { name: name.into(), kind: VariableKind::Var, is_secret: false };
        self.enter(Entry::Bound {
            lane,
            variable,
            value: Value { text: value, is_string: true, is_guess: false },
        });
    }

    /// Keeps calls too, for whoever asks while we run.
    pub fn keep_calls(&mut self) {
        self.keeps_calls = true;
    }

    /// Keeps everything, for a report.
    pub fn keep_all(&mut self) {
        (self.keeps_calls, self.most) = (true, usize::MAX);
    }

    /// From now on, writes down each entry for other processes.
    pub fn share(&mut self) {
        self.keep_all();
        self.unshared = Some(Vec::new());
    }

    /// The entries made since the last call, as JSON Lines.
    pub fn take_unshared(&mut self) -> Vec<u8> {
        self.note_calls();
        self.unshared.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Whether to record and how many bytes to play, as the first process to ask has proposed.
    pub fn open(&mut self, records: bool, length: u64) -> (bool, u64) {
        self.opened.unwrap_or_else(|| {
            self.enter(Entry::Opened { records, length });
            (records, length)
        })
    }

    /// Learns the secrets among the values that a client's message has given to variables.
    pub(crate) fn learn_values(&mut self, message: &Frame, fresh: &Fresh) {
        self.secrets.add(fresh);
        // A variable that is no secret may stand under a key such as `password`.
        if self.unshared.is_some() && !fresh.is_empty() {
            self.secrets.hide_in(&message.body());
        }
    }

    pub fn enter(&mut self, entry: Entry) {
        // A secret's value stays in this process.
        let mut is_secret = || match &entry {
            Entry::Bound { variable, value, .. } => variable.is_secret || self.secrets.is_secret(&value.text),
            _ => false,
        };
        if let Some(lines) = self.unshared.as_mut()
            && !is_secret()
            && let Ok(line) = serde_json::to_vec(&entry)
        {
            lines.extend(line.into_iter().chain([b'\n']));
        }
        self.apply(entry);
    }

    /// Takes in an entry that another process made.
    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Opened { records, length } => self.opened = Some((records, length)),
            Entry::Played { lane, recording } => {
                self.ever_played.add(recording);
                let position = self.position(&lane);
                position.played.add(recording);
                position.last_played = recording;
                position.spare.remove(&recording);
            }
            Entry::Spared { lane, recording } => _ = self.position(&lane).spare.insert(recording),
            Entry::Bound { lane, variable, value } => self.position(&lane).bindings.bind(variable, value),
            Entry::WentLive(lane) => self.position(&lane).has_gone_live = true,
            Entry::Rewound => (self.positions, self.counts) = <_>::default(),
            Entry::Recounted(fault) => _ = self.counts.remove(&fault),
            Entry::Call(call) => self.calls.push(call, self.most),
            Entry::Miss(miss) => self.misses.push(miss, self.most),
            Entry::Repeat(note) => self.repeats.push(note, self.most),
            Entry::Synthesised(note) => self.synthesised.push(note, self.most),
            Entry::OutOfOrder(note) => self.out_of_order.push(note, self.most),
            Entry::Selected { fault, request } => {
                let counts = self.counts.entry(fault).or_default();
                counts.all += 1;
                *counts.by_request.entry(request).or_default() += 1;
            }
            Entry::StubUsed(stub) => _ = self.stubs.used.insert(stub),
            Entry::StubAnswered { lane, stub } => self.position(&lane).stub_uses.count(stub),
            Entry::Nearest(nearest) => self.nearest.push(nearest, self.most),
            Entry::Fired(fired) => {
                self.fired_faults.insert(fired.fault.clone());
                self.fired.push(fired, self.most);
            }
        }
    }

    pub(crate) fn position(&mut self, lane: &Lane) -> &mut Position {
        let start = || Position::new(Bindings::new(self.words.clone()));
        self.positions.entry(lane.clone()).or_insert_with(start)
    }

    /// Drops the position of a lane that no client can dial again.
    pub fn forget(&mut self, lane: &Lane) {
        self.positions.remove(lane);
    }

    /// A replayed call that a live server would have had to see, if there was one.
    pub(crate) fn replayed_write(&mut self, lane: &Lane, tape: &Tape) -> Option<u32> {
        self.position(lane).played.first_among(tape.writes())
    }

    /// Takes note of a request that has come in, and of what it matches.
    pub fn requested(&mut self, request: &Frame, matched: &Match, now: Time) {
        let method = request.method();
        *(if method == "server/discover" { &mut self.was_probed } else { &mut self.was_used }) = true;
        if self.keeps_calls && !mcp::is_housekeeping(&method) {
            let mut request = request.detached();
            request.http.take_if(|http| http.private.is_empty());
            self.requests.push(
                Request { frame: request, has_params: true, line: matched.line, stub: None, time: now },
                self.most,
            );
        }
        if let Some(stub) = &matched.stub {
            self.note_stubbed(stub, request);
        }
    }

    /// Learns the secrets in a live session, which may recur in its later calls.
    pub fn learn_secrets(&mut self, event: &Event) {
        if !self.keeps_calls {
            return;
        }
        // A report names a secret after where it was first seen.
        if matches!(event, Event::Message(Side::Server, _)) && self.most == usize::MAX {
            self.note_calls();
        }
        self.secrets.learn_secrets(event);
    }

    /// The newest call has turned out to match the recording on this line.
    pub(crate) fn matched(&mut self, line: Option<u32>) {
        if let Some(request) = self.requests.notes.back_mut() {
            request.line = line;
        }
    }

    /// The newest call has met the stub of this name.
    fn stubbed(&mut self, stub: &str) {
        if let Some(request) = self.requests.notes.back_mut() {
            request.stub = Some(stub.into());
        }
    }

    /// Brings `calls` up to date, and so learns the secrets in them.
    pub(crate) fn note_calls(&mut self) {
        while let Some(Request { frame, has_params, line, stub, time }) = self.requests.pop_oldest() {
            let mut call = Call { stub, ..Call::new(&self.secrets.hide_in_key(&frame), line, time) };
            if !has_params {
                call.drop_params();
            }
            self.enter(Entry::Call(call));
        }
    }
}
