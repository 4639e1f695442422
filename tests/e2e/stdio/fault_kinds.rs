//! Each kind of fault looks the same to a client of `replay`, `proxy` and `record`.

use super::*;

const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"n":1,"echo":{"name":"a","arguments":{}}}}"#;
const HALF: &str = ANSWER.split_at(ANSWER.len() / 2).0;

/// Makes one call under the fault in each of the three commands.
#[track_caller]
fn assert_shows(fault: &str, output: impl AsRef<[u8]>, code: i32) {
    let dir = recorded(calls("a"));
    for (command, server) in
        [("replay c.jsonl", ""), ("proxy", "-- peer echo"), ("record d.jsonl", "-- peer echo")]
    {
        let ended = dir.pipe(&[words(command), vec!["--fault", fault], words(server)].concat(), calls("a"));
        assert!(ended.bytes == output.as_ref(), "{command} --fault {fault}: {}", ended.stdout);
        ended.exits(code);
    }
    // These never let the request reach the server.
    let is_stopped = ["hang", "exit"].contains(&fault) || fault.contains("error");
    let said = Vec::from_iter((!is_stopped).then(|| ANSWER.parse::<Value>().unwrap()));
    assert_eq!(dir.events("d.jsonl", "server"), said);
    assert_eq!(each(&dir.events("d.jsonl", "fault"), "/spec"), json!([fault]));
}

#[test]
fn delay_and_drip_change_no_byte() {
    for fault in ["delay=10ms", "delay=1ms..10ms", "drip=1ms", "drip=0s,bytes=1"] {
        assert_shows(fault, format!("{ANSWER}\n"), 0);
    }
}

#[test]
fn hang_gives_nothing() {
    assert_shows("hang", "", 0);
}

#[test]
fn malformed_has_five_ways() {
    assert_shows("malformed", format!("{HALF}\n"), 0);
    assert_shows("malformed=garbage", "<<< this is not JSON >>>\n", 0);
    assert_shows(
        "malformed=utf8",
        [&ANSWER.as_bytes()[..ANSWER.len() - 1], b",\"\xFF\xFE\":0}\n"].concat(),
        0,
    );
    assert_shows(
        "malformed=shape",
        lines(&[json!({"jsonrpc": "2.0", "id": 1, "result": "not an object"})]),
        0,
    );
    let result = json!({"content": [{"type": "text", "text": "{\"result\": \"cut o"}], "isError": false});
    assert_shows("malformed=text", lines(&[json!({"jsonrpc": "2.0", "id": 1, "result": result})]), 0);
}

#[test]
fn exit_comes_before_during_or_after_the_answer() {
    assert_shows("exit", "", 1);
    assert_shows("exit=3,at=halfway", HALF, 3);
    assert_shows("exit=0,at=after", format!("{ANSWER}\n"), 0);
}

#[test]
fn disconnect_closes_the_stream_while_the_client_still_writes() {
    assert_shows("disconnect,at=halfway", HALF, 0);
    assert_shows("disconnect,at=after", format!("{ANSWER}\n"), 0);
    let dir = recorded(calls("a"));
    for command in ["replay c.jsonl --fault disconnect", "proxy --fault disconnect -- peer echo"] {
        let mut client = dir.start(&words(command));
        client.write(calls("a"));
        assert_eq!(client.line(), None);
        client.finish().exits(0);
    }
}

#[test]
fn unavailable_starts_no_server() {
    let dir = recorded(calls("a"));
    let commands = [
        "replay c.jsonl --fault unavailable",
        "proxy --fault unavailable -- peer echo",
        "record d.jsonl --fault unavailable -- peer echo",
    ];
    for command in commands {
        assert_eq!(dir.start(&words(command)).wait().exits(1).says("unavailable").stdout, "");
    }
    assert_eq!(dir.read("starts"), "");
}

#[test]
fn errors_are_of_the_protocol_or_of_the_tool() {
    let error = |code: i32, message: &str| {
        lines(&[json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}})])
    };
    assert_shows("error", error(-32603, "Fault injected by mcpreel"), 0);
    assert_shows("error=-32001,message=\"Busy, sorry\"", error(-32001, "Busy, sorry"), 0);
    let result = json!({"content": [{"type": "text", "text": "it's full"}], "isError": true});
    assert_shows("tool-error=it's full", lines(&[json!({"jsonrpc": "2.0", "id": 1, "result": result})]), 0);
}

#[test]
fn an_answer_can_be_misaddressed_doubled_or_preceded_by_noise() {
    assert_shows("wrong-id", ANSWER.replace(r#""id":1"#, r#""id":1000001"#) + "\n", 0);
    assert_shows("duplicate", format!("{ANSWER}\n{ANSWER}\n"), 0);
    assert_shows("noise=DEBUG hello", format!("DEBUG hello\n{ANSWER}\n"), 0);
}

#[test]
fn patch_sets_removes_and_renames() {
    let patched = |old: &str, new: &str| ANSWER.replace(old, new) + "\n";
    assert_shows(r#"patch=$.result.n,set=[1,"a,b"]"#, patched(r#""n":1"#, r#""n":[1,"a,b"]"#), 0);
    assert_shows("patch=$.result.n,remove", patched(r#""n":1,"#, ""), 0);
    assert_shows("patch=$..name,rename=title", patched("name", "title"), 0);
}
