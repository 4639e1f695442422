//! The viewer's port. The page itself is tested in a browser, under tests/interop/.

use super::busy;
use crate::support::{
    Dir, Process,
    wire::{Reply, send},
};

struct Viewer {
    _process: Process,
    host: String,
}

impl Viewer {
    fn start(dir: &Dir, flags: &[&str]) -> Self {
        dir.write("c.jsonl", busy());
        let mut process = dir.start(&[&["view", "c.jsonl"], flags].concat());
        let url = process.url();
        let port = url.strip_prefix("http://127.0.0.1:").unwrap().trim_end_matches('/');
        Self { host: format!("127.0.0.1:{port}"), _process: process }
    }

    fn ask(&self, route: &str, headers: &[(&str, &str)]) -> Reply {
        let (method, path) = route.split_once(' ').unwrap();
        send(&self.host, method, path, headers, b"").unwrap()
    }
}

const ROUTES: [&str; 4] = ["GET /", "GET /news/none/0", "GET /detail/1", "POST /search/0"];

#[test]
fn a_foreign_host_or_origin_is_refused_on_every_route() {
    let dir = Dir::new();
    let viewer = Viewer::start(&dir, &[]);
    for route in ROUTES {
        assert_eq!(viewer.ask(route, &[]).status, 200, "{route}");
        for foreign in [("host", "other.invalid"), ("origin", "http://other.invalid")] {
            assert_eq!(viewer.ask(route, &[foreign]).status, 403, "{route} {foreign:?}");
        }
    }
    for beyond in ["GET /detail/999", "GET /news/none/999", "POST /search/18446744073709551615"] {
        assert_eq!(viewer.ask(beyond, &[]).status, 200, "{beyond}");
    }
}

#[test]
fn a_token_guards_every_route() {
    let dir = Dir::new();
    let viewer = Viewer::start(&dir, &["--token", "made-up"]);
    for route in ROUTES {
        assert_eq!(viewer.ask(route, &[]).status, 401, "{route}");
        assert_eq!(viewer.ask(&format!("{route}?token=made-up"), &[]).status, 200, "{route}");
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
    let news = viewer.ask("GET /news/none/0", &[]).text();
    assert!(news.contains(r#""label":"not signed""#), "{news}");
}
