//! Who may use the port.

use super::*;

const UPGRADE: [(&str, &str); 4] = [
    ("connection", "Upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ=="),
];

#[test]
fn a_foreign_origin_or_host_is_refused_on_every_route() {
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy -- peer chat");
    let foreign = [
        ("origin", "http://evil.example"),
        ("origin", "null"),
        ("origin", "http://localhost:1"),
        ("host", "evil.example"),
        ("host", "127.0.0.1.evil.example"),
    ];
    for header in foreign {
        assert_eq!(listening.post("/mcp", &[header], &initialize()).status, 403, "{header:?}");
        assert_eq!(listening.get("/mcp", &[&UPGRADE[..], &[header]].concat()).status, 403, "{header:?}");
        for path in ["/sse", "/health", "/_mcpreel/calls", "/.well-known/x"] {
            assert_eq!(listening.get(path, &[header]).status, 403, "{header:?} {path}");
        }
    }
    assert!(!dir.path("starts").exists());
    let own = listening.address.replace("127.0.0.1", "localhost");
    assert_eq!(
        listening.post("/mcp", &[("host", &own), ("origin", &format!("http://{own}"))], &initialize()).status,
        200
    );
}

#[test]
fn an_allowed_page_gets_cors() {
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy --allow-origin https://app.example/ -- peer chat");
    let origin = ("origin", "https://app.example");
    let asking = [origin, ("access-control-request-headers", "mcp-session-id")];
    let preflight = send(&listening.address, "OPTIONS", "/mcp", &asking, b"").unwrap();
    assert_eq!(
        (preflight.status, preflight.header("access-control-allow-headers")),
        (204, Some("mcp-session-id"))
    );
    let reply = listening.post("/mcp", &[origin], &initialize());
    assert_eq!((reply.status, reply.header("access-control-allow-origin")), (200, Some(origin.1)));
    assert!(reply.header("access-control-expose-headers").unwrap().contains("mcp-session-id"));
    assert_eq!(listening.post("/mcp", &[("origin", "https://other.example")], &initialize()).status, 403);
    dir.run(&["proxy", "--listen", "0", "--allow-origin", "*", "--", "peer", "chat"])
        .exits(2)
        .says("is no origin");
}

#[test]
fn beyond_loopback_nothing_is_bound_without_a_token() {
    Dir::new().run(&["proxy", "--listen", "0.0.0.0:0", "--", "peer", "chat"]).exits(2).says("needs a token");
}

#[test]
fn the_token_is_demanded_and_goes_no_further() {
    let (dir, mock) = (Dir::new(), wire::Mock::start());
    let mut command = dir.command(&["record", "c.jsonl", "--listen", "0", "--url", &mock.url()]);
    let listening = Listening::of(Process::start(command.env("MCPREEL_TOKEN", "open-sesame")));
    for path in ["/mcp", "/sse", "/_mcpreel/calls", "/mcp?token=open-sesamf"] {
        assert_eq!(listening.get(path, &UPGRADE).status, 401, "{path}");
    }
    assert_eq!(listening.get("/health", &[]).status, 200);
    for (path, headers) in
        [("/mcp?token=open-sesame", &[][..]), ("/mcp", &[("authorization", "Bearer open-sesame")])]
    {
        let posted =
            wire::begin(&listening.address, "POST", path, headers, initialize().to_string().as_bytes());
        let upstream = mock.next();
        assert!(!format!("{:?}", upstream.head).contains("sesame"), "{:?}", upstream.head);
        upstream.answer(&[], json!({}));
        assert_eq!(Reply::read(posted.unwrap()).unwrap().status, 200);
    }
    listening.stop().exits(0);
    assert!(!dir.read("c.jsonl").contains("sesame"));
}
