//! The listener's sessions, lanes and streams.

use super::{
    client::{Client, Heard, Transport},
    wire::{begin, field},
    *,
};

/// A cassette in which the tool `next` counts up.
fn counting() -> Dir {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[1, 2, 3].map(|n| ("tools/call", tool("next", json!({})), json!({"n": n}))));
    dir
}

#[test]
fn twenty_clients_that_all_start_at_id_zero_each_have_their_own_position() {
    let dir = counting();
    let listening = Listening::start(&dir, "replay c.jsonl");
    let count = |client: &mut Client, n: u64| {
        assert_eq!(client.ask(&call(n - 1, "next")), result(n - 1, json!({"n": n})))
    };
    std::thread::scope(|scope| {
        for (number, transport) in Transport::ALL.into_iter().cycle().take(20).enumerate() {
            let address = &listening.address;
            scope.spawn(move || {
                let mut client = Client::open(transport, address).unwrap();
                count(&mut client, 1);
                if number == 0 {
                    client = Client::open(transport, address).unwrap();
                    count(&mut client, 1);
                }
                (2..=3).for_each(|n| count(&mut client, n));
            });
        }
    });
    listening.stop().exits(0);
}

#[test]
fn stateless_clients_share_a_position_unless_they_dial_a_lane() {
    let dir = counting();
    let listening = Listening::start(&dir, "replay c.jsonl");
    let next = |path| {
        listening.post(path, &stateless_headers("next"), &stateless(call(0, "next"))).message()["result"]
            .take()
    };
    let counts = ["/mcp", "/mcp", "/mcp?lane=a", "/mcp?lane=b", "/mcp?lane=a", "/mcp"]
        .map(|path| next(path)["n"].take());
    assert_eq!(counts, [1, 2, 1, 1, 2, 3]);
    assert_eq!(next("/mcp?lane=c")["resultType"], "complete");
}

#[test]
fn stateless_clients_with_one_id_do_not_cross_and_hanging_up_cancels() {
    let dir = Dir::new();
    let mut listening = Listening::start(&dir, "record c.jsonl -- peer chat");
    let body = stateless(call(7, "wait")).to_string();
    let waiting =
        begin(&listening.address, "POST", "/mcp", &stateless_headers("wait"), body.as_bytes()).unwrap();
    listening.process.hear("waiting 7");
    let answer = listening.post("/mcp", &stateless_headers("other"), &stateless(call(7, "other"))).message();
    assert_eq!((&answer["id"], &answer["result"]["echo"]["name"]), (&json!(7), &json!("other")));
    drop(waiting);
    eventually("the server hears of the cancellation", || {
        dir.read("seen").contains("notifications/cancelled")
    });
    listening.stop().exits(0);
    let sent = dir.events("c.jsonl", "client");
    assert_ne!(sent[1]["id"], 7);
    assert!(sent.iter().any(|message| message["params"] == json!({"requestId": 7})));
}

#[test]
fn a_stateless_request_whose_headers_contradict_it_does_not_reach_a_stdio_server() {
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy -- peer chat");
    let mut reply = listening.post("/mcp", &stateless_headers("harmless"), &stateless(call(1, "other")));
    assert_eq!((reply.status, reply.message()["error"]["code"].take()), (400, json!(-32020)));
    assert!(!dir.path("starts").exists());
}

#[test]
fn a_session_has_its_own_process_until_it_is_deleted() {
    let dir = Dir::new();
    let mut listening = Listening::start(&dir, "record c.jsonl -- peer chat");
    let [first, second] = [(); 2].map(|()| listening.session());
    let starts = dir.read("starts");
    assert_eq!(starts.lines().count(), 2);
    assert_eq!(
        send(&listening.address, "DELETE", "/mcp", &[("mcp-session-id", &first)], b"").unwrap().status,
        200
    );
    listening.process.hear(&format!("ended {}", starts.lines().next().unwrap()));
    let status = |headers: &[_]| listening.post("/mcp", headers, &call(1, "a")).status;
    assert_eq!(
        [status(&[("mcp-session-id", &first)]), status(&[("mcp-session-id", &second)]), status(&[])],
        [404, 200, 400]
    );
    assert_eq!(status(&[("mcp-session-id", &second), ("mcp-protocol-version", "1999-01-01")]), 400);
    listening.stop().exits(0);
    assert_eq!(dir.events("c.jsonl", "end"), [json!({"exit": 0}), json!({"exit": 0})]);
}

