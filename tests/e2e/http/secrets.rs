//! Secrets that cross between headers, bodies and reports.

use super::{mirror::*, *};

#[test]
fn a_header_that_copies_a_secret_argument_is_hidden_with_it() {
    let scene = Scene::new("").open();
    let copies =
        [("ParamKey123456", "ParamKey123456"), ("hunter2", "hunter2"), ("pâté", "=?base64?cMOidMOp?=")];
    for (secret, copy) in copies {
        let login = request(1, "tools/call", tool("login", json!({"password": secret, "region": "eu"})));
        scene.post(&[SESSION, ("mcp-param-key", copy), ("mcp-param-region", "eu")], &login, |call| {
            assert_eq!(call.head.header("mcp-param-key"), Some(copy));
            call.answer(&[], text("in"));
        });
    }
    let cassette = scene.finish().read("c.jsonl");
    assert!(copies.iter().all(|(_, copy)| !cassette.contains(copy)), "{cassette}");
    assert_eq!(cassette.matches(r#""mcp-param-key":"{{secret:password"#).count(), 3);
    assert_eq!(cassette.matches(r#""mcp-param-region":"eu""#).count(), 3);
}

#[test]
fn check_finds_such_a_copy_and_tidy_hides_it() {
    let dir = Dir::new();
    let login = request(1, "tools/call", tool("login", json!({"password": "hunter2"})));
    let line = json!({"client": login, "http": {"headers": {"mcp-param-key": "hunter2"}}});
    dir.write(
        "c.jsonl",
        format!("{line}\n{}\n", json!({"server": {"jsonrpc": "2.0", "id": 1, "result": text(1)}})),
    );
    dir.run(&["check", "c.jsonl"]).exits(1).prints("password is in the clear");
    dir.run(&["tidy", "c.jsonl"]).exits(0);
    assert!(!dir.read("c.jsonl").contains("hunter2"));
}

#[test]
fn what_the_server_issued_is_in_no_report_when_it_is_sent_back() {
    for flags in ["--report r.json", "--report r.json --state state"] {
        let scene = Scene::new(flags).open();
        scene.post(&[SESSION], &call(1, "login"), |call| {
            call.answer(&[("set-cookie", "sid=Issued0Cookie")], json!({"access_token": "Issued0Token"}))
        });
        let back = request(2, "tools/call", tool("use", json!({"a": "Issued0Token", "b": "Issued0Cookie"})));
        scene.post(&[SESSION], &back, |call| call.answer(&[], text(1)));
        let dir = scene.finish();
        assert_eq!(dir.json("r.json")["calls"][1]["params"]["arguments"]["a"], "{{issued:access_token}}");
        assert_eq!(dir.list("state").len(), usize::from(flags.contains("--state")));
        dir.assert_nowhere_in("", "Issued0");
    }
}

#[test]
fn a_proxys_credentials_do_not_reach_the_server() {
    let (dir, mock) = (Dir::new(), wire::Mock::start());
    let proxy = Listening::start(&dir, &format!("proxy --url {}", mock.url()));
    let mut stream = proxy.get("/sse", &[]);
    let endpoint = String::from_utf8(stream.data().unwrap().unwrap()).unwrap();
    let (headers, body) = ([("proxy-authorization", "Basic YTpi"), ("x-own", "1")], initialize().to_string());
    let _opening = wire::begin(&proxy.address, "POST", &endpoint, &headers, body.as_bytes());
    let head = mock.next().head.clone();
    assert_eq!(["proxy-authorization", "x-own"].map(|name| head.header(name)), [None, Some("1")]);
}

#[test]
fn a_header_from_the_environment_is_a_secret_however_it_is_given() {
    for flag in ["--header=X-Tenant: ${TENANT}", "--header-env=X-Tenant=TENANT"] {
        let (dir, mock) = (Dir::new(), wire::Mock::start());
        let mut command = dir.command(&["record", "c.jsonl", "--url", &mock.url(), flag]);
        let mut recorder = Process::start(command.env("TENANT", "Zq9xW7vK"));
        recorder.send(&call(1, "a"));
        mock.next().answer(&[], text("hello Zq9xW7vK"));
        recorder.finish().exits(0).prints("hello Zq9xW7vK");
        dir.assert_nowhere_in("", "Zq9xW7vK");
    }
}
