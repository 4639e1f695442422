use rmcp::{ServiceExt, model::CallToolRequestParams as Call};

#[tokio::test]
async fn describes_a_job() {
    let server = mcpreel::Replay::new("tests/cassettes/queue.jsonl").start().unwrap();
    let client = ().serve(server.connect()).await.unwrap();
    let call = Call::new("describe_job").with_arguments(rmcp::object!({"job": "squares"}));
    assert_eq!(client.call_tool(call).await.unwrap().is_error, Some(false));
}
