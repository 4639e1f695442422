//! The shapes that replay.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Shape;
use super::trial::{CASSETTE, Trial, call, listing, messages};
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
    ("growth-delayed", "Calls in flight at once, under a `delay` fault", 1_000, |trial, size| {
        at_once(trial, size, &["--fault", "delay=1s"])
    }),
    ("growth-paced", "Calls in flight at once, under `--pace`", 1_000, |trial, size| {
        at_once(trial, size, &["--pace", "1000"])
    }),
    ("growth-var-order", "Paths below a `{{var:…}}` that is not given, in another order", 300, paths),
    ("growth-stubs", "Stubs, each with a call", 300, |trial, size| {
        stubs(trial, size, |n| ("echo".into(), json!({"n": n})), |n| json!({"arguments": {"n": n}}))
    }),
    ("growth-stubs-nested", "The same, told apart deep in their arguments", 300, |trial, size| {
        let arguments = |n| json!({"filter": {"ids": [n], "limit": 10}});
        stubs(trial, size, |n| ("echo".into(), arguments(n)), |n| json!({"arguments": arguments(n)}))
    }),
    ("growth-stubs-wildcard", "The same, told apart before a wildcard", 300, |trial, size| {
        stubs(
            trial,
            size,
            |n| (format!("team{n}_echo"), json!({})),
            |n| json!({"tool": format!("team{n}_*")}),
        )
    }),
    ("growth-stubs-times", "The same, each used once by `times`", 300, |trial, size| {
        stubs(trial, size, |_| ("echo".into(), json!({})), |_| json!({"times": 1}))
    }),
    ("growth-stubs-fields", "A stub with so many misspelt fields", 300, misspelt),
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

fn at_once(trial: &Trial, size: usize, flags: &[&str]) -> Result<()> {
    let calls = || (0..size).map(|n| call("echo", json!({"n": n})));
    trial.cassette(CASSETTE, [calls()])?;
    let (requests, mut answers): (Vec<_>, Vec<_>) =
        calls().zip(1..).map(|(it, id)| messages(&it, id).into()).unzip();
    trial.write("in", requests.join("\n") + "\n")?;
    trial.run(&[&["replay", CASSETTE], flags].concat(), 0)?;
    let mut got: Vec<_> = trial.read("out")?.lines().map(str::to_owned).collect();
    got.sort();
    answers.sort();
    ensure!(got == answers, "wrong answers");
    Ok(())
}

fn paths(trial: &Trial, size: usize) -> Result<()> {
    let path = |folder: &str, n| json!({"path": format!("{folder}/file{n}.txt")});
    trial.cassette(CASSETTE, [(0..size).map(|n| call("echo", path("{{var:DIR}}", n)))])?;
    replay(trial, &[], |client| (0..size).rev().try_for_each(|n| client.ask("echo", &path("/srv/data", n))))
}

/// `asked` gives a call's tool and arguments, and `selectors` what makes stub `n` take call `n`.
fn stubs(
    trial: &Trial,
    size: usize,
    asked: impl Fn(usize) -> (String, Value),
    selectors: impl Fn(usize) -> Value,
) -> Result<()> {
    trial.cassette(CASSETTE, [[listing(), call("echo", json!({"n": size}))]])?;
    let stub = |n| {
        let mut stub = selectors(n);
        stub["json"] = json!({"n": n});
        if stub["tool"].is_null() {
            stub["tool"] = "echo".into();
        } else {
            stub["unchecked"] = true.into();
        }
        format!("- {stub}\n")
    };
    trial.write("stubs.yaml", (0..size).map(stub).collect::<String>())?;
    replay(trial, &["--stub", "stubs.yaml"], |client| {
        for n in 0..size {
            let (tool, arguments) = asked(n);
            let answer = client.request("tools/call", &json!({"name": tool, "arguments": arguments}))?;
            let text = json!({"n": n}).to_string();
            ensure!(answer["result"]["content"][0]["text"] == text, "wrong: {answer}");
        }
        Ok(())
    })
}

fn misspelt(trial: &Trial, size: usize) -> Result<()> {
    // A name with many digits would count as data.
    let letters = |n: usize| String::from_iter(n.to_string().bytes().map(|digit| char::from(digit + 49)));
    let fields = |start: &str| Value::from_iter((0..size).map(|n| (format!("{start}_{}", letters(n)), 1)));
    trial.cassette(CASSETTE, [[listing(), call("echo", fields("field"))]])?;
    trial.write("stubs.yaml", json!([{"tool": "echo", "json": fields("feild")}]).to_string())?;
    trial.run(&["replay", CASSETTE, "--stub", "stubs.yaml"], 2)?;
    trial.holds("log", "never sent this field", size)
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
