//! Passes each request along a chain of responders, until one takes it.

mod defaults;
mod lister;
mod live;
mod stubs;

use std::sync::Arc;

use defaults::DefaultAnswers;
use lister::Lister;
use live::LiveServer;
use mcpreel_cassettes::{Error, Frame, Id, Kind, Side, json::Json, mcp};
use stubs::StubAnswers;

use crate::{
    Action, Env, Lane, Ledger, OwnStarts, Play, Stub, Tape, Time,
    miss::{self, Cause},
    player::Player,
    stub::Answer,
};

/// A request that no responder has taken so far.
struct Request {
    frame: Frame,
    play: Play,
    /// A stub lets it have the recording that is most like it.
    takes_nearest: bool,
    /// Why it is a miss, if none takes it.
    cause: Cause,
}

/// What would answer a request now.
#[derive(Default)]
pub struct Match {
    /// The line of the recorded request.
    pub line: Option<u32>,
    pub stub: Option<Arc<Stub>>,
}

trait Responder {
    /// Returns true if it has answered the request or sent it on. If not, it may set a better cause.
    fn respond(&mut self, request: &mut Request, env: &mut Env) -> Result<bool, Error>;
}

impl Responder for Player {
    fn respond(&mut self, request: &mut Request, env: &mut Env) -> Result<bool, Error> {
        let Err(cause) = self.handle_request(&request.frame, request.play, request.takes_nearest, env)?
        else {
            return Ok(true);
        };
        request.cause = cause;
        Ok(false)
    }
}

/// All that may answer one client: stubs, then recordings, then the live server, then default answers.
///
/// Give it each message of the client, in order, with batches taken apart. Call [`Self::handle_time`] at
/// each [`Self::deadline`]. Every call leaves actions in its [`Env`], which the caller must carry out in order.
pub struct Responders {
    stubs: StubAnswers,
    player: Option<Player>,
    live_server: Option<LiveServer>,
    defaults: Option<DefaultAnswers>,
}

impl Responders {
    /// Whatever no stub takes goes to the live server. Show it that traffic with [`Self::watch`].
    pub fn live(lane: Lane) -> Self {
        let stubs = StubAnswers { lane, tape: None, lister: Some(Lister::new()), tentative: <_>::default() };
        Self { stubs, player: None, live_server: Some(LiveServer::Alone), defaults: None }
    }

    /// `lane` names the client's position in the tape.
    pub fn replaying(tape: Arc<Tape>, lane: Lane, own_starts: OwnStarts, has_live_server: bool) -> Self {
        Self {
            stubs: StubAnswers {
                lane: lane.clone(),
                tape: Some(tape.clone()),
                lister: None,
                tentative: <_>::default(),
            },
            live_server: has_live_server.then(|| LiveServer::Behind(tape.clone(), lane.clone())),
            defaults: Some(DefaultAnswers::new(tape.clone())),
            player: Some(Player::new(tape, lane, own_starts)),
        }
    }

    pub fn handle(&mut self, frame: Frame, play: Play, env: &mut Env) -> Result<(), Error> {
        let mut refuse = |code, message| {
            let id = frame.id().unwrap_or(Json::NULL);
            env.actions.push(Frame::failure(id, code, message).in_exchange_of(&frame).into());
            Ok(())
        };
        let is_taken = match (frame.kind(), &mut self.player) {
            (Kind::Request, _) => {
                return self
                    .respond(Request { frame, play, takes_nearest: false, cause: Cause::NotRecorded }, env);
            }
            (_, None) => false,
            (Kind::Junk, _) if frame.bytes().trim_ascii().is_empty() => true,
            (Kind::Junk, _) => return refuse(mcp::PARSE_ERROR, "Parse error: the message is not valid JSON"),
            (Kind::Stray | Kind::Batch, _) => {
                return refuse(mcp::INVALID_REQUEST, "Invalid request: the message is not JSON-RPC");
            }
            (Kind::Response, Some(player)) => player.handle_reply(&frame, env)?,
            (Kind::Notification, Some(player)) => {
                player.handle_notification(&frame, env)?;
                false
            }
        };
        if !is_taken && self.live_server.is_some() {
            env.actions.push(Action::Forward(frame));
        }
        Ok(())
    }

