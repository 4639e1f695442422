//! Serves one client from a tape.

mod ahead;
mod choose;
mod era;
mod habits;
mod perform;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use ahead::Ahead;
use choose::{Choice, Chooser};
use mcpreel_cassettes::{Error, Frame, Id, Kind, json::Json, mcp};
use perform::Performance;

use crate::{
    Action, Entry, Lane, Ledger, Note, OwnStarts, Tape, Time,
    miss::{Cause, Explainer},
    tape::{Context, Ending, Handshake},
    variables::Fresh,
};

/// How a request counts against its recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Play {
    Use,
    /// The answer may never reach the client, so the recording stays unused unless that is confirmed.
    Lend,
}

pub struct Player {
    tape: Arc<Tape>,
    lane: Lane,
    own_starts: OwnStarts,
    /// Misses go to a live server.
    has_live_server: bool,
    client: Handshake,
    has_called: bool,
    has_warned: bool,
    /// The answers that are waiting for their time or for the client.
    waiting: Vec<Performance>,
    /// The live requests that later answers may name, by recording: subscriptions and tasks.
    named: HashMap<u32, Frame>,
    /// The ids of the server's requests so far. A repeated answer must not use one twice.
    asked: HashSet<Id>,
    lent: HashMap<Id, (u32, Fresh)>,
    ahead: Ahead,
}

/// What each step of the player needs from outside.
struct Turn<'a> {
    now: Time,
    ledger: &'a mut Ledger,
    actions: &'a mut Vec<Action>,
}

impl Player {
    pub fn new(tape: Arc<Tape>, lane: Lane, has_live_server: bool) -> Self {
        Self {
            tape,
            lane,
            own_starts: OwnStarts::default(),
            has_live_server,
            client: Handshake::default(),
            has_called: false,
            has_warned: false,
            waiting: Vec::new(),
            named: HashMap::new(),
            asked: HashSet::new(),
            lent: HashMap::new(),
            ahead: Ahead::default(),
        }
    }

    /// Puts the recordings of these starts first.
    pub fn preferring(self, own_starts: OwnStarts) -> Self {
        Self { own_starts, ..self }
    }

    /// Takes one message of the client; a batch must have been taken apart.
    pub fn handle(
        &mut self,
        frame: Frame,
        play: Play,
        now: Time,
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) -> Result<(), Error> {
        let turn = &mut Turn { now, ledger, actions };
        let mut refuse = |code, message| {
            let id = frame.id().unwrap_or(Json::NULL);
            turn.actions.push(Frame::failure(id, code, message).in_exchange_of(&frame).into());
        };
        match frame.kind() {
            Kind::Junk if frame.bytes().trim_ascii().is_empty() => {}
            Kind::Junk => refuse(mcp::PARSE_ERROR, "Parse error: the message is not valid JSON"),
            Kind::Stray | Kind::Batch => {
                refuse(mcp::INVALID_REQUEST, "Invalid request: the message is not JSON-RPC")
            }
            Kind::Response => self.handle_reply(frame, turn)?,
            Kind::Notification => self.handle_notification(frame, turn)?,
            Kind::Request => self.handle_request(frame, play, turn)?,
        }
        Ok(())
    }

    /// The line of the recording that this request matches now.
    pub fn foresee(&self, request: &Frame, ledger: &mut Ledger) -> Result<Option<u32>, Error> {
        let choice = self.choose(request, ledger)?.1;
        choice.iter().for_each(|choice| ledger.secrets.add(&choice.fresh));
        Ok(self.line_of(&choice))
    }

    fn line_of(&self, choice: &Result<Choice, Cause>) -> Option<u32> {
        match choice {
            Ok(Choice { index, .. }) | Err(Cause::Unanswered(index)) => {
                Some(self.tape.get(*index).request.line)
            }
            Err(_) => None,
        }
    }

    /// Prepares the likeliest next answer. Call it once the last one has gone out.
    pub fn read_ahead(&mut self) {
        self.ahead.read(&self.tape);
    }

