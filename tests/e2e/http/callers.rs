//! A listener that several callers share.

use super::*;

/// The value of `Authorization` for a new token.
fn token(dir: &Dir, flags: &[&str]) -> String {
    let token = dir.run(&[&["audit", "token", "tokens"], flags].concat()).exits(0).stdout;
    assert!(!dir.read("tokens").contains(token.trim()));
    format!("Bearer {}", token.trim())
}

fn by(token: &str) -> (&str, &str) {
    ("authorization", token)
}

/// The caller and the tool of each call in the trail.
fn logged(dir: &Dir) -> Vec<String> {
    let calls =
        dir.run(&["export", "a.jsonl", "--format", "jsonl", "--method", "tools/call"]).exits(0).messages();
    calls.iter().map(|call| format!("{} {}", call["caller"]["name"], call["tool"]).replace('"', "")).collect()
}

#[test]
fn each_caller_is_named_and_kept_to_its_own_sessions_and_lanes() {
    let dir = Dir::new();
    let (alice, bob) = (token(&dir, &["alice"]), token(&dir, &["bob"]));
    let listening = Listening::start(&dir, "record a.jsonl --label site=x --tokens tokens -- peer chat");
    assert_eq!(listening.post("/mcp", &[], &initialize()).status, 401);
    assert_eq!(listening.post("/mcp", &[by("Bearer guess")], &initialize()).status, 401);
    let opened = listening.post("/mcp", &[by(&alice)], &initialize());
    let session = ("mcp-session-id", opened.header("mcp-session-id").unwrap());
    assert_eq!(listening.post("/mcp", &[by(&bob), session], &call(1, "stolen")).status, 404);
    for method in ["GET", "DELETE"] {
        assert_eq!(send(&listening.address, method, "/mcp", &[by(&bob), session], b"").unwrap().status, 404);
    }
    assert_eq!(listening.post("/mcp", &[by(&alice), session], &call(1, "own")).status, 200);
    let mut stream = listening.get("/sse", &[by(&alice)]);
    let endpoint = String::from_utf8(stream.data().unwrap().unwrap()).unwrap();
    assert_eq!(listening.post(&endpoint, &[by(&bob)], &call(1, "stolen")).status, 404);

    for path in ["/mcp", "/mcp?lane=shared"] {
        for caller in [&alice, &bob, &alice] {
            let headers = [&stateless_headers("free")[..], &[by(caller)]].concat();
            assert_eq!(listening.post(path, &headers, &stateless(call(1, "free"))).status, 200);
        }
    }
    listening.stop().exits(0);
    let free = ["alice free", "bob free", "alice free"];
    assert_eq!(logged(&dir), [&["alice own"], &free[..], &free].concat());
    let callers = dir.events("a.jsonl", "caller");
    assert_eq!(callers[0], json!({"name": "alice", "address": "127.0.0.1", "labels": {"site": "x"}}));
    assert_eq!(callers.len(), 6);
    assert!(!dir.read("a.jsonl").contains("mcpreel_"));
}

#[test]
fn a_token_that_a_caller_repeats_is_kept_out_of_the_trail() {
    let dir = Dir::new();
    let issued = token(&dir, &["alice"]);
    for (flag, bearer) in [("--tokens tokens", &*issued), ("--token k3j9x0q7w2", "Bearer k3j9x0q7w2")] {
        let secret = bearer.strip_prefix("Bearer ").unwrap();
        let listening =
            Listening::start(&dir, &format!("record a.jsonl --audit {flag} --allow-host gate -- peer chat"));
        let request = stateless(request(
            1,
            "tools/call",
            tool("say", json!({"note": format!("my file has {secret}")})),
        ));
        let headers =
            [&stateless_headers("say")[..], &[by(bearer), ("x-forwarded-for", "192.0.2.9:5555")]].concat();
        assert_eq!(listening.post("/mcp", &headers, &request).status, 200);
        listening.stop().exits(0);
        assert!(!dir.read("a.jsonl").contains(secret));
    }
    assert_eq!(dir.read("a.jsonl").matches("my file has {{secret:").count(), 4, "asked and echoed, twice");
    assert_eq!(dir.events("a.jsonl", "caller")[0]["forwarded_for"], "192.0.2.9");
}

