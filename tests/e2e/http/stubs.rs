//! Stubs on a listener, and its route for them.

use super::{
    client::{Client, Transport},
    *,
};

fn control(listening: &Listening, method: &str, body: Value) -> (u16, String) {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let headers = [("content-type", "application/json")];
    let mut response =
        wire::send(&listening.address, method, "/_mcpreel/stubs", &headers, body.as_bytes()).unwrap();
    (response.status, response.text())
}

#[test]
fn a_stub_is_added_and_removed_before_every_kind_of_server() {
    let dir = Dir::new();
    let demo = "-- MCPREEL demo --serve";
    let upstream = Listening::start(&dir, &format!("proxy {demo}"));
    let describe = request(1, "tools/call", tool("describe_job", json!({"job": "squares"})));
    let stub = json!({"tool": "describe_job", "json": {"steps": 0}});
    let by_url = format!("record c.jsonl --url http://{}/mcp", upstream.address);
    for line in [&format!("proxy {demo}"), &by_url, "replay c.jsonl --reuse"] {
        let listening = Listening::start(&dir, line);
        for transport in [Transport::Http, Transport::Sse, Transport::WebSocket] {
            let mut client = Client::open(transport, &listening.address).unwrap();
            let (status, listed) = control(&listening, "POST", stub.clone());
            assert_eq!((status, listed), (200, json!({"version": 1, "stubs": [stub]}).to_string()));
            assert_eq!(client.ask(&describe), result(1, text(r#"{"steps":0}"#)), "{transport:?} {line}");
            assert_eq!(control(&listening, "DELETE", Value::Null).1, r#"{"version":1,"stubs":[]}"#);
            assert!(client.ask(&describe).to_string().contains("squares.toml"), "{transport:?} {line}");
        }
        assert_eq!(control(&listening, "POST", json!({"stub": {"tool": "a"}})).0, 400);
        if line.starts_with("replay") {
            let (status, why) =
                control(&listening, "POST", json!({"tool": "describe_job", "json": {"step": 0}}));
            assert!(status == 400 && why.contains("did you mean `steps`?"), "{why}");
        }
        listening.stop().exits(0);
    }
    assert!(!dir.read("c.jsonl").contains(r#"\"steps\":0"#));
    upstream.stop().exits(0);
}
