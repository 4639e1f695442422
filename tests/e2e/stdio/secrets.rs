//! No recognised secret reaches the disk, and replay does without it.

use super::*;

/// Its first word is the same in every encoding.
const SECRET: &str = "Zq9xW7vK/\"é&+ 4";
const MARK: &str = "Zq9xW7vK";
const ENCODED: &str = "Zq9xW7vK%2F%22%C3%A9%26%2B%204";

fn with_secret(dir: &Dir, args: &[&str], input: &str) -> Finished {
    let mut process = Process::start(dir.command(args).env("SERVICE_TOKEN", SECRET));
    process.write(input);
    process.finish()
}

fn everywhere() -> Value {
    json!({
        "plain": format!("use {SECRET} here"),
        "url": format!("https://me:{ENCODED}@example.com/?q={ENCODED}"),
        "text": json!({"inner": SECRET}).to_string(),
        "headers": {"Authorization": format!("Bearer {SECRET}"), "Cookie": format!("sid={ENCODED}")},
    })
}

#[test]
fn a_secret_of_the_environment_is_in_no_file_and_no_miss() {
    let dir = folder();
    dir.write("server.steps", "warn using $SERVICE_TOKEN; say $SERVICE_TOKEN; echo");
    let error = json!({"jsonrpc": "2.0", "id": 9, "error": {"code": 1, "message": format!("bad: {SECRET}")}});
    let input = lines(&[call(1, "a", everywhere()), error])
        + &lines(&[call(2, "b", everywhere())]).replace('é', "\\u00e9");
    let commands = [
        "record out/c.jsonl --report out/1.json",
        "record out/c.jsonl --state out/state",
        "record out/faulted.jsonl --fault duplicate",
        "replay out/staged.jsonl --record all --fault noise",
    ];
    for command in commands {
        let live = with_secret(
            &dir,
            &[words(command), words("-- peer server.steps"), vec![SECRET]].concat(),
            &input,
        );
        live.exits(0).says(SECRET).prints(ENCODED);
    }
    let changed = lines(&[
        call(1, "a", json!({"other": everywhere()})),
        request(2, "resources/read", json!({"uri": everywhere()["url"]})),
    ]);
    let missed =
        with_secret(&dir, &words("replay out/c.jsonl --report out/2.json --state out/state2"), &changed);
    let missed = missed.exits(1).says("{{secret:SERVICE_TOKEN}}");
    assert!(!missed.stdout.contains(MARK) && !missed.stderr.contains(MARK), "{}", missed.stderr);
    dir.assert_nowhere_in("out", MARK);
}

#[test]
fn a_secret_on_the_command_line_is_hidden_wherever_it_recurs() {
    let secret = "Zq9xW7vKZq9xW7vK";
    let spellings = [
        format!("--api-key {secret}"),
        format!("--password={secret}"),
        format!("postgres://me:{secret}@db/x"),
        format!("https://example.com/?access_token={secret}"),
        format!("-e API_TOKEN={secret}"),
        format!("https://example.com/mcp?key={secret}"),
        format!("--oauth2Bearer {secret}"),
        format!("--header X-Api-Key:{secret}"),
        format!("--header=Authorization:{secret}"),
        format!("-H Cookie:sid={secret}"),
        format!("--headers X-Api-Key {secret}"),
    ];
    for spelling in spellings {
        let (dir, command) = (folder(), format!("record out/c.jsonl -- peer echo {spelling}"));
        dir.pipe(&words(&command), lines(&[call(1, "a", json!({"q": secret}))])).exits(0).prints(secret);
        dir.assert_nowhere_in("out", MARK);
    }
}

#[test]
fn a_secret_that_a_fault_cuts_in_two_is_not_stored() {
    let (dir, secret) = (folder(), MARK.repeat(40));
    for fault in ["malformed", "disconnect,at=halfway"] {
        let command = format!("record out/c.jsonl --fault {fault} -- peer echo");
        dir.pipe(&words(&command), lines(&[call(1, "a", json!({"password": secret}))])).exits(0).prints(MARK);
        let command = format!("record out/c.jsonl --fault {fault} --redact $..note -- peer echo");
        dir.pipe(&words(&command), lines(&[call(1, "a", json!({"note": secret}))])).exits(0).prints(MARK);
    }
    dir.assert_nowhere_in("out", MARK);
}

