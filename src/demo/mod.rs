//! `mcpreel demo`: a small stateful server, and a tour that records, replays and breaks it.

mod client;
mod refusal;
mod runs;
mod server;
mod tasks;
mod tour;

pub(crate) use server::serve;
pub(crate) use tour::tour;
