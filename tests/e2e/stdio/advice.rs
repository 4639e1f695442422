//! Whatever a message suggests is run as it stands. The problem must be gone, and the rest unchanged.

use super::*;

const SECRET: &str = "Zq9xW7vK2p";

#[cfg(unix)]
fn note(text: &str) -> String {
    lines(&[call(1, "note", json!({"text": text}))])
}

/// Each call is made after the last has been answered.
fn converse(dir: &Dir, command: &str, calls: &[(&str, Value)]) -> (Vec<Value>, Finished) {
    let mut client = dir.start(&words(command));
    let answers =
        calls.iter().map(|(name, arguments)| client.ask(1, "tools/call", tool(name, arguments.clone())));
    (answers.collect(), client.finish())
}

fn late_secret(secret: &str) -> [(&'static str, Value); 4] {
    [
        ("note", json!({"text": "an ordinary note"})),
        ("note", json!({"text": format!("the key is {secret}, mind"), "json": json!([secret]).to_string()})),
        ("note", json!({"text": "another"})),
        ("login", json!({"password": secret})),
    ]
}

#[cfg(unix)]
#[test]
fn tidy_hides_a_late_secret_and_nothing_else() {
    let dir = folder();
    let (_, recorder) = converse(&dir, "record out/c.jsonl -- peer echo", &late_secret(SECRET));
    let before = dir.read("out/c.jsonl");
    let checked = dir.run(&words("check out/c.jsonl --skip protocol")).exits(1).prints("line 4");
    assert_eq!(checked.advice("mcpreel tidy"), recorder.advice("mcpreel tidy"));
    dir.shell(&recorder.advice("mcpreel tidy"), "").exits(0).prints("redacted 2 lines");
    let events = before.lines().filter(|line| !line.contains("\"late\":"));
    assert_eq!(
        dir.read("out/c.jsonl"),
        events.map(|line| line.replace(SECRET, "{{secret:password}}") + "\n").collect::<String>()
    );
    dir.run(&words("check out/c.jsonl --skip protocol")).exits(0);
    let (answers, player) = converse(&dir, "replay out/c.jsonl --strict", &late_secret("dummy"));
    player.exits(0);
    assert_eq!(answers[1]["result"]["echo"]["arguments"], late_secret("dummy")[1].1);
    dir.pipe(&words("replay out/c.jsonl"), note("never sent")).exits(1);
}

#[cfg(unix)]
#[test]
fn tidy_as_advised_spares_what_the_recorder_was_told_to_keep() {
    let dir = folder();
    let calls = [&late_secret(SECRET)[..], &[("a", json!({"api_key": "test-value-1"}))]].concat();
    let (_, recorder) = converse(&dir, "record out/c.jsonl --keep api_key -- peer echo", &calls);
    dir.shell(&recorder.advice("mcpreel tidy"), "").exits(0);
    dir.assert_nowhere_in("out", SECRET);
    assert!(dir.read("out/c.jsonl").contains("test-value-1"));
}

#[test]
fn a_recording_that_replaces_a_cassette_has_its_late_secrets_hidden_at_once() {
    for command in ["replay out/c.jsonl", "replay out/c.jsonl --fault noise,tool=none"] {
        let dir = folder();
        converse(&dir, &format!("{command} -- peer echo"), &late_secret(SECRET));
        assert_eq!(dir.list("out").len(), 1);
        dir.assert_nowhere_in("out", SECRET);
    }
}

#[cfg(unix)]
#[test]
fn check_fails_exactly_when_tidy_would_redact() {
    let lines = [
        json!({"mcpreel": 1, "command": ["srv", "--headers", "X-Api-Key", SECRET]}),
        json!({"mcpreel": 1, "command": ["srv", "--headers", "X-Api-Key", "{{secret:X-Api-Key}}"]}),
        json!({"mcpreel": 1, "command": ["srv", "--token", "{{secret:token}}", "-e", format!("API_KEY={SECRET}")]}),
        json!({"session": "a", "stderr": format!("API_KEY={SECRET}")}),
        json!({"session": "a", "server_base64": "QVBJX0tFWT1acTl4Vzd2SzJwIP8="}),
        json!({"session": "a", "fault": {"delivered": [json!({"result": {"owner": SECRET}}).to_string()]}}),
        json!({"session": "a", "of_a_later_release": {"password": SECRET}}),
    ];
    for (index, line) in lines.iter().enumerate() {
        let dir = recorded(calls("a"));
        let before = dir.read("c.jsonl") + &format!("{line}\n");
        dir.write("c.jsonl", &before);
        let check = || dir.run(&words("check c.jsonl --skip protocol --redact $.result.owner"));
        if index == 1 {
            check().exits(0);
            dir.run(&words("tidy c.jsonl")).exits(0).prints("nothing to change");
            continue;
        }
        dir.shell(&check().exits(1).advice("mcpreel tidy"), "").exits(0).prints("redacted 1 line");
        check().exits(0);
        assert!(
            dir.read("c.jsonl").lines().take(4).eq(before.lines().take(4))
                && !dir.read("c.jsonl").contains(SECRET)
        );
    }
}

#[cfg(unix)]
#[test]
fn keep_makes_an_argument_count_again() {
    let describe = |name: &str| lines(&[call(1, "describe", json!({"secret": name, "password": SECRET}))]);
    let dir = folder();
    let recorder = dir.pipe(&words("record c.jsonl --report r.json -- peer echo"), describe("billing7"));
    let recorder =
        recorder.exits(0).says("tools/call describe: $.params.arguments.secret is stored as a secret");
    dir.pipe(&words("replay c.jsonl --report s.json"), describe("billing8")).exits(0);
    for report in ["r.json", "s.json"] {
        let expected =
            json!({"call": "tools/call describe", "path": "$.params.arguments.secret", "keep": "secret"});
        assert_eq!(dir.json(report)["secret_arguments"][1], expected);
    }
    let keep = recorder.stderr.lines().last().unwrap().split_once("record with ").unwrap().1;
    dir.shell(&format!("mcpreel record out/c.jsonl {keep} -- peer echo"), describe("billing7")).exits(0);
    dir.pipe(&words("replay out/c.jsonl"), describe("billing7")).exits(0);
    dir.pipe(&words("replay out/c.jsonl"), describe("billing8")).exits(1);
    dir.assert_nowhere_in("out", SECRET);
}

#[cfg(unix)]
#[test]
fn each_flag_that_a_miss_suggests_mends_it() {
    let stamped = |at: &str, text: &str| lines(&[call(1, "note", json!({"sent at": at, "text": text}))]);
    let dir = recorded(stamped("yesterday", "a"));
    let missed = dir.pipe(&words("replay c.jsonl"), stamped("today", "a")).exits(1);
    for flag in ["--bind", "--ignore"] {
        let path = missed.stderr.split_once(flag).unwrap().1.split('\'').nth(1).unwrap();
        let replay =
            |text| dir.shell(&format!("mcpreel replay c.jsonl {flag} '{path}'"), stamped("today", text));
        replay("a").exits(0);
        replay("b").exits(1);
    }
    dir.pipe(&words("replay c.jsonl"), stamped("yesterday", "a").repeat(2)).exits(1).says("--reuse");
    dir.pipe(&words("replay c.jsonl --reuse"), stamped("yesterday", "a").repeat(2)).exits(0);
}

#[cfg(unix)]
#[test]
fn recording_as_a_miss_suggests_mends_it() {
    for tools in ["b", "a a", "a b"] {
        let dir = recorded(calls("a"));
        let mut missed = dir.pipe(&words("replay c.jsonl"), calls(tools)).exits(1);
        // A live server that lacks a replayed write refuses, with advice of its own.
        while missed.code == Some(1) {
            missed = dir.shell(&missed.advice("mcpreel replay").replace("SERVER", "peer echo"), calls(tools));
        }
        dir.pipe(&words("replay c.jsonl"), calls(tools)).exits(0);
        dir.pipe(&words("replay c.jsonl"), calls("a")).exits(0);
    }
}

#[cfg(unix)]
#[test]
fn a_missing_cassette_is_recorded_as_suggested() {
    let dir = folder();
    let missing = dir.run(&["replay", "it's new.jsonl"]).exits(2);
    dir.shell(&missing.advice("mcpreel record").replace("SERVER", "peer echo"), calls("a")).exits(0);
    dir.pipe(&["replay", "it's new.jsonl"], calls("a")).exits(0);
}

#[cfg(unix)]
#[test]
fn a_call_with_no_answer_hangs_as_suggested() {
    let dir = Dir::new();
    dir.pipe(&words("record c.jsonl -- peer drain"), calls("a")).exits(0);
    let missed = dir.pipe(&words("replay c.jsonl"), calls("a")).exits(1);
    let hung = dir.shell(&format!("mcpreel replay c.jsonl {}", missed.advised_flag("--fault")), calls("a"));
    assert_eq!(hung.exits(0).stdout, "");
}

#[cfg(unix)]
#[test]
fn two_sessions_with_a_secret_are_told_apart_as_suggested() {
    let login = |password: &str| lines(&[call(1, "login", json!({"password": password}))]);
    let dir = recorded(login("good one"));
    dir.pipe(&words("record c.jsonl -- peer echo"), calls("first") + &login("bad one")).exits(0);
    let missed =
        dir.pipe(&words("replay c.jsonl"), login("x")).exits(1).says("--session").says("--keep password");
    dir.pipe(&words("replay c.jsonl --session 2"), login("x")).exits(0).prints("\"n\":2");
    let same = format!("mcpreel replay c.jsonl {}", missed.advised_flag("--var").replace("VALUE", "x"));
    assert_eq!(each(&dir.shell(&same, login("x").repeat(2)).exits(0).messages(), "/result/n"), json!([1, 2]));
}

#[cfg(unix)]
#[test]
fn a_key_is_made_as_suggested() {
    let dir = folder();
    dir.write("old.key", "no key");
    let refused = dir.run(&words("record c.jsonl --key old.key -- peer echo")).exits(2);
    dir.shell(&refused.advice("mcpreel audit keygen").replace("FILE", "new.key"), "").exits(0);
    dir.pipe(&words("record c.jsonl --key new.key -- peer echo"), calls("a")).exits(0);
}

#[test]
fn a_secret_in_base64_matches_and_is_filled_in() {
    let dir = folder();
    let send = |password: &str, user: &str| {
        let basic = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("{user}:{password}"));
        (
            lines(&[call(1, "login", json!({"password": password})), call(2, "fetch", json!({"as": basic}))]),
            basic,
        )
    };
    let (input, basic) = send(SECRET, "ada");
    dir.pipe(&words("record out/c.jsonl -- peer echo"), input).exits(0);
    dir.assert_nowhere_in("out", &basic[8..16]);
    let (input, basic) = send("dummy", "ada");
    dir.pipe(&words("replay out/c.jsonl --strict"), input).exits(0).prints(&basic);
    dir.pipe(&words("replay out/c.jsonl"), send("dummy", "eve").0).exits(1);
}
