//! A client on stdio, and a server at a URL.

use super::{wire::Mock, *};

pub(super) fn bridge(dir: &Dir, mock: &Mock) -> Process {
    dir.start(&["record", "c.jsonl", "--url", &mock.url()])
}

/// A bridge that has been through the handshake, with a server that offers no GET stream.
pub(super) fn opened(dir: &Dir, mock: &Mock) -> Process {
    let mut process = bridge(dir, mock);
    process.send(&initialize());
    mock.next().answer(&[("mcp-session-id", "s1")], json!({"protocolVersion": "2025-06-18"}));
    process.receive();
    process.send(&initialized());
    mock.next().reply(202, &[], "");
    let get = mock.next();
    assert_eq!(get.head.line, "GET /api HTTP/1.1");
    get.reply(405, &[], "");
    process
}

#[test]
fn the_session_and_its_version_are_echoed_and_ended() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&call(1, "a"));
    let call = mock.next();
    assert_eq!(
        ["mcp-session-id", "mcp-protocol-version"].map(|name| call.head.header(name)),
        [Some("s1"), Some("2025-06-18")]
    );
    let finishing = std::thread::spawn(|| process.finish());
    call.reply(
        200,
        &[("content-type", "application/json")],
        "{\r\n \"id\": 1,\r\n \"result\": \"a\\nb\"\r\n}",
    );
    let goodbye = mock.next();
    assert_eq!(
        (goodbye.head.line.as_str(), goodbye.head.header("mcp-session-id")),
        ("DELETE /api HTTP/1.1", Some("s1"))
    );
    goodbye.reply(200, &[], "");
    assert_eq!(finishing.join().unwrap().exits(0).stdout, "{\"id\": 1,\"result\": \"a\\nb\"}\n");
}

#[test]
fn an_http_error_gets_the_id_of_the_request() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    let without_id =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32600, "message": "Bad"}}).to_string();
    let cases = [
        (410, "", -32000, "HTTP 410 Gone"),
        (502, "<html>", -32000, "HTTP 502 Bad Gateway: <html>"),
        (400, &without_id, -32600, "Bad"),
    ];
    for (status, body, code, message) in cases {
        process.send(&call(status, "a"));
        mock.next().reply(status, &[], body);
        assert_eq!(
            process.receive(),
            json!({"jsonrpc": "2.0", "id": status, "error": {"code": code, "message": message}})
        );
    }
    process.send(&call("cut", "a"));
    drop(mock.next().begin_stream());
    let error = process.receive();
    assert!(error["id"] == "cut" && error["error"]["message"].as_str().unwrap().contains("no answer"));
    assert_eq!(dir.events("c.jsonl", "server").len(), 4, "our own error is not the server's answer");
}

#[test]
fn a_stream_that_ends_after_an_event_id_is_resumed_without_repeats() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&call(1, "a"));
    let log = format!(
        "id: e1\nretry: 1\ndata: {}\n\n",
        json!({"jsonrpc": "2.0", "method": "notifications/message"})
    );
    mock.next().begin_stream().write(&log);
    let resumed = mock.next();
    assert_eq!(
        (resumed.head.line.as_str(), resumed.head.header("last-event-id")),
        ("GET /api HTTP/1.1", Some("e1"))
    );
    resumed.begin_stream().write(format!("{log}id: e2\ndata: {}\n\n", result(1, json!({}))));
    assert_eq!(process.receive()["method"], "notifications/message");
    assert_eq!(process.receive(), result(1, json!({})));
}

#[test]
fn stateless_headers_are_made_from_the_body_and_the_tools_schema() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = bridge(&dir, &mock);
    let arguments = json!({"where": {"region": " eu "}, "count": 2.0, "absent": null});
    process.send(&stateless(request(1, "tools/call", tool("größe", arguments))));
    let mismatch = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32020, "message": "no Mcp-Param"}});
    mock.next().reply(400, &[], mismatch.to_string());
    let listing = mock.next();
    assert_eq!(listing.head.header("mcp-method"), Some("tools/list"));
    let properties = json!({
        "where": {"properties": {"region": {"x-mcp-header": "Region"}}},
        "count": {"x-mcp-header": "Count"},
        "absent": {"x-mcp-header": "Absent"},
    });
    listing.answer(&[], json!({"tools": [{"name": "größe", "inputSchema": {"properties": properties}}]}));
    let again = mock.next();
    let names = [
        "mcp-protocol-version",
        "mcp-method",
        "mcp-name",
        "mcp-param-region",
        "mcp-param-count",
        "mcp-param-absent",
    ];
    let expected =
        ["2026-07-28", "tools/call", "=?base64?Z3LDtsOfZQ==?=", "=?base64?IGV1IA==?=", "2", "none"];
    assert_eq!(names.map(|name| again.head.header(name).unwrap_or("none")), expected);
    again.answer(&[], json!({"ok": true}));
    assert_eq!(process.finish().exits(0).messages(), [result(1, json!({"ok": true}))]);
    assert!(!dir.read("c.jsonl").contains("tools/list"));
}

#[test]
fn a_stateless_cancellation_closes_the_response_and_is_not_posted() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = bridge(&dir, &mock);
    // Not even the first request, whose reply may show the transport, holds up what comes after it.
    for id in [1, 2] {
        process.send(&stateless(call(id, "wait")));
        let waiting = mock.next();
        process.send(
            &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
        );
        waiting.closed();
        process.send(&stateless(call("next", "a")));
        let next = mock.next();
        assert_eq!(next.json()["id"], "next");
        next.answer(&[], json!({}));
        assert_eq!(process.receive(), result("next", json!({})));
    }
}

