//! Matching, the player, faults and the verdict.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.
//!
//! Nothing here has a socket or a clock. A [`Tape`] is the index of a cassette. A [`Player`] serves
//! one client from it and an [`Injector`] spoils what that client gets: both take frames and the
//! time, and return [`Action`]s. What outlives a client, or is shared between processes, is in the
//! [`Ledger`], from which the [`Verdict`] is read.

mod batch;
mod fault;
mod key;
mod ledger;
mod miss;
mod player;
mod tape;
mod variables;
mod verdict;

use std::time::Duration;

pub use batch::Batches;
pub use fault::{Fault, Faults, Injector, Passage};
pub use key::Matching;
pub use ledger::{Entry, Lane, Ledger};
use mcpreel_cassettes::{End, FaultNote, Frame, Id, Kind};
pub use miss::Miss;
pub use player::{Play, Player};
pub use tape::{OwnStarts, Tape};
pub use verdict::{Call, Fired, Note, Verdict, never_fired};

/// The time since the Unix epoch, on a clock that never goes back.
pub type Time = Duration;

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
