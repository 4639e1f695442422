//! A client at the other end of a byte stream, who sees what it would on stdio.

use std::{future::pending, sync::Arc};

use mcpreel_cassettes::{End, Frame, Lines};
use mcpreel_replay::Delivery;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

use crate::{
    Pipeline,
    outlet::BACKLOG,
    session::{Session, Stop},
};

impl Pipeline {
    /// Serves one session until it ends or `stop` comes, and says how the server ended.
    pub async fn serve_stream(
        self: &Arc<Self>,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        stop: impl Future,
    ) -> anyhow::Result<End> {
        if self.turns_away()? {
            return Ok(super::unavailable());
        }
        let (outlet, mut deliveries) = mpsc::channel(BACKLOG);
        let session = Session::open(self, None, outlet)?;
        let write = async {
            loop {
                let delivery = tokio::select! {
                    biased;
                    delivery = deliveries.recv() => delivery?,
                    _ = session.ended() => return None,
                };
                if let Delivery::Exit(end) = delivery {
                    return Some(end);
                }
                output.write_all(&super::line_of(&delivery)?).await.ok()?;
            }
        };
        let exit = tokio::select! {
            biased;
            never = async { read(input, &session).await; pending().await } => never,
            exit = write => exit,
            _ = stop => None,
        };
        drop(deliveries);
        session.stop(Stop::ClientLeft);
        let end = session.ended().await;
        Ok(exit.unwrap_or(end))
    }
}

async fn read(mut input: impl AsyncRead + Unpin, session: &Arc<Session>) {
    let (mut lines, mut block) = (Lines::new(session.pipeline.plan.max_message), vec![0; 64 * 1024]);
    loop {
        match lines.pop() {
            Ok(Some(line)) => session.submit(Frame::from_line(line)).done().await,
            Ok(None) => match input.read(&mut block).await {
                Ok(count @ 1..) => lines.push(&block[..count]),
                _ => break,
            },
            Err(error) => return session.stop(Stop::Failed(format!("cannot read from the client: {error}"))),
        }
    }
    if let Some(line) = lines.rest() {
        session.submit(Frame::from_line(line)).done().await;
    }
    session.handle_client_end().await;
}
