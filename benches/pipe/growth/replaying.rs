//! The shapes that replay.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Shape;
use super::trial::{CASSETTE, Trial, call, listing};
use crate::arena::RUN;
use crate::client::Client;
use crate::tools::{secret, uuid};

pub(super) const SHAPES: &[Shape] = &[
    ("growth-run-replay", "`run` replays a process for each call, and each lists 12 tools", 100, run),
    ("growth-bind-polls", "`--bind`: values, each polled once more than was recorded", 400, polls),
    ("growth-bind-order", "`--bind`: values, asked for in another order", 400, other_order),
    ("growth-bind-rows", "`--bind` on the rows of one request", 200, bound_rows),
    ("growth-ignore", "`--ignore` on the rows of one request", 200, ignored_rows),
    ("growth-patch", "A `patch` fault on the rows of one answer", 500, patched_rows),
    ("growth-secrets", "Replay of calls that each send another secret", 300, secrets),
    ("growth-logins", "Replay of sessions that each send their own secret", 300, logins),
    ("growth-misses", "A miss for every tenth of so many calls", 10_000, misses),
];

/// Added to a number, to make the value of a later run.
const LATER: usize = 1 << 20;

fn replay(trial: &Trial, flags: &[&str], talk: impl FnOnce(&mut Client) -> Result<()>) -> Result<()> {
    trial.talk(&[&["replay", CASSETTE], flags].concat(), 0, talk)
}

fn run(trial: &Trial, size: usize) -> Result<()> {
    trial.cassette(CASSETTE, (0..size).map(|n| [listing(), call("echo", json!({"n": n}))]))?;
    let tests = ["--", &trial.arena.own().to_string_lossy(), "--starts", &size.to_string()];
    trial.run(&[&RUN[..], &["--record", "none"], &tests].concat(), 0)?;
    trial.holds("log", "replayed", 1)
}

const BIND: [&str; 2] = ["--bind", "$.params.arguments.id"];

fn job(n: usize) -> Value {
    json!({"id": uuid(n)})
}

fn polls(trial: &Trial, size: usize) -> Result<()> {
    let calls = (0..size).flat_map(|n| ["echo", "status", "status"].map(|tool| call(tool, job(n))));
    trial.cassette(CASSETTE, [calls])?;
    let asked =
        (LATER..LATER + size).flat_map(|n| ["echo", "status", "status", "status"].map(|tool| (tool, n)));
    replay(trial, &BIND, |client| { asked }.try_for_each(|(tool, n)| client.ask(tool, &job(n))))
}

fn other_order(trial: &Trial, size: usize) -> Result<()> {
    let calls = ["echo", "status"].into_iter().flat_map(|tool| (0..size).map(move |n| call(tool, job(n))));
    trial.cassette(CASSETTE, [calls])?;
    replay(trial, &BIND, |client| {
        (0..size).try_for_each(|n| client.ask("echo", &job(LATER + n)))?;
        (0..size).rev().try_for_each(|n| client.ask("status", &job(LATER + n)))
    })
}

fn rows(first: usize, size: usize) -> Value {
    json!({"rows": (0..size).map(|n| json!({"n": n, "at": uuid(first + n)})).collect::<Value>()})
}

fn bound_rows(trial: &Trial, size: usize) -> Result<()> {
    trial.cassette(CASSETTE, [[call("echo", rows(0, size))]])?;
    replay(trial, &["--bind", "$.params.arguments.rows[*].at"], |client| {
        client.ask("echo", &rows(LATER, size))
    })
}

fn ignored_rows(trial: &Trial, size: usize) -> Result<()> {
    trial.cassette(CASSETTE, [[call("login", rows(0, size))]])?;
    replay(trial, &["--ignore", "$.params.arguments.rows[*].at"], |client| {
        client.ask("login", &rows(LATER, size))
    })
}

fn patched_rows(trial: &Trial, size: usize) -> Result<()> {
    let (params, arguments) = (json!({"name": "rows", "arguments": {"n": size}}), json!({"n": size}));
    trial.cassette(CASSETTE, [[call("rows", arguments)]])?;
    replay(trial, &["--fault", "patch=$..email,remove"], |client| {
        let answer = client.request("tools/call", &params)?.to_string();
        ensure!(answer.matches("Lisbon").count() == size && !answer.contains("email"), "a wrong patch");
        Ok(())
    })
}

fn secrets(trial: &Trial, size: usize) -> Result<()> {
    let stored = |n| call("login", json!({"password": format!("{{{{secret:password_{n}}}}}")}));
    trial.cassette(CASSETTE, [(0..size).map(stored)])?;
    replay(trial, &[], |client| {
        (0..size).try_for_each(|n| client.ask("login", &json!({"password": secret(n)})))
    })
}

fn logins(trial: &Trial, size: usize) -> Result<()> {
    trial
        .cassette(CASSETTE, (0..size).map(|_| [call("login", json!({"password": "{{secret:password}}"}))]))?;
    replay(trial, &[], |client| {
        (0..size).try_for_each(|_| client.ask("login", &json!({"password": secret(0)})))
    })
}

fn misses(trial: &Trial, size: usize) -> Result<()> {
    let arguments = |n: usize, limit: usize| json!({"n": n, "limit": limit});
    trial.cassette(CASSETTE, [(0..size).map(|n| call("echo", arguments(n, 10)))])?;
    trial.talk(&["replay", CASSETTE], 1, |client| {
        for n in 0..size {
            if n % 10 > 0 {
                client.ask("echo", &arguments(n, 10))?;
                continue;
            }
            let answer =
                client.request("tools/call", &json!({"name": "echo", "arguments": arguments(n, 20)}))?;
            let differences = answer["error"]["data"]["differences"].as_array();
            ensure!(
                differences.is_some_and(|all| all.len() == 1),
                "a far recording explains the miss: {answer}"
            );
        }
        Ok(())
    })
}
