//! The recorder stands in for the server as a process too.

use super::*;

#[test]
fn a_replay_that_is_signalled_still_gives_its_verdict() {
    let dir = recorded(calls("a"));
    let mut player = dir.start(&words("replay c.jsonl --report r.json"));
    player.ask(1, "tools/call", tool("b", json!({})));
    player.terminate();
    player.wait().exits(1);
    assert_eq!(dir.json("r.json")["ok"], false);
}

#[test]
fn requests_piped_in_at_once_are_all_answered() {
    let (dir, input) = (folder(), calls(&"a ".repeat(50)));
    let commands = [
        "record c.jsonl -- peer echo",
        "proxy -- peer echo",
        "replay c.jsonl",
        "replay c.jsonl --pace 0.1",
        "proxy --fault delay=20ms -- peer echo",
    ];
    for command in commands {
        let mut answers = dir.pipe(&words(command), &input).exits(0).messages();
        answers.sort_by_key(|answer| answer["id"].as_u64());
        assert_eq!(each(&answers, "/result/n"), (1..=50).collect::<Value>(), "{command}");
    }
}

#[test]
fn stderr_and_the_status_are_passed_on_and_stored() {
    let dir = Dir::new();
    dir.write("log", "one\ntwo");
    dir.write("server.steps", "read; send-to-stderr log; exit 3");
    let mut recorder = dir.start(&words("record c.jsonl -- peer server.steps"));
    recorder.write(calls("crash"));
    assert_eq!(recorder.wait().exits(3).stderr, "one\ntwo");
    assert_eq!(dir.events("c.jsonl", "stderr"), ["one", "two"]);
    assert_eq!(dir.events("c.jsonl", "end"), [json!({"exit": 3, "died": true})]);
}

#[test]
fn replay_dies_as_the_server_did() {
    let deaths = [
        ("exit 3", 3),
        #[cfg(unix)]
        ("sh -c 'kill -KILL $PPID'", 137),
    ];
    for (death, code) in deaths {
        let dir = Dir::new();
        dir.write("server.steps", format!("read; {death}"));
        for command in ["record c.jsonl -- peer server.steps", "replay c.jsonl"] {
            let mut process = dir.start(&words(command));
            process.write(calls("crash"));
            assert_eq!(process.wait().exits(code).stdout, "");
        }
    }
}

#[test]
fn a_killed_recorder_leaves_every_answer_that_the_client_had() {
    let (dir, tools) = (folder(), (0..300).map(|number| format!("t{number} ")).collect::<Vec<_>>());
    let mut recorder = dir.start(&words("record c.jsonl -- peer echo"));
    recorder.write(calls(&tools.concat()));
    let mut received: Vec<_> = (0..20).map(|_| recorder.receive()).collect();
    recorder.child.kill().unwrap();
    received.extend(recorder.wait().messages());
    let replayed = dir.pipe(&words("replay c.jsonl"), calls(&tools[..received.len()].concat()));
    assert_eq!(replayed.exits(0).messages(), received);
}
