//! Decides whether a server is recorded or replayed. Every command asks this one table.

use std::{fmt, path::Path, str::FromStr};

use mcpreel_cassettes::{Event, Kind, Reader, Side, audit::is_audit_file, mcp};
use serde::{Deserialize, Serialize};

/// The record mode: when a server is recorded and not replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    None,
    Once,
    New,
    All,
}

impl FromStr for Mode {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.into())
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a server does with its cassette.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It has none.
    Proxy,
    Replay,
    /// Records beside it, and replaces it if that goes well.
    Record,
    /// Replays its handshake. If a call comes, that is recorded as by [`Self::Record`].
    RecordIfCalled,
    /// Records at its end.
    Append,
    /// Replays, and appends what it lacks.
    Extend,
}

/// Why a server can be neither recorded nor replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    NoServer,
    SharedUnderFaults,
    ModeIsNone,
}

/// What a cassette holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Missing,
    NoMessage,
    NoCall,
    Calls,
}

/// All that the decision depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) mode: Mode,
    pub(crate) contents: Contents,
    pub(crate) has_server: bool,
    /// A test has faults, and its cassette is other tests' too.
    pub(crate) is_shared_under_faults: bool,
}

pub(crate) fn decide(
    Facts { mode, contents, has_server, is_shared_under_faults }: Facts,
) -> Result<Action, Refusal> {
    use Contents::{Calls, Missing, NoCall, NoMessage};
    let replay_or = |refusal| if contents == Missing { Err(refusal) } else { Ok(Action::Replay) };
    match (mode, contents) {
        _ if !has_server => replay_or(Refusal::NoServer),
        _ if is_shared_under_faults => replay_or(Refusal::SharedUnderFaults),
        (Mode::None, _) => replay_or(Refusal::ModeIsNone),
        (Mode::Once, Missing | NoMessage) | (Mode::All, _) => Ok(Action::Record),
        // Some clients start a server just to probe it, and that must not count as its recording.
        (Mode::Once, NoCall) => Ok(Action::RecordIfCalled),
        (Mode::Once, Calls) => Ok(Action::Replay),
        (Mode::New, Missing | NoMessage) => Ok(Action::Append),
        (Mode::New, NoCall | Calls) => Ok(Action::Extend),
    }
}

impl Contents {
    /// Reads only as far as the first call. A pipe, a damaged file or an audit file counts as having calls,
    /// so that it is played or refused, and never recorded over.
    pub(crate) fn of(cassette: &Path) -> Self {
        if !cassette.exists() {
            return Self::Missing;
        }
        let Some(Ok(reader)) = cassette.is_file().then(|| Reader::open(cassette)) else { return Self::Calls };
        let mut contents = Self::NoMessage;
        for line in reader {
            let Ok(line) = line else { return Self::Calls };
            if let Event::Message(Side::Client, frame) = line.event {
                if frame
                    .messages()
                    .any(|it| it.kind() == Kind::Request && !mcp::is_housekeeping(&it.method()))
                {
                    return Self::Calls;
                }
                contents = Self::NoCall;
            }
        }
        if is_audit_file(cassette) { Self::Calls } else { contents }
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "does not exist",
            Self::NoMessage => "has no message",
            Self::NoCall => "has no call",
            Self::Calls => "has calls",
        })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Proxy => "passed on",
            Self::Replay => "replayed",
            Self::Record | Self::Append => "recorded",
            Self::RecordIfCalled | Self::Extend => "replayed or recorded",
        })
    }
}
