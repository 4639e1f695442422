use super::{Tape, busy};
use crate::support::{Dir, Value, json, request, text};

fn calls(dir: &Dir, args: &[&str]) -> Vec<Value> {
    let log = dir.run(&[&["export"], args].concat()).exits(0).report();
    assert_eq!(log["version"], 1);
    log["calls"].as_array().unwrap().clone()
}

fn spans(dir: &Dir, args: &[&str]) -> Vec<Value> {
    let requests = dir.run(&[&["export", "c.jsonl", "--format", "otlp"], args].concat()).exits(0).messages();
    let spans = requests.iter().map(|request| &request["resourceSpans"][0]["scopeSpans"][0]["spans"]);
    spans.flat_map(|spans| spans.as_array().unwrap().clone()).collect()
}

fn attribute<'a>(span: &'a Value, key: &str) -> Option<&'a str> {
    span["attributes"].as_array()?.iter().find(|it| it["key"] == key)?["value"]["stringValue"].as_str()
}

#[test]
fn the_call_log_is_in_the_order_of_the_requests() {
    let dir = Dir::new();
    dir.write("d/a.jsonl", busy());
    dir.write("d/b.jsonl", Tape::default().start("s2", 1).call(0.0, 1.0, "between", ""));
    let log = calls(&dir, &["d"]);
    let listed: Vec<_> =
        log.iter().map(|call| [&call["tool"], &call["status"]].map(|it| it.as_str().unwrap())).collect();
    let expected = [
        ["slow", "error"],
        ["quick", "ok"],
        ["between", "ok"],
        ["dropped", "cancelled"],
        ["lost", "unanswered"],
    ];
    assert_eq!(listed, expected);
    let first = json!({
        "time": "2026-03-04T10:00:00.001000Z", "server": "a", "session": "s1", "line": 2, "from": "client",
        "method": "tools/call", "tool": "slow", "status": "error", "duration_ms": 1500.0,
        "arguments": {"n": 1}, "response": {"code": -32603, "message": "broke"},
    });
    assert_eq!(log[0], first);
    assert_eq!(calls(&dir, &["d", "--tool", "quick"]).len(), 1);
    assert_eq!(calls(&dir, &["d", "--tool", "none"]).len(), 0);
}

