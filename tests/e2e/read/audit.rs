use crate::support::{Dir, Process, Value, json, request, tool};

fn start(dir: &Dir, flags: &[&str]) -> Process {
    dir.start(&[&["record", "a.jsonl"], flags, &["--", "peer", "payments"]].concat())
}

fn pay(recorder: &mut Process, id: u32) {
    assert_eq!(recorder.ask(id, "tools/call", tool("pay", json!({"sum": 10})))["id"], id);
}

fn session(dir: &Dir, flags: &[&str]) {
    let mut recorder = start(dir, flags);
    pay(&mut recorder, 1);
    recorder.finish().exits(0);
}

const SIGNED: &[&str] = &["--audit", "--key", "key"];
const VERIFY: &[&str] = &["audit", "verify", "a.jsonl", "--key", "key.pub"];

fn with_key() -> Dir {
    let dir = Dir::new();
    dir.run(&["audit", "keygen", "key"]).exits(0).prints("key.pub");
    dir
}

fn verdict(dir: &Dir, status: i32) -> Value {
    let report = dir.run(&[VERIFY, &["--json", "--junit", "j.xml"]].concat()).exits(status).report();
    assert_eq!(dir.read("j.xml").contains("<failure"), status != 0);
    assert_eq!(report["cassettes"][0]["cassette"], "a.jsonl");
    assert_eq!((&report["version"], &report["ok"]), (&json!(1), &json!(status == 0)));
    report["cassettes"][0].clone()
}

#[test]
fn a_key_is_private_and_never_overwritten() {
    let dir = with_key();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&dir.path("key").metadata().unwrap()) & 0o777, 0o600);
    let before = dir.read("key");
    dir.run(&["audit", "keygen", "key"]).exits(2).says("never overwritten");
    assert_eq!(dir.read("key"), before);
    dir.write("other.pub", "mine");
    dir.run(&["audit", "keygen", "other"]).exits(2).says("other.pub exists");
    assert!(!dir.path("other").exists());
    dir.run(&["audit", "verify", "a.jsonl", "--key", "key"]).exits(2).says("is a private key");
    dir.run(&["audit", "verify", "a.jsonl", "--key", "other.pub"])
        .exits(2)
        .says("not an unencrypted Ed25519 key");
}

#[test]
fn an_audit_file_verifies_replays_and_is_never_rewritten() {
    let dir = with_key();
    session(&dir, &["--audit", "--key", "key", "--sync"]);
    dir.run(VERIFY).exits(0).prints("5 lines, 1 session, 1 seal").prints("signed with the given key");
    dir.run(&VERIFY[..3]).exits(0).prints("to check that it is yours");
    let before = dir.read("a.jsonl");
    let mut player = dir.start(&["replay", "a.jsonl"]);
    pay(&mut player, 7);
    player.finish().exits(0);

    start(&dir, &[]).finish().exits(2).says("is an audit file; add to it with --audit");
    start(&dir, &["--overwrite"]).finish().exits(2).says("never rewritten");
    start(&dir, &["--audit"]).finish().exits(2).says("is signed; give its --key");
    for mode in ["all", "new"] {
        dir.run(&["replay", "a.jsonl", "--record", mode, "--", "peer", "cat"])
            .exits(2)
            .says("is an audit file");
    }
    dir.run(&["record", "b.jsonl", "--audit", "--overwrite", "--", "peer", "cat"])
        .exits(2)
        .says("--overwrite");
    dir.run(&["export", "a.jsonl", "-o", "a.jsonl"]).exits(2).says("would destroy it");
    assert_eq!(dir.read("a.jsonl"), before);
}

#[test]
fn each_kind_of_change_is_named_with_its_line() {
    let dir = with_key();
    (0..3).for_each(|_| session(&dir, SIGNED));
    let whole = dir.read("a.jsonl");
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let pick =
        |parts: &[std::ops::Range<usize>]| parts.iter().map(|part| lines[part.clone()].concat()).collect();
    let changes: [(String, &str); 8] = [
        (whole.replacen("\"sum\":10", "\"sum\":99", 1), "line 2: its hash is wrong"),
        (lines[..3].concat() + "{\"stderr\":\"x\"}\n" + &lines[3..].concat(), "line 4: it has no hash"),
        (pick(&[0..6, 7..15]), "line 7: its hash is wrong"),
        (pick(&[0..1, 2..3, 1..2, 3..15]), "line 2: its hash is wrong"),
        (pick(&[0..5, 10..15]), "line 6: its hash is wrong"),
        (lines[..13].concat(), "line 11: the file is unsealed from here on"),
        (whole.replace('\n', "\r\n"), "line 1: its line ending was changed"),
        (String::new(), "line 1: the file is empty"),
    ];
    for (changed, expected) in changes {
        dir.write("a.jsonl", changed);
        dir.run(VERIFY).exits(1).prints(&format!("a.jsonl: FAILED at {expected}"));
    }
}

