//! The configurations that people have: how each is read, wrapped, undone and found.

use std::{fs, net::TcpListener, process::Command};

use crate::support::*;

const SCENARIO: &str = "steps:\n  - call: enqueue\n    with: {title: a, idempotency_key: k}\n";

/// The binary, for a user whose home is `home` in the test's folder, and who is offline but for loopback.
fn mcpreel(dir: &Dir, args: &[&str], env: &[(&str, &str)]) -> Finished {
    let (_held, nowhere) = wire::unused_address();
    let mut command = dir.command(args);
    command.env("HOME", dir.path("home")).env("USERPROFILE", dir.path("home"));
    command.env("APPDATA", dir.path("home/AppData/Roaming"));
    command.env("ALL_PROXY", format!("http://{nowhere}")).env("NO_PROXY", "127.0.0.1");
    Process::start(command.envs(env.iter().copied())).finish()
}

fn wrap(dir: &Dir, file: &str) -> Finished {
    mcpreel(dir, &["wrap", file, "--cassettes", "tapes"], &[])
}

fn undo_without_backup(dir: &Dir, file: &str) {
    fs::remove_file(dir.path(&format!("{file}.mcpreel-backup"))).unwrap();
    mcpreel(dir, &["wrap", file, "--undo"], &[]).exits(0);
}

/// `mcpreel run` of a client that reads the rewritten configuration, and calls its only server.
fn run(dir: &Dir, file: &str, env: &[(&str, &str)]) -> Finished {
    dir.write("s.yaml", SCENARIO);
    let client = [MCPREEL, "drive", "s.yaml", "--config", "{config}"];
    mcpreel(dir, &[&["run", "--config", file, "--cassettes", "runs", "--"], &client[..]].concat(), env)
}

/// The local address that `run` gives a server, as a command that takes it for a file repeats it.
fn local_address(dir: &Dir, file: &str, server: &str) -> String {
    let url = format!("{{url:{server}}}");
    let args =
        ["run", "--config", file, "--cassettes", "runs", "--record", "none", "--", MCPREEL, "wrap", &url];
    let said = mcpreel(dir, &args, &[]).stderr;
    let address = said.split_whitespace().find(|word| word.starts_with("http://127."));
    address.unwrap_or_else(|| panic!("no address: {said}")).trim_end_matches(':').to_owned()
}

fn demo() -> Value {
    json!({"command": MCPREEL, "args": ["demo", "--serve"]})
}

/// A file of each layout whose one server is the demo's, with that server's name. They use the variable `BIN`.
fn layouts() -> Vec<(&'static str, &'static str, String)> {
    let by_variable = json!({"command": "${BIN}", "args": ["demo", "--serve"]});
    let local = json!({"type": "local", "command": ["{env:BIN}", "demo", "{file:flag.txt}"]});
    let json = |value: Value| format!("{value:#}\n");
    vec![
        (".mcp.json", "q", json(json!({"$schema": "x", "q": by_variable}))),
        (".claude.json", "q@shop", json(json!({"projects": {"/a.b/shop": {"mcpServers": {"q": demo()}}}}))),
        (".kiro/settings/mcp.json", "q", json(json!({"mcpServers": {}, "powers": {"mcpServers": {"q": demo()}}}))),
        ("opencode.json", "q", json(json!({"mcp": {"off": {"enabled": false}, "q": local}}))),
        ("team.jsonc", "q", json(json!({"mcp": {"timeout": 5, "servers": {"q": local}}}))),
        (
            "fastagent.config.yaml",
            "q",
            "mcp:\n  servers:\n    q:\n      command: ${BIN}\n      args: [demo, '${FLAG:--serve}']\n".into(),
        ),
        ("fast-agent.yaml", "q", "mcp:\n  servers:\n    q:\n      target: ${BIN} demo \"--serve\"\n".into()),
        ("mcp_agent.config.yaml", "q", format!("# ours\nmcp:\n  servers:\n    q: {}\n", demo())),
        (
            ".continue/mcpServers/q.yaml",
            "q",
            "mcpServers:\n  - uses: hub/block\n  - name: q\n    command: ${{ secrets.BIN }}\n    args: [demo, --serve]\n"
                .into(),
        ),
        (
            "by-hand.yml",
            "q",
            "mcpServers:\n  q:\n    command: mcpreel\n    args: [record, own.jsonl, --, '${BIN}', demo, --serve]\n"
                .into(),
        ),
    ]
}

