use super::*;

fn check_lines(lines: &str) -> Finished {
    let dir = Dir::new();
    dir.write("c.jsonl", lines.replace("V,", r#""jsonrpc":"2.0","#));
    dir.run(&["check", "c.jsonl"])
}

#[test]
fn each_violation_of_the_protocol_is_named_with_its_line() {
    let ping = r#"{"client":{V,"id":1,"method":"ping"}}"#;
    let pong = r#"{"server":{V,"id":1,"result":{}}}"#;
    let stateless = r#"{"client":{V,"id":1,"method":"x","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}}"#;
    let progress =
        r#"{"server":{V,"method":"notifications/progress","params":{"progressToken":7,"progress":1}}}"#;
    let watched = r#"{"client":{V,"id":1,"method":"x","params":{"_meta":{"progressToken":7}}}}"#;
    check_lines(&[ping, pong].join("\n")).exits(0);
    for (lines, problem) in [
        (
            vec![r#"{"client":{"id":1,"method":"ping"}}"#],
            r#"the client sent a message without "jsonrpc":"2.0" (line 1)"#,
        ),
        (vec![r#"{"server":{"hello":1}}"#], "no request, notification or response"),
        (vec![r#"{"client":{V,"id":null,"method":"ping"}}"#], "neither a string nor an integer"),
        (vec![ping, pong, ping], "used the id 1 again, for ping (line 3)"),
        (vec![ping, pong, pong], "answered the id 1, for which no request was waiting"),
        (vec![ping, r#"{"server":{V,"id":1,"error":{"code":"x"}}}"#], "without an integer code"),
        (vec![r#"{"client":{V,"id":1,"method":"tools/call"}}"#, pong], "without a list of content"),
        (vec![watched, r#"{"client":{V,"id":2,"method":"initialize"}}"#], "sent x before initialize"),
        (vec![stateless, pong], "without resultType"),
        (vec![stateless, r#"{"server":{V,"id":1,"method":"roots/list"}}"#], "in a stateless session"),
        (vec![stateless, r#"{"client":[{V,"id":2,"method":"ping"}]}"#], "sent a batch"),
        (vec![watched, pong, progress], "progress for no request"),
        (vec![watched, progress, progress], "does not rise"),
        (vec![ping, r#"{"end":{"exit":3,"died":true}}"#], "without answering ping"),
    ] {
        check_lines(&lines.join("\n")).exits(1).prints(problem);
    }
}

#[test]
fn a_banner_on_stdout_is_a_violation() {
    let dir = Dir::new();
    dir.run(&["record", "c.jsonl", "--", "peer", "say booting"]).exits(0);
    dir.run(&["check", "c.jsonl"]).exits(1).prints("the server sent something that is not JSON: booting");
}

#[test]
fn calls_are_held_to_the_tools_own_schemas() {
    let dir = Dir::new();
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let result = |n: Value| json!({"content": [], "structuredContent": {"n": n}});
    let calls = [
        listing(json!([{"name": "add", "inputSchema": schema, "outputSchema": schema}])),
        ("tools/call", tool("add", json!({"n": 1})), result(json!(2))),
        ("tools/call", tool("add", json!({"n": "{{secret:PIN}}"})), json!({"content": [], "isError": true})),
        ("tools/call", tool("add", json!({})), result(json!("two"))),
        call("add", json!({"n": 2}), json!({})),
        call("sub", json!({}), json!({})),
    ];
    dir.cassette("c.jsonl", &calls[..3]);
    dir.run(&["check", "c.jsonl"]).exits(0).prints("passed (protocol, arguments, results, secrets)");
    dir.cassette("c.jsonl", &calls);
    dir.run(&["check", "c.jsonl"])
        .exits(1)
        .prints("arguments  tools/call add: $.params.arguments.n: missing (line 8)")
        .prints(r#"$.result.structuredContent.n: "two" is not of type "integer""#)
        .prints("missing, though the tool has an output schema")
        .prints("tools/call sub: the server does not list this tool")
        .prints("4 problems");
    dir.run(&["check", "c.jsonl", "--skip", "arguments,results"]).exits(0);
}

#[test]
fn a_schema_never_fetches_a_reference() {
    let dir = Dir::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    dir.write("any.json", "{}");
    for place in [
        format!("http://{}/s.json", listener.local_addr().unwrap()),
        format!("file://{}", dir.path("any.json").display()),
    ] {
        let tools = json!([{"name": "t", "inputSchema": {"type": "object", "$ref": place}}]);
        dir.cassette("c.jsonl", &[listing(tools), call("t", json!({}), json!({}))]);
        dir.run(&["check", "c.jsonl"]).exits(1).prints("nothing is fetched");
        dir.write("k.yaml", format!("tools:\n  t:\n    text: {{$ref: '{place}'}}\n"));
        dir.run(&["check", "c.jsonl", "--contract", "k.yaml"])
            .exits(2)
            .says("nothing is fetched")
            .says("line 3");
    }
    assert!(listener.accept().is_err());
}

#[test]
fn a_schema_that_refers_to_itself_for_ever_does_not_crash() {
    let dir = Dir::new();
    for schema in [
        json!({"type": "object", "$ref": "#"}),
        json!({"type": "object", "allOf": [{"$ref": "#"}], "required": ["a"]}),
    ] {
        dir.cassette(
            "c.jsonl",
            &[listing(json!([{"name": "t", "inputSchema": schema}])), call("t", json!({}), json!({}))],
        );
        assert!(matches!(dir.run(&["check", "c.jsonl"]).code, Some(0 | 1)));
    }
}

#[test]
fn secrets_are_named_and_never_shown() {
    let dir = Dir::new();
    let schema =
        json!({"type": "object", "properties": {"note": {"maxLength": 1}, "password": {"type": "string"}}});
    dir.cassette(
        "c.jsonl",
        &[
            listing(json!([{"name": "login", "inputSchema": schema}])),
            call("login", json!({"note": "correct-horse-9"}), json!({})),
            call("login", json!({"password": "correct-horse-9"}), json!({"token": "{{issued:token}}"})),
        ],
    );
    let header = r#"{"mcpreel":1,"session":"s2","command":["srv","--api-key","made-up-key-1"]}"#;
    dir.write("c.jsonl", dir.read("c.jsonl") + header);
    dir.run(&["check", "c.jsonl"])
        .exits(1)
        .prints("the value of password is in the clear; hide it with `mcpreel tidy c.jsonl` (2 times, from line 4)")
        .prints("the value of api-key")
        .prints("3 problems")
        .omits("correct-horse")
        .omits("made-up-key");
    dir.run(&["check", "c.jsonl", "--keep", "password", "--keep", "api-key", "--skip", "arguments"]).exits(0);
}

#[test]
fn age_is_that_of_the_oldest_session() {
    let dir = Dir::new();
    dir.write("old.jsonl", "{\"mcpreel\":1,\"started\":\"2001-01-01T00:00:00Z\"}\n");
    dir.run(&["record", "old.jsonl", "--", "peer", "true"]).exits(0);
    dir.run(&["record", "new.jsonl", "--", "peer", "true"]).exits(0);
    dir.cassette("undated.jsonl", &[]);
    dir.run(&["check", ".", "--max-age", "30d"])
        .exits(1)
        .prints("new.jsonl: passed")
        .prints("recorded on 2001-01-01")
        .prints("no session says when it started");
    dir.run(&["check", ".", "--max-age", "soon"]).exits(2).says("not a length of time");
}

#[test]
fn a_contract_holds_counts_and_budgets() {
    let dir = Dir::new();
    let mut lines = String::new();
    for n in 1..=100 {
        let answer = json!({"jsonrpc": "2.0", "id": n, "result": text("ok")});
        let asked = json!({"ms": n * 1000, "client": request(n, "tools/call", tool("t", json!({})))});
        lines += &format!("{asked}\n{}\n", json!({"ms": n * 1001, "server": answer}));
    }
    dir.write("c.jsonl", lines);
    let check = |contract: &str| {
        dir.write("c.contract.yaml", contract);
        dir.run(&["check", "c.jsonl"])
    };
    check("startup: 1001ms\np50: 50ms\nother-tools: true\ntools: {t: {calls: 100, p95: 95ms, p99: 99ms}}")
        .exits(0)
        .prints("contract)");
    check(
        "startup: 1s\np50: 49ms\ntools: {t: {calls: {max: 99}, p95: 94ms, p99: 98ms}, u: {calls: {min: 1}}}",
    )
    .exits(1)
    .prints("start-up took")
    .prints("all calls: p50 is 50ms; the budget is 49ms")
    .prints("tool t: p95 is 95ms")
    .prints("tool t: p99 is 99ms")
    .prints("tool t: 100 calls; the contract wants at most 99")
    .prints("tool u: 0 calls; the contract wants at least 1")
    .prints("no whole tools/list");
}

#[test]
fn a_mistake_in_a_contract_is_named_with_its_line() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[]);
    for (mistake, problem) in [
        ("cals: 1", "unknown field `cals`"),
        ("calls: {min: 2, max: 1}", "a range such as"),
        ("p95: fast", "not a length of time"),
        ("text: {type: strng}", "no valid JSON Schema"),
    ] {
        dir.write("k.yaml", format!("tools:\n  t:\n    {mistake}\n"));
        dir.run(&["check", "c.jsonl", "--contract", "k.yaml"])
            .exits(2)
            .says("k.yaml")
            .says("line 3")
            .says(problem);
    }
    dir.run(&["check", "c.jsonl", "--contract", "none.yaml"]).exits(2).says("cannot read none.yaml");
}

#[test]
fn a_drafted_contract_fits_its_cassette_and_no_changed_one() {
    let dir = Dir::new();
    let answer =
        json!({"rows": [{"n": 1, "no": null}, {"n": null, "odd: key": [true]}], "null": "x", "7": {}});
    let tools = |names: &[&str]| listing(names.iter().map(|name| reader(name)).collect());
    dir.cassette("c.jsonl", &[tools(&["get", "true", "a b"]), call("get", json!({}), answer)]);
    dir.run(&["check", "c.jsonl", "--init"]).exits(0).prints("wrote c.contract.yaml");
    dir.run(&["check", "c.jsonl", "--init"]).exits(2).says("exists already");
    dir.run(&["check", "c.jsonl"]).exits(0).prints("contract)");
    dir.cassette(
        "c.jsonl",
        &[tools(&["get", "a b"]), call("get", json!({}), json!({"rows": [{"n": "1"}], "7": {}}))],
    );
    dir.run(&["check", "c.jsonl", "--report", "r.json", "--junit", "j.xml"])
        .exits(1)
        .prints("tool true: the contract has it, and the server does not")
        .prints("text.rows[0].n: \"1\" is not of type")
        .prints("text.null: missing");
    assert_eq!(dir.json("r.json")["cassettes"][0]["findings"].as_array().unwrap().len(), 3);
    assert!(dir.read("j.xml").contains(r#"tests="5""#));
}

#[test]
fn one_file_does_not_take_both_reports() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[call("a", json!({}), json!({}))]);
    dir.run(&["check", "c.jsonl", "--report", "out", "--junit", "out"])
        .exits(2)
        .says("give --junit another file");
    assert_eq!(dir.json("out")["ok"], false);
}

#[test]
fn a_cancelled_call_needs_no_answer() {
    let ping = r#"{"client":{V,"id":1,"method":"ping"}}"#;
    let cancel = r#"{"client":{V,"method":"notifications/cancelled","params":{"requestId":1}}}"#;
    check_lines(&[ping, cancel, r#"{"end":{"exit":3,"died":true}}"#].join("\n")).exits(0);
}

#[test]
fn a_finding_that_cuts_a_secret_shows_no_part_of_it() {
    let (dir, key) = (Dir::new(), "9f3c71d2e8b40a65".repeat(5));
    let schema = json!({"type": "object", "properties": {"api_key": {"maxLength": 40}}});
    let tools = listing(json!([{"name": "in", "inputSchema": schema}]));
    session(&dir, "c.jsonl", &[tools, call("in", json!({"api_key": key}), json!({}))]);
    dir.run(&["check", "c.jsonl"]).exits(1).prints("is longer than 40").omits(&key[..8]);
}

#[cfg(unix)]
#[test]
fn a_failed_check_fails_even_if_the_reader_of_its_report_has_left() {
    let dir = Dir::new();
    dir.write("c.jsonl", r#"{"server":{"hello":1}}"#);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = dir.command(&["check", "c.jsonl", "--report", "/dev/stdout"]).stdout(writer).status();
    assert_eq!(status.unwrap().code(), Some(1));
}