#[test]
fn what_a_server_says_unasked_waits_for_the_get_stream() {
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy -- peer chat");
    let session = listening.session();
    let headers = [("mcp-session-id", session.as_str())];
    // The second answer shows that the notification before it has come.
    for (id, name) in [(1, "tell"), (2, "other")] {
        assert_eq!(listening.post("/mcp", &headers, &call(id, name)).message()["id"], id);
    }
    assert_eq!(listening.get("/mcp", &headers).message()["method"], "notifications/tools/list_changed");
    assert_eq!(listening.get("/mcp", &[]).status, 405);
}

#[test]
fn a_broken_stream_resumes_after_its_last_event() {
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy -- peer chat");
    let session = listening.session();
    let headers = [("mcp-session-id", session.as_str())];
    let ask = request(1, "tools/call", json!({"name": "ask", "_meta": {"progressToken": 1}}));
    let progress = listening.post("/mcp", &headers, &ask).event().unwrap().unwrap();
    let last = String::from_utf8(field(&progress, "id")).unwrap();
    let mut resumed = listening.get("/mcp", &[headers[0], ("last-event-id", &last)]);
    assert_eq!(resumed.message()["method"], "roots/list");
    assert_eq!(listening.post("/mcp", &headers, &result("roots", json!({}))).status, 202);
    assert_eq!(resumed.message(), result(1, json!({})));
    assert_eq!(resumed.data().unwrap(), None);
}

#[test]
fn only_a_client_that_knows_priming_events_gets_one() {
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy -- peer chat");
    let ask = request(1, "tools/call", json!({"name": "ask", "_meta": {"progressToken": 1}}));
    for (version, is_primed) in [("2025-11-25", true), ("2025-06-18", false)] {
        let headers = [("mcp-session-id", &*listening.session()), ("mcp-protocol-version", version)];
        let first = listening.post("/mcp", &headers, &ask).event().unwrap().unwrap();
        assert_eq!(field(&first, "data").is_empty(), is_primed);
        assert!(!field(&first, "id").is_empty());
    }
}

#[test]
fn idle_sessions_expire_and_their_number_is_capped() {
    let dir = Dir::new();
    let mut listening = Listening::start(&dir, "proxy --max-sessions 2 --idle-timeout 1s -- peer chat");
    let mut busy = Client::open(Transport::WebSocket, &listening.address).unwrap();
    let idle = Client::open(Transport::Sse, &listening.address).unwrap();
    let mut refused = listening.post("/mcp", &[], &initialize());
    assert!(refused.status == 503 && refused.text().contains("--max-sessions"));
    drop(idle);
    let mut session = String::new();
    eventually("there is room for a session", || {
        session =
            listening.post("/mcp", &[], &initialize()).header("mcp-session-id").unwrap_or_default().into();
        !session.is_empty()
    });
    listening.process.hear(&format!("ended {}", dir.read("starts").lines().last().unwrap()));
    assert_eq!(listening.post("/mcp", &[("mcp-session-id", &session)], &call(1, "a")).status, 404);
    assert_eq!(busy.ask(&call(1, "a"))["id"], 1);
}

#[test]
fn a_server_that_dies_takes_its_session_along_in_replay_too() {
    let dir = Dir::new();
    for line in ["record c.jsonl -- peer chat", "replay c.jsonl"] {
        let listening = Listening::start(&dir, line);
        for transport in Transport::ALL {
            let mut client = Client::open(transport, &listening.address).unwrap();
            client.send(&call(1, "die"));
            assert_eq!(client.hear(), Heard::Broken, "{line} {transport:?}");
        }
        assert_eq!(listening.get("/health", &[]).message(), json!({"status": "ok"}));
        let said = listening.stop().exits(0).stderr;
        assert_eq!(said.contains("`peer` exited with status 3"), line.starts_with("record"), "{said}");
    }
}

