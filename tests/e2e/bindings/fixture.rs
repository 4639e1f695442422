//! `mcpreel fixture`, driven as the Python and Node packages drive it.

use std::path::Path;

use crate::support::*;

struct Fixture<'a> {
    dir: &'a Dir,
    process: Process,
    addresses: Value,
}

const CASSETTE: &str = "cassettes/test_queue/works.jsonl";

fn order(options: Value) -> Value {
    let test = json!({"file": "test_queue.py", "names": ["works"]});
    json!({"kind": "server", "server": [MCPREEL, "demo", "--serve"], "test": test, "options": options})
}

fn with(mut order: Value, key: &str, value: Value) -> Value {
    order[key] = value;
    order
}

fn serving(server: Value) -> Value {
    with(order(json!({})), "server", server)
}

impl<'a> Fixture<'a> {
    fn start(dir: &'a Dir, order: Value) -> Self {
        let mut process = dir.start(&["fixture"]);
        process.send(&order);
        Self { dir, addresses: process.receive(), process }
    }

    fn address(&self, name: Option<&str>) -> &Value {
        let servers = self.addresses["servers"].as_object().unwrap_or_else(|| panic!("{}", self.addresses));
        name.map_or_else(|| servers.values().next().unwrap(), |name| &servers[name])
    }

    fn client(&self, name: Option<&str>) -> Process {
        let command = self.address(name)["command"].as_array().unwrap();
        let mut client =
            self.dir.start(&command[1..].iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>());
        client.ask(0, "initialize", hello(json!({})));
        client.send(&initialized());
        client
    }

    /// Makes one call from a process of its own, which is then killed.
    fn enqueue(&self, title: &str) -> Value {
        self.client(None).ask(1, "tools/call", tool("enqueue", json!({"title": title})))
    }

    fn say(&mut self, line: &str) -> Value {
        self.process.write(format!("{line}\n"));
        self.process.receive()
    }

    fn failures(&mut self, line: &str) -> String {
        self.say(line)["failures"].to_string()
    }
}

fn recorded(titles: &[&str]) -> Dir {
    let dir = Dir::new();
    let mut fixture = Fixture::start(&dir, order(json!({})));
    titles.iter().for_each(|title| _ = fixture.enqueue(title));
    assert!(!dir.path(CASSETTE).exists());
    assert_eq!(fixture.failures("passed"), "[]");
    drop(fixture);
    dir
}

#[test]
fn a_miss_outlives_its_killed_client_and_the_clients_after_it() {
    let dir = recorded(&["a", "b"]);
    let mut fixture = Fixture::start(&dir, with(order(json!({})), "server", json!(["absent"])));
    assert!(fixture.enqueue("a")["result"].is_object());
    assert_eq!(fixture.failures("report"), "[]");
    assert!(fixture.enqueue("a")["error"].is_object(), "the position is shared");
    assert!(fixture.enqueue("b")["result"].is_object());
    let report = fixture.say("passed");
    assert_eq!(report["servers"]["works"]["calls"].as_array().unwrap().len(), 3);
    assert!(report["failures"][0].as_str().unwrap().contains("enqueue"));
}

#[test]
fn only_a_test_that_passes_replaces_its_cassette() {
    let dir = recorded(&["a"]);
    let good = dir.read(CASSETTE);
    let again = |title| {
        let fixture = Fixture::start(&dir, order(json!({"record": "all"})));
        fixture.enqueue(title);
        fixture
    };
    assert!(again("b").say("failed")["notes"][0].as_str().unwrap().contains("works.jsonl.failed.staging"));
    again("b").process.finish().exits(0);
    let interrupted = again("b");
    interrupted.process.interrupt();
    interrupted.process.wait().exits(0);
    assert_eq!(dir.list("cassettes/test_queue"), ["works.jsonl", "works.jsonl.failed.staging"]);
    again("a").say("passed");
    assert_eq!(
        (dir.read(CASSETTE), dir.list("cassettes/test_queue")),
        (good.clone(), vec!["works.jsonl".to_owned()])
    );
    again("b").say("passed");
    assert_ne!(dir.read(CASSETTE), good);
}

