//! Each record mode and each outcome, through every command that can record. They must all agree.

use crate::support::*;

const CASSETTE: &str = "c/srv.jsonl";

#[derive(Debug, PartialEq, Clone, Copy)]
enum Fate {
    Absent,
    Unchanged,
    Written,
    Appended,
}

/// Whether the live server was started, whether all passed, and what became of the cassette.
type Outcome = (bool, bool, Fate);

/// Makes a handshake, and calls `tool` unless it is empty. Returns whether that passed.
type Command = fn(&Dir, &str) -> bool;

/// `before` is a command that runs the client, if there is one.
fn passes(dir: &Dir, before: &[&str], tool: &str, server: &[&str]) -> bool {
    let opening = request(1, "initialize", hello(json!({}))).to_string();
    let call = request(2, "tools/call", json!({"name": tool, "arguments": {}})).to_string();
    let client = [PEER, "converse $@", &opening, if tool.is_empty() { "" } else { &call }];
    let line = [before, &client, server].concat();
    Process::start(&mut dir.program(line[0], &line[1..])).finish().code == Some(0)
}

fn replay(dir: &Dir, tool: &str) -> bool {
    passes(dir, &[], tool, &[MCPREEL, "replay", CASSETTE, "--", "peer", "versioned"])
}

fn run(dir: &Dir, tool: &str) -> bool {
    dir.write(".mcp.json", r#"{"mcpServers": {"srv": {"command": "peer", "args": ["versioned"]}}}"#);
    passes(
        dir,
        &[MCPREEL, "run", "--config", ".mcp.json", "--cassettes", "c", "--"],
        tool,
        &["peer", "versioned"],
    )
}

fn drive(dir: &Dir, tool: &str) -> bool {
    let step = if tool.is_empty() { "restart: srv".into() } else { format!("call: {tool}") };
    dir.write("s.yaml", format!("servers:\n  srv: [peer, versioned]\nsteps:\n  - {step}\n"));
    dir.run(&["drive", "s.yaml", "--cassettes", "c"]).code == Some(0)
}

fn fixture(dir: &Dir, tool: &str) -> bool {
    let mut fixture = dir.start(&["fixture"]);
    fixture.send(
        &json!({"kind": "server", "server": ["peer", "versioned"], "cassette": CASSETTE, "options": {}}),
    );
    let addresses = fixture.receive();
    let Some(command) = addresses["servers"]["srv"]["command"].as_array() else { return false };
    let passed = passes(dir, &[], tool, &command.iter().filter_map(Value::as_str).collect::<Vec<_>>());
    fixture.write(if passed { "passed\n" } else { "failed\n" });
    fixture.receive()["failures"] == json!([]) && passed
}

/// `before` is the tool that the cassette was recorded with, if there is a cassette.
fn outcome(command: Command, settings: &str, before: Option<&str>, tool: &str) -> Outcome {
    let dir = Dir::new();
    dir.write("version", "old");
    let old = before.map(|tool| {
        assert!(command(&dir, tool));
        std::fs::remove_file(dir.path("started")).unwrap();
        dir.read(CASSETTE)
    });
    dir.write("version", "new");
    dir.write("mcpreel.yaml", settings);
    let passed = command(&dir, tool);
    let fate = match (old, std::fs::read_to_string(dir.path(CASSETTE)).ok()) {
        (_, None) => Fate::Absent,
        (old, new) if old == new => Fate::Unchanged,
        (Some(old), Some(new)) if new.starts_with(&old) => Fate::Appended,
        _ => Fate::Written,
    };
    (dir.path("started").exists(), passed, fate)
}

#[test]
fn every_command_does_the_same_in_each_mode() {
    use Fate::{Absent, Appended, Unchanged, Written};
    let (live, offline) = (true, false);
    let table: [(&str, Option<&str>, &str, Outcome); 21] = [
        ("record: none", None, "a", (offline, false, Absent)),
        ("record: none", Some("a"), "a", (offline, true, Unchanged)),
        ("record: none", Some("a"), "b", (offline, false, Unchanged)),
        ("record: none", Some(""), "", (offline, true, Unchanged)),
        ("record: once", None, "a", (live, true, Written)),
        ("record: once", None, "", (live, true, Written)),
        ("record: once", None, "die", (live, false, Absent)),
        ("record: once", Some("a"), "a", (offline, true, Unchanged)),
        ("record: once", Some("a"), "b", (offline, false, Unchanged)),
        ("record: once", Some(""), "", (offline, true, Unchanged)),
        ("record: once", Some(""), "a", (live, true, Written)),
        ("record: once", Some(""), "die", (live, false, Unchanged)),
        ("record: new", None, "a", (live, true, Written)),
        ("record: new", Some("a"), "a", (offline, true, Unchanged)),
        ("record: new", Some("a"), "b", (live, true, Appended)),
        ("record: all", None, "a", (live, true, Written)),
        ("record: all", Some("a"), "a", (live, true, Written)),
        ("record: all", Some("a"), "", (live, true, Unchanged)),
        ("record: all", Some("a"), "die", (live, false, Unchanged)),
        ("{record: once, audit: true}", None, "a", (live, true, Written)),
        ("{record: all, audit: true}", Some("a"), "a", (live, true, Written)),
    ];
    let commands: [(&str, Command); 4] =
        [("replay", replay), ("run", run), ("drive", drive), ("fixture", fixture)];
    let mut wrong = Vec::new();
    for (settings, before, tool, expected) in table {
        for (name, command) in commands {
            let found = outcome(command, settings, before, tool);
            if found != expected {
                wrong.push(format!("{name}, {settings}, from {before:?}, calling {tool:?}: {found:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
