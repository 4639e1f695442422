//! What odd clients need of our listener.

use std::{
    collections::HashSet,
    io::Read,
    net::{TcpListener, TcpStream},
};

use tokio_tungstenite::tungstenite::{self, Message, protocol::CloseFrame};

use super::*;

#[test]
fn the_code_and_reason_of_a_servers_close_reach_the_client() {
    let (dir, port) = (Dir::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = Listening::start(&dir, &format!("proxy --url ws://{}/mcp", port.local_addr().unwrap()));
    let stream = TcpStream::connect(&proxy.address).unwrap();
    let (mut client, _) = tungstenite::client(format!("ws://{}/mcp", proxy.address), stream).unwrap();
    // The listener also connects at its start, only to see that the server is there.
    let mut server = port.incoming().find_map(|stream| tungstenite::accept(stream.unwrap()).ok()).unwrap();
    let farewell = CloseFrame { code: 4001.into(), reason: "token expired".into() };
    server.close(Some(farewell.clone())).unwrap();
    assert_eq!(client.read().unwrap(), Message::Close(Some(farewell)));
}

#[test]
fn a_client_that_accepts_only_json_gets_it_and_the_rest_on_its_get_stream() {
    let dir = Dir::new();
    let log =
        json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": 1}});
    let lines = [
        json!({"mcpreel": 1, "session": "s1"}),
        json!({"client": call(1, "a")}),
        json!({"server": log}),
        json!({"server": result(1, text("done"))}),
    ];
    dir.write("c.jsonl", lines.map(|line| format!("{line}\n")).concat());
    let player = Listening::start(&dir, "replay c.jsonl");
    let session = player.session();
    let mut reply =
        player.post("/mcp", &[("mcp-session-id", &session), ("accept", "application/json")], &call(1, "a"));
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(reply.text().parse::<Value>().unwrap(), result(1, text("done")));
    assert_eq!(player.get("/mcp", &[("mcp-session-id", &session)]).message(), log);
}

#[test]
fn idle_streams_get_comments_and_silent_connections_are_closed() {
    let dir = Dir::new();
    let proxy = Listening::start(&dir, "proxy -- peer chat");
    let mut general = proxy.get("/mcp", &[("mcp-session-id", &proxy.session())]);
    let mut legacy = proxy.get("/sse", &[]);
    legacy.event().unwrap();
    let mut silent = TcpStream::connect(&proxy.address).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    for stream in [&mut general, &mut legacy] {
        assert_eq!(stream.chunk().unwrap().unwrap(), b": keep-alive\n\n");
    }
}

#[test]
fn a_post_to_the_legacy_path_is_refused_in_plain_text() {
    let dir = Dir::new();
    let proxy = Listening::start(&dir, "proxy -- peer chat");
    let mut reply = proxy.post("/sse", &[], &initialize());
    assert_eq!((reply.status, reply.header("content-type")), (405, Some("text/plain")));
    assert!(reply.text().parse::<Value>().is_err());
}

#[test]
fn a_name_in_base64_is_decoded_before_it_is_compared() {
    let dir = Dir::new();
    let proxy = Listening::start(&dir, "proxy -- peer chat");
    let status = |name| proxy.post("/mcp", &stateless_headers(name), &stateless(call(1, "a"))).status;
    assert_eq!(["=?base64?YQ==?=", "=?base64?Yg==?=", "=?base64?!?="].map(status), [200, 400, 400]);
}

#[test]
fn a_run_serves_more_clients_than_a_listener_would() {
    let (dir, (_held, nowhere)) = (Dir::new(), wire::unused_address());
    dir.write(
        ".mcp.json",
        json!({"mcpServers": {"a": {"url": format!("http://{nowhere}/mcp")}}}).to_string(),
    );
    let opening = json!({"client": initialize()});
    let answer =
        json!({"server": result(initialize()["id"].clone(), json!({"protocolVersion": "2025-06-18"}))});
    dir.write("tapes/a.jsonl", format!("{{\"mcpreel\":1}}\n{opening}\n{answer}\n"));
    let tests = "say $MCPREEL_URL_A; cat";
    let run = Listening::of(dir.start(&[
        "run",
        "--config",
        ".mcp.json",
        "--cassettes",
        "tapes",
        "--",
        "peer",
        tests,
    ]));
    let sessions: HashSet<_> = (0..1001).map(|_| run.session()).collect();
    assert_eq!(sessions.len(), 1001);
    run.process.finish().exits(0);
}

#[test]
fn the_lines_of_one_message_are_no_calls_of_their_own() {
    let dir = Dir::new();
    let proxy = Listening::start(&dir, "record c.jsonl -- peer echo");
    let mut stream = proxy.get("/sse", &[]);
    let endpoint = String::from_utf8(stream.data().unwrap().unwrap()).unwrap();
    let body = format!("{}\n{}", call(1, "a"), call(2, "b"));
    send(&proxy.address, "POST", &endpoint, &[], body.as_bytes()).unwrap();
    stream.data().unwrap();
    proxy.stop();
    assert_eq!(dir.read("seen"), body.replace('\n', " ") + "\n");
}
