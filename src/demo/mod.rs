//! `mcpreel demo`: a small stateful server, and a tour that records and replays it.

mod refusal;
mod runs;
mod server;
mod tasks;

pub(crate) use server::serve;
