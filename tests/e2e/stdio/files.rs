//! A cassette that is removed, replaced or left behind while it is in use.

use std::fs;

use super::*;

/// Puts another file in the place of `c.jsonl`.
fn replace(dir: &Dir, content: &str) {
    dir.write("other", content);
    fs::rename(dir.path("other"), dir.path("c.jsonl")).unwrap();
}

#[test]
fn a_session_follows_its_cassette_to_whatever_file_takes_its_path() {
    let changes: [fn(&Dir); 5] = [
        |dir| fs::remove_file(dir.path("c.jsonl")).unwrap(),
        |dir| fs::rename(dir.path("c.jsonl"), dir.path("old.jsonl")).unwrap(),
        |dir| {
            let copy = dir.read("c.jsonl");
            fs::remove_file(dir.path("c.jsonl")).unwrap();
            replace(dir, &copy);
        },
        |dir| replace(dir, dir.read("c.jsonl").split_inclusive('\n').next().unwrap()),
        |dir| replace(dir, "{\"mcpreel\":1}\n"),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let dir = folder();
        let mut client = dir.start(&words("record c.jsonl -- peer echo"));
        client.ask(1, "tools/call", tool("a", json!({})));
        change(&dir);
        client.ask(2, "tools/call", tool("b", json!({})));
        client.finish().exits(0).says("c.jsonl was removed or replaced");
        let replayed = dir.pipe(&words("replay c.jsonl --strict"), calls("a b")).exits(0);
        assert_eq!(each(&replayed.messages(), "/result/n"), json!([1, 2]), "change {number}");
    }
}

#[test]
fn a_recorder_whose_audit_file_is_replaced_stops() {
    let dir = folder();
    let mut client = dir.start(&words("record c.jsonl --audit -- peer echo"));
    client.ask(1, "tools/call", tool("a", json!({})));
    replace(&dir, &dir.read("c.jsonl"));
    client.send(&call(2, "b", json!({})));
    client.finish().exits(2).says("c.jsonl was removed or replaced").omits("\"n\":2");
}

#[test]
fn a_cassette_that_is_overwritten_in_replay_gives_none_of_its_new_answers() {
    let dir = recorded(calls("a b c"));
    let mut client = dir.start(&words("replay c.jsonl"));
    client.ask(1, "tools/call", tool("a", json!({})));
    dir.write("c.jsonl", dir.read("c.jsonl").replace("\"n\":3", "\"n\":9"));
    client.send(&call(2, "c", json!({})));
    client.finish().exits(2).says("was changed while it was being replayed").omits("\"n\":9");
}

/// A folder in which a recorder was killed after one answer.
fn killed(mode: &str) -> Dir {
    let dir = folder();
    let mut client = dir.start(&words(&format!("replay c.jsonl --record {mode} -- peer echo")));
    client.ask(1, "tools/call", tool("a", json!({})));
    client.child.kill().unwrap();
    client.child.wait().unwrap();
    dir
}

#[test]
fn what_a_killed_recorder_left_becomes_the_cassette_at_the_next_start() {
    let dir = killed("once");
    dir.pipe(&words("replay c.jsonl -- peer false"), calls("a"))
        .exits(0)
        .prints("\"n\":1")
        .says("killed recorder");
    assert_eq!(staging_files(&dir), [""; 0]);
}

#[cfg(unix)]
#[test]
fn where_nothing_may_be_written_the_way_to_keep_it_is_told() {
    let dir = killed("once");
    let refused = dir.pipe(&words("replay c.jsonl --record none"), calls("a")).exits(2);
    dir.shell(&refused.advice("mv"), "").exits(0);
    dir.pipe(&words("replay c.jsonl --strict"), calls("a")).exits(0);
}

#[test]
fn the_recording_of_a_recorder_that_still_runs_is_left_to_it() {
    let dir = folder();
    let mut first = dir.start(&words("replay c.jsonl -- peer echo"));
    first.ask(1, "tools/call", tool("a", json!({})));
    dir.pipe(&words("replay c.jsonl -- peer echo"), calls("b")).exits(0);
    first.finish().exits(0).says("c.jsonl was replaced");
}

#[test]
fn a_cassette_may_have_the_longest_name() {
    let (dir, name) = (folder(), "é".repeat(124) + ".jsonl");
    dir.pipe(&["replay", &name, "--", "peer", "echo"], calls("a")).exits(0);
    dir.pipe(&["replay", &name, "--strict"], calls("a")).exits(0);
}

#[test]
fn sessions_that_were_started_as_this_one_is_come_first() {
    let dir = folder();
    for (variant, tools) in [(1, "a b"), (2, "x a")] {
        dir.pipe(&words(&format!("record c.jsonl -- peer echo --variant {variant}")), calls(tools)).exits(0);
    }
    let replayed =
        dir.pipe(&words("replay c.jsonl -- peer echo --variant 2"), calls("a b a")).exits(1).messages();
    assert_eq!(each(&replayed, "/result/n"), json!([2, 2, null]));
}

#[test]
fn check_goes_on_past_a_file_that_it_cannot_read() {
    let dir = Dir::new();
    dir.write("cassettes/a.jsonl", "");
    fs::copy("tests/cassettes/queue.jsonl", dir.path("cassettes/b.jsonl")).unwrap();
    dir.run(&["check", "cassettes"]).exits(2).says("a.jsonl is empty").prints("b.jsonl");
}
