//! How `mcpreel run` reaches the code under test: stand-ins, the rewritten configuration and URLs.

use super::project::*;
use crate::support::{wire::unused_address, *};

/// A server's entry in the text of a rewritten configuration.
fn entry_of(server: &str, config: &str) -> Value {
    let json: String = config.lines().filter(|line| !line.starts_with("//")).collect();
    json.parse::<Value>().unwrap()["mcpServers"][server].take()
}

#[test]
fn other_uses_of_a_command_get_the_real_program_by_its_full_path() {
    let project = Project::new(json!({"a": {"command": "tool", "args": ["serve"]}, "b": {"command": "srv"}}));
    // On Unix the name on the PATH is a link, as in a virtual environment.
    project.install(if cfg!(unix) { "real/tool" } else { "bin/tool" }, "say $0 $1; exit 5");
    #[cfg(unix)]
    std::os::unix::fs::symlink("../real/tool", project.path("bin/tool")).unwrap();
    let done = project.test(&[], "tool 'one word'; say $?; call read srv").exits(0);
    let expected = format!("{} one word\n5\n{{", project.program_path("bin/tool").display());
    assert!(done.stdout.starts_with(&expected), "{}", done.stdout);
    project.uninstall();
    project.test(&[], "srv other").exits(127).says("srv: command not found");
}

#[test]
fn a_shim_that_looks_its_command_up_again_does_not_go_round_for_ever() {
    let project = Project::of_two();
    project.install("system/srv", "introduce");
    // Like pyenv's with the system's Python: it takes its own folder off the PATH, and tries again.
    let (own, system) = (project.path("bin"), project.path("system"));
    project.install("bin/srv", &format!("move-on-path '{}' '{}'; srv $@", own.display(), system.display()));
    let done = project.test(&[], "call read srv other; call read srv a").exits(0);
    assert!(answers(&done)[0].starts_with("args=other ") && answers(&done)[1].starts_with("args=a "));
    assert_eq!(project.read("tapes/a.jsonl").matches("\"mcpreel\"").count(), 1);

    project.install("bin/srv", "srv $@");
    project.test(&[], "srv other").exits(127);
}

#[test]
fn equal_commands_are_told_apart_by_cwd_and_then_by_env() {
    let project = Project::new(json!({
        "left": {"command": "srv", "cwd": "left"},
        "right": {"command": "srv", "cwd": "${workspaceFolder}/right"},
        "mint": {"command": "srv", "env": {"FLAVOUR": "mint"}},
        "lime": {"command": "srv", "env": {"FLAVOUR": "lime"}},
    }));
    project.write("left/.keep", "");
    project.write("right/.keep", "");
    let script = "cd left; call read srv; cd ../right; call read srv; cd ..
                  call read FLAVOUR=mint srv; call read FLAVOUR=lime srv";
    project.test(&["--strict"], script).exits(0);
    for (name, sign) in
        [("left", "cwd=left"), ("right", "cwd=right"), ("mint", "env=mint"), ("lime", "env=lime")]
    {
        assert!(project.read(&format!("tapes/{name}.jsonl")).contains(sign), "{name}");
    }
    project.test(&[], "call read srv; true").exits(1).says("`mint` or `lime`");
    assert_eq!(project.starts(), 4);
}

#[test]
fn an_argument_may_be_another_spelling_of_a_path_or_fill_an_unset_variable() {
    let project = Project::new(json!({
        "script": {"command": "srv", "args": ["src/server.py"]},
        "repo": {"command": "srv", "args": ["--repo=${REPO}"]},
    }));
    let script = format!(
        "call read srv '{}'; call read srv --repo=/any; call read srv server.py",
        project.path("tests/../src/server.py").display()
    );
    project.test(&["--strict"], &script).exits(0);
    project.uninstall();
    assert_eq!(answers(&project.test(&["--strict"], &format!("{script}; true")).exits(0)).len(), 2);
}

