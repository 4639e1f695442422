//! `mcpreel sweep`

use super::project::*;
use crate::support::*;

/// Retries `read` once, takes no failure of `write` well, and waits for ever if `other` fails.
/// The last `read` is the same call again, and so no new row.
const TESTS: &str = r#"
say DB_PASSWORD=made-up-password
works read srv a || works read srv a || exit 1
set ARGUMENTS '"n":2'; works read srv a || works read srv a || exit 1
works read srv a
works write srv a || exit 4
works other srv b || hang
"#;

fn recorded(script: &str) -> Project {
    let project = Project::of_two();
    project.test(&[], script).exits(0);
    project.uninstall();
    project
}

fn sweep(project: &Project, flags: &[&str], script: &str) -> Finished {
    finish(&mut project.with_tests(&[&["sweep"], flags].concat(), script))
}

fn cells(done: &Finished) -> Vec<Value> {
    done.report()["cells"].as_array().unwrap().clone()
}

fn without_other() -> &'static str {
    TESTS.split("works other").next().unwrap()
}

#[test]
fn each_cell_is_judged_and_can_be_reproduced() {
    let project = recorded(TESTS);
    let done = sweep(&project, &["--fault", "error", "--timeout", "5s", "--json", "--junit", "j.xml"], TESTS)
        .exits(1);
    let cells = cells(&done);
    let found: Vec<_> =
        cells.iter().map(|cell| [&cell["call"], &cell["status"]].map(|it| it.as_str().unwrap())).collect();
    let expected = [
        ["read", "passed"],
        [r#"read {"n":2}"#, "passed"],
        [r#"write {"n":2}"#, "failed"],
        [r#"other {"n":2}"#, "hung"],
    ];
    assert_eq!(found, expected);
    assert_eq!(project.read("j.xml").matches("<failure").count(), 1);
    assert!(project.list("tmp").is_empty());

    let output = project.read(cells[2]["output"].as_str().unwrap());
    assert!(output.contains("DB_PASSWORD=") && !output.contains("made-up"), "{output}");
    let again = cells[2]["command"].as_str().unwrap();
    assert_eq!(again, "mcpreel run --record none --fault error,server=a,line=14,first=1 -- peer tests.steps");
    finish(&mut project.mcpreel(&again.split(' ').skip(1).collect::<Vec<_>>())).exits(4);
}

#[test]
fn the_table_has_the_default_faults_and_failures_count_only_if_required() {
    let (project, script) = (recorded(without_other()), without_other());
    // These clients close their input at once, so even a `hang` ends.
    let done = sweep(&project, &["--jobs", "3"], script)
        .exits(0)
        .prints("19 cells: 13 passed, 0 not reached, 6 failed");
    let table: Vec<_> =
        done.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(table[0], "server call unavailable exit hang malformed malformed=text error tool-error");
    assert_eq!(table[1], "a (start) failed - - - - - -");
    assert_eq!(table[2], "a read - passed passed passed passed passed passed");
    sweep(&project, &["--fault", "exit", "--require", "pass"], script).exits(1).prints("again:  mcpreel run");
}

#[test]
fn shards_share_out_the_cells() {
    let (project, script) = (recorded(without_other()), without_other());
    let commands = |flags: &[&str]| {
        let done =
            sweep(&project, &[&["--json", "--fault", "exit", "--fault", "error"], flags].concat(), script);
        cells(&done.exits(0)).iter().map(|cell| cell["command"].to_string()).collect::<Vec<_>>()
    };
    let (mut whole, mut parts) =
        (commands(&[]), ["1/4", "2/4", "3/4", "4/4"].map(|it| commands(&["--shard", it])).concat());
    whole.sort();
    parts.sort();
    assert_eq!((whole.len(), whole), (6, parts));
    sweep(&project, &["--shard", "0/2"], script).exits(2).says("I/N");
}

#[test]
fn a_call_that_does_not_come_again_is_not_reached_and_a_swallowed_miss_fails() {
    let script = "exists seen || call first srv a; append seen; works read srv a || call spare srv a; true";
    let project = recorded(script);
    std::fs::remove_file(project.path("seen")).unwrap();
    let cells = cells(&sweep(&project, &["--json", "--fault", "error"], script).exits(0));
    assert_eq!([&cells[0]["status"], &cells[1]["status"]], ["not_reached", "failed"]);
    assert_eq!(cells[0]["message"], "the call did not come this time");
    assert!(cells[1]["message"].as_str().unwrap().contains("1 miss"));
}

#[test]
fn a_sweep_needs_a_clean_run_and_never_records() {
    let project = Project::of_two();
    let flags = ["sweep", "--report", "r.json", "--junit", "j.xml"];
    let mut command = project.with_tests(&flags, "call read srv a; true");
    finish(command.env("MCPREEL_RECORD", "all")).exits(1).prints("does not pass even without a fault");
    assert!(project.json("r.json")["ok"] == false && project.read("j.xml").contains("<failure"));
    assert_eq!((project.starts(), project.list("tapes")), (0, vec![]));
    project.test(&[], "call read srv a").exits(0);
    sweep(&project, &["--fault", "exit,tool=read"], "call read srv a")
        .exits(2)
        .says("sweep chooses the call");
    sweep(&project, &["--fault", "status=500"], "call read srv a").exits(2).says("status=500");
    sweep(&project, &["--report", "tapes/a.jsonl"], "append ran").exits(2).says("is a cassette");
    assert!(!project.path("ran").exists());
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_cells_under_way() {
    let script = "works read srv a || { echo $$ > stuck; mkfifo never; read -r line < never; }";
    let project = recorded("works read srv a");
    assert!(std::process::Command::new("mkfifo").arg(project.path("stuck")).status().unwrap().success());
    let sweep =
        Process::start(&mut project.with_shell_tests(&["sweep", "--fault=error", "--junit=j.xml"], script));
    let tests = rustix::process::Pid::from_raw(project.read("stuck").trim().parse().unwrap()).unwrap();
    sweep.signal(rustix::process::Signal::INT);
    sweep.wait().exits(130);
    assert!(project.read("j.xml").contains(r#"<failure message="interrupted">"#));
    assert!(rustix::process::test_kill_process(tests).is_err() && project.list("tmp").is_empty());
}

#[test]
fn a_fault_that_was_asked_for_and_fired_in_no_cell_fails_the_sweep() {
    let script = "call read srv a; call other srv b; true";
    let project = recorded(script);
    sweep(&project, &["--fault", "exit,nth=5", "--fault", "error", "--junit", "j.xml"], script)
        .exits(1)
        .prints("the fault `exit,nth=5` fired in no cell")
        .prints("the call came 1 time, but the fault did not fire");
    assert_eq!(project.read("j.xml").matches("<failure").count(), 2);
    let done =
        sweep(&project, &["--fault", "unavailable,nth=5", "--json", "--shard", "1/2"], script).exits(1);
    assert_eq!(done.report()["unfired"], json!(["unavailable,nth=5"]));
    done.prints("the server was started, but");
}

#[test]
fn a_shard_does_not_fail_for_a_fault_that_fires_in_another() {
    let script = "call read srv a; call read srv b; call other srv b; true";
    let (project, flags) =
        (recorded(script), ["--fault", "unavailable,nth=2", "--shard", "1/2", "--report", "r.json"]);
    sweep(&project, &flags, script).exits(0).prints("1 cell: 0 passed, 1 not reached");
    assert_eq!(
        [&project.json("r.json")["version"], &project.json("r.json")["ok"]],
        [&json!(1), &json!(true)]
    );
}
