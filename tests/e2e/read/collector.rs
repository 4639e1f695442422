use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
};

use super::busy;
use crate::support::{Dir, Finished, Process};

/// Exports to a collector of our own, which gives one answer. Returns the request's head too.
fn export(path: &str, status: &'static str, answer: &'static str) -> (Finished, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    let collector = thread::spawn(move || {
        let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while stream.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = String::new();
        stream.by_ref().take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{answer}", answer.len())
            .unwrap();
        (head, body)
    });
    let dir = Dir::new();
    dir.write("c.jsonl", busy());
    let otlp = ["export", "c.jsonl", "--format", "otlp"];
    let mut command =
        dir.command(&[&otlp[..], &["--endpoint", &url, "--header", "X-Team: ${TEAM}"]].concat());
    let finished = Process::start(command.env("TEAM", "blue")).finish().says("span");
    let (head, body) = collector.join().unwrap();
    assert_eq!(body, dir.run(&otlp).stdout.trim_end());
    (finished, head)
}

#[test]
fn spans_are_posted_with_the_given_headers() {
    let (finished, head) = export("", "200 OK", "{}");
    assert_eq!(finished.exits(0).says("sent 4 spans to http://127.0.0.1:").stdout, "");
    for part in ["POST /v1/traces HTTP/1.1", "content-type: application/json", "x-team: blue"] {
        assert!(head.contains(part), "{head}");
    }
}

#[test]
fn spans_rejected_within_a_success_are_an_error() {
    let partial = r#"{"partialSuccess":{"rejectedSpans":"3","errorMessage":"too old"}}"#;
    export("", "200 OK", partial).0.exits(2).says("rejected 3 of the next 4: too old");
    export("", "200 OK", r#"{"partialSuccess":{"rejectedSpans":0}}"#).0.exits(0);
}

#[test]
fn a_refusal_is_an_error() {
    let (finished, head) = export("/own/path", "400 Bad Request", "no such tenant");
    finished.exits(2).says("stopped after 0 spans").says("400 Bad Request: no such tenant");
    assert!(head.starts_with("POST /own/path "));
    Dir::new()
        .run(&["export", "c", "--format", "otlp", "--endpoint", "nowhere"])
        .exits(2)
        .says("takes the URL");
}
