//! Misses, the report, and the flags that loosen or tighten a replay.

use super::*;

#[test]
fn each_kind_of_miss_says_how_to_mend_it_to_the_client_and_on_stderr() {
    let search = |limit: f64| lines(&[call(1, "search", json!({"filter": {"limit": limit, "tag": "x"}}))]);
    let dir = recorded(search(1.5) + &calls("claim"));
    let cases = [
        (calls("claim claim"), "used_up", &["recorded once (c.jsonl, line", "--reuse"][..]),
        (
            search(0.25),
            "different_params",
            &[
                "$.params.arguments.filter.limit: recorded 1.5, received 0.25",
                "--ignore '$.params.arguments.filter.limit'",
            ],
        ),
        (calls("serach"), "unknown_tool", &["claim, search", "--record new"]),
        (lines(&[request(1, "prompts/list", json!({}))]), "unknown_method", &["tools/call", "--record new"]),
    ];
    for (input, reason, phrases) in cases {
        let replayed = dir.pipe(&words("replay c.jsonl"), input).exits(1);
        let error = replayed.messages().pop().unwrap()["error"].clone();
        let message = error["message"].as_str().unwrap();
        assert_eq!((&error["code"], &error["data"]["reason"]), (&json!(-32010), &json!(reason)));
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
        replayed.says(message);
    }
}

