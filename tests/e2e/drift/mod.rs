//! The commands that keep cassettes true to their servers.

mod check;
mod diff;
mod drive;
mod examples;
mod unchecked;
mod variables;
mod verify;

use crate::support::*;

const DEMO: [&str; 4] = ["--", MCPREEL, "demo", "--serve"];

/// A call of a tool that answers with JSON text.
fn call(name: &str, arguments: Value, answer: Value) -> (&'static str, Value, Value) {
    ("tools/call", tool(name, arguments), text(answer))
}

fn listing(tools: Value) -> (&'static str, Value, Value) {
    ("tools/list", json!({}), json!({"tools": tools}))
}

fn reader(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})
}

fn writer(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// Like [`Dir::cassette`], with the handshake in front, so that a replay of it can stand for a server.
fn session(dir: &Dir, name: &str, calls: &[(&str, Value, Value)]) {
    let about = json!({"name": "test", "version": "1"});
    let params =
        json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": about});
    let result = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about});
    dir.cassette(name, &[&[("initialize", params, result)], calls].concat());
}

impl Finished {
    fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    #[track_caller]
    fn omits(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text), "stdout has {text:?}: {:.4000}", self.stdout);
        self
    }
}
