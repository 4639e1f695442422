//! Stubs through the commands that serve one client, and through `check` and `drive`.

use super::*;

const OLD_FIELD: &str = "- tool: describe_job\n  arguments: {job: big}\n  json: {file_path: big.toml}\n";

/// Has the demo server answer `describe_job` for each job, one after another.
fn describe(dir: &Dir, line: &str, jobs: &[&str]) -> (Vec<Value>, Finished) {
    let mut client = dir.start(&words(line));
    client.ask(0, "initialize", hello(json!({})));
    client.send(&initialized());
    let ask =
        |(job, id): (&&str, u8)| client.ask(id, "tools/call", tool("describe_job", json!({"job": job})));
    let answers = jobs.iter().zip(1..).map(ask).collect();
    (answers, client.finish())
}

#[test]
fn a_stub_goes_stale_when_the_changed_server_is_recorded_again() {
    let dir = Dir::new();
    dir.write("stubs.yaml", OLD_FIELD);
    let record = "record c.jsonl --overwrite --stub stubs.yaml -- MCPREEL demo --serve";
    let (live, done) = describe(&dir, record, &["big", "squares"]);
    assert_eq!(done.exits(0).stdout, "");
    assert_eq!(live[0], result(1, text(r#"{"file_path":"big.toml"}"#)));
    assert!(!dir.read("c.jsonl").contains("big"));
    let (replayed, done) =
        describe(&dir, "replay c.jsonl --stub stubs.yaml --strict --report r.json", &["big", "squares"]);
    assert_eq!((done.exits(0).stderr, replayed), (String::new(), live));
    assert_eq!(dir.json("r.json")["calls"][0]["stub"], "describe_job (stubs.yaml, line 1)");
    dir.run(&words("check c.jsonl --stub stubs.yaml")).exits(0).prints("stubs)");

    let renamed = "file_path: the server never sent this field; did you mean `file`?";
    describe(&dir, &format!("{record} --changed"), &["big", "squares"]).1.exits(1).says(renamed);
    dir.run(&words("replay c.jsonl --stub stubs.yaml")).exits(2).says("stubs.yaml, line 1").says(renamed);
    dir.write("mcpreel.yaml", "stub: stubs.yaml\n");
    dir.run(&words("check c.jsonl")).exits(1).prints(renamed);
    dir.run(&words("check c.jsonl --skip stubs")).exits(0);
    dir.write("stubs.yaml", OLD_FIELD.replace("file_path", "file"));
    describe(&dir, "replay c.jsonl", &["big"]).1.exits(0);
    describe(&dir, "replay c.jsonl", &["squares"]).1.exits(1).says("was never used");
}

#[test]
fn a_stub_for_another_server_is_refused_before_its_call_can_reach_this_one() {
    let dir = Dir::new();
    describe(&dir, "record c.jsonl -- MCPREEL demo --serve", &["squares"]).1.exits(0);
    dir.write("stubs.yaml", "- {server: cc, tool: describe_job, tool-error: never}\n");
    for command in [
        "record c.jsonl --stub stubs.yaml -- peer cat",
        "replay c.jsonl --stub stubs.yaml",
        "check c.jsonl --stub stubs.yaml",
    ] {
        dir.run(&words(command)).exits(2).says("line 1) selects no server; there is c");
    }
}

#[test]
fn a_live_server_is_not_sent_a_stubbed_call_even_in_a_batch() {
    let dir = folder();
    dir.write("mcpreel.yaml", "stub:\n  - {tool: pay, text: paid}\n");
    let batch = json!([call(2, "pay", json!({})), call(3, "look", json!({}))]);
    let done = dir
        .pipe(&words("proxy -- peer echo"), calls("pay") + &lines(&[batch]))
        .exits(0)
        .says("is not checked");
    assert_eq!(done.messages()[0], result(1, text("paid")));
    assert_eq!(each(done.messages()[1].as_array().unwrap(), "/id"), json!([2, 3]));
    assert_eq!(dir.read("seen"), lines(&[call(3, "look", json!({}))]));
}

#[test]
fn an_answer_must_fit_the_whole_output_schema() {
    let dir = Dir::new();
    let schema =
        json!({"type": "object", "properties": {"left": {"minimum": 0}, "plan": {}}, "required": ["plan"]});
    let tools = json!({"tools": [{"name": "quota", "inputSchema": {}, "outputSchema": schema}]});
    dir.cassette("c.jsonl", &[("tools/list", json!({}), tools)]);
    dir.write("s.yaml", "- {tool: quota, json: {left: -1}}");
    dir.run(&words("replay c.jsonl --stub s.yaml"))
        .exits(2)
        .says("left: -1 is less than")
        .says("plan: missing");
}

#[test]
fn a_mistake_is_told_with_its_line_before_anything_starts() {
    let dir = folder();
    for (file, content, place, cause) in [
        ("s.yaml", "- tool: a\n  text: b\n- tool: c\n", "s.yaml, line 3", "give the stub an answer"),
        ("s.yaml", "- tool: a\n  txt: b\n", "s.yaml:2", "unknown field `txt`"),
        ("s.yaml", "- tool: a\n  when: $[\n  text: b\n", "s.yaml:2", "not a valid JSONPath"),
        ("s.yaml", "tool: a\ntext: b\n", "s.yaml:1", "list"),
        ("s.yaml", "# nothing\n", "s.yaml", "holds no stub"),
        (
            "mcpreel.yaml",
            "servers:\n  a:\n    stub:\n      - {tool: a}\n",
            "mcpreel.yaml, line 4",
            "an answer",
        ),
        ("mcpreel.yaml", "stub:\n  - tool: a\n    txt: b\n", "mcpreel.yaml:3", "unknown field `txt`"),
        ("mcpreel.yaml", "stub: [absent.yaml]\n", "absent.yaml", "cannot read"),
    ] {
        dir.write(file, content);
        let flag = if file == "s.yaml" { "--stub s.yaml" } else { "" };
        dir.run(&words(&format!("proxy {flag} -- peer echo"))).exits(2).says(place).says(cause);
    }
    assert_eq!(dir.read("starts"), "");
}

#[test]
fn stubs_alone_need_no_cassette() {
    let dir = Dir::new();
    dir.write("s.yaml", "\u{feff}- tool: greet\r\n  text: Hello, {{request:$.params.arguments.name}}\r\n");
    let input = lines(&[request(1, "tools/list", json!({})), call(2, "greet", json!({"name": "Ada"}))]);
    let done = dir.pipe(&words("replay --stub s.yaml"), input).exits(0).says("is not checked");
    assert_eq!(done.messages()[0]["result"]["tools"][0]["name"], "greet");
    assert_eq!(done.messages()[1]["result"], text("Hello, Ada"));
}

#[test]
fn a_scenario_takes_stubs_and_one_need_fit_only_one_of_its_servers() {
    let dir = Dir::new();
    dir.write("s.yaml", "- {tool: list_tasks, tool-error: locked}");
    let servers =
        json!({"old": [MCPREEL, "demo", "--serve"], "new": [MCPREEL, "demo", "--serve", "--changed"]});
    let steps = json!([{"server": "new", "call": "list_tasks", "error": "locked"}, {"server": "old", "call": "describe_job", "with": {"job": "squares"}}]);
    dir.write("play.yaml", json!({"servers": servers, "steps": steps}).to_string());
    for mode in ["once", "none"] {
        dir.run(&words(&format!("drive play.yaml --stub s.yaml --cassettes tapes --record {mode}"))).exits(0);
    }
}

#[test]
fn a_tool_that_is_declared_read_only_repeats_and_is_verified() {
    let dir = recorded(lines(&opening()) + &calls("look"));
    dir.pipe(&words("replay c.jsonl"), calls("look look")).exits(1);
    dir.write("mcpreel.yaml", "read-only: [lo*]\n");
    dir.pipe(&words("replay c.jsonl"), calls("look look")).exits(0);

    let dir = Dir::new();
    let input = lines(&opening()) + &lines(&[call(1, "enqueue", json!({"title": "a"}))]);
    dir.pipe(&words("record c.jsonl -- MCPREEL demo --serve"), input).exits(0);
    let sent = |flags: &str| {
        dir.run(&words(&format!("verify c.jsonl --json {flags} -- MCPREEL demo --serve"))).stdout
    };
    assert!(sent("").contains("not marked read-only"));
    assert!(!sent("--read-only enq*").contains("not marked read-only"));
}
