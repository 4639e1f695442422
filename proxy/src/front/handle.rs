//! A session that is driven by other code of ours, which sees every delivery as it is.

use std::sync::Arc;

use mcpreel_cassettes::{End, Frame};
use mcpreel_replay::Delivery;
use tokio::sync::mpsc;

use crate::{
    Pipeline,
    outlet::BACKLOG,
    platform::Signal,
    session::{Session, Stop},
};

/// Read its [`Deliveries`] from another task. The session lasts until it is stopped, or its input has ended.
#[derive(Clone)]
pub struct Handle(pub(super) Arc<Session>);

pub struct Deliveries {
    session: Arc<Session>,
    receiver: mpsc::Receiver<Delivery>,
}

impl Pipeline {
    /// Does not count as a start of the server: ask [`State::is_unavailable`](crate::State::is_unavailable) for that.
    pub fn open(self: &Arc<Self>) -> anyhow::Result<(Handle, Deliveries)> {
        let (outlet, receiver) = mpsc::channel(BACKLOG);
        let session = Session::open(self, outlet)?;
        Ok((Handle(session.clone()), Deliveries { session, receiver }))
    }
}

impl Handle {
    /// Waits while the server or the client is not reading.
    pub async fn send(&self, frame: Frame) {
        self.0.submit(frame).done().await;
    }

    /// Sends what the client sent earlier, to another session. No fault hits it, and it is no call.
    pub async fn repeat(&self, message: Frame) {
        self.0.repeat(message).done().await;
    }

    /// What has been asked is still answered.
    pub async fn end_input(&self) {
        self.0.handle_client_end().await;
    }

    /// Ends it as a client that leaves does, or with a signal.
    pub fn stop(&self, signal: Option<Signal>) {
        self.0.stop(signal.map_or(Stop::ClientLeft, Stop::Signalled));
    }

    pub async fn ended(&self) -> End {
        self.0.ended().await
    }
}

impl Deliveries {
    /// `None` once the session has ended and all has been read. Safe to cancel.
    pub async fn next(&mut self) -> Option<Delivery> {
        tokio::select! {
            biased;
            Some(delivery) = self.receiver.recv() => Some(delivery),
            _ = self.session.ended() => None,
        }
    }
}
