//! The `mcpreel` library, with rmcp's client.

use std::process::Stdio;

use mcpreel::{Answer, Replay, Server, Stub};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceExt,
    model::{CallToolRequestParams, ProtocolVersion},
    service::RunningService,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{Dir, Value, json, request, tool};

type Client = RunningService<RoleClient, ()>;

/// `enqueue`, `status`, `claim`, `status` and `describe_job`, recorded from the demo server.
fn queue() -> Replay {
    Replay::new("tests/cassettes/queue.jsonl")
}

async fn client(server: &Server) -> Client {
    ().serve(server.connect()).await.unwrap()
}

async fn call(client: &Client, name: &'static str, arguments: Value) -> Result<Value, rmcp::ServiceError> {
    let call = CallToolRequestParams::new(name).with_arguments(arguments.as_object().unwrap().clone());
    Ok(serde_json::from_str(&client.call_tool(call).await?.content[0].as_text().unwrap().text).unwrap())
}

#[test]
fn the_first_test_in_the_docs_is_the_one_that_runs_here() {
    let first = include_str!("first.rs");
    assert!(first.lines().count() < 10);
    assert!(include_str!("../../../docs/rust.md").contains(first));
}

#[tokio::test]
async fn clients_share_one_position_and_their_calls_are_listed() {
    let (server, task) = (queue().start().unwrap(), json!({"task_id": "task-1"}));
    let mut states = Vec::new();
    for (name, arguments) in [
        ("status", task.clone()),
        ("claim", json!({"task_id": "task-1", "worker": "w1"})),
        ("status", task.clone()),
    ] {
        states.push(call(&client(&server).await, name, arguments).await.unwrap()["state"].take());
    }
    assert_eq!(states, ["queued", "claimed", "claimed"]);
    let calls = server.calls();
    assert_eq!(
        calls.iter().map(|call| call.tool.as_deref().unwrap()).collect::<Vec<_>>(),
        ["status", "claim", "status"]
    );
    assert_eq!((&*calls[0].method, &calls[0].params["arguments"]), ("tools/call", &task));
}

#[tokio::test]
async fn a_stateless_client_is_served_too() {
    let server = queue().start().unwrap();
    let opening = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: None,
    };
    let client = ().serve_with_lifecycle(server.connect(), opening).await.unwrap();
    assert_eq!(call(&client, "describe_job", json!({"job": "squares"})).await.unwrap()["steps"], 3);
}

#[tokio::test]
#[should_panic(expected = "$.params.arguments.job")]
async fn a_swallowed_miss_fails_the_test() {
    let server = queue().start().unwrap();
    _ = call(&client(&server).await, "describe_job", json!({"job": "cubes"})).await;
}

#[tokio::test]
#[should_panic(expected = "the test's own")]
async fn a_test_that_has_failed_keeps_its_own_message() {
    let _server = queue().fault("hang").start().unwrap();
    panic!("the test's own");
}

