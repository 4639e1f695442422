//! Plays one recording, step by step, to the request that it answers.

use std::{borrow::Cow, sync::Arc, time::Duration};

use mcpreel_cassettes::{
    Error, Frame, Http, Id, Kind,
    json::{self, Json},
    text::excerpt,
};

use super::Player;
use crate::{
    Action, Delivery, Env, Ledger, Tape, Time, era,
    miss::{self, Cause},
    tape::{Context, Ending, Role, Step},
    variables::{Fresh, Place, Value},
};

/// The TypeScript 1.x client drops progress that it reads together with the response.
const GAP_AFTER_PROGRESS: Duration = Duration::from_millis(20);

pub(super) struct Playback {
    index: u32,
    pub(super) request: Frame,
    context: Context,
    /// Values that the ledger may not have, because the recording is played tentatively.
    fresh: Fresh,
    next: usize,
    /// A live time and the recorded time that it stands for.
    anchor: (Time, f64),
    /// The response goes no sooner than this.
    respond_after: Time,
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

impl Playback {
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
            asks: Vec::new(),
            is_answered,
        }
    }

    fn time_of(&self, step: &Step, pace: Option<f64>) -> Time {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let seconds = (step.ms - self.anchor.1).max(0.0) * pace.unwrap_or(0.0) / 1000.0;
        let time = self.anchor.0 + Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST).min(LONGEST);
        if step.role == Role::Response { time.max(self.respond_after) } else { time }
    }
}

impl Player {
    /// Returns false for a reply to a request that the player did not send.
    pub(crate) fn handle_reply(&mut self, reply: &Frame, env: &mut Env) -> Result<bool, Error> {
        let id = reply.id().map(Id::from);
        let is_it = |ask: &Ask| ask.reply.is_none() && Json::parse(&ask.id).map(Id::from) == id;
        let has_asked = |playback: &Playback| playback.asks.iter().any(is_it);
        let waiting = self.waiting.extract_if(.., |it| has_asked(it)).next();
        let Some(mut playback) =
            waiting.or_else(|| Some(self.timed.extract_if(.., |_, it| has_asked(it)).next()?.1))
        else {
            return Ok(false);
        };
        if let Some(ask) = playback.asks.iter_mut().find(|ask| is_it(ask)) {
            ask.reply = Some(reply.clone());
        }
        self.play(playback, env).map(|()| true)
    }

    /// Holds a response back until the late ones that came before it in the recording have gone. Else its
    /// client would finish early, and get those as it shuts down, which the Python 1.x client does not survive.
    pub(super) fn keep_order(&self, playback: &mut Playback) {
        let tape = &self.tape;
        let own = tape.get(playback.index).response();
        let Some(own) = own.filter(|_| tape.matching.is_of_scope && tape.matching.pace.is_none()) else {
            return;
        };
        for earlier in self.timed.values().filter(|it| !it.is_answered) {
            let recording = tape.get(earlier.index);
            if let Some(step) = recording.response().filter(|step| step.source.line < own.source.line)
                && playback.index < recording.precedes
            {
                let due = earlier.time_of(step, tape.pace(earlier.index));
                playback.respond_after = playback.respond_after.max(due);
            }
        }
    }

    /// Plays as many steps as are due.
    pub(super) fn play(&mut self, mut playback: Playback, env: &mut Env) -> Result<(), Error> {
        let tape = self.tape.clone();
        let recording = tape.get(playback.index);
        while let Some(step) = recording.steps.get(playback.next) {
            if let Role::Reply(asked) = step.role {
                // A request that this client could not take was never sent, and has no reply to wait for.
                match playback.asks.iter().find(|ask| ask.number == asked) {
                    Some(Ask { reply: None, .. }) => return self.wait(playback, None),
                    Some(Ask { reply: Some(reply), method, .. })
                        if !self.accept(&playback, step, reply, env)? =>
                    {
                        let (asked, received) = (excerpt(method, 80), Box::new(reply.clone()));
                        let cause = Cause::OtherReply {
                            recording: playback.index,
                            asked,
                            recorded: step.source,
                            received,
                        };
                        return miss::report(
                            &tape,
                            &self.lane,
                            &playback.request,
                            !playback.is_answered,
                            cause,
                            env,
                        );
                    }
                    _ => playback.anchor = (env.now, step.ms),
                }
            } else {
                let due = playback.time_of(step, tape.pace(playback.index));
                if due > env.now {
                    return self.wait(playback, Some(due));
                }
                let frame = self.load(&playback, step, env)?;
                env.actions.extend(self.address(&mut playback, step, frame, env.now).map(Action::from));
            }
            playback.next += 1;
        }
        if let Ending::Died(end) = &recording.ending {
            env.actions.push(Action::Deliver(Delivery::Exit((**end).clone())));
        }
        Ok(())
    }

    fn wait(&mut self, playback: Playback, due: Option<Time>) -> Result<(), Error> {
        let playback = Playback { request: playback.request.detached(), ..playback };
        match due {
            Some(due) => {
                self.ever_timed += 1;
                self.timed.insert((due, self.ever_timed), playback);
            }
            None => self.waiting.push(playback),
        }
        Ok(())
    }

