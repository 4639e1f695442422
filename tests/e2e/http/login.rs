//! Authorization servers that no SDK would be. `tests/interop/test_login.py` signs in to real ones.

use super::{wire::Mock, *};

const JSON: [(&str, &str); 1] = [("content-type", "application/json")];

fn start(dir: &Dir, args: &[&str]) -> Process {
    let mut command = dir.command(args);
    command
        .env("MCPREEL_HOME", dir.path("home"))
        .env("MCPREEL_CLIENT_SECRET", "made up")
        .env("BROWSER", "peer true");
    Process::start(&mut command)
}

/// Starts a login, and answers its discovery with `metadata` over the usual.
fn discovered(dir: &Dir, mock: &Mock, flags: &[&str], metadata: Value) -> Process {
    let (process, origin) =
        (start(dir, &[&["login", &mock.url()], flags].concat()), format!("http://{}", mock.address));
    mock.next().reply(
        401,
        &[("www-authenticate", &format!(r#"Bearer resource_metadata="{origin}/about""#))],
        "",
    );
    mock.next().reply(200, &JSON, json!({"resource": origin, "authorization_servers": [origin]}).to_string());
    let mut usual = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "code_challenge_methods_supported": ["S256"],
    });
    usual.as_object_mut().unwrap().extend(metadata.as_object().unwrap().clone());
    mock.next().reply(200, &JSON, usual.to_string());
    process
}

fn issue(mock: &Mock, token: &str) {
    let asked = mock.next();
    let resource = format!("http%3A%2F%2F{}", mock.address.replace(':', "%3A"));
    assert_eq!(
        String::from_utf8_lossy(&asked.body),
        format!("grant_type=client_credentials&resource={resource}")
    );
    assert_eq!(asked.head.header("authorization"), Some("Basic Y2k6bWFkZSt1cA=="));
    asked.reply(200, &JSON, json!({"access_token": token, "expires_in": "3600"}).to_string());
}

fn signed_in(dir: &Dir, mock: &Mock) {
    let login = discovered(dir, mock, &["--client-id", "ci", "--client-credentials"], json!({}));
    issue(mock, "first-token");
    login.finish().exits(0);
}

#[test]
fn client_credentials_are_used_again_and_an_issuer_that_is_down_costs_no_login() {
    let (dir, mock) = (Dir::new(), Mock::start());
    signed_in(&dir, &mock);
    start(&dir, &["login", "--list"])
        .finish()
        .exits(0)
        .prints(&mock.url())
        .omits("first-token")
        .omits("made up");
    let mut process = start(&dir, &["proxy", "--url", &mock.url()]);
    process.send(&call(1, "a"));
    mock.next().reply(401, &[], "");
    mock.next().reply(503, &JSON, r#"{"error":"temporarily_unavailable"}"#);
    assert!(
        process.receive()["error"]["message"]
            .as_str()
            .unwrap()
            .contains("503 Service Unavailable; try again later")
    );
    process.send(&call(2, "a"));
    mock.next().reply(401, &[], "");
    issue(&mock, "second-token");
    let again = mock.next();
    assert_eq!(again.head.header("authorization"), Some("Bearer second-token"));
    again.answer(&[], text("done"));
    assert_eq!(process.receive()["result"], text("done"));
}

#[test]
fn a_token_goes_to_no_other_path_and_follows_no_redirect_off_the_server() {
    let (dir, mock, other) = (Dir::new(), Mock::start(), Mock::start());
    signed_in(&dir, &mock);
    let mut process = start(&dir, &["proxy", "--url", &format!("{}/tenant", mock.url())]);
    process.send(&call(1, "a"));
    assert_eq!(mock.next().head.header("authorization"), None);

    let proxy = Listening::of(start(&dir, &["proxy", "--listen", "0", "--url", &mock.url()]));
    let _asking = wire::begin(&proxy.address, "GET", "/elsewhere", &[], b"");
    assert_eq!(mock.next().head.header("authorization"), None);

    let mut process = start(&dir, &["proxy", "--url", &mock.url()]);
    process.send(&call(1, "a"));
    let call = mock.next();
    assert_eq!(call.head.header("authorization"), Some("Bearer first-token"));
    call.reply(307, &[("location", &other.url())], "");
    assert_eq!(process.receive()["error"]["message"], "HTTP 307 Temporary Redirect");
}

#[test]
fn an_unsafe_authorization_server_is_refused_before_the_browser_opens() {
    let cases = [
        (json!({"code_challenge_methods_supported": null}), "PKCE"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        (json!({"authorization_endpoint": "file:///etc/passwd"}), "OAuth needs https://"),
        (json!({"token_endpoint": "http://far.invalid/token"}), "OAuth needs https://"),
        (json!({}), "give its --client-id"),
    ];
    for (metadata, complaint) in cases {
        let (dir, mock) = (Dir::new(), Mock::start());
        let finished = discovered(&dir, &mock, &[], metadata).finish().exits(2).says(complaint);
        assert!(!finished.stderr.contains("sign in at") && dir.list("home/logins").is_empty());
    }
}

#[test]
fn a_registered_client_comes_back_where_it_must_and_is_remembered() {
    let (dir, mock) = (Dir::new(), Mock::start());
    let address = wire::unused_address().1;
    let flags =
        ["--client-id", "me", "--redirect-uri", &format!("http://{address}/back"), "--oauth-scope", "a"];
    for (flags, scope) in [(&flags[..], "a"), (&["--oauth-scope", "b"], "a+b")] {
        let mut login = discovered(&dir, &mock, flags, json!({}));
        let url = login.hear("/authorize?").lines().last().unwrap().to_owned();
        assert!(url.contains("client_id=me&") && url.contains(&format!("scope={scope}&")), "{url}");
        let state = url.split(['?', '&']).find(|pair| pair.starts_with("state=")).unwrap();
        assert_eq!(send(&address, "GET", "/favicon.ico", &[], b"").unwrap().status, 404);
        assert_eq!(send(&address, "GET", &format!("/back?code=c&{state}"), &[], b"").unwrap().status, 200);
        let tokens = json!({"access_token": "t", "token_type": "Bearer", "expires_in": "3599.5"});
        mock.next().reply(200, &JSON, tokens.to_string());
        login.finish().exits(0);
    }
}

#[test]
fn the_sample_with_a_refused_login_replays_the_answer_that_followed() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/cassettes/samples/needs-login.jsonl");
    let play = |flags: &[&str]| {
        Dir::new().pipe(&[&["replay", sample], flags].concat(), format!("{}\n", call(1, "a")))
    };
    assert_eq!(play(&[]).exits(0).messages(), [result(1, text("welcome"))]);
    play(&["--session", "1"]).exits(0).prints("HTTP 401");
}
