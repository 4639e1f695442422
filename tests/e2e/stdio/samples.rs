//! Files of format 1 load, replay and verify in every release.

use super::*;

fn sample(name: &str) -> String {
    format!("{}/cassettes/samples/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_cassette_with_every_event_replays() {
    let (dir, cassette) = (Dir::new(), sample("every-event.jsonl"));
    dir.run(&["show", &cassette]).exits(0).prints("signal 15");
    let mut client = dir.start(&["replay", &cassette, "--report", "r.json"]);
    let said = |answer: Value| answer["result"]["content"][0]["text"].as_str().unwrap().to_owned();

    let opened =
        client.ask(0, "initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {"roots": {}}}));
    assert_eq!(opened["result"]["serverInfo"]["name"], "notes");
    let login = said(client.ask(1, "tools/call", tool("login", json!({"password": "dummy"}))));
    assert_eq!(client.ask(2, "tools/call", tool("find", login.parse().unwrap()))["method"], "roots/list");
    client.send(&json!({"jsonrpc": "2.0", "id": 0, "result": {"roots": [{"uri": "file:///notes"}]}}));
    assert_eq!(said(client.receive()), "/notes/é.md says {{var:x}}");
    assert_eq!(client.ask(3, "prompts/list", json!({}))["result"], json!({"prompts": []}));
    assert_eq!(client.ask(4, "resources/list", json!({}))["result"], json!({"resources": []}));
    let counted = client.ask(5, "tools/call", tool("count", json!({})));
    assert_eq!(
        counted["result"],
        json!({"content": [], "structuredContent": {"count": 9007199254740993u64}})
    );

    client.write(calls("crash"));
    assert_eq!(client.wait().exits(3).stderr, "");
    assert_eq!((&dir.json("r.json")["ok"], &dir.json("r.json")["unused"]), (&json!(true), &json!([])));
}

#[test]
fn the_signed_file_verifies_and_replays() {
    let (dir, signed, key) = (Dir::new(), sample("signed.jsonl"), sample("signed.pub"));
    let head = "dc8761076842ebf8d1b63afab5f4971565eb4dd989813478963155eeef074f35";
    dir.run(&["audit", "verify", &signed, "--key", &key]).exits(0).prints(head);
    let input = lines(&opening()) + &lines(&[call(1, "enqueue", json!({"title": "Resize photos"}))]);
    dir.pipe(&["replay", &signed, "--strict"], input).exits(0).prints("task-1");

    dir.write("edited.jsonl", std::fs::read_to_string(&signed).unwrap().replace("queued", "failed"));
    dir.run(&["audit", "verify", "edited.jsonl", "--key", &key]).exits(1);
}

#[test]
fn the_cassette_with_a_late_secret_is_tidied_and_replays() {
    let dir = Dir::new();
    dir.write("out/c.jsonl", std::fs::read(sample("late-secret.jsonl")).unwrap());
    dir.run(&words("tidy out/c.jsonl")).exits(0).prints("redacted 1 line");
    dir.assert_nowhere_in("out", "Zq9xW7vK");
    let input =
        lines(&[call(1, "note", json!({"text": "it is x"})), call(2, "login", json!({"password": "x"}))]);
    dir.pipe(&words("replay out/c.jsonl --strict"), input)
        .exits(0)
        .prints(r#"{"mean":NaN}"#)
        .prints("YWRhOng=");
}

#[test]
fn the_cassette_with_shared_secrets_plays_its_sessions_in_order() {
    let now = |id| call(id, "now", json!({"token": "dummy"}));
    let played =
        Dir::new().pipe(&["replay", &sample("shared-secrets.jsonl"), "--strict"], lines(&[now(1), now(2)]));
    assert_eq!(played.exits(0).messages(), [result(1, text("12:00")), result(2, text("12:01"))]);
}

#[test]
fn the_cassette_of_a_test_replays_by_itself() {
    let played = Dir::new().pipe(&["replay", &sample("of-a-test.jsonl"), "--strict"], calls("count"));
    assert_eq!(played.exits(0).messages()[0]["result"], text("0"));
}

#[test]
fn the_rotated_trail_verifies_and_reads() {
    let (dir, trail) = (Dir::new(), sample("trail"));
    dir.run(&["audit", "verify", &trail, "--key", &sample("trail/key.pub")])
        .exits(0)
        .prints("segment 1 was removed");
    dir.run(&["show", &trail, "--caller", "bob"])
        .exits(0)
        .prints("by bob from 127.0.0.1 (team=billing)")
        .prints("Resize photos");
}