#[test]
fn the_rewritten_config_reaches_an_absolute_command_with_its_cwd_and_env() {
    let project = Project::new(json!({}));
    let config = format!(
        "[mcp_servers.far]\ncommand = '{}' # absolute\ncwd = 'home'\nenv = {{ FLAVOUR = 'mint', PATH = '/usr/bin:/bin' }}\n\
         [mcp_servers.off]\ncommand = 'srv'\nenabled = false\n",
        project.program_path("bin/srv").display()
    );
    project.write("config.TOML", &config);
    project.write("home/.keep", "");
    let script = |copy: &str| {
        assert!(!copy.contains("off"), "{copy}");
        let command = copy.lines().find_map(|line| line.strip_prefix("command = ")).unwrap();
        let command = command.split(['"', '\'']).nth(1).unwrap().replace(r"\\", r"\");
        assert!(command.contains(&native("/servers/far")), "{copy}");
        format!("call read PATH=/usr/bin:/bin '{command}'")
    };
    let run = || project.start_with_config(&["--config", "config.TOML"], &[], script).finish().exits(0);
    let live = run();
    assert_eq!(answers(&live), ["args= env=mint cwd=home writes=0"]);
    project.uninstall();
    std::fs::remove_dir_all(project.path("home")).unwrap();
    assert_eq!(run().stdout, live.stdout);
    assert_eq!(project.read("config.TOML"), config);

    let shown = finish(&mut project.mcpreel(&[
        "run",
        "--config",
        "config.TOML",
        "--",
        "peer",
        "send $1",
        "{config}",
    ]));
    shown.prints("[mcp_servers.far]");
}

#[test]
fn each_clients_variables_are_expanded() {
    let cases = [
        (".mcp.json", "mcpServers", "${SET}+${UNSET:-default}", "value+default"),
        (".cursor/mcp.json", "mcpServers", "${env:SET}", "value"),
        ("app/.vscode/mcp.json", "servers", "${input:api-id}${/}${workspaceFolderBasename}", "typed/app"),
        (".gemini/settings.json", "mcpServers", "$SET-${SET}", "value-value"),
        ("mcp_config.json", "mcpServers", "$SET-${env:SET}", "$SET-value"),
        ("claude_desktop_config.json", "mcpServers", "${SET}", "${SET}"),
        (".zed/settings.json", "context_servers", "${SET}", "${SET}"),
    ];
    for (name, root, written, expected) in cases {
        let project = Project::new(json!({}));
        let config = json!({root: {"s": {"command": "srv", "env": {"FLAVOUR": written}}}});
        project.write(name, format!("// ours\n{config}"));
        let mut command = project.with_tests(&["run", "--config", name], "call read srv");
        let done = finish(command.env("SET", "value").env("MCPREEL_INPUT_API_ID", "typed")).exits(0);
        let expected = format!(" env={} ", expected.replace('/', std::path::MAIN_SEPARATOR_STR));
        assert!(answers(&done)[0].contains(&expected), "{}", done.stdout);
    }
}

#[test]
fn no_secret_is_in_the_temporary_folder_and_each_reaches_the_server() {
    let project = Project::new(json!({}));
    let (_kept, nowhere) = unused_address();
    let config = json!({
        "note": "the old one was made-up-in-env",
        "mcpServers": {
            "s": {
                "command": "srv",
                "args": ["--api-key", "made-up-in-args", "--token=made-up-in-flag"],
                "env": {"DB_PASSWORD": "made-up-in-env", "API_TOKEN": "${OUTER_TOKEN}", "X_SECRET": "${NO:-made-up-default}"},
            },
            "r": {"url": format!("http://me:made-up-in-url@{nowhere}/mcp"), "headers": {"Authorization": "Bearer made-up-header"}},
        },
    });
    project.write(".mcp.json", format!("// password=made-up-in-comment\n{config:#}"));
    let server = r#"append got $@ $DB_PASSWORD $API_TOKEN $X_SECRET; read; say '{"jsonrpc":"2.0","id":1,"result":{}}'"#;
    project.install("bin/srv", server);
    let flags = ["--var", "db_secret=made-up-as-var", "--report", "report.json"];
    let script = |copy: &str| {
        assert!(copy.contains("OUTER_TOKEN"), "{copy}");
        let entry = entry_of("s", copy);
        let words = [&entry["command"]].into_iter().chain(entry["args"].as_array().unwrap());
        let command: String = words.map(|word| format!(" '{}'", word.as_str().unwrap())).collect();
        let password = entry["env"]["DB_PASSWORD"].as_str().unwrap();
        format!(
            r#"set ARGUMENTS '"a":"made-up-outside","b":"made-up-as-var"'
            call read 'DB_PASSWORD={password}'{command} && drain"#
        )
    };
    let mut run = project.start_with_config(&flags, &[("OUTER_TOKEN", "made-up-outside")], script);
    run.receive();
    let [folder] = &project.list("tmp")[..] else { panic!("{:?}", project.list("tmp")) };
    assert!(folder.starts_with("mcpreel-run-"));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&project.path("tmp").join(folder).metadata().unwrap()) & 0o777,
        0o700
    );
    project.assert_nowhere_in("tmp", "made-up");
    let done = run.finish().exits(0);
    let expected =
        "--api-key made-up-in-args --token=made-up-in-flag made-up-in-env made-up-outside made-up-default\n";
    assert_eq!(project.read("got"), expected);
    for text in [project.read("tapes/s.jsonl"), project.read("report.json"), done.stderr] {
        assert!(!text.contains("made-up"), "{text}");
    }
}