#[test]
fn each_layout_is_recorded_and_replayed_by_run() {
    for (file, server, text) in layouts() {
        let dir = Dir::new();
        // As an editor on Windows saves it.
        dir.write(file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        dir.write("flag.txt", "--serve\n");
        run(&dir, file, &[("BIN", MCPREEL)]).exits(0).says(".jsonl was written");
        assert_eq!(dir.list("runs"), [format!("{}.jsonl", server.replace('@', "_"))], "{file}");
        run(&dir, file, &[("BIN", "not-installed")]).exits(0).says(" replayed ");
    }
}

#[test]
fn each_layout_is_wrapped_and_restored_unless_it_is_yaml() {
    for (file, server, text) in layouts() {
        let dir = Dir::new();
        dir.write(file, &text);
        dir.write("flag.txt", "--serve\n");
        if file.ends_with("ml") {
            wrap(&dir, file).exits(2).says("is YAML, which `wrap` cannot edit");
        } else {
            wrap(&dir, file).exits(0).prints(&format!("{server}: recorded to"));
            run(&dir, file, &[("BIN", MCPREEL)]).exits(0).says(".jsonl was written");
            assert!(dir.list("tapes").is_empty(), "`run` reads {file} as if it were not wrapped");
            mcpreel(&dir, &["wrap", file, "--undo"], &[]).exits(0);
        }
        assert_eq!(dir.read(file), text);
    }
}

#[test]
fn an_entry_that_cannot_be_read_is_passed_over_with_a_note() {
    for (entry, note) in [
        (r#"{"url": ""}"#, "line 3: the server `b` needs a string that is not empty as its `url`"),
        (r#"{"comand": "b"}"#, "line 3: the server `b` has neither"),
        ("[]", "line 3: the server `b` has neither"),
        ("{\"command\": \"b\",\n\"args\": \"-y\"}", "line 4: the server `b` needs a list"),
        (r#"{"command": []}"#, "line 3: the server `b` needs a program"),
    ] {
        let dir = Dir::new();
        dir.write("m.json", format!("{{\"mcpServers\": {{\n\"a\": {},\n\"b\": {entry}\n}}}}", demo()));
        let ran = run(&dir, "m.json", &[]).exits(0).says(note);
        assert_eq!(ran.stderr.matches("passed over").count(), 1, "the copy lacks it: {}", ran.stderr);
        wrap(&dir, "m.json").exits(0).prints("a: recorded to").says("passed over in m.json").says(note);
        assert!(dir.read("m.json").contains(entry));
        mcpreel(&dir, &["wrap", "m.json", "--server", "b"], &[]).exits(2).says(note);
    }
}

#[test]
fn files_with_other_things_in_them_have_no_servers() {
    for (file, text) in [
        ("package.json", json!({"name": "a", "repository": {"type": "git", "url": "https://h.example/a"}})),
        ("settings.json", json!({"mcp": {"allowed": ["a"], "serverCommand": "a"}})),
        ("list.json", json!([{"command": "a"}])),
    ] {
        let dir = Dir::new();
        dir.write(file, text.to_string());
        wrap(&dir, file).exits(2).says("has no enabled server");
    }
}

#[test]
fn invalid_yaml_is_refused_with_its_line_and_without_its_text() {
    let dir = Dir::new();
    dir.write("c.yaml", "mcp:\n  servers:\n    a: b: made-up-secret\n");
    let refused = run(&dir, "c.yaml", &[]).exits(2).says("c.yaml, line 3: this is not valid YAML");
    assert!(!refused.stderr.contains("made-up-secret"));
    dir.write("c.yaml", "model:\u{a0}a\nmcp:\n  servers: {}\n");
    run(&dir, "c.yaml", &[]).exits(2).says("line 1 has a no-break space");
}

#[test]
fn the_servers_of_projects_have_names_of_their_own() {
    let (dir, servers) = (Dir::new(), json!({"mcpServers": {"q": demo()}}));
    let projects = json!({"/a/shop": servers, "/a/web": servers, "C:\\b\\web": servers, "c:/b/web": servers});
    dir.write(".claude.json", json!({"mcpServers": {"q": demo()}, "projects": projects}).to_string());
    let original = dir.json(".claude.json");
    wrap(&dir, ".claude.json")
        .exits(0)
        .prints("q: recorded")
        .prints("q@shop: recorded")
        .prints("q@/a/web: recorded")
        .prints("q@c:/b/web: recorded")
        .says("has the name of an earlier one");
    undo_without_backup(&dir, ".claude.json");
    assert_eq!(dir.json(".claude.json"), original);
}

#[test]
fn a_plugins_root_is_its_folder() {
    let dir = Dir::new();
    dir.write("plugin/own.yaml", "redact: [email]\n");
    let args = ["proxy", "--settings", "${CLAUDE_PLUGIN_ROOT}/own.yaml", "--", MCPREEL, "demo", "--serve"];
    let server = json!({"command": MCPREEL, "args": args});
    dir.write("plugin/.mcp.json", json!({"q": server}).to_string());
    run(&dir, "plugin/.mcp.json", &[]).exits(0).says(".jsonl was written");
}

#[test]
fn a_wrapped_opencode_file_has_only_keys_that_opencode_takes_and_its_command_records() {
    let dir = Dir::new();
    let original = json!({"mcp": {
        "q": {"type": "local", "command": [MCPREEL, "demo", "--serve"], "environment": {"A": "{env:A}"}},
        "r": {
            "type": "remote",
            "url": "https://h.example/mcp",
            "headers": {"X-Team": "{env:TEAM}"},
            "oauth": {"clientId": "me", "scope": "a"},
        },
    }});
    dir.write("opencode.json", original.to_string());
    let wrap = || mcpreel(&dir, &["wrap", "opencode.json", "--cassettes", "tapes"], &[("TEAM", "made-up")]);
    wrap().exits(0).prints("mcpreel login https://h.example/mcp --client-id me --oauth-scope a`");
    wrap().exits(0).prints("r: already recorded").prints("--client-id me");
    let wrapped = dir.json("opencode.json")["mcp"].clone();
    for entry in wrapped.as_object().unwrap().values() {
        assert_eq!(Vec::from_iter(entry.as_object().unwrap().keys()), ["type", "command", "environment"]);
        assert_eq!(entry["type"], "local");
    }
    assert_eq!(wrapped["r"]["environment"]["MCPREEL_HEADER_1"], "{env:TEAM}");

    let words: Vec<String> = serde_json::from_value(wrapped["q"]["command"].clone()).unwrap();
    let mut server = Process::start(Command::new(&words[0]).args(&words[1..]));
    server.ask(0, "initialize", hello(json!({})));
    server.finish().exits(0);
    assert!(dir.read("tapes/q.jsonl").contains("mcpreel-demo"));

    undo_without_backup(&dir, "opencode.json");
    assert_eq!(dir.json("opencode.json"), original);
}

#[test]
fn undo_without_a_backup_restores_how_a_remote_server_was_written() {
    let url = "https://h.example/mcp";
    for (file, entry) in [
        (".mcp.json", json!({"type": "sse", "url": url})),
        (".mcp.json", json!({"type": "streamable-http", "url": url, "env": {"A": "1"}})),
        ("mcp.json", json!({"transport": "streamable_http", "serverUrl": url})),
        (".gemini/settings.json", json!({"url": url})),
        (".gemini/settings.json", json!({"httpUrl": url})),
        ("mcp_config.json", json!({"url": url})),
    ] {
        let (dir, original) = (Dir::new(), json!({"mcpServers": {"r": entry}}));
        dir.write(file, original.to_string());
        wrap(&dir, file).exits(0);
        // Wrapping anew keeps what the first recorder has set aside.
        fs::remove_file(dir.path(&format!("{file}.mcpreel-backup"))).unwrap();
        mcpreel(&dir, &["wrap", file, "--cassettes", "elsewhere"], &[]).exits(0);
        undo_without_backup(&dir, file);
        assert_eq!(dir.json(file), original);
    }
}

#[test]
fn a_bridge_that_has_nothing_set_aside_is_restored_from_the_backup() {
    let dir = Dir::new();
    let original = r#"{"mcpServers":{"r":{"type":"sse","url":"https://h.example/mcp"}}}"#;
    dir.write("m.json.mcpreel-backup", original);
    let args = json!(["record", "r.jsonl", "--url", "https://h.example/mcp"]);
    dir.write(
        "m.json",
        json!({"mcpServers": {"r": {"type": "stdio", "command": MCPREEL, "args": args}}}).to_string(),
    );
    mcpreel(&dir, &["wrap", "m.json", "--undo"], &[]).exits(0);
    assert_eq!(dir.json("m.json"), original.parse::<Value>().unwrap());
}

#[test]
fn a_wrapped_codex_entry_has_only_keys_that_codex_takes_beside_a_command() {
    let dir = Dir::new();
    let original = "[mcp_servers.crm]\nurl = \"https://crm.example\"\noauth = { client_id = \"me\" }\n\
                    oauth_resource = \"r\"\nscopes = [\"a\"]\n";
    dir.write("config.toml", original);
    wrap(&dir, "config.toml").exits(0);
    let wrapped = dir.read("config.toml");
    let keys: Vec<_> = wrapped.lines().filter_map(|line| Some(line.split_once(" = ")?.0)).collect();
    assert_eq!(keys, ["command", "args", "env"]);
    undo_without_backup(&dir, "config.toml");
    assert_eq!(dir.read("config.toml"), original);
}

#[test]
fn only_an_entry_that_says_so_gets_a_legacy_address_wrapped_or_not() {
    let (dir, file) = (Dir::new(), ".gemini/settings.json");
    let servers =
        json!({"new": {"url": "https://h.example/a"}, "old": {"url": "https://h.example/b", "type": "sse"}});
    dir.write(file, json!({"mcpServers": servers}).to_string());
    for _ in ["as it was", "wrapped"] {
        assert!(local_address(&dir, file, "new").ends_with("/mcp"));
        assert!(local_address(&dir, file, "old").ends_with("/sse"));
        wrap(&dir, file).exits(0);
    }
}

#[test]
fn a_url_that_the_recorder_would_refuse_is_left_alone() {
    for url in ["unix:///tmp/a.sock#/mcp", "pipe:///pipe/a", "YOUR_URL"] {
        let (dir, entry) = (Dir::new(), json!({"type": "http", "url": url}));
        dir.write(".vscode/mcp.json", json!({"servers": {"a": demo(), "b": entry}}).to_string());
        wrap(&dir, ".vscode/mcp.json")
            .exits(0)
            .prints("a: recorded")
            .prints("b: left alone: the recorder takes");
        assert_eq!(dir.json(".vscode/mcp.json")["servers"]["b"], entry);
    }
}

#[test]
fn with_no_file_wrap_lists_what_it_finds_and_touches_nothing() {
    let dir = Dir::new();
    mcpreel(&dir, &["wrap"], &[]).exits(0).prints("No configuration");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp?key=made-up", listener.local_addr().unwrap());
    let apps = match std::env::consts::OS {
        "windows" => "home/AppData/Roaming",
        "macos" => "home/Library/Application Support",
        _ => "home/.config",
    };
    let desktop = format!("{apps}/Claude/claude_desktop_config.json");
    let servers = |servers: Value| json!({"mcpServers": servers}).to_string();
    dir.write(".mcp.json", servers(json!({"ours": demo()})));
    wrap(&dir, ".mcp.json").exits(0);
    let files = [
        (
            &*desktop,
            servers(json!({"far": {"url": url}, "off": {"command": "x", "disabled": true}, "odd": {}})),
        ),
        ("home/.codex/config.toml", "[mcp_servers.git]\ncommand = 'uvx'\n".into()),
        ("home/.cursor/mcp.json", "{,}".into()),
        (".continue/mcpServers/a.yaml", "mcpServers:\n  - {name: db, command: x}\n".into()),
        (".vscode/settings.json", r#"{"editor.tabSize": 2}"#.into()),
    ];
    for (file, text) in &files {
        dir.write(file, text);
    }
    mcpreel(&dir, &["wrap"], &[])
        .exits(0)
        .prints(".mcp.json (Claude Code)\n  ours: wrapped, recorded to ")
        .prints("a.yaml (Continue)\n  db: not wrapped\n  `run` reads this file")
        .prints("(Claude Desktop)\n  far: not wrapped\n  off: disabled, not wrapped\n  passed over: line 1")
        .prints("config.toml (Codex)\n  git: not wrapped")
        .prints("mcp.json (Cursor)\n  cannot be read: ")
        .omits("VS Code")
        .omits("made-up");
    for (file, text) in &files {
        assert_eq!(dir.read(file), *text);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "a server was contacted");

    for flags in ["--undo", "--cassettes tapes", "--audit"] {
        mcpreel(&dir, &words(&format!("wrap {flags}")), &[]).exits(2).says("<FILE>");
    }
}

#[test]
fn the_list_reaches_from_a_subfolder_to_the_top_of_the_repository() {
    let dir = Dir::new();
    let file = json!({"mcpServers": {"q": demo()}}).to_string();
    dir.write(".cursor/mcp.json", &file);
    dir.write("repo/.mcp.json", &file);
    dir.write("repo/.git/HEAD", "");
    dir.write("repo/src/a", "");
    let mut command = dir.command(&["wrap"]);
    command.current_dir(dir.path("repo/src"));
    for home in ["HOME", "USERPROFILE", "APPDATA"] {
        command.env(home, dir.path("repo"));
    }
    // The project is also the home, and this file is listed once.
    dir.write("repo/.kiro/settings/mcp.json", &file);
    let listed = Process::start(&mut command).finish().exits(0).prints("(Claude Code)").omits("(Cursor)");
    assert_eq!(listed.stdout.matches("(Kiro)").count(), 1);
}

#[test]
fn an_entry_that_could_not_be_unwrapped_is_named_and_left_alone() {
    for (key, value, why) in
        [("headers", json!({"X-Team=a": ""}), "has a `=`"), ("command", json!({}), "no `path`")]
    {
        let (dir, entry) = (Dir::new(), json!({"url": "https://a.example/mcp", key: value}));
        dir.write(".mcp.json", json!({"mcpServers": {"a": demo(), "b": entry}}).to_string());
        wrap(&dir, ".mcp.json").exits(0).prints("b: left alone").prints(why);
        assert_eq!(dir.json(".mcp.json")["mcpServers"]["b"], entry);
    }
}
