//! The shapes that read or rewrite files.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Shape;
use super::trial::{CASSETTE, Call, Trial, call, listing, messages};
use crate::arena::SERVER;
use crate::payload::Payload;
use crate::tools::uuid;

/// Ten times as many calls make a cassette of 46 MB.
const CALLS: usize = 3_700;

pub(super) const SHAPES: &[Shape] = &[
    ("growth-diff", "`diff` of calls of 1 KB, up to 46 MB", CALLS, diff),
    ("growth-check", "`check` of the same", CALLS, |trial, size| read(trial, size, &["check"], "passed", 1)),
    ("growth-tidy", "`tidy` of the same, which hides a value in each", CALLS, tidy),
    ("growth-show", "`show` of the same", CALLS, |trial, size| read(trial, size, &["show"], "fill", size)),
    ("growth-stats", "`stats` of the same", CALLS, |trial, size| read(trial, size, &["stats"], "fill", 1)),
    ("growth-export", "`export` of the same", CALLS, |trial, size| {
        read(trial, size, &["export", "--format", "csv"], "tools/call", size)
    }),
    ("growth-verify", "`verify` of calls", 1_000, verify),
    ("growth-drive", "`drive` of steps", 500, drive),
    ("growth-import", "`import` of calls", 2_000, import),
    ("growth-diff-ids", "`diff` of calls that each use a path that the server made", 1_000, diff_of_made_up),
    ("growth-diff-resources", "`diff` of resources that have all changed", 3_000, diff_of_resources),
    ("growth-tidy-rows", "`tidy` of the rows of one answer, half of them hidden already", 2_000, tidy_rows),
    ("growth-tokens", "`audit token` with so many tokens in the file", 2_000, tokens),
    ("growth-wrap", "`wrap` of servers, and `--undo`", 200, wrap),
];

fn text(text: String) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn long_session(size: usize) -> impl Iterator<Item = Call> {
    let fill = |n| {
        let (start, rest) = Payload::Prose.text(n, 1_000);
        ("tools/call", json!({"name": "fill", "arguments": {"n": n, "bytes": 1_000}}), text(start + rest))
    };
    [listing()].into_iter().chain((0..size).map(fill))
}

/// Checks that the command prints a text at least so many times.
fn read(trial: &Trial, size: usize, command: &[&str], text: &str, times: usize) -> Result<()> {
    trial.cassette(CASSETTE, [long_session(size)])?;
    trial.run(&[command, &[CASSETTE]].concat(), 0)?;
    anyhow::ensure!(trial.read("out")?.matches(text).count() >= times, "it printed too little");
    Ok(())
}

fn diff(trial: &Trial, size: usize) -> Result<()> {
    trial.cassette(CASSETTE, [long_session(size)])?;
    trial.cassette("new.jsonl", [long_session(size - 1)])?;
    trial.run(&["diff", CASSETTE, "new.jsonl"], 1)?;
    trial.holds("out", "1 change, 1 breaking", 1)
}

fn tidy(trial: &Trial, size: usize) -> Result<()> {
    trial.cassette(CASSETTE, [long_session(size)])?;
    trial.run(&["tidy", CASSETTE, "--redact", "$.params.arguments.bytes"], 0)?;
    trial.holds(CASSETTE, "{{secret:bytes}}", size)
}

fn verify(trial: &Trial, size: usize) -> Result<()> {
    let calls = (0..size).map(|n| call("status", json!({"n": n})));
    trial.cassette(CASSETTE, [[listing()].into_iter().chain(calls)])?;
    trial.run(&[&["verify", CASSETTE, "--"], &SERVER[..]].concat(), 0)?;
    trial.holds("out", "no changes", 1)
}

fn drive(trial: &Trial, size: usize) -> Result<()> {
    let step = |n| format!("  - {{call: echo, with: {{n: {n}}}, expect: {{n: {n}}}}}\n");
    trial.write("s.yaml", format!("steps:\n{}", (0..size).map(step).collect::<String>()))?;
    trial.run(&[&["drive", "s.yaml", "--"], &SERVER[..]].concat(), 0)
}

fn import(trial: &Trial, size: usize) -> Result<()> {
    let lines = (0..size).flat_map(|n| {
        let line = move |(way, message)| format!("{{\"ts\":{n},\"dir\":\"{way}\",\"msg\":{message}}}\n");
        ["client->server", "server->client"]
            .into_iter()
            .zip(messages(&call("echo", json!({"n": n})), n))
            .map(line)
    });
    trial.write("other.jsonl", lines.collect::<String>())?;
    trial.run(&["import", "other.jsonl", CASSETTE], 0)?;
    trial.holds(CASSETTE, "tools/call", size)
}

fn diff_of_made_up(trial: &Trial, size: usize) -> Result<()> {
    for (name, first) in [(CASSETTE, 0), ("new.jsonl", size)] {
        let calls = (0..size).flat_map(|n| {
            let made = json!({"handle": format!("jobs/{}", uuid(first + n))});
            let create = json!({"name": "create", "arguments": {"key": uuid(2 * size + n)}});
            [("tools/call", create, text(made.to_string())), call("status", made)]
        });
        trial.cassette(name, [calls])?;
    }
    trial.run(&["diff", CASSETTE, "new.jsonl"], 0)?;
    trial.holds("out", "no changes", 1)
}

fn diff_of_resources(trial: &Trial, size: usize) -> Result<()> {
    for (name, content) in [(CASSETTE, "old"), ("new.jsonl", "new")] {
        let read = |n| {
            let uri = format!("notes://{n}");
            ("resources/read", json!({"uri": uri}), json!({"contents": [{"uri": uri, "text": content}]}))
        };
        trial.cassette(name, [(0..size).map(read)])?;
    }
    trial.run(&["diff", CASSETTE, "new.jsonl"], 1)?;
    trial.holds("out", "resources/read", size)
}

fn tidy_rows(trial: &Trial, size: usize) -> Result<()> {
    let row =
        |n| json!({"name": format!("{{{{issued:name_{n}}}}}"), "email": format!("customer{n}@example.com")});
    let rows = text((0..size).map(row).collect::<Value>().to_string());
    trial.cassette(CASSETTE, [[("tools/call", json!({"name": "rows"}), rows)]])?;
    trial.run(&["tidy", CASSETTE, "--redact", "$..email"], 0)?;
    trial.holds(CASSETTE, "{{issued:email", size)
}

fn wrap(trial: &Trial, size: usize) -> Result<()> {
    let server =
        |n| (format!("server-{n}"), json!({"command": "serve", "args": ["--shard", format!("{n}")]}));
    let config = format!("{:#}", json!({"mcpServers": (0..size).map(server).collect::<Map<_, _>>()}));
    trial.write("client.json", &config)?;
    trial.run(&["wrap", "client.json", "--cassettes", "."], 0)?;
    trial.holds("client.json", "\"record\"", size)?;
    trial.run(&["wrap", "client.json", "--undo"], 0)?;
    trial.holds("client.json", &config, 1)
}

fn tokens(trial: &Trial, size: usize) -> Result<()> {
    trial.write("tokens", (0..size).map(|n| format!("caller{n} sha256:{n:064x}\n")).collect::<String>())?;
    trial.run(&["audit", "token", "tokens", "newcomer"], 0)?;
    trial.holds("tokens", "sha256:", size + 1)
}