#[test]
fn a_legacy_server_is_detected_and_its_absolute_endpoint_stays_behind_us() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let proxy = Listening::start(&dir, &format!("proxy --url {}", mock.url()));
    let mut stream = proxy.get("/sse", &[]);
    let endpoint = String::from_utf8(stream.data().unwrap().unwrap()).unwrap();
    assert!(endpoint.starts_with("/sse/messages?session_id="), "{endpoint}");
    let credentials = [("authorization", "Bearer the-clients")];
    let posted =
        wire::begin(&proxy.address, "POST", &endpoint, &credentials, initialize().to_string().as_bytes());
    mock.next().reply(405, &[], "");
    let mut upstream = mock.next().begin_stream();
    upstream.write(format!("event: endpoint\ndata: http://{}/messages/?sessionId=7\n\n", mock.address));
    let message = mock.next();
    assert_eq!(message.head.line, "POST /messages/?sessionId=7 HTTP/1.1");
    assert_eq!(
        ["host", "authorization"].map(|name| message.head.header(name).unwrap()),
        [&mock.address, credentials[0].1]
    );
    message.reply(202, &[], "Accepted");
    upstream.write(format!("event: message\ndata: {}\n\n", result(0, json!({}))));
    assert_eq!(stream.message(), result(0, json!({})));
    assert_eq!(Reply::read(posted.unwrap()).unwrap().status, 202);
}

#[test]
fn a_legacy_server_is_detected_at_a_stateless_call_too() {
    let dir = Dir::new();
    let legacy = Listening::start(&dir, "proxy -- peer chat");
    let url = client::Transport::Sse.url(&legacy.address);
    let answers =
        dir.pipe(&["proxy", "--url", &url], format!("{}\n", stateless(call(1, "a")))).exits(0).messages();
    assert_eq!(answers[0]["result"]["echo"]["name"], "a");
}

#[test]
fn a_server_that_is_not_there_is_named_without_its_secrets() {
    let (dir, (_held, address)) = (Dir::new(), wire::unused_address());
    for scheme in ["http", "ws"] {
        let url = format!("{scheme}://me:hunter2@{address}/mcp?token=hunter2");
        let finished = dir.start(&["proxy", "--url", &url]).wait().exits(2).says(&address).says("refused");
        assert!(!finished.stderr.contains("hunter2"));
        let answers = dir.pipe(&["proxy", "--url", &url], format!("{}\n", initialize())).exits(2).messages();
        assert!(answers[0]["id"] == 0 && answers[0]["error"]["message"].as_str().unwrap().contains(&address));
    }
}

#[test]
fn a_wrong_url_or_header_is_refused_with_the_remedy() {
    let dir = Dir::new();
    let refused =
        |flags: &[&str], text| _ = dir.run(&[&["record", "c.jsonl"], flags].concat()).exits(2).says(text);
    let (_kept, nowhere) = wire::unused_address();
    let url = format!("http://{nowhere}/mcp");
    refused(&["--url", &url["http://".len()..]], "https://example.com/mcp");
    refused(&["--url", &url.replace("http:", "ftp:")], "must start with");
    refused(&["--url", "http://localhost:99999/mcp"], "port");
    refused(&["--url", &url, "--header", "Bearer x"], "'Name: value'");
    refused(&["--url", &url, "--header", "A: ${UNSET}"], "UNSET is not set");
    refused(&["--url", &url, "--header", "A: b\r\nC: d"], "line break");
    refused(&["--url", &url.replace("http:", "https:"), "--ca-cert", "none.pem"], "none.pem");
    refused(&[], "no server is given");
    assert!(!dir.path("c.jsonl").exists());
}

#[test]
fn an_answer_past_the_limit_fails_its_call_and_in_the_end_the_run() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process =
        dir.start(&["record", "c.jsonl", "--max-message=1KiB", "--report=r.json", "--url", &mock.url()]);
    process.send(&call(1, "a"));
    mock.next().answer(&[], text("0".repeat(2048)));
    assert!(process.receive()["error"]["message"].as_str().unwrap().contains("--max-message"));
    process.send(&call(2, "a"));
    mock.next().answer(&[], text("short"));
    assert_eq!(process.receive()["result"], text("short"));
    process.finish().exits(2).says("a message to or from the server was lost");
    let report = dir.json("r.json");
    assert_eq!((&report["ok"], report["calls"].as_array().unwrap().len()), (&json!(false), 2));
}

#[test]
fn a_connection_that_closes_on_a_request_fails_the_run_on_every_transport() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text(1))]);
    let server = Listening::start(&dir, "replay c.jsonl --fault disconnect,tool=a");
    for url in ["http://AT/mcp", "http://AT/sse", "ws://AT/mcp"] {
        let mut process =
            dir.start(&["proxy", "--report=r.json", "--url", &url.replace("AT", &server.address)]);
        process.send(&initialize());
        process.receive();
        process.send(&call(1, "a"));
        process.finish().exits(2);
        assert_eq!(dir.json("r.json")["ok"], false, "{url}");
    }
}

#[test]
fn a_cancelled_request_needs_no_answer() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let mut process = opened(&dir, &mock);
    process.send(&call(1, "a"));
    let call = mock.next().begin_stream();
    process.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
    mock.next().reply(202, &[], "");
    drop(call);
    let finishing = std::thread::spawn(|| process.finish());
    mock.next().reply(200, &[], "");
    assert_eq!(finishing.join().unwrap().exits(0).stdout, "");
}
