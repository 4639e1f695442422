//! Stubs: which one answers, with what, and whether it fits the recording.

use std::sync::Arc;

use mcpreel_replay::{Evidence, Flaw, Matching, Served, Stub, check_stubs};
use serde_json::{Value, json};

use crate::transcript::{Replay, frame, tape};

const CASSETTE: &str = r##"
    > 1 tools/list
    < 1 = {"tools":[{"name":"quota","inputSchema":{"type":"object","properties":{"plan":{"type":"string"}}},"outputSchema":{"type":"object","properties":{"left":{"type":"integer"},"owner":{"$ref":"#/$defs/user"}},"$defs":{"user":{"properties":{"email":{}}}}}},{"name":"job","inputSchema":{}},{"name":"greet","inputSchema":{},"outputSchema":{"type":"object","properties":{"result":{"type":"string"}}}},{"name":"search","inputSchema":{}},{"name":"idle","inputSchema":{}}]}
    > 2 job {"id":1}
    < 2 = {"content":[{"type":"text","text":"{\"file\":\"a\",\"steps\":[{\"n\":1}],\"by\":{\"u-20260101\":{\"age\":3}},\"next\":null}"}]}
    > 3 search {"query":"weather in Paris today"}
    < 3 = {"city":"Paris"}
    > 4 search {"query":"population of Tokyo","limit":5}
    < 4 = {"city":"Tokyo"}
"##;

fn read(stubs: Value) -> Result<Vec<Arc<Stub>>, String> {
    let stub = |(written, number): (&Value, usize)| {
        let written = serde_json::from_value(written.clone()).map_err(|error| error.to_string())?;
        Stub::new(written, &format!("stub {number}")).map(Arc::new).map_err(|error| error.0)
    };
    stubs.as_array().unwrap().iter().zip(1..).map(stub).collect()
}

fn with(cassette: &str, stubs: Value) -> Replay {
    let mut replay = Replay::new(cassette);
    replay.ledger.add_stubs(&read(stubs).unwrap());
    replay
}

#[test]
fn the_first_stub_that_fits_wins_ahead_of_the_recording() {
    let stubs = json!([
        {"tool": "job", "arguments": {"id": 1, "filter": {"tags": ["a"]}}, "result": {"by": "subset"}},
        {"tool": "job", "when": "$.params[?@.id > 5]", "result": {"by": "when"}},
        {"tool": "j*", "times": 1, "result": {"by": "times"}},
        {"method": "resources/*", "error": -32002},
        {"tool": "never", "text": ""},
    ]);
    let verdict = with(CASSETTE, stubs).play(
        r#"> 1 job {"filter":{"tags":["a"],"more":0},"id":1.0,"other":2}
           < 1 = {"by":"subset"}
           > 2 job {"id":7}
           < 2 = {"by":"when"}
           > 3 job {"id":1,"filter":{"tags":["a","b"]}}
           < 3 = {"by":"times"}
           > 4 job {"id":2}
           < 4 miss different_params
           > 5 resources/read {"uri":"a"}
           < 5 ! -32002
           > 6 search {"query":"weather in Paris today"}
           < 6 = {"city":"Paris"}"#,
    );
    let met: Vec<_> = verdict.calls.iter().map(|call| call.stub.as_deref()).collect();
    assert_eq!(
        met,
        [
            Some("job (stub 1)"),
            Some("job (stub 2)"),
            Some("j* (stub 3)"),
            None,
            Some("resources/* (stub 4)"),
            None
        ]
    );
    assert_eq!(verdict.unused_stubs, ["never (stub 5)"]);
    assert!(verdict.misses[0].message.contains("Nor did the stub for job (stub 1) answer"));
    assert!(verdict.failures.iter().any(|failure| failure.contains("never (stub 5) was never used")));
}

#[test]
fn an_answer_takes_the_form_of_its_tool_and_of_the_era() {
    let stubs = json!([
        {"tool": "quota", "json": {"left": 0}},
        {"tool": "greet", "text": "hi"},
        {"tool": "job", "sequence": [{"json": {"file": "b"}}, {"tool-error": "full"}]},
    ]);
    with(CASSETTE, stubs).play(
        r#"> 1 quota
           < 1 = {"content":[{"type":"text","text":"{\"left\":0}"}],"structuredContent":{"left":0}}
           > 2 greet {} with {"_meta":{MODERN}}
           < 2 = {"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"},"resultType":"complete"}
           > 3 job
           < 3 = {"content":[{"type":"text","text":"{\"file\":\"b\"}"}]}
           > 4 job
           < 4 = {"content":[{"type":"text","text":"full"}],"isError":true}
           > 5 job
           < 5 = {"content":[{"type":"text","text":"full"}],"isError":true}"#,
    );
}

