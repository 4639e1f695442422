//! What the bridge mends by itself, though the official clients would fail.

use std::time::{Duration, Instant};

use super::{
    bridging::{bridge, opened},
    wire::Mock,
    *,
};

#[test]
fn an_expired_session_is_set_up_again_once_and_its_calls_go_on() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&request("level", "logging/setLevel", json!({"level": "debug"})));
    mock.next().answer(&[], json!({}));
    process.receive();
    process.send(&call(1, "a"));
    process.send(&call(2, "b"));
    for waiting in [mock.next(), mock.next()] {
        waiting.reply(404, &[], "Session not found");
    }
    let opening = mock.next();
    assert_eq!((opening.json(), opening.head.header("mcp-session-id")), (initialize(), None));
    opening.answer(&[("mcp-session-id", "s2")], json!({"protocolVersion": "2025-06-18"}));
    let notification = mock.next();
    assert_eq!(notification.json(), initialized());
    notification.reply(202, &[], "");
    let level = mock.next();
    assert_eq!(level.json()["method"], "logging/setLevel");
    level.answer(&[], json!({}));
    // The two calls and the general stream, in any order.
    for _ in 0..3 {
        let again = mock.next();
        assert_eq!(again.head.header("mcp-session-id"), Some("s2"));
        if again.body.is_empty() { again.reply(405, &[], "") } else { again.answer(&[], text("done")) }
    }
    assert_eq!(
        [process.receive(), process.receive()].map(|it| it["result"].clone()),
        [text("done"), text("done")]
    );
    assert_eq!(dir.events("c.jsonl", "server").len(), 4, "the second handshake is not the client's");
}

#[test]
fn our_own_requests_have_the_clients_latest_credentials() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let proxy = Listening::start(&dir, &format!("proxy --url {}", mock.url()));
    let mut stream = proxy.get("/sse", &[]);
    let endpoint = String::from_utf8(stream.data().unwrap().unwrap()).unwrap();
    let post = |token, message: Value| {
        wire::begin(
            &proxy.address,
            "POST",
            &endpoint,
            &[("authorization", token)],
            message.to_string().as_bytes(),
        )
    };
    let next = |token| {
        let call = mock.next();
        assert_eq!(call.head.header("authorization"), Some(token), "{}", call.head.line);
        call
    };
    let _opening = post("Bearer old", initialize());
    next("Bearer old").answer(&[("mcp-session-id", "s1")], json!({}));
    stream.message();
    let _calling = post("Bearer new", call(1, "a"));
    next("Bearer new").reply(404, &[], "");
    next("Bearer new").answer(&[("mcp-session-id", "s2")], json!({}));
    next("Bearer new").answer(&[], text("done"));
    assert_eq!(stream.message(), result(1, text("done")));
    let _notifying = post("Bearer newer", initialized());
    next("Bearer newer").reply(202, &[], "");
    next("Bearer newer").reply(405, &[], "");
    drop(stream);
    assert_eq!(next("Bearer newer").head.line, "DELETE /api HTTP/1.1");
}

#[test]
fn a_404_stands_if_no_new_session_can_be_had_or_it_is_about_the_request() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&call(1, "a"));
    mock.next().reply(404, &[], "");
    mock.next().reply(503, &[], "");
    assert_eq!(process.receive()["error"]["message"], "HTTP 404 Not Found");
    process.hear("refuses a new one");
    for (id, code) in [(json!(null), -32601), (json!(2), -32002)] {
        process.send(&call(2, "a"));
        mock.next().reply(404, &[], json!({"id": id, "error": {"code": code, "message": "No"}}).to_string());
        assert_eq!(process.receive()["error"]["code"], code);
    }
}

