//! What the transports with one stream each way have in common.

use anyhow::Context;
use mcpreel_cassettes::Frame;

use super::{Owed, bridge::Bridge};

pub(super) trait Writer {
    /// Returns the server's refusal of the frame, on a transport that has such.
    async fn write(&mut self, frame: &Frame) -> anyhow::Result<Option<Frame>>;
}

pub(super) trait Reader {
    /// `None` once the server has closed the stream.
    async fn read(&mut self) -> anyhow::Result<Option<Frame>>;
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
        _ = owed.subscribe().wait_for(Owed::is_empty).await;
        anyhow::Ok(())
    };
    let receiving = async {
        while let Some(frame) = reader.read().await? {
            pass_on(frame).await;
        }
        inbox.tell(&format_args!("{} has closed the connection", pool.remote));
        if !owed.borrow().is_empty() {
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
