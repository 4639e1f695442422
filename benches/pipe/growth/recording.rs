//! The shapes that record.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Shape;
use super::trial::{CASSETTE, Trial, call, listing};
use crate::arena::{RUN, SERVER};
use crate::client::Client;
use crate::tools::secret;

pub(super) const SHAPES: &[Shape] = &[
    ("growth-run-record", "`run` records a process for each call, and each lists 12 tools", 100, run),
    ("growth-state", "The same without `run`, under `--state`", 30, state),
    ("growth-issued", "Recording calls that are each issued a secret", 2_000, issued),
    ("growth-redact", "`--redact '$..email'` on the rows of one answer", 500, redact),
    ("growth-assignments", "Recording `token=` so many times in one text", 50_000, assignments),
    ("growth-sessions", "A listener's sessions, each issued a secret", 300, sessions),
    ("growth-late", "A listener's sessions, each with a value that proves to be a secret later", 300, late),
    ("growth-listener", "A listener's calls of 112 KB", 500, large_calls),
    ("growth-extend", "`--record new` adds a tenth to so many calls", 10_000, extend),
];

fn record(trial: &Trial, flags: &[&str], talk: impl FnOnce(&mut Client) -> Result<()>) -> Result<()> {
    trial.talk(&[&["record", CASSETTE], flags, &["--"], &SERVER].concat(), 0, talk)
}

fn run(trial: &Trial, size: usize) -> Result<()> {
    trial.run(
        &[&RUN[..], &["--", &trial.arena.own().to_string_lossy(), "--starts", &size.to_string()]].concat(),
        0,
    )?;
    trial.holds(CASSETTE, "tools/call", size)
}

fn state(trial: &Trial, size: usize) -> Result<()> {
    let args = [&["replay", CASSETTE, "--record", "once", "--state", "state", "--"], &SERVER[..]].concat();
    for n in 0..size {
        trial.talk(&args, 0, |client| client.list().and_then(|()| client.ask("echo", &json!({"n": n}))))?;
    }
    trial.holds(CASSETTE, "tools/call", size)
}

fn issued(trial: &Trial, size: usize) -> Result<()> {
    record(trial, &[], |client| (0..size).try_for_each(|n| client.ask("issue", &json!({"n": n}))))?;
    trial.holds(CASSETTE, "{{issued:", size)
}

fn redact(trial: &Trial, size: usize) -> Result<()> {
    record(trial, &["--redact", "$..email"], |client| client.ask("rows", &json!({"n": size})))?;
    trial.holds(CASSETTE, "{{issued:email", size)
}

fn assignments(trial: &Trial, size: usize) -> Result<()> {
    record(trial, &[], |client| client.ask("login", &json!({"text": "token=".repeat(size)})))?;
    trial.holds(CASSETTE, "welcome", 1)
}

fn sessions(trial: &Trial, size: usize) -> Result<()> {
    trial.listen(size, |client, n| client.list().and_then(|()| client.ask("issue", &json!({"n": n}))))?;
    trial.holds(CASSETTE, "{{issued:", size)
}

fn late(trial: &Trial, size: usize) -> Result<()> {
    trial.listen(size, |client, n| {
        client.list()?;
        client.ask("login", &json!({"note": secret(n)}))?;
        client.ask("issue", &json!({"n": n}))
    })?;
    trial.holds(CASSETTE, "\"late\":", size)
}

fn large_calls(trial: &Trial, size: usize) -> Result<()> {
    const BYTES: usize = 112_000;
    let text = "All is well. ".repeat(BYTES / 13);
    trial.listen(1, |client, _| {
        (0..size).try_for_each(|n| client.ask("login", &json!({"n": n, "text": text})))
    })?;
    ensure!(trial.path(CASSETTE).metadata()?.len() > (size * BYTES) as u64, "calls are missing");
    Ok(())
}

fn extend(trial: &Trial, size: usize) -> Result<()> {
    let recorded = (0..size).filter(|n| n % 10 > 0).map(|n| call("status", json!({"n": n})));
    trial.cassette(CASSETTE, [[listing()].into_iter().chain(recorded)])?;
    let args = [&["replay", CASSETTE, "--record", "new", "--"], &SERVER[..]].concat();
    trial.talk(&args, 0, |client| (0..size).try_for_each(|n| client.ask("status", &json!({"n": n}))))?;
    trial.holds(CASSETTE, "tools/call", size)
}
