//! The recorder stands in for the server as a process too.

use rustix::process::{Pid, Signal, test_kill_process};

use super::*;

/// Its grandchild prints its id on stderr, and heeds neither the end of its input nor SIGTERM.
const WRAPPER: &str = r#"sh -c 'trap "" TERM; echo "$$ is ready" >&2; exec sleep 100' & "#;

fn stubborn_tree(then: &str) -> (Dir, Process, Pid) {
    let dir = Dir::new();
    dir.write("server.sh", format!("{WRAPPER}{then}"));
    let mut recorder = dir.start(&words("record c.jsonl -- sh server.sh"));
    let id = recorder.hear("is ready").split(' ').next().unwrap().parse().unwrap();
    (dir, recorder, Pid::from_raw(id).unwrap())
}

#[test]
fn sigterm_ends_the_whole_tree() {
    let (_dir, recorder, grandchild) = stubborn_tree("trap '' TERM; wait");
    recorder.signal(Signal::TERM);
    recorder.wait();
    assert!(test_kill_process(grandchild).is_err());
}

#[test]
fn a_server_that_ends_leaves_no_process_behind() {
    let (_dir, recorder, grandchild) = stubborn_tree("cat");
    recorder.finish().exits(0);
    assert!(test_kill_process(grandchild).is_err());
}

#[test]
fn a_signal_while_stdin_is_open_leaves_a_complete_cassette() {
    for (signal, number) in [(Signal::TERM, 15), (Signal::HUP, 1)] {
        let dir = folder();
        let mut recorder = dir.start(&words("record c.jsonl -- sh echo.sh"));
        let answer = recorder.ask(1, "tools/call", tool("a", json!({})));
        recorder.signal(signal);
        let code = recorder.wait().code;
        // The server gets the end of its input too, and may heed that first.
        let end = dir.events("c.jsonl", "end");
        assert!(
            (code == Some(0) && end == [json!({"exit": 0})])
                || (code == Some(128 + number) && end == [json!({"signal": number})]),
            "{code:?} {end:?}"
        );
        assert_eq!(dir.pipe(&words("replay c.jsonl"), calls("a")).exits(0).messages(), [answer]);
    }
}

#[test]
fn other_signals_are_for_the_server() {
    let dir = Dir::new();
    dir.write("server.sh", "trap 'exit 7' USR1; echo ready >&2; sleep 100 & wait");
    let mut recorder = dir.start(&words("proxy -- sh server.sh"));
    recorder.hear("ready");
    recorder.signal(Signal::USR1);
    recorder.wait().exits(7);
}

#[test]
fn a_replay_that_is_signalled_still_gives_its_verdict() {
    let dir = recorded(calls("a"));
    let mut player = dir.start(&words("replay c.jsonl --report r.json"));
    player.ask(1, "tools/call", tool("b", json!({})));
    player.signal(Signal::TERM);
    player.wait().exits(1);
    assert_eq!(dir.json("r.json")["ok"], false);
}

#[test]
fn requests_piped_in_at_once_are_all_answered() {
    let (dir, input) = (folder(), calls(&"a ".repeat(50)));
    let commands = [
        "record c.jsonl -- sh echo.sh",
        "proxy -- sh echo.sh",
        "replay c.jsonl",
        "replay c.jsonl --pace 0.1",
        "proxy --fault delay=20ms -- sh echo.sh",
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
    dir.write("server.sh", "read -r line; printf 'one\\ntwo' >&2; exit 3");
    let mut recorder = dir.start(&words("record c.jsonl -- sh server.sh"));
    recorder.write(calls("crash"));
    assert_eq!(recorder.wait().exits(3).stderr, "one\ntwo");
    assert_eq!(dir.events("c.jsonl", "stderr"), ["one", "two"]);
    assert_eq!(dir.events("c.jsonl", "end"), [json!({"exit": 3, "died": true})]);
}

#[test]
fn replay_dies_as_the_server_did() {
    for (death, code) in [("exit 3", 3), ("kill -KILL $$", 137)] {
        let dir = Dir::new();
        dir.write("server.sh", format!("read -r line; {death}"));
        for command in ["record c.jsonl -- sh server.sh", "replay c.jsonl"] {
            let mut process = dir.start(&words(command));
            process.write(calls("crash"));
            assert_eq!(process.wait().exits(code).stdout, "");
        }
    }
}

#[test]
fn a_killed_recorder_leaves_every_answer_that_the_client_had() {
    let (dir, tools) = (folder(), (0..300).map(|number| format!("t{number} ")).collect::<Vec<_>>());
    let mut recorder = dir.start(&words("record c.jsonl -- sh echo.sh"));
    recorder.write(calls(&tools.concat()));
    let mut received: Vec<_> = (0..20).map(|_| recorder.receive()).collect();
    recorder.signal(Signal::KILL);
    received.extend(recorder.wait().messages());
    let replayed = dir.pipe(&words("replay c.jsonl"), calls(&tools[..received.len()].concat()));
    assert_eq!(replayed.exits(0).messages(), received);
}
