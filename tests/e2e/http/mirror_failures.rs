//! HTTP in front of HTTP, where the server or the client does something unusual.

use super::{mirror::*, *};

#[test]
fn a_recording_with_an_answer_that_broke_off_replaces_nothing() {
    let json = [("content-type", "application/json"), ("content-length", "100")];
    for (head, start) in [(&json[..], "{"), (&[("content-type", "text/event-stream")], ": working\n\n")] {
        let (dir, mock) = (Dir::new(), wire::Mock::start());
        dir.cassette("c.jsonl", &[("tools/call", tool("b", json!({})), text("good"))]);
        let good = dir.read("c.jsonl");
        let proxy = Listening::start(&dir, &format!("record c.jsonl --overwrite --url {}", mock.url()));
        let scene = Scene { dir, mock, proxy }.open();
        scene.post(&[SESSION], &call(1, "a"), |call| call.answer(&[], text(1)));
        let (mut reply, ()) =
            scene.post(&[SESSION], &call(2, "b"), |call| call.begin(200, head).write(start));
        while reply.chunk().is_ok_and(|chunk| chunk.is_some()) {}
        scene.proxy.stop().exits(2).says("c.jsonl is unchanged");
        assert_eq!(scene.dir.read("c.jsonl"), good);
    }
}

#[test]
fn under_a_fault_a_response_without_an_answer_keeps_nobody_waiting() {
    let mut scene = Scene::new("--fault delay=1ms").open();
    let body = call(1, "a").to_string();
    let sent = wire::begin(&scene.proxy.address, "POST", "/mcp", &[SESSION], body.as_bytes()).unwrap();
    drop(scene.mock.next().begin_stream());
    scene.proxy.process.hear("no answer to tools/call a");
    assert_eq!(Reply::read(sent).unwrap().data().unwrap(), None);
}

#[test]
fn the_requests_of_a_batch_are_calls() {
    let scene = Scene::new("").open();
    let answers = json!([result(1, text(1)), result(2, text(2))]).to_string();
    scene.post(&[SESSION], &json!([call(1, "a"), call(2, "b")]), |call| call.reply(200, &[], answers));
    let calls = scene.proxy.get("/_mcpreel/calls", &[]).message()["calls"].take();
    assert_eq!(
        Vec::from_iter(calls.as_array().unwrap().iter().flat_map(|it| it["tool"].as_str())),
        ["a", "b"]
    );
}

#[test]
fn every_challenge_is_replayed() {
    let scene = Scene::new("");
    let challenges = [("www-authenticate", "Bearer realm=\"a\""), ("www-authenticate", "Basic realm=\"b\"")];
    scene.post(&[], &initialize(), |call| call.reply(401, &challenges, ""));
    let dir = scene.finish();
    let reply = Listening::start(&dir, "replay c.jsonl").post("/mcp", &[], &initialize());
    assert_eq!(reply.header("www-authenticate"), Some("Bearer realm=\"a\", Basic realm=\"b\""));
}
