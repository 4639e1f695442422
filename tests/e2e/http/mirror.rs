//! HTTP in front of HTTP.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::{
    wire::{Call, Mock, begin},
    *,
};

pub(super) struct Scene {
    pub(super) dir: Dir,
    pub(super) mock: Mock,
    pub(super) proxy: Listening,
}

impl Scene {
    pub(super) fn new(flags: &str) -> Self {
        let (dir, mock) = (Dir::new(), Mock::start());
        let proxy = Listening::start(&dir, &format!("record c.jsonl --url {} {flags}", mock.url()));
        Self { dir, mock, proxy }
    }

    /// Sends a request, lets `serve` begin the server's response, and returns both ends.
    fn exchange<T>(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
        serve: impl FnOnce(Call) -> T,
    ) -> (Reply, T) {
        let sent = begin(&self.proxy.address, method, path, headers, body.as_bytes()).unwrap();
        let served = serve(self.mock.next());
        (Reply::read(sent).unwrap(), served)
    }

    pub(super) fn post<T>(
        &self,
        headers: &[(&str, &str)],
        message: &Value,
        serve: impl FnOnce(Call) -> T,
    ) -> (Reply, T) {
        self.exchange("POST", "/mcp", headers, &message.to_string(), serve)
    }

    /// After this the server is known to speak Streamable HTTP.
    pub(super) fn open(self) -> Self {
        let (reply, ()) = self.post(&[], &initialize(), |call| {
            call.answer(&[SESSION], json!({"protocolVersion": "2025-11-25"}))
        });
        assert_eq!(reply.header(SESSION.0), Some(SESSION.1));
        self
    }

    pub(super) fn finish(self) -> Dir {
        self.proxy.stop().exits(0);
        self.dir
    }
}

pub(super) const SESSION: (&str, &str) = ("mcp-session-id", "the-servers-own");

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn headers_and_bytes_pass_unchanged_but_for_host() {
    let scene = Scene::new("").open();
    let (sent, answer) =
        (" {\"jsonrpc\":\"2.0\", \"id\":1.0,\"method\":\"x\"}\n", "{\n  \"id\": 1,\n  \"result\": 1e400\n}");
    let headers = [SESSION, ("mcp-param-x", "y"), ("x-custom", "kept"), ("accept-encoding", "zstd, gzip")];
    let (mut reply, ()) = scene.exchange("POST", "/mcp?a=b&lane=c", &headers, sent, |call| {
        assert_eq!((call.head.line.as_str(), &call.body[..]), ("POST /api?a=b HTTP/1.1", sent.as_bytes()));
        let seen = ["host", "mcp-session-id", "mcp-param-x", "x-custom", "accept-encoding"]
            .map(|name| call.head.header(name).unwrap());
        assert_eq!(seen, [&scene.mock.address, SESSION.1, "y", "kept", "gzip"]);
        call.reply(
            200,
            &[("content-type", "application/json; charset=utf-8"), ("x-served-by", "mock")],
            answer,
        );
    });
    assert_eq!(
        [reply.header("content-type"), reply.header("x-served-by")],
        [Some("application/json; charset=utf-8"), Some("mock")]
    );
    assert_eq!(reply.text(), answer);
    assert!(scene.finish().read("c.jsonl").contains(r#""server":{"id": 1,"result": 1e400}"#));
}

#[test]
fn the_head_and_each_event_arrive_while_the_server_waits() {
    let scene = Scene::new("").open();
    let (mut reply, mut upstream) = scene.post(&[SESSION], &call(1, "ask"), Call::begin_stream);
    assert!(reply.is_stream());
    upstream.write(format!("data: {}\n\n", request(1, "roots/list", json!({}))));
    assert_eq!(reply.message()["method"], "roots/list");
    assert!(scene.dir.read("c.jsonl").contains("roots/list"));
    assert_eq!(scene.post(&[SESSION], &result(1, json!({})), |call| call.reply(202, &[], "")).0.status, 202);
    upstream.write(format!("data: {}\n\n", result(1, text("done"))));
    assert_eq!(reply.message(), result(1, text("done")));
}

#[test]
fn an_event_stream_cut_anywhere_is_one_message_and_keeps_its_bytes() {
    let stream = ": hello\r\n\r\nid: 1\r\ndata:\r\n\r\nevent: message\r\ndata: {\"id\":1,\r\ndata: \"result\":\"é\"}\r\n\r\n".as_bytes();
    let scene = Scene::new("").open();
    let (mut reply, mut upstream) = scene.post(&[SESSION], &call(1, "a"), Call::begin_stream);
    for byte in stream {
        upstream.write([*byte]);
        assert_eq!(reply.chunk().unwrap().unwrap(), [*byte]);
    }
    drop(upstream);
    assert_eq!(reply.chunk().unwrap(), None);
    assert_eq!(scene.finish().events("c.jsonl", "server")[1..], [json!({"id": 1, "result": "é"})]);
}

#[test]
fn endless_lines_of_json_pass_one_by_one_and_hanging_up_reaches_the_server() {
    let scene = Scene::new("");
    let listen = stateless(request(1, "subscriptions/listen", json!({})));
    let (mut reply, mut upstream) =
        scene.post(&[], &listen, |call| call.begin(200, &[("content-type", "application/json")]));
    for n in 0..3 {
        let line = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "method": "notifications/x", "params": {"n": n, "text": "}\""}})
        );
        upstream.write(&line);
        assert_eq!(reply.chunk().unwrap().unwrap(), line.as_bytes());
        assert_eq!(scene.dir.events("c.jsonl", "server").len(), n + 1);
    }
    drop(reply);
    upstream.closed();
    assert_eq!(scene.finish().events("c.jsonl", "client")[1]["params"], json!({"requestId": 1}));
}

