//! `mcpreel tidy`

use crate::support::*;

const SECRET: &str = "made-up-s3cret-value";

fn lines(lines: &[&str]) -> String {
    lines.iter().map(|line| line.replace("SECRET", SECRET) + "\n").collect()
}

#[test]
fn a_secret_is_hidden_before_the_line_that_shows_it_and_nothing_else_changes() {
    let old = lines(&[
        r#"{"mcpreel":1,"session":"a","command":["srv","--pin","SECRET"],"owner":"qa"}"#,
        "{ \"session\": \"a\", \"stderr\": \"using SECRET\", \"note\": 1.10 }\r",
        "",
        r#"{"session":"a","ms":1,"future":{"echo":"SECRET"}}"#,
        r#"{"client":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"n":9007199254740993}}}}"#,
        r#"{"server":{"jsonrpc":"2.0","id":1,"result":{"text":"{{secret:password}} {{secret::mine}} SECRET"}}}"#,
        r#"{"mcpreel":1,"session":"b"}"#,
        r#"{"client":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"password":"SECRET"}}}}"#,
    ]);
    let dir = Dir::new();
    dir.write("c.jsonl", &old);
    dir.run(&["tidy", "c.jsonl", "--dry-run"]).exits(0).prints("c.jsonl: would redact 5 lines");
    assert_eq!(dir.read("c.jsonl"), old);
    dir.run(&["tidy", "c.jsonl"]).exits(0).prints("c.jsonl: redacted 5 lines");
    assert_eq!(dir.read("c.jsonl"), old.replace(SECRET, "{{secret:password_2}}"));
    dir.run(&["tidy", "c.jsonl"]).exits(0).prints("nothing to change");
    assert_eq!(std::fs::read_dir(dir.path("")).unwrap().count(), 1);
}

#[test]
fn flags_bytes_and_unfinished_lines_give_up_their_secrets() {
    let call = r#"{"client":{"jsonrpc":"2.0","id":1,"method":"tools/list"}}"#;
    let dir = Dir::new();
    dir.write(
        "c.jsonl",
        lines(&[
            r#"{"mcpreel":1,"session":"a","command":["srv","--token","abc"]}"#,
            // `DB_PASSWORD=hunter2hunter2`, a space and the byte 0xFF
            r#"{"server_base64":"REJfUEFTU1dPUkQ9aHVudGVyMmh1bnRlcjIg/w=="}"#,
            call,
            r#"{"session":"a","ms":2.0,"stderr":"SECRET"#,
            r#"{"session":"z","ms":2.0,"stderr":"SECRET{"mcpreel":1,"session":"b"}"#,
        ]),
    );
    dir.run(&["tidy", "c.jsonl"]).exits(0).prints("redacted 2 lines, removed 2 unfinished lines");
    let expected = lines(&[
        r#"{"mcpreel":1,"session":"a","command":["srv","--token","{{secret:token}}"]}"#,
        // `DB_PASSWORD={{issued:DB_PASSWORD}}` and the same two bytes
        r#"{"server_base64":"REJfUEFTU1dPUkQ9e3tpc3N1ZWQ6REJfUEFTU1dPUkR9fSD/"}"#,
        call,
        r#"{"mcpreel":1,"session":"b"}"#,
    ]);
    assert_eq!(dir.read("c.jsonl"), expected);
}

#[test]
fn rules_come_from_flags_and_from_the_servers_settings() {
    let dir = Dir::new();
    let answer = text(json!({"email": "ann@mail.example", "phone": "555-0100", "city": "Oslo"}));
    dir.cassette("crm.jsonl", &[("tools/call", tool("find", json!({})), answer)]);
    dir.write("mcpreel.yaml", "servers:\n  crm:\n    redact: [phone]\n");
    dir.run(&["tidy", "crm.jsonl", "--redact", "$..email"]).exits(0);
    let tidied = dir.read("crm.jsonl");
    assert!(!tidied.contains("ann@") && !tidied.contains("555") && tidied.contains("Oslo"), "{tidied}");
}

#[test]
fn a_damaged_cassette_stops_all_of_them() {
    let dir = Dir::new();
    dir.cassette("a.jsonl", &[("tools/call", tool("t", json!({"password": SECRET})), text(1))]);
    dir.write("b.jsonl", dir.read("a.jsonl") + "oops\n");
    dir.run(&["tidy", "a.jsonl", "b.jsonl"]).exits(2).says("b.jsonl, line 4");
    dir.run(&["tidy", "a.jsonl", "none.jsonl"]).exits(2).says("there is no cassette at none.jsonl");
    assert!(dir.read("a.jsonl").contains(SECRET));
}

