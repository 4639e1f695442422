//! Transports, child processes, and the pipeline between them.
//!
//! This crate is internal to mcpreel and changes without notice: depend on `mcpreel` instead.
//!
//! A [`Pipeline`] says what lies between clients and their answers. Each client gets a session of it.
//! A *front* feeds the session what a client sends, and a *back* what a server sends; each also has
//! an outlet for the other direction. Neither knows of the other, so any two can be paired.

mod back;
mod front;
mod http;
mod journal;
pub mod login;
mod outlet;
mod pipeline;
pub mod platform;
mod session;
mod state;

use std::{fmt::Display, io::Write};

pub use back::{Inbox, Link, Process, Program, Remote, Transport, Upstream};
pub use front::{
    Access, Address, Connection, Deliveries, Guard, Handle, LineReader, Listen, Listener, Token, serve_stdio,
};
use mcpreel_cassettes::lock;
pub use pipeline::{Backend, Pipeline, Tell};
pub use state::{Sharing, State};

/// Says something to the user on stderr, in one write, and does not mind if nobody listens.
pub fn tell(message: impl Display) {
    _ = std::io::stderr().write_all(format!("mcpreel: {message}\n").as_bytes());
}
