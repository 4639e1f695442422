//! What the transports with one stream each way have in common.

use std::collections::HashSet;

use anyhow::Context;
use mcpreel_cassettes::{Frame, Id, Kind};

use super::bridge::Bridge;

pub(super) trait Writer {
    /// Returns the server's refusal of the frame, on a transport that has such.
    async fn write(&mut self, frame: &Frame) -> anyhow::Result<Option<Frame>>;
}

pub(super) trait Reader {
    /// `None` once the server has closed the stream.
    async fn read(&mut self) -> anyhow::Result<Option<Frame>>;
}

/// The requests whose answers a client that has ended is still owed.
#[derive(Default)]
pub(crate) struct Owed(HashSet<Id>);

impl Owed {
    pub(crate) fn handle_client(&mut self, frame: &Frame) {
        for message in frame.messages() {
            if let Some(id) = message.cancels() {
                self.0.remove(&id.into());
            } else if message.kind() == Kind::Request && !message.is_listening() {
                self.0.extend(message.id().map(Id::from));
            }
        }
    }

    fn of(frame: &Frame) -> Self {
        let mut own = Self::default();
        own.handle_client(frame);
        own
    }

    /// Whether a frame has requests, and each has been answered or cancelled.
    pub(super) fn has_settled(&self, frame: &Frame) -> bool {
        let own = Self::of(frame).0;
        !own.is_empty() && own.is_disjoint(&self.0)
    }

    pub(crate) fn forget(&mut self, frame: &Frame) {
        for id in Self::of(frame).0 {
            self.0.remove(&id);
        }
    }

    /// Whether a response is for one of them.
    pub(crate) fn awaits(&self, response: &Frame) -> bool {
        response.id().into_iter().flat_map(Id::meant_by).any(|id| self.0.contains(&id))
    }

    pub(crate) fn handle_server(&mut self, frame: &Frame) {
        for response in frame.messages().filter(|message| message.kind() == Kind::Response) {
            if let Some(id) = response.id().into_iter().flat_map(Id::meant_by).find(|id| self.0.contains(id))
            {
                self.0.remove(&id);
            }
        }
    }
}

/// Runs a transport that has one stream each way, until the server goes or nothing more is owed.
pub(super) async fn run(
    bridge: &mut Bridge,
    first: Option<Frame>,
    mut writer: impl Writer,
    mut reader: impl Reader,
) -> anyhow::Result<()> {
    let Bridge { inbox, frames, pool } = bridge;
    let owed = tokio::sync::watch::Sender::new(Owed::default());
    let (inbox, owed) = (&**inbox, &owed);
    let pass_on = |frame: Frame| async move {
        inbox.handle_server(frame.clone()).await;
        owed.send_modify(|owed| owed.handle_server(&frame));
    };
    let sending = async {
        let mut next = first;
        while let Some(frame) = if next.is_some() { next.take() } else { frames.recv().await } {
            owed.send_modify(|owed| owed.handle_client(&frame));
            if let Some(refusal) = writer.write(&frame).await? {
                pass_on(refusal).await;
            }
        }
        _ = owed.subscribe().wait_for(|owed| owed.0.is_empty()).await;
        anyhow::Ok(())
    };
    let receiving = async {
        while let Some(frame) = reader.read().await? {
            pass_on(frame).await;
        }
        inbox.tell(&format_args!("{} has closed the connection", pool.remote));
        if !owed.borrow().0.is_empty() {
            inbox.note_lost_request();
        }
        anyhow::Ok(())
    };
    let outcome = tokio::select! {
        outcome = sending => outcome,
        outcome = receiving => outcome,
    };
    outcome.with_context(|| format!("the session with {} broke off", pool.remote))
}