#[test]
fn a_pruned_call_takes_what_it_caused_and_leaves_its_neighbours_in_their_session() {
    let old = [
        r#"{"mcpreel":1,"session":"a"}"#,
        r#"{"mcpreel":1,"session":"b"}"#,
        r#"{"session":"a","client":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"old"}}}"#,
        r#"{"server":{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"old"}}}"#,
        r#"{"server":{"jsonrpc":"2.0","id":1,"result":{}}}"#,
        r#"{"client":{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"new"}}}"#,
        r#"{"server":{"jsonrpc":"2.0","id":2,"result":{}}}"#,
    ];
    let dir = Dir::new();
    dir.write("c.jsonl", lines(&old));
    let replay = |input: &str| dir.pipe(&["replay", "c.jsonl", "--report", "r.json"], input).exits(0);
    let prune = || dir.run(&["tidy", "c.jsonl", "--prune", "r.json"]);
    replay("");
    prune().exits(2).says("lists every call");
    replay(&format!("{}\n", request(1, "tools/call", json!({"name": "new"}))));
    prune().exits(0).prints("line 3: tools/call old");
    let named = old[5].replacen('{', r#"{"session":"a","#, 1);
    assert_eq!(dir.read("c.jsonl"), lines(&[old[0], old[1], &named, old[6]]));

    dir.write("r.json", "[1]");
    prune().exits(2).says("is no report");
}

#[test]
fn an_audit_file_in_a_folder_is_passed_over() {
    let dir = Dir::new();
    dir.cassette(
        "d/crm.jsonl",
        &[("tools/call", tool("find", json!({})), text(json!({"phone": "555-0100"})))],
    );
    dir.run(&["record", "d/log.jsonl", "--audit", "--", "peer", "true"]).exits(0);
    let before = dir.read("d/log.jsonl");
    dir.run(&["tidy", "d", "--redact", "phone"]).exits(0).prints("log.jsonl is an audit file");
    assert!(!dir.read("d/crm.jsonl").contains("555") && dir.read("d/log.jsonl") == before);
}

#[test]
fn a_report_prunes_only_the_cassette_that_it_tells_of() {
    let dir = Dir::new();
    let [used, unused] = ["a", "b"].map(|name| ("tools/call", tool(name, json!({})), text(1)));
    dir.cassette("own/c.jsonl", &[used.clone(), unused.clone()]);
    dir.cassette("other/c.jsonl", &[unused, used]);
    let (other, call) = (dir.read("other/c.jsonl"), request(1, "tools/call", tool("a", json!({}))));
    dir.pipe(&["replay", "own/c.jsonl", "--report", "r.json"], format!("{call}\n")).exits(0);
    let prune = |folder| dir.run(&["tidy", folder, "--prune", "r.json"]);
    prune("other").exits(2).says("the report tells of no replay of it");

    // As with a report from another machine, only the name is left to go by.
    std::fs::rename(dir.path("own"), dir.path("moved")).unwrap();
    prune("other").exits(2).says("expects another request on line 4");
    assert_eq!(dir.read("other/c.jsonl"), other);
    prune("moved").exits(0).prints("line 4: tools/call b");
}

#[test]
fn a_word_that_is_taken_for_a_name_gets_a_hint() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("t", json!({})), text("it is swordfish"))]);
    dir.run(&["tidy", "c.jsonl", "--redact", "swordfish"]).exits(0).prints("--redact '(WORD)'");
    dir.run(&["tidy", "c.jsonl", "--redact", "(swordfish)"]).exits(0).prints("redacted 1 line").omits("WORD");
}

#[test]
fn a_call_that_any_test_makes_stays_in_a_shared_cassette() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &["a", "b", "c"].map(|name| ("tools/call", tool(name, json!({})), text(1))));
    let scopes = ["a", "b"].map(|name| {
        let call = request(1, "tools/call", tool(name, json!({})));
        dir.pipe(&["replay", "c.jsonl", "--report", "r.json"], format!("{call}\n")).exits(0);
        json!({"servers": {"c": dir.json("r.json")}})
    });
    dir.write("r.json", json!({"version": 1, "scopes": scopes}).to_string());
    dir.run(&["tidy", "c.jsonl", "--prune", "r.json"])
        .exits(0)
        .prints("pruned 1 call\n  line 6: tools/call c");
}

#[test]
fn a_stale_cassette_goes_only_if_all_else_is_in_order() {
    let dir = Dir::new();
    for name in ["d/old.jsonl", "d/c.jsonl"] {
        dir.cassette(name, &[("tools/call", tool("a", json!({})), text(json!({"phone": "555-0100"})))]);
    }
    let prune = |status: u8, args: &[&str]| {
        dir.write(
            "r.json",
            json!({"version": 1, "tests_status": status, "stale": ["d/old.jsonl"]}).to_string(),
        );
        dir.run(&[&["tidy", "--prune", "r.json"], args].concat())
    };
    prune(1, &[]).exits(2).says("failed tests");
    prune(0, &["d"]).exits(2).says("no replay at all");
    prune(0, &["--redact", "phone"]).exits(2).says("that --redact is for");
    assert_eq!(dir.list("d").len(), 2);
    prune(0, &["./d/old.jsonl"]).exits(0).prints("removed");
    assert_eq!(dir.list("d"), ["c.jsonl"]);
    let mut both = dir.command(&["tidy", "d", "--prune", "--redact", "phone"]);
    Process::start(both.env("XDG_CACHE_HOME", dir.path("cache"))).finish().exits(0).prints("redacted 1 line");
}
