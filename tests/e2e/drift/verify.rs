//! Where the demo server will not do, a replay of a second cassette is the live server.

use super::*;

const LIVE: [&str; 6] = ["--", MCPREEL, "replay", "live.jsonl", "--report", "asked.json"];

fn verify(dir: &Dir, flags: &[&str]) -> Finished {
    dir.run(&[&["verify", "c.jsonl"], flags, &LIVE].concat())
}

fn tools_called(dir: &Dir) -> Vec<String> {
    let calls = dir.json("asked.json")["calls"].clone();
    calls.as_array().unwrap().iter().filter_map(|call| call["tool"].as_str().map(Into::into)).collect()
}

#[test]
fn only_what_the_live_server_marks_read_only_is_sent_unless_asked() {
    let dir = Dir::new();
    let calls = ["look", "was_safe", "drop"].map(|name| call(name, json!({}), json!({})));
    let with = |second| [&[listing(json!([reader("look"), second, writer("drop")]))], &calls[..]].concat();
    session(&dir, "c.jsonl", &with(reader("was_safe")));
    session(&dir, "live.jsonl", &with(writer("was_safe")));
    verify(&dir, &[])
        .exits(1)
        .prints("skipped tools/call drop: not marked read-only")
        .prints("2 sent, 2 skipped");
    assert_eq!(tools_called(&dir), ["look"]);
    verify(&dir, &["--tool", "drop"]).exits(1);
    assert_eq!(tools_called(&dir), ["look", "drop"]);
    verify(&dir, &["--all"]).exits(1);
    assert_eq!(tools_called(&dir), ["look", "was_safe", "drop"]);
    verify(&dir, &["--tool", "dorp"]).exits(2).says("no call of the tool `dorp`");
}

#[test]
fn what_depends_on_a_skipped_write_is_no_drift_but_a_rename_is() {
    let dir = Dir::new();
    let tools = listing(json!([writer("add"), reader("get"), reader("all")]));
    let (add, get) =
        (call("add", json!({}), json!({"id": 7})), call("get", json!({"id": 7}), json!({"id": 7})));
    session(
        &dir,
        "c.jsonl",
        &[tools.clone(), add, get, call("all", json!({}), json!({"rows": [7], "total": 1}))],
    );
    session(&dir, "live.jsonl", &[tools.clone(), call("all", json!({}), json!({"rows": [], "total": 0}))]);
    verify(&dir, &[])
        .exits(0)
        .prints("it needs 7, which no live answer gave")
        .prints("only the fields and types of 1 answer");
    session(&dir, "live.jsonl", &[tools, call("all", json!({}), json!({"rows": [], "total_count": 0}))]);
    verify(&dir, &[]).exits(1).prints("total: renamed to total_count");
    let before = dir.read("c.jsonl");
    verify(&dir, &["--update"]).exits(1).says("not updated, since it follows a skipped write");
    assert_eq!(dir.read("c.jsonl"), before);
}

#[test]
fn verifying_nothing_is_no_success() {
    let dir = Dir::new();
    session(&dir, "c.jsonl", &[call("drop", json!({}), json!({}))]);
    session(&dir, "live.jsonl", &[listing(json!([writer("drop")]))]);
    verify(&dir, &[]).exits(1).prints("nothing was verified");
}

