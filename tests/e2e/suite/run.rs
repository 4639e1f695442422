//! `mcpreel run`: recording, replaying and the verdict.

use super::project::*;
use crate::support::*;

const BOTH: &str = "call read srv a; call write srv a; call read srv a; call read srv b";

#[test]
fn the_first_run_records_and_the_next_needs_no_server() {
    let project = Project::of_two();
    let live =
        project.test(&[], BOTH).exits(0).says("recorded 3 calls").says(&native("tapes/a.jsonl was written"));
    let writes: Vec<_> = answers(&live).iter().map(|text| text.chars().last().unwrap()).collect();
    assert_eq!(writes, ['0', '1', '1', '1']);
    assert_eq!(project.list("tapes"), ["a.jsonl", "b.jsonl"]);

    project.uninstall();
    let replayed =
        project.test(&["--strict"], BOTH).exits(0).says("replayed 3 calls").says("replayed 1 call");
    assert_eq!(replayed.stdout, live.stdout);
    assert_eq!((project.starts(), project.list("tmp")), (4, vec![]));
}

#[test]
fn a_fleet_of_twelve_is_used_at_once() {
    let servers = (1..=12).map(|n| (format!("s{n}"), json!({"command": "srv", "args": [n]})));
    let project = Project::new(servers.collect());
    let calls = |n| ["x", "y"].map(|tool| format!("works {tool} srv {n} && say 1 & "));
    let script = &(1..=12).flat_map(calls).collect::<String>();
    assert_eq!(project.test(&["--strict"], script).exits(0).stdout, "1\n".repeat(24));
    project.uninstall();
    assert_eq!(project.test(&["--strict"], script).exits(0).stdout, "1\n".repeat(24));
    assert_eq!((project.list("tapes").len(), project.starts()), (12, 24));
}

#[test]
fn a_swallowed_miss_fails_the_run_and_the_tests_own_status_comes_first() {
    let project = Project::of_two();
    project.test(&[], BOTH).exits(0);
    let missed = project.test(&["--report", "out/report.json"], "call other srv a; call read srv b; true");
    let missed =
        missed.exits(1).says("no recorded answer for tools/call other").says("the tests passed, but");
    assert!(!missed.says("`mcpreel run --record new -- TESTS`").stderr.contains("mcpreel replay"));
    let report = project.json("out/report.json");
    assert_eq!(
        (&report["version"], &report["ok"], &report["tests_status"]),
        (&json!(1), &json!(false), &json!(0))
    );
    assert_eq!(report["servers"]["a"]["misses"].as_array().unwrap().len(), 1);
    assert_eq!(report["servers"]["b"]["ok"], true);
    project.test(&[], "call other srv a; exit 7").exits(7);
    #[cfg(unix)]
    finish(&mut project.with_shell_tests(&["run"], "call read srv a; kill -9 $$")).exits(137);
}

#[test]
fn a_failed_run_commits_nothing() {
    let project = Project::of_two();
    project
        .test(&[], "call read srv a; exit 3")
        .exits(3)
        .says(&native("tapes/a.jsonl was not written; what was recorded is in"));
    assert!(!project.path("tapes/a.jsonl").exists());
    project.test(&[], BOTH).exits(0);
    let good = project.read("tapes/a.jsonl");
    project
        .test(&["--record", "all"], "call other srv a; false")
        .exits(1)
        .says(&native("tapes/a.jsonl is unchanged"));
    let faulty = ["--record", "all", "--fault", "error,tool=other"];
    project
        .test(&faulty, "call other srv a; call read srv a")
        .exits(0)
        .says(&native("tapes/a.jsonl is unchanged"));
    assert_eq!(project.read("tapes/a.jsonl"), good);
}

#[test]
fn all_leaves_an_equal_cassette_and_names_the_calls_that_it_drops() {
    let project = Project::of_two();
    let script = "call read srv a; call other srv a; call read srv b";
    project.test(&[], script).exits(0);
    let before = [project.read("tapes/a.jsonl"), project.read("tapes/b.jsonl")];
    project.test(&["--record", "all"], script).exits(0).says("only times and ids differed");
    assert_eq!(project.read("tapes/a.jsonl"), before[0]);
    project
        .test(&["--record", "all"], "call read srv a")
        .exits(0)
        .says("dropped 1 call")
        .says("tools/call other");
    assert_eq!(project.read("tapes/b.jsonl"), before[1]);
    assert_eq!(project.list("tapes"), ["a.jsonl", "b.jsonl"]);
}

#[test]
fn the_mode_is_decided_for_each_server() {
    let project = Project::of_two();
    project.test(&[], "call read srv a").exits(0);
    let script = "call read srv a; call read srv b; true";
    finish(project.with_tests(&["run"], script).env("CI", "true")).exits(1).says(&native("tapes/b.jsonl"));
    assert_eq!(project.starts(), 1);
    finish(project.with_tests(&["run"], script).env("CI", "true").env("MCPREEL_RECORD", "once")).exits(0);
    assert_eq!(project.read("started"), "a\nb\n");
}

