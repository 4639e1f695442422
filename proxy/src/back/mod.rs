//! The server's side of a session.

mod child;

use std::sync::Arc;

pub use child::Program;
use mcpreel_cassettes::{End, Frame, Header};

use crate::{outlet::Outlet, platform::Signal, session::Session};

/// A live server.
#[derive(Clone)]
pub enum Server {
    Program(Program),
}

impl Server {
    /// Fails now for what would fail at the first client: a command that does not exist.
    pub fn check(&self) -> anyhow::Result<()> {
        match self {
            Self::Program(program) => program.locate().map(drop),
        }
    }

    pub(crate) fn start(&self) -> anyhow::Result<(Box<dyn Outlet<Frame>>, Back)> {
        match self {
            Self::Program(program) => {
                program.start().map(|(stdin, child)| (Box::new(stdin) as _, Back::Child(child)))
            }
        }
    }

    pub(crate) fn header(&self) -> Header {
        match self {
            Self::Program(program) => {
                let command = program.command.iter().map(|word| word.to_string_lossy().into()).collect();
                Header { transport: "stdio".into(), command, ..Header::default() }
            }
        }
    }

    /// What the server is given that may be secret.
    pub(crate) fn settings(&self) -> Vec<(String, String)> {
        match self {
            Self::Program(program) => {
                let set = program.env.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
                set.map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
                    .collect()
            }
        }
    }
}

/// A server that has been started for one session.
pub(crate) enum Back {
    Child(child::Child),
}

impl Back {
    /// Starts to feed the session what the server sends.
    pub(crate) fn attach(&mut self, session: &Arc<Session>) -> anyhow::Result<()> {
        match self {
            Self::Child(child) => child.attach(session),
        }
    }

    /// Waits until the server is gone and all that it said has been handled. Safe to cancel.
    pub(crate) async fn ended(&mut self) -> End {
        match self {
            Self::Child(child) => child.ended().await,
        }
    }

    /// What is known of the end, for one that can wait no longer.
    pub(crate) fn end_so_far(&self) -> End {
        match self {
            Self::Child(child) => child.end.clone().unwrap_or_default(),
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        match self {
            Self::Child(child) => child.tree.signal(signal),
        }
    }
}
