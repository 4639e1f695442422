//! Plays one recording, step by step, to the request that it answers.

use std::{sync::Arc, time::Duration};

use mcpreel_cassettes::{
    Error, Frame, Http, Id, Kind,
    json::{self, Json},
    text::excerpt,
};

use super::{Player, Turn, era};
use crate::{
    Action, Delivery, Tape, Time,
    miss::Cause,
    tape::{Context, Ending, Role, Step},
    variables::{Fresh, Place},
};

/// The TypeScript 1.x client drops progress that it reads together with the response.
const GAP_AFTER_PROGRESS: Duration = Duration::from_millis(20);

pub(super) struct Performance {
    index: u32,
    pub(super) request: Frame,
    context: Context,
    /// Values that the ledger may not have, because the recording is only lent.
    fresh: Fresh,
    next: usize,
    /// A live time and the recorded time that it stands for.
    anchor: (Time, f64),
    /// The response goes no sooner than this.
    respond_after: Time,
    /// When the next step is due; `None` while it waits for the client.
    due: Option<Time>,
    asks: Vec<Ask>,
    pub(super) is_answered: bool,
}

/// A request of the server that has gone to the client.
struct Ask {
    number: u32,
    method: String,
    id: Vec<u8>,
    recorded_id: Id,
    reply: Option<Frame>,
}

impl Performance {
    pub(super) fn new(
        tape: &Tape,
        index: u32,
        request: Frame,
        context: Context,
        fresh: Fresh,
        now: Time,
    ) -> Self {
        let (anchor, is_answered) = ((now, tape.get(index).ms), request.kind() == Kind::Notification);
        Self {
            index,
            request,
            context,
            fresh,
            next: 0,
            anchor,
            respond_after: now,
            due: None,
            asks: Vec::new(),
            is_answered,
        }
    }

    pub(super) fn due(&self) -> Option<Time> {
        self.due
    }

    fn time_of(&self, step: &Step, pace: Option<f64>) -> Time {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let seconds = (step.ms - self.anchor.1).max(0.0) * pace.unwrap_or(0.0) / 1000.0;
        let time = self.anchor.0 + Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST).min(LONGEST);
        if step.role == Role::Response { time.max(self.respond_after) } else { time }
    }
}

impl Player {
    pub(super) fn handle_reply(&mut self, reply: Frame, turn: &mut Turn) -> Result<(), Error> {
        let id = reply.id().map(Id::from);
        let is_it = |ask: &Ask| ask.reply.is_none() && Json::parse(&ask.id).map(Id::from) == id;
        let Some(place) = self.waiting.iter().position(|performance| performance.asks.iter().any(is_it))
        else {
            turn.actions.extend(self.has_live_server.then_some(Action::Forward(reply)));
            return Ok(());
        };
        let mut performance = self.waiting.remove(place);
        if let Some(ask) = performance.asks.iter_mut().find(|ask| is_it(ask)) {
            ask.reply = Some(reply);
        }
        self.perform(performance, turn)
    }

    /// Plays as many steps as are due.
    pub(super) fn perform(&mut self, mut performance: Performance, turn: &mut Turn) -> Result<(), Error> {
        let tape = self.tape.clone();
        let recording = tape.get(performance.index);
        while let Some(step) = recording.steps.get(performance.next) {
            if let Role::Reply(asked) = step.role {
                // A request that this client could not take was never sent, and has no reply to wait for.
                match performance.asks.iter().find(|ask| ask.number == asked) {
                    Some(Ask { reply: None, .. }) => return self.wait(performance, None),
                    Some(Ask { reply: Some(reply), method, .. })
                        if !self.accept(&performance, step, reply, turn)? =>
                    {
                        let (asked, received) = (excerpt(method, 80), Box::new(reply.clone()));
                        let cause = Cause::OtherReply {
                            recording: performance.index,
                            asked,
                            recorded: step.source,
                            received,
                        };
                        return self.miss(&performance.request, !performance.is_answered, cause, turn);
                    }
                    _ => performance.anchor = (turn.now, step.ms),
                }
            } else {
                let due = performance.time_of(step, tape.matching.pace);
                if due > turn.now {
                    return self.wait(performance, Some(due));
                }
                let frame = self.load(&performance, step, turn)?;
                turn.actions.extend(self.address(&mut performance, step, frame, turn.now).map(Action::from));
            }
            performance.next += 1;
        }
        if let Ending::Died(end) = &recording.ending {
            turn.actions.push(Action::Deliver(Delivery::Exit((**end).clone())));
        }
        Ok(())
    }

    fn wait(&mut self, performance: Performance, due: Option<Time>) -> Result<(), Error> {
        self.waiting.push(Performance { due, request: performance.request.detached(), ..performance });
        Ok(())
    }

