//! Every kind of fault on every transport of a listener, and the control routes.

use super::{
    client::{Client, Heard, Transport},
    *,
};

const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"echo":{"name":"a","arguments":{}}}}"#;

/// Hits the first call of `a` in front of each kind of back, and has `check` look at what comes.
fn on_each(transports: &[Transport], fault: &str, check: impl Fn(&mut Client, Transport)) {
    let dir = Dir::new();
    dir.pipe(
        &["record", "c.jsonl", "--", "peer", "chat"],
        format!("{}\n{}\n{}\n", initialize(), call(1, "a"), call(2, "b")),
    )
    .exits(0);
    let upstream = Listening::start(&dir, "proxy -- peer chat");
    let backs = [
        "replay c.jsonl".into(),
        "proxy -- peer chat".into(),
        format!("record r.jsonl --url http://{}/mcp", upstream.address),
    ];
    for (back, &transport) in
        backs.iter().flat_map(|back| transports.iter().map(move |transport| (back, transport)))
    {
        println!("{fault} on {transport:?} in {back}");
        let listening =
            Listening::start(&dir, &back.replacen(' ', &format!(" --fault {fault},tool=a,first=1 "), 1));
        let mut client = Client::open(transport, &listening.address).unwrap();
        client.send(&call(1, "a"));
        check(&mut client, transport);
        let mut retrying = Client::open(transport, &listening.address).unwrap();
        retrying.send(&call(1, "a"));
        assert_eq!(retrying.hear(), data(ANSWER));
        drop((client, retrying));
        listening.stop().exits(0);
    }
}

fn data(text: impl AsRef<[u8]>) -> Heard {
    Heard::Data(text.as_ref().into())
}

fn hears(fault: &str, expected: &[&str]) {
    on_each(&Transport::ALL, fault, |client, _| {
        expected.iter().for_each(|text| assert_eq!(client.hear(), data(text)))
    });
}

#[test]
fn delay_and_hang_hold_up_no_other_call() {
    hears("delay=20ms", &[ANSWER]);
    for fault in ["delay=1h", "hang"] {
        on_each(&Transport::ALL, fault, |client, _| {
            // Two requests on two connections have no order, so make sure that the first has been hit.
            eventually("the first call has come", || !client.calls().is_empty());
            assert_eq!(client.ask(&call(2, "b"))["id"], 2);
        });
    }
}

