//! `--verbose` and `MCPREEL_LOG`.

use super::project::*;
use crate::support::*;

#[test]
fn verbose_tells_what_was_intercepted_and_which_recording_was_played() {
    let project = Project::of_two();
    let script = "call read srv a; srv --api-key Zq9xW7vK2p";
    project.test(&[], script).exits(0).omits("stand-in");
    let told = project.test(&["--verbose"], script).exits(0).omits("Zq9xW7vK2p");
    told.says(&native("a: is replayed: the mode is once, and tapes/a.jsonl has calls"))
        .says("a: a stand-in has been started with its command")
        .says(&(native("tapes/a.jsonl") + ": plays tools/call read (line 2)"))
        .says("is no configured server, and goes to the real program");
}

#[test]
fn a_process_that_a_client_starts_logs_to_a_file() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text("x"))]);
    let mut player = Process::start(dir.command(&["replay", "c.jsonl"]).env("MCPREEL_LOG", "my.log"));
    player.ask(1, "tools/call", tool("a", json!({})));
    assert_eq!(player.finish().exits(0).stderr, "");
    assert!(dir.read("my.log").contains("c.jsonl: plays tools/call a"), "{}", dir.read("my.log"));
    Process::start(dir.command(&["replay", "c.jsonl"]).env("MCPREEL_LOG", "warn")).finish().exits(0);
    assert_eq!(dir.list(""), ["c.jsonl", "my.log"]);
    let slip = Process::start(dir.command(&["replay", "c.jsonl"]).env("MCPREEL_LOG", "c.jsonl"));
    slip.finish().exits(2).says("c.jsonl is a cassette");
}