    /// A recorded message, with today's values in it.
    fn fill(&self, performance: &Performance, step: &Step, turn: &mut Turn) -> Result<Frame, Error> {
        let frame = self.tape.load(step.source)?;
        let (session, bindings) =
            (self.tape.get(performance.index).session, &turn.ledger.position(&self.lane).bindings);
        let fill = |json: Json| self.tape.variables.fill(json, session, bindings, &performance.fresh);
        Ok(match (frame.json().and_then(fill), frame.id()) {
            // An id is no variable, even if it looks like one.
            (Some(filled), Some(id)) => frame.with_bytes(filled).with_id(id),
            (Some(filled), None) => frame.with_bytes(filled),
            (None, _) => frame,
        })
    }

    fn load(&mut self, performance: &Performance, step: &Step, turn: &mut Turn) -> Result<Frame, Error> {
        let mut frame =
            self.ahead.take(step.source).map_or_else(|| self.fill(performance, step, turn), Ok)?;
        // A status belongs to the way that the request was asked, unless it is the server's own trouble.
        if self.tape.get(performance.index).context != performance.context
            && frame.status().is_some_and(|status| status < 500 && status != 429)
        {
            frame.http = frame.http.map(|http| Arc::new(Http { status: None, ..Http::clone(&http) }));
        }
        Ok(frame)
    }

    /// Makes a recorded message speak of the live request, or drops it if this client must not get it.
    fn address(
        &mut self,
        performance: &mut Performance,
        step: &Step,
        frame: Frame,
        now: Time,
    ) -> Option<Frame> {
        let (request, context) = (&performance.request, &performance.context);
        let recorded = self.tape.get(performance.index).context;
        let is_during = !performance.is_answered;
        let as_named =
            |request: &Frame| if step.quotes_id { request.with_quoted_ids() } else { request.clone() };
        let mut addressed = match step.role {
            Role::Response => {
                performance.is_answered = true;
                let mut response = era::adjust(frame, request, recorded.is_stateless);
                if recorded != *context && request.method() == "initialize" {
                    response = era::negotiate(response, request);
                }
                match step.quotes_id {
                    true => response.with_id(request.with_quoted_ids().id()?),
                    false => response.with_id(request.id()?),
                }
            }
            Role::About(owner) if owner != performance.index => {
                let owner = self.named.get(&owner)?;
                return Some(frame.about(&as_named(owner))?.in_exchange_of(owner));
            }
            Role::About(_) => {
                if frame.progress_of().is_some()
                    && request.meta("progressToken").is_some()
                    && !context.is_stateless
                {
                    performance.respond_after = now + GAP_AFTER_PROGRESS;
                }
                frame.about(&as_named(request))?
            }
            Role::Ask(number) => {
                let recorded_id = frame.id().filter(|_| {
                    era::can_take(&self.tape, performance.index, &frame, *context, &self.client)
                })?;
                let id = match self.asked.insert(recorded_id.into()) {
                    true => recorded_id.bytes().to_vec(),
                    false => json::quote(format!("mcpreel-{}", self.asked.len())),
                };
                let live_id = Json::parse(&id)?;
                self.asked.insert(live_id.into());
                let (ask, method) = (frame.with_id(live_id), frame.method().into());
                performance.asks.push(Ask {
                    number,
                    method,
                    recorded_id: recorded_id.into(),
                    id,
                    reply: None,
                });
                ask
            }
            Role::Notification | Role::Reply(_) => {
                if !era::wants(&frame, request, recorded, *context) {
                    return None;
                }
                match frame.cancels() {
                    Some(id) => {
                        let ask = performance.asks.iter().find(|ask| ask.recorded_id == id.into())?;
                        frame.replace(id, Json::parse(&ask.id)?)
                    }
                    None => frame,
                }
            }
        };
        addressed.exchange = performance.request.exchange.filter(|_| is_during);
        Some(addressed)
    }

    /// Whether the client's reply is the recorded one.
    fn accept(
        &self,
        performance: &Performance,
        step: &Step,
        reply: &Frame,
        turn: &mut Turn,
    ) -> Result<bool, Error> {
        let (tape, session) = (&self.tape, self.tape.get(performance.index).session);
        let [recorded, live] = [&tape.load(step.source)?, reply].map(|reply| tape.matching.outcome(reply));
        let (Some(stored), Some(received)) = (Json::parse(&recorded), Json::parse(&live)) else {
            return Ok(false);
        };
        let bindings = &turn.ledger.position(&self.lane).bindings;
        let place = Place { session, line: step.source.line };
        let Some(fresh) = tape.variables.compare(stored, place, received, bindings) else { return Ok(false) };
        turn.ledger.secrets.add(&fresh);
        self.bind(fresh, turn.ledger);
        Ok(true)
    }
}
