//! Answers a request with the first stub that fits it.

use std::sync::Arc;

use foldhash::HashMap;
use mcpreel_cassettes::{Error, FaultNote, Frame, Id, json::Json};

use super::{Request, Responder, lister::Lister};
use crate::{Action, Entry, Env, Lane, Ledger, Play, Stub, Tape, miss, stub::Answer};

pub(super) struct StubAnswers {
    pub(super) lane: Lane,
    pub(super) tape: Option<Arc<Tape>>,
    /// Only in front of a live server.
    pub(super) lister: Option<Lister<Chosen>>,
    /// The stubs that were answered with under [`Play::Tentatively`], by request.
    pub(super) tentative: HashMap<Id, Arc<Stub>>,
}

/// A request, its stub, and how many that has answered before.
pub(super) struct Chosen(Frame, Arc<Stub>, u64);

impl Responder for StubAnswers {
    fn respond(&mut self, request: &mut Request, env: &mut Env) -> Result<bool, Error> {
        let Some((stub, uses)) = env.ledger.stub_for(&self.lane, &request.frame) else { return Ok(false) };
        tracing::debug!("{stub} fits {}", request.frame.method());
        env.ledger.note_stubbed(&stub, &request.frame);
        let id = request.frame.id().unwrap_or(Json::NULL);
        self.tentative.remove(&id.into());
        match request.play {
            Play::Use => self.count(&stub, env.ledger),
            Play::Tentatively => _ = self.tentative.insert(id.into(), stub.clone()),
        }
        if matches!(stub.answer(uses), Answer::Nearest) {
            request.takes_nearest = true;
            return Ok(false);
        }
        let note = FaultNote {
            spec: "stub".into(),
            id: id.to_value(),
            call: env.ledger.secrets.title(&request.frame),
            delivered: Vec::new(),
        };
        env.actions.push(Action::Note(note));
        let chosen = Chosen(request.frame.detached(), stub, uses);
        if let Some(lister) = &mut self.lister
            && lister.asks_before(&request.frame, env)
        {
            lister.hold(chosen);
        } else {
            self.answer([chosen], env);
        }
        Ok(true)
    }
}

impl StubAnswers {
    fn count(&self, stub: &Stub, ledger: &mut Ledger) {
        ledger.enter(Entry::StubAnswered { lane: self.lane.clone(), stub: stub.name().into() });
    }

    pub(super) fn confirm(&mut self, id: &Id, ledger: &mut Ledger) {
        if let Some(stub) = self.tentative.remove(id) {
            self.count(&stub, ledger);
        }
    }

    pub(super) fn answer(&self, chosen: impl IntoIterator<Item = Chosen>, env: &mut Env) {
        for Chosen(request, stub, uses) in chosen {
            let listing = env.ledger.listing(self.tape.as_deref());
            let schema = request.tool().and_then(|tool| listing.schema(&tool, "outputSchema"));
            match stub.answer(uses).to_response(&request, schema) {
                Ok(response) => env.actions.push(response.into()),
                Err(path) => miss::report_lacking_value(&stub, path, &request, env),
            }
        }
    }
}
