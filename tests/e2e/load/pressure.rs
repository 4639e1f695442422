//! Peers that send too much, or read too little.

use std::io::Write;

use super::*;
use crate::{
    http::{Listening, call},
    support::wire::{Mock, Reply, begin},
};

/// Far more than any of these needs, and far less than what is thrown at it.
const MOST_MIB: usize = 100;
const FLOOD_MIB: usize = 300;

const HEADERS: [(&str, &str); 3] =
    [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", "a")];

fn post(listening: &Listening) -> std::net::TcpStream {
    begin(&listening.address, "POST", "/mcp", &HEADERS, call(1, "a").to_string().as_bytes()).unwrap()
}

fn log_of_one_mib() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "x".repeat(1 << 20)}})
}

#[test]
fn a_client_that_stops_reading_stops_a_flooding_http_server() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let proxy = Listening::start(&dir, &format!("proxy --url {}", mock.url()));
    let _unread = post(&proxy);
    let mut upstream = mock.next().begin_stream();
    // A write that makes no headway is the sign that the pressure has come all the way back.
    upstream.stream.set_write_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
    let event = format!("data: {}\n\n", log_of_one_mib());
    let sent = (0..FLOOD_MIB).take_while(|_| upstream.stream.write_all(event.as_bytes()).is_ok()).count();
    assert!(sent < FLOOD_MIB && peak_memory(proxy.process.child.id()) < MOST_MIB);
    proxy.stop().exits(0);
}

#[test]
#[ignore = "long"]
fn a_flood_from_a_stdio_server_passes_through_a_listener_in_flat_memory() {
    let dir = Dir::new();
    dir.write("log", format!("{}\n", log_of_one_mib()));
    dir.write("flood.sh", format!("read line; for n in $(seq {FLOOD_MIB}); do cat log; done; read line"));
    let proxy = Listening::start(&dir, "record c.jsonl -- sh flood.sh");
    let mut reply = Reply::read(post(&proxy)).unwrap();
    let mut received = 0;
    while received < FLOOD_MIB << 20 {
        received += reply.chunk().unwrap().unwrap().len();
    }
    assert!(peak_memory(proxy.process.child.id()) < MOST_MIB);
}

#[test]
fn a_body_without_end_is_refused_at_the_limit() {
    for (kind, opening) in [("text/event-stream", "data: "), ("application/json", "[")] {
        let (dir, mock) = (Dir::new(), Mock::start());
        let proxy =
            Listening::start(&dir, &format!("record c.jsonl --max-message 1MiB --url {}", mock.url()));
        let posted = post(&proxy);
        let mut upstream = mock.next().begin(200, &[("content-type", kind)]);
        let flood = std::thread::spawn(move || {
            let block = [opening.as_bytes(), &[b'['; 1 << 20]].concat();
            (0..FLOOD_MIB).take_while(|_| upstream.stream.write_all(&block).is_ok()).count()
        });
        let mut reply = Reply::read(posted).unwrap();
        while reply.chunk().is_ok_and(|chunk| chunk.unwrap().len() < 1 << 20) {}
        assert!(flood.join().unwrap() < FLOOD_MIB && peak_memory(proxy.process.child.id()) < MOST_MIB);
        proxy.stop().says("--max-message");
    }
}

#[test]
fn twenty_thousand_levels_of_nesting_are_recorded_replayed_missed_and_shown() {
    let dir = Dir::new();
    let nested = |leaf: &str| format!("{}{leaf}{}", r#"[{"a":"#.repeat(10_000), "}]".repeat(10_000));
    let request = |leaf| {
        format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"deep\",\"params\":{{\"x\":{}}}}}\n",
            nested(leaf)
        )
    };
    let answer = format!("{{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}}\n", nested("1"));
    dir.write("answer", &answer);
    assert!(
        dir.pipe(&["record", "c.jsonl", "--", "sh", "-c", "head -n 1 >/dev/null; cat answer"], request("1"))
            .exits(0)
            .stdout
            == answer
    );
    assert!(dir.pipe(&["replay", "c.jsonl"], request("1")).exits(0).stdout == answer);
    dir.pipe(&["replay", "c.jsonl"], request("2")).exits(1).says("no recorded answer for deep");
    dir.run(&["show", "c.jsonl"]).exits(0).prints("deep");
}