#[test]
fn a_silent_get_stream_outlasts_the_idle_timeout() {
    let scene = Scene::new("--idle-timeout 200ms").open();
    let (mut reply, mut upstream) = scene.exchange("GET", "/mcp", &[SESSION], "", Call::begin_stream);
    // A younger session that expires shows that the time has passed.
    scene.post(&[], &initialize(), |call| call.answer(&[("mcp-session-id", "younger")], json!({})));
    let younger = scene.dir.events("c.jsonl", "session").pop().unwrap();
    let is_its_end = |line: &str| line.contains(&younger.to_string()) && line.contains("\"end\"");
    eventually("the younger session ends", || scene.dir.read("c.jsonl").lines().any(is_its_end));
    upstream.write(format!("data: {}\n\n", initialized()));
    assert_eq!(reply.message(), initialized());
}

#[test]
fn error_pages_pass_with_their_status_and_replay_so() {
    let scene = Scene::new("").open();
    let (mut reply, ()) = scene.post(&[SESSION], &call(1, "a"), |call| {
        call.reply(502, &[("content-type", "text/html")], "<h1>down</h1>")
    });
    assert_eq!((reply.status, reply.text().as_str()), (502, "<h1>down</h1>"));
    assert_eq!(
        scene.post(&[SESSION], &call(2, "b"), |call| call.reply(404, &[], "no such session")).0.status,
        404
    );
    let dir = scene.finish();

    let replay = Listening::start(&dir, "replay c.jsonl");
    let session = replay.session();
    let mut reply = replay.post("/mcp", &[("mcp-session-id", &session)], &call(9, "a"));
    assert_eq!((reply.status, reply.header("content-type")), (502, Some("text/html")));
    assert_eq!(reply.text(), "<h1>down</h1>");
    let mut dead_then = replay.post("/mcp", &[("mcp-session-id", &session)], &call(10, "b"));
    assert_eq!((dead_then.status, dead_then.message()["error"]["code"].take()), (200, json!(-32010)));
    let error = dir.pipe(&["replay", "c.jsonl"], format!("{}\n", call("x", "a"))).messages().remove(0);
    assert_eq!(
        (&error["id"], &error["error"]["message"]),
        (&json!("x"), &json!("HTTP 502 Bad Gateway: <h1>down</h1>"))
    );
}

