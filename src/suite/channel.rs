//! What a stand-in and its run say to each other, a line of JSON at a time.
//!
//! They talk, and share no file, because arguments, environments and variables hold secrets. The
//! stand-in keeps the connection until it ends, so the run knows when its cassettes are complete.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::assignment::Assignment;
use crate::clients::Program;

/// How a stand-in was started. It says this first.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Invocation {
    pub(super) called: Called,
    pub(super) args: Vec<String>,
    pub(super) cwd: PathBuf,
    pub(super) env: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Called {
    /// By a command's name, through the PATH.
    Command(String),
    /// By a server's own path, from the rewritten configuration.
    Server(String),
}

/// The run's reply. If it says anything more, or goes away, the stand-in is to end.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// This is no server: be the real program.
    Pass,
    /// With the live server, should it be needed.
    Serve(Box<(Assignment, Program)>),
    Refuse(String),
}

/// What kept a stand-in from serving. It says this last, if at all: its stderr may well go nowhere.
#[derive(Serialize, Deserialize)]
pub(super) struct Trouble(pub(super) String);

pub(super) fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    Ok([serde_json::to_vec(message)?, vec![b'\n']].concat())
}
