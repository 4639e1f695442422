//! How the processes of a test reach the one that serves them.
//!
//! The process that serves, `run` or a fixture, holds every [`Server`](crate::Server). A stand-in only
//! carries bytes: between its client and that process, and if it is told to start the live server, between
//! that process and the server. So a live server has the environment and the folder that the client gave it.

mod message;
mod pass;
mod relayed;
mod service;
mod stand_in;

pub(crate) use message::{Called, Invocation};
pub(crate) use relayed::Relay;
pub(crate) use service::{Host, Plan, Service};
pub use stand_in::StandIn;