#[test]
fn new_starts_the_server_only_for_a_miss() {
    let project = Project::of_two();
    project.test(&[], "call read srv a; call read srv b").exits(0);
    let script = "call other srv a; call read srv a; call read srv b";
    project.test(&["--record", "new"], script).exits(0);
    assert_eq!(project.read("started"), "a\nb\na\n");
    project.uninstall();
    project.test(&[], script).exits(0);
}

#[test]
fn new_warns_of_a_recording_that_is_replayed_after_a_live_write() {
    let project = Project::of_two();
    project.test(&[], "call read srv a").exits(0);
    project
        .test(&["--record", "new"], &format!("call write srv a; feed '{READ}' srv a"))
        .exits(0)
        .prints("writes=0")
        .says("tools/call read is replayed, after a call that may have changed the live server");
}

#[test]
fn a_server_that_cannot_start_fails_the_run_however_the_tests_take_it() {
    let project = Project::of_two();
    project.uninstall();
    project.test(&[], "call read srv a; true").exits(1).says("srv");
    assert!(!project.path("tapes/a.jsonl").exists());
}

#[test]
fn a_server_that_nothing_reached_is_named_with_its_remedy() {
    let (_kept, nowhere) = wire::unused_address();
    let project = Project::new(json!({
        "a": {"command": "srv", "args": ["a"]},
        "absolute": {"command": "/opt/tool/bin/tool"},
        "pathed": {"command": "other", "env": {"PATH": "/opt/bin"}},
        "snake": {"command": "python3", "args": ["server.py"]},
        "changed": {"command": "srv", "args": ["--new"]},
        "my-api": {"url": format!("http://{nowhere}/mcp")},
    }));
    let done = project.test(&["--report", "report.json"], "call read srv a; call read srv --old").exits(0);
    let told = |name: &str| {
        done.stderr.split(&format!("\n  {name} ")).nth(1).unwrap().lines().take(3).collect::<String>()
    };
    let remedies = [
        ("absolute", "is a path"),
        ("pathed", "sets PATH"),
        ("snake", "sys.executable"),
        ("changed", "`srv --old`"),
        ("my-api", "MCPREEL_URL_MY_API"),
    ];
    for (name, remedy) in remedies {
        assert!(told(name).contains("not reached") && told(name).contains(remedy), "{}", done.stderr);
    }
    assert_eq!(project.json("report.json")["not_reached"].as_array().unwrap().len(), 5);
    project.test(&["--strict"], "call read srv a").exits(1).says("5 servers");
    project.test(&[], "true").exits(1).says("no server was reached");
}

#[test]
fn faults_count_across_processes_and_need_fire_on_only_one_server() {
    let project = Project::of_two();
    project.test(&[], BOTH).exits(0);
    let script = "call write srv a; say $?;".repeat(3) + "call read srv b";
    let done = project.test(&["--fault", "exit=9,tool=write,first=2"], &script).exits(0).says("2 faults");
    assert_eq!(Vec::from_iter(done.stdout.lines().filter(|line| !line.starts_with('{'))), ["9", "9", "0"]);
    project.test(&["--fault", "exit,tool=absent"], BOTH).exits(1).says("never fired");
    project.test(&["--fault", "exit,server=c"], BOTH).exits(2).says("no server");
    let refused = project.test(&["--fault", "status=503"], "say ran").exits(2).says("status=503");
    assert_eq!(refused.stdout, "");
}

#[test]
fn variables_reach_the_stand_ins() {
    let project = Project::of_two();
    let script = |folder: &str, id: &str| {
        format!(r#"set ARGUMENTS '"path":"{folder}/x","id":"{id}"'; call read srv a"#)
    };
    let flags = |var: &'static str| ["--var", var, "--bind", "$.params.arguments.id"];
    project.test(&flags("work=/first/folder"), &script("/first/folder", "one")).exits(0);
    assert!(project.read("tapes/a.jsonl").contains("{{var:work}}/x"));
    project.test(&flags("work=/second"), &script("/second", "two")).exits(0).says("replayed 1 call");
}

#[test]
fn mistakes_are_refused_before_the_tests_start() {
    let project = Project::of_two();
    let refuses =
        |complaint: &str| assert_eq!(project.test(&[], "say ran").exits(2).says(complaint).stdout, "");
    finish(&mut project.mcpreel(&["run", "--", "no-such-tests"])).exits(2).says("no-such-tests");
    finish(&mut project.mcpreel(&["run", "--", "peer", "say $1", "{url:a}"])).exits(2).says("`a` has no URL");
    project.write("tapes/a.jsonl", "<<<<<<< ours\n");
    refuses("a.jsonl, line 1");
    project.write("mcpreel.yaml", "config: .mcp.json\ncassettes: tapes\nservers:\n  c: {}\n");
    refuses("no server `c`");
    project.write("mcpreel.yaml", "config: .mcp.json\n");
    refuses("--cassettes DIR");
    project.write(".mcp.json", "{\n\"mcpServers\": {,}}");
    refuses(".mcp.json, line 2");
    project.write("mcpreel.yaml", "");
    project.test(&[], "true").exits(1).says("need --config");
    assert!(project.list("tmp").is_empty());
}

#[cfg(unix)]
#[test]
fn a_signal_reaches_the_tests_and_leaves_nothing_behind() {
    use rustix::process::Signal;
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let project = Project::of_two();
        // Even tests that end well when they are told to stop have not all run.
        // `wait` sees a signal that comes just before it blocks, which `read` can miss.
        let script = "trap 'exit 0' INT TERM; exec 3<&0; call read srv a; cat <&3 >/dev/null 2>&1 & wait";
        let mut run = Process::start(&mut project.with_shell_tests(&["run"], script));
        run.receive();
        assert_eq!(project.list("tmp").len(), 1);
        run.signal(signal);
        run.wait().exits(status).says("interrupted");
        assert!(project.list("tmp").is_empty() && !project.path("tapes/a.jsonl").exists());
    }
}

