//! A trail that is rotated and kept, as its keeper uses it.

use std::{fs, io::Write};

use super::Tape;
use crate::support::*;

pub(super) const VERIFY: &[&str] = &["audit", "verify", "logs", "--key", "key.pub"];

pub(super) fn with_key() -> Dir {
    let dir = Dir::new();
    dir.run(&["audit", "keygen", "key"]).exits(0);
    dir
}

pub(super) fn start(dir: &Dir, flags: &[&str]) -> Process {
    let record = ["record", "logs/pay.jsonl", "--key", "key", "--rotate", "4kB"];
    dir.start(&[&record, flags, &["--", "peer", "payments"]].concat())
}

/// Each call takes about a quarter of a segment.
pub(super) fn pay(recorder: &mut Process, ids: std::ops::Range<u32>) {
    for id in ids {
        assert_eq!(
            recorder.ask(id, "tools/call", tool("pay", json!({"n": id, "note": "x ".repeat(250)})))["id"],
            id
        );
    }
}

fn calls(dir: &Dir, args: &[&str]) -> Vec<Value> {
    dir.run(&[&["export", "--format", "jsonl"], args].concat()).exits(0).messages()
}

fn segments(dir: &Dir) -> Vec<String> {
    dir.list("logs").iter().map(|name| format!("logs/{name}")).collect()
}

#[test]
fn a_session_and_a_call_go_on_through_rotations_and_each_segment_reads_alone() {
    let dir = with_key();
    let mut recorder = start(&dir, &[]);
    recorder.ask(0, "initialize", hello(json!({})));
    recorder.send(&request(100, "tools/call", tool("wait", json!({}))));
    pay(&mut recorder, 1..13);
    assert_eq!(recorder.ask(101, "tools/call", tool("go", json!({})))["id"], 100);
    recorder.finish().exits(0);

    let files = segments(&dir);
    assert!(
        files.len() > 3 && files[..files.len() - 1].iter().all(|name| name.ends_with(".jsonl.gz")),
        "{files:?}"
    );
    dir.run(VERIFY).exits(0).prints(&format!("segments 1 to {}", files.len())).omits("note");
    let whole = calls(&dir, &["logs"]);
    assert_eq!((whole.len(), whole.iter().all(|call| call["status"] == "ok")), (15, true));
    assert_eq!(whole[1]["response"], json!({"waited": true}));
    let stats = dir.run(&["stats", "logs", "--json"]).exits(0).report();
    assert_eq!(
        (&stats["servers"][0]["sessions"], &stats["servers"][0]["total"]["calls"]),
        (&json!(1), &json!(14))
    );

    let alone: Vec<_> = files.iter().flat_map(|file| calls(&dir, &[file])).collect();
    let (continued, complete): (Vec<_>, Vec<_>) =
        alone.iter().partition(|call| call["status"] == "continued");
    assert_eq!(complete.len(), 15);
    assert!(
        continued.iter().any(|call| call["tool"] == "wait")
            && complete.iter().all(|it| it["caller"].is_object())
    );
    let all: Vec<_> = files.iter().map(String::as_str).collect();
    assert_eq!(calls(&dir, &all), whole);

    let second = &files[1];
    dir.run(&["show", second]).exits(0).prints("· continues").omits("#0 initialize");
    dir.run(&["audit", "verify", second]).exits(0).prints("this is segment 2 of a trail");
    dir.run(&["diff", second, second]).exits(0);
    dir.run(&["tidy", "logs"]).omits("redacted");
    let played = calls(&dir, &[second]).into_iter().find(|call| call["status"] == "ok").unwrap();
    let mut player = dir.start(&["replay", second]);
    assert_eq!(player.ask(0, "initialize", hello(json!({})))["result"]["serverInfo"]["name"], "own");
    assert_eq!(player.ask(1, "tools/call", tool("pay", played["arguments"].clone()))["result"], json!({}));
    player.finish().exits(0);
    dir.run(&["export", "logs/pay.jsonl", "-o", second]).exits(2).says("would destroy it");
    dir.run(&["record", second, "--audit", "--", "peer", "cat"]).exits(2).says("closed segment");
    dir.run(VERIFY).exits(0);

    fs::remove_file(dir.path(second)).unwrap();
    let report = dir.run(&[VERIFY, &["--json", "--junit", "j.xml"]].concat()).exits(1).report();
    assert_eq!(report["trails"][0]["problems"][0]["kind"], "missing_segment");
    assert!(dir.read("j.xml").contains("segment 2 is missing"));
    dir.run(&["show", "logs"]).exits(0).says("lacks segment 2");
}

