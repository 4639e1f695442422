//! What is sent is what arrives, is stored and is played again.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::*;

/// A server that reads one line, then prints `reply`.
fn replying(reply: impl AsRef<[u8]>) -> Dir {
    let dir = Dir::new();
    dir.write("reply", reply);
    dir.write("server.steps", "read; send reply; drain");
    dir
}

#[test]
fn characters_cut_between_two_reads_arrive_whole() {
    let message = |id: usize| format!("{}\n", call(id, "say", json!({"text": "é日🦀"}))).into_bytes();
    let (dir, count) = (folder(), message(100).len());
    let converse = |command: &str| {
        let mut process = dir.start(&words(command));
        // The answer to one message shows that the head of the next, written with it, has been read.
        let (mut heard, mut tail) = (Vec::new(), message(100));
        for cut in 1..=count {
            let next = if cut < count { message(100 + cut) } else { Vec::new() };
            let (head, rest) = next.split_at(cut.min(next.len()));
            process.write([&tail, head].concat());
            heard.extend(process.line().unwrap());
            tail = rest.to_vec();
        }
        process.finish().exits(0);
        String::from_utf8(heard).unwrap()
    };
    let live = converse("record c.jsonl -- peer echo");
    assert_eq!(dir.read("seen").into_bytes(), (100..100 + count).flat_map(message).collect::<Vec<_>>());
    assert_eq!(live.matches("é日🦀").count(), count);
    assert_eq!(converse("replay c.jsonl"), live);
}

