//! What a scenario sends, records and compares when values have names.

use super::*;

#[test]
fn a_var_takes_the_type_of_its_default() {
    let dir = Dir::new();
    let values = json!({"n": 5, "on": true, "ids": [1], "code": "5"});
    session(&dir, "s.jsonl", &[call("echo", values.clone(), values)]);
    let scenario = "\
vars: {n: 1, on: false, ids: [], code: x}
steps: [{call: echo, with: {n: $n, on: $on, ids: $ids, code: $code}, expect: {n: 5}}]";
    let with = |n| {
        let others = ["--var", "on=true", "--var", "ids=[1]", "--var", "code=5"];
        drive(&dir, scenario, &[&["--cassettes", ".", "--var", n][..], &others].concat())
    };
    assert!(!with("n=5").exits(0).stderr.contains("never uses"));
    with("n=7").exits(1).omits("{{var:");
    with("n=five").exits(2).says("line 1: --var n must be a number");
    with("n=true").exits(2).says("must be a number");
}

#[test]
fn only_secrets_folders_and_long_text_are_recorded_by_name() {
    let dir = Dir::new();
    let scenario = "\
vars: {n: 1, password: null, place: null}
steps: [{call: enqueue, with: {title: 'v5 15 ${n} ${word} ${password} ${place}'}}]";
    let vars = ["n=5", "word=hi", "password=zq9", "place=/srv/notes", "wor=unused"].map(|var| ["--var", var]);
    drive(&dir, scenario, &[&["--cassettes", "."][..], &vars.concat(), &DEMO].concat())
        .exits(0)
        .says("--var wor is given, but s.yaml never uses $wor");
    let cassette = dir.read("s.jsonl");
    assert!(cassette.contains("v5 15 5 hi {{secret:password}} {{var:place}}"), "{cassette}");
}

#[test]
fn a_secret_that_differs_between_runs_is_caught_and_not_shown() {
    let server = |suffix: &str| {
        format!(
            r#"read; say '{{"jsonrpc":"2.0","id":1,"result":{{"capabilities":{{}}}}}}'; read; read
            say '{{"jsonrpc":"2.0","id":2,"result":{{"token":"made-up-0a1b2c3d-'{suffix}'"}}}}'; drain"#
        )
    };
    let repeat = |suffix| {
        let flags = ["--repeat", "2", "--json", "--", "peer", &server(suffix)];
        drive(&Dir::new(), "steps: [{call: login, checksum: {a: token}}]", &flags)
    };
    repeat("7").exits(0);
    repeat("$$").exits(1).prints("a is not deterministic: a redacted value in token").omits("made-up");
}

#[test]
fn variables_that_multiply_are_refused_and_one_anchor_may_serve_many_steps() {
    let dir = Dir::new();
    let var = |n: usize| format!("  v{}: '{}'\n", n + 1, format!("${{v{n}}}").repeat(9));
    let scenario = format!("vars:\n  v0: word\n{}steps: []", (0..12).map(var).collect::<String>());
    drive(&dir, &scenario, &DEMO).exits(2).says("line 10: the variables come to over 64 MiB");

    let steps = "  - {call: enqueue, with: *task}\n".repeat(120);
    drive(&dir, &format!("steps:\n  - {{call: enqueue, with: &task {{title: a}}}}\n{steps}"), &DEMO).exits(0);
}
