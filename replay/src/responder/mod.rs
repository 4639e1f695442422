//! Passes each request along a chain of responders, until one takes it.

mod defaults;
mod live;

use std::sync::Arc;

use defaults::DefaultAnswers;
use live::LiveServer;
use mcpreel_cassettes::{Error, Frame, Id, Kind, json::Json, mcp};

use crate::{
    Action, Env, Lane, Ledger, OwnStarts, Play, Tape, Time,
    miss::{self, Cause},
    player::Player,
};

/// A request that no responder has taken so far.
struct Request {
    frame: Frame,
    play: Play,
    /// Why it is a miss, if none takes it.
    cause: Cause,
}

trait Responder {
    /// Returns true if it has answered the request or sent it on. If not, it may set a better cause.
    fn respond(&mut self, request: &mut Request, env: &mut Env) -> Result<bool, Error>;
}

impl Responder for Player {
    fn respond(&mut self, request: &mut Request, env: &mut Env) -> Result<bool, Error> {
        let Err(cause) = self.handle_request(&request.frame, request.play, env)? else { return Ok(true) };
        request.cause = cause;
        Ok(false)
    }
}

/// All that may answer one client: recordings, then the live server, then default answers.
///
/// Give it each message of the client, in order, with batches taken apart. Call [`Self::handle_time`] at
/// each [`Self::deadline`]. Every call leaves actions in its [`Env`], which the caller must carry out in order.
pub struct Responders {
    player: Option<Player>,
    live_server: Option<LiveServer>,
    defaults: Option<DefaultAnswers>,
}

impl Responders {
    /// Everything goes to the live server.
    pub fn live() -> Self {
        Self { player: None, live_server: Some(LiveServer::Alone), defaults: None }
    }

    /// `lane` names the client's position in the tape.
    pub fn replaying(tape: Arc<Tape>, lane: Lane, own_starts: OwnStarts, has_live_server: bool) -> Self {
        Self {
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
                return self.respond(Request { frame, play, cause: Cause::NotRecorded }, env);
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
        let chain = [link(&mut self.player), link(&mut self.live_server), link(&mut self.defaults)];
        for responder in chain.into_iter().flatten() {
            if responder.respond(&mut request, env)? {
                return Ok(());
            }
        }
        // Without a player, the live server has taken it.
        let Some(Player { tape, lane, .. }) = &self.player else { return Ok(()) };
        miss::report(tape, lane, &request.frame, true, request.cause, env)
    }

    /// The line of the recording that this request matches now.
    pub fn line_for(&self, request: &Frame, ledger: &mut Ledger) -> Result<Option<u32>, Error> {
        self.player.as_ref().map_or(Ok(None), |player| player.line_for(request, ledger))
    }

    /// Prepares the likeliest next answer. Call it once the last one has gone out.
    pub fn read_ahead(&mut self) {
        if let Some(player) = &mut self.player {
            player.read_ahead();
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.player.as_ref()?.deadline()
    }

    pub fn handle_time(&mut self, env: &mut Env) -> Result<(), Error> {
        self.player.as_mut().map_or(Ok(()), |player| player.handle_time(env))
    }

    /// Whether a response is still to come with time alone, so that the session should not end yet.
    pub fn is_busy(&self) -> bool {
        self.player.as_ref().is_some_and(Player::is_busy)
    }

    /// Carries out an [`Action::Confirm`].
    pub fn confirm(&mut self, id: &Id, ledger: &mut Ledger) {
        if let Some(player) = &mut self.player {
            player.confirm(id, ledger);
        }
    }
}