#[test]
fn any_compressed_cassette_is_read_and_never_written_to() {
    let dir = Dir::new();
    dir.cassette(
        "c.jsonl",
        &[("tools/call", tool("login", json!({"password": "made-up-value-1"})), text("hello"))],
    );
    // With the file's name in its header, as `gzip` writes it.
    let packed = fs::File::create(dir.path("c.jsonl.gz")).unwrap();
    let mut gzip = flate2::GzBuilder::new().filename("c.jsonl").write(packed, flate2::Compression::default());
    gzip.write_all(dir.read("c.jsonl").as_bytes()).unwrap();
    gzip.finish().unwrap();
    fs::remove_file(dir.path("c.jsonl")).unwrap();
    let before = fs::read(dir.path("c.jsonl.gz")).unwrap();
    dir.run(&["show", "c.jsonl.gz"]).exits(0).prints("c, session s1").prints("hello");
    dir.run(&["export", "c.jsonl.gz"]).exits(0).prints("hello");
    dir.run(&["tidy", "c.jsonl.gz"]).exits(2).says("is compressed");
    dir.run(&["record", "c.jsonl.gz", "--", "peer", "cat"]).exits(2).says("is compressed");
    assert_eq!(fs::read(dir.path("c.jsonl.gz")).unwrap(), before);
    dir.write("cut.jsonl.gz", &before[..before.len() - 20]);
    dir.run(&["show", "cut.jsonl.gz"]).exits(2).says("cut or damaged");
}

#[test]
fn an_open_trail_passes_with_open_unless_it_was_changed() {
    let dir = with_key();
    let mut recorder = start(&dir, &[]);
    pay(&mut recorder, 1..7);
    dir.run(VERIFY).exits(1).prints("check it with --open");
    let open = [VERIFY, &["--open"]].concat();
    dir.run(&open).exits(0).prints("sealed up to line").omits("note");
    let sealed = dir.run(&[&open[..], &["--json"]].concat()).exits(0).report()["trails"][0]["sealed"].take();
    assert!(sealed["line"].as_u64() > Some(1) && sealed["time"].as_str().unwrap().ends_with('Z'), "{sealed}");
    dir.write("logs/pay.jsonl", dir.read("logs/pay.jsonl").replace("x x", "y y"));
    dir.run(&open).exits(1).prints("its hash is wrong");
}

#[test]
fn show_and_the_viewer_follow_a_trail_through_its_rotations() {
    let dir = with_key();
    let mut recorder = start(&dir, &[]);
    pay(&mut recorder, 0..1);
    let (mut show, mut view) = (dir.start(&["show", "logs/pay.jsonl", "-f"]), dir.start(&["view", "logs"]));
    let host = view.url().trim_start_matches("http://").trim_end_matches('/').to_owned();
    let news =
        |edition: &str| wire::send(&host, "GET", &format!("/news/{edition}/0"), &[], b"").unwrap().message();
    let edition = news("none")["edition"].as_str().unwrap().to_owned();
    for id in 0..12 {
        let mut shown = String::new();
        while !shown.contains(&format!("← #{id} ok")) {
            shown += &String::from_utf8(show.line().unwrap()).unwrap();
        }
        assert_eq!(shown.matches("→ #").count(), 1, "{shown}");
        assert_eq!(news(&edition)["edition"], *edition);
        pay(&mut recorder, id + 1..id + 2);
    }
    recorder.finish().exits(0);
    let last = news(&edition);
    let rows = last["rows"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["status"] == "ok").count(), 13);
    assert_eq!(
        (rows.len(), &last["cassettes"][0]["chain"], &last["warnings"]),
        (15, &json!("whole"), &json!([]))
    );
}

