//! What programs may have been written against. The lists in `released/` were taken from the binary of the first
//! release. Add to them at each release, and never take anything out.

use std::{collections::BTreeSet, fmt::Debug, path::PathBuf};

use mcpreel::{Call, Error, Replay, Server, Verdict};

use crate::support::{wire::send, *};

/// Each line that is not indented, with the words of the indented lines after it.
fn entries(list: &str) -> Vec<(&str, Vec<&str>)> {
    let mut entries = Vec::<(_, Vec<_>)>::new();
    for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix(' ') {
            Some(words) => entries.last_mut().unwrap().1.extend(words.split_whitespace()),
            None => entries.push((line, Vec::new())),
        }
    }
    assert!(!entries.is_empty());
    entries
}

/// Such as `.calls[].tool`.
fn fields(json: &Value, place: &str) -> BTreeSet<String> {
    let members =
        json.as_object().into_iter().flatten().map(|(key, value)| (format!("{place}.{key}"), value));
    let items = json.as_array().into_iter().flatten().map(|item| (format!("{place}[]"), item));
    members.chain(items).flat_map(|(place, value)| fields(value, &place)).chain([place.to_owned()]).collect()
}

#[track_caller]
fn assert_has(json: &Value, wanted: &[&str], source: &str) {
    let found = fields(json, "");
    let lost: Vec<_> = wanted.iter().filter(|field| !found.contains(**field)).collect();
    assert!(lost.is_empty(), "`{source}` has lost {lost:?}");
}

#[test]
fn every_command_flag_and_choice_is_still_there() {
    let dir = Dir::new();
    for (command, flags) in entries(include_str!("released/flags.txt")) {
        let help = dir.run(&[&words(command)[1..], &["--help"]].concat()).exits(0).stdout;
        let has: BTreeSet<_> = help.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).collect();
        let lost: Vec<_> = flags.iter().filter(|flag| !has.contains(**flag)).collect();
        assert!(lost.is_empty(), "`{command}` has lost {lost:?}");
    }
}

#[test]
fn every_setting_is_still_taken() {
    let dir = Dir::new();
    dir.write("mcpreel.yaml", include_str!("released/settings.yaml"));
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text("x"))]);
    dir.run(&["show", "c.jsonl"]).exits(0).prints("tools/call a");
    dir.write("mcpreel.yaml", "no-such-key: 1\n");
    dir.run(&["show", "c.jsonl"]).exits(2);
}

#[test]
fn every_command_keeps_its_status_and_the_fields_of_its_report() {
    let dir = Dir::new();
    dir.write("s.yaml", include_str!("released/scenario.yaml"));
    dir.write(
        "mcp.json",
        json!({"mcpServers": {"demo": {"command": MCPREEL, "args": ["demo", "--serve"]}}}).to_string(),
    );
    let describe = |id, job| request(id, "tools/call", tool("describe_job", json!({"job": job})));
    let input = [
        request(0, "initialize", hello(json!({}))),
        initialized(),
        describe(1, "squares"),
        describe(2, "other"),
    ];
    for (line, wanted) in entries(include_str!("released/reports.txt")) {
        let (status, command) = line.split_once(" MCPREEL ").unwrap();
        let args = words(command);
        let reads_input = ["record", "replay", "proxy"].contains(&args[0]);
        let input: String =
            input.iter().filter(|_| reads_input).map(|message| format!("{message}\n")).collect();
        let done = dir.pipe(&args, input).exits(status.parse().unwrap());
        if !wanted.is_empty() {
            assert_has(
                &if args.contains(&"r.json") { dir.json("r.json") } else { done.report() },
                &wanted,
                command,
            );
        }
    }
}

#[test]
fn every_route_still_answers() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text("x"))]);
    let mut listener = dir.start(&["replay", "c.jsonl", "--listen", "0"]);
    let url = listener.url();
    let address = url.strip_prefix("http://").and_then(|rest| rest.strip_suffix("/mcp")).unwrap();
    for (line, wanted) in entries(include_str!("released/routes.txt")) {
        let [status, method, path, body] = line.splitn(4, ' ').chain([""]).take(4).collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let headers =
            [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        let mut reply = send(address, method, path, &headers, body.as_bytes()).unwrap();
        assert_eq!(reply.status.to_string(), status, "{line}");
        if !wanted.is_empty() {
            assert_has(&serde_json::from_str(&reply.text()).unwrap(), &wanted, line);
        }
    }
}

#[tokio::test]
async fn the_rust_api_is_still_there() {
    fn is_shared<T: Debug + Send + Sync + 'static>(value: T) -> T {
        value
    }
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text("x"))]);
    let replay: Replay =
        Replay::new(dir.path("c.jsonl")).fault("hang").seed(1_u64).pace(0.5_f64).reuse().strict();
    let replay =
        is_shared(replay.ignore("$.params.arguments.a").bind("$.params.arguments.b").var("DIR", "/work"));
    let server: Server = is_shared(replay.clone().start().unwrap());
    let _: tokio::io::DuplexStream = server.connect();
    let url: Result<String, Error> = server.listen().await;
    assert!(url.unwrap().starts_with("http://127.0.0.1:"));
    let parts = |Call { method, tool, params, time_ms, .. }| -> (String, Option<String>, Value, f64) {
        (method, tool, params, time_ms)
    };
    assert_eq!(Vec::from_iter(server.calls().into_iter().map(parts)), []);
    let verdict: Verdict = is_shared(server.finish());
    assert!(!verdict.is_ok() && verdict.to_string().contains("hang"));
    let Verdict { calls, failures, report, .. } = verdict.clone();
    assert_eq!((calls, json!(failures)), (Vec::<Call>::new(), report["failures"].clone()));
    let error: Box<dyn std::error::Error> =
        is_shared(Replay::new(PathBuf::from("absent")).start().unwrap_err()).into();
    assert!(error.to_string().contains("absent"));
}
