//! One thing that happened in a session.

use std::{ops::Range, path::PathBuf, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use mcpreel_cassettes::{End, FaultNote, Frame, Header, Selector, Side};

pub struct Entry {
    pub session: Arc<Session>,
    pub place: Place,
    /// Since the session started.
    pub ms: f64,
    pub what: What,
}

pub enum What {
    Start,
    Request(Arc<Call>, Frame),
    /// Every request gets one: at its response, or else at the end of its session or its cassette.
    Outcome(Arc<Call>, Status, Option<Frame>),
    /// A notification, a response to no known request, or something that is not JSON-RPC.
    Message(Side, Frame),
    Stderr(String),
    Fault(Box<FaultNote>),
    End(End),
}

pub struct Session {
    pub id: Arc<str>,
    /// Its place among the sessions of its cassette, counted from 1.
    pub number: usize,
    pub server: String,
    /// Which of the merged cassettes holds it.
    pub source: usize,
    pub header: Header,
}

/// Where an entry is in its cassette.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub line: usize,
    pub span: Range<u64>,
    /// Which message of a batch.
    pub item: usize,
}

/// What is remembered of a request while it waits. Its payload is not.
pub struct Call {
    /// Who asked.
    pub side: Side,
    pub place: Place,
    pub ms: f64,
    /// As JSON.
    pub id: String,
    pub method: String,
    pub tool: Option<String>,
    /// The method and its target, printable.
    pub title: String,
    /// The start of the arguments, printable.
    pub(super) gist: String,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    Error,
    Cancelled,
    Unanswered,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::Unanswered => "unanswered",
        }
    }
}

impl Session {
    /// `None` if the session does not say when it started.
    pub fn time(&self, ms: f64) -> Option<Timestamp> {
        self.header.started?.checked_add(SignedDuration::from_micros((ms * 1000.0).round() as i64)).ok()
    }

    /// Microseconds since 1970, which is when a session with no date is taken to have started.
    pub fn micros(&self, ms: f64) -> i64 {
        self.header.started.map_or(0, Timestamp::as_microsecond).saturating_add((ms * 1000.0).round() as i64)
    }
}

impl Call {
    /// The milliseconds from the request until `ms`, to the microsecond as cassettes have them.
    pub fn until(&self, ms: f64) -> f64 {
        ((ms - self.ms).max(0.0) * 1000.0).round() / 1000.0
    }
}

/// A cassette, and the settings for its server.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// The server's name, for sessions whose header gives none.
    pub name: String,
    pub error_when: Vec<Selector>,
}
