//! What holds for the report of every command.

use crate::support::*;

const CONFIG: &str = r#"{"mcpServers": {"c": {"command": "srv"}}}"#;

fn with_report(command: &str, report: &str) -> Vec<String> {
    let mut words: Vec<_> = command.split(' ').map(String::from).collect();
    words.insert(if command.starts_with("audit") { 2 } else { 1 }, format!("--report={report}"));
    words
}

fn run(dir: &Dir, words: &[String]) -> Finished {
    dir.run(&Vec::from_iter(words.iter().map(String::as_str)))
}

#[test]
fn a_command_that_breaks_off_leaves_no_earlier_report_standing() {
    let dir = Dir::new();
    dir.write(".mcp.json", CONFIG);
    let serving = [
        "replay gone.jsonl",
        "replay gone.jsonl --settings gone.yaml",
        "record c.jsonl -- gone",
        "proxy -- gone",
        "run --config gone.json -- peer true",
        "run --config .mcp.json --cassettes tapes -- gone",
    ];
    let checking = [
        "check gone.jsonl --junit j.xml --json",
        "diff gone.jsonl gone.jsonl --junit j.xml --json",
        "verify gone.jsonl --junit j.xml --json -- peer true",
        "audit verify gone.jsonl --junit j.xml --json",
        "drive gone.yaml --junit j.xml --json",
        "sweep --config gone.json --junit j.xml --json -- peer true",
    ];
    for command in serving.into_iter().chain(checking) {
        dir.write("r.json", r#"{"version": 1, "ok": true}"#);
        dir.write("j.xml", "<testsuites/>");
        let done = run(&dir, &with_report(command, "r.json")).exits(2);
        let report = dir.json("r.json");
        assert_eq!((&report["version"], &report["ok"]), (&json!(1), &json!(false)), "{command}");
        assert!(report["failures"][0].as_str().unwrap().contains("gone"), "{command}: {report}");
        if checking.contains(&command) {
            assert_eq!(done.report(), report, "{command}");
            assert!(dir.read("j.xml").contains("<failure"), "{command}");
        }
    }
}

#[test]
fn an_error_that_quotes_a_file_brings_no_secret_into_the_report() {
    let dir = Dir::new();
    dir.write("s.yaml", "vars: {a: DB_PASSWORD=Zq9xW7vKZq9xW7vK }\nstpes: []\n");
    dir.run(&["drive", "s.yaml", "--report", "out/r.json", "--junit", "out/j.xml"]).exits(2).says("Zq9xW7vK");
    assert_eq!(dir.list("out").len(), 2);
    dir.assert_nowhere_in("out", "Zq9xW7vK");
}

#[test]
fn no_report_is_written_over_a_file_that_a_person_wrote() {
    let dir = Dir::new();
    let files = [
        (".mcp.json", CONFIG),
        ("broken.json", "// mine\n{\"mcpServers\": {"),
        ("mcpreel.yaml", "config: .mcp.json\ncassettes: tapes\n"),
        ("s.yaml", "servers: {s: [peer, append started]}\nsteps: [{call: a}]\n"),
        ("tapes/c.jsonl", r#"{"client": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}"#),
    ];
    dir.write("start.steps", "append started");
    files.iter().for_each(|(name, content)| dir.write(name, content));
    for command in
        ["run -- peer start.steps", "drive s.yaml", "proxy -- peer start.steps", "replay gone.jsonl"]
    {
        for (name, content) in files {
            run(&dir, &with_report(command, name)).exits(2).says("would destroy it");
            assert_eq!(dir.read(name), content, "{command}");
        }
        run(&dir, &with_report(command, "tapes")).exits(2).says("tapes is a folder");
    }
    assert!(!dir.path("started").exists());
}

#[test]
fn a_report_that_the_settings_name_tells_of_a_wrong_flag_too() {
    let dir = Dir::new();
    dir.write(".mcp.json", CONFIG);
    dir.write("mcpreel.yaml", "config: .mcp.json\ncassettes: tapes\nreport: r.json\n");
    for command in ["replay", "run"] {
        dir.write("r.json", r#"{"version": 1, "ok": true}"#);
        let rest: &[_] = if command == "run" { &["--", "peer", "true"] } else { &["c.jsonl"] };
        dir.run(&[&[command, "--fault=error,server=other"], rest].concat()).exits(2);
        assert_eq!(dir.json("r.json")["ok"], false, "{command}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_to_stdout_is_added_to_a_log() {
    let dir = Dir::new();
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text(1))]);
    dir.write("log", "before\n");
    dir.start_after("exec >> log", &["check", "c.jsonl", "--report", "/dev/stdout"]).finish().exits(0);
    assert!(dir.read("log").starts_with("before\n") && dir.read("log").contains(r#""ok": true"#));
}