#[test]
fn a_difference_that_no_eye_could_see_is_spelt_out() {
    let open = |name: &str| lines(&[call(1, "open", json!({"name": name}))]);
    let dir = recorded(open("café 1"));
    for (name, shown) in [
        ("cafe\u{301} 1", r#"recorded "caf\u00e9 1", received "cafe\u0301 1""#),
        ("café\u{a0}1", r#"received "caf\u00e9\u00a01""#),
        ("cafè 1", r#"recorded "café 1", received "cafè 1""#),
    ] {
        dir.pipe(&words("replay c.jsonl"), open(name)).exits(1).says(shown);
    }
}

#[test]
fn ignore_and_reuse_mend_the_misses_that_suggest_them() {
    let stamped = |at: u8| lines(&[call(1, "log", json!({"at": at, "text": "hi"}))]);
    let dir = recorded(stamped(1));
    dir.pipe(&words("replay c.jsonl --ignore $.params.arguments.at"), stamped(2))
        .exits(0)
        .prints(r#""at":1"#);
    dir.pipe(&words("replay c.jsonl --reuse"), stamped(1).repeat(3)).exits(0);
}

/// Lines 2 to 9: a listing, then a read, a write and the read again.
fn stateful() -> Dir {
    let dir = Dir::new();
    let tools =
        json!({"tools": [{"name": "read", "annotations": {"readOnlyHint": true}}, {"name": "write"}]});
    let calls = [("read", "old"), ("write", "done"), ("read", "new")];
    let calls = calls.map(|(name, answer)| ("tools/call", tool(name, json!({})), text(answer)));
    dir.cassette("c.jsonl", &[&[("tools/list", json!({}), tools)], &calls[..]].concat());
    dir
}

#[test]
fn strict_fails_on_what_is_otherwise_only_noted() {
    let (dir, list) = (stateful(), lines(&[request(0, "tools/list", json!({}))]));
    dir.pipe(&words("replay c.jsonl --strict"), list.clone() + &calls("read write read")).exits(0);
    let cases = [
        (list.clone() + &calls("read write read read"), "1 repeated answer"),
        (list.clone() + &calls("read write"), "1 unused recording"),
        (list.clone() + &calls("read read write"), "1 out-of-order answer"),
        (lines(&opening()) + &list + &calls("read write read"), "1 synthesised answer"),
    ];
    for (input, complaint) in cases {
        assert_eq!(dir.pipe(&words("replay c.jsonl"), &input).exits(0).stderr, "");
        let strict = dir.pipe(&words("replay c.jsonl --strict"), &input).exits(1).says(complaint);
        assert_eq!(strict.stderr.lines().count(), 1, "{}", strict.stderr);
    }
}

#[test]
fn a_process_that_is_only_probed_has_left_nothing_undone() {
    let probe = lines(&[request(0, "server/discover", json!({}))]);
    stateful().pipe(&words("replay c.jsonl --strict --fault hang"), probe).exits(0).prints("-32601");
}

#[test]
fn the_report_has_these_fields_and_no_others() {
    let dir = stateful();
    let input = lines(&opening()) + &calls("read read read") + &lines(&[call(4, "write", json!({"n": 0.5}))]);
    dir.pipe(&words("replay c.jsonl --report out/r.json --fault noise,nth=1 --fault hang,tool=x"), input)
        .exits(1);
    let mut report = dir.json("out/r.json");
    for list in ["calls", "faults"] {
        for entry in report[list].as_array_mut().unwrap() {
            assert!(entry.as_object_mut().unwrap().remove("time_ms").unwrap().as_f64().unwrap() > 1e12);
        }
    }
    let message = report["misses"][0]["message"].clone();
    let read =
        |line: u8| json!({"method": "tools/call", "tool": "read", "params": {"name": "read"}, "line": line});
    let expected = json!({
        "version": 1, "ok": false, "strict": false, "cassette": "c.jsonl", "cassette_bytes": dir.read("c.jsonl").len(),
        "calls": [read(4), read(8), read(8),
                  {"method": "tools/call", "tool": "write", "params": {"name": "write", "arguments": {"n": 0.5}}, "line": null}],
        "misses": [{"reason": "different_params", "call": "tools/call write", "nearest_line": 6, "message": message,
                    "differences": [{"path": "$.params.arguments.n", "recorded": null, "received": "0.5"}]}],
        "repeats": [{"method": "tools/call", "tool": "read", "line": 8}],
        "synthesised": [{"method": "initialize", "tool": null, "line": null}],
        "unused": [{"method": "tools/list", "tool": null, "line": 2, "lines": [2, 3]},
                   {"method": "tools/call", "tool": "write", "line": 6, "lines": [6, 7]}],
        "out_of_order": [{"method": "tools/call", "tool": "read", "line": 8}],
        "faults": [{"fault": "noise,nth=1", "method": "tools/call", "tool": "read"}],
        "unfired": ["hang,tool=x"], "seed": 0,
        "failures": ["1 miss: tools/call write",
                     "the fault `hang,tool=x` never fired, so nothing was tested against it; check its selectors"],
    });
    assert_eq!(report, expected);
}

#[test]
fn pace_holds_back_only_the_answer_that_was_slow() {
    let dir = Dir::new();
    let answer = |id: u8| json!({"jsonrpc": "2.0", "id": id, "result": {}});
    let cassette = [
        json!({"ms": 0, "client": call(1, "slow", json!({}))}),
        json!({"ms": 3_600_000, "server": answer(1)}),
        json!({"client": call(2, "quick", json!({}))}),
        json!({"server": answer(2)}),
    ];
    dir.write("c.jsonl", lines(&cassette));
    let order = |flags: &str, then: &[Value]| {
        let replayed =
            dir.pipe(&words(&format!("replay c.jsonl {flags}")), calls("slow quick") + &lines(then));
        each(&replayed.exits(0).messages(), "/id")
    };
    assert_eq!(order("", &[cancel(1)]), json!([1, 2]));
    assert_eq!(order("--pace", &[cancel(1)]), json!([2]));
    assert_eq!(order("--pace 0.00001", &[]).as_array().unwrap().len(), 2);
}

#[test]
fn state_carries_the_position_and_the_verdict_across_processes() {
    let dir = stateful();
    let once = |flags: &str, name: &str| dir.pipe(&words(&format!("replay c.jsonl {flags}")), calls(name));
    for (name, answer) in [("read", "old"), ("write", "done"), ("read", "new")] {
        once("--state st", name).exits(0).prints(answer);
    }
    once("", "read").exits(0).prints("old");
    once("--state st --report r.json", "write").exits(1).says("recorded once");
    assert_eq!(each(dir.json("r.json")["calls"].as_array().unwrap(), "/line"), json!([4, 6, 8, null]));
}

#[test]
fn processes_that_share_state_never_get_the_same_answer() {
    let dir = recorded(calls(&"take ".repeat(40)));
    let mut players: Vec<_> = (0..4).map(|_| dir.start(&words("replay c.jsonl --state st"))).collect();
    players.iter_mut().for_each(|player| player.write(calls(&"take ".repeat(10))));
    let mut answers: Vec<_> =
        players.into_iter().flat_map(|player| player.finish().exits(0).messages()).collect();
    answers.sort_by_key(|answer| answer["result"]["n"].as_u64());
    assert_eq!(each(&answers, "/result/n"), (1..=40).collect::<Value>());
}