#[test]
fn a_test_with_faults_records_its_own_cassette_and_never_a_shared_one() {
    let (dir, faulty) = (Dir::new(), order(json!({"fault": "exit=7,first=1"})));
    for _ in ["record", "replay"] {
        let mut fixture = Fixture::start(&dir, faulty.clone());
        assert!(fixture.failures("report").contains("never fired"));
        let mut client = fixture.client(None);
        client.send(&request(1, "tools/call", tool("enqueue", json!({"title": "a"}))));
        client.wait().exits(7);
        assert!(fixture.enqueue("a")["result"].is_object());
        assert_eq!(fixture.failures("passed"), "[]");
        assert!(dir.path(CASSETTE).exists());
    }
    let shared = Fixture::start(&dir, with(faulty, "cassette", json!("shared.jsonl")));
    assert!(shared.addresses["error"].as_str().unwrap().contains("never recorded under faults"));
}

#[test]
fn the_mode_new_appends_what_is_missing() {
    let dir = recorded(&["a"]);
    let mut fixture = Fixture::start(&dir, order(json!({"record": "new"})));
    assert!(fixture.enqueue("b")["result"].is_object());
    assert_eq!(fixture.failures("passed"), "[]");
    assert!([r#""title":"a""#, r#""title":"b""#].iter().all(|call| dir.read(CASSETTE).contains(call)));
}

#[test]
fn a_live_server_that_dies_or_a_client_that_never_comes_fails_the_test() {
    let dir = Dir::new();
    assert!(Fixture::start(&dir, order(json!({}))).failures("passed").contains("no client came"));
    let mut fixture = Fixture::start(&dir, with(order(json!({})), "server", json!(["peer", "exit 3"])));
    let port = fixture.address(None)["command"][3].as_str().unwrap();
    dir.start(&["fixture", "--relay", port]).wait().exits(3);
    assert!(fixture.failures("passed").contains("the live server"));
    assert!(!dir.path(CASSETTE).exists());
}

#[test]
fn a_fleet_needs_only_the_servers_that_the_test_uses() {
    let dir = Dir::new();
    let servers =
        json!({"queue": {"command": MCPREEL, "args": ["demo", "--serve"]}, "other": {"command": "absent"}});
    dir.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    let test = json!({"file": "deep/test_queue.py", "names": ["works"]});
    let fleet = |options| json!({"kind": "fleet", "config": ".mcp.json", "test": test, "options": options});
    for mode in ["once", "none"] {
        let mut fixture = Fixture::start(&dir, fleet(json!({"record": mode, "fault": "delay=1ms"})));
        assert!(fixture.enqueue("a")["result"].is_object());
        assert_eq!(fixture.failures("passed"), "[]");
    }
    assert_eq!(dir.list("deep/cassettes/test_queue/works"), ["queue.jsonl"]);
    let mut fixture = Fixture::start(&dir, fleet(json!({"record": "none"})));
    fixture.client(Some("other"));
    assert!(fixture.failures("passed").contains("there is no cassette at"));
}

#[test]
fn an_entry_has_variables_and_a_command_has_none() {
    let args = ["append seen $2 $PORT; $1 demo --serve", MCPREEL, "${NEVER_SET:-default}"];
    let entry = json!({"type": "stdio", "command": "peer", "args": args, "env": {"PORT": 80}});
    let orders = [
        (serving(entry.clone()), "default 80"),
        (with(serving(entry), "is_literal", json!(true)), "${NEVER_SET:-default} 80"),
        (serving(json!([&["peer"][..], &args].concat())), "${NEVER_SET:-default} "),
    ];
    for (order, seen) in orders {
        let dir = Dir::new();
        let mut fixture = Fixture::start(&dir, order);
        fixture.enqueue("a");
        assert_eq!(fixture.failures("passed"), "[]");
        assert!(dir.read("seen").starts_with(seen), "{}", dir.read("seen"));
    }
}

#[test]
fn a_replay_needs_no_variable_and_takes_a_plain_pace() {
    let dir = recorded(&["a"]);
    for pace in [json!(true), json!(false), json!(0.5)] {
        let order = with(order(json!({"pace": pace})), "server", json!({"command": "${NEVER_SET}"}));
        assert!(Fixture::start(&dir, order).enqueue("a")["result"].is_object());
    }
}

#[test]
fn a_fleet_starts_in_the_folder_of_its_project() {
    for config in [".mcp.json", ".vscode/mcp.json"] {
        let dir = Dir::new();
        let servers = json!({"queue": {"command": "peer", "args": ["serve.steps", MCPREEL]}});
        dir.write(&format!("app/{config}"), json!({"mcpServers": servers}).to_string());
        dir.write("app/serve.steps", "$1 demo --serve");
        let test = json!({"file": "app/tests/t.py", "names": ["works"]});
        let fleet = json!({"kind": "fleet", "config": config, "test": test, "options": {}});
        assert!(Fixture::start(&dir, fleet).enqueue("a")["result"].is_object());
    }
}

#[test]
fn a_fault_that_the_servers_of_a_test_share_may_select_another() {
    let dir = Dir::new();
    let order = with(order(json!({"fault": "hang,server=git"})), "shares_faults", json!(true));
    let mut fixture = Fixture::start(&dir, order);
    assert_eq!(fixture.addresses["stray_faults"], json!(["hang,server=git"]));
    fixture.enqueue("a");
    assert_eq!(fixture.failures("passed"), "[]");
}

#[test]
fn names_give_distinct_files_that_stay_in_their_folder() {
    let (dir, long) = (Dir::new(), "x".repeat(300));
    let names = [
        &["a b"][..],
        &["a-b"],
        &["a", "b"],
        &["a.b"],
        &["../a"],
        &["t[a]"],
        &["t[A]"],
        &[""],
        &["é"],
        &[&long, &long],
    ];
    let stems = names.map(|names| {
        let fixture =
            Fixture::start(&dir, with(order(json!({})), "test", json!({"file": "t.py", "names": names})));
        let cassette = Path::new(fixture.address(None)["cassette"].as_str().unwrap());
        assert!(cassette.parent().unwrap().ends_with("cassettes/t"));
        cassette.file_stem().unwrap().to_str().unwrap().to_lowercase()
    });
    assert_eq!((&*stems[0], &*stems[2]), ("a-b", "a.b"));
    assert!(stems.iter().all(|stem| (1..=100).contains(&stem.len())), "{stems:?}");
    assert_eq!(std::collections::HashSet::from(stems).len(), names.len());
}

#[test]
fn mistakes_are_named_at_the_start() {
    let dir = Dir::new();
    let mistakes = [
        (order(json!({"faults": "hang"})), "there is no option `faults`; there are fault"),
        (order(json!({"fault": "dealy"})), "the option `fault`: the fault `dealy` is wrong"),
        (order(json!({"fault": "hang,server=git"})), "selects no server"),
        (order(json!({"record": "none"})), "the record mode is none"),
        (with(order(json!({})), "server", Value::Null), "no server is given"),
        (with(order(json!({})), "server", json!("uvx mcp-server-git")), "list of its words"),
        (with(order(json!({})), "server", json!(["absent"])), "cannot start `absent`"),
        (serving(json!(7)), "the server must be"),
        (serving(json!({"command": "peer", "envs": {}})), "has no key `envs`; it has command"),
        (serving(json!({"command": "peer", "env": {"PORT": [80]}})), "as its `env`"),
        (serving(json!({"command": "peer", "type": "http"})), "must be one of: stdio"),
        (serving(json!({"command": "peer", "args": ["${NEVER_SET}"]})), "needs NEVER_SET in the environment"),
    ];
    for (order, why) in mistakes {
        let Fixture { process, addresses, .. } = Fixture::start(&dir, order);
        assert!(addresses["error"].as_str().is_some_and(|error| error.contains(why)), "{why}: {addresses}");
        process.wait().exits(2);
    }
}

#[test]
fn a_stub_is_held_to_a_neighbours_answers_already_when_its_test_is_recorded() {
    let (dir, job) = (Dir::new(), tool("describe_job", json!({"job": "squares"})));
    let mut real = Fixture::start(&dir, order(json!({})));
    real.client(None).ask(1, "tools/call", job.clone());
    assert_eq!(real.failures("passed"), "[]");

    let stub = json!({"tool": "describe_job", "json": {"file_paths": "a"}});
    let test = json!({"file": "test_queue.py", "names": ["stubs"]});
    let mut stubbed = Fixture::start(&dir, with(order(json!({"stub": stub})), "test", test));
    stubbed.client(None).ask(1, "tools/call", job);
    assert!(stubbed.failures("passed").contains("did you mean `file_path`?"));

    let stray = Fixture::start(&dir, order(json!({"stub": with(stub, "server", json!("other"))})));
    assert!(stray.addresses["error"].as_str().unwrap().contains("selects no server"));
}