#[test]
fn a_secret_that_a_variable_takes_stays_out_of_the_state() {
    let login = |password: &str| lines(&[call(1, "login", json!({"password": password}))]);
    let dir = recorded(login("the recorded one"));
    for flags in ["--state out/1", "--state out/2 --bind $.params.arguments.password"] {
        let command = format!("replay c.jsonl --report out/r.json {flags}");
        dir.pipe(&words(&command), login(MARK)).exits(0).prints(MARK);
        dir.assert_nowhere_in("out", MARK);
    }
}

#[test]
fn cursors_counters_and_schemas_stay_whole() {
    let schema =
        json!({"type": "object", "properties": {"password": {"type": "string"}}, "required": ["password"]});
    let params = json!({
        "_meta": {"progressToken": "abcdefgh12345678"}, "page_token": "ijklmnop12345678", "max_tokens": 12345678,
        "key": "qrstuvwx12345678", "idempotency_key": "yzabcdef12345678", "about": "devops_control_tower",
        "tools": [{"name": "login", "inputSchema": schema}],
    });
    let (dir, message) = (folder(), request(1, "tools/list", params));
    let mut command = dir.command(&words("record c.jsonl -- peer echo"));
    command.envs([
        ("DB_PASSWORD", "password"),
        ("PGPASSWORD", "devops"),
        ("GIT_AUTHOR_NAME", "qrstuvwx12345678"),
    ]);
    let mut recorder = Process::start(&mut command);
    recorder.send(&message);
    let answers = recorder.finish().exits(0).messages();
    assert_eq!(dir.events("c.jsonl", "client"), [message]);
    assert_eq!(dir.events("c.jsonl", "server"), answers);
}