#[test]
fn batches_and_odd_values_come_out_whole() {
    let dir = Dir::new();
    let lines = r#"{"client":[{"id":1,"method":"a","params":{"n":9007199254740993}},{"id":2,"method":"b"}]}
{"server":[{"id":2,"result":{"n":1.10}},{"id":1,"result":{"n":1e400}}]}"#;
    dir.write("c.jsonl", lines);
    dir.run(&["export", "c.jsonl"])
        .prints(r#""arguments":{"n":9007199254740993},"response":{"n":1e400}}"#)
        .prints(r#""arguments":null,"response":{"n":1.10}}"#);
    dir.run(&["export", "c.jsonl", "--format", "otlp"]).exits(0).says("dated 1970");
}

#[test]
fn csv_holds_no_formula_and_no_control_code() {
    let dir = Dir::new();
    let names = ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "a\",=1"];
    let tape =
        names.iter().fold(Tape::default().start("s", 0), |tape, name| tape.call(1.0, 0.5, name, "\u{9b}"));
    dir.write("=c.jsonl", tape);
    dir.run(&["export", "=c.jsonl", "--format", "csv", "-o", "out.csv"]).exits(0);
    let cells = ["'=1+1", "'+1", "'-1", "'@SUM(1)", "' =1", r"\t=1", "a\"\",=1"];
    let csv = dir.read("out.csv");
    assert_eq!(csv.lines().count(), 8);
    for ((line, cell), number) in csv.lines().skip(1).zip(cells).zip((2..).step_by(2)) {
        let start = format!(
            r#"2026-03-04T10:00:00.001000Z,"'=c","s",{number},client,"tools/call","{cell}",ok,0.5,"{{}}","#
        );
        assert_eq!(line, start + r#""{""content"":[{""type"":""text"",""text"":""\u009b""}]}""#);
    }
}

#[test]
fn a_page_cannot_be_ended_by_what_it_holds() {
    let dir = Dir::new();
    dir.write(
        "c.jsonl",
        Tape::default().start("s", 0).call(1.0, 1.0, "</script><b>", "<!--<script>{{data}}"),
    );
    let page = dir.run(&["export", "c.jsonl", "--format", "html"]).exits(0).prints(r"\u003c/script>").stdout;
    assert_eq!((page.matches("</script").count(), page.matches("<script").count()), (2, 2));
    assert!(!page.contains("<!--") && !page.contains("http://") && !page.contains("https://"));
}

#[test]
fn spans_keep_a_valid_traceparent_and_tell_errors_apart() {
    let dir = Dir::new();
    let (trace, parent) = ("12".repeat(16), "34".repeat(8));
    let traced = |id: u32, traceparent: String| {
        request(
            id,
            "tools/call",
            json!({"name": "t", "_meta": {"traceparent": traceparent, "tracestate": "a=b"}}),
        )
    };
    let tape = busy()
        .start("s2", 5)
        .event(1.0, "client", traced(1, format!("00-{trace}-{parent}-01")))
        .answer(2.0, 1, json!({"content": [], "isError": true}))
        .event(3.0, "client", traced(2, format!("00-{}-{parent}-01", "0".repeat(32))))
        .answer(4.0, 2, text("private"));
    dir.write("c.jsonl", tape);
    let all = spans(&dir, &[]);
    let errors: Vec<_> = all.iter().map(|span| attribute(span, "error.type")).collect();
    assert_eq!(
        errors,
        [Some("-32603"), None, Some("cancelled"), Some("unanswered"), Some("tool_error"), None]
    );
    assert_eq!(
        (&all[0]["name"], &all[0]["status"]),
        (&json!("tools/call slow"), &json!({"code": 2, "message": "broke"}))
    );
    assert_eq!(
        [&all[0]["startTimeUnixNano"], &all[0]["endTimeUnixNano"]],
        ["1772618400001000000", "1772618401501000000"]
    );
    assert_eq!(
        [&all[4]["traceId"], &all[4]["parentSpanId"], &all[4]["traceState"]],
        [&*trace, &*parent, "a=b"]
    );
    assert!(all[5].get("parentSpanId").is_none() && !all[5].to_string().contains("private"));
    assert!(
        attribute(&spans(&dir, &["--payloads"])[5], "gen_ai.tool.call.result").unwrap().contains("private")
    );
    assert_eq!(spans(&dir, &[]), all);
}

#[test]
fn many_spans_go_in_several_requests() {
    let dir = Dir::new();
    dir.write(
        "c.jsonl",
        (0..600).fold(Tape::default().start("s", 0), |tape, _| tape.call(1.0, 1.0, "t", "")),
    );
    assert_eq!(dir.run(&["export", "c.jsonl", "--format", "otlp"]).messages().len(), 2);
    let ids: std::collections::HashSet<_> =
        spans(&dir, &[]).iter().map(|span| span["spanId"].to_string()).collect();
    assert_eq!(ids.len(), 600);
}

#[test]
fn a_mistake_costs_no_file() {
    let dir = Dir::new();
    dir.write("c.jsonl", busy());
    dir.write("other.jsonl", busy());
    dir.run(&["export", "c.jsonl", "-o", "other.jsonl"]).exits(2).says("would destroy it");
    dir.run(&["export", "c.jsonl", "-o", "no/such.json"]).exits(2).says("cannot write no/such.json");
    dir.run(&["export", "c.jsonl", "--payloads"]).exits(2).says("goes with --format otlp");
    dir.write("c.jsonl", busy().text + "oops\n");
    dir.write("out.json", "earlier");
    dir.run(&["export", "c.jsonl", "-o", "out.json"]).exits(2).says("line 13");
    assert_eq!((dir.read("out.json"), dir.read("other.jsonl")), ("earlier".into(), busy().text));
}

/// Each reader gets a quarter of the file's size in which to work.
#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_the_payloads() {
    let dir = Dir::new();
    let call = Tape::default().start("s", 0).ask(1.0, 2, "t", json!({"never answered": "x".repeat(1 << 17)}));
    let call = call.call(1.0, 1.0, "t", &"x".repeat(1 << 17)).text;
    let (header, call) = call.split_once('\n').unwrap();
    dir.write("c.jsonl", format!("{header}\n{}", call.repeat(128)));
    for reader in ["show", "stats", "export --format otlp"] {
        let args: Vec<_> = reader.split(' ').chain(["c.jsonl"]).collect();
        dir.start_after("ulimit -d 8192", &args).finish().exits(0);
    }
}

#[test]
fn spans_name_a_remote_server_without_its_credentials() {
    let dir = Dir::new();
    for (url, host, port) in
        [("https://me:x@api.invalid/mcp?a=b:1", "api.invalid", "443"), ("ws://[::1]:81", "::1", "81")]
    {
        let header = json!({"mcpreel": 1, "transport": "http", "url": url});
        dir.write(
            "c.jsonl",
            format!("{header}\n{}\n", json!({"client": request(1, "resources/read", json!({"uri": "a:b"}))})),
        );
        let span = &spans(&dir, &[])[0];
        assert_eq!(span["name"], "resources/read");
        assert_eq!(
            (attribute(span, "server.address"), attribute(span, "mcp.resource.uri")),
            (Some(host), Some("a:b"))
        );
        assert_eq!(span["attributes"].as_array().unwrap().last().unwrap()["value"]["intValue"], port);
    }
}

#[test]
fn the_name_of_the_output_picks_the_format_unless_one_is_given() {
    let dir = Dir::new();
    dir.write("c.jsonl", busy());
    let cases: [(&str, &[&str], &str); 4] = [
        ("a.CSV", &[], "time,"),
        ("a.html", &[], "<!"),
        ("a.txt", &[], "{\"version\""),
        ("b.csv", &["--format", "json"], "{\"version\""),
    ];
    for (name, flags, start) in cases {
        dir.run(&[&["export", "c.jsonl", "-o", name], flags].concat()).exits(0);
        assert!(dir.read(name).trim_start_matches('\u{feff}').starts_with(start), "{name}");
    }
}