#[test]
fn old_segments_are_removed_and_accounted_for() {
    let dir = with_key();
    let mut recorder = start(&dir, &[]);
    pay(&mut recorder, 1..13);
    recorder.finish().exits(0);
    eventually("the segments have expired", || {
        start(&dir, &["--retain", "1s"]).finish().exits(0);
        !dir.list("logs")[0].contains(".000001.")
    });
    dir.run(VERIFY).exits(0).prints("removed by --retain");
    dir.run(&["show", "logs"]).exits(0);
    dir.run(&["record", "b.jsonl", "--retain", "9d", "--", "peer", "cat"]).exits(2).says("needs --rotate");
    dir.run(&["record", "b.log", "--rotate", "1d", "--", "peer", "cat"])
        .exits(2)
        .says("does not end in .jsonl");
    dir.run(&["record", "b.jsonl", "--rotate", "100M", "--", "peer", "cat"]).exits(2).says("100MiB");
}

#[test]
fn a_released_file_is_added_to_and_becomes_the_first_segment() {
    let (dir, sample) = (with_key(), format!("{}/cassettes/samples", env!("CARGO_MANIFEST_DIR")));
    let released = fs::read_to_string(format!("{sample}/unsigned.jsonl")).unwrap();
    dir.write("logs/a.jsonl", &released);
    let record = |flag: &[&str]| {
        dir.run(&[&["record", "logs/a.jsonl"], flag, &["--", "peer", "cat"]].concat()).exits(0)
    };
    record(&["--audit"]);
    assert!(dir.read("logs/a.jsonl").starts_with(&released));
    record(&["--rotate", "1kB"]);
    assert!(dir.list("logs")[0].starts_with("a.000001."));
    dir.run(&VERIFY[..3]).exits(0).prints("segments 1 to");
}

