use std::{fs, io::Write};

use super::{Tape, busy};
use crate::support::{Dir, Process, json, request, text};

#[test]
fn a_transcript_pairs_answers_with_calls() {
    let dir = Dir::new();
    dir.write("c.jsonl", busy());
    let expected = r#"c, session s1, 2026-03-04 UTC
  10:00:00.000 · start  stdio: srv
  10:00:00.001 → #1 tools/call slow  {"n":1}
  10:00:00.002 → #2 tools/call quick
  10:00:00.004 ← #2 ok in 2.50 ms  done at once
  10:00:00.005 ! stderr  warming up
  10:00:00.006 ← not JSON  booting
  10:00:01.501 ← #1 error in 1.50 s (tools/call slow)  -32603 broke
  10:00:01.502 ! fault  delay=1s at tools/call slow
  10:00:01.600 → #3 tools/call dropped
  10:00:01.601 → #4 tools/call lost
  10:00:01.700 → notifications/cancelled  {"requestId":3}
  10:00:01.800 ← #3 cancelled (tools/call dropped)
  10:00:01.800 ← #4 unanswered (tools/call lost)
  10:00:01.800 · end  the server went away, exit status 3
"#;
    assert_eq!(dir.run(&["show", "c.jsonl"]).exits(0).stdout, expected);
}

#[test]
fn ids_are_paired_by_direction_and_inside_batches() {
    let dir = Dir::new();
    let tape = Tape::default()
        .start("s1", 0)
        .event(1.0, "client", json!([request(1, "a/a", json!({})), request("1", "b/b", json!({}))]))
        .event(2.0, "server", request(1, "roots/list", json!({})))
        .event(4.0, "client", json!({"id": 1, "result": {"roots": []}}))
        .event(9.0, "server", json!([{"id": 1, "result": {}}, {"id": "1", "result": {}}]));
    dir.write("c.jsonl", tape);
    dir.run(&["show", "c.jsonl"])
        .prints("← #1 roots/list\n  10:00:00.004 → #1 ok in 2.00 ms  {\"roots\":[]}")
        .prints("← #1 ok in 8.00 ms (a/a)")
        .prints("← #\"1\" ok in 8.00 ms (b/b)");
}

#[test]
fn filters_choose_tools_methods_sessions_and_errors() {
    let dir = Dir::new();
    dir.write("c.jsonl", busy().start("s2", 9).call(1.0, 1.0, "quick", "again"));
    let lines =
        |args: &[&str]| dir.run(&[&["show", "c.jsonl"], args].concat()).exits(0).stdout.lines().count();
    assert_eq!(lines(&["--tool", "quick"]), 7);
    assert_eq!(lines(&["--tool", "quick", "--session", "s2"]), 3);
    assert_eq!(lines(&["--method", "notifications/cancelled"]), 2);
    assert_eq!(lines(&["--errors"]), 5);
    dir.run(&["show", "c.jsonl", "--tool", "slow"]).prints("! fault");
    dir.run(&["show", "c.jsonl", "--tool", "nope"]).exits(0).says("nothing matches");
}