#[tokio::test]
async fn finish_hands_over_a_failed_verdict() {
    let server = queue().fault("hang,tool=claim").strict().start().unwrap();
    _ = call(&client(&server).await, "describe_job", json!({"job": "cubes"})).await;
    let verdict = server.finish();
    assert!(!verdict.is_ok());
    assert_eq!(verdict.report["misses"][0]["differences"][0]["recorded"], r#""squares""#);
    for reason in ["cubes", "never fired", "unused recordings"] {
        assert!(verdict.to_string().contains(reason), "{verdict}");
    }
}

#[tokio::test]
async fn a_crash_is_counted_across_connections() {
    let server = queue().fault("exit,first=2").start().unwrap();
    let mut outcomes = Vec::new();
    for _ in 0..3 {
        outcomes
            .push(call(&client(&server).await, "enqueue", json!({"title": "Resize photos"})).await.is_ok());
    }
    assert_eq!(outcomes, [false, false, true]);
}

#[tokio::test]
async fn an_unavailable_server_refuses_the_first_client() {
    let server = queue().fault("unavailable,first=1").start().unwrap();
    assert!(().serve(server.connect()).await.is_err());
    client(&server).await;
}

#[tokio::test]
async fn matching_can_be_loosened() {
    let title = "$.params.arguments.title";
    for (replay, echoed) in [(queue().bind(title), "Other words"), (queue().ignore(title), "Resize photos")] {
        let server = replay.reuse().start().unwrap();
        for _ in 0..2 {
            let task =
                call(&client(&server).await, "enqueue", json!({"title": "Other words"})).await.unwrap();
            assert_eq!(task["title"], echoed);
        }
    }
}

#[tokio::test]
async fn a_variable_takes_its_value_and_input_may_end_before_the_answer() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("pwd", json!({})), json!({"folder": "{{var:home}}"}))]);
    let server = Replay::new(dir.path("c.jsonl")).var("home", "/here").fault("delay=10ms").start().unwrap();
    let (mut stream, mut answer) = (server.connect(), String::new());
    stream.write_all(request(1, "tools/call", tool("pwd", json!({}))).to_string().as_bytes()).await.unwrap();
    stream.shutdown().await.unwrap();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(answer.contains(r#"{"folder":"/here"}"#), "{answer}");
}

#[test]
fn mistakes_are_named_at_the_start() {
    let mistakes = [
        (Replay::new("absent.jsonl"), "there is no cassette at absent.jsonl"),
        (queue().fault("dealy=1s"), "dealy"),
        (queue().fault("hang,server=git"), "named `queue`"),
        (queue().bind("$.["), "$.["),
        (queue().pace(f64::NAN), "pace"),
    ];
    for (replay, why) in mistakes {
        let error = replay.start().unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn a_port_serves_the_same_cassette_and_its_own_faults() {
    let server = queue().fault("status=503,first=1").start().unwrap();
    let url = server.listen().await.unwrap();
    // rmcp is built without HTTP here, so the proxy carries its client to the port.
    let dir = Dir::new();
    let mut bridge = tokio::process::Command::from(dir.command(&["proxy", "--url", &url]));
    bridge.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut bridge = bridge.kill_on_drop(true).spawn().unwrap();
    let client = ().serve((bridge.stdout.take().unwrap(), bridge.stdin.take().unwrap())).await.unwrap();
    let refusal = call(&client, "describe_job", json!({"job": "squares"})).await.unwrap_err();
    assert!(refusal.to_string().contains("503"), "{refusal}");
    assert_eq!(call(&client, "describe_job", json!({"job": "squares"})).await.unwrap()["steps"], 3);
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn stubs_are_given_at_the_start_or_midway_and_are_checked() {
    let states = ["queued", "done"].map(|state| Answer::json(json!({"state": state})));
    let server = queue().stub(Stub::tool("status", Answer::sequence(states))).start().unwrap();
    let (client, task) = (client(&server).await, json!({"task_id": "any"}));
    for state in ["queued", "done", "done"] {
        assert_eq!(call(&client, "status", task.clone()).await.unwrap()["state"], state);
    }
    server
        .stub(Stub::tool("status", Answer::error(-32000, "busy")).arguments(task.clone()).times(1))
        .unwrap();
    assert!(call(&client, "status", task.clone()).await.unwrap_err().to_string().contains("busy"));
    assert_eq!(server.calls()[3].stub.as_deref(), Some("status (stub 2)"));

    let stale = || Stub::tool("describe_job", Answer::json(json!({"path": "a"})));
    assert!(server.stub(stale()).unwrap_err().to_string().contains("did you mean `file_path`?"));
    assert!(queue().stub(stale()).start().is_err());
    let unused = Replay::without_cassette().stub(stale()).start().unwrap();
    let tools = self::client(&unused).await.list_all_tools().await.unwrap();
    assert_eq!(tools[0].name, "describe_job");
    assert!(unused.finish().to_string().contains("was never used"));
}
