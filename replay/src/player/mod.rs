//! Plays recordings to one client.

mod ahead;
mod choose;
mod nearest;
mod playback;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use ahead::Ahead;
use choose::{Choice, Chooser};
use mcpreel_cassettes::{Error, Frame, Id, mcp};
use nearest::Likeness;
use playback::Playback;

use crate::{
    Action, Entry, Env, Lane, Ledger, Note, OwnStarts, Play, Tape, Time, era,
    miss::{self, Cause},
    tape::{Context, Ending, Handshake},
    variables::Fresh,
};

/// Give it each message of one client, in order, and call [`Self::handle_time`] at each [`Self::deadline`].
/// Its position in the tape is its lane's, in the ledger, so it goes on where another player stopped.
pub(crate) struct Player {
    pub(crate) tape: Arc<Tape>,
    pub(crate) lane: Lane,
    own_starts: OwnStarts,
    client: Handshake,
    has_warned: bool,
    /// The answers that are waiting for the client.
    waiting: Vec<Playback>,
    /// Those that are waiting for their time, by that and by how many waited before them.
    timed: BTreeMap<(Time, u64), Playback>,
    ever_timed: u64,
    /// The live requests that later answers may name, by recording: subscriptions and tasks.
    named: HashMap<u32, Frame>,
    /// The ids of the server's requests so far. A repeated answer must not use one twice.
    asked: HashSet<Id>,
    /// The recordings that were played with [`Play::Tentatively`], by request.
    tentative: HashMap<Id, (u32, Fresh)>,
    ahead: Ahead,
    likeness: Likeness,
}

impl Player {
    pub(crate) fn new(tape: Arc<Tape>, lane: Lane, own_starts: OwnStarts) -> Self {
        Self {
            tape,
            lane,
            own_starts,
            client: Handshake::default(),
            has_warned: false,
            waiting: Vec::new(),
            timed: BTreeMap::new(),
            ever_timed: 0,
            named: HashMap::new(),
            asked: HashSet::new(),
            tentative: HashMap::new(),
            ahead: Ahead::default(),
            likeness: Likeness::default(),
        }
    }

