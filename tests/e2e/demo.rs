//! `mcpreel demo`: the tour, and the server through rmcp's client.

use std::process::Stdio;

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::support::{Dir, MCPREEL, Process};

#[test]
fn the_tour_records_replays_misses_and_crashes() {
    let dir = Dir::new();
    // Neither the user's settings file nor their variables reach the tour.
    dir.write("mcpreel.yaml", "not a setting: 1");
    let tour = Process::start(dir.command(&["demo"]).env("MCPREEL_RECORD", "not a mode")).finish().exits(0);
    tour.prints("progress: checked, stored, closed")
        .prints("All 5 answers are the same")
        .prints("$.params.arguments.title")
        .prints("exit status 1")
        .prints("the server died");
}

#[cfg(unix)]
#[test]
fn the_commands_that_the_tour_suggests_work() {
    let dir = Dir::new();
    let tour = dir.run(&["demo"]).exits(0).stdout;
    let suggestions = tour.split("\n   # ").skip(1);
    let commands: Vec<_> = suggestions.map(|suggestion| suggestion.lines().nth(1).unwrap()).collect();
    let [show, replay, verify, view] = commands[..] else { panic!("{commands:?}") };
    let start = |command: &str| {
        let mut shell = std::process::Command::new("sh");
        Process::start(shell.args(["-c", command]).current_dir(dir.path(".")).env_clear())
    };
    start(show).finish().exits(0).prints("Resize photos");
    start(replay).finish().exits(0).prints(r#"\"state\":\"done\""#);
    start(verify).finish().exits(1).prints("file_path").prints("steps").prints("list_tasks");
    start(&verify.replace(" --changed", "")).finish().exits(0);
    assert!(start(&format!("exec {view}")).line().unwrap().starts_with(b"http://127.0.0.1:"));
}

#[test]
fn the_tour_overwrites_nothing_and_leaves_only_its_cassette() {
    let dir = Dir::new();
    dir.write("demo.jsonl", "mine");
    dir.run(&["demo"]).exits(0).prints("show demo-2.jsonl");
    let first = dir.read("demo-2.jsonl");
    dir.run(&["demo"]).exits(0).prints("show demo-3.jsonl");
    assert_eq!((dir.read("demo.jsonl"), dir.read("demo-2.jsonl")), ("mine".to_owned(), first));
    assert_eq!(std::fs::read_dir(dir.path(".")).unwrap().count(), 3);
}

struct Server {
    client: RunningService<RoleClient, ()>,
    process: Child,
}

impl Server {
    async fn start(flags: &[&str], opening: ClientLifecycleMode) -> Self {
        let mut command = Command::new(MCPREEL);
        command
            .env_clear()
            .args(["demo", "--serve"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let pipes = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
        Self { client: ().serve_with_lifecycle(pipes, opening).await.unwrap(), process }
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> Value {
        let call = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let result = self.client.call_tool(call).await.unwrap();
        let answer: Value = serde_json::from_str(&result.content[0].as_text().unwrap().text).unwrap();
        assert_eq!(result.is_error, Some(answer.get("error").is_some()), "{answer}");
        answer
    }

    async fn run_to_the_end(&self, job: &str) -> Value {
        let run = json!({"run_id": self.call("start_run", json!({"job": job})).await["run_id"]});
        for state in ["running", "running", "done", "done"] {
            assert_eq!(self.call("poll_run", run.clone()).await["state"], state);
        }
        self.call("get_artifacts", run).await
    }

    async fn tools(&self) -> Vec<String> {
        self.client.list_all_tools().await.unwrap().iter().map(|tool| tool.name.to_string()).collect()
    }
}

#[tokio::test]
async fn a_task_lives_its_life_in_both_eras() {
    let stateless = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for opening in [ClientLifecycleMode::Initialize, stateless] {
        let mut server = Server::start(&[], opening).await;
        let steps = [
            ("enqueue", json!({"title": "a", "idempotency_key": "k"}), "task_id", json!("task-1")),
            ("enqueue", json!({"title": "b", "idempotency_key": "k"}), "error", json!("conflict")),
            ("enqueue", json!({"title": "c"}), "task_id", json!("task-2")),
            ("enqueue", json!({"title": "c"}), "task_id", json!("task-3")),
            ("complete", json!({"task_id": "task-1"}), "error", json!("wrong_state")),
            ("claim", json!({"task_id": "task-1", "worker": "w1"}), "state", json!("claimed")),
            ("claim", json!({"task_id": "task-1", "worker": "w2"}), "error", json!("already_claimed")),
            ("report", json!({"task_id": "task-1", "percent": 40}), "percent", json!(40)),
            ("report", json!({"task_id": "task-1", "percent": 101}), "error", json!("out_of_range")),
            ("complete", json!({"task_id": "task-1", "result": "ok"}), "state", json!("done")),
            ("fail", json!({"task_id": "task-1", "reason": "late"}), "error", json!("wrong_state")),
            ("status", json!({"task_id": "task-1"}), "outcome", json!("ok")),
            ("claim", json!({"task_id": "task-2", "worker": "w2"}), "worker", json!("w2")),
            ("fail", json!({"task_id": "task-2", "reason": "no disk"}), "state", json!("failed")),
            ("status", json!({"task_id": "task-9"}), "error", json!("not_found")),
        ];
        for (tool, arguments, field, expected) in steps {
            assert_eq!(server.call(tool, arguments.clone()).await[field], expected, "{tool} {arguments}");
        }
        server.client.cancel().await.unwrap();
        assert!(server.process.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn runs_repeat_or_vary_or_never_end_as_their_job_says() {
    let server = Server::start(&[], ClientLifecycleMode::Initialize).await;
    let squares = server.run_to_the_end("squares").await;
    assert_eq!(squares["artifacts"][0]["content"], "n,square\n1,1\n2,4\n3,9\n");
    assert_eq!(server.run_to_the_end("squares").await, squares);
    assert_ne!(server.run_to_the_end("lottery").await, server.run_to_the_end("lottery").await);

    let run = json!({"run_id": server.call("start_run", json!({"job": "endless"})).await["run_id"]});
    for _ in 0..10 {
        assert_eq!(server.call("poll_run", run.clone()).await["state"], "running");
    }
    assert_eq!(server.call("get_artifacts", run).await["error"], "wrong_state");
}

#[tokio::test]
async fn the_changed_server_renames_a_field_drops_one_and_adds_a_tool() {
    let before = Server::start(&[], ClientLifecycleMode::Initialize).await;
    let after = Server::start(&["--changed"], ClientLifecycleMode::Initialize).await;
    assert_eq!(
        before.call("describe_job", json!({"job": "squares"})).await,
        json!({"job": "squares", "file_path": "jobs/squares.toml", "steps": 3, "deterministic": true})
    );
    assert_eq!(
        after.call("describe_job", json!({"job": "squares"})).await,
        json!({"job": "squares", "file": "jobs/squares.toml", "deterministic": true})
    );
    let (known, mut added) = (before.tools().await, after.tools().await);
    added.retain(|tool| !known.contains(tool));
    assert_eq!(added, ["list_tasks"]);
}
