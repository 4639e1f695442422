//! When `replay CASSETTE SERVER` records.

use super::*;

fn replay(dir: &Dir, flags: &str, environment: &[(&str, &str)], input: &str) -> Finished {
    let command = format!("replay c.jsonl {flags} -- peer echo");
    let mut process = Process::start(dir.command(&words(&command)).envs(environment.iter().copied()));
    process.write(input);
    process.finish()
}

fn starts(dir: &Dir) -> usize {
    dir.read("starts").len()
}

#[test]
fn once_records_what_has_no_cassette_and_then_only_plays() {
    let dir = folder();
    let live = replay(&dir, "", &[], &calls("a")).exits(0).says("c.jsonl was written");
    assert_eq!(replay(&dir, "", &[], &calls("a")).exits(0).stdout, live.stdout);
    replay(&dir, "", &[], &calls("b")).exits(1);
    assert_eq!(starts(&dir), 1);
    dir.pipe(&words("replay c.jsonl -- no-such-server"), calls("a")).exits(0);
}

#[test]
fn nothing_records_in_ci_unless_it_is_told_to() {
    let dir = folder();
    replay(&dir, "", &[("CI", "true")], &calls("a")).exits(2).says("MCPREEL_RECORD=once");
    replay(&dir, "", &[("MCPREEL_RECORD", "none")], &calls("a")).exits(2);
    replay(&dir, "--record none", &[("MCPREEL_RECORD", "all")], &calls("a")).exits(2);
    replay(&dir, "", &[("MCPREEL_RECORD", "always")], &calls("a")).exits(2).says("always");
    assert_eq!(starts(&dir), 0);
    replay(&dir, "", &[("CI", "true"), ("MCPREEL_RECORD", "once")], &calls("a")).exits(0);
    replay(&dir, "", &[("CI", "true")], &calls("a")).exits(0);
    assert_eq!(starts(&dir), 1);
}

#[test]
fn a_probe_or_a_run_under_faults_makes_no_cassette() {
    let dir = folder();
    replay(&dir, "", &[], &lines(&[request(0, "server/discover", json!({}))])).exits(0);
    replay(&dir, "--fault noise", &[], &calls("a")).exits(0).says("faults were set");
    assert!(!dir.path("c.jsonl").exists());
}

#[test]
fn new_starts_the_server_only_for_a_miss_and_appends_it() {
    let read = |id: u8, uri: &str| lines(&[request(id, "resources/read", json!({"uri": uri}))]);
    let known = lines(&opening()) + &read(1, "old");
    let (dir, both) = (recorded(&known), known.clone() + &read(2, "new"));
    let old = dir.read("c.jsonl");
    replay(&dir, "--record new", &[], &known).exits(0);
    assert_eq!((starts(&dir), &dir.read("c.jsonl")), (0, &old));

    let mixed = replay(&dir, "--record new", &[], &both).exits(0).messages();
    assert_eq!(each(&mixed, "/id"), json!([0, 1, 2]));
    assert_eq!(dir.read("seen"), lines(&opening()) + &read(2, "new"));
    assert!(dir.read("c.jsonl").starts_with(&old));
    assert_eq!(dir.pipe(&words("replay c.jsonl --strict"), &both).exits(0).messages(), mixed);
}

#[test]
fn new_is_refused_once_a_write_has_been_replayed() {
    let dir = recorded(calls("write"));
    replay(&dir, "--record new", &[], &calls("write other"))
        .exits(1)
        .says("tools/call write")
        .says("--record all");
    assert_eq!(starts(&dir), 0);
}

#[test]
fn all_rewrites_the_file_only_if_more_than_times_and_ids_changed() {
    let dir = recorded(calls("a"));
    let old = dir.read("c.jsonl");
    replay(&dir, "--record all", &[], &lines(&[call("other", "a", json!({}))])).exits(0).says("is unchanged");
    assert_eq!((starts(&dir), dir.read("c.jsonl"), staging_files(&dir)), (1, old, Vec::new()));
    replay(&dir, "--record all", &[], &calls("b")).exits(0).says("tools/call a");
    assert_eq!(each(&dir.events("c.jsonl", "client"), "/params/name"), json!(["b"]));
}

#[test]
fn under_state_the_mode_is_decided_once_for_all_processes() {
    for mode in ["once", "all"] {
        let dir = folder();
        for name in ["a", "b", "c"] {
            replay(&dir, &format!("--record {mode} --state st"), &[], &calls(name)).exits(0);
        }
        assert_eq!(starts(&dir), 3);
        dir.pipe(&words("replay c.jsonl --strict"), calls("a b c")).exits(0);
    }
}

#[test]
fn an_empty_variable_is_as_good_as_none() {
    replay(&folder(), "", &[("CI", ""), ("MCPREEL_RECORD", "")], &calls("a")).exits(0).says("was written");
}