    /// When [`Self::handle_time`] has something to do.
    pub fn deadline(&self) -> Option<Time> {
        self.waiting.iter().filter_map(Performance::due).min()
    }

    pub fn handle_time(
        &mut self,
        now: Time,
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) -> Result<(), Error> {
        let turn = &mut Turn { now, ledger, actions };
        let mut due: Vec<_> =
            self.waiting.extract_if(.., |it| it.due().is_some_and(|due| due <= now)).collect();
        due.sort_by_key(Performance::due);
        due.into_iter().try_for_each(|performance| self.perform(performance, turn))
    }

    /// Whether a response is still to come with time alone, so that the session should not end yet.
    pub fn is_busy(&self) -> bool {
        self.waiting.iter().any(|performance| performance.due().is_some() && !performance.is_answered)
    }

    /// The answer to a lent request has reached the client after all.
    pub fn confirm(&mut self, id: &Id, ledger: &mut Ledger) {
        if let Some((recording, fresh)) =
            self.lent.remove(id).filter(|(index, _)| !ledger.position(&self.lane).played.has(*index))
        {
            self.use_up(recording, fresh, ledger);
            ledger.enter(Entry::Spared { lane: self.lane.clone(), recording });
        }
    }

    fn use_up(&self, recording: u32, fresh: Fresh, ledger: &mut Ledger) {
        ledger.enter(Entry::Played { lane: self.lane.clone(), recording });
        self.bind(fresh, ledger);
    }

    fn bind(&self, fresh: Fresh, ledger: &mut Ledger) {
        for (variable, value) in fresh {
            ledger.enter(Entry::Bound { lane: self.lane.clone(), variable, value });
        }
    }

    fn handle_notification(&mut self, notification: Frame, turn: &mut Turn) -> Result<(), Error> {
        if let Some(id) = notification.cancels().map(Id::from) {
            let is_cancelled = |request: &Frame| request.id().is_some_and(|own| Id::from(own) == id);
            self.waiting.retain(|performance| performance.is_answered || !is_cancelled(&performance.request));
            self.named.retain(|_, request| !is_cancelled(request));
            self.lent.remove(&id);
        } else if let (context, Ok(choice)) = self.choose(&notification, turn.ledger)? {
            self.use_up(choice.index, choice.fresh, turn.ledger);
            self.perform(
                Performance::new(
                    &self.tape,
                    choice.index,
                    notification.clone(),
                    context,
                    Fresh::new(),
                    turn.now,
                ),
                turn,
            )?;
        }
        turn.actions.extend(self.has_live_server.then_some(Action::Forward(notification)));
        Ok(())
    }

    fn choose(
        &self,
        request: &Frame,
        ledger: &mut Ledger,
    ) -> Result<(Context, Result<Choice, Cause>), Error> {
        let context = Context::of(request, &self.client);
        // A notification awaits no answer, so what it caused is played as far as it can be.
        let obstacle =
            |index| if request.id().is_some() { self.obstacle(request, index, context) } else { Ok(None) };
        Ok((
            context,
            Chooser::new(&self.tape, ledger.position(&self.lane), &self.own_starts, request, context)
                .choose(obstacle)?,
        ))
    }

    /// Why a recording that matches cannot be played to this client, if it cannot.
    fn obstacle(&self, request: &Frame, index: u32, context: Context) -> Result<Option<Cause>, Error> {
        if mcp::is_housekeeping(&request.method()) && !self.is_fit_opening(index, context)? {
            return Ok(Some(Cause::NotRecorded));
        }
        Ok(era::obstacle(&self.tape, index, context, &self.client)?.map(|why| Cause::CannotCross(index, why)))
    }