#[test]
fn malformed_answers_arrive_as_they_are() {
    hears("malformed", &[&ANSWER[..ANSWER.len() / 2]]);
    hears("malformed=garbage", &["<<< this is not JSON >>>"]);
    hears("malformed=shape", &[r#"{"jsonrpc":"2.0","id":1,"result":"not an object"}"#]);
    on_each(&Transport::ALL, "malformed=utf8", |client, transport| match client.hear() {
        Heard::Data(bytes) => assert!(String::from_utf8(bytes).is_err()),
        other => assert_eq!((other, transport), (Heard::Broken, Transport::WebSocket)),
    });
    on_each(&Transport::ALL, "malformed=text", |client, _| {
        let text = client.receive()["result"]["content"][0]["text"].take();
        assert!(serde_json::from_str::<Value>(text.as_str().unwrap()).is_err());
    });
}

#[test]
fn exit_resets_the_connections_and_the_session_is_gone() {
    for (at, before) in
        [("before", None), ("halfway", Some(&ANSWER[..ANSWER.len() / 2])), ("after", Some(ANSWER))]
    {
        on_each(&Transport::ALL, &format!("exit,at={at}"), |client, transport| {
            // A WebSocket hides a message that never ends, and over HTTP a whole answer closes its response.
            if let Some(before) = before.filter(|_| (at, transport) != ("halfway", Transport::WebSocket)) {
                assert_eq!(client.hear(), data(before));
            }
            if (at, transport) != ("after", Transport::Http) {
                assert_eq!(client.hear(), Heard::Broken);
            }
            if transport != Transport::WebSocket {
                client.send(&call(2, "b"));
                assert_eq!(client.hear(), Heard::Status(404));
            }
        });
    }
}

#[test]
fn disconnect_closes_the_stream_and_an_http_session_lives_on() {
    on_each(&Transport::ALL, "disconnect", |client, transport| {
        assert_eq!(client.hear(), Heard::Closed);
        if transport == Transport::Http {
            assert_eq!(client.ask(&call(2, "b"))["id"], 2);
        }
    });
}

#[test]
fn errors_and_changed_answers_are_well_formed() {
    hears("error=-1,message=no", &[r#"{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"no"}}"#]);
    on_each(&Transport::ALL, "tool-error", |client, _| {
        assert_eq!(client.receive()["result"]["isError"], true)
    });
    hears("patch=$.result.echo.name,rename=title", &[&ANSWER.replace("name", "title")]);
}

#[test]
fn stray_messages_come_on_the_answers_own_stream() {
    hears("wrong-id", &[&ANSWER.replace(":1,", ":1000001,")]);
    hears("duplicate", &[ANSWER, ANSWER]);
    hears("noise=boo", &["boo", ANSWER]);
    hears("drip=1ms", &[ANSWER]);
}

#[test]
fn a_status_is_a_real_one_and_the_retry_gets_the_answer() {
    for status in [401, 404, 429, 503] {
        on_each(&[Transport::Http, Transport::Sse], &format!("status={status}"), |client, _| {
            assert_eq!(client.hear(), Heard::Status(status));
            assert_eq!(client.ask(&call(2, "a"))["result"]["echo"]["name"], "a");
        });
    }
    let dir = Dir::new();
    let listening = Listening::start(&dir, "proxy --fault status=429,retry-after=7 -- peer chat");
    let reply = listening.post("/mcp", &stateless_headers("a"), &stateless(call(1, "a")));
    assert_eq!((reply.status, reply.header("retry-after")), (429, Some("7")));
}

#[test]
fn unavailable_refuses_the_port_or_the_first_sessions() {
    let dir = Dir::new();
    let never = Listening::start(&dir, "proxy --fault unavailable -- peer chat");
    assert_eq!(
        std::net::TcpStream::connect(&never.address).unwrap_err().kind(),
        std::io::ErrorKind::ConnectionRefused
    );
    never.stop().exits(0);
    for transport in Transport::ALL {
        let listening = Listening::start(&dir, "proxy --fault unavailable,first=2 -- peer chat");
        assert_eq!(
            [(); 3].map(|()| Client::open(transport, &listening.address).is_ok()),
            [false, false, true]
        );
    }
}

#[test]
fn a_lost_reply_leaves_the_servers_own_answer_in_the_cassette() {
    let dir = Dir::new();
    let upstream = Listening::start(&dir, "proxy -- peer chat");
    let listening = Listening::start(
        &dir,
        &format!("record c.jsonl --fault disconnect,forward=yes --url http://{}/mcp", upstream.address),
    );
    let mut client = Client::open(Transport::Http, &listening.address).unwrap();
    client.send(&call(1, "a"));
    assert_eq!(client.hear(), Heard::Closed);
    assert!(dir.read("c.jsonl").contains(ANSWER));
    assert_eq!(dir.events("c.jsonl", "fault")[0]["spec"], "disconnect,forward=yes");
}

#[test]
fn the_control_routes_set_faults_rewind_and_list_calls() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[1, 2].map(|n| ("tools/call", tool("next", json!({})), json!(n))));
    let listening = Listening::start(&dir, "replay c.jsonl");
    let mut client = Client::open(Transport::WebSocket, &listening.address).unwrap();
    let mut next = || client.ask(&call(1, "next"))["result"].take();
    let add = |fault: &str| listening.post("/_mcpreel/faults", &[], &json!({"fault": fault}));
    for _ in 0..2 {
        assert_eq!(add("error,first=1").message()["faults"], json!(["error,first=1"]));
        assert_eq!(next(), Value::Null);
    }
    add("error");
    assert_eq!(next(), Value::Null);
    assert_eq!(
        send(&listening.address, "DELETE", "/_mcpreel/faults", &[], b"").unwrap().message()["faults"],
        json!([])
    );
    assert_eq!([next(), next()], [1, 2]);
    assert_eq!(listening.post("/_mcpreel/reset", &[], &json!({})).status, 200);
    assert_eq!(next(), 1);
    assert_eq!(listening.get("/_mcpreel/calls", &[]).message()["calls"].as_array().unwrap().len(), 6);
    assert_eq!(listening.get("/_mcpreel/report", &[]).message()["ok"], true);
    let mut refused = add("dalay=1s");
    assert!(refused.status == 400 && refused.text().contains("the kinds are"));
    add("hang,tool=other");
    send(&listening.address, "DELETE", "/_mcpreel/faults", &[], b"").unwrap();
    listening.stop().exits(1).says("`hang,tool=other` never fired");
}

#[test]
fn the_control_route_refuses_a_fault_that_could_never_fire() {
    let dir = Dir::new();
    let proxy = Listening::start(&dir, "proxy -- peer chat");
    for (fault, why) in [("hang,line=2", "needs a cassette"), ("hang,server=other", "is named `server`")] {
        let mut refused = proxy.post("/_mcpreel/faults", &[], &json!({"fault": fault}));
        assert!(refused.status == 400 && refused.text().contains(why), "{fault}");
    }
    assert_eq!(proxy.post("/_mcpreel/faults", &[], &json!({"fault": "hang", "tool": "a"})).status, 400);
    assert_eq!(send(&proxy.address, "GET", "/_mcpreel/reset", &[], b"").unwrap().status, 405);
    proxy.stop().exits(0);
}

#[test]
fn a_fault_that_is_added_later_finds_its_recording() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &["a", "b"].map(|name| ("tools/call", tool(name, json!({})), text(1))));
    let store = mcpreel_cassettes::Store::open(&dir.path("c.jsonl")).unwrap();
    let length = dir.read("c.jsonl").len() as u64;
    let tape = mcpreel_replay::Tape::new(store, length, <_>::default()).unwrap();
    let (_, digest) = tape.request_digests().last().unwrap();
    let replay = Listening::start(&dir, "replay c.jsonl");
    let fault = json!({"fault": format!("error,recording={digest}")});
    assert_eq!(replay.post("/_mcpreel/faults", &[], &fault).status, 200);
    let mut client = Client::open(Transport::Http, &replay.address).unwrap();
    let fails = |name| client.ask(&call(name, name))["error"].is_object();
    assert_eq!(["a", "b"].map(fails), [false, true]);
}
