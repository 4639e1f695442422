//! The server's side of a session.

mod link;
mod process;
mod program;
pub(crate) mod remote;

use std::{fmt, sync::Arc};

use futures_executor::block_on;
pub use link::{Inbox, Link, Transport};
use mcpreel_cassettes::{End, Frame, Header, Lines};
pub use process::Process;
pub use program::Program;
pub use remote::Remote;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};

use crate::{
    outlet::{BACKLOG, Outlet, Pipe},
    platform::Signal,
};

/// A live server.
#[derive(Clone)]
pub enum Upstream {
    Program(Program),
    Remote(Remote),
    Other(Arc<dyn Transport>),
}

impl Upstream {
    /// Fails now for what would fail at the first client: a command that does not exist.
    pub fn check(&self) -> anyhow::Result<()> {
        match self {
            Self::Program(program) => program.locate().map(drop),
            Self::Remote(_) | Self::Other(_) => Ok(()),
        }
    }

    /// Starts the server, calls `once_started`, and only then gives `inbox` what the server sends.
    pub(crate) fn start(
        &self,
        inbox: Arc<dyn Inbox>,
        once_started: impl FnOnce(),
    ) -> anyhow::Result<(Box<dyn Outlet<Frame>>, Back)> {
        let transport: Arc<dyn Transport> = match self {
            Self::Program(program) => {
                let (mut process, stdin) = Process::spawn(program)?;
                once_started();
                let log = inbox.clone();
                process.read(
                    move |stdout| read_messages(stdout, &*inbox),
                    move |line| log.handle_stderr(line),
                )?;
                return Ok((Box::new(Pipe::new(stdin)), Back::Process(process)));
            }
            Self::Remote(remote) => Arc::new(remote.clone()),
            Self::Other(transport) => transport.clone(),
        };
        once_started();
        let ((outlet, frames), (signals, stop)) = (mpsc::channel(BACKLOG), watch::channel(None));
        let task = JoinSet::from_iter([transport.serve(Link { inbox, frames, stop })]);
        Ok((Box::new(outlet), Back::Task { task, signals, end: End::default() }))
    }

    pub fn header(&self) -> Header {
        match self {
            Self::Program(program) => program.header(),
            Self::Remote(remote) => remote.header(),
            Self::Other(transport) => transport.header(),
        }
    }

    /// What the server is given that may be secret.
    pub fn settings(&self) -> Vec<(String, String)> {
        match self {
            Self::Program(program) => program.settings(),
            Self::Remote(remote) => remote.settings(),
            Self::Other(transport) => transport.settings(),
        }
    }
}

/// Without arguments, a user or a query, which may be secret.
impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Program(program) => program.fmt(f),
            Self::Remote(remote) => remote.fmt(f),
            Self::Other(transport) => transport.fmt(f),
        }
    }
}

fn read_messages(mut stdout: impl std::io::Read, inbox: &dyn Inbox) {
    let mut lines = Lines::new(inbox.max_message());
    loop {
        match lines.read(&mut stdout) {
            Ok(Some(line)) => block_on(inbox.handle_server(Frame::from_line(line))),
            Ok(None) => return inbox.handle_server_end(),
            Err(error) => return inbox.fail(format!("cannot read from the server: {error}")),
        }
    }
}

/// A server that has been started for one session. Dropping it ends that server at once.
pub(crate) enum Back {
    Process(Process),
    Task { task: JoinSet<End>, signals: watch::Sender<Option<Signal>>, end: End },
}

impl Back {
    /// Waits until the server is gone and all that it said has been handled. Safe to cancel.
    pub(crate) async fn ended(&mut self) -> End {
        match self {
            Self::Process(process) => process.ended().await,
            Self::Task { task, end, .. } => {
                if let Some(Ok(own)) = task.join_next().await {
                    *end = own;
                }
                end.clone()
            }
        }
    }

    /// What is known of the end, for a caller that can wait no longer.
    pub(crate) fn end_so_far(&self) -> End {
        match self {
            Self::Process(process) => process.end_so_far(),
            Self::Task { end, .. } => end.clone(),
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        match self {
            Self::Process(process) => process.signal(signal),
            Self::Task { signals, .. } if signal.is_stop() => _ = signals.send_replace(Some(signal)),
            Self::Task { .. } => {}
        }
    }
}
