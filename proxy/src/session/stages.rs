//! The stages that a frame passes, in order: faults, the player, the recorder.
//!
//! A step ends with frames in two queues. Writing them out may block, so that is left to the session.

use std::collections::VecDeque;

use mcpreel_cassettes::{End, Event, Frame, Kind, Recorder, Side};
use mcpreel_replay::{Action, Batches, Delivery, Injector, Lane, Ledger, Passage, Play, Player, Time};

use super::latecomer::Latecomer;
use crate::{Pipeline, tell};

pub(super) struct Stages {
    injector: Injector,
    batches: Batches,
    player: Option<Player>,
    /// The live server, when it is behind the player.
    latecomer: Latecomer,
    /// With the time that its session began.
    recorder: Option<(Recorder, Time)>,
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

type Done = Result<(), mcpreel_cassettes::Error>;

impl Stages {
    pub(super) fn new(pipeline: &Pipeline, lane: Lane) -> Self {
        let plan = &pipeline.plan;
        Self {
            injector: Injector::default(),
            batches: Batches::default(),
            player: plan.tape.clone().map(|tape| {
                Player::new(tape, lane, plan.server.is_some()).preferring(plan.own_starts.clone())
            }),
            latecomer: Latecomer::default(),
            recorder: None,
            has_warned: false,
            to_client: VecDeque::new(),
            to_server: VecDeque::new(),
        }
    }

    pub(super) fn start_recording(&mut self, step: &mut Step) -> Done {
        if self.recorder.is_none() {
            self.recorder = step.pipeline.recorder()?.map(|recorder| (recorder, step.now));
        }
        Ok(())
    }

    pub(super) fn record(&mut self, event: &Event, step: &mut Step) -> Done {
        if let Some((recorder, began)) = &mut self.recorder {
            let known = recorder.known_secrets();
            recorder.write(step.now.saturating_sub(*began).as_secs_f64() * 1000.0, event)?;
            for warning in recorder.take_warnings() {
                tell(warning);
            }
            // Then there is nothing in it for the ledger either, which is spared a second scan.
            if recorder.known_secrets() == known {
                return Ok(());
            }
        }
        step.ledger.overhear(event);
        Ok(())
    }

    pub(super) fn finish_recording(&mut self, end: &End, step: &mut Step) -> Done {
        self.record(&Event::End(end.clone()), step)?;
        self.recorder = None;
        Ok(())
    }

    pub(super) fn handle_client(&mut self, frame: Frame, step: &mut Step) -> Done {
        if self.player.is_none() && step.pipeline.faults().list.is_empty() {
            let requests = frame.messages().filter(|message| message.kind() == Kind::Request);
            requests.for_each(|request| step.ledger.requested(&request, None, step.now));
            return self.forward(frame, step);
        }
        self.to_client.extend(self.batches.handle_client(&frame));
        for message in frame.messages() {
            let mut play = Play::Use;
            if message.kind() == Kind::Notification {
                self.injector.handle_notification(&message);
            } else if message.kind() == Kind::Request {
                match self.admit(&message, step)? {
                    Passage::Stopped => continue,
                    Passage::Watched(how) => play = how,
                    Passage::Clear => {}
                }
            }
            match &mut self.player {
                Some(player) => {
                    self.latecomer.overhear(&message);
                    let mut actions = Vec::new();
                    player.handle(message, play, step.now, step.ledger, &mut actions)?;
                    self.act_for_player(actions, step)?;
                }
                None => self.forward(message, step)?,
            }
        }
        Ok(())
    }

    /// Takes note of a request, and lets the faults decide what becomes of it.
    fn admit(&mut self, request: &Frame, step: &mut Step) -> Result<Passage, mcpreel_cassettes::Error> {
        let faults = step.pipeline.faults();
        let player = self.player.as_ref().filter(|_| !faults.list.is_empty());
        let line = player.map(|player| player.foresee(request, step.ledger)).transpose()?.flatten();
        step.ledger.requested(request, line, step.now);
        let mut actions = Vec::new();
        let passage =
            self.injector.handle_request(request, line, &faults, step.now, step.ledger, &mut actions);
        self.act(actions, step)?;
        Ok(passage)
    }

