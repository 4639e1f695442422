//! The scenarios in `examples/scenarios` that need only the demo server, live and then replayed.

use std::{fs, path::Path};

use super::*;

fn example(name: &str) -> String {
    format!("{}/examples/scenarios/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The examples start `mcpreel` from PATH.
fn live(dir: &Dir, args: &[&str]) -> Finished {
    Process::start(dir.command(args).env("PATH", Path::new(MCPREEL).parent().unwrap())).finish()
}

fn offline(dir: &Dir, args: &[&str]) -> Finished {
    Process::start(dir.command(args).env("PATH", "").env("CI", "true")).finish()
}

/// A failed scenario leaves its recording in a staging file.
fn adopt_staged(dir: &Dir) {
    assert!(!dir.path("c/demo.jsonl").exists());
    let staged = fs::read_dir(dir.path("c")).unwrap().next().unwrap().unwrap().path();
    fs::rename(staged, dir.path("c/demo.jsonl")).unwrap();
}

#[test]
fn a_run_gives_the_expected_files_twice() {
    let (dir, scenario) = (Dir::new(), example("run.yaml"));
    // As `sha256sum expected/result.csv` prints it.
    const SUM: &str = "c9d4c4c63fa162a29d3fbbf201b7cfd5ffeefcc5ea96f406c5811e81702e8566";
    for drive in [live, offline] {
        let report =
            drive(&dir, &["drive", &scenario, "--cassettes", "c", "--repeat", "2", "--strict", "--json"])
                .exits(0)
                .report();
        assert_eq!(report["checksums"]["result"], json!([SUM, SUM]));
        assert_eq!(report["calls"].as_array().unwrap().len(), 12);
    }
}

#[test]
fn a_result_that_is_not_deterministic_is_caught() {
    let (dir, scenario) = (Dir::new(), example("lottery.yaml"));
    let args = ["drive", &scenario, "--cassettes", "c", "--repeat", "2"];
    live(&dir, &args[..2]).exits(0);
    live(&dir, &args)
        .exits(1)
        .prints("files is not deterministic: artifacts[0].content is")
        .says("the scenario failed");
    adopt_staged(&dir);
    offline(&dir, &args).exits(1).prints("files is not deterministic: artifacts[0].content is");
}

#[test]
fn a_poll_that_never_ends_times_out() {
    let (dir, scenario) = (Dir::new(), example("endless.yaml"));
    let args = ["drive", &scenario, "--cassettes", "c"];
    live(&dir, &args).exits(1).prints("timed out after 1s").prints(r#"state is "running", not "done""#);
    adopt_staged(&dir);
    offline(&dir, &args).exits(1).prints("timed out after 1s");
}

#[test]
fn a_tasks_life_plays_and_its_cassette_is_true() {
    let (dir, scenario) = (Dir::new(), example("tasks.yaml"));
    for drive in [live, offline] {
        drive(&dir, &["drive", &scenario, "--cassettes", "c"])
            .exits(0)
            .prints("a second claim is refused")
            .prints("passed (11 steps)");
    }
    dir.run(&["check", "c"]).exits(0);
    dir.run(&[&["verify", "c/demo.jsonl"][..], &DEMO].concat()).exits(0).prints("11 skipped");
    dir.run(&[&["verify", "c/demo.jsonl", "--all"][..], &DEMO].concat())
        .exits(0)
        .prints("12 sent, 0 skipped");
}

#[test]
fn each_command_names_all_three_changes_and_none_of_the_same_server() {
    let (dir, scenario, contract) = (Dir::new(), example("describe.yaml"), example("demo.contract.yaml"));
    let changed = [&DEMO[..], &["--changed"]].concat();
    live(&dir, &["drive", &scenario, "--cassettes", "old"]).exits(0);
    for (server, status) in [(&DEMO[..], 0), (&changed, 1)] {
        dir.run(&[&["drive", &scenario, "--cassettes", "new", "--record", "all"], server].concat()).exits(0);
        for command in [
            [&["verify", "old/demo.jsonl"], server].concat(),
            vec!["diff", "old/demo.jsonl", "new/demo.jsonl"],
            vec!["check", "new/demo.jsonl", "--contract", &contract],
        ] {
            let done = dir.run(&command).exits(status);
            match status {
                0 => assert_eq!(done.stdout.lines().count(), 1, "{}", done.stdout),
                _ => {
                    _ = done
                        .prints("text.file_path: ")
                        .prints("renamed to file")
                        .prints("text.steps: ")
                        .prints("tool list_tasks")
                }
            }
        }
    }
    dir.run(&[&["verify", "old/demo.jsonl", "--update"][..], &changed].concat()).exits(0).prints("updated");
    dir.run(&["diff", "old/demo.jsonl", "new/demo.jsonl"]).exits(0);
}