#[test]
fn a_wrong_key_a_missing_signature_and_a_missing_chain_fail() {
    let (dir, other) = (with_key(), with_key());
    session(&other, SIGNED);
    dir.write("a.jsonl", other.read("a.jsonl"));
    assert_eq!(verdict(&dir, 1)["problem"]["kind"], "wrong_key");
    dir.write("a.jsonl", "");
    session(&dir, &["--audit"]);
    dir.run(&VERIFY[..3]).exits(0).prints("not signed: anyone could");
    dir.run(VERIFY).exits(1).prints("the file is not signed");
    dir.write("a.jsonl", "");
    session(&dir, &[]);
    assert_eq!(verdict(&dir, 1)["problem"]["kind"], "not_chained");
    start(&dir, SIGNED).finish().exits(2).says("recorded without --audit");
    dir.run(&["audit", "verify", "none.jsonl"]).exits(2).says("cannot read none.jsonl");
}

#[test]
fn whole_sessions_cut_from_the_end_show_only_against_a_kept_head() {
    let dir = with_key();
    session(&dir, SIGNED);
    let (short, old) = (dir.read("a.jsonl"), verdict(&dir, 0)["head"].clone());
    session(&dir, SIGNED);
    let new = verdict(&dir, 0)["head"].clone();
    let against = |head: &Value| dir.run(&["audit", "verify", ".", "--head", head.as_str().unwrap()]);
    against(&old).exits(0).prints("kept head, at line 5");
    dir.write("a.jsonl", short);
    dir.run(VERIFY).exits(0);
    against(&new).exits(1).prints("is not in the chain");
    against(&json!("abc")).exits(2).says("64 hexadecimal digits");
}

#[test]
fn eight_recorders_at_once_leave_one_chain() {
    let dir = with_key();
    let mut recorders: Vec<_> = (0..8).map(|_| start(&dir, SIGNED)).collect();
    recorders.iter_mut().for_each(|recorder| pay(recorder, 0));
    let calls: String =
        (1..25).map(|id| format!("{}\n", request(id, "tools/call", tool("pay", json!({}))))).collect();
    recorders.iter_mut().for_each(|recorder| recorder.write(&calls));
    recorders.into_iter().for_each(|recorder| assert_eq!(recorder.finish().exits(0).messages().len(), 24));
    let verdict = verdict(&dir, 0);
    assert_eq!(verdict["sessions"], 8);
    assert_eq!(verdict["lines"].as_u64().unwrap() - verdict["seals"].as_u64().unwrap(), 8 * 52);
}

#[test]
fn a_killed_recorder_is_an_unsealed_tail_until_the_next_session() {
    let dir = with_key();
    let mut recorder = start(&dir, SIGNED);
    pay(&mut recorder, 1);
    recorder.child.kill().unwrap();
    recorder.finish();
    dir.run(VERIFY).exits(1).prints("crashed or is still running, or the file was truncated");
    session(&dir, SIGNED);
    dir.run(VERIFY).exits(0).prints("(lines 1 to 3) was never closed");
}

#[test]
fn a_recorder_that_is_told_to_stop_seals_its_session() {
    let dir = with_key();
    let mut recorder = start(&dir, SIGNED);
    pay(&mut recorder, 1);
    recorder.terminate();
    recorder.wait();
    assert_eq!(verdict(&dir, 0)["unclosed"], json!([]));
}

/// A limit on the size of files fails a write halfway, just as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_traffic_and_the_chain_goes_on_later() {
    let dir = with_key();
    let record = ["record", "a.jsonl", "--audit", "--key", "key", "--", "peer", "payments"];
    let mut recorder = dir.start_after("trap '' XFSZ; ulimit -f 4", &record);
    pay(&mut recorder, 1);
    recorder.send(&request(2, "tools/call", tool("pay", json!({"note": "x ".repeat(4000)}))));
    let stopped = recorder.wait().exits(2).says("cannot write to a.jsonl");
    assert!(stopped.messages().iter().all(|message| message.get("result").is_none()));
    session(&dir, SIGNED);
    assert_eq!(verdict(&dir, 0)["torn_lines"], json!([4]));
    dir.run(&["show", "a.jsonl"]).exits(0).says("line 4: skipped");
}

#[test]
fn a_secret_learnt_late_is_located_and_cannot_be_taken_out_of_an_audit_file() {
    let advice = [(&[][..], "`mcpreel tidy a.jsonl`"), (&["--audit"], "treat that secret as exposed")];
    for (flags, advice) in advice {
        let dir = Dir::new();
        let mut recorder = start(&dir, flags);
        recorder.ask(1, "tools/call", tool("say", json!({"notes": ["hello", "made-up-value-1"]})));
        recorder.ask(2, "tools/call", tool("login", json!({"password": "made-up-value-1"})));
        recorder.finish().says("a.jsonl, line 2: a value there").says(advice);
    }
}
