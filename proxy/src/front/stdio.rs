//! A client that has started us as its server.

use std::{fs::File, io, sync::Arc, thread};

use anyhow::Context;
use futures_executor::block_on;
use futures_util::future::BoxFuture;
use mcpreel_cassettes::{End, Frame, Lines};
use mcpreel_replay::Delivery;

use crate::{
    Pipeline,
    outlet::{Outlet, Pipe},
    platform::{self, Signals},
    session::{Session, Stop},
};

/// Serves the client on this process's stdio until the session ends, and passes signals on.
pub async fn serve_stdio(pipeline: &Arc<Pipeline>) -> anyhow::Result<End> {
    let mut signals = Signals::new()?;
    if pipeline.state.is_unavailable()? {
        return Ok(super::unavailable(pipeline));
    }
    let (stdin, stdout) = platform::take_stdio().context("cannot use stdin and stdout")?;
    platform::adopt_orphans();
    let session = Session::open(pipeline, Stdout(Some(Pipe::new(stdout))))?;
    let reading = session.clone();
    thread::Builder::new()
        .spawn(move || read(stdin, &reading))
        .context("cannot start a thread to read stdin")?;
    loop {
        tokio::select! {
            end = session.ended() => return Ok(end),
            signal = signals.next() => match signal.is_stop() {
                true => session.stop(Stop::Signalled(signal)),
                false => session.pass_on(signal),
            },
        }
    }
}

fn read(mut stdin: File, session: &Session) {
    let mut lines = Lines::new(session.pipeline.state.max_message);
    loop {
        match lines.read(&mut stdin) {
            Ok(Some(line)) => block_on(session.handle_client(Frame::from_line(line))),
            Err(error) if error.kind() != io::ErrorKind::ConnectionReset => {
                return block_on(super::refuse_input(session, error));
            }
            _ => return block_on(session.handle_client_end()),
        }
    }
}

/// `None` once the stream has been closed on purpose. What the server sends after that is dropped.
struct Stdout(Option<Pipe>);

impl Outlet<Delivery> for Stdout {
    fn send(&mut self, delivery: Delivery) -> BoxFuture<'_, io::Result<()>> {
        let bytes = super::line_of(&delivery);
        if matches!(delivery, Delivery::Disconnect { .. }) {
            self.0 = None;
        }
        Box::pin(async {
            match (&self.0, bytes) {
                (Some(pipe), Some(bytes)) => pipe.write(bytes).await,
                _ => Ok(()),
            }
        })
    }
}
