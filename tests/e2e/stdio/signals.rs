//! Signals and process groups, which only Unix has.
#![cfg(unix)]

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
        let mut recorder = dir.start(&words("record c.jsonl -- peer echo"));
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
