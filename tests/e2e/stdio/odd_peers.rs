//! Peers that bend the protocol in ways that the official clients accept.

use super::*;

/// A folder in which the server has said `lines` to one call with the id 1.
fn answered(lines: &str) -> Dir {
    let dir = Dir::new();
    dir.write("said", lines);
    dir.write("server.steps", "read; send said; drain");
    assert_eq!(dir.pipe(&words("record c.jsonl -- peer server.steps"), calls("a")).exits(0).stdout, lines);
    dir
}

#[test]
fn each_odd_answer_is_paired_stored_and_replayed() {
    let cases = [
        "{\"jsonrpc\":\"2.0\",\"id\":\"ID\",\"result\":{}}\n",
        "{\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{\"mean\":NaN,\"range\":[-Infinity,Infinity]}}\n",
        "{\"jsonrpc\":\"2.0\",\"id\":null,\"method\":\"notifications/message\"}\n{\"id\":ID,\"result\":{},\"error\":null}\n",
    ];
    for said in cases {
        let dir = answered(&said.replace("ID", "1"));
        // Every line of the cassette is still JSON.
        assert_eq!(dir.events("c.jsonl", "end").len(), 1);
        for flags in ["--strict", "--fault delay=1ms"] {
            let replayed =
                dir.pipe(&words(&format!("replay c.jsonl {flags}")), lines(&[call(77, "a", json!({}))]));
            assert_eq!(replayed.exits(0).stdout, said.replace("ID", "77"));
        }
        assert_eq!(
            dir.run(&words("export c.jsonl --format json")).exits(0).report()["calls"][0]["status"],
            "ok"
        );
        dir.run(&words("check c.jsonl")).exits(1);
    }
}

#[test]
fn a_log_line_with_the_id_of_a_call_is_not_its_answer() {
    let answer = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n";
    let dir = answered(&format!("{{\"level\":\"info\",\"id\":1,\"error\":\"retrying\"}}\n{answer}"));
    assert_eq!(dir.pipe(&words("replay c.jsonl --strict"), calls("a")).exits(0).stdout, answer);
}

#[test]
fn a_secret_beside_a_nan_is_hidden_by_its_path() {
    let dir =
        answered("{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"mean\":NaN,\"email\":\"ada@example.com\"}}\n");
    dir.run(&words("tidy c.jsonl --redact $.result.email")).exits(0);
    dir.pipe(&words("replay c.jsonl"), calls("a"))
        .exits(0)
        .prints(r#""mean":NaN,"email":"{{issued:email}}""#);
}

#[test]
fn messages_that_are_framed_by_length_are_refused_at_once() {
    let body = call(1, "a", json!({})).to_string();
    let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
    let dir = recorded(calls("a"));
    for (command, input) in [("record d.jsonl -- peer echo", &framed), ("replay c.jsonl", &framed.repeat(2))]
    {
        let mut client = dir.start(&words(command));
        client.write(input);
        client.wait().exits(2).says("framed with Content-Length");
    }
    dir.write("said", &framed);
    dir.start(&["proxy", "--", "peer", "send said; cat"]).wait().exits(2).says("framed with Content-Length");
    dir.pipe(&words("proxy -- peer echo"), framed + "\n").exits(0).prints("\"n\":1");
}
