//! What a line of a cassette can say.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Caller, Frame};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

/// One event, and where it stands in its cassette.
#[derive(Clone, Debug)]
pub struct Line {
    /// Counted from 1.
    pub number: usize,
    /// The bytes of the file that hold it.
    pub span: Range<u64>,
    /// Of those bytes, to tell within this process that they have not changed.
    pub checksum: u32,
    pub session: Arc<str>,
    /// Since the session started. A line that gives no time has that of the line before it.
    pub ms: f64,
    pub event: Event,
    pub repeat: Option<Repeat>,
}

/// Why a segment of an audit trail has a copy of a line of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// The header of a session that goes on.
    Header,
    Handshake,
    /// A request from the segment with this number, whose response comes next.
    Request(u64),
}

#[derive(Clone, Debug)]
pub enum Event {
    Start(Box<Header>),
    /// What one side sent, JSON or not.
    Message(Side, Frame),
    Stderr(String),
    Fault(Box<FaultNote>),
    End(End),
}

/// Opens a session and names its server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    /// The server's name in the client's configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How the server was reached: `stdio`, `http` or `websocket`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub transport: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<Caller>,
    /// The test, or the group of tests, that the cassette is named after.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The start of the SHA-256 of each of the project's own scripts that the command names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scripts: BTreeMap<String, String>,
    /// A short digest of each plain word that the test gave the server in a variable or a header.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub given: BTreeMap<String, String>,
    /// An earlier session, in which a secret with the same name had the same value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets_as: Option<String>,
}

/// A fault that was injected. The messages beside it are what the server really said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FaultNote {
    /// The fault, as it was written on the command line.
    pub spec: String,
    /// The id of the request that it hit.
    pub id: serde_json::Value,
    /// That request's method, and its tool, prompt or resource.
    pub call: String,
    /// What the client got in place of the answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delivered: Vec<String>,
}

/// How a session ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct End {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// The server went away by itself, and not because the client had finished with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub died: bool,
    /// What stopped the session, if it was neither side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl End {
    /// Whether a recording that ends so may replace another.
    pub fn is_clean(&self) -> bool {
        self.error.is_none() && (!self.died || self.exit == Some(0))
    }

    /// The exit status that stands for it, as a shell would give it.
    pub fn status(&self) -> u8 {
        let status = self.exit.or(self.signal.map(|signal| signal.saturating_add(128)));
        status.map_or(self.died.into(), |status| u8::try_from(status).unwrap_or(u8::MAX))
    }
}