#[test]
fn an_issued_token_matches_when_the_key_is_another() {
    let dir = folder();
    dir.write(
        "server.steps",
        r#"read; say '{"jsonrpc":"2.0","id":1,"result":{"token":"Zq9xW7vK01"}}'; echo"#,
    );
    let converse = |command: &str, key: &str, forged: Option<&str>| {
        let mut client = dir.start(&words(command));
        let token =
            client.ask(1, "tools/call", tool("login", json!({"api_key": key})))["result"]["token"].clone();
        client.send(&call(2, "query", json!({"session": forged.map_or(token, Value::from), "as": key})));
        client.finish()
    };
    converse("record out/c.jsonl -- peer server.steps", "Zq9xW7vK02", None).exits(0);
    dir.assert_nowhere_in("out", MARK);
    converse("replay out/c.jsonl --strict", "dummy", None).exits(0).prints(r#""as":"dummy""#);
    converse("replay out/c.jsonl", "dummy", Some("forged")).exits(1).says("$.params.arguments.session");
}

#[test]
fn a_good_and_a_bad_password_must_be_told_apart() {
    let login = |id: u8, password: &str| lines(&[call(id, "login", json!({"password": password}))]);
    let dir = recorded(login(1, "good one") + &login(2, "bad one"));
    dir.pipe(&words("replay c.jsonl"), login(1, "no")).exits(1).says("--var password_2=VALUE").says("--keep");
    let told = dir.pipe(
        &words("replay c.jsonl --var password=yes --var password_2=no"),
        login(1, "no") + &login(2, "yes"),
    );
    assert_eq!(each(&told.exits(0).messages(), "/result/n"), json!([2, 1]));
}

#[test]
fn rules_add_exempt_and_switch_off() {
    let arguments = json!({"pin": 4711, "owner": "Ada", "note": "see case-123456", "password": "test"});
    let stored = |flags: &str| {
        let (dir, input) = (folder(), lines(&[call(1, "a", arguments.clone())]));
        let live = dir.pipe(&words(&format!("record c.jsonl {flags} -- peer echo")), &input).exits(0);
        assert_eq!(live.messages()[0]["result"]["echo"]["arguments"], arguments);
        assert_eq!(dir.pipe(&words("replay c.jsonl"), &input).exits(0).stdout, live.stdout, "{flags}");
        dir.events("c.jsonl", "client")[0]["params"]["arguments"].clone()
    };
    assert_eq!(stored("")["password"], "{{secret:password}}");
    assert_eq!(stored("--redact $..pin")["pin"], "{{secret:pin}}");
    assert_eq!(stored("--redact owner")["owner"], "{{secret:owner}}");
    assert_eq!(stored(r"--redact case-(\d+)")["note"], "see case-{{secret:pattern}}");
    for flags in ["--keep password", "--keep $..password", "--keep ^test$", "--no-redact"] {
        assert_eq!(stored(flags), arguments, "{flags}");
    }
}

#[test]
fn text_that_looks_like_a_placeholder_is_only_text() {
    let say = |text: &str| lines(&[call(1, "say", json!({"text": text}))]);
    let text = "{{secret:password}} {{var::x}} {{{issued:y}}}";
    let dir = recorded(say(text));
    dir.pipe(&words("replay c.jsonl --var password=other"), say(text)).exits(0).prints(text);
    dir.pipe(&words("replay c.jsonl"), say("anything {{var::x}} {{{issued:y}}}")).exits(1);
}

#[test]
fn a_secret_that_is_learnt_late_has_its_lines_named() {
    let dir = folder();
    let mut client = dir.start(&words("record c.jsonl -- peer echo"));
    client.ask(1, "tools/call", tool("note", json!({"text": MARK})));
    client.ask(2, "tools/call", tool("login", json!({"password": MARK})));
    client.finish().exits(0).says("c.jsonl, lines 2, 3:").says("mcpreel tidy");
}

#[test]
fn a_password_that_is_an_ordinary_word_matches_no_other_word() {
    let dir = folder();
    let connect = |command: &str, name: &str| {
        let mut client = Process::start(dir.command(&words(command)).env("POSTGRES_PASSWORD", "postgres"));
        client.send(&call(1, "connect", json!({"db": name})));
        client.finish()
    };
    let live = connect("record c.jsonl -- peer echo", "postgres").exits(0);
    assert_eq!(connect("replay c.jsonl", "postgres").exits(0).stdout, live.stdout);
    connect("replay c.jsonl", "mysql").exits(1).says("--keep POSTGRES_PASSWORD");
}

#[test]
fn a_secret_from_the_clients_reply_is_in_no_report_with_or_without_a_cassette() {
    for command in ["record out/c.jsonl", "proxy"] {
        let dir = folder();
        let reply = json!({"jsonrpc": "2.0", "id": "ask", "result": {"content": {"password": MARK}}});
        let input = lines(&[reply, call(1, "login", json!({"with": MARK}))]);
        dir.pipe(&words(&format!("{command} --report out/r.json -- peer echo")), input).exits(0).prints(MARK);
        assert_eq!(dir.json("out/r.json")["calls"][0]["params"]["arguments"]["with"], "{{secret:password}}");
        dir.assert_nowhere_in("out", MARK);
    }
}

#[test]
fn a_flag_with_one_dash_gives_a_secret_too() {
    let dir = folder();
    let echoed = lines(&[call(1, "a", json!({"said": "correct-horse"}))]);
    dir.pipe(&words("record c.jsonl -- peer echo -token=correct-horse"), echoed).exits(0);
    let cassette = dir.read("c.jsonl");
    assert!(
        !cassette.contains("correct-horse") && cassette.contains("-token={{secret:token}}"),
        "{cassette}"
    );
}

#[test]
fn recording_again_replaces_a_cassette_that_differs_only_in_a_leak() {
    let (dir, input) = (folder(), lines(&[call(1, "a", json!({}))]));
    let record =
        |flags| dir.pipe(&words(&format!("record out/c.jsonl {flags} -- peer echo --token {MARK}")), &input);
    record("--no-redact").exits(0);
    record("--overwrite").exits(0).says("was written");
    dir.assert_nowhere_in("out", MARK);
    record("--overwrite").exits(0).says("is unchanged");
}

#[test]
fn a_secret_that_a_named_variable_takes_stays_out_of_the_state() {
    let (dir, login) = (folder(), |key: &str| lines(&[call(1, "login", json!({"api_key": key}))]));
    dir.pipe(&words("record c.jsonl --var ACCOUNT=recorded-one -- peer echo"), login("recorded-one"))
        .exits(0);
    dir.pipe(&words("replay c.jsonl --state out"), login(MARK)).exits(0).prints(MARK);
    dir.assert_nowhere_in("out", MARK);
}

#[test]
fn a_note_that_cuts_a_long_uri_keeps_no_part_of_a_secret() {
    let secret = MARK.repeat(5);
    let read = request(1, "resources/read", json!({"uri": format!("file:///{}/{secret}", "a".repeat(50))}));
    for flag in ["--fault=error,method=resources/read", "--stub=stubs.yaml"] {
        let dir = folder();
        dir.write("stubs.yaml", "- {method: resources/read, result: {contents: []}}");
        let mut command = dir.command(&["record", "out/c.jsonl", flag, "--", "peer", "echo"]);
        let mut recorder = Process::start(command.env("SERVICE_TOKEN", &secret));
        recorder.send(&read);
        recorder.finish().exits(0);
        assert_eq!(dir.events("out/c.jsonl", "fault")[0]["call"], "resources/read");
        dir.assert_nowhere_in("out", MARK);
    }
}

#[test]
fn recording_again_hides_a_secret_that_is_no_part_of_a_call() {
    let input = lines(&[request(0, "initialize", json!({"_meta": {"seat": MARK}})), call(1, "a", json!({}))]);
    let dir = Dir::new();
    dir.pipe(&words("record out/c.jsonl -- peer payments"), &input).exits(0);
    assert!(dir.read("out/c.jsonl").contains(MARK));
    dir.pipe(&words("record out/c.jsonl --overwrite --redact seat -- peer payments"), &input).exits(0);
    dir.assert_nowhere_in("out", MARK);
}

#[test]
fn a_secret_at_the_end_of_a_text_takes_no_further_field() {
    for (text, more) in [("https://a.example/items?token=", "&page=2"), ("Server=a;Password=", ";Database=b")]
    {
        let ask = |end: &str| lines(&[call(1, "get", json!({"from": format!("{text}{end}")}))]);
        let dir = recorded(ask(&MARK.repeat(2)));
        dir.pipe(&words("replay c.jsonl"), ask("du;m&my==")).exits(0);
        dir.pipe(&words("replay c.jsonl"), ask(&format!("dummy{more}"))).exits(1).says(more);
    }
}

#[test]
fn a_miss_hides_what_the_nearest_recording_hides() {
    let (dir, ask) = (folder(), |email: &str, n: u8| lines(&[call(1, "a", json!({"email": email, "n": n}))]));
    dir.pipe(&words("record c.jsonl --redact $..email -- peer echo"), ask("ann@mail.example", 1)).exits(0);
    dir.pipe(&words("replay c.jsonl --report out/r.json --state out/state"), ask(MARK, 2))
        .exits(1)
        .omits(MARK);
    dir.assert_nowhere_in("out", MARK);
}

#[test]
fn recording_again_without_a_secret_takes_it_off_the_disk() {
    let dir = Dir::new();
    dir.write("loud.steps", format!("warn DB_PASSWORD={MARK}; payments"));
    for server in [format!("payments --api-key {MARK}"), "loud.steps".into()] {
        dir.pipe(&words(&format!("record out/c.jsonl --overwrite --no-redact -- peer {server}")), calls("a"))
            .exits(0);
        assert!(dir.read("out/c.jsonl").contains(MARK));
        dir.pipe(&words("record out/c.jsonl --overwrite -- peer payments"), calls("a")).exits(0);
        dir.assert_nowhere_in("out", MARK);
    }
}
