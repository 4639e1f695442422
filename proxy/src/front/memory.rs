//! A client in this very process.

use std::sync::Arc;

use mcpreel_cassettes::{End, Frame, Lines};
use mcpreel_replay::Delivery;
use tokio::sync::mpsc;

use crate::{
    Pipeline,
    outlet::BACKLOG,
    session::{Session, Stop},
};

/// One session, seen as a client on stdio would see it. Dropping it ends the session.
pub struct Connection {
    /// `Err` if a fault kept the server from starting.
    session: Result<Arc<Session>, End>,
    deliveries: mpsc::Receiver<Delivery>,
    /// The parts so far of a message that a fault sends in parts.
    lines: Lines,
}

impl Pipeline {
    pub fn connect(self: &Arc<Self>) -> anyhow::Result<Connection> {
        let (outlet, deliveries) = mpsc::channel(BACKLOG);
        let session = match self.state.is_unavailable()? {
            true => Err(super::unavailable(self)),
            false => Ok(Session::open(self, outlet)?),
        };
        Ok(Connection { session, deliveries, lines: Lines::new(usize::MAX) })
    }
}

impl Connection {
    /// Never waits. What is sent after the session's end is lost, as it would be on a wire.
    pub fn send(&self, frame: Frame) {
        if let Ok(session) = &self.session {
            session.submit(frame);
        }
    }

    /// The next message, or `None` when the stream has ended. Safe to cancel.
    pub async fn recv(&mut self) -> Option<Frame> {
        loop {
            let delivery = self.deliveries.recv().await?;
            if let Delivery::Message { frame, .. } = delivery {
                return Some(frame);
            }
            let Some(bytes) = super::line_of(&delivery) else {
                self.deliveries.close();
                return self.lines.rest().map(Frame::from_line);
            };
            self.lines.push(&bytes);
            if let Ok(Some(line)) = self.lines.pop() {
                return Some(Frame::from_line(line));
            }
        }
    }

    /// Ends the session as the SDKs do, and says how the server ended. `error` names any trouble.
    pub async fn close(mut self) -> End {
        self.deliveries.close();
        let session = match &self.session {
            Ok(session) => session,
            Err(end) => return end.clone(),
        };
        session.stop(Stop::ClientLeft);
        session.ended().await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Ok(session) = &self.session {
            session.stop(Stop::ClientLeft);
        }
    }
}
