//! `mcpreel wrap`

use crate::support::*;

const VS_CODE: &str = r#"// The team's servers
{
  "inputs": [{ "id": "key", "type": "promptString", "password": true }],
  "servers": {
    /* local */
    "git": {
      "command": "uvx", // pinned elsewhere
      "args": [
        "mcp-server-git", // the package
        "--repository", "${workspaceFolder}",
      ],
      "env": { "API_KEY": "${input:key}" },
    },
    "bare": {"command": "bare-server"},
    "empty": {"command": "caf\u00e9", "args": [ ]},
    "docs": {
      "type": "http",
      "url": "https://docs.example/mcp", // staging
      "headers": { "Authorization": "Bearer ${env:DOCS_TOKEN}" } // from the vault
    },
  },
}
"#;

const CODEX: &str = r#"model = "m" # ours

[mcp_servers.git]
command = 'uvx'   # pinned elsewhere
args = [
  "mcp-server-git", # the package
]

[mcp_servers.git.env]
LANG = "C"

[mcp_servers."my docs"]
# Ask the docs team first.
url = "https://docs.example/mcp" # staging
http_headers = { X-Team = "a" }

[mcp_servers.bare]
command = "bare-server"

[profiles.fast]
since = 2026-01-01
"#;

/// A file of each client, in that client's own spelling.
fn files() -> Vec<(&'static str, String)> {
    let git = r#""git": {"command": "uvx", "args": ["mcp-server-git"]}"#;
    let with = |root: &str, more: &str| {
        format!("{{\n\t\"theme\": 1.10,\n\t\"{root}\": {{\n\t\t{git},\n\t\t{more}\n\t}}\n}}")
    };
    vec![
        (".vscode/mcp.json", VS_CODE.into()),
        (".vscode/mcp.json", format!("\u{feff}{}", VS_CODE.replace('\n', "\r\n"))),
        ("config.toml", CODEX.into()),
        ("config.toml", format!("\u{feff}{}", CODEX.trim_end().replace('\n', "\r\n"))),
        ("claude_desktop_config.json", with("mcpServers", r#""off": {"command": "x", "disabled": true}"#)),
        (".mcp.json", with("mcpServers", r#""r": {"type": "sse", "url": "${BASE:-http://h.example}/sse"}"#)),
        (".cursor/mcp.json", with("mcpServers", r#""r": {"url": "https://h.example/${env:X}"}"#)),
        (".gemini/settings.json", with("mcpServers", r#""r": {"httpUrl": "https://h.example/$X"}"#)),
        ("mcp_config.json", with("mcpServers", r#""r": {"serverUrl": "https://h.example/mcp"}"#)),
        (
            ".zed/settings.json",
            with(
                "context_servers",
                r#""ext": {"settings": {}}, "old": {"command": {"path": "p", "args": ["a"]}}"#,
            ),
        ),
    ]
}

fn wrap(dir: &Dir, file: &str, more: &[&str]) -> Finished {
    offline(&mut dir.command(&[&["wrap", file, "--cassettes", "tapes"], more].concat()))
}

/// `wrap` asks remote servers whether they need a login. This keeps that on a port of the test's own.
fn offline(command: &mut std::process::Command) -> Finished {
    let (_held, nowhere) = wire::unused_address();
    Process::start(command.env("ALL_PROXY", format!("http://{nowhere}"))).finish()
}

/// A path as a string of JSON has it.
fn escaped(path: &str) -> String {
    native(path).replace('\\', r"\\")
}

/// TOML can also hold a path as it is.
fn holds(config: &str, path: &str) -> bool {
    config.contains(path) || config.contains(&escaped(path))
}

#[test]
fn each_clients_file_is_wrapped_once_and_restored_byte_for_byte() {
    for (name, original) in files() {
        let (dir, backup) = (Dir::new(), format!("{name}.mcpreel-backup"));
        dir.write(name, &original);
        wrap(&dir, name, &[]).exits(0).prints(&format!("git: recorded to {}", dir.path("").display()));
        let wrapped = dir.read(name);
        assert!(
            holds(&wrapped, &native(MCPREEL)) && holds(&wrapped, &native("tapes/git.jsonl")),
            "{wrapped}"
        );
        assert_eq!(wrapped.contains("\r\n"), original.contains("\r\n"));
        assert_eq!(wrapped.starts_with('\u{feff}'), original.starts_with('\u{feff}'));
        wrap(&dir, name, &[]).exits(0).prints("git: already recorded").prints("is unchanged");
        assert_eq!((dir.read(name), dir.read(&backup)), (wrapped, original.clone()));

        dir.run(&["wrap", name, "--undo"]).exits(0).prints("git: restored");
        assert_eq!(dir.read(name), original);
        assert!(!dir.path(&backup).exists());
        dir.run(&["wrap", name, "--undo"]).exits(0).prints("nothing to undo");
    }
}

#[test]
fn comments_stay_and_variables_are_left_to_the_client() {
    let dir = Dir::new();
    dir.write("mcp.json", VS_CODE);
    let mut command = dir.command(&["wrap", "mcp.json", "--cassettes", "tapes"]);
    offline(command.env("DOCS_TOKEN", "made-up-token")).exits(0);
    let wrapped = dir.read("mcp.json");
    for kept in
        ["// The team's", "/* local */", "// pinned", "// the package", "${workspaceFolder}", "${input:key}"]
    {
        assert!(wrapped.contains(kept), "{kept}: {wrapped}");
    }
    let bridge = r#""--url", "https://docs.example/mcp", "--header-env", "Authorization=MCPREEL_HEADER_1"]"#;
    assert!(wrapped.contains(r#""MCPREEL_HEADER_1": "Bearer ${env:DOCS_TOKEN}""#), "{wrapped}");
    assert!(wrapped.contains(bridge) && wrapped.contains(r#""type": "stdio""#), "{wrapped}");
}

#[test]
fn undo_keeps_edits_made_since() {
    for (name, original) in [("mcp.json", VS_CODE), ("config.toml", CODEX)] {
        let edit = |text: &str| {
            text.replace("mcp-server-git", "mcp-server-git==2").replace("docs.example", "new.example")
        };
        let dir = Dir::new();
        dir.write(name, original);
        wrap(&dir, name, &[]).exits(0);
        dir.write(name, edit(&dir.read(name)));
        dir.run(&["wrap", name, "--undo"]).exits(0);

        // An entry that was changed in place may be laid out anew, and a bridge has no room for a header's comment.
        let words = |text: &str| {
            let text =
                text.replace("// from the vault", "").replace(r"\u00e9", "é").replace("'uvx'", "\"uvx\"");
            text.split_whitespace().collect::<String>()
        };
        assert_eq!(words(&dir.read(name)), words(&edit(original)));
    }
}

#[test]
fn undo_needs_no_backup_and_survives_a_client_that_reformats() {
    let original = json!({"mcpServers": {
        "a": {"command": "npx", "args": ["-y", "--", "a"], "env": {"A": "1"}},
        "b": {"command": "b"},
        "c": {"type": "http", "url": "https://c.example/mcp", "headers": {"X-Team": "a: b"}},
    }});
    let dir = Dir::new();
    dir.write(".mcp.json", original.to_string());
    wrap(&dir, ".mcp.json", &[]).exits(0);
    dir.write(".mcp.json", format!("{:#}", dir.json(".mcp.json")));
    std::fs::remove_file(dir.path(".mcp.json.mcpreel-backup")).unwrap();
    dir.run(&["wrap", ".mcp.json", "--undo"]).exits(0);
    assert_eq!(dir.json(".mcp.json"), original);
}

#[test]
fn servers_are_chosen_moved_and_undone_one_by_one() {
    let dir = Dir::new();
    dir.write("mcp.json", VS_CODE);
    wrap(&dir, "mcp.json", &["--dry-run"]).exits(0).prints("git: would be recorded").prints("dry run");
    wrap(&dir, "mcp.json", &["--server", "gti"])
        .exits(2)
        .says("no server `gti`; it has git, bare, empty, docs");
    dir.run(&["wrap", "mcp.json"]).exits(2).says("--cassettes DIR");
    assert_eq!(dir.read("mcp.json"), VS_CODE);
    assert!(!dir.path("mcp.json.mcpreel-backup").exists());

    wrap(&dir, "mcp.json", &["--server", "git"]).exits(0);
    let only_git = dir.read("mcp.json");
    assert_eq!(only_git.matches("\"record\"").count(), 1);
    offline(&mut dir.command(&["wrap", "mcp.json", "--cassettes", "elsewhere"])).exits(0);
    assert_eq!(dir.read("mcp.json").matches(&escaped("/elsewhere/")).count(), 4);
    assert_eq!(dir.read("mcp.json").matches("\"record\"").count(), 4);
    dir.run(&["wrap", "mcp.json", "--undo", "--server", "bare", "--server", "empty", "--server", "docs"])
        .exits(0);
    assert_eq!(dir.read("mcp.json"), only_git.replace(&escaped("/tapes/"), &escaped("/elsewhere/")));
    dir.run(&["wrap", "mcp.json", "--undo"]).exits(0);
    assert_eq!(dir.read("mcp.json"), VS_CODE);
}

#[test]
fn a_server_that_the_client_signs_in_to_is_left_alone() {
    let dir = Dir::new();
    let original = "[mcp_servers.crm]\nurl = \"https://crm.example\"\nbearer_token_env_var = \"CRM\"\n";
    dir.write("config.toml", original);
    wrap(&dir, "config.toml", &[]).exits(0).prints("crm: left alone: the client signs in to it by");
    wrap(&dir, "config.toml", &["--server", "crm"]).exits(2).says("bearer_token_env_var");
    assert_eq!(dir.read("config.toml"), original);
}

#[test]
fn a_command_with_its_arguments_in_it_is_left_alone() {
    let dir = Dir::new();
    let commands =
        [("line", "npx -y a".into()), ("path", format!("{PEER} echo")), ("space", "/my tools/a".into())];
    let servers = Value::from_iter(commands.map(|(name, command)| (name, json!({"command": command}))));
    dir.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    wrap(&dir, ".cursor/mcp.json", &[])
        .exits(0)
        .prints("line: left alone: its `command` has arguments in it; move them to `args`")
        .prints("path: left alone")
        .prints("space: recorded to");
    assert_eq!(dir.json(".cursor/mcp.json")["mcpServers"]["line"], servers["line"]);
}

#[test]
fn an_entry_with_oauth_is_wrapped_and_its_login_is_named() {
    let dir = Dir::new();
    let original = json!({"mcpServers": {
        "claude": {"type": "http", "url": "https://a.example/mcp?key=1", "oauth": {"clientId": "me", "callbackPort": 8080}},
        "cursor": {"url": "https://b.example/mcp", "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "made-up", "scopes": ["a b"]}},
        "silent": {"url": "https://c.example/mcp"},
        "google": {"url": "https://d.example/mcp", "authProviderType": "google_credentials"},
    }});
    dir.write(".mcp.json", original.to_string());
    wrap(&dir, ".mcp.json", &[])
        .exits(0)
        .prints("claude: needs a login; run `mcpreel login https://a.example/mcp --client-id me --redirect-uri http://localhost:8080/callback`")
        .prints("cursor: needs a login; run `mcpreel login https://b.example/mcp --client-id me --oauth-scope 'a b'`")
        .prints("silent: does not answer; if it needs a login, run `mcpreel login https://c.example/mcp`")
        .prints("google: left alone")
        .omits("made-up");

    let original =
        "[mcp_servers.crm]\nurl = \"https://crm.example\"\noauth_resource = \"r\"\nscopes = [\"a\"]\n";
    dir.write("config.toml", original);
    wrap(&dir, "config.toml", &[]).exits(0).prints("`mcpreel login https://crm.example/ --oauth-scope a`");
    assert!(!dir.read("config.toml").contains("\noauth_resource"), "Codex refuses that beside a command");
    std::fs::remove_file(dir.path("config.toml.mcpreel-backup")).unwrap();
    dir.run(&["wrap", "config.toml", "--undo"]).exits(0);
    assert_eq!(dir.read("config.toml"), original);
}

#[test]
fn headers_that_are_on_the_command_line_are_moved_off_it_or_undone() {
    let original =
        r#"{"mcpServers": {"a": {"url": "https://a.example/mcp", "headers": {"X-Key": "made-up"}}}}"#;
    let dir = Dir::new();
    let cassette = dir.path("tapes/a.jsonl");
    let args = json!(["record", cassette, "--url", "https://a.example/mcp", "--header", "X-Key: made-up"]);
    dir.write("mcp.json", json!({"mcpServers": {"a": {"command": MCPREEL, "args": args}}}).to_string());
    wrap(&dir, "mcp.json", &[]).exits(0);
    let entry = &dir.json("mcp.json")["mcpServers"]["a"];
    assert!(!entry["args"].to_string().contains("made-up") && entry["env"]["MCPREEL_HEADER_1"] == "made-up");
    dir.run(&["wrap", "mcp.json", "--undo"]).exits(0);
    assert_eq!(dir.json("mcp.json"), original.parse::<Value>().unwrap());
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let dir = Dir::new();
    dir.write("mcp.json", r#"{"mcpServers": {"../up/\u001b": {"command": "x"}}}"#);
    let done = wrap(&dir, "mcp.json", &[]).exits(0).prints(&native("/tapes/_._up__.jsonl"));
    assert!(!done.stdout.contains('\u{1b}'));
}

#[test]
fn an_invalid_file_is_refused_with_its_line_and_left_alone() {
    let server = |entry: &str| format!("{{\"mcpServers\": {{\n\"a\": {{\"command\": \"a\"}},\n{entry}\n}}}}");
    let cases = [
        ("m.json", server(r#""b": {"command": "b" "args": []}"#), "m.json, line 3: this is not valid JSON"),
        ("m.json", server(r#""a": {"command": "b"}"#), "line 3: `a` is given twice"),
        ("m.json", server(r#""A": {"command": "b"}"#), "line 3: the servers `a` and `A` would share"),
        ("m.json", "{\n\"mcpServers\": []}".into(), "line 2: this must map"),
        ("m.json", "[".repeat(100_000), "line 1: this is not valid JSON"),
        ("m.json", String::new(), "has no enabled server"),
        ("m.json", "{\0}\0".into(), "not in UTF-8"),
        (
            "m.toml",
            "[mcp_servers.a]\ncommand = made-up-secret\n".into(),
            "m.toml, line 2: this is not valid TOML",
        ),
        ("m.toml", "[mcp_servers.a]\ncommand = 'a'\nenv = 1\n".into(), "line 3: the server `a` needs a map"),
    ];
    for (name, text, complaint) in cases {
        let dir = Dir::new();
        dir.write(name, &text);
        assert!(!wrap(&dir, name, &[]).exits(2).says(complaint).stderr.contains("made-up-secret"));
        assert_eq!(dir.read(name), text);
        assert_eq!(std::fs::read_dir(dir.path("")).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_the_backup_is_as_private_as_the_file() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let dir = Dir::new();
    dir.write("dotfiles/mcp.json", VS_CODE);
    fs::set_permissions(dir.path("dotfiles/mcp.json"), fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("dotfiles/mcp.json", dir.path("mcp.json")).unwrap();
    wrap(&dir, "mcp.json", &[]).exits(0);
    assert!(dir.path("mcp.json").is_symlink() && dir.read("dotfiles/mcp.json").contains("record"));
    for name in ["mcp.json", "mcp.json.mcpreel-backup"] {
        assert_eq!(fs::metadata(dir.path(name)).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn a_recorder_that_could_not_add_to_its_cassette_is_not_written() {
    let dir = Dir::new();
    dir.write("mcp.json", r#"{"mcpServers": {"a": {"command": "cat"}}}"#);
    for (folder, own, other, why) in
        [("plain", "", "--audit", "cannot begin halfway"), ("trail", "--audit", "", "is an audit file")]
    {
        dir.pipe(&words(&format!("record {folder}/a.jsonl {own} -- peer cat")), "{}\n").exits(0);
        let wrap = |flag| dir.run(&words(&format!("wrap mcp.json --cassettes {folder} {flag}")));
        wrap(other).exits(2).says(why);
        wrap(own).exits(0);
    }
    wrap(&dir, "mcp.json", &[]).exits(0).prints("a: gets no audit trail from now on");
}

#[test]
fn faults_and_stubs_in_the_settings_are_kept_from_everyday_sessions() {
    let dir = Dir::new();
    dir.write("mcp.json", VS_CODE);
    for settings in [
        "fault: [hang]\n",
        "servers:\n  git:\n    fault: [hang]\n",
        "fault: ['hang,server=git']\n",
        "stub: {tool: log, text: none, server: git}\n",
    ] {
        dir.write("mcpreel.yaml", settings);
        wrap(&dir, "mcp.json", &[]).exits(2).says("would hit everyday sessions with `git`");
        assert_eq!(dir.read("mcp.json"), VS_CODE);
    }
    wrap(&dir, "mcp.json", &["--server", "bare"]).exits(0);
    dir.write("everyday.yaml", "redact: [email]\n");
    wrap(&dir, "mcp.json", &["--settings", "everyday.yaml"]).exits(0);
    assert!(!dir.read("mcp.json").contains("mcpreel.yaml"));
    dir.run(&["wrap", "mcp.json", "--undo"]).exits(0);
}

#[test]
fn a_server_whose_name_is_no_files_keeps_its_settings() {
    let dir = Dir::new();
    dir.write(
        "mcp.json",
        json!({"mcpServers": {"my crm": {"command": "peer", "args": ["echo"]}}}).to_string(),
    );
    dir.write("mcpreel.yaml", "servers: {my crm: {redact: [ssn]}}");
    dir.run(&["wrap", "mcp.json", "--cassettes", "logs"]).exits(0);
    let args = dir.json("mcp.json")["mcpServers"]["my crm"]["args"].take();
    let args = Vec::from_iter(args.as_array().unwrap().iter().flat_map(Value::as_str));
    let call = request(1, "tools/call", tool("find", json!({"ssn": "078-05-1120"})));
    dir.pipe(&args, format!("{call}\n")).exits(0).prints("078-05");
    dir.assert_nowhere_in("logs", "078-05");
    dir.cassette("old/my_crm.jsonl", &[("tools/call", call["params"].clone(), text(1))]);
    dir.run(&["tidy", "old"]).exits(0).prints("redacted 1 line");
    dir.run(&["wrap", "mcp.json", "--undo"]).exits(0);
    assert_eq!(dir.json("mcp.json")["mcpServers"]["my crm"]["args"], json!(["echo"]));
}
