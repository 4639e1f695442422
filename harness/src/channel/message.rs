//! The channel's messages, one line of JSON each. They never go through a file, because arguments and
//! environments hold secrets.

use std::{collections::BTreeMap, path::PathBuf};

use mcpreel_cassettes::End;
use mcpreel_proxy::platform::Signal;
use serde::{Deserialize, Serialize};

use crate::spec::Program;

/// The first line of a connection.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// A stand-in has been started. It then reads [`Order`]s, and keeps the connection until it ends.
    Start(Invocation),
    /// The rest of this connection is one of the pipes of the stand-in with this number.
    Pipe(u64, Pipe),
    /// A stand-in is about to become the program with this number. It reads whether to hand over stderr too,
    /// and sends both ends of each stream.
    Watch(u64),
    /// A hook asks or tells something, and reads one line in answer.
    Hook(serde_json::Value),
}

/// How a stand-in was started.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Invocation {
    pub(crate) called: Called,
    pub(crate) args: Vec<String>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
}

impl Invocation {
    /// Whether it was started by this command's name, with these arguments.
    pub(crate) fn is(&self, (name, args): &(Option<String>, Vec<String>)) -> bool {
        self.args == *args && matches!(&self.called, Called::Command(own) if Some(own) == name.as_ref())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Called {
    /// By a command's name, through the PATH.
    Command(String),
    /// By the path or the argument that stands for one server.
    Server(String),
    /// By a hook, with the number that it was given for a start.
    Hook(u64),
}

/// Each has a connection of its own and goes one way, so that none waits for another, and closing it ends it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Pipe {
    FromClient,
    ToClient,
    ToServer,
    FromServer,
    /// Lines of [`News`].
    News,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// This is no server: be the real program.
    Pass,
    /// Open the client's pipes and the news, under this number.
    Serve(u64),
    /// Start the live server, and open its pipes.
    Spawn(Program),
    Signal(Signal),
    Tell(String),
    /// Write this line to stderr as it is.
    Stderr(String),
    /// Write out what the client has yet to get, and end with this status.
    Exit(u8),
}

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    /// The stand-in has been asked to end.
    Signalled(Signal),
    Stderr(String),
    /// The live server is gone, and all its output has been sent.
    Ended(End),
}

pub(super) fn line(message: &impl Serialize) -> Vec<u8> {
    // Paths have been made text, and nothing else can fail.
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}
