//! The stages that a frame passes, in order: faults, the responders, the recorder.
//!
//! A step holds the ledger, and only fills queues. The session then stores the events, and writes out the frames.

use std::{collections::VecDeque, sync::atomic::Ordering::Relaxed};

use mcpreel_cassettes::{Caller, Event, Frame, Kind, Recorder, Side};
use mcpreel_replay::{
    Action, Batches, Delivery, Disposition, Env, Injector, Lane, Ledger, Match, Play, Responders, Time,
};

use super::lazy::LazyUpstream;
use crate::{Backend, Pipeline, lock};

pub(super) struct Stages {
    injector: Injector,
    batches: Batches,
    responders: Responders,
    upstream: LazyUpstream,
    is_recording: bool,
    /// Until the header is made.
    caller: Option<Caller>,
    /// With the time that its session began.
    recorder: Option<(Recorder, Time)>,
    /// How many of the state's variables the recorder has.
    vars_added: usize,
    unstored: Vec<Event>,
    /// How many events have been stored.
    pub(super) stored: u64,
    has_warned: bool,
    pub(super) to_client: VecDeque<Delivery>,
    pub(super) to_server: VecDeque<Frame>,
}

/// What a step works with.
pub(super) struct Step<'a> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) ledger: &'a mut Ledger,
    pub(super) now: Time,
}

/// Only reading the tape can fail.
pub(super) type Done<T = ()> = Result<T, mcpreel_cassettes::Error>;

impl Stages {
    pub(super) fn new(backend: &Backend, caller: Option<Caller>, lane: Lane) -> Self {
        let (responders, upstream) = match backend {
            Backend::Live(_) | Backend::Record(..) => (Responders::live(lane), LazyUpstream::open()),
            Backend::Replay(tape, own) | Backend::Extend(tape, own, ..) => {
                let has_live_server = backend.upstream().is_some();
                (
                    Responders::replaying(tape.clone(), lane, own.clone(), has_live_server),
                    LazyUpstream::default(),
                )
            }
        };
        Self {
            injector: Injector::default(),
            batches: Batches::default(),
            responders,
            upstream,
            is_recording: false,
            caller,
            recorder: None,
            vars_added: 0,
            unstored: Vec::new(),
            stored: 0,
            has_warned: false,
            to_client: VecDeque::new(),
            to_server: VecDeque::new(),
        }
    }

    pub(super) fn start_recording(&mut self, step: &Step) {
        if !self.is_recording
            && self.stored == 0
            && let Some(header) = step.pipeline.header(self.caller.take())
        {
            self.is_recording = true;
            self.unstored.push(Event::Start(Box::new(header)));
        }
    }

    pub(super) fn record(&mut self, event: Event, step: &mut Step) {
        if let Event::Message(side, frame) = &event {
            self.responders.watch(*side, frame, step.ledger);
        }
        if self.is_recording {
            self.is_recording = !matches!(event, Event::End(_));
            self.unstored.push(event);
        } else {
            step.ledger.learn_secrets(&event);
        }
    }

    /// Redacts and appends what the last step recorded. The ledger must not be held.
    pub(super) fn store(&mut self, pipeline: &Pipeline, now: Time) -> anyhow::Result<()> {
        for event in self.unstored.drain(..) {
            let now = pipeline.recorded_time(now);
            if matches!(event, Event::Start(_)) {
                self.recorder = pipeline.recorder().map(|recorder| (recorder, now));
            }
            let Some((recorder, began)) = &mut self.recorder else { continue };
            for var in &lock(&pipeline.state.vars)[self.vars_added..] {
                recorder.add_var(var);
                self.vars_added += 1;
            }
            let known = recorder.known_secrets();
            recorder.write(now.saturating_sub(*began).as_secs_f64() * 1000.0, &event)?;
            self.stored += 1;
            for warning in recorder.take_warnings() {
                pipeline.tell(warning);
            }
            // If the recorder found no new secret, the ledger would find none either.
            if recorder.known_secrets() > known {
                pipeline.state.with(|ledger| ledger.learn_secrets(&event))?;
            }
            if matches!(event, Event::End(_)) {
                self.recorder = None;
            }
        }
        Ok(())
    }

    pub(super) fn handle_client(&mut self, frame: Frame, step: &mut Step) -> Done {
        // A batch goes to a live server whole, unless something may happen to a part of it.
        if step.pipeline.backend.tape().is_none()
            && step.pipeline.state.faults().list.is_empty()
            && step.ledger.stubs().is_empty()
        {
            note_requests(&frame, step);
            self.forward(frame, step);
            return Ok(());
        }
        self.to_client.extend(self.batches.handle_client(&frame));
        for message in frame.messages() {
            let Some(play) = self.apply_faults(&message, step)?.play() else { continue };
            self.upstream.remember(&message);
            self.respond(step, |responders, env| responders.handle(message, play, env))?;
        }
        Ok(())
    }

    /// Takes a message that the client sent earlier, to another session. No fault hits it, and it is no call.
    pub(super) fn handle_repeated(&mut self, message: Frame, step: &mut Step) -> Done {
        self.upstream.remember(&message);
        self.respond(step, |responders, env| responders.handle(message, Play::Use, env))
    }