#[test]
fn a_value_from_the_request_is_data() {
    let (name, n) = ("{{request:$.params.arguments.name}}", "{{request:$.params.arguments.n}}");
    let stubs = json!([
        {"tool": "a", "result": {"n": n, "said": format!("Hello, {name} ({n})"), "block": {"type": "text", "text": n}}},
        {"tool": "b", "text": format!(r#"{{"name": "{name}"}}"#)},
    ]);
    let verdict = with("", stubs).play(
        r#"> 1 a {"name":"\",\"x\":\"{{request:$.id}}","n":9007199254740993}
           < 1 = {"n":9007199254740993,"said":"Hello, \",\"x\":\"{{request:$.id}} (9007199254740993)","block":{"type":"text","text":"9007199254740993"}}
           > 2 b {"name":"a\"b"}
           < 2 = {"content":[{"type":"text","text":"{\"name\":\"a\\\"b\"}"}]}
           > 3 b
           < 3 miss stub_lacks_value"#,
    );
    assert!(verdict.misses[0].message.contains("$.params.arguments.name"));
}

#[test]
fn a_fault_that_withholds_an_answer_does_not_move_a_sequence_on() {
    let stubs = json!([{"tool": "job", "sequence": [{"result": {"n": 1}}, {"result": {"n": 2}}]}, {"tool": "idle", "text": ""}]);
    let faults =
        ["hang,tool=job,first=1,forward=yes", "patch=$.result.n,rename=m,tool=job,nth=3", "error,stub=idle*"];
    let verdict = with(CASSETTE, stubs).with_faults(&faults, 0).play(
        r#"> 1 job
           > 2 job
           < 2 = {"n":1}
           > 3 job
           < 3 = {"m":2}
           > 4 idle
           < 4 ! -32603"#,
    );
    assert!(verdict.unused_stubs.is_empty() && verdict.unfired.is_empty());
}

#[test]
fn nearest_plays_the_most_alike_and_reports_the_differences() {
    let verdict = with(
        CASSETTE,
        json!([{"tool": "search", "recorded": "nearest"}, {"tool": "idle", "recorded": "nearest"}]),
    )
    .play(
        r#"> 1 search {"query":"How many people live in TOKYO?"}
           < 1 = {"city":"Tokyo"}
           > 2 search {"query":"weather in Paris today"}
           < 2 = {"city":"Paris"}
           > 3 search {"query":"Parisian weather","limit":5}
           < 3 = {"city":"Paris"}
           > 4 idle
           < 4 miss unknown_tool"#,
    );
    let chosen: Vec<_> = verdict.nearest.iter().map(|it| (it.line, it.differences.len())).collect();
    assert_eq!(chosen, [(7, 2), (5, 2)]);
    assert_eq!(verdict.nearest[1].differences[1].received.as_deref(), Some(r#""Parisian weather""#));
}

#[test]
fn with_no_cassette_the_stubbed_tools_are_listed() {
    let mut replay =
        with("", json!([{"tool": "a", "text": ""}, {"tool": "a", "text": ""}, {"tool": "b*", "text": ""}]));
    assert!(
        replay.step(r#"> 0 initialize {"protocolVersion":"2025-06-18"}"#)[0]
            .contains(r#""capabilities":{"tools":{}}"#)
    );
    replay.play("> 1 tools/list\n< 1 = {\"tools\":[{\"name\":\"a\",\"inputSchema\":{\"type\":\"object\"}}]}");
}

#[test]
fn among_a_thousand_stubs_each_finds_its_own_call() {
    let stubs =
        (0..1000).map(|n| json!({"tool": "job", "arguments": {"kind": [], "id": n}, "result": {"n": n}}));
    let mut replay = with(CASSETTE, stubs.collect());
    for n in (0..1000).rev() {
        assert_eq!(
            replay.send(&frame(&format!(r#"> 1 job {{"id":{n},"kind":[]}}"#))),
            [format!(r#"1 = {{"n":{n}}}"#)]
        );
    }
}

#[test]
fn a_stub_is_held_to_the_listing_the_schemas_and_the_recorded_answers() {
    let mut evidence = Evidence::default();
    evidence.add(&tape(CASSETTE, Matching::default()), None);
    let (stale, template) = (Some(Flaw::Stale), "{{request:$.params.arguments.x}}");
    for (stub, flaw, words) in [
        (
            json!({"tool": "job", "json": {"file": null, "steps": [], "next": 4, "by": {"u-20270202": {"age": template}}}}),
            None,
            "",
        ),
        (
            json!({"tool": "job", "sequence": [{"tool-error": "no"}, {"error": "no"}, {"recorded": "nearest"}]}),
            None,
            "",
        ),
        (json!({"tool": "job", "json": {"file_path": "a"}, "unchecked": true}), None, ""),
        (
            json!({"tool": "quota", "arguments": {"plan": "free"}, "json": {"owner": {"email": "a"}}}),
            None,
            "",
        ),
        (json!({"tool": "greet", "text": template}), None, ""),
        (
            json!({"tool": "job", "json": {"file_path": "a"}}),
            stale,
            "text.file_path: the server never sent this field; did you mean `file`?",
        ),
        (
            json!({"tool": "j*", "text": r#"{"steps": [{"m": 1}]}"#}),
            stale,
            "text.steps[0].m: the server never sent",
        ),
        (json!({"tool": "job", "json": {"by": {"u-20270202": {"years": 1}}}}), stale, "it has age"),
        (
            json!({"tool": "job", "json": {"file": 1}}),
            stale,
            "has the type number, and the server's is string",
        ),
        (json!({"tool": "job", "text": "done"}), stale, "is plain text, and the server sent JSON"),
        (json!({"tool": "job", "result": {"contents": []}}), stale, "did you mean `content`?"),
        (
            json!({"tool": "quota", "json": {"owner": {"e_mail": "a"}}}),
            stale,
            "owner.e_mail: the schema has no such name; did you mean `email`?",
        ),
        (json!({"tool": "quota", "text": "none"}), stale, "missing, though the tool has an output schema"),
        (json!({"tool": "quota", "arguments": {"plans": 1}, "error": 1}), stale, "$.params.arguments.plans"),
        (json!({"tool": "qouta", "text": ""}), Some(Flaw::Unlisted), "did you mean `quota`?"),
        (
            json!({"tool": "idle", "text": ""}),
            Some(Flaw::Unchecked),
            "no schema or answer of idle is recorded",
        ),
        (
            json!({"method": "prompts/get", "result": {}}),
            Some(Flaw::Unchecked),
            "nothing of prompts/get is recorded",
        ),
    ] {
        let stubs = read(json!([stub])).unwrap();
        let findings = check_stubs(&[Served { name: "s", stubs: &stubs, evidence: &evidence }], |_| None);
        let told: String = findings.iter().map(ToString::to_string).collect();
        assert_eq!(findings.first().map(|finding| finding.flaw), flaw, "{stub}: {told}");
        assert!(told.contains(words), "{stub}: {told}");
    }
}

#[test]
fn a_mistake_names_its_cause() {
    for (stub, words) in [
        (json!({"text": "a"}), "a `tool` or a `method`"),
        (json!({"tool": "a", "method": "ping", "text": "a"}), "not both"),
        (json!({"tool": "a"}), "give the stub an answer"),
        (json!({"tool": "a", "text": "a", "json": null}), "has text and json"),
        (json!({"tool": "a", "txt": "a"}), "unknown field `txt`"),
        (json!({"method": "resources/read", "text": "a"}), "give the whole `result`"),
        (json!({"tool": "a", "sequence": []}), "is empty"),
        (json!({"tool": "a", "sequence": [{"text": "a", "times": 2}]}), "cannot have `times`"),
        (json!({"tool": "a", "error": {"code": "x"}}), "an `error` is a message"),
        (json!({"tool": "a", "text": "{{request:$.id"}), "lacks its closing"),
        (json!({"tool": "a", "text": "{{request:$.arguments.x}}"}), "$.params.arguments.x"),
        (json!({"tool": "a", "times": 0, "text": ""}), "nonzero"),
    ] {
        let complaint = read(json!([stub])).unwrap_err();
        assert!(complaint.contains(words), "{stub}: {complaint}");
    }
}

#[test]
fn a_tool_that_is_declared_read_only_may_repeat() {
    let transcript = |second: &str| format!("> 1 job\n< 1 = {{}}\n> 2 job\n< 2 {second}");
    let play = |glob: &str, second| {
        let matching = Matching { read_only: vec![glob.into()], ..Matching::default() };
        Replay::of(tape("> 1 job\n< 1 = {}", matching)).play(&transcript(second))
    };
    play("j*", "= {}");
    play("k*", "miss used_up");
}
