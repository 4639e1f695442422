//! Matching, the player, stubs, faults and the verdict.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.
//!
//! Nothing here has a socket or a clock. A [`Tape`] is the index of a cassette. [`Responders`] answer
//! one client, and an [`Injector`] applies the faults to what that client gets: both take frames and the
//! time, and return [`Action`]s. What outlives a client, or is shared between processes, is in the
//! [`Ledger`], from which the [`Verdict`] is read.

mod batch;
mod era;
mod fault;
mod key;
mod ledger;
mod miss;
mod notes;
mod player;
mod responder;
mod separators;
mod stub;
mod tape;
mod variables;
mod verdict;

use std::time::Duration;

pub use batch::Batches;
pub use fault::{Disposition, Fault, Faults, Injector, fits_glob};
pub use key::Matching;
pub use ledger::{Entry, Lane, Ledger};
use mcpreel_cassettes::{End, FaultNote, Frame, Id, Kind};
pub use miss::{MISS_CODE, MODE_MARK};
pub use notes::{Call, Difference, Fired, Miss, Nearest, Note};
pub use responder::{Match, Responders};
pub use stub::{
    Compile, Evidence, Finding, Flaw, Listing, Served, Stub, Validator, WrittenStub, check_stubs, never_used,
};
pub use tape::{OwnStarts, Tape};
pub use verdict::{Verdict, never_fired};

/// The time since the Unix epoch, on a clock that never goes back.
pub type Time = Duration;

/// How a request counts against its recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Play {
    Use,
    /// The answer may never reach the client, so the recording stays unused until an [`Action::Confirm`].
    Tentatively,
}

/// What one step works with, and where it leaves its actions.
pub struct Env<'a> {
    pub now: Time,
    pub ledger: &'a mut Ledger,
    pub actions: &'a mut Vec<Action>,
}

/// What the pipeline is asked to do.
#[derive(Debug)]
pub enum Action {
    Deliver(Delivery),
    /// Send this to the live server behind the player.
    Forward(Frame),
    /// Say this on stderr.
    Tell(String),
    /// Store this beside the messages.
    Note(FaultNote),
    /// A late answer has reached its client, so its recording is used after all.
    Confirm(Id),
}

/// What a client gets.
#[derive(Debug)]
pub enum Delivery {
    /// `answers` counts the requests that this is the last word on, which faults make hard to see.
    Message { frame: Frame, answers: usize },
    /// Some bytes of a message, with no line ending. Nothing else comes until its last part.
    Part { frame: Frame, is_last: bool },
    /// The stream that would carry this exchange's answer closes.
    Disconnect { exchange: Option<u64> },
    /// The server is gone.
    Exit(End),
}

impl From<Frame> for Delivery {
    fn from(frame: Frame) -> Self {
        let answers = match frame.kind() {
            Kind::Batch => frame.messages().filter(|message| message.kind() == Kind::Response).count(),
            kind => usize::from(kind == Kind::Response),
        };
        Self::Message { frame, answers }
    }
}

impl From<Frame> for Action {
    fn from(frame: Frame) -> Self {
        Self::Deliver(frame.into())
    }
}
