//! Sends a request to the live server, if that can still give a true answer.

use std::sync::Arc;

use mcpreel_cassettes::{Error, mcp};

use super::{Request, Responder};
use crate::{Action, Entry, Env, Lane, Tape, miss::Cause};

pub(super) enum LiveServer {
    Alone,
    /// It gets only what this tape lacks, and has not seen what this lane was played.
    Behind(Arc<Tape>, Lane),
}

impl Responder for LiveServer {
    fn respond(&mut self, Request { frame, cause, .. }: &mut Request, env: &mut Env) -> Result<bool, Error> {
        if let Self::Behind(tape, lane) = self {
            if mcp::is_housekeeping(&frame.method()) {
                return Ok(false);
            }
            if let Some(write) = env.ledger.replayed_write(lane, tape) {
                *cause = Cause::TooLateForLive(write);
                return Ok(false);
            }
            if !tape.changes_nothing(&frame.method(), frame.tool().as_deref()) {
                env.ledger.enter(Entry::WentLive(lane.clone()));
            }
            tracing::debug!("{}: lacks this {}, which goes to the live server", tape.name(), frame.method());
        }
        env.actions.push(Action::Forward(frame.clone()));
        Ok(true)
    }
}
