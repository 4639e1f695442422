//! Faults: what they are, when they fire, and what the client sees. `docs/faults.md` is the manual.

mod injector;
mod kinds;
mod syntax;
mod when;

use std::{fmt, ops::RangeInclusive, time::Duration};

pub use injector::{Disposition, Injector};
use kinds::Target;
use mcpreel_cassettes::{Selector, SyntaxError};
use when::When;

use crate::Tape;

/// Whether a name fits a pattern with `*` and `?`, as the selectors of faults have them.
pub fn fits_glob(glob: &str, name: &str) -> bool {
    wildmatch::WildMatch::new(glob).matches(name)
}

/// The faults in force, and the seed of their random numbers.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub list: Vec<Fault>,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// As the user wrote it, which is also its name in reports and counters.
    spec: String,
    kind: Kind,
    when: When,
    /// Whether the request reaches the server.
    forward: bool,
}

#[derive(Clone, Debug)]
enum Kind {
    Delay(RangeInclusive<Duration>),
    Hang,
    Malformed(Malformation),
    Exit { code: u8, at: Moment },
    Disconnect { at: Moment },
    Unavailable,
    Error { code: i64, message: String },
    ToolError(String),
    Status { code: u16, retry_after: Option<u64> },
    WrongId,
    Duplicate,
    Noise(String),
    Drip { pause: Duration, bytes: usize },
    Patch(Selector, Change),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Malformation {
    Cut,
    Garbage,
    Utf8,
    Shape,
    Text,
}

/// When, measured against the answer.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    Before,
    Halfway,
    After,
}

#[derive(Clone, Debug)]
enum Change {
    Set(String),
    Remove,
    Rename(String),
}

impl Fault {
    /// Whether the `server` selector admits this name.
    pub fn is_for(&self, server: &str) -> bool {
        self.when.server.as_ref().is_none_or(|glob| glob.matches(server))
    }

    /// Refuses a fault that is meant for a lone server, and names another.
    pub fn check_server(&self, server: &str) -> Result<(), SyntaxError> {
        let why = || format!("the fault `{self}` can never fire: this server is named `{server}`");
        self.is_for(server).then_some(()).ok_or_else(|| SyntaxError(why()))
    }

    /// Whether it hits the start of the server, and no call.
    pub fn hits_start(&self) -> bool {
        self.kind.traits().target == Target::Start
    }

    /// Whether it can hit only the call of a tool.
    pub fn needs_tool(&self) -> bool {
        self.kind.traits().target == Target::ToolCall
    }

    /// Whether it can show only on a listener.
    pub fn needs_http(&self) -> bool {
        self.kind.traits().target == Target::HttpRequest
    }

    /// Whether it can fire only in a replay.
    pub fn needs_cassette(&self) -> bool {
        self.when.line.is_some() || self.when.recording.is_some()
    }

    /// Turns `recording=` into the line that has that request in this tape, if one does.
    pub fn resolve_recording(&mut self, tape: &Tape) {
        let line =
            |digest: &String| tape.request_digests().find(|(_, own)| own == digest).map(|(line, _)| line);
        if let Some(line) = self.when.recording.as_ref().and_then(line) {
            (self.when.recording, self.when.line) = (None, Some(line));
        }
    }

    /// Whether the seed matters to it.
    pub fn is_random(&self) -> bool {
        self.when.probability.is_some()
            || matches!(&self.kind, Kind::Delay(range) if range.start() != range.end())
    }

    /// Whether the server is never to be there at all.
    pub fn is_always_unavailable(&self) -> bool {
        self.hits_start() && !self.is_counted() && self.when.probability.is_none()
    }

    /// Whether `nth`, `first` or `every` limits it.
    pub fn is_counted(&self) -> bool {
        self.when.nth.or(self.when.first).or(self.when.every).is_some()
    }
}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.spec)
    }
}

mcpreel_cassettes::serde_as_text!(Fault);