    /// A recorded message, with today's values in it.
    fn fill(&self, playback: &Playback, step: &Step, env: &mut Env) -> Result<Frame, Error> {
        let frame = self.tape.load(step.source)?;
        let mut fresh = Cow::Borrowed(&playback.fresh);
        if self.tape.matching.is_of_scope {
            fresh.to_mut().extend(self.settings_in(&frame, playback, env.ledger));
        }
        let (session, bindings) =
            (self.tape.get(playback.index).session, &env.ledger.position(&self.lane).bindings);
        let fill = |json: Json| self.tape.variables.fill(json, session, bindings, &fresh);
        Ok(match (frame.json().and_then(fill), frame.id()) {
            // An id is no variable, even if it looks like one.
            (Some(filled), Some(id)) => frame.with_bytes(filled).with_id(id),
            (Some(filled), None) => frame.with_bytes(filled),
            (None, _) => frame,
        })
    }

    /// For each secret in a message that no request has given a value, the server's setting of that name.
    fn settings_in(&self, frame: &Frame, playback: &Playback, ledger: &mut Ledger) -> Fresh {
        let mut secrets =
            self.tape.variables.secrets_in(frame.bytes(), self.tape.get(playback.index).session);
        let bindings = &ledger.position(&self.lane).bindings;
        secrets.retain(|secret| {
            bindings.get(secret).is_none() && playback.fresh.iter().all(|(own, _)| own != secret)
        });
        let value = |text: &String| Value { text: text.clone(), is_string: true, is_guess: false };
        secrets
            .into_iter()
            .filter_map(|secret| Some((secret.clone(), value(ledger.settings.get(&*secret.name)?))))
            .collect()
    }

    fn load(&mut self, playback: &Playback, step: &Step, env: &mut Env) -> Result<Frame, Error> {
        let mut frame = self.ahead.take(step.source).map_or_else(|| self.fill(playback, step, env), Ok)?;
        // A status belongs to the way that the request was asked, unless it is the server's own trouble.
        if self.tape.get(playback.index).context != playback.context
            && frame.status().is_some_and(|status| status < 500 && status != 429)
        {
            frame.http = frame.http.map(|http| Arc::new(Http { status: None, ..Http::clone(&http) }));
        }
        Ok(frame)
    }

    /// Makes a recorded message speak of the live request, or drops it if this client must not get it.
    fn address(&mut self, playback: &mut Playback, step: &Step, frame: Frame, now: Time) -> Option<Frame> {
        let (request, context) = (&playback.request, &playback.context);
        let recorded = self.tape.get(playback.index).context;
        let is_during = !playback.is_answered;
        let as_named =
            |request: &Frame| if step.quotes_id { request.with_quoted_ids() } else { request.clone() };
        let mut addressed = match step.role {
            Role::Response => {
                playback.is_answered = true;
                let mut response = era::adjust(frame, request, recorded.is_stateless);
                if recorded != *context && request.method() == "initialize" {
                    response = era::negotiate(response, request);
                }
                match step.quotes_id {
                    true => response.with_id(request.with_quoted_ids().id()?),
                    false => response.with_id(request.id()?),
                }
            }
            Role::About(owner) if owner != playback.index => {
                let owner = self.named.get(&owner)?;
                return Some(frame.about(&as_named(owner))?.in_exchange_of(owner));
            }
            Role::About(_) => {
                if frame.progress_of().is_some()
                    && request.meta("progressToken").is_some()
                    && !context.is_stateless
                {
                    playback.respond_after = playback.respond_after.max(now + GAP_AFTER_PROGRESS);
                }
                frame.about(&as_named(request))?
            }
            Role::Ask(number) => {
                let recorded_id = frame
                    .id()
                    .filter(|_| era::can_take(&self.tape, playback.index, &frame, *context, &self.client))?;
                let id = match self.asked.insert(recorded_id.into()) {
                    true => recorded_id.bytes().to_vec(),
                    false => json::quote(format!("mcpreel-{}", self.asked.len())),
                };
                let live_id = Json::parse(&id)?;
                self.asked.insert(live_id.into());
                let (ask, method) = (frame.with_id(live_id), frame.method().into());
                playback.asks.push(Ask { number, method, recorded_id: recorded_id.into(), id, reply: None });
                ask
            }
            Role::Notification | Role::Reply(_) => {
                if !era::wants(&frame, request, recorded, *context) {
                    return None;
                }
                match frame.cancels() {
                    Some(id) => {
                        let ask = playback.asks.iter().find(|ask| ask.recorded_id == id.into())?;
                        frame.replace(id, Json::parse(&ask.id)?)
                    }
                    None => frame,
                }
            }
        };
        addressed.exchange = playback.request.exchange.filter(|_| is_during);
        Some(addressed)
    }

    /// Whether the client's reply is the recorded one.
    fn accept(&self, playback: &Playback, step: &Step, reply: &Frame, env: &mut Env) -> Result<bool, Error> {
        let (tape, session) = (&self.tape, self.tape.get(playback.index).session);
        let [recorded, live] = [&tape.load(step.source)?, reply].map(|reply| tape.matching.outcome(reply));
        let (Some(stored), Some(received)) = (Json::parse(&recorded), Json::parse(&live)) else {
            return Ok(false);
        };
        let bindings = &env.ledger.position(&self.lane).bindings;
        let place = Place { session, line: step.source.line };
        let Some(fresh) = tape.variables.compare(stored, place, received, bindings) else { return Ok(false) };
        env.ledger.learn_values(reply, &fresh);
        self.bind(fresh, env.ledger);
        Ok(true)
    }
}