#[test]
fn a_setting_says_what_else_is_an_error() {
    let dir = Dir::new();
    dir.write("c.jsonl", Tape::default().start("s1", 0).call(1.0, 1.0, "pay", r#"{"success": false}"#));
    let path = "$.result.content[?@.text.success == false]";
    dir.run(&["show", "c.jsonl"]).prints("#1 ok");
    dir.run(&["show", "c.jsonl", "--error-when", path]).prints("#1 error");
    dir.write("mcpreel.yaml", format!("servers:\n  c:\n    error-when: ['{path}']\n"));
    dir.run(&["show", "c.jsonl"]).prints("#1 error");
}

#[test]
fn a_folder_is_merged_in_time_order() {
    let dir = Dir::new();
    dir.write(
        "d/a.jsonl",
        Tape::default().start("s1", 1).call(0.0, 1.0, "second", "").call(5000.0, 1.0, "fourth", ""),
    );
    dir.write(
        "d/b.jsonl",
        Tape::default().start("s1", 0).call(0.0, 1.0, "first", "").call(3000.0, 1.0, "third", ""),
    );
    dir.write("d/notes.txt", "no cassette");
    let shown = dir.run(&["show", "d"]).exits(0).stdout;
    let tools: Vec<_> = shown.lines().filter_map(|line| Some(line.split_once("tools/call ")?.1)).collect();
    assert_eq!(tools, ["first", "second", "third", "fourth"]);
}

#[test]
fn recorded_text_cannot_steer_the_terminal() {
    let dir = Dir::new();
    let nasty = "\u{1b}[2J\u{9b}\u{7}\u{202e}\rx";
    let tape = Tape::default()
        .start(nasty, 0)
        .event(
            1.0,
            "client",
            request(nasty, "tools/call", json!({"name": nasty, "arguments": {nasty: nasty}})),
        )
        .event(2.0, "server", json!({"id": nasty, "result": text(nasty)}))
        .event(3.0, "server", json!({"method": nasty}))
        .event(3.0, "server_text", json!(nasty))
        .event(3.0, "stderr", json!(nasty))
        .event(3.0, "fault", json!({"spec": nasty, "call": nasty}))
        .event(4.0, "end", json!({"error": nasty}));
    dir.write("c.jsonl", format!("{}{}\n", tape.text, json!({"mcpreel": 1, "name": nasty, "url": nasty})));
    for args in [&["show", "c.jsonl"][..], &["show", "c.jsonl", "--full"]] {
        let shown = dir.run(args).exits(0).prints(r"\u{1b}[2J").stdout;
        assert!(
            !shown.contains(|letter: char| letter != '\n' && letter.is_control() || letter == '\u{202e}')
        );
    }
}

#[test]
fn long_messages_are_cut_unless_asked_for() {
    let dir = Dir::new();
    dir.write("c.jsonl", Tape::default().start("s1", 0).call(1.0, 1.0, "read", &"é".repeat(5000)));
    assert!(dir.run(&["show", "c.jsonl"]).prints("é…").stdout.len() < 1000);
    dir.run(&["show", "c.jsonl", "--full"]).prints(&"é".repeat(5000));
}

#[test]
fn bad_input_is_named() {
    let dir = Dir::new();
    dir.run(&["show", "c.jsonl"]).exits(2).says("there is no cassette at c.jsonl");
    dir.run(&["show", "."]).exits(2).says("holds no cassette");
    dir.write("c.jsonl", busy().text + "{\"session\":\"s9\",\"ms\":1,\"cli");
    dir.run(&["show", "c.jsonl"]).exits(0).says("line 13: skipped an unfinished line");
    dir.write("c.jsonl", busy().text + "oops\n");
    dir.run(&["show", "c.jsonl"]).exits(2).says("c.jsonl, line 13").prints("tools/call slow");
}

#[test]
fn following_shows_new_lines_new_files_and_replaced_files() {
    fn wait_for(show: &mut Process, text: &str) {
        while !String::from_utf8(show.line().expect("it keeps following")).unwrap().contains(text) {}
    }
    let dir = Dir::new();
    let tape = Tape::default().start("s1", 0).call(1.0, 1.0, "first", "whole answer").text;
    let (written, rest) = tape.split_at(tape.len() - 20);
    dir.write("d/a.jsonl", written);
    let mut show = dir.start(&["show", "d", "--follow"]);
    wait_for(&mut show, "tools/call first");
    fs::File::options().append(true).open(dir.path("d/a.jsonl")).unwrap().write_all(rest.as_bytes()).unwrap();
    wait_for(&mut show, "ok in 1.00 ms  whole answer");
    dir.write("d/b.jsonl", Tape::default().start("s2", 1).call(1.0, 1.0, "second", ""));
    wait_for(&mut show, "tools/call second");
    dir.write("new", Tape::default().start("s3", 2).call(1.0, 1.0, "third", &"x".repeat(200)));
    fs::rename(dir.path("new"), dir.path("d/a.jsonl")).unwrap();
    wait_for(&mut show, "tools/call third");
    assert!(!show.hear("was replaced").contains("unfinished"));
}

#[test]
fn a_session_goes_by_its_number_too() {
    let dir = Dir::new();
    dir.write(
        "c.jsonl",
        Tape::default().start("a", 0).call(1.0, 1.0, "first", "").start("b", 1).call(1.0, 1.0, "second", ""),
    );
    dir.run(&["show", "c.jsonl", "--session", "2"]).exits(0).prints("second").omits("first");
}
