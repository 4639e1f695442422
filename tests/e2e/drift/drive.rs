use super::*;

fn on_demo(steps: &str, flags: &[&str]) -> Finished {
    drive(&Dir::new(), &format!("servers: {{demo: [MCPREEL, demo, --serve]}}\nsteps:\n{steps}"), flags)
}

/// Plays steps against a cassette of these calls.
fn on_calls(dir: &Dir, calls: &[(&str, Value, Value)], steps: &str, flags: &[&str]) -> Finished {
    session(dir, "s.jsonl", calls);
    drive(dir, &format!("steps:\n{steps}"), &[&["--cassettes", "."], flags].concat())
}

#[test]
fn every_kind_of_expectation_can_pass_and_fail() {
    let dir = Dir::new();
    let answer =
        json!({"n": 2, "word": "no", "rows": [{"id": "a"}], "none": [], "odd-key": null, "csv": "a,b\n"});
    let calls = [call("get", json!({}), answer.clone())];
    dir.write("same.json", format!("{answer:#}"));
    dir.write("other.json", answer.to_string().replace("\"a\"", "\"b\""));
    dir.write("same.csv", "a,b\n");
    for (good, bad, says) in [
        ("n: 2.0", "n: '2'", r#"n is 2, not "2""#),
        ("word: no", "word: {not: no}", "must not be"),
        ("$.result.content[0].text.n: 2", "$.result.n: 2", "there is nothing at $.result.n"),
        ("rows[*].id: [a]", "rows[*].id: []", "rows[*].id[0] is \"a\", not nothing"),
        ("rows[0]: {equals: {id: a}}", "rows[0]: {equals: {id: b}}", r#"rows[0].id is "a", not "b""#),
        ("rows[*].id: {contains: a}", "word: {contains: x}", "does not contain"),
        ("text: {matches: '\"n\":2'}", "n: {matches: ^3}", "does not match ^3"),
        ("text: {schema: {required: [n]}}", "rows: {schema: {items: {required: [x]}}}", "rows[0].x: missing"),
        (
            "text: {file: same.json}",
            "text: {file: other.json}",
            r#"text.rows[0].id is "a", but other.json has "b""#,
        ),
        ("csv: {file: same.csv}", "word: {file: same.csv}", "but same.csv has"),
        ("odd-key: null", "odd-key: {exists: false}", "should not be there"),
        ("rows[*].id: [a]", "rows[*].idd: []", "nothing at rows[*].idd"),
        ("none[*].id: []", "nonne[*].id: []", "nothing at nonne[*].id"),
        ("absent: {exists: false}", "absent: null", "nothing at absent"),
    ] {
        let expect = |what| {
            on_calls(&dir, &calls, &format!("- call: get\n  expect:\n    {what}\n- call: get"), &["--reuse"])
        };
        expect(good).exits(0);
        expect(bad).exits(1).prints("FAILED  call get (line 2)").prints(says).prints("1 not reached");
    }
}

#[test]
fn a_call_must_fail_exactly_when_an_error_is_expected() {
    let unknown = "- {call: status, with: {task_id: t}";
    on_demo(&format!("{unknown}}}"), &[]).exits(1).prints("the call failed: ");
    on_demo(
        &format!(
            "{unknown}, error: not_found, expect: {{error: not_found}}}}\n- {{request: x/y, error: -32601}}"
        ),
        &[],
    )
    .exits(0);
    on_demo(&format!("{unknown}, error: conflict}}"), &[]).exits(1).prints("not saying conflict");
    on_demo("- {request: x/y, error: -32602}", &[]).exits(1).prints("not with the code -32602");
    on_demo("- {request: ping, error: true}", &[]).exits(1).prints("should have failed");
    on_demo("- {call: enqueue, with: {title: t}}", &["--error-when", "$..[?@=='queued']"]).exits(1);
}

#[test]
fn captures_keep_their_type_and_reach_resources_and_prompts() {
    let calls = [
        (
            "tools/call",
            tool("add", json!({"note": "$5 ${x} $y"})),
            json!({"content": [], "structuredContent": {"id": 7}}),
        ),
        call("get", json!({"id": 7}), json!([{"id": 7, "name": "seven"}])),
        (
            "resources/read",
            json!({"uri": "note://7"}),
            json!({"contents": [{"uri": "note://7", "text": "say hi"}]}),
        ),
        (
            "prompts/get",
            tool("greet", json!({"say": "hi"})),
            json!({"messages": [{"role": "user", "content": {"type": "text", "text": "hi!"}}]}),
        ),
        ("prompts/list", json!({}), json!({"prompts": [{"name": "a"}], "nextCursor": "2"})),
        ("prompts/list", json!({"cursor": "2"}), json!({"prompts": [{"name": "greet"}]})),
    ];
    let steps = "\
- {call: add, with: {note: '$5 $${x} $y'}, capture: {id: id}}
- {call: get, with: {id: $id}, expect: {'[?@.id==${id}].name': seven}}
- {read: 'note://${id}', capture: {said: {from: text, matches: 'say (.+)'}}}
- {prompt: greet, with: {say: $said}, expect: {text: '${said}!'}}
- {list: prompts, expect: {'prompts[*].name': [a, greet]}}";
    on_calls(&Dir::new(), &calls, steps, &["--strict"]).exits(0).prints("passed (5 steps)");
}

#[test]
fn a_mistake_is_named_with_its_line_before_any_server_starts() {
    let dir = Dir::new();
    for (mistake, says) in [
        ("- {cal: x}", "unknown field `cal`"),
        ("- {call: x, read: y}", "exactly one of"),
        ("- {call: x, with: {a: $later}}", "no variable `later`"),
        ("- {call: x, with: {a: '${env:UNSET}'}}", "UNSET is not set"),
        ("- {call: x, with: [1]}", "`with` is a map"),
        ("- {call: x, server: other}", "no server `other`, only s"),
        ("- {call: x, expect: {'a[': 1}}", "is not a path"),
        ("- {call: x, expect: {a: {b: 1}}}", "put it under `equals`"),
        ("- {call: x, expect: {a: {matches: (}}}", "unclosed group"),
        ("- {call: x, expect: {a: {file: absent.txt}}}", "there is no file"),
        ("- {call: x, expect: {a: {schema: {type: 5}}}}", "no valid JSON Schema"),
        ("- {call: x, capture: {a: {matches: b}}}", "`a` takes a path"),
        ("- {call: x, timeout: soon}", "not a length of time"),
        ("- {call: x, within: 1s}", "need an `until`"),
        ("- {call: x, until: {a: 1}, backoff: 0.5}", "from 1 to 100"),
        ("- {restart: s, expect: {a: 1}}", "`expect` means nothing"),
        ("- {restart: s, with: {envv: {}}}", "unknown field `envv`"),
        ("- {parallel: [{call: x, capture: {a: a}}, {call: y, with: {a: $a}}]}", "no variable `a`"),
        ("- {parallel: [{restart: s}]}", "among parallel steps"),
        ("- {parallel: []}", "there are no steps"),
    ] {
        let scenario = format!("servers: {{s: [peer, append started]}}\nsteps:\n- call: first\n{mistake}\n");
        drive(&dir, &scenario, &[]).exits(2).says("s.yaml").says("line 4").says(says);
    }
    drive(&dir, "servers:\n  s: touch started\nsteps: [call: x]", &[])
        .exits(2)
        .says("line 2: a command is a list");
    drive(&dir, "vars:\n  who: null\nsteps: [call: x]", &[]).exits(2).says("line 2: `who` has no value");
    drive(&dir, "steps: [call: x]", &[]).exits(2).says("names no server");
    drive(&dir, "", &[]).exits(2).says("has no steps");
    let two = "servers: {a: [peer, append started], b: [no-such-server]}\nsteps: [{server: a, call: x}, {server: b, call: x}]";
    drive(&dir, two, &[]).exits(2).says("no-such-server");
    drive(&dir, two, &["--repeat", "2"]).exits(2).says("has a `checksum`");
    assert!(!dir.path("started").exists());
}

#[test]
fn parallel_steps_are_in_flight_together() {
    // It answers only once it has both requests, and the later one first.
    let server = r#"read; say '{"jsonrpc":"2.0","id":1,"result":{"capabilities":{}}}'; read; read; read
        say '{"jsonrpc":"2.0","id":3,"result":{"n":3}}'; say '{"jsonrpc":"2.0","id":2,"result":{"n":2}}'; drain"#;
    let steps = "steps:\n- parallel:\n  - {call: a, expect: {n: 2}}\n  - steps: [{call: b, expect: {n: 3}}]";
    drive(&Dir::new(), steps, &["--", "peer", server]).exits(0);
}

#[test]
fn a_restart_is_a_fresh_server_live_and_in_replay() {
    let dir = Dir::new();
    let scenario = "\
servers: {demo: [MCPREEL, demo, --serve]}
steps:
- {call: enqueue, with: {title: t}, checksum: {task: text}}
- {call: status, with: {task_id: task-1}}
- {call: describe_job, with: {job: squares}, expect: {steps: 3}}
- restart: demo
- {call: status, with: {task_id: task-1}, error: not_found}
- {restart: demo, with: {command: [MCPREEL, demo, --serve, --changed]}}
- {call: describe_job, with: {job: squares}, expect: {steps: {exists: false}}}";
    drive(&dir, scenario, &["--cassettes", "c", "--repeat", "2"]).exits(0).says("was written");
    assert_eq!(dir.read("c/demo.jsonl").matches("\"mcpreel\":1").count(), 6);
    drive(&dir, &scenario.replace("MCPREEL", "gone"), &["--cassettes", "c", "--repeat", "2", "--strict"])
        .exits(0);
}

#[test]
fn every_wait_has_an_end() {
    let dir = Dir::new();
    drive(&dir, "startup: 100ms\nsteps: [call: x]", &["--", "peer", "drain"])
        .exits(1)
        .prints("did not get ready: no answer within 100ms");
    drive(&dir, "steps: [call: x]", &["--", "peer", "exit 3"]).exits(1).prints("exited with status 3");
    let enqueue = "- {call: enqueue, with: {title: t}, timeout: 100ms}";
    on_demo(enqueue, &["--fault", "hang,tool=enqueue"]).exits(1).prints("no answer within 100ms");
    on_demo("- {call: enqueue, with: {title: t}}", &["--fault", "exit=7,tool=enqueue"])
        .exits(1)
        .prints("exited with status 7");
    on_demo("- {request: x/y, until: {a: 1}, within: 1h}", &[]).exits(1).prints("the call failed");
}

#[test]
fn a_server_at_a_url_is_waited_for() {
    let dir = Dir::new();
    let (kept, address) = wire::unused_address();
    // The port stays ours, and the server may still listen on it.
    // Windows shares a port only if both sockets ask for that, so there it is given up.
    let kept = kept.filter(|_| cfg!(unix));
    if let Some(kept) = &kept {
        kept.set_reuseaddr(true).unwrap();
    }
    let scenario = format!("servers: {{demo: 'http://{address}/mcp'}}\nsteps: [list: tools]\n");
    drive(&dir, &format!("{scenario}startup: 300ms"), &[]).exits(1).prints("did not get ready");
    dir.write("s.yaml", scenario);
    let mut waiting = dir.start(&["drive", "s.yaml", "--cassettes", "c"]);
    waiting.hear("waiting for the server demo");
    let _server = dir.start(&[&["proxy", "--listen", &address][..], &DEMO].concat());
    waiting.finish().exits(0).says("was written");
}

#[test]
fn a_miss_fails_even_a_step_that_expects_an_error() {
    let missed = on_calls(&Dir::new(), &[call("a", json!({}), json!({}))], "- {call: b, error: true}", &[])
        .exits(1)
        .prints("ok      call b")
        .prints("1 miss: tools/call b")
        .says("record it: play the scenario with --record all.");
    assert!(!missed.stderr.contains("mcpreel replay"), "{}", missed.stderr);
}

#[test]
fn a_record_mode_without_cassettes_starts_no_live_server() {
    let dir = Dir::new();
    dir.write("s.yaml", "servers: {s: [peer, append started]}\nsteps: [{call: a}]\n");
    dir.run(&["drive", "s.yaml", "--record", "none"]).exits(2).says("--record needs --cassettes");
    assert_eq!(dir.list(""), ["s.yaml"]);
}

#[test]
fn a_failed_scenario_never_replaces_a_cassette() {
    let dir = Dir::new();
    let flags = [&["--cassettes", ".", "--record", "all"][..], &DEMO].concat();
    drive(&dir, "steps: [list: tools]", &flags).exits(0);
    let before = dir.read("s.jsonl");
    drive(&dir, "steps: [{call: enqueue, with: {title: t}, error: true}]", &flags)
        .exits(1)
        .says("is unchanged");
    assert_eq!(dir.read("s.jsonl"), before);
}

#[test]
fn reports_are_sorted_and_hold_no_secret_or_temporary_path() {
    let dir = Dir::new();
    let scenario = "\
servers: {demo: {command: [MCPREEL, demo, --serve], env: {API_TOKEN: made-up-token-123}}}
steps:
- {call: enqueue, with: {title: '${tmp} made-up-token-123'}, checksum: {title: title}, expect: {title: {contains: $tmp}}}
- {call: enqueue, with: {title: made-up-token-123}, expect: {title: other}}
- list: tools";
    drive(&dir, scenario, &["--report", "r.json", "--junit", "j.xml"])
        .exits(1)
        .prints("title is \"{{secret:API_TOKEN}}\"");
    let (report, xml) = (dir.json("r.json"), dir.read("j.xml"));
    let keys = |value: &Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(keys(&report), "calls checksums failures ok runs scenario steps version");
    assert_eq!(
        keys(&report["calls"][0]),
        "arguments duration_ms line method response run server status time tool"
    );
    assert_eq!(report["calls"][0]["arguments"]["title"], "{{var:tmp}} {{secret:API_TOKEN}}");
    assert_eq!(
        [0, 1, 2].map(|step| report["steps"][step]["status"].clone()),
        ["passed", "failed", "not_reached"]
    );
    assert!(xml.contains("<failure") && xml.contains("<skipped"), "{xml}");
    assert!(!(dir.read("r.json") + &xml).contains("made-up-token"));
}

#[cfg(unix)]
#[test]
fn an_interruption_takes_the_servers_along() {
    let dir = Dir::new();
    dir.write("s.yaml", "steps: [call: x]");
    let mut drive = dir.start(&["drive", "s.yaml", "--", "peer", "warn up; drain; append closed"]);
    drive.hear("up");
    drive.signal(rustix::process::Signal::INT);
    drive.wait().exits(130).says("interrupted");
    assert!(dir.path("closed").exists());
}

#[test]
fn a_code_with_leading_zeros_is_sent_as_text() {
    let calls = [call("get", json!({"code": "007"}), json!({}))];
    on_calls(&Dir::new(), &calls, "- call: get\n  with: {code: 007}", &[]).exits(0);
}

#[test]
fn a_websocket_that_is_refused_is_not_waited_for() {
    let (dir, mock) = (Dir::new(), crate::support::wire::Mock::start());
    dir.write(
        "s.yaml",
        format!("servers:\n  s: ws://{}/mcp\nstartup: 1h\nsteps:\n  - call: a\n", mock.address),
    );
    let driving = dir.start(&["drive", "s.yaml"]);
    mock.next().reply(401, &[], "");
    driving.finish().exits(1).prints("refused a WebSocket with 401");
}

#[test]
fn each_page_of_a_listing_is_asked_for_with_the_steps_params() {
    let page = |params: Value, next: Option<&str>| {
        ("resources/list", params, json!({"resources": [], "nextCursor": next}))
    };
    let pages = [page(json!({"kind": "a"}), Some("2")), page(json!({"kind": "a", "cursor": "2"}), None)];
    on_calls(&Dir::new(), &pages, "- {list: resources, with: {kind: a}}", &[]).exits(0);
}

#[test]
fn args_follow_a_command_that_is_a_list() {
    let scenario = "servers: {demo: {command: [MCPREEL, demo], args: [--serve]}}\nsteps: [{request: ping}]";
    drive(&Dir::new(), scenario, &[]).exits(0);
}
