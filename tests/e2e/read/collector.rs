//! `export --endpoint`

use super::busy;
use crate::support::{
    wire::{Head, Mock},
    *,
};

/// Exports to a collector of our own, which gives one answer. Returns the request's head too.
fn export(path: &str, status: u16, answer: &str) -> (Finished, Head) {
    let (dir, collector) = (Dir::new(), Mock::start());
    dir.write("c.jsonl", busy());
    let (otlp, url) =
        (["export", "c.jsonl", "--format", "otlp"], format!("http://{}{path}", collector.address));
    let mut command =
        dir.command(&[&otlp[..], &["--endpoint", &url, "--header", "X-Team: ${TEAM}"]].concat());
    let exporting = Process::start(command.env("TEAM", "blue"));
    let posted = collector.next();
    assert_eq!(posted.body, dir.run(&otlp).stdout.trim_end().as_bytes());
    let head = posted.head.clone();
    posted.reply(status, &[], answer);
    (exporting.finish().says("span"), head)
}

#[test]
fn spans_are_posted_with_the_given_headers() {
    let (finished, head) = export("", 200, "{}");
    assert_eq!(finished.exits(0).says("sent 4 spans to http://127.0.0.1:").stdout, "");
    assert_eq!(head.line, "POST /v1/traces HTTP/1.1");
    assert_eq!(head.header("user-agent"), Some(concat!("mcpreel/", env!("CARGO_PKG_VERSION"))));
    assert_eq!(
        [head.header("content-type"), head.header("x-team")],
        [Some("application/json"), Some("blue")]
    );
}

#[test]
fn spans_rejected_within_a_success_are_an_error() {
    let partial = r#"{"partialSuccess":{"rejectedSpans":"3","errorMessage":"too old"}}"#;
    export("", 200, partial).0.exits(2).says("rejected 3 of the next 4: too old");
    export("", 200, r#"{"partialSuccess":{"rejectedSpans":0}}"#).0.exits(0);
}

#[test]
fn a_refusal_is_an_error() {
    let (finished, head) = export("/own/path", 400, "no such tenant");
    finished.exits(2).says("stopped after 0 spans").says("400 Bad Request: no such tenant");
    assert!(head.line.starts_with("POST /own/path "));
    Dir::new()
        .run(&["export", "c", "--format", "otlp", "--endpoint", "nowhere"])
        .exits(2)
        .says("takes the URL");
}
