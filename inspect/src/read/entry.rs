//! One thing that happened in a session.

use std::{
    ops::{Range, RangeInclusive},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use jiff::{SignedDuration, Timestamp};
use mcpreel_cassettes::{End, FaultNote, Frame, Header, Selector, Side, audit::Segment};

pub struct Entry {
    pub session: Arc<Session>,
    pub place: Place,
    /// Since the session started.
    pub ms: f64,
    pub what: What,
}

pub enum What {
    Start {
        /// It started in a segment that was not read.
        continues: bool,
    },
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
    /// The revision of the protocol that its handshake settled on.
    pub(super) revision: OnceLock<String>,
}

/// Where an entry is in its cassette.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// 1 unless the cassette was rotated.
    pub segment: u64,
    pub line: usize,
    pub span: Range<u64>,
    pub checksum: u32,
    /// Which message of a batch.
    pub item: usize,
}

/// A segment, a line and an item, which sort as they stand in the cassette.
pub(super) type Order = (u64, usize, usize);

impl Place {
    pub(super) fn order(&self) -> Order {
        (self.segment, self.line, self.item)
    }
}

/// What is remembered of a request while it waits.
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
    pub bytes: usize,
    /// It was asked before the server's first response.
    pub(super) is_early: bool,
    /// Kept only if the reader needs it with the outcome.
    pub(super) request: Option<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    Error,
    Cancelled,
    Unanswered,
    /// It still waited when the last segment that was read was closed.
    Continued,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::Unanswered => "unanswered",
            Self::Continued => "continued",
        }
    }
}

impl Session {
    pub(super) fn note_revision(&self, response: &Frame) {
        if let Some(revision) = response.result().and_then(|result| result.get("protocolVersion")) {
            _ = self.revision.set(revision.plain_string());
        }
    }

    /// `None` if the session does not say when it started.
    pub(super) fn time(&self, ms: f64) -> Option<Timestamp> {
        self.header.started?.checked_add(SignedDuration::from_micros((ms * 1000.0).round() as i64)).ok()
    }

    /// Microseconds since 1970, which is when a session with no date is taken to have started.
    pub(super) fn micros(&self, ms: f64) -> i64 {
        self.header.started.map_or(0, Timestamp::as_microsecond).saturating_add((ms * 1000.0).round() as i64)
    }
}

impl Call {
    /// The milliseconds from the request until `ms`, to the microsecond as cassettes have them.
    pub(super) fn until(&self, ms: f64) -> f64 {
        ((ms - self.ms).max(0.0) * 1000.0).round() / 1000.0
    }
}

/// A cassette or a trail, and the settings for its server.
#[derive(Clone)]
pub struct Source {
    /// Of a trail, its current file.
    pub path: PathBuf,
    /// The segments that were named. With none, all are read.
    pub segments: Option<RangeInclusive<u64>>,
    /// The server's name, for sessions whose header gives none.
    pub name: String,
    pub error_when: Vec<Selector>,
}

impl Source {
    pub fn numbers(&self) -> RangeInclusive<u64> {
        self.segments.clone().unwrap_or(1..=u64::MAX)
    }

    /// The same whenever the same paths are looked at, however often the trail has rotated.
    pub fn key(&self) -> (PathBuf, u64) {
        (self.path.clone(), *self.numbers().end())
    }

    pub fn exists(&self) -> bool {
        self.path.exists() || Segment::all(&self.path).is_ok_and(|closed| !closed.is_empty())
    }
}
