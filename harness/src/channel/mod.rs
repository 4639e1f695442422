//! How the processes of a test reach the one that serves them.
//!
//! The process that serves, `run` or a fixture, holds every [`Server`](crate::Server). A stand-in only
//! carries bytes: between its client and that process, and if it is told to start the live server, between
//! that process and the server. So a live server has the environment and the folder that the client gave it.
//!
//! A server that was running before anyone knew it for one is *adopted*: its streams are led through the
//! process that serves. A hook asks that process one question on each connection.

mod adopted;
mod message;
mod pass;
mod relayed;
mod service;
mod stand_in;
#[cfg(unix)]
mod watch;

pub(crate) use adopted::{Adopted, Streams};
pub(crate) use message::{Called, Invocation};
pub(crate) use relayed::Relay;
pub(crate) use service::{Host, Plan, Service};
pub use stand_in::StandIn;
pub(crate) use stand_in::{SERVE, WATCH, ask};
