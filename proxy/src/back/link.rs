//! What a back is given to work with, and what a transport of another crate must provide.

use std::{fmt::Display, sync::Arc};

use futures_util::future::BoxFuture;
use mcpreel_cassettes::{End, Frame, Header};
use mcpreel_replay::Delivery;
use tokio::sync::{mpsc, watch};

use crate::platform::Signal;

/// A session, as its back sees it. Each future is ready once the client has taken what came of the call, so
/// a back that awaits it reads no faster than the client does.
pub trait Inbox: Send + Sync {
    fn handle_server(&self, frame: Frame) -> BoxFuture<'_, ()>;
    /// Gives the client something that the server did not say, and that is not recorded.
    fn deliver(&self, delivery: Delivery) -> BoxFuture<'_, ()>;
    fn handle_stderr(&self, line: String);
    /// The server has closed its output, and may or may not have exited.
    fn handle_server_end(&self);
    /// Ends the session with an error.
    fn fail(&self, why: String);
    /// A request did not reach the server, or its answer could not be read, and the session goes on.
    fn note_lost_request(&self);
    /// A request was refused because the stored login has failed.
    fn note_failed_login(&self);
    fn tell(&self, message: &dyn Display);
    fn max_message(&self) -> usize;
}

/// One session's connection to its back.
pub struct Link {
    pub inbox: Arc<dyn Inbox>,
    /// Closes when the client will send no more.
    pub frames: mpsc::Receiver<Frame>,
    /// The last signal that has asked the server to end.
    pub stop: watch::Receiver<Option<Signal>>,
}

/// A way to reach a server that this crate does not know. `Display` names the server, without secrets.
pub trait Transport: Display + Send + Sync {
    fn header(&self) -> Header;
    /// What the server is given that may be secret.
    fn settings(&self) -> Vec<(String, String)>;
    /// Serves one session. It must return once the server is gone and all that it said is in the inbox, and
    /// soon after a signal. It may be dropped at any point.
    fn serve(self: Arc<Self>, link: Link) -> BoxFuture<'static, End>;
}
