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
    let opening = ("initialize", hello(json!({"elicitation": {}})), welcome(json!({"tools": {}})));
    dir.cassette(name, &[&[opening], calls].concat());
}

fn drive(dir: &Dir, scenario: &str, flags: &[&str]) -> Finished {
    dir.write("s.yaml", scenario.replace("MCPREEL", &json!(MCPREEL).to_string()));
    dir.run(&[&["drive", "s.yaml"], flags].concat())
}