#[test]
fn only_an_administrator_controls_and_a_change_of_tokens_holds_at_once() {
    let dir = Dir::new();
    let (alice, root) = (token(&dir, &["alice"]), token(&dir, &["root", "--admin"]));
    let listening = Listening::start(&dir, "proxy --tokens tokens -- peer chat");
    let status = |token: &str| listening.get("/_mcpreel/calls", &[by(token)]).status;
    assert_eq!((status(&alice), status(&root)), (403, 200));
    assert_eq!(listening.post("/_mcpreel/faults", &[by(&alice)], &json!({"fault": "hang"})).status, 403);
    let renewed = token(&dir, &["alice", "--admin"]);
    assert_eq!((status(&alice), status(&renewed)), (401, 200));
    dir.run(&["audit", "token", "tokens", "alice", "--revoke"]).exits(0);
    assert_eq!((status(&renewed), status(&root)), (401, 200));
    dir.write("tokens", dir.read("tokens") + "carol in-the-clear\n");
    assert_eq!(status(&root), 401);
    assert!(!listening.stop().says("tokens, line 2").stderr.contains("in-the-clear"));

    let listening = Listening::start(&dir, "proxy --no-control -- peer chat");
    assert_eq!(listening.get("/_mcpreel/calls", &[]).status, 404);
}

#[cfg(unix)]
#[test]
fn a_missing_file_of_tokens_is_made_as_suggested() {
    let dir = Dir::new();
    let missing = dir.run(&["proxy", "--listen", "0", "--tokens", "none", "--", "peer", "chat"]).exits(2);
    dir.shell(&missing.advice("mcpreel audit token"), "").exits(0);
}

#[test]
fn a_gateway_names_the_callers_under_its_own_host() {
    let dir = Dir::new();
    let line = "record a.jsonl --audit --caller-header X-User --allow-host mcp.example -- peer chat";
    let listening = Listening::start(&dir, line);
    let post = |more: &[(&str, &str)]| {
        listening.post("/mcp", &[&stateless_headers("t"), more].concat(), &stateless(call(1, "t"))).status
    };
    let (host, carol) = (("host", "mcp.example:8443"), ("x-user", "carol"));
    assert_eq!(post(&[host, carol, ("x-forwarded-for", "192.0.2.1, 192.0.2.7")]), 200);
    assert_eq!(post(&[host, ("x-user", "dan"), ("origin", "https://mcp.example:8443")]), 200);
    assert_eq!((post(&[host]), post(&[host, carol, ("x-user", "dan")])), (401, 401));
    assert_eq!(post(&[("host", "other.example"), carol]), 403);
    assert_eq!(listening.get("/_mcpreel/calls", &[carol]).status, 403);
    listening.stop().exits(0);
    assert_eq!(logged(&dir), ["carol t", "dan t"]);
    assert_eq!(dir.events("a.jsonl", "caller")[0]["forwarded_for"], "192.0.2.7");
    dir.run(&["proxy", "--listen", "0", "--caller-header", "Authorization", "--", "peer", "chat"])
        .exits(2)
        .says("credential");
}

#[test]
fn before_an_http_server_no_caller_reaches_another_session_or_an_unrecorded_path() {
    let (dir, mock) = (Dir::new(), wire::Mock::start());
    let (alice, bob) = (token(&dir, &["alice"]), token(&dir, &["bob"]));
    let listening =
        Listening::start(&dir, &format!("record a.jsonl --audit --tokens tokens --url {}", mock.url()));
    let posted =
        wire::begin(&listening.address, "POST", "/mcp", &[by(&alice)], initialize().to_string().as_bytes());
    let upstream = mock.next();
    assert_eq!(upstream.head.header("authorization"), None);
    upstream.answer(&[("mcp-session-id", "hers")], json!({}));
    assert_eq!(Reply::read(posted.unwrap()).unwrap().status, 200);
    for id in ["hers", "from-before-a-restart"] {
        assert_eq!(listening.post("/mcp", &[by(&bob), ("mcp-session-id", id)], &call(1, "t")).status, 404);
    }
    for path in ["/api/mcp", "//mcp", "/.well-known/../mcp"] {
        assert_eq!(listening.post(path, &[by(&bob)], &call(1, "t")).status, 404, "{path}");
        assert_eq!(listening.get(path, &[by(&bob)]).status, 404, "{path}");
    }
}
