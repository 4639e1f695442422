//! Every front with every back, and each cassette on every front.

use super::{
    client::{Client, Transport},
    *,
};

/// `None` is stdio.
const ENDS: [Option<Transport>; 4] =
    [None, Some(Transport::Http), Some(Transport::Sse), Some(Transport::WebSocket)];

/// Runs the binary for one session in which the server reports progress and asks the client something.
fn converse(dir: &Dir, front: Option<Transport>, line: &str, id: Value) {
    let ask = request(id.clone(), "tools/call", json!({"name": "ask", "_meta": {"progressToken": id}}));
    let roots = json!({"roots": [{"uri": "file:///é日🦀"}]});
    let talk = |exchange: &mut dyn FnMut(Option<&Value>) -> Value| {
        let progress = exchange(Some(&ask));
        assert_eq!(progress["params"], json!({"progressToken": id, "progress": 1}), "{front:?} {line}");
        let question = exchange(None);
        assert_eq!(question["method"], "roots/list", "{front:?} {line}");
        assert_eq!(
            exchange(Some(&result(question["id"].clone(), roots.clone()))),
            result(id.clone(), roots.clone())
        );
    };
    let finished = match front {
        None => {
            let mut process = dir.start(&line.split(' ').collect::<Vec<_>>());
            process.send(&initialize());
            assert_eq!(process.receive()["result"]["serverInfo"]["name"], "s", "{line}");
            process.send(&initialized());
            talk(&mut |message| {
                message.into_iter().for_each(|message| process.send(message));
                process.receive()
            });
            process.finish()
        }
        Some(transport) => {
            let listening = Listening::start(dir, line);
            let mut client = Client::open(transport, &listening.address).unwrap();
            talk(&mut |message| {
                message.into_iter().for_each(|message| client.send(message));
                client.receive()
            });
            drop(client);
            listening.stop()
        }
    };
    assert_eq!(finished.exits(0).stdout, "");
}

#[test]
fn each_pair_records_and_proxies_and_each_cassette_replays_on_every_front() {
    let dir = Dir::new();
    let upstream = Listening::start(&dir, "proxy -- peer chat");
    for (number, (front, back)) in
        ENDS.into_iter().flat_map(|front| ENDS.map(|back| (front, back))).enumerate()
    {
        let server =
            back.map_or("-- peer chat".into(), |back| format!("--url {}", back.url(&upstream.address)));
        converse(&dir, front, &format!("proxy {server}"), json!(1));
        converse(&dir, front, &format!("record {number}.jsonl {server}"), json!(1));
        for front in ENDS {
            converse(&dir, front, &format!("replay {number}.jsonl --strict"), json!("another id"));
        }
    }
    upstream.stop().exits(0);
}
