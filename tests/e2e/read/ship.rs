//! `export --follow` and `--cursor`

use std::io::Read;

use super::{
    Tape,
    trail::{pay, start, with_key},
};
use crate::support::{wire::Mock, *};

fn numbers(calls: impl IntoIterator<Item = Value>) -> Vec<u64> {
    calls.into_iter().filter_map(|call| call["arguments"]["n"].as_u64()).collect()
}

#[test]
fn calls_are_shipped_across_rotations_and_restarts_with_no_gap_and_no_repeat() {
    let dir = with_key();
    let mut recorder = start(&dir, &[]);
    recorder.send(&request(100, "tools/call", tool("wait", json!({"n": 100}))));
    pay(&mut recorder, 0..1);
    let follow = || dir.start(&["export", "logs", "--follow", "--cursor", "cursor.json"]);
    let mut export = follow();
    pay(&mut recorder, 1..10);
    assert_eq!(numbers((0..10).map(|_| export.receive())), Vec::from_iter(0..10));
    export.terminate();
    assert_eq!(export.wait().exits(0).stdout, "");

    pay(&mut recorder, 10..20);
    let mut export = follow();
    assert_eq!(numbers((0..10).map(|_| export.receive())), Vec::from_iter(10..20));
    // The server goes away, and the call from the first segment is given up.
    recorder.finish().exits(0);
    let lost = export.receive();
    assert_eq!(
        (&lost["tool"], &lost["status"], &lost["segment"]),
        (&json!("wait"), &json!("unanswered"), &json!(1))
    );
    export.terminate();
    assert_eq!(export.wait().exits(0).stdout, "");
}

#[test]
fn a_cursor_alone_appends_what_is_new_and_starts_a_replaced_file_again() {
    let dir = Dir::new();
    let tape = |session| {
        Tape::default().start(session, 0).ask(1.0, 7, "slow", json!({})).call(2.0, 1.0, "first", "")
    };
    let export = || dir.run(&["export", "d", "--cursor", "cursor.json", "-o", "out.csv"]).exits(0);
    let tools = || {
        dir.read("out.csv").lines().map(|line| line.split(',').nth(6).unwrap().to_owned()).collect::<Vec<_>>()
    };
    dir.write("d/c.jsonl", tape("s1"));
    export();
    export();
    dir.write("d/c.jsonl", tape("s1").answer(9.0, 7, json!({})));
    export();
    assert_eq!(tools(), ["tool", "\"first\"", "\"slow\""]);
    dir.write("d/c.jsonl", tape("s2").call(2.0 * 3_600_000.0, 1.0, "later", ""));
    export().says("starting it again");
    assert_eq!(tools()[3..], ["\"first\"", "\"slow\"", "\"later\""]);
    assert!(dir.read("out.csv").contains("\"slow\",unanswered"));

    dir.run(&["export", "d", "--cursor", "d/c.jsonl"]).exits(2);
    dir.run(&["export", "d", "--cursor", "out.csv"]).exits(2).says("is no cursor");
    dir.run(&["export", "d", "--follow", "-o", "d/out.jsonl"]).exits(2).says("would be read as a cassette");
    dir.write("d/below/notes.txt", "");
    let below = ["export", "d", "--recursive", "--cursor", "below.cursor", "-o", "d/below/out.jsonl"];
    dir.run(&below).exits(2).says("would be read as a cassette");
    dir.run(&["export", "d", "--follow", "--format", "html"]).exits(2).says("jsonl, csv or otlp");
}

#[test]
fn a_busy_collector_gets_the_same_spans_again_and_holds_up_no_recorder() {
    let (dir, collector) = (with_key(), Mock::start());
    let mut recorder = start(&dir, &[]);
    pay(&mut recorder, 0..1);
    let mut command =
        dir.command(&["export", "logs", "--follow", "--format", "otlp", "--cursor", "cursor.json"]);
    command
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}/base", collector.address))
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b,x-other=c")
        .env("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "gzip");
    let mut export = Process::start(&mut command);
    let first = collector.next();
    assert_eq!(
        (&*first.head.line, first.head.header("x-team")),
        ("POST /base/v1/traces HTTP/1.1", Some("a b"))
    );
    pay(&mut recorder, 1..12);
    recorder.finish().exits(0);
    let body = first.body.clone();
    first.reply(503, &[("retry-after", "1")], "busy");
    export.hear("trying again in 1s");
    assert_eq!(dir.json("cursor.json")["shipped"], json!({}));
    let mut sent = 0;
    while sent < 12 {
        let (posted, mut text) = (collector.next(), String::new());
        assert!(sent > 0 || posted.body == body);
        flate2::read::GzDecoder::new(&*posted.body).read_to_string(&mut text).unwrap();
        sent += text.matches("\"spanId\"").count();
        posted.reply(200, &[], "{}");
    }
    eventually("the cursor is at the end", || {
        dir.write("copy.json", dir.read("cursor.json"));
        dir.run(&["export", "logs", "--cursor", "copy.json"]).exits(0).stdout.is_empty()
    });
    export.terminate();
    export.wait().exits(0).says("sent 12 spans");
}

#[test]
fn a_refusal_stops_the_export_before_its_cursor_moves() {
    let (dir, collector) = (Dir::new(), Mock::start());
    dir.write("c.jsonl", super::busy());
    let url = format!("http://{}", collector.address);
    let export = dir.start(&["export", "c.jsonl", "--follow", "--cursor", "cursor.json", "--endpoint", &url]);
    collector.next().reply(401, &[], "who are you");
    export.wait().exits(2).says("401 Unauthorized");
    assert_eq!(dir.run(&["export", "c.jsonl", "--cursor", "cursor.json"]).exits(0).messages().len(), 4);
}

#[test]
fn calls_that_take_the_place_of_a_lost_end_are_shipped() {
    let dir = Dir::new();
    let tape = |tools: &[&str]| {
        let call = |tape: Tape, tool: &&str| tape.call(tool.len() as f64, 0.5, tool, "");
        tools.iter().fold(Tape::default().start("s1", 0), call)
    };
    let export = |tools: &[&str]| {
        dir.write("c.jsonl", tape(tools));
        dir.run(&["export", "c.jsonl", "--cursor", "cursor.json"]).exits(0)
    };
    export(&["a", "lost", "lost too"]);
    for tools in [&["a", "fewer"][..], &["a", "longer", "than before"]] {
        let sent = export(tools).says("has lost lines").messages();
        assert_eq!(Vec::from_iter(sent.iter().map(|call| call["tool"].clone())), tools);
        assert_eq!(export(tools).stdout, "");
    }
    dir.run(&["export", "c.jsonl", "--cursor", "cursor.json", "--until", "today"])
        .exits(2)
        .says("leave --until out");
}
