//! Bad input gets an error that names the cause, and nothing is lost.

use super::*;

#[test]
fn a_wrong_command_line_is_refused_before_anything_starts() {
    let dir = recorded(calls("a"));
    dir.write("notes.txt", "not a cassette\n");
    // Readers unpack gzip, but not this, which is Zstandard.
    dir.write("packed.jsonl", b"\x28\xB5\x2F\xFD\x24\0\x01\0\0\x99\xE9\xD8\x51");
    let cases = [
        ("record new.jsonl", "no server is given"),
        ("record new.jsonl -- no-such-server", "cannot start `no-such-server`"),
        ("record new.jsonl -- ./seen", "not executable"),
        ("record notes.txt/c.jsonl -- peer echo", "cannot write to notes.txt/c.jsonl"),
        ("record . -- peer echo", "cannot write to ."),
        ("record notes.txt -- peer echo", "no cassette"),
        ("record new.jsonl --redact $[ -- peer echo", "not a valid JSONPath"),
        ("record new.jsonl --redact (a -- peer echo", "not a valid regular expression"),
        ("record new.jsonl --keep $[?match(@,'(')] -- peer echo", "not a valid JSONPath"),
        ("record new.jsonl --max-message 1TB -- peer echo", "up to 512MiB"),
        ("replay new.jsonl", "mcpreel record new.jsonl"),
        ("replay .", ". is a folder; give one cassette"),
        ("replay packed.jsonl", "the file is compressed"),
        ("replay c.jsonl --ignore $.arguments.id", "as $.params.arguments.id"),
        ("replay c.jsonl --fault patch=$.content[0].text,remove", "as $.result.content[0].text"),
        ("replay c.jsonl --ignore params.id", "A path looks like"),
        ("replay c.jsonl --bind $.a..", "not a valid JSONPath"),
        ("replay c.jsonl --var DIR", "NAME=VALUE"),
        ("replay c.jsonl --pace fast", "give a factor"),
        ("replay c.jsonl --record all", "no server is given"),
        ("replay c.jsonl --session 2", "has no session `2`"),
        ("replay c.jsonl --state notes.txt", "cannot keep state in notes.txt"),
        ("replay c.jsonl --report notes.txt/r.json", "cannot write notes.txt/r.json"),
    ];
    for (command, cause) in cases {
        assert_eq!(dir.run(&words(command)).says(cause).exits(2).stdout, "", "{command}");
    }
    assert_eq!((dir.read("starts"), dir.read("notes.txt")), (String::new(), "not a cassette\n".into()));
    assert!(!dir.path("new.jsonl").exists());
}

#[test]
fn damage_is_reported_with_its_line() {
    let dir = recorded(calls("a b"));
    let good: Vec<_> = dir.read("c.jsonl").lines().map(str::to_owned).collect();
    let cases = [
        (good[2].replacen(':', ";", 1), "not valid JSON at column 11"),
        (good[2][..40].to_owned(), "cut short"),
        ("<<<<<<< HEAD".into(), "merge conflict"),
        (r#"{"mcpreel":2,"session":"new"}"#.into(), "upgrade mcpreel"),
        (r#"{"ms":"soon","stderr":""}"#.into(), "\"ms\" must be a number"),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.into(), "mcpreel import"),
    ];
    for (line, cause) in cases {
        dir.write("c.jsonl", [&good[..2], &[line], &good[3..]].concat().join("\n"));
        dir.run(&words("replay c.jsonl")).says("c.jsonl, line 3: ").says(cause).exits(2);
    }
}

#[test]
fn a_torn_line_is_skipped_and_swallows_nothing() {
    let dir = recorded(calls("a"));
    dir.write("c.jsonl", dir.read("c.jsonl") + r#"{"session":"dead","ms":1.0,"server":{"jsonrpc":"2."#);
    dir.pipe(&words("record c.jsonl -- peer echo"), calls("b")).exits(0);
    dir.pipe(&words("replay c.jsonl --strict"), calls("a b"))
        .exits(0)
        .says("line 5: skipped an unfinished line");
}

#[cfg(unix)]
#[test]
fn when_the_disk_is_full_nothing_passes_that_is_not_stored() {
    let dir = folder();
    let mut recorder = dir.start_after("ulimit -f 4", &words("record c.jsonl -- peer echo"));
    let received = std::iter::from_fn(|| {
        recorder.write(calls("a"));
        recorder.line()
    });
    let received: Vec<_> = received.take(1000).collect();
    recorder.wait().exits(2).says("cannot write to c.jsonl");
    assert!(!received.is_empty() && dir.read("seen").lines().count() <= received.len() + 1);
    let replayed = dir.pipe(&words("replay c.jsonl"), calls("a").repeat(received.len())).exits(0);
    assert_eq!(replayed.bytes, received.concat());
}

#[test]
fn a_message_past_the_limit_is_refused_before_it_ends() {
    let dir = recorded(calls("a"));
    for command in ["replay c.jsonl --max-message 1KiB", "record d.jsonl --max-message 1KiB -- peer echo"] {
        let mut client = dir.start(&words(command));
        client.write(format!("{:1024}\n", calls("a").trim_end()));
        assert_eq!(client.receive()["id"], 1);
        client.write([b'x'; 1025]);
        client.wait().exits(2).says("limit of 1024 bytes").says("--max-message").prints("-32600");
    }
    dir.pipe(&words("replay d.jsonl"), calls("a")).exits(0);
}

#[test]
fn a_server_may_send_64_mib_a_message_by_default() {
    let dir = Dir::new();
    dir.write("zeros", vec![0; 65 << 20]);
    dir.write("server.steps", "send zeros; cat");
    let refused =
        dir.start(&words("record c.jsonl -- peer server.steps")).wait().exits(2).says("67108864 bytes");
    assert_eq!(refused.stdout, "");
    assert!(dir.events("c.jsonl", "end")[0]["error"].as_str().unwrap().contains("limit"));
}

#[test]
fn a_report_is_not_written_over_a_cassette() {
    let dir = recorded(calls("a"));
    let before = dir.read("c.jsonl");
    dir.pipe(&words("replay c.jsonl --report c.jsonl"), calls("a")).exits(2).says("c.jsonl is a cassette");
    assert_eq!(dir.read("c.jsonl"), before);
}

#[test]
fn a_state_folder_does_not_outlive_its_cassette() {
    let dir = recorded(calls("a b"));
    dir.pipe(&words("replay c.jsonl --state state"), calls("a")).exits(0);
    dir.pipe(&words("record c.jsonl --overwrite -- peer echo"), calls("b")).exits(0);
    dir.pipe(&words("replay c.jsonl --state state"), calls("b")).exits(2).says("use a new folder");
}

#[test]
fn a_command_without_its_dashes_gets_a_tip() {
    for command in ["record c.jsonl my-server", "proxy my-server", "run my-server"] {
        folder().run(&words(command)).exits(2).says("-- my-server");
    }
}