#[test]
fn a_wrapped_config_is_read_as_the_servers_behind_it() {
    let project = Project::of_two();
    project.run(&["wrap", ".mcp.json", "--cassettes", "everyday"]).exits(0);
    let wrapped = project.json(".mcp.json")["mcpServers"]["a"].clone();
    assert_eq!(wrapped["command"], json!(std::path::absolute(MCPREEL).unwrap()));
    let args: Vec<_> = wrapped["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()).collect();
    let mut session = Process::start(project.mcpreel(&args).current_dir(project.path("tmp")));
    session.ask(1, "tools/call", tool("read", json!({})));
    session.finish().exits(0);
    assert!(project.read("everyday/a.jsonl").contains("args=a env= cwd=tmp"));

    let script = |copy: &str| {
        assert!(!copy.contains("record"), "{copy}");
        format!("call read srv a; call read '{}' b", entry_of("b", copy)["command"].as_str().unwrap())
    };
    project.start_with_config(&["--strict"], &[], script).finish().exits(0);
    assert_eq!(project.list("everyday"), ["a.jsonl"]);
}

#[test]
fn mcpreel_itself_can_be_a_servers_command() {
    let project = Project::new(json!({"inner": {"command": "mcpreel", "args": ["replay", "inner.jsonl"]}}));
    project.cassette("inner.jsonl", &[("tools/call", tool("read", json!({})), text("within"))]);
    let done = project.test(&[], "mcpreel --version; call read mcpreel replay inner.jsonl").exits(0);
    done.prints("mcpreel 0.").prints("within").says("recorded 1 call");
}

#[test]
fn a_url_server_is_recorded_and_replayed_at_a_local_address() {
    let project = Project::new(json!({}));
    let opening = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    let calls = [
        ("initialize", opening.clone(), opening.clone()),
        ("tools/call", tool("read", json!({})), text("from afar")),
    ];
    project.cassette("upstream.jsonl", &calls);
    let opening = request(0, "initialize", opening);
    let mut upstream = project.start(&["replay", "upstream.jsonl", "--listen", "0"]);
    let url = upstream.url();
    project.write(".mcp.json", json!({"mcpServers": {"my-api": {"type": "http", "url": url}}}).to_string());
    let script = format!(
        "say $1; say $MCPREEL_URL_MY_API; copy $MCPREEL_CONFIG copy.json
         feed '{opening}\n{READ}' mcpreel proxy --url $1"
    );
    let run = |summary: &str| {
        let mut run = Process::start(project.with_tests(&["run"], &script).arg("{url:my-api}"));
        let [argument, variable] = [run.url(), run.url()];
        let done = run.finish().exits(0).says(summary);
        assert_eq!(argument, variable);
        assert_eq!(project.json("copy.json")["mcpServers"]["my-api"]["url"], argument);
        assert_eq!(answers(&done).last().unwrap(), "from afar");
    };
    run("recorded 1 call");
    drop(upstream);
    run("replayed 1 call");
}

#[test]
fn a_url_server_that_cannot_be_served_fails_only_a_run_that_wants_it() {
    let (_kept, nowhere) = unused_address();
    let project = Project::new(json!({
        "a": {"command": "srv"},
        "api": {"url": format!("http://{nowhere}/mcp"), "headers": {"X-Team": "${TEAM}"}},
    }));
    let script = "call read srv; call read mcpreel proxy --url $MCPREEL_URL_API; true";
    project.test(&[], "call read srv").exits(0);
    project.test(&[], script).exits(1).says("needs TEAM in the environment");
    project
        .test(&["--record", "none"], script)
        .exits(1)
        .says(&native("there is no cassette at tapes/api.jsonl"));
    assert_eq!(project.list("tapes"), ["a.jsonl"]);

    finish(project.with_tests(&["run"], script).env("TEAM", "a")).exits(1).says("api: the live server");
    assert!(!project.path("tapes/api.jsonl").exists());
}

#[test]
fn an_unset_variable_with_nothing_to_anchor_it_takes_no_other_command() {
    let project = Project::new(json!({"s": {"command": "peer", "args": ["${SERVER_SCRIPT}"]}}));
    project
        .test(&[], "say ran")
        .exits(1)
        .prints("ran")
        .says("set SERVER_SCRIPT")
        .says("no server was reached");

    for (args, used) in [
        (json!(["${X}"]), "other"),
        (json!(["-m", "${X}"]), "-m pytest"),
        (json!(["run", "./${X}/${Y}.py"]), "run ./tests/all.py"),
        (json!(["${X}/server/${Y}"]), "a/client/b"),
    ] {
        let project = Project::new(json!({"s": {"command": "srv", "args": args}}));
        let done = project.test(&[], &format!("call read srv {used}")).exits(1).says("no server was reached");
        done.prints(&format!("args={used} "));
    }

    let project = Project::new(json!({"s": {"command": "peer", "args": ["tests${KIND}.steps"]}}));
    project.test(&[], "say ran").exits(1).prints("ran");
}

#[test]
fn a_session_reaches_its_server_only_with_a_message_and_a_handshake_is_one() {
    let project = Project::of_two();
    let silent = "call read srv a; srv b";
    project.test(&[], silent).exits(0).says("not reached: a session was opened, but no message came");
    assert_eq!(project.list("tapes"), ["a.jsonl"]);
    let opening = request(1, "initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}}));
    project.test(&["--record", "all"], &format!("feed '{opening}' srv b; call read srv b")).exits(0);
    project.test(&["--strict"], silent).exits(1).says("1 server not reached under --strict: b");
    project.test(&[], "srv a").exits(1).says("no server was reached");
    for mode in ["none", "all"] {
        let script = format!("call read srv a; feed '{opening}' srv b");
        project.test(&["--record", mode, "--report", mode], &script).exits(0);
        assert_eq!(project.json(mode)["not_reached"], json!([]), "{mode}");
    }
}

#[test]
fn a_server_that_is_also_started_with_more_arguments_is_warned_of_and_fails_a_strict_run() {
    let project = Project::new(json!({"a": {"command": "srv", "args": ["a"]}, "bare": {"command": "bare"}}));
    project.install("bin/bare", "srv bare");
    let with = |more: &str| format!("call read srv a; call read bare; {more}");
    project.test(&[], &with("")).exits(0);
    let done = project.test(&["--strict"], &with("call read srv other; call read bare --version")).exits(0);
    assert!(!done.stderr.contains("warning"), "{}", done.stderr);
    for (name, command) in [("a", "srv a --verbose"), ("a", "srv -v a"), ("bare", "bare --verbose")] {
        let script = with(&format!("call read {command}"));
        let warning = format!("warning: `{command}` went to the real program");
        project.test(&["--report", "r.json"], &script).exits(0).says(&warning);
        assert_eq!(project.json("r.json")["bypassed"], json!([name]));
        project.test(&["--strict"], &script).exits(1).says(&format!("{name}: bypassed under --strict"));
    }
}

#[test]
fn a_status_is_no_fault_for_a_websocket_server() {
    let (_kept, nowhere) = unused_address();
    let project = Project::new(json!({"w": {"url": format!("ws://{nowhere}/mcp")}}));
    let opening = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    let calls =
        [("initialize", opening.clone(), opening.clone()), ("tools/call", tool("read", json!({})), text(1))];
    project.cassette("tapes/w.jsonl", &calls);
    let refused = project.test(&["--fault", "status=503"], "say ran").exits(2).says("needs a server on HTTP");
    assert_eq!(refused.stdout, "");

    let opening = request(0, "initialize", opening);
    let script = format!("feed '{opening}\n{READ}' mcpreel proxy --url $MCPREEL_URL_W");
    finish(&mut project.with_tests(&["sweep", "--fault", "status=503"], &script))
        .exits(2)
        .says("applies to none");
}

#[test]
fn a_server_that_cannot_be_dialled_counts_under_strict_too() {
    let url = json!({"url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer ${UNSET_TOKEN}"}});
    let project = Project::new(json!({"a": {"command": "srv", "args": ["a"]}, "web": url}));
    let flags = ["--strict", "--record", "all"];
    project.test(&flags, "call read srv a").exits(1).says("1 server not reached under --strict: web");
}
