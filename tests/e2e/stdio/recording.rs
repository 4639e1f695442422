//! Appending to a cassette, sharing it and replacing it.

use super::*;

#[test]
fn a_session_with_the_demo_server_replays_byte_for_byte() {
    let dir = Dir::new();
    let converse = |command: &str| {
        let mut client = dir.start(&words(command));
        let [initialize, initialized] = opening();
        client.send(&initialize);
        let mut heard = vec![client.line().unwrap()];
        client.send(&initialized);
        let mut complete = call(4, "complete", json!({"task_id": "task-1"}));
        complete["params"]["_meta"] = json!({"progressToken": "p"});
        let script = [
            (request(1, "tools/list", json!({})), 1),
            (call(2, "enqueue", json!({"title": "é日🦀"})), 1),
            (call(3, "claim", json!({"task_id": "task-1", "worker": "w"})), 1),
            (complete, 4),
        ];
        for (request, lines) in script {
            client.send(&request);
            heard.extend((0..lines).map(|_| client.line().unwrap()));
        }
        assert_eq!(client.finish().exits(0).stderr, "");
        String::from_utf8(heard.concat()).unwrap()
    };
    let direct = converse("demo --serve");
    assert_eq!(converse("record c.jsonl -- MCPREEL demo --serve"), direct);
    assert_eq!(converse("replay c.jsonl --strict"), direct);
    assert_eq!(dir.events("c.jsonl", "command"), [json!([MCPREEL, "demo", "--serve"])]);
}

#[test]
fn the_older_answer_plays_first_unless_a_session_is_picked() {
    let dir = recorded(calls("a"));
    dir.pipe(&words("record c.jsonl -- peer echo"), calls("b a")).exits(0).says("appending to c.jsonl");
    let counts = |flags: &str, tools: &str| {
        each(&dir.pipe(&words(&format!("replay c.jsonl {flags}")), calls(tools)).messages(), "/result/n")
    };
    let sessions = dir.events("c.jsonl", "session");
    assert_eq!(counts("", "a a b"), json!([1, 2, 1]));
    assert_eq!(counts("--session 2", "a"), json!([2]));
    assert_eq!(counts(&format!("--session {}", sessions[0].as_str().unwrap()), "a b"), json!([1, null]));
}

#[test]
fn several_recorders_share_a_file() {
    let dir = folder();
    let input = |recorder: usize| {
        let arguments = |number| json!({"recorder": recorder, "number": number, "padding": "x".repeat(5000)});
        lines(&(0..10).map(|number| call(number, "a", arguments(number))).collect::<Vec<_>>())
    };
    let mut recorders: Vec<_> = (0..4).map(|_| dir.start(&words("record c.jsonl -- peer echo"))).collect();
    recorders.iter_mut().enumerate().for_each(|(number, recorder)| recorder.write(input(number)));
    let live: String = recorders.into_iter().map(|recorder| recorder.finish().exits(0).stdout).collect();
    let replayed =
        dir.pipe(&words("replay c.jsonl --strict"), (0..4).map(input).collect::<String>()).exits(0);
    assert!(replayed.stdout == live && replayed.stderr.is_empty(), "{}", replayed.stderr);
    assert_eq!(dir.events("c.jsonl", "end").len(), 4);
}

#[test]
fn overwrite_replaces_at_the_end_and_lists_what_it_drops() {
    let dir = recorded(calls("kept lost"));
    let old = dir.read("c.jsonl");
    let mut recorder = dir.start(&words("record c.jsonl --overwrite -- peer echo"));
    recorder.ask(1, "tools/call", tool("kept", json!({})));
    assert_eq!(dir.read("c.jsonl"), old);
    recorder.finish().exits(0).says("dropped 1 call:\n  tools/call lost");
    assert_eq!(each(&dir.events("c.jsonl", "client"), "/params/name"), json!(["kept"]));
    assert_eq!(staging_files(&dir), [""; 0]);
}

#[test]
fn a_failed_recording_never_replaces_a_good_one() {
    let dir = recorded(calls("a"));
    let old = dir.read("c.jsonl");
    let overwrite = |server: &str, input: &str| {
        let ended = dir.pipe(&words(&format!("record c.jsonl --overwrite -- {server}")), input);
        assert_eq!(dir.read("c.jsonl"), old, "{server}");
        ended
    };
    overwrite("no-such-server", &calls("b")).exits(2).says("no-such-server");
    overwrite("peer echo", &lines(&opening())).exits(0).says("holds no call");
    assert_eq!(staging_files(&dir), [""; 0]);

    dir.write("late.steps", "echo; exit 5");
    overwrite("peer late.steps", &calls("b")).exits(5).says(&staging_files(&dir)[0]);
    dir.pipe(&["replay", &staging_files(&dir)[0]], calls("b")).exits(0);
    overwrite("peer false", &calls("b")).exits(1).says("c.jsonl is unchanged");
}

#[test]
fn a_server_that_dies_at_once_is_named() {
    let dir = recorded(calls("a"));
    dir.start(&words("record c.jsonl --overwrite -- peer false"))
        .wait()
        .exits(1)
        .says("`peer` exited with status 1");
}

#[test]
fn a_server_that_leaves_without_answering_replaces_nothing() {
    let dir = recorded(calls("a"));
    let old = dir.read("c.jsonl");
    dir.pipe(&words("record c.jsonl --overwrite -- peer read"), calls("b"))
        .exits(0)
        .says("holds no call that was answered");
    assert_eq!(dir.read("c.jsonl"), old);
}

#[test]
fn a_server_that_exits_with_0_during_a_call_replaces_no_answer() {
    let dir = Dir::new();
    dir.pipe(&words("record c.jsonl -- peer payments"), calls("a b")).exits(0);
    let good = dir.read("c.jsonl");
    dir.write("half.steps", format!("read; say '{}'; read", result(1, json!({}))));
    let mut recorder = dir.start(&words("record c.jsonl --overwrite -- peer half.steps"));
    recorder.write(calls("a b"));
    recorder.wait().exits(2).says("has an answer to tools/call b").says("what was recorded is in");
    assert_eq!(dir.read("c.jsonl"), good);
}