    fn handle_request(&mut self, request: Frame, play: Play, turn: &mut Turn) -> Result<(), Error> {
        let method = request.method();
        if method == "initialize" {
            self.client = Handshake::of(&request);
        }
        let is_housekeeping = mcp::is_housekeeping(&method);
        let (context, choice) = self.choose(&request, turn.ledger)?;
        if !is_housekeeping {
            turn.ledger.matched(self.line_of(&choice));
        }
        self.has_called |= method == "tools/call";
        let Choice { index, fresh, is_repeat } = match choice {
            Ok(choice) => choice,
            Err(cause) => return self.improvise(request, cause, turn),
        };
        turn.ledger.secrets.add(&fresh);
        if self.has_live_server && !is_housekeeping {
            self.warn_if_stale(&request, turn);
        }
        if is_repeat && !is_housekeeping {
            turn.ledger.enter(Entry::Repeat(Note::of(&self.tape, index)));
        } else if !is_housekeeping && turn.ledger.position(&self.lane).is_out_of_order(&self.tape, index)? {
            turn.ledger.enter(Entry::OutOfOrder(Note::of(&self.tape, index)));
        }
        match (play, request.id()) {
            (Play::Lend, Some(id)) => _ = self.lent.insert(id.into(), (index, fresh.clone())),
            (_, id) => {
                // The id of a request whose answer was spoilt may be used again.
                id.filter(|_| !self.lent.is_empty()).and_then(|id| self.lent.remove(&id.into()));
                self.use_up(index, fresh.clone(), turn.ledger);
            }
        }
        if request.is_listening() || request.param("task").is_some() {
            self.named.insert(index, request.detached());
        }
        self.ahead.expect(index + 1);
        self.perform(Performance::new(&self.tape, index, request, context, fresh, turn.now), turn)
    }

    fn warn_if_stale(&mut self, request: &Frame, turn: &mut Turn) {
        if turn.ledger.position(&self.lane).has_gone_live && !std::mem::replace(&mut self.has_warned, true) {
            turn.actions.push(Action::Tell(format!(
                "{} is replayed, after a call that may have changed the live server; \
                 if it must see that change, record again with --record all",
                request.title()
            )));
        }
    }

    /// Housekeeping that failed for one client must not lock out another.
    fn is_fit_opening(&self, index: u32, context: Context) -> Result<bool, Error> {
        let recording = self.tape.get(index);
        if recording.context == context {
            return Ok(recording.ending != Ending::Waits);
        }
        Ok(self.tape.response(index)?.is_some_and(|response| response.error().is_none()))
    }

    /// A request that no recording answers: a habit, one for the live server, or a miss.
    fn improvise(&mut self, request: Frame, mut cause: Cause, turn: &mut Turn) -> Result<(), Error> {
        if self.has_live_server && !mcp::is_housekeeping(&request.method()) {
            match turn.ledger.replayed_write(&self.lane, &self.tape) {
                Some(write) => cause = Cause::TooLateForLive(write),
                None => {
                    if !self.tape.changes_nothing(&request.method(), request.tool().as_deref()) {
                        turn.ledger.enter(Entry::WentLive(self.lane.clone()));
                    }
                    turn.actions.push(Action::Forward(request));
                    return Ok(());
                }
            }
        }
        let Some(habit) = habits::answer(&self.tape, &request, self.has_called)? else {
            return self.miss(&request, true, cause, turn);
        };
        if habit.is_synthesised {
            turn.ledger.enter(Entry::Synthesised(Note {
                method: request.method().into(),
                tool: None,
                line: None,
                lines: Vec::new(),
            }));
        }
        turn.actions.push(habit.response.in_exchange_of(&request).into());
        Ok(())
    }

    fn miss(&self, request: &Frame, is_open: bool, cause: Cause, turn: &mut Turn) -> Result<(), Error> {
        let miss =
            Explainer { tape: &self.tape, ledger: turn.ledger, lane: &self.lane }.explain(request, cause)?;
        turn.actions.push(Action::Tell(miss.message.clone()));
        turn.actions.extend(
            request.id().filter(|_| is_open).map(|id| miss.to_error(id).in_exchange_of(request).into()),
        );
        turn.ledger.enter(Entry::Miss(miss));
        Ok(())
    }
}
