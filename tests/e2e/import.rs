//! `mcpreel import`: each format is written here, converted, and then replayed.

use crate::support::*;

/// A message, and whether the client sent it.
type Talk = Vec<(bool, Value)>;

fn call(id: u32, name: &str, arguments: Value, said: &str) -> Talk {
    vec![(true, request(id, "tools/call", tool(name, arguments))), (false, result(id, text(said)))]
}

fn handshake() -> Talk {
    vec![
        (true, request(0, "initialize", hello(json!({})))),
        (false, result(0, welcome(json!({})))),
        (true, initialized()),
    ]
}

fn stateless(mut talk: Talk) -> Talk {
    for (_, message) in talk.iter_mut().filter(|(is_client, _)| *is_client) {
        message["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    }
    talk
}

fn lines(entries: impl IntoIterator<Item = Value>) -> String {
    entries.into_iter().map(|entry| format!("{entry}\n")).collect()
}

const TIME: &str = "2026-03-04T05:06:07.089Z";

fn pypi(talk: &Talk, url: Option<&str>) -> String {
    let messages = talk.iter().zip(0..).map(|((is_client, message), at)| {
        let sender = if *is_client { "client" } else { "server" };
        json!({"seq": at, "t_offset_ms": at * 10, "sender": sender, "payload": message, "exchange": url.and(message.get("id"))})
    });
    let (messages, transport) = (Value::from_iter(messages), url.map_or("stdio", |_| "http"));
    format!(
        "{:#}",
        json!({"format_version": 3, "recorded_at": TIME, "transport": transport, "server_url": url, "messages": messages})
    )
}

fn npm_header(url: Option<&str>) -> Value {
    json!({"type": "header", "cassetteVersion": 2, "startedAt": TIME, "transport": url.map_or("stdio", |_| "http"), "url": url})
}

fn npm(talk: &Talk, url: Option<&str>) -> String {
    let entries = talk.iter().zip(0..).map(|((is_client, frame), t)| match (is_client, url) {
        (true, _) => json!({"type": "frame", "t": t, "dir": "c2s", "frame": frame}),
        (_, None) => json!({"type": "frame", "t": t, "dir": "s2c", "frame": frame}),
        _ => json!({"type": "chunks", "t": t, "dir": "s2c", "id": frame["id"], "chunks": [{"t": t, "frame": frame}]}),
    });
    lines([npm_header(url)].into_iter().chain(entries))
}

fn recorder_of(interactions: Vec<Value>, url: Option<&str>) -> String {
    let metadata = json!({"recorded_at": TIME, "server_url": url.unwrap_or("stdio:/server")});
    format!("{:#}", json!({"version": "1.0", "metadata": metadata, "interactions": interactions}))
}

fn recorder(talk: &Talk, url: Option<&str>) -> String {
    let mut all =
        vec![json!({"type": "lifecycle", "request": null, "http_method": "GET", "response_status": 405})];
    for (is_client, message) in talk {
        match is_client {
            true => all
                .push(json!({"request": message, "response": null, "response_status": 200, "latency_ms": 5})),
            false => all.last_mut().unwrap()["response"] = message.clone(),
        }
    }
    recorder_of(all, url)
}

fn rec(talk: &Talk, _: Option<&str>) -> String {
    lines(talk.iter().zip(0..).map(|((is_client, message), at)| {
        let dir = if *is_client { "client->server" } else { "server->client" };
        json!({"ts": 1_700_000_000.5 + f64::from(at), "dir": dir, "msg": message})
    }))
}

type Writer = fn(&Talk, Option<&str>) -> String;
const FORMATS: [(&str, Writer); 4] = [
    ("mcp-cassette (PyPI)", pypi),
    ("mcp-cassette (npm)", npm),
    ("mcp-recorder", recorder),
    ("mcp-rec", rec),
];

fn imported(content: String) -> (Dir, crate::support::Finished) {
    let dir = Dir::new();
    dir.write("old", content);
    let finished = dir.run(&["import", "old", "new.jsonl"]);
    (dir, finished)
}

fn events(dir: &Dir) -> Vec<Value> {
    dir.read("new.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What the cassette answers to these tool calls, after a handshake.
fn replayed(dir: &Dir, calls: &[(&str, Value)]) -> Vec<Value> {
    let mut replay = dir.start(&["replay", "new.jsonl"]);
    assert!(replay.ask("h", "initialize", hello(json!({})))["result"].is_object());
    let answers = calls.iter().zip(50..).map(|((name, arguments), id)| {
        replay.ask(id, "tools/call", tool(name, arguments.clone()))["result"]["content"][0]["text"].take()
    });
    let answers = answers.collect();
    replay.finish().exits(0);
    answers
}

#[test]
fn every_format_transport_and_era_replays() {
    let calls =
        [call(1, "add", json!({"n": 1}), "one"), call(2, "add", json!({"n": 1}), r#"a "b c" d\"#)].concat();
    for (name, write) in FORMATS {
        for url in [None, Some("http://127.0.0.1:9/mcp").filter(|_| name != "mcp-rec")] {
            for talk in [[handshake(), calls.clone()].concat(), stateless(calls.clone())] {
                let (dir, finished) = imported(write(&talk, url));
                let finished = finished.exits(0).prints(&format!("2 calls in 1 session from {name};"));
                assert_eq!(finished.stderr, "");
                let header = &events(&dir)[0];
                assert_eq!((header["url"].as_str(), header["transport"] == "http"), (url, url.is_some()));
                assert_eq!(
                    header["started"],
                    if name == "mcp-rec" { "2023-11-14T22:13:20.5Z" } else { TIME }
                );
                assert_eq!(
                    replayed(&dir, &[("add", json!({"n": 1})), ("add", json!({"n": 1}))]),
                    ["one", r#"a "b c" d\"#]
                );
            }
        }
    }
}

#[test]
fn secrets_are_hidden_even_before_what_gives_them_away() {
    let talk = [
        call(1, "note", json!({}), "use correct-horse-battery"),
        call(2, "login", json!({"password": "correct-horse-battery", "email": "a@example.com"}), "in"),
    ];
    for (_, write) in FORMATS {
        let (dir, finished) = imported(write(&[handshake(), talk.concat()].concat(), None));
        finished.exits(0);
        assert!(!dir.read("new.jsonl").contains("horse"));
        assert_eq!(
            replayed(&dir, &[("login", json!({"password": "dummy", "email": "a@example.com"}))]),
            ["in"]
        );
        dir.run(&["import", "old", "new.jsonl", "--overwrite", "--redact", "$..email"]).exits(0);
        assert!(!dir.read("new.jsonl").contains("example.com"));
        dir.run(&["import", "old", "new.jsonl", "--overwrite", "--no-redact"]).exits(0);
        assert!(dir.read("new.jsonl").contains("horse"));
    }
}

#[test]
fn the_marks_of_other_redactors_match_any_value() {
    let marked = json!({"password": "REDACTED", "api_key": "REDACTED", "to": "<EMAIL>_0123456789ab", "note": "[REDACTED:github:89abcdef]"});
    let tools = json!({"tools": [{"name": "login", "inputSchema": {"type": "object", "properties": {"password": "REDACTED"}}}]});
    let listing = vec![(true, request(9, "tools/list", json!({}))), (false, result(9, tools))];
    let (dir, finished) =
        imported(pypi(&[handshake(), listing, call(1, "login", marked, "in")].concat(), None));
    finished.exits(0);
    let cassette = dir.read("new.jsonl");
    assert!(!cassette.contains("89ab") && cassette.contains(r#""properties":{"password":{}}"#), "{cassette}");
    let live = json!({"password": "one", "api_key": "two", "to": "b@example.com", "note": "four"});
    assert_eq!(replayed(&dir, &[("login", live)]), ["in"]);
}

#[test]
fn sessions_without_a_marker_are_told_apart() {
    let probe = vec![
        (true, request(0, "server/discover", json!({}))),
        (false, json!({"id": 0, "error": {"code": -32601}})),
    ];
    let killed = call(2, "slow", json!({}), "")[..1].to_vec();
    let [first, second, third] = ["a", "b", "c"].map(|said| call(1, "read", json!({}), said));
    let talk = [probe, handshake(), first, killed, handshake(), second, stateless(third)].concat();
    let (dir, finished) = imported(rec(&talk, None));
    finished
        .exits(0)
        .prints("4 calls in 3 sessions")
        .says("no answer to 1 call, starting with tools/call slow");
    let events = events(&dir);
    let second = events.iter().rposition(|event| event["client"]["method"] == "initialize").unwrap();
    assert_eq!(
        (&events[second - 1]["started"], &events[second]["ms"]),
        (&json!("2023-11-14T22:13:28.5Z"), &json!(0.0))
    );
    assert_eq!(replayed(&dir, &vec![("read", json!({})); 3]), ["a", "b", "c"]);
}

#[test]
fn a_stream_is_put_back_around_the_reply_that_it_waited_for() {
    let (question, reply) = (request("q", "roots/list", json!({})), result("q", json!({"roots": []})));
    let chunks = json!([{"t": 5, "frame": question}, {"t": 5, "frame": result(1, text("done"))}]);
    let (dir, finished) = imported(lines([
        npm_header(Some("http://127.0.0.1:9/mcp")),
        json!({"type": "frame", "t": 1, "dir": "c2s", "frame": request(1, "tools/call", tool("scan", json!({})))}),
        json!({"type": "frame", "t": 5, "dir": "c2s", "frame": reply}),
        json!({"type": "chunks", "t": 2, "dir": "s2c", "id": 1, "chunks": chunks}),
    ]));
    finished.exits(0);
    let events = events(&dir);
    assert_eq!((&events[2]["server"], &events[3]["client"]), (&question, &reply));
    let mut replay = dir.start(&["replay", "new.jsonl"]);
    let asked = replay.ask(7, "tools/call", tool("scan", json!({})));
    replay.send(&result(asked["id"].clone(), json!({"roots": []})));
    assert_eq!(replay.receive(), result(7, text("done")));
}

#[test]
fn a_refusal_by_http_keeps_its_status_and_body() {
    let asked = request(1, "tools/call", tool("read", json!({})));
    let refused = json!({"request": asked, "response": {"error": "invalid_token"}, "response_status": 401});
    let (dir, finished) = imported(recorder_of(vec![refused], Some("http://127.0.0.1:9/mcp")));
    finished.exits(0);
    let answer = &events(&dir)[2];
    assert_eq!(answer["http"], json!({"status": 401, "body": r#"{"error":"invalid_token"}"#}));
    assert_eq!((&answer["server"]["id"], &answer["server"]["error"]["code"]), (&json!(1), &json!(-32000)));
}

#[test]
fn digits_and_stray_lines_survive_and_a_torn_end_is_reported() {
    let noise = vec![(false, json!({"_raw": "starting up", "_unparsed": true}))];
    let content = rec(&[noise, call(1, "read", json!({"n": 0}), "a")].concat(), None);
    let (dir, finished) =
        imported(content.replace(r#""n":0"#, r#""n":123456789012345678901234567890"#) + r#"{"ts": 17"#);
    finished.exits(0).says("line 4 is left out");
    assert_eq!(events(&dir)[1]["server_text"], "starting up");
    assert!(dir.read("new.jsonl").contains(":123456789012345678901234567890}"));
}

#[test]
fn a_bad_file_is_refused_and_nothing_is_written() {
    let talk = call(1, "read", json!({}), "a");
    let cases = [
        ("hello".to_owned(), "mcp-recorder         one JSON document"),
        (String::new(), "The formats are"),
        (r#"{"log": {"entries": []}}"#.to_owned(), "The formats are"),
        (r#"{"mcpreel":1}"#.to_owned(), "needs no import"),
        (pypi(&talk, None)[..150].to_owned(), "damaged JSON"),
        (pypi(&talk, None).replace("\"format_version\": 3", "\"format_version\": 4"), "reads up to 3"),
        (pypi(&talk, None).replace("\"client\"", "\"user\""), "line 10: `sender` must be"),
        (rec(&talk, None) + "oops\n", "line 3: this is not JSON"),
        (npm(&talk, None).replace("\"frame\":", "\"other\":"), "line 2: this entry lacks `frame`"),
        (rec(&handshake(), None), "holds no call"),
    ];
    for (content, why) in cases {
        let (dir, finished) = imported(content);
        finished.exits(2).says(why);
        assert_eq!(std::fs::read_dir(dir.path(".")).unwrap().count(), 1, "{why}");
    }
    let dir = Dir::new();
    dir.run(&["import", "absent", "new.jsonl"]).exits(2).says("cannot read absent");
    std::fs::File::create(dir.path("huge")).unwrap().set_len(2 << 30).unwrap();
    dir.run(&["import", "huge", "new.jsonl"]).exits(2).says("1 GiB");
}

#[test]
fn a_cassette_is_replaced_only_on_request_and_only_by_a_good_import() {
    let (dir, _) = imported(rec(&call(1, "read", json!({}), "a"), None));
    let before = dir.read("new.jsonl");
    dir.run(&["import", "old", "new.jsonl"]).exits(2).says("--overwrite");
    dir.write("old", rec(&handshake(), None));
    dir.run(&["import", "old", "new.jsonl", "--overwrite"]).exits(2);
    assert_eq!(dir.read("new.jsonl"), before);
    dir.write("old", rec(&call(1, "write", json!({}), "b"), None));
    dir.run(&["import", "old", "new.jsonl", "--overwrite"]).exits(0).prints("dropped 1 call");
}

#[test]
fn the_cassette_is_neither_the_source_nor_a_folder() {
    let (dir, source) = (Dir::new(), rec(&call(1, "read", json!({}), "a"), None));
    dir.write("in/old", &source);
    let import = |cassette| dir.run(&["import", "in/old", cassette, "--overwrite"]).exits(2);
    for same in ["in/old", "./in/../in/old"] {
        import(same).says("is the file to import");
    }
    for folder in ["in", "absent/"] {
        import(folder).says("is a folder").says("old.jsonl");
    }
    assert_eq!(dir.read("in/old"), source);
}

#[test]
fn a_counter_that_another_tool_hid_becomes_a_number_or_is_named() {
    let counters = json!({"maxTokens": "REDACTED", "total_tokens": "REDACTED"});
    let (dir, finished) = imported(pypi(&[handshake(), call(1, "ask", counters, "in")].concat(), None));
    finished.exits(0).says("`total_tokens`, which is no secret; put it back on line 5");
    assert!(dir.read("new.jsonl").lines().nth(4).unwrap().contains(r#""maxTokens":4096,"total_tokens":"{{"#));
}