#[test]
fn a_challenge_replays_to_a_client_without_credentials_and_only_to_such() {
    let (scene, challenge) =
        (Scene::new(""), ("www-authenticate", r#"Bearer resource_metadata="https://example.com/m""#));
    let (reply, ()) = scene.post(&[], &initialize(), |call| call.reply(401, &[challenge], "who are you"));
    assert_eq!((reply.status, reply.header(challenge.0)), (401, Some(challenge.1)));
    scene.post(&[("authorization", "Bearer real")], &initialize(), |call| {
        call.answer(&[SESSION], json!({"ok": true}))
    });
    let dir = scene.finish();

    let replay = Listening::start(&dir, "replay c.jsonl");
    assert_eq!(
        replay.post("/mcp", &[("authorization", "Bearer dummy")], &initialize()).message()["result"]["ok"],
        true
    );
    let reply = replay.post("/mcp", &[], &initialize());
    assert_eq!(
        (reply.status, reply.header(challenge.0), reply.header(SESSION.0)),
        (401, Some(challenge.1), None)
    );
    assert_eq!(
        dir.pipe(&["replay", "c.jsonl"], format!("{}\n", initialize())).exits(0).messages()[0]["result"]["ok"],
        true
    );
}

#[test]
fn other_paths_pass_through_unrecorded_and_redirects_point_at_us() {
    let scene = Scene::new("");
    let (mut reply, ()) = scene.exchange("GET", "/.well-known/oauth-protected-resource", &[], "", |call| {
        assert_eq!(call.head.line, "GET /.well-known/oauth-protected-resource HTTP/1.1");
        call.reply(200, &[], "metadata");
    });
    assert_eq!(reply.text(), "metadata");
    let elsewhere = format!("http://{}/login?next=1", scene.mock.address);
    let (reply, ()) = scene
        .exchange("POST", "/token", &[], "code=1", |call| call.reply(302, &[("location", &elsewhere)], ""));
    assert_eq!(reply.header("location").unwrap(), format!("http://{}/login?next=1", scene.proxy.address));
    assert_eq!(scene.dir.read("c.jsonl"), "");
    let (reply, ()) = scene.post(&[], &initialize(), |call| {
        call.reply(307, &[("location", &format!("{}/", scene.mock.url()))], "");
        let moved = scene.mock.next();
        assert_eq!(moved.head.line, "POST /api/ HTTP/1.1");
        moved.answer(&[], json!({}));
    });
    assert_eq!(reply.status, 200);
}

#[test]
fn a_compressed_reply_passes_as_it_is_and_is_stored_decoded_and_redacted() {
    let scene = Scene::new("").open();
    let packed =
        gzip(result(1, json!({"password": "hunter2hunter2", "plain": "text"})).to_string().as_bytes());
    let (mut reply, ()) = scene
        .post(&[SESSION], &call(1, "a"), |call| call.reply(200, &[("content-encoding", "gzip")], &packed));
    assert_eq!(reply.bytes(), packed);
    assert_eq!(
        scene.finish().events("c.jsonl", "server")[1]["result"],
        json!({"password": "{{issued:password}}", "plain": "text"})
    );
}

#[test]
fn a_reply_that_expands_past_the_limit_is_refused() {
    let scene = Scene::new("--max-message 1MiB").open();
    let bomb = gzip(result(1, text("0".repeat(8 << 20))).to_string().as_bytes());
    let (mut reply, ()) =
        scene.post(&[SESSION], &call(1, "a"), |call| call.reply(200, &[("content-encoding", "gzip")], &bomb));
    assert!(reply.status == 502 && reply.text().contains("--max-message"));
    scene.proxy.stop().says("--max-message");
}

#[test]
fn no_credential_reaches_the_cassette_or_the_report() {
    let secrets = [
        "in-userinfo-1",
        "in-the-query-2",
        "from-the-env-3",
        "clients-token-4",
        "the-cookie-5",
        "set-cookie-6",
        "client-query-7",
    ];
    let (dir, mock) = (Dir::new(), Mock::start());
    let url = format!("http://me:{}@{}/api?api_key={}", secrets[0], mock.address, secrets[1]);
    let mut command = dir.command(&[
        "record",
        "c.jsonl",
        "--report=r.json",
        "--listen=0",
        "--url",
        &url,
        "--header",
        "X-Tenant: a ${TENANT}",
    ]);
    let scene = Scene { proxy: Listening::of(Process::start(command.env("TENANT", secrets[2]))), dir, mock };
    let (token, cookie) = (format!("Bearer {}", secrets[3]), format!("theme=dark; sid={}", secrets[4]));
    let body = request(1, "tools/call", tool("a", json!({"note": secrets[..5].join(" ")}))).to_string();
    let path = format!("/mcp?access_token={}", secrets[6]);
    let (mut reply, ()) =
        scene.exchange("POST", &path, &[("authorization", &token), ("cookie", &cookie)], &body, |call| {
            assert_eq!(call.head.header("x-tenant").unwrap(), format!("a {}", secrets[2]));
            assert_eq!(call.head.header("authorization"), Some("Basic bWU6aW4tdXNlcmluZm8tMQ=="));
            call.answer(&[("set-cookie", &format!("sid={}; Path=/", secrets[5]))], text(secrets.join(" ")));
        });
    assert_eq!(reply.message()["result"], text(secrets.join(" ")));
    let dir = scene.finish();
    for (file, secret) in
        ["c.jsonl", "r.json"].into_iter().flat_map(|file| secrets.map(|secret| (file, secret)))
    {
        assert!(!dir.read(file).contains(secret), "{secret} in {}", dir.read(file));
    }
}

#[test]
fn a_server_that_is_not_there_is_named_at_once_and_in_each_502() {
    let address = wire::unused_address();
    let dir = Dir::new();
    let mut proxy = Listening::start(&dir, &format!("proxy --url http://{}/mcp", address.1));
    assert!(proxy.process.hear("refused").contains(&address.1));
    let mut reply = proxy.post("/mcp", &[], &initialize());
    assert!(reply.status == 502 && reply.text().contains(&address.1));
}

#[test]
fn a_recording_that_could_not_reach_its_server_replaces_nothing() {
    let (dir, (_held, address)) = (Dir::new(), wire::unused_address());
    dir.cassette("c.jsonl", &[("tools/call", tool("a", json!({})), text("good"))]);
    let good = dir.read("c.jsonl");
    let proxy = Listening::start(&dir, &format!("record c.jsonl --overwrite --url http://{address}/mcp"));
    assert_eq!(proxy.post("/mcp", &stateless_headers("a"), &stateless(call(1, "a"))).status, 502);
    proxy.stop().exits(2).says("broke off, so c.jsonl is unchanged");
    assert_eq!(dir.read("c.jsonl"), good);
}

#[test]
fn a_header_that_any_connection_line_names_goes_no_further() {
    let scene = Scene::new("").open();
    let headers = [
        SESSION,
        ("connection", "X-One, keep-alive"),
        ("connection", "x-two"),
        ("x-one", "1"),
        ("x-two", "2"),
    ];
    scene.post(&headers, &call(1, "a"), |call| {
        assert_eq!(["x-one", "x-two"].map(|name| call.head.header(name)), [None, None]);
        call.answer(&[], text(1));
    });
}

#[test]
fn a_last_event_with_no_blank_line_after_it_replays() {
    for ending in ["", "\n", "\r\n"] {
        let Scene { dir, mock, proxy } = Scene::new("");
        let sent = begin(&proxy.address, "POST", "/mcp", &[], call(1, "a").to_string().as_bytes()).unwrap();
        let body = format!("data: {}{ending}", result(1, json!({"n": 1})));
        mock.next().reply(200, &[("content-type", "text/event-stream")], &body);
        assert_eq!(Reply::read(sent).unwrap().text(), body);
        proxy.stop().exits(0);
        dir.pipe(&["replay", "c.jsonl"], format!("{}\n", call(2, "a"))).exits(0).prints(r#"{"n":1}"#);
    }
}
