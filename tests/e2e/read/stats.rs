use super::{Tape, busy};
use crate::support::{Dir, Value, json, request};

fn stats(dir: &Dir, args: &[&str]) -> Value {
    dir.run(&[&["stats", "--json"], args].concat()).exits(0).report()
}

#[test]
fn percentiles_are_measured_values_and_start_up_is_apart() {
    let dir = Dir::new();
    let tape = Tape::default().start("s1", 0).event(1.0, "client", request(0, "initialize", json!({})));
    let tape = (1..=200).rev().fold(tape.answer(750.0, 0, json!({})), |tape, ms| {
        tape.call(f64::from(300 - ms) * 1000.0, ms.into(), "find", "12345678")
    });
    dir.write("c.jsonl", tape);
    let report = stats(&dir, &["c.jsonl"]);
    let figures = json!({
        "calls": 200, "errors": 0, "unanswered": 0, "p50_ms": 100.0, "p95_ms": 190.0, "p99_ms": 198.0, "max_ms": 200.0,
        "request_bytes": 200 * r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"find","arguments":{}}}"#.len(),
        "response_bytes": 200 * r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"12345678"}]}}"#.len(),
        "estimated_result_tokens": 400, "estimated_definition_tokens": 0,
    });
    let server = &report["servers"][0];
    assert_eq!(
        (&report["version"], &server["startup_ms"], &server["total"]),
        (&json!(1), &json!(750.0), &figures)
    );
    assert_eq!(server["rows"].as_array().unwrap().len(), 1);
    dir.run(&["stats", "c.jsonl"])
        .prints("c: 1 session, start-up 750 ms")
        .prints("190 ms")
        .prints("an estimate");
}

#[test]
fn errors_and_missing_answers_are_counted_apart() {
    let dir = Dir::new();
    dir.write("c.jsonl", busy().start("s2", 5).call(1.0, 1.0, "pay\u{1b}", r#"{"success":false}"#));
    let counts = |args: &[&str]| {
        let total = &stats(&dir, &[&["c.jsonl"], args].concat())["servers"][0]["total"];
        ["calls", "errors", "unanswered"].map(|key| total[key].as_u64().unwrap())
    };
    assert_eq!(counts(&[]), [5, 1, 2]);
    assert_eq!(counts(&["--error-when", "$.result.content[?@.text.success == false]"]), [5, 2, 2]);
    assert_eq!(counts(&["--session", "s2"]), [1, 0, 0]);
    dir.run(&["stats", "c.jsonl"]).prints(r"pay\u{1b}");
}

#[test]
fn tokens_count_each_definition_once_and_no_image() {
    let dir = Dir::new();
    let tools = json!({"tools": [{"name": "idle", "description": "x".repeat(394), "inputSchema": {}}]});
    let shot = json!({
        "content": [{"type": "image", "data": "A".repeat(4000)}, {"type": "text", "text": "\"".repeat(40)}],
        "structuredContent": {"again": "the same as the text"},
    });
    let list = ("tools/list", json!({}), tools);
    dir.cassette("c.jsonl", &[list.clone(), list, ("tools/call", json!({"name": "shot"}), shot)]);
    let server = &stats(&dir, &["c.jsonl"])["servers"][0];
    assert_eq!((&server["rows"][0]["tool"], &server["rows"][0]["calls"]), (&json!("idle"), &json!(0)));
    assert_eq!(server["total"]["estimated_definition_tokens"], 100);
    assert_eq!(server["total"]["estimated_result_tokens"], 10);
}

#[test]
fn two_cassettes_or_folders_show_the_change() {
    let dir = Dir::new();
    let start = || Tape::default().start("s1", 0);
    dir.write("old/a.jsonl", start().call(0.0, 10.0, "find", "").call(20.0, 1.0, "legacy", ""));
    dir.write("new/a.jsonl", start().call(0.0, 4.0, "find", "").call(20.0, 4.0, "find", ""));
    dir.write("new/b.jsonl", start().call(0.0, 1.0, "fresh", ""));
    let change = &stats(&dir, &["old", "new"])["change"];
    let find = &change[0]["rows"][0];
    assert_eq!((&find["calls"], &find["p50_ms"]), (&json!(1), &json!(-6.0)));
    assert_eq!((&change[0]["rows"][1]["calls"], &change[1]["server"]), (&json!(-1), &json!("b")));
    dir.run(&["stats", "old", "new"]).exits(0).prints("-6.00 ms").prints("gone").prints("no such server");
    assert_eq!(stats(&dir, &["old/a.jsonl", "new/b.jsonl"])["change"].as_array().unwrap().len(), 1);
}