#[test]
fn the_caller_is_recorded_shown_and_filtered_by() {
    let dir = with_key();
    for (team, name) in [("blue", "pay"), ("red", "fail")] {
        let mut recorder = start(&dir, &["--label", &format!("team={team}")]);
        recorder.ask(1, "tools/call", tool(name, json!({"to": {"city": "Zürich"}})));
        recorder.finish().exits(0);
    }
    let caller = calls(&dir, &["logs"])[0]["caller"].clone();
    let user = std::process::Command::new("id").arg("-un").output().unwrap().stdout;
    assert_eq!(caller["user"].as_str(), Some(str::from_utf8(&user).unwrap().trim()));
    let title = format!("{}@{}", caller["user"].as_str().unwrap(), caller["host"].as_str().unwrap());
    dir.run(&["show", "logs"]).prints(&format!("by {title} (team=blue)"));
    dir.run(&["stats", "logs"]).prints("by caller").prints(&title);
    dir.run(&["export", "logs", "--format", "csv"]).prints("segment,caller,address,labels").prints(&title);
    dir.run(&["export", "logs", "--format", "otlp"]).prints("enduser.id").prints("mcpreel.label.team");
    let filters: [(&[&str], usize); 7] = [
        (&["--caller", "team=red"], 1),
        (&["--caller", &title], 2),
        (&["--caller", "nobody"], 0),
        (&["--errors"], 1),
        (&["--grep", "broke"], 1),
        (&["--grep", r#""city": "ZÜRICH""#], 2),
        (&["--since", "1h", "--until", "2999-01-01"], 2),
    ];
    for (filter, count) in filters {
        assert_eq!(calls(&dir, &[&["logs"], filter].concat()).len(), count, "{filter:?}");
        let shown = dir.run(&[&["show", "logs"], filter].concat()).exits(0).stdout;
        assert_eq!(shown.matches("→ #1").count(), count, "{filter:?}");
        let stats = dir.run(&[&["stats", "logs", "--json"], filter].concat()).exits(0).report();
        assert_eq!(stats["servers"][0]["total"]["calls"].as_u64().unwrap_or(0), count as u64, "{filter:?}");
    }
    dir.run(&["record", "plain.jsonl", "--", "peer", "cat"]).exits(0);
    assert_eq!(dir.events("plain.jsonl", "caller"), [] as [Value; 0]);
}

#[test]
fn a_query_reads_no_segment_outside_its_time() {
    let dir = Dir::new();
    let head = "0".repeat(64);
    for day in 1..=4 {
        let date = format!("2026-03-0{day}");
        let midnight = format!("{date}T00:00:00Z");
        let begun = json!({"number": day, "started": midnight, "previous": head, "after": midnight});
        let mut text = if day > 1 {
            format!("{}\n", json!({"session": "", "segment": begun, "chain": head}))
        } else {
            String::new()
        };
        text += &Tape::default()
            .start(&date, 0)
            .call(1.0, 1.0, &date, "")
            .text
            .replace("2026-03-04T10", &format!("{date}T10"));
        text += if day == 2 { "" } else { "damage\n" };
        dir.write(&format!("logs/a.00000{day}.{date}.jsonl"), text);
    }
    let day = calls(&dir, &["logs", "--since", "2026-03-02", "--until", "2026-03-03"]);
    assert_eq!((day.len(), &day[0]["tool"]), (1, &json!("2026-03-02")));
    assert_eq!(calls(&dir, &["logs", "--since", "2026-03-02T11:00+01:00", "--until", "2026-03-03"]), day);
    dir.run(&["show", "logs"]).exits(2).says("a.000001");
    dir.run(&["show", "logs", "--since", "2026-03-02", "--until", "2026-03-02"])
        .exits(2)
        .says("the next day");
    dir.run(&["show", "logs", "--since", "03/02/2026"]).exits(2).says("write a time like");
}

#[test]
fn a_tree_of_many_tests_is_labelled_and_filtered_with_few_files_open() {
    let dir = Dir::new();
    for number in 0..300 {
        let test = format!("tests/test_a.py::test_{number}");
        let started = format!("2026-03-04T10:{:02}:{:02}Z", 10 - number / 60, 59 - number % 60);
        let header = json!({"mcpreel": 1, "session": "s", "started": started, "test": test});
        let call = Tape { session: "s".into(), ..Tape::default() }.call(1.0, 1.0, "t", "").text;
        dir.write(&format!("cassettes/test_a/test_{number}/git.jsonl"), format!("{header}\n{call}"));
    }
    let export = ["export", "cassettes", "--format", "jsonl"];
    #[cfg(unix)]
    let export = dir.start_after("ulimit -n 256", &export);
    #[cfg(windows)]
    let export = dir.start(&export);
    let all = export.finish().exits(0).messages();
    assert_eq!((all.len(), &all[0]["test"]), (300, &json!("tests/test_a.py::test_299")));
    let shown = dir.run(&["show", "cassettes", "--test", "test_29"]).exits(0).stdout;
    let tests: Vec<_> =
        shown.lines().filter_map(|line| line.split_once("::test_")?.1.split(',').next()).collect();
    assert_eq!((tests.len(), tests[0], tests[10]), (11, "299", "29"));
    dir.run(&["stats", "cassettes"]).prints("by test").prints("and 280 more");
    dir.run(&["export", "cassettes", "--format", "csv", "--test", "test_7"]).prints(",response,test\r\n");
}

#[test]
fn a_trail_that_lacks_its_current_file_is_still_no_place_for_a_plain_cassette() {
    let dir = with_key();
    let mut recorder = start(&dir, &[]);
    pay(&mut recorder, 0..6);
    recorder.finish().exits(0);
    fs::remove_file(dir.path("logs/pay.jsonl")).unwrap();
    for flags in ["", "--overwrite"] {
        dir.run(&words(&format!("record logs/pay.jsonl {flags} -- peer cat")))
            .exits(2)
            .says("is an audit file");
    }
    assert!(!dir.path("logs/pay.jsonl").exists());
    dir.run(&words("record logs/pay.jsonl --key key --rotate 1d --retain 12m -- peer cat"))
        .exits(2)
        .says("`m` is minutes");
}

#[test]
fn a_segment_with_the_highest_number_is_the_last() {
    use sha2::{Digest, Sha256};
    let (number, time, mut file, mut from) = (u64::MAX, "2026-01-01T00:00:00Z", String::new(), 0);
    let begun = json!({"number": number, "started": time, "previous": "0".repeat(64), "after": time});
    for (name, mark) in [("segment", begun), ("closed", json!({"number": number, "ended": time}))] {
        file += &format!(r#"{{"session":"","{name}":{mark},"chain":""#);
        let hash = mcpreel_cassettes::text::hex(&Sha256::digest(&file[from..]));
        from = file.len();
        file += &format!("{hash}\"}}\n");
    }
    let dir = Dir::new();
    dir.write("logs/pay.jsonl", file);
    dir.run(&["audit", "verify", "logs"]).exits(1).prints("swapped");
}