    fn respond(&mut self, mut request: Request, env: &mut Env) -> Result<(), Error> {
        fn link(responder: &mut Option<impl Responder>) -> Option<&mut dyn Responder> {
            responder.as_mut().map(|responder| responder as _)
        }
        if let Some(defaults) = &mut self.defaults {
            defaults.note(&request.frame);
        }
        let chain = [
            Some(&mut self.stubs as _),
            link(&mut self.player),
            link(&mut self.live_server),
            link(&mut self.defaults),
        ];
        for responder in chain.into_iter().flatten() {
            if responder.respond(&mut request, env)? {
                return Ok(());
            }
        }
        // Without a player, the live server has taken it.
        let Some(Player { tape, lane, .. }) = &self.player else { return Ok(()) };
        miss::report(tape, lane, &request.frame, true, request.cause, env)
    }

    /// For a reverse proxy, which does its own forwarding. Returns whether a stub has answered.
    pub fn try_stubs(&mut self, frame: Frame, play: Play, env: &mut Env) -> Result<bool, Error> {
        if let Some(lister) = &mut self.stubs.lister {
            lister.may_ask = false;
        }
        self.stubs.respond(&mut Request { frame, play, takes_nearest: false, cause: Cause::NotRecorded }, env)
    }

    /// Takes note of a message to or from the live server.
    pub fn watch(&mut self, side: Side, frame: &Frame, ledger: &mut Ledger) {
        if let Some(lister) = &mut self.stubs.lister {
            lister.watch(side, frame, ledger);
        }
    }

    /// Whether the live server has yet to answer a request of our own.
    pub fn is_asking(&self) -> bool {
        self.stubs.lister.as_ref().is_some_and(Lister::is_asking)
    }

    /// Returns true if this is that answer, which the client must not get.
    pub fn take_answer(&mut self, frame: &Frame, env: &mut Env) -> bool {
        let Some(released) = self.stubs.lister.as_mut().and_then(|lister| lister.take_answer(frame, env))
        else {
            return false;
        };
        self.stubs.answer(released, env);
        true
    }

    pub fn match_for(&self, request: &Frame, ledger: &mut Ledger) -> Result<Match, Error> {
        let stub = ledger.stub_for(&self.stubs.lane, request);
        let takes_nearest =
            stub.as_ref().is_some_and(|(stub, uses)| matches!(stub.answer(*uses), Answer::Nearest));
        let line = match &self.player {
            Some(player) if stub.is_none() || takes_nearest => {
                player.line_for(request, takes_nearest, ledger)?
            }
            _ => None,
        };
        Ok(Match { line, stub: stub.map(|(stub, _)| stub) })
    }

    /// Prepares the likeliest next answer. Call it once the last one has gone out.
    pub fn read_ahead(&mut self) {
        if let Some(player) = &mut self.player {
            player.read_ahead();
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.player.as_ref().map_or_else(|| self.stubs.lister.as_ref()?.deadline, Player::deadline)
    }

    pub fn handle_time(&mut self, env: &mut Env) -> Result<(), Error> {
        if let Some(lister) =
            self.stubs.lister.as_mut().filter(|it| it.deadline.is_some_and(|due| due <= env.now))
        {
            let released = lister.release();
            self.stubs.answer(released, env);
        }
        self.player.as_mut().map_or(Ok(()), |player| player.handle_time(env))
    }

    /// Whether a response is still to come with time alone, so that the session should not end yet.
    pub fn is_busy(&self) -> bool {
        self.player.as_ref().is_some_and(Player::is_busy)
    }

    /// Carries out an [`Action::Confirm`].
    pub fn confirm(&mut self, id: &Id, ledger: &mut Ledger) {
        self.stubs.confirm(id, ledger);
        if let Some(player) = &mut self.player {
            player.confirm(id, ledger);
        }
    }
}
