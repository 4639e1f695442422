//! Each answer goes to the request that it is for.

use super::*;

#[test]
fn ids_keep_their_type() {
    let ask = |ids: &Value| {
        lines(
            &["a", "b", "c", "d"]
                .iter()
                .zip(0..)
                .map(|(name, at)| call(ids[at].clone(), name, json!({})))
                .collect::<Vec<_>>(),
        )
    };
    let (dir, recorded) = (Dir::new(), json!(["1", 1, 0, ""]));
    // It answers only when all four are in flight, and then the last first.
    let answer = |(at, name)| result(recorded[at].clone(), json!({"echo": tool(name, json!({}))}));
    dir.write("answers", lines(&[(3, "d"), (2, "c"), (1, "b"), (0, "a")].map(answer)));
    dir.write("server.steps", "read; read; read; read; send answers; cat");
    dir.pipe(&words("record c.jsonl -- peer server.steps"), ask(&recorded)).exits(0);
    let ids = json!([1, "", "1", 0]);
    let answers = dir.pipe(&words("replay c.jsonl --strict"), ask(&ids)).exits(0).messages();
    assert_eq!(each(&answers, "/id"), ids);
    assert_eq!(each(&answers, "/result/echo/name"), json!(["a", "b", "c", "d"]));
}

#[test]
fn a_cancelled_call_gets_no_late_answer_and_holds_nothing_up() {
    let dir = recorded(calls("slow"));
    for command in ["replay c.jsonl --fault delay=1h", "proxy --fault delay=1h -- peer echo"] {
        let mut client = dir.start(&words(command));
        client.write(lines(&[call(0, "slow", json!({})), cancel(0)]));
        assert_eq!(client.ask(1, "ping", json!({}))["id"], 1, "{command}");
        assert_eq!(client.finish().exits(0).stdout, "", "{command}");
    }
}

/// During a call it asks the client a question under the same id, and answers with the reply.
const ASKING: &str = r#"
read
say '{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"message":"Sure?"}}'
read REPLY
say '{"jsonrpc":"2.0","id":1,"result":{"reply":'$REPLY'}}'
drain
"#;

fn reply(action: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": {"action": action}})
}

fn recorded_with_accept() -> Dir {
    let dir = Dir::new();
    dir.write("server.steps", ASKING);
    let mut client = dir.start(&words("record c.jsonl -- peer server.steps"));
    assert_eq!(client.ask(1, "tools/call", tool("delete", json!({})))["method"], "elicitation/create");
    client.send(&reply("accept"));
    client.finish().exits(0);
    dir
}

#[test]
fn replay_waits_for_the_reply_to_a_request_of_the_server() {
    let dir = recorded_with_accept();
    let mut client = dir.start(&words("replay c.jsonl --strict"));
    assert_eq!(client.ask(1, "tools/call", tool("delete", json!({})))["method"], "elicitation/create");
    assert_eq!(client.ask(2, "ping", json!({}))["id"], 2);
    client.send(&reply("accept"));
    assert_eq!(client.receive()["result"]["reply"], reply("accept"));
    client.finish().exits(0);
}

#[test]
fn another_reply_than_the_recorded_one_is_a_miss() {
    let input = calls("delete") + &lines(&[reply("decline")]);
    let replayed = recorded_with_accept().pipe(&words("replay c.jsonl"), input);
    let replayed = replayed.exits(1).says(r#"$.result.action: recorded "accept", received "decline""#);
    assert_eq!(replayed.messages()[1]["error"]["data"]["reason"], "different_reply");
}

#[test]
fn a_retry_with_other_input_is_a_miss() {
    let retry = |action: &str| {
        let params =
            json!({"name": "delete", "requestState": "s1", "inputResponses": {"sure": {"action": action}}});
        lines(&[request(2, "tools/call", params)])
    };
    let dir = recorded(retry("accept"));
    dir.pipe(&words("replay c.jsonl"), retry("accept")).exits(0);
    dir.pipe(&words("replay c.jsonl"), retry("decline")).exits(1).says("$.params.inputResponses.sure.action");
}

#[test]
fn polled_jobs_keep_their_own_order_in_any_interleaving() {
    let polls = |jobs: &str| {
        lines(
            &jobs.chars().zip(1..).map(|(job, id)| call(id, "poll", json!({"job": job}))).collect::<Vec<_>>(),
        )
    };
    let answers = recorded(polls("abcabcabc")).pipe(&words("replay c.jsonl"), polls("cccabbaaba")).exits(0);
    assert_eq!(each(&answers.messages(), "/result/n"), json!([3, 6, 9, 1, 2, 5, 4, 7, 8, 7]));
}

#[test]
fn an_empty_list_is_not_an_absent_one_and_one_write_is_not_two() {
    let dir = recorded(lines(&[call(1, "update", json!({"tags": []})), call(2, "claim", json!({}))]));
    let replay = |tools| dir.pipe(&words("replay c.jsonl"), calls(tools));
    replay("update").exits(1).says("$.params.arguments.tags: recorded [], received nothing");
    assert_eq!(
        each(&replay("claim claim").exits(1).messages(), "/error/data/reason"),
        json!([null, "used_up"])
    );
}