#[test]
fn the_general_stream_backs_off_and_comes_back_after_a_503() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = bridge(&dir, &mock);
    process.send(&initialized());
    mock.next().reply(202, &[], "");
    let first = mock.next();
    let began = Instant::now();
    first.reply(503, &[], "");
    drop(mock.next().begin_stream());
    drop(mock.next().begin_stream());
    let mut stream = mock.next().begin_stream();
    assert!(began.elapsed() >= Duration::from_millis(500 + 1000 + 2000));
    stream.write("data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/tools/list_changed\"}\n\n");
    assert_eq!(process.receive()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_tool_whose_header_parameters_have_changed_is_listed_again() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let listing = |header| json!({"tools": [{"name": "a", "inputSchema": {"properties": {"x": {"x-mcp-header": header}}}}]});
    let mismatch = json!({"jsonrpc": "2.0", "id": 2, "error": {"code": -32020, "message": "No"}}).to_string();
    let mut process = bridge(&dir, &mock);
    process.send(&stateless(request(1, "tools/list", json!({}))));
    mock.next().answer(&[], listing("Old"));
    process.receive();
    let call = stateless(request(2, "tools/call", tool("a", json!({"x": "1"}))));
    process.send(&call);
    mock.next().reply(400, &[], &mismatch);
    mock.next().answer(&[], listing("New"));
    let again = mock.next();
    assert_eq!(["mcp-param-old", "mcp-param-new"].map(|name| again.head.header(name)), [None, Some("1")]);
    again.answer(&[], text("done"));
    assert_eq!(process.receive()["result"], text("done"));

    // The same headers would only be refused again.
    process.send(&call);
    mock.next().reply(400, &[], &mismatch);
    mock.next().answer(&[], listing("New"));
    assert_eq!(process.receive()["error"]["code"], -32020);
}

#[test]
fn cookies_join_the_users_until_they_expire() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = dir.start(&["proxy", "--url", &mock.url(), "--header", "Cookie: own=1"]);
    let turns = [
        ("own=1", "a=1; Secure"),
        ("own=1; a=1", "b=2; Max-Age=60"),
        ("own=1; a=1; b=2", "a=; Expires=Thu, 01-Jan-1970 00:00:00 GMT"),
        ("own=1; b=2", "b=; Max-Age=0"),
        ("own=1", "c=3"),
    ];
    for (sent, set) in turns {
        process.send(&call(1, "a"));
        let call = mock.next();
        assert_eq!(call.head.header("cookie"), Some(sent));
        assert_eq!(call.head.header("user-agent"), Some(concat!("mcpreel/", env!("CARGO_PKG_VERSION"))));
        call.answer(&[("set-cookie", set)], json!({}));
        process.receive();
    }
}

#[test]
fn the_answer_to_another_call_is_never_taken_for_a_misnamed_one() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&call(1, "a"));
    let _first = mock.next().begin_stream();
    process.send(&call(2, "b"));
    mock.next().begin_stream().write(format!("data: {}\n\n", result(1, text("for a"))));
    assert_eq!(process.receive(), result(1, text("for a")));
    let second = process.receive();
    assert!(second["id"] == 2 && second["error"].is_object(), "{second}");
}

#[test]
fn an_id_may_be_used_again_while_the_stream_of_its_answer_is_still_open() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&call(1, "a"));
    let mut first = mock.next().begin_stream();
    first.write(format!("data: {}\n\n", result(1, text("first"))));
    process.receive();
    process.send(&call(1, "b"));
    let second = mock.next();
    first.closed();
    second.answer(&[], text("second"));
    assert_eq!(process.receive(), result(1, text("second")));
}

#[test]
fn a_legacy_servers_late_refusal_still_answers_its_call() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = bridge(&dir, &mock);
    process.send(&call(1, "a"));
    mock.next().reply(405, &[], "");
    let mut stream = mock.next().begin_stream();
    stream.write("event: endpoint\ndata: /messages\n\n");
    let slow = mock.next();
    process.send(&call(2, "b"));
    mock.next().reply(202, &[], "");
    slow.reply(500, &[], "");
    let refusal = process.receive();
    assert!(
        refusal["id"] == 1 && refusal["error"]["message"] == "HTTP 500 Internal Server Error",
        "{refusal}"
    );
}

#[test]
fn a_malformed_unsubscribe_does_not_cost_the_handshake() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&request(1, "resources/unsubscribe", json!({})));
    mock.next().answer(&[], json!({}));
    process.receive();
    process.send(&call(2, "a"));
    mock.next().reply(404, &[], "Session not found");
    assert_eq!(mock.next().json(), initialize());
}
