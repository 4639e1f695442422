//! The viewer's port. The page itself is tested in a browser, under tests/interop/.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::busy;
use crate::support::{Dir, Process};

struct Viewer {
    _process: Process,
    host: String,
}

impl Viewer {
    fn start(dir: &Dir, flags: &[&str]) -> Self {
        dir.write("c.jsonl", busy());
        let mut process = dir.start(&[&["view", "c.jsonl"], flags].concat());
        let url = String::from_utf8(process.line().unwrap()).unwrap();
        let port = url.strip_prefix("http://127.0.0.1:").unwrap().trim_end_matches(['/', '\n']);
        Self { host: format!("127.0.0.1:{port}"), _process: process }
    }

    fn ask(&self, request: &str, headers: &str) -> String {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), String::new());
        stream
            .write_all(format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").as_bytes())
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}

const ROUTES: [&str; 4] = ["GET /", "GET /news/none/0", "GET /detail/1", "POST /search/0"];

#[test]
fn a_foreign_host_or_origin_is_refused_on_every_route() {
    let dir = Dir::new();
    let viewer = Viewer::start(&dir, &[]);
    let own = format!("Host: {}", viewer.host);
    for route in ROUTES {
        assert!(viewer.ask(route, &own).starts_with("HTTP/1.1 200"), "{route}");
        for foreign in ["Host: other.invalid".into(), format!("{own}\r\nOrigin: http://other.invalid")] {
            assert!(viewer.ask(route, &foreign).starts_with("HTTP/1.1 403"), "{route} {foreign}");
        }
    }
    for beyond in ["GET /detail/999", "GET /news/none/999", "POST /search/18446744073709551615"] {
        assert!(viewer.ask(beyond, &own).starts_with("HTTP/1.1 200"), "{beyond}");
    }
}

#[test]
fn a_token_guards_every_route() {
    let dir = Dir::new();
    let viewer = Viewer::start(&dir, &["--token", "made-up"]);
    let own = format!("Host: {}", viewer.host);
    for route in ROUTES {
        assert!(viewer.ask(route, &own).starts_with("HTTP/1.1 401"), "{route}");
        assert!(viewer.ask(&format!("{route}?token=made-up"), &own).starts_with("HTTP/1.1 200"), "{route}");
    }
}

#[test]
fn a_missing_cassette_and_a_taken_port_are_named() {
    let dir = Dir::new();
    dir.run(&["view", "c.jsonl"]).exits(2).says("there is no cassette at c.jsonl");
    let viewer = Viewer::start(&dir, &[]);
    dir.run(&["view", "c.jsonl", "--listen", &viewer.host]).exits(2).says("cannot listen on");
}

#[test]
fn a_plain_cassette_under_a_key_is_not_signed() {
    let dir = Dir::new();
    dir.run(&["audit", "keygen", "k"]).exits(0);
    let viewer = Viewer::start(&dir, &["--key", "k.pub"]);
    let news = viewer.ask("GET /news/none/0", &format!("Host: {}", viewer.host));
    assert!(news.contains(r#""label":"not signed""#), "{news}");
}