#[test]
fn values_that_the_server_made_are_followed() {
    let dir = Dir::new();
    let side = |task: &str, number: u32, hash: &str, state: &str| {
        [
            listing(json!([])),
            call("start", json!({}), json!({"task_id": task, "id": number})),
            call(
                "show",
                json!({"path": format!("runs/{task}/out"), "ids": [number], "limit": 1}),
                json!({"task_id": task}),
            ),
            ("tools/call", tool("commit", json!({})), text(format!("Committed as {hash}."))),
            call("revert", json!({"revision": hash}), json!({})),
            (
                "tools/call",
                tool("ask", json!({})),
                json!({"resultType": "input_required", "requestState": state}),
            ),
            ("tools/call", json!({"name": "ask", "requestState": state}), text("done")),
        ]
    };
    session(&dir, "c.jsonl", &side("task-1", 1, "3f2a9c1", r#"{"n":1}"#));
    session(&dir, "live.jsonl", &side("b64/+x=", 905, "77be01d", "opaque"));
    verify(&dir, &["--all", "--exact"]).exits(0).prints("7 sent, 0 skipped");
}

#[test]
fn a_listing_may_be_cut_into_other_pages_and_is_updated_whole() {
    let dir = Dir::new();
    let page = |params: Value, name: &str, next: Option<&str>| {
        ("tools/list", params, json!({"tools": [reader(name)], "nextCursor": next}))
    };
    session(&dir, "c.jsonl", &[page(json!({}), "a", Some("1")), page(json!({"cursor": "1"}), "b", None)]);
    session(&dir, "live.jsonl", &[page(json!({}), "b", Some("")), page(json!({"cursor": ""}), "a", None)]);
    verify(&dir, &[]).exits(0);
    let three = [
        page(json!({}), "b", Some("x")),
        page(json!({"cursor": "x"}), "a", Some("y")),
        page(json!({"cursor": "y"}), "c", None),
    ];
    session(&dir, "live.jsonl", &three);
    verify(&dir, &["--update"]).exits(0).prints("tool c\n  compatible  added");
    verify(&dir, &[]).exits(0);
    dir.run(&["check", "c.jsonl"]).exits(0);
    session(
        &dir,
        "live.jsonl",
        &[page(json!({}), "a", Some("x")), page(json!({"cursor": "x"}), "b", Some("x"))],
    );
    verify(&dir, &[]).exits(1).prints("the same cursor twice");
}

#[test]
fn a_poll_goes_on_until_the_recorded_end() {
    let dir = Dir::new();
    let polls = |states: &[&str]| {
        let polls = states.iter().map(|state| call("poll", json!({}), json!({"state": state})));
        [listing(json!([reader("poll")]))].into_iter().chain(polls).collect::<Vec<_>>()
    };
    session(&dir, "c.jsonl", &polls(&["queued", "running", "done"]));
    for (live, status) in
        [(&["queued", "queued", "running", "done"][..], 0), (&["done"], 0), (&["running", "failed"], 1)]
    {
        session(&dir, "live.jsonl", &polls(live));
        verify(&dir, &[]).exits(status);
    }
}

#[test]
fn the_servers_questions_get_the_recorded_replies_and_no_others() {
    let dir = Dir::new();
    let write = |name: &str, question: &str| {
        session(&dir, name, &[listing(json!([reader("ask")]))]);
        let lines = [
            json!({"client": request(5, "tools/call", tool("ask", json!({})))}),
            json!({"server": request("q", "elicitation/create", json!({"message": question}))}),
            json!({"client": {"jsonrpc": "2.0", "id": "q", "result": {"action": "accept"}}}),
            json!({"server": {"jsonrpc": "2.0", "id": 5, "result": text("thanks")}}),
        ];
        dir.write(name, dir.read(name) + &lines.map(|line| format!("{line}\n")).concat());
    };
    write("c.jsonl", "Go on?");
    write("live.jsonl", "Go on?");
    verify(&dir, &[]).exits(0);
    write("live.jsonl", "Delete it all?");
    verify(&dir, &[]).exits(1).prints("Delete it all?").prints("the cassette has no reply");
}

#[test]
fn secrets_are_put_in_followed_and_never_written() {
    let dir = Dir::new();
    let side = |password: &str, token: &str, rows: u8| {
        [
            listing(json!([reader("login"), reader("query")])),
            call("login", json!({"password": password}), json!({"token": token})),
            call(
                "query",
                json!({"auth": format!("Bearer {token}")}),
                json!({"rows": rows, "echo": [password, token]}),
            ),
        ]
    };
    session(&dir, "c.jsonl", &side("{{secret:password}}", "{{issued:token}}", 1));
    session(&dir, "live.jsonl", &side("pa\"ss-word-1", "live.t0ken.value9", 1));
    verify(&dir, &[]).exits(2).says("line 6: tools/call login needs the value of password");
    verify(&dir, &["--var", "password=pa\"ss-word-1"]).exits(0).prints("3 sent");
    session(&dir, "live.jsonl", &side("pa\"ss-word-1", "live.t0ken.value9", 2));
    let mut command = dir.command(&[&["verify", "c.jsonl", "--update", "--json"][..], &LIVE].concat());
    Process::start(command.env("PASSWORD", "pa\"ss-word-1"))
        .finish()
        .exits(0)
        .prints("1 → 2")
        .omits("ss-word")
        .omits("t0ken");
    let updated = dir.read("c.jsonl");
    assert!(
        updated.contains(r#"\"rows\":2,\"echo\":[\"{{secret:password}}\",\"{{issued:token}}\"]"#),
        "{updated}"
    );
}

#[test]
fn a_variable_comes_from_the_command_line_alone() {
    let dir = Dir::new();
    let side = |folder: &str| {
        [listing(json!([reader("ls")])), call("ls", json!({"in": folder}), json!([format!("{folder}/a")]))]
    };
    session(&dir, "c.jsonl", &side("{{var:path}}"));
    session(&dir, "live.jsonl", &side("/srv/notes"));
    verify(&dir, &[]).exits(2).says("give --var path=VALUE");
    verify(&dir, &["--var", "path=/srv/notes"]).exits(0);
}

#[test]
fn an_update_keeps_skipped_calls_and_never_writes_a_failure() {
    let dir = Dir::new();
    let tools = listing(json!([reader("a"), reader("b"), writer("w")]));
    let read = |name, n: u8| call(name, json!({}), json!({"n": n}));
    session(&dir, "c.jsonl", &[tools.clone(), read("a", 1), read("b", 3), read("w", 5)]);
    let before = dir.read("c.jsonl");
    let broken = ("tools/call", tool("b", json!({})), json!({"content": [], "isError": true}));
    session(&dir, "live.jsonl", &[tools, read("a", 2), broken]);
    verify(&dir, &["--update"])
        .exits(1)
        .prints("updated in part")
        .says("line 8: not updated, since the call fails now");
    assert_eq!(dir.read("c.jsonl"), before.replace(r#"{\"n\":1}"#, r#"{\"n\":2}"#));
}

#[test]
fn a_server_that_is_missing_dies_or_hangs_is_reported() {
    let dir = Dir::new();
    let calls = [
        listing(json!([reader("a")])),
        call("a", json!({}), json!({})),
        call("a", json!({"n": 2}), json!({})),
    ];
    session(&dir, "c.jsonl", &calls);
    session(&dir, "live.jsonl", &calls);
    dir.run(&["verify", "c.jsonl"]).exits(2).says("no server is given");
    dir.run(&["verify", "c.jsonl", "--", "no-such-server"]).exits(2).says("no-such-server");
    dir.run(&["verify", "c.jsonl", "--", "peer", "exit 3"]).exits(2).says("exited with status 3");
    dir.run(&["verify", "c.jsonl", "--timeout", "100ms", "--", "peer", "drain"])
        .exits(2)
        .says("no answer within 100ms");
    let dying = [&["verify", "c.jsonl"][..], &LIVE, &["--fault", "exit=9,tool=a"]].concat();
    dir.run(&dying).exits(1).prints("exited with status 9").prints("the server had gone");
}

#[test]
fn every_transport_and_both_eras_are_verified() {
    let dir = Dir::new();
    let mut listener = dir.start(&[&["proxy", "--listen", "0"][..], &DEMO, &["--changed"]].concat());
    let url = listener.url();
    for protocol in ["2024-11-05", "2026-07-28"] {
        dir.write(
            "c.yaml",
            format!("protocol: {protocol}\nsteps: [{{call: describe_job, with: {{job: squares}}}}]"),
        );
        dir.run(&[&["drive", "c.yaml", "--cassettes", ".", "--record", "all"][..], &DEMO].concat()).exits(0);
        assert_eq!(dir.read("c.jsonl").contains("initialize"), protocol == "2024-11-05");
        for url in [url.clone(), url.replace("/mcp", "/sse"), url.replace("http:", "ws:")] {
            dir.run(&["verify", "c.jsonl", "--url", &url]).exits(1).prints("3 changes, 2 breaking");
        }
    }
}

#[test]
fn a_fleet_is_verified_even_if_one_server_is_down() {
    let dir = Dir::new();
    dir.write("s.yaml", "steps: [{call: describe_job, with: {job: squares}}]");
    dir.run(&[&["drive", "s.yaml", "--cassettes", "tapes"][..], &DEMO].concat()).exits(0);
    let demo = |args: &[&str]| json!({"command": MCPREEL, "args": args});
    let mut config = json!({"mcpServers": {"s": demo(&["demo", "--serve"]), "unrecorded": demo(&[])}});
    let verify = |config: &Value| {
        dir.write("mcp.json", config.to_string());
        dir.run(&["verify", "--config", "mcp.json", "--cassettes", "tapes"])
    };
    verify(&config).exits(0).prints("s.jsonl: no changes").says("unrecorded.jsonl");
    for (name, server) in [
        ("down", json!({"command": "peer", "args": ["false"]})),
        ("moved", demo(&["demo", "--serve", "--changed"])),
    ] {
        dir.write(&format!("tapes/{name}.jsonl"), dir.read("tapes/s.jsonl"));
        config["mcpServers"][name] = server;
    }
    verify(&config).exits(2).prints("moved.jsonl: 3 changes").says("the server of down");
    dir.run(&["verify", "tapes/moved.jsonl", "--config", "mcp.json"]).exits(1);
}

#[cfg(unix)]
#[test]
fn an_update_keeps_a_link_and_the_permissions_and_yields_to_another_writer() {
    use std::{
        fs,
        os::unix::fs::{PermissionsExt, symlink},
    };

    let dir = Dir::new();
    let with = |n| [listing(json!([reader("look")])), call("look", json!({}), json!({"n": n}))];
    session(&dir, "real.jsonl", &with(1));
    session(&dir, "live.jsonl", &with(2));
    fs::set_permissions(dir.path("real.jsonl"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("real.jsonl", dir.path("c.jsonl")).unwrap();
    let update =
        |script: &str| dir.run(&["verify", "c.jsonl", "--update", "--", "sh", "-c", script, MCPREEL]);

    let before = dir.read("real.jsonl");
    update(r#"echo >> real.jsonl; exec "$0" replay live.jsonl"#).exits(2).says("was changed meanwhile");
    assert_eq!(dir.read("real.jsonl"), before + "\n");

    update(r#"exec "$0" replay live.jsonl"#).exits(0).prints("updated");
    assert!(dir.path("c.jsonl").is_symlink() && dir.read("real.jsonl").contains(r#"{\"n\":2}"#));
    assert_eq!(dir.path("real.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(dir.list(""), ["c.jsonl", "live.jsonl", "real.jsonl"]);
}

#[test]
fn a_tool_that_is_not_listed_is_removed_only_if_it_no_longer_answers() {
    let (dir, hidden) = (Dir::new(), call("hidden", json!({}), json!({})));
    session(&dir, "c.jsonl", std::slice::from_ref(&hidden));
    session(&dir, "live.jsonl", &[listing(json!([reader("other")])), hidden]);
    verify(&dir, &["--all"]).exits(0).prints("no changes");
    verify(&dir, &[]).prints("may be gone or only hidden").omits("removed");
    session(&dir, "live.jsonl", &[listing(json!([reader("other")]))]);
    verify(&dir, &["--all"]).exits(1).prints("removed");
}

#[test]
fn the_last_line_says_when_no_tool_was_checked() {
    let dir = Dir::new();
    for name in ["c.jsonl", "live.jsonl"] {
        session(&dir, name, &[listing(json!([writer("drop")])), call("drop", json!({}), json!({}))]);
    }
    let skipped = verify(&dir, &[]).exits(0);
    assert!(
        skipped.stdout.lines().last().unwrap().contains("no tool was checked: --tool NAME"),
        "{}",
        skipped.stdout
    );
    verify(&dir, &["--tool", "drop"]).exits(0).omits("no tool was checked");
    assert_eq!(tools_called(&dir), ["drop"]);
}

#[test]
fn a_listing_that_a_skipped_write_had_changed_is_left_alone() {
    let (dir, enabled) = (Dir::new(), listing(json!([writer("enable"), reader("more")])));
    let calls = [call("look", json!({}), json!({})), call("enable", json!({}), json!({})), enabled];
    session(&dir, "c.jsonl", &calls);
    let mut lines: Vec<_> = dir.read("c.jsonl").lines().map(|line| format!("{line}\n")).collect();
    let changed = json!({"server": {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}});
    lines.insert(lines.len() - 2, format!("{changed}\n"));
    dir.write("c.jsonl", lines.concat());
    session(&dir, "live.jsonl", &[listing(json!([reader("look"), writer("enable")])), calls[0].clone()]);
    let before = dir.read("c.jsonl");
    verify(&dir, &["--update"]).exits(0).prints("skipped tools/list: it follows a skipped write");
    assert_eq!(dir.read("c.jsonl"), before);
}

#[test]
fn an_answer_is_not_put_under_a_recorded_http_error() {
    let dir = Dir::new();
    session(&dir, "c.jsonl", &[]);
    let asked = json!({"client": request(1, "tools/call", tool("look", json!({})))});
    let error = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "HTTP 503"}});
    let refused = json!({"server": error, "http": {"status": 503, "body": "down"}});
    dir.write("c.jsonl", format!("{}{asked}\n{refused}\n", dir.read("c.jsonl")));
    session(&dir, "live.jsonl", &[listing(json!([reader("look")])), call("look", json!({}), json!({}))]);
    verify(&dir, &["--update"]).exits(1).says("it was recorded with an HTTP error");
    assert_eq!(dir.events("c.jsonl", "server")[1], error);
}

#[test]
fn an_update_writes_nothing_that_the_recordings_own_rules_hid() {
    let (dir, tools) = (Dir::new(), listing(json!([reader("all")])));
    let rows =
        |emails: &[&str]| json!({"rows": Vec::from_iter(emails.iter().map(|it| json!({"email": it})))});
    session(&dir, "c.jsonl", &[tools.clone(), call("all", json!({}), rows(&["{{issued:email}}"]))]);
    session(
        &dir,
        "live.jsonl",
        &[tools, call("all", json!({}), rows(&["a@mail.example", "z@mail.example"]))],
    );
    verify(&dir, &["--update"]).exits(1).says("give its --redact");
    verify(&dir, &["--update", "--redact", "$..email"]).exits(0);
    assert!(dir.read("c.jsonl").contains("email_") && !dir.read("c.jsonl").contains("mail.example"));
}

#[test]
fn a_secret_in_an_old_cassette_is_in_no_change() {
    let (dir, tools) = (Dir::new(), listing(json!([reader("env")])));
    let env = |line: &str| ("tools/call", tool("env", json!({})), text(line));
    session(&dir, "c.jsonl", &[tools.clone(), env("API_KEY=Zq9xW7vK2pLm4Tn8")]);
    session(&dir, "live.jsonl", &[tools, env("none")]);
    verify(&dir, &["--report", "out/1.json"]).exits(1).prints("API_KEY=").omits("Zq9x");
    dir.run(&["diff", "c.jsonl", "live.jsonl", "--report", "out/2.json"]).exits(1).omits("Zq9x");
    dir.assert_nowhere_in("out", "Zq9x");
}

#[test]
fn a_word_in_the_place_of_a_value_that_was_sent_back_is_a_change() {
    let dir = Dir::new();
    for (name, model) in [("c.jsonl", "gpt-4o"), ("live.jsonl", "unavailable")] {
        let asked = [
            call("default", json!({}), json!({"model": model})),
            call("use", json!({"model": model}), json!({})),
        ];
        session(&dir, name, &[&[listing(json!([reader("default"), reader("use")]))], &asked[..]].concat());
    }
    verify(&dir, &[]).exits(1).prints(r#""gpt-4o" → "unavailable""#);
}