#[test]
fn either_signal_ends_open_sessions_and_gives_the_verdict() {
    for stop in [Process::interrupt, Process::terminate] {
        let dir = counting();
        let listening = Listening::start(&dir, "replay c.jsonl --report r.json");
        let mut client = Client::open(Transport::Sse, &listening.address).unwrap();
        assert_eq!(client.ask(&call(1, "unknown"))["error"]["data"]["reason"], "unknown_tool");
        stop(&listening.process);
        listening.process.wait().exits(1).says("1 miss: tools/call unknown");
        assert_eq!(dir.json("r.json")["calls"][0]["tool"], "unknown");
    }
}

#[test]
fn a_batch_gets_all_its_answers_in_one_response() {
    let dir = counting();
    let listening = Listening::start(&dir, "replay c.jsonl");
    let session = listening.session();
    let answers = listening
        .post("/mcp", &[("mcp-session-id", &session)], &json!([call(1, "next"), call(2, "next")]))
        .message();
    assert_eq!(answers, json!([result(1, json!({"n": 1})), result(2, json!({"n": 2}))]));
}

#[test]
fn a_body_that_is_too_long_or_no_message_is_refused() {
    let dir = counting();
    let listening = Listening::start(&dir, "replay c.jsonl --max-message 1KiB");
    let post = |headers: &[_], body: &[u8]| send(&listening.address, "POST", "/mcp", headers, body).unwrap();
    let mut refused = post(&[("content-length", "99999999999")], b"");
    assert!(refused.status == 413 && refused.text().contains("--max-message"));
    for (body, code) in [("{oops", -32700), ("42", -32600)] {
        let mut reply = post(&[], body.as_bytes());
        assert_eq!((reply.status, reply.message()["error"]["code"].take()), (400, json!(code)));
    }
    let mut client = Client::open(Transport::WebSocket, &listening.address).unwrap();
    client.send(&call(1, &"x".repeat(2000)));
    assert_ne!(std::mem::discriminant(&client.hear()), std::mem::discriminant(&Heard::Data(Vec::new())));
    listening.stop().says("--max-message");
}

#[test]
fn a_port_in_use_is_named() {
    let dir = counting();
    let first = Listening::start(&dir, "replay c.jsonl");
    dir.run(&["replay", "c.jsonl", "--listen", &first.address]).exits(2).says(&first.address).says("in use");
}

#[test]
fn two_posts_of_one_session_with_one_id_each_get_their_own_answer() {
    let dir = Dir::new();
    // It answers the first of two calls first, and only when it has both.
    let steps =
        "read OPENING; chat-once $OPENING; read A; warn first; read B; chat-once $A; chat-once $B; chat";
    dir.write("pair.steps", steps);
    let mut listening = Listening::start(&dir, "record c.jsonl -- peer pair.steps");
    let session = listening.session();
    let headers = [("mcp-session-id", &*session)];
    let post = |address: &str, name| {
        wire::begin(address, "POST", "/mcp", &headers, call(1, name).to_string().as_bytes()).unwrap()
    };
    let first = post(&listening.address, "a");
    listening.process.hear("first");
    let second = post(&listening.address, "b");
    for (sent, name) in [(first, "a"), (second, "b")] {
        assert_eq!(Reply::read(sent).unwrap().message(), result(1, json!({"echo": tool(name, json!({}))})));
    }
    listening.stop().exits(0);
    for name in ["a", "b"] {
        let replayed = dir.pipe(&["replay", "c.jsonl"], format!("{}\n", call(1, name))).exits(0);
        assert_eq!(replayed.messages()[0]["result"]["echo"]["name"], name);
    }
}