#[test]
fn large_messages_cross_in_both_directions_at_once() {
    for size in [65_537, 32 << 20] {
        let padded = |head: &str| format!("{head}{}\"}}}}\n", "x".repeat(size - head.len() - 3));
        let request = padded(r#"{"jsonrpc":"2.0","id":1,"method":"put","params":{"data":""#);
        let answer = padded(r#"{"jsonrpc":"2.0","id":1,"result":{"data":""#);
        let news = answer.replacen(r#""id":1,"result""#, r#""method":"n","params""#, 1);
        let dir = Dir::new();
        dir.write("news", &news);
        dir.write("answer", &answer);
        // It reads nothing until it has written, while the client writes before it reads.
        dir.write("server.steps", "send news; read LINE; append seen $LINE; send answer; drain");
        let live = dir.pipe(&words("record c.jsonl -- peer server.steps"), &request).exits(0);
        assert!(live.stdout == news + &answer && dir.read("seen") == request, "{size} bytes, live");
        let replayed = dir.pipe(&words("replay c.jsonl"), &request).exits(0);
        assert!(replayed.stdout.ends_with(&answer), "{size} bytes, replayed");
    }
}

#[test]
fn stray_output_is_forwarded_and_stored_with_one_warning() {
    let output = "booting\n\n\u{feff}{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"ok\":true}}\n";
    let dir = replying(output);
    let live = dir.pipe(&words("record c.jsonl -- peer server.steps"), calls("a")).exits(0);
    assert_eq!(live.stdout, output);
    assert_eq!(live.stderr.matches("not plain JSON").count(), 1, "{}", live.stderr);
    assert_eq!(dir.events("c.jsonl", "server_text"), ["booting", ""]);
    let replayed = dir.pipe(&words("replay c.jsonl"), calls("a")).exits(0);
    assert_eq!(replayed.messages(), [json!({"jsonrpc": "2.0", "id": 1, "result": {"ok": true}})]);
}

#[test]
fn what_is_not_understood_passes_unchanged() {
    let input = b"{ \"z\" : 1.10 , \"a\":\"\\u00e9\" }\r\n{oops\n\xFF\xFE\n[]\n\n42\nno newline at the end";
    let dir = Dir::new();
    for command in ["record c.jsonl -- peer cat", "proxy -- peer cat"] {
        assert_eq!(dir.pipe(&words(command), input).exits(0).bytes, input);
    }
    assert_eq!(dir.events("c.jsonl", "client_text"), ["{oops", "", "no newline at the end"]);
    assert_eq!(dir.events("c.jsonl", "client_base64"), ["//4="]);
    assert!(dir.read("c.jsonl").contains(r#""client":{ "z" : 1.10 , "a":"\u00e9" }"#));
}

#[test]
fn replay_refuses_what_is_not_a_request_and_carries_on() {
    let answers =
        recorded(calls("a")).pipe(&words("replay c.jsonl"), format!("{{oops\n\n[]\n{}", calls("a")));
    let answers = answers.exits(0).messages();
    assert_eq!(each(&answers, "/error/code"), json!([-32700, -32600, null]));
    assert_eq!(each(&answers, "/id"), json!([null, null, 1]));
}

#[test]
fn line_endings_a_bom_and_blank_lines_change_nothing() {
    let dir = recorded(calls("a b").replace('\n', "\r\n"));
    let clean = dir.pipe(&words("replay c.jsonl --strict"), calls("a b")).exits(0).stdout;
    let cassette = dir.read("c.jsonl");
    let saved = [
        cassette.replace('\n', "\r\n"),
        format!("\u{feff}{cassette}"),
        format!("\n{}", cassette.replace('\n', "\n\n  \n")),
        cassette.trim_end().to_owned(),
    ];
    for cassette in saved {
        dir.write("c.jsonl", cassette);
        let replayed =
            dir.pipe(&words("replay c.jsonl --strict"), calls("a b").replace('\n', "\r\n")).exits(0);
        assert_eq!((&replayed.stdout, &*replayed.stderr), (&clean, ""));
    }
}

#[test]
fn odd_values_beside_a_secret_are_paired_redacted_and_replayed() {
    let deep = format!("{}1{}", "[".repeat(500), "]".repeat(500));
    let numbers = b"[9007199254740993,1.10,1e400,-0]";
    for odd in [&br#""\ud800""#[..], b"\"\xFF\"", deep.as_bytes(), numbers] {
        let answer = |id: &str, secret: &str| {
            let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"odd":"#);
            [head.as_bytes(), odd, format!(r#","password":"{secret}"}}}}"#).as_bytes(), b"\n"].concat()
        };
        let dir = replying(answer("1", "hunter2hunter2"));
        let live = dir.pipe(&words("record c.jsonl -- peer server.steps"), calls("a")).exits(0);
        assert_eq!(live.bytes, answer("1", "hunter2hunter2"));
        assert!(std::fs::read_to_string(dir.path("c.jsonl")).is_ok_and(|text| !text.contains("hunter2")));
        let replayed = dir.pipe(&words("replay c.jsonl"), lines(&[call("new", "a", json!({}))])).exits(0);
        assert_eq!(replayed.bytes, answer("\"new\"", "{{issued:password}}"));
    }
}

#[test]
fn a_slow_reader_slows_the_server_and_grows_no_queue() {
    const SIZE: usize = 100_000;
    let dir = Dir::new();
    dir.write(
        "line",
        format!("{}\n", json!({"jsonrpc": "2.0", "method": "n", "params": ["x".repeat(SIZE)]})),
    );
    dir.write("server.steps", "send line; append sent;".repeat(60));
    dir.write("sent", "");
    let mut command = dir.command(&words("record c.jsonl -- peer server.steps"));
    let mut recorder = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut read = 0;
    for line in BufReader::new(recorder.stdout.take().unwrap()).lines() {
        assert!(line.unwrap().len() > SIZE);
        read += 1;
        // Running a program for each line makes this reader slower than the server.
        dir.pipe(&words("proxy -- peer cat"), "");
        let sent = dir.read("sent").len();
        assert!(sent <= read + 25, "the server has sent {sent} lines, and {read} have been read");
    }
    assert_eq!((read, recorder.wait().unwrap().code()), (60, Some(0)));
}