#[test]
fn a_session_that_outlives_the_tests_is_ended_and_kept() {
    let project = Project::of_two();
    // The stand-in's input is ours, which stays open.
    let mut run = Process::start(&mut project.with_tests(&["run"], "leave srv a"));
    run.write(format!("{READ}\n"));
    run.wait().exits(0).says(&native("tapes/a.jsonl was written"));
    assert!(project.read("tapes/a.jsonl").lines().last().unwrap().contains("\"end\""));
}

#[test]
fn tidy_prunes_what_a_run_left_unused() {
    let project = Project::of_two();
    project.test(&[], "call read srv a; call old srv a; call read srv b").exits(0);
    let (script, before) = ("call read srv a; call read srv b", project.read("tapes/a.jsonl"));
    let tidy = || project.run(&["tidy", "tapes/a.jsonl", "tapes/b.jsonl", "--prune", "report.json"]);
    project.test(&["--report", "report.json"], &format!("{script}; false")).exits(1);
    tidy().exits(2).says("prune after a clean run");
    project.test(&["--report", "report.json", "--strict"], script).exits(1).says("1 unused recording");
    tidy().exits(0).prints("pruned 1 call").prints("tools/call old").prints("b.jsonl: nothing to change");
    assert_eq!(project.read("tapes/a.jsonl").lines().count(), before.lines().count() - 2);
    tidy().exits(2).says("has changed since");
    project.test(&["--strict"], script).exits(0);
}

#[test]
fn a_live_server_that_dies_spoils_the_recording() {
    let project = Project::of_two();
    project.test(&[], BOTH).exits(0);
    let good = project.read("tapes/a.jsonl");
    project.install("bin/srv", "read; warn no database; exit 3");
    // The client's input stays open, so it is the server that ends the session.
    let mut run = Process::start(&mut project.with_tests(&["run", "--record", "all"], "srv a; true"));
    run.write(format!("{READ}\n"));
    run.wait().exits(1).says("a: the live server ended by itself with status 3");
    assert_eq!(project.read("tapes/a.jsonl"), good);
}

#[test]
fn the_stand_ins_of_a_killed_run_start_nothing() {
    let project = Project::of_two();
    let script = &format!("say {{}}; read; feed '{READ}' srv a");
    let mut run = Process::start(&mut project.with_tests(&["run"], script));
    run.receive();
    run.child.kill().unwrap();
    run.child.wait().unwrap();
    run.finish().says("cannot be reached or has ended");
    assert_eq!(project.starts(), 0);
}

#[test]
fn an_audit_file_is_recorded_by_many_processes_and_never_rewritten() {
    let project = Project::of_two();
    project.run(&["audit", "keygen", "ours.key"]).exits(0);
    project.test(&["--key", "ours.key"], "cd tmp; call read srv a & call other srv a").exits(0);
    project.run(&["audit", "verify", "tapes/a.jsonl"]).exits(0);
    project.test(&["--record", "all"], "call read srv a").exits(2).says("never rewritten");
    project.run(&["tidy", "tapes/a.jsonl", "--redact", "text"]).exits(2).says("never rewritten");

    project.run(&["wrap", ".mcp.json", "--key", "none.key"]).exits(2).says("there is no key");
    project.run(&["wrap", ".mcp.json", "--audit", "--key", "ours.key"]).exits(0);
    let args = &project.json(".mcp.json")["mcpServers"]["a"]["args"];
    assert_eq!(
        args.as_array().unwrap()[4..7],
        [json!("--audit"), json!("--key"), json!(project.path("ours.key"))]
    );
}

#[test]
fn tidy_passes_over_a_cassette_that_the_run_did_not_replay() {
    let project = Project::of_two();
    project.test(&[], "call read srv a; call old srv a; call read srv b").exits(0);
    let before = project.read("tapes/b.jsonl");
    project.test(&["--report", "r.json"], "call read srv a").exits(0);
    project.run(&["tidy", "tapes/b.jsonl", "--prune", "r.json"]).exits(2).says("prunes none");
    let done = project.run(&["tidy", "tapes", "--prune", "r.json"]).exits(0);
    done.prints("a.jsonl: pruned 1 call").prints("b.jsonl: not pruned: the report tells of no replay");
    assert!(!project.read("tapes/a.jsonl").contains("\"old\""));
    assert_eq!(project.read("tapes/b.jsonl"), before);
}