    /// The line of the recording that this request matches now.
    pub(crate) fn line_for(
        &self,
        request: &Frame,
        takes_nearest: bool,
        ledger: &mut Ledger,
    ) -> Result<Option<u32>, Error> {
        let (context, mut choice) = self.choose(request, ledger)?;
        if takes_nearest {
            choice = self.or_nearest(choice, request, context, ledger)?;
        }
        if let Ok(choice) = &choice {
            ledger.learn_values(request, &choice.fresh);
        }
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
    pub(crate) fn read_ahead(&mut self) {
        self.ahead.read(&self.tape);
    }

    /// When [`Self::handle_time`] has something to do.
    pub(crate) fn deadline(&self) -> Option<Time> {
        self.timed.keys().next().map(|(due, _)| *due)
    }

    pub(crate) fn handle_time(&mut self, env: &mut Env) -> Result<(), Error> {
        while let Some(due) = self.timed.first_entry().filter(|first| first.key().0 <= env.now) {
            let playback = due.remove();
            self.play(playback, env)?;
        }
        Ok(())
    }

    /// Whether a response is still to come with time alone, so that the session should not end yet.
    pub(crate) fn is_busy(&self) -> bool {
        self.timed.values().any(|playback| !playback.is_answered)
    }

    /// The answer to a request that was played tentatively has reached the client after all.
    pub(crate) fn confirm(&mut self, id: &Id, ledger: &mut Ledger) {
        if let Some((recording, fresh)) =
            self.tentative.remove(id).filter(|(index, _)| !ledger.position(&self.lane).played.has(*index))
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

    pub(crate) fn handle_notification(&mut self, notification: &Frame, env: &mut Env) -> Result<(), Error> {
        if let Some(id) = notification.cancels().map(Id::from) {
            let is_cancelled = |request: &Frame| request.id().is_some_and(|own| Id::from(own) == id);
            self.waiting.retain(|playback| playback.is_answered || !is_cancelled(&playback.request));
            self.timed.retain(|_, playback| playback.is_answered || !is_cancelled(&playback.request));
            self.named.retain(|_, request| !is_cancelled(request));
            self.tentative.remove(&id);
        } else if let (context, Ok(Choice { index, fresh, .. })) = self.choose(notification, env.ledger)? {
            self.use_up(index, fresh, env.ledger);
            self.play(
                Playback::new(&self.tape, index, notification.clone(), context, Fresh::new(), env.now),
                env,
            )?;
        }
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

    /// In place of a miss, the recording that is most like the request.
    fn or_nearest(
        &self,
        choice: Result<Choice, Cause>,
        request: &Frame,
        context: Context,
        ledger: &mut Ledger,
    ) -> Result<Result<Choice, Cause>, Error> {
        if !matches!(choice, Err(Cause::NotRecorded | Cause::UsedUp(_))) {
            return Ok(choice);
        }
        let played = &ledger.position(&self.lane).played;
        for index in self.likeness.ranked(&self.tape, request, |index| played.has(index))? {
            if self.obstacle(request, index, context)?.is_none() {
                return Ok(Ok(Choice { index, fresh: Fresh::new(), is_repeat: played.has(index) }));
            }
        }
        Ok(choice)
    }

    /// Why a recording that matches cannot be played to this client, if it cannot.
    fn obstacle(&self, request: &Frame, index: u32, context: Context) -> Result<Option<Cause>, Error> {
        if mcp::is_housekeeping(&request.method()) && !self.may_play_housekeeping(index, context)? {
            return Ok(Some(Cause::NotRecorded));
        }
        Ok(era::obstacle(&self.tape, index, context, &self.client)?.map(|why| Cause::CannotCross(index, why)))
    }

    /// Plays the request's recording, or says why there is none to play.
    pub(crate) fn handle_request(
        &mut self,
        request: &Frame,
        play: Play,
        takes_nearest: bool,
        env: &mut Env,
    ) -> Result<Result<(), Cause>, Error> {
        let method = request.method();
        if method == "initialize" {
            self.client = Handshake::of(request);
        }
        let is_call = !mcp::is_housekeeping(&method);
        let (context, mut choice) = self.choose(request, env.ledger)?;
        if takes_nearest && choice.is_err() {
            choice = self.or_nearest(choice, request, context, env.ledger)?;
            if let Ok(Choice { index, .. }) = choice {
                miss::note_nearest(&self.tape, &self.lane, request, index, env.ledger)?;
            }
        }
        if is_call {
            env.ledger.matched(self.line_of(&choice));
        }
        let Choice { index, fresh, is_repeat } = match choice {
            Ok(choice) => choice,
            Err(cause) => return Ok(Err(cause)),
        };
        let again = if is_repeat { ", again" } else { "" };
        tracing::debug!("{}: plays {}{again}", self.tape.name(), Note::of(&self.tape, index));
        if self.tape.was_given_up(index) {
            env.actions.push(Action::Tell(format!(
                "{} gets no answer, as in the recording",
                env.ledger.secrets.title(request)
            )));
        }
        env.ledger.learn_values(request, &fresh);
        if is_call {
            self.warn_if_stale(request, env);
            if is_repeat {
                env.ledger.enter(Entry::Repeat(Note::of(&self.tape, index)));
            } else if env.ledger.position(&self.lane).is_out_of_order(&self.tape, index)? {
                env.ledger.enter(Entry::OutOfOrder(Note::of(&self.tape, index)));
            }
        }
        if let (Play::Tentatively, Some(id)) = (play, request.id()) {
            self.tentative.insert(id.into(), (index, fresh.clone()));
        } else {
            // The id of a request whose answer a fault took may be used again.
            if !self.tentative.is_empty()
                && let Some(id) = request.id()
            {
                self.tentative.remove(&id.into());
            }
            self.use_up(index, fresh.clone(), env.ledger);
        }
        if request.is_listening() || request.param("task").is_some() {
            self.named.insert(index, request.detached());
        }
        self.ahead.expect(index + 1);
        let mut playback = Playback::new(&self.tape, index, request.clone(), context, fresh, env.now);
        self.keep_order(&mut playback);
        self.play(playback, env).map(Ok)
    }

    fn warn_if_stale(&mut self, request: &Frame, env: &mut Env) {
        if env.ledger.position(&self.lane).has_gone_live && !std::mem::replace(&mut self.has_warned, true) {
            env.actions.push(Action::Tell(format!(
                "{} is replayed, after a call that may have changed the live server; \
                 if it must see that change, record again with --record all",
                env.ledger.secrets.title(request)
            )));
        }
    }

    /// Housekeeping that failed for one client must not lock out another.
    fn may_play_housekeeping(&self, index: u32, context: Context) -> Result<bool, Error> {
        let recording = self.tape.get(index);
        if recording.context == context {
            return Ok(recording.ending != Ending::Waits);
        }
        Ok(self.tape.response(index)?.is_some_and(|response| response.error().is_none()))
    }
}
