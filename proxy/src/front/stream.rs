//! A client at the other end of a byte stream, who sees what it would on stdio.

use std::{future::pending, io, sync::Arc, time::Duration};

use bytes::Bytes;
use mcpreel_cassettes::{End, Frame, Lines};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::handle::{Deliveries, Handle};
use crate::{Pipeline, platform::Signal};

impl Pipeline {
    /// Serves one session, and says how the server ended. `stop` ends it as a client that leaves does, or
    /// with a signal.
    pub async fn serve_stream(
        self: &Arc<Self>,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        stop: impl Future<Output = Option<Signal>>,
    ) -> anyhow::Result<End> {
        /// For the last output of a stopped session to reach a client that may not be reading.
        const GRACE: Duration = Duration::from_millis(250);
        if self.state.is_unavailable()? {
            return Ok(super::unavailable(self));
        }
        let (session, deliveries) = self.open()?;
        let stopping = async {
            session.stop(stop.await);
            session.ended().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            never = async { read(input, &session).await; pending().await } => never,
            _ = write(output, deliveries) => {}
            () = stopping => {}
        }
        session.stop(None);
        Ok(session.ended().await)
    }
}

async fn read(input: impl AsyncRead + Unpin, session: &Handle) {
    let mut lines = LineReader::new(input, session.0.pipeline.state.max_message);
    loop {
        match lines.next().await {
            Ok(Some(line)) => session.send(Frame::from_line(line)).await,
            Ok(None) => return session.end_input().await,
            Err(error) => return super::refuse_input(&session.0, error).await,
        }
    }
}

/// Returns once the session has ended and all is written, or the client has gone.
async fn write(output: impl AsyncWrite + Unpin, mut deliveries: Deliveries) -> io::Result<()> {
    let mut output = Some(output);
    while let Some(delivery) = deliveries.next().await {
        match (&mut output, super::line_of(&delivery)) {
            (Some(open), Some(line)) => open.write_all(&line).await?,
            (Some(open), None) => {
                open.shutdown().await?;
                output = None;
            }
            (None, _) => {}
        }
    }
    Ok(())
}

/// The lines of a stream, up to a length.
pub struct LineReader<R> {
    input: R,
    lines: Lines,
    block: Vec<u8>,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(input: R, longest: usize) -> Self {
        Self { input, lines: Lines::new(longest), block: Vec::with_capacity(64 * 1024) }
    }

    /// The next line, or `None` once the stream has ended or broken. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            if let Some(line) = self.lines.pop().map_err(io::Error::other)? {
                return Ok(Some(line));
            }
            self.block.clear();
            match self.input.read_buf(&mut self.block).await {
                Ok(1..) => self.lines.push(&self.block),
                _ => return Ok(self.lines.rest()),
            }
        }
    }
}
