//! The server's side of a session.

mod child;
pub(crate) mod remote;

use std::{fmt, sync::Arc};

pub use child::Program;
use mcpreel_cassettes::{End, Frame, Header};
pub use remote::Remote;
use tokio::sync::mpsc;

use crate::{
    outlet::{BACKLOG, Outlet},
    platform::Signal,
    session::Session,
};

/// A live server.
#[derive(Clone)]
pub enum Server {
    Program(Program),
    Remote(Remote),
}

impl Server {
    /// Fails now for what would fail at the first client: a command that does not exist.
    pub fn check(&self) -> anyhow::Result<()> {
        match self {
            Self::Program(program) => program.locate().map(drop),
            Self::Remote(_) => Ok(()),
        }
    }

    pub(crate) fn start(&self) -> anyhow::Result<(Box<dyn Outlet<Frame>>, Back)> {
        match self {
            Self::Remote(remote) => {
                let (outlet, frames) = mpsc::channel(BACKLOG);
                Ok((Box::new(outlet), Back::Link(remote::Link::new(remote, frames))))
            }
            Self::Program(program) => {
                program.start().map(|(stdin, child)| (Box::new(stdin) as _, Back::Child(child)))
            }
        }
    }

    pub fn header(&self) -> Header {
        match self {
            Self::Remote(remote) => remote.header(),
            Self::Program(program) => {
                let command = program.command.iter().map(|word| word.to_string_lossy().into()).collect();
                Header { transport: "stdio".into(), command, ..Header::default() }
            }
        }
    }

    /// What the server is given that may be secret.
    pub fn settings(&self) -> Vec<(String, String)> {
        match self {
            Self::Remote(remote) => remote.settings(),
            Self::Program(program) => program.settings(),
        }
    }
}

/// Without arguments, a user or a query, which may be secret.
impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Program(program) => {
                write!(f, "`{}`", program.command.first().cloned().unwrap_or_default().display())
            }
            Self::Remote(remote) => remote.fmt(f),
        }
    }
}

/// A server that has been started for one session.
pub(crate) enum Back {
    Child(child::Child),
    Link(remote::Link),
}

impl Back {
    /// Starts to feed the session what the server sends.
    pub(crate) fn attach(&mut self, session: &Arc<Session>) -> anyhow::Result<()> {
        match self {
            Self::Child(child) => child.attach(session)?,
            Self::Link(link) => link.attach(session),
        }
        Ok(())
    }

    /// Waits until the server is gone and all that it said has been handled. Safe to cancel.
    pub(crate) async fn ended(&mut self) -> End {
        match self {
            Self::Child(child) => child.ended().await,
            Self::Link(link) => link.ended().await,
        }
    }

    /// What is known of the end, for one that can wait no longer.
    pub(crate) fn end_so_far(&self) -> End {
        match self {
            Self::Child(child) => child.end.clone().unwrap_or_default(),
            Self::Link(_) => End::default(),
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        match self {
            Self::Child(child) => child.tree.signal(signal),
            Self::Link(link) if signal.is_stop() => link.stop(),
            Self::Link(_) => {}
        }
    }
}