    /// Like [`Self::handle_client`], for a reverse proxy, which does its own forwarding.
    pub(super) fn tap_client(
        &mut self,
        frame: &Frame,
        step: &mut Step,
    ) -> Result<Passage, mcpreel_cassettes::Error> {
        self.injector.handle_notification(frame);
        let passage = if frame.kind() == Kind::Request { self.admit(frame, step)? } else { Passage::Clear };
        if passage != Passage::Stopped {
            self.record(&Event::Message(Side::Client, frame.clone()), step)?;
        }
        Ok(passage)
    }

    pub(super) fn handle_server(&mut self, frame: Frame, step: &mut Step) -> Done {
        self.record(&Event::Message(Side::Server, frame.clone()), step)?;
        if frame.is_unclean() && !std::mem::replace(&mut self.has_warned, true) {
            tell(
                "the server sent something that is not plain JSON; it is passed on, but clients may reject it",
            );
        }
        match self.latecomer.handle_server(&frame) {
            Some(held) => held.into_iter().try_for_each(|frame| self.forward(frame, step)),
            None => self.deliver(frame.into(), step),
        }
    }

    pub(super) fn read_ahead(&mut self) {
        self.player.iter_mut().for_each(Player::read_ahead);
    }

    pub(super) fn handle_client_end(&mut self) {
        self.injector.handle_client_end();
    }

    pub(super) fn handle_time(&mut self, step: &mut Step) -> Done {
        let (mut played, mut injected) = (Vec::new(), Vec::new());
        if let Some(player) = &mut self.player {
            player.handle_time(step.now, step.ledger, &mut played)?;
        }
        self.act_for_player(played, step)?;
        self.injector.handle_time(step.now, &mut injected);
        self.act(injected, step)
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.player.iter().filter_map(Player::deadline).chain(self.injector.deadline()).min()
    }

    /// Whether an answer is only waiting for its time.
    pub(super) fn is_busy(&self) -> bool {
        self.injector.deadline().is_some() || self.player.as_ref().is_some_and(Player::is_busy)
    }

    /// Whether something for the server has yet to reach its queue.
    pub(super) fn is_holding(&self) -> bool {
        self.latecomer.is_holding()
    }

    /// Sends something towards the client, past the faults.
    pub(super) fn deliver(&mut self, delivery: Delivery, step: &mut Step) -> Done {
        let mut actions = Vec::new();
        self.injector.handle_server(delivery, step.now, step.ledger, &mut actions);
        self.act(actions, step)
    }

    fn forward(&mut self, frame: Frame, step: &mut Step) -> Done {
        self.record(&Event::Message(Side::Client, frame.clone()), step)?;
        self.to_server.push_back(frame);
        Ok(())
    }

    fn act_for_player(&mut self, actions: Vec<Action>, step: &mut Step) -> Done {
        actions.into_iter().try_for_each(|action| match action {
            Action::Deliver(delivery) => self.deliver(delivery, step),
            other => self.act([other], step),
        })
    }

    fn act(&mut self, actions: impl IntoIterator<Item = Action>, step: &mut Step) -> Done {
        for action in actions {
            match action {
                Action::Deliver(delivery) => self.to_client.extend(self.batches.handle_server(delivery)),
                Action::Forward(frame) => {
                    if let Some(frame) = self.latecomer.handle_client(frame) {
                        self.start_recording(step)?;
                        self.forward(frame, step)?;
                    }
                }
                Action::Tell(message) => tell(message),
                Action::Note(note) => self.record(&Event::Fault(Box::new(note)), step)?,
                Action::Confirm(id) => {
                    self.player.iter_mut().for_each(|player| player.confirm(&id, step.ledger))
                }
            }
        }
        Ok(())
    }
}