    fn apply_faults(&mut self, message: &Frame, step: &mut Step) -> Done<Disposition> {
        if message.kind() != Kind::Request {
            self.injector.handle_notification(message);
            return Ok(Disposition::Untouched);
        }
        let faults = step.pipeline.state.faults();
        let matched = if faults.list.is_empty() {
            Match::default()
        } else {
            self.responders.match_for(message, step.ledger)?
        };
        note_request(message, &matched, step);
        let mut actions = Vec::new();
        let disposition =
            self.injector.handle_request(message, &matched, &faults, step.now, step.ledger, &mut actions);
        self.act(actions, step);
        Ok(disposition)
    }

    /// What the responders deliver passes the faults.
    fn respond<T>(&mut self, step: &mut Step, work: impl FnOnce(&mut Responders, &mut Env) -> T) -> T {
        let mut actions = Vec::new();
        let outcome = work(
            &mut self.responders,
            &mut Env { now: step.now, ledger: step.ledger, actions: &mut actions },
        );
        for action in actions {
            match action {
                Action::Deliver(delivery) => self.deliver(delivery, step),
                other => self.act([other], step),
            }
        }
        outcome
    }

    /// Like [`Self::handle_client`], for a reverse proxy, which does its own forwarding.
    pub(super) fn tap_client(&mut self, frame: &Frame, step: &mut Step) -> Done<Disposition> {
        if frame.kind() == Kind::Batch {
            note_requests(frame, step);
        }
        let disposition = self.apply_faults(frame, step)?;
        let Some(play) = disposition.play() else { return Ok(disposition) };
        if frame.kind() == Kind::Request
            && self.respond(step, |responders, env| responders.try_stubs(frame.clone(), play, env))?
        {
            return Ok(Disposition::Stopped);
        }
        self.record(Event::Message(Side::Client, frame.clone()), step);
        Ok(disposition)
    }

    pub(super) fn handle_server(&mut self, frame: Frame, step: &mut Step) {
        self.record(Event::Message(Side::Server, frame.clone()), step);
        if frame.is_unclean() && !std::mem::replace(&mut self.has_warned, true) {
            step.pipeline.tell(
                "the server sent something that is not plain JSON; it is passed on, but clients may reject it",
            );
        }
        let Some(held) = self.upstream.handle_server(&frame) else { return self.deliver(frame.into(), step) };
        for frame in held {
            self.forward(frame, step);
        }
    }

    pub(super) fn read_ahead(&mut self) {
        self.responders.read_ahead();
    }

    pub(super) fn handle_client_end(&mut self) {
        self.injector.handle_client_end();
    }

    pub(super) fn handle_time(&mut self, step: &mut Step) -> Done {
        self.respond(step, Responders::handle_time)?;
        let mut actions = Vec::new();
        self.injector.handle_time(step.now, &mut actions);
        self.act(actions, step);
        Ok(())
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.responders.deadline().into_iter().chain(self.injector.deadline()).min()
    }

    /// Whether an answer is only waiting for its time.
    pub(super) fn is_busy(&self) -> bool {
        self.injector.deadline().is_some() || self.responders.is_busy()
    }

    /// Whether something for the server has yet to reach its queue.
    pub(super) fn is_holding(&self) -> bool {
        self.upstream.is_holding()
    }

    /// Sends something towards the client, past the faults.
    pub(super) fn deliver(&mut self, delivery: Delivery, step: &mut Step) {
        if self.responders.is_asking()
            && let Delivery::Message { frame, .. } = &delivery
            && self.respond(step, |responders, env| responders.take_answer(frame, env))
        {
            return;
        }
        let mut actions = Vec::new();
        self.injector.handle_server(delivery, step.now, step.ledger, &mut actions);
        self.act(actions, step);
    }

    fn forward(&mut self, frame: Frame, step: &mut Step) {
        self.record(Event::Message(Side::Client, frame.clone()), step);
        self.to_server.push_back(frame);
    }

    fn act(&mut self, actions: impl IntoIterator<Item = Action>, step: &mut Step) {
        for action in actions {
            match action {
                Action::Deliver(delivery) => self.to_client.extend(self.batches.handle_server(delivery)),
                Action::Forward(frame) => {
                    if let Some(frame) = self.upstream.handle_client(frame) {
                        self.start_recording(step);
                        self.forward(frame, step);
                    }
                }
                Action::Tell(message) => step.pipeline.tell(message),
                Action::Note(note) => self.record(Event::Fault(Box::new(note)), step),
                Action::Confirm(id) => self.responders.confirm(&id, step.ledger),
            }
        }
    }
}

/// For a frame that goes to the server whole.
fn note_requests(frame: &Frame, step: &mut Step) {
    for request in frame.messages().filter(|message| message.kind() == Kind::Request) {
        note_request(&request, &Match::default(), step);
    }
}

fn note_request(request: &Frame, matched: &Match, step: &mut Step) {
    if step.pipeline.backend.tape().is_none() || request.method() != "ping" {
        step.pipeline.state.was_used.store(true, Relaxed);
    }
    step.ledger.requested(request, matched, step.now);
}
