//! Secrets go, and everything else stays.

use mcpreel_cassettes::{Redaction, Redactor, Side, json::Json, placeholder};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

fn knowing(settings: &[(&str, &str)]) -> Redactor {
    let settings = settings.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    Redactor::new(Redaction { settings, ..Redaction::default() })
}

fn stored(redactor: &mut Redactor, message: &str) -> String {
    lossy(redactor.message(Side::Client, json(message)))
}

fn logged(redactor: &mut Redactor, text: &str) -> String {
    lossy(redactor.text(Side::Server, text.as_bytes()))
}

/// Pieces that set off each rule, and pieces that make escaping hard.
const HINTS: &[&str] = &[
    "password",
    "API_KEY",
    "=",
    ": ",
    ":",
    "\"",
    "'",
    "\\",
    "\n",
    " ",
    "?token=",
    "://me:",
    "@",
    "Bearer ",
    "12345",
    "x-api-key: ",
    "a1b2c3d4e5f6g7h8i9j0k",
    "sk-",
    "é",
    "-----BEGIN PRIVATE KEY-----",
    "{{secret:",
    "}}",
    "n",
    "u",
];

/// What programs do to text on its way into a message.
fn encode(text: String, way: u8) -> String {
    match way {
        0 => json!({"in": text}).to_string(),
        1 => json!([text]).to_string().replace('/', "\\/").replace('é', "\\u00E9").replace('&', "\\u0026"),
        _ => format!("saw {text}."),
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn valid_json_stays_valid(value in value(pieces(HINTS, 7)), rule in prop::sample::select(&["password", "$.result..[0]", "$..password", r"\\.", r"é\s?"])) {
        let redaction = Redaction { redact: vec![rule.parse().unwrap()], ..Redaction::default() };
        let stored = stored(&mut Redactor::new(redaction), &json!({"id": 1, "result": value}).to_string());
        prop_assert!(serde_json::from_str::<Value>(&stored).is_ok(), "{}", stored);
    }

    #[test]
    fn a_known_secret_survives_no_encoding(head in text(), tail in text(), in_url: bool, ways in prop::collection::vec(0..3u8, 0..3)) {
        let secret = format!("{head}Zq9xW7vK{tail}");
        let text = if in_url { utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string() } else { secret.clone() };
        let message = json!({"result": ways.into_iter().fold(text, encode)}).to_string();
        let stored = stored(&mut knowing(&[("MY_TOKEN", &secret)]), &message);
        prop_assert!(!stored.contains("Zq9xW7vK") && Json::parse(stored.as_bytes()).is_some(), "{}", stored);
    }

    #[test]
    fn a_secret_under_its_name_is_hidden_in_json_text_too(secret in text(), beside in text(), ways in prop::collection::vec(0..2u8, 0..2), is_pretty: bool) {
        let message = |secret: &str| {
            let inner = json!({"before": beside, "password": secret, "after": beside});
            let text = if is_pretty { format!("{inner:#}") } else { inner.to_string() };
            json!({"result": ways.iter().copied().fold(text, encode)}).to_string()
        };
        prop_assert_eq!(stored(&mut knowing(&[]), &message(&format!("Z{secret}"))), message("{{secret:password}}"));
    }

    #[test]
    fn look_alikes_survive_the_round_trip(value in value(pieces(&["{", "{{", "secret:", "var:", "issued:", ":", "a", "}}", "\""], 6))) {
        let stored = stored(&mut knowing(&[]), &value.to_string());
        let restored = placeholder::substitute(json(&stored), |_| Some(b"WRONG".to_vec())).unwrap_or(stored.into());
        prop_assert_eq!(serde_json::from_slice::<Value>(&restored).unwrap(), value);
    }
}

#[test]
fn secrets_are_recognised_by_their_shape_or_by_what_precedes_them() {
    let random = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
    let cases = [
        ("key sk-@.", "key {{issued:api_key}}."),
        ("(ghp_@)", "({{issued:github_token}})"),
        ("eyJ@.@.@ ", "{{issued:jwt}} "),
        ("Authorization: Basic @", "Authorization: Basic {{issued:authorization}}"),
        ("X-Api-Key: @", "X-Api-Key: {{issued:X-Api-Key}}"),
        ("GET /?a=1&access_token=@&b=2", "GET /?a=1&access_token={{issued:access_token}}&b=2"),
        ("export DB_PASSWORD='@'", "export DB_PASSWORD='{{issued:DB_PASSWORD}}'"),
        ("level=info password=@ user=a", "level=info password={{issued:password}} user=a"),
        ("db:\n  password: @\n", "db:\n  password: {{issued:password}}\n"),
        (
            r#"{"name": "DB_PASSWORD", "value": "@"}"#,
            r#"{"name": "DB_PASSWORD", "value": "{{issued:DB_PASSWORD}}"}"#,
        ),
        ("/a?X-Amz-Signature=@&b", "/a?X-Amz-Signature={{issued:X-Amz-Signature}}&b"),
        ("mysql --password @ -h db", "mysql --password {{issued:password}} -h db"),
        ("<db><password>@</password>", "<db><password>{{issued:password}}</password>"),
        ("/a?b&sig=@", "/a?b&sig={{issued:sig}}"),
        ("Server=a;Password=@;", "Server=a;Password={{issued:Password}};"),
        ("{'client_secret': '@'}", "{'client_secret': '{{issued:client_secret}}'}"),
        ("{\"token\":\t\"@\"}", "{\"token\":\t\"{{issued:token}}\"}"),
        ("{\"token\":\n  \"@\"}", "{\"token\":\n  \"{{issued:token}}\"}"),
        ("-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----\n", "{{issued:private_key}}\n"),
        ("\u{1b}[31msk-@\u{1b}[0m", "\u{1b}[31m{{issued:api_key}}\u{1b}[0m"),
    ];
    for (text, expected) in cases {
        assert_eq!(logged(&mut knowing(&[]), &text.replace('@', random)), expected);
    }
    assert_eq!(logged(&mut knowing(&[]), "db://me:p%40ss@host"), "db://me:{{issued:url_password}}@host");
}

#[test]
fn prose_and_code_are_left_alone() {
    let texts = [
        "Bearer tokens are described under Basic information.",
        "sk-learn-compatible-estimators-and-friends sk-learn-pipeline-tutorial-for-beginners-2024",
        r#"{"token": "Ethereum", "cookie": "chocolate chip", "authorization": "required"}"#,
        "usage: login --password PASSWORD --token <token>: the --secret option is gone",
        r#"USE_AUTH=true MAX_TOKEN=4096 STORAGE_KEY="settings" token: Uint8Array"#,
        r#"{"credentials": "same-origin", "cookie": "^0.7.1", "token": "ETH", "signature": "f(a1, b2)"}"#,
        "fetch(token=next_token, password=None, secret=sha256(key))",
        "API_KEY=$API_KEY TOKEN=<yours> PASSWORD=***",
        "https://user@example.com/?page_token=abcdefgh&key=a",
        r#"{"token": null, "max_tokens": 1000, "password": ""}"#,
    ];
    for text in texts {
        assert_eq!(logged(&mut knowing(&[]), text), text);
    }
}

#[test]
fn a_known_secret_is_replaced_only_as_a_whole_token_of_eight_characters() {
    let mut redactor = knowing(&[("A_TOKEN", "devops"), ("B_TOKEN", "operator"), ("C_TOKEN", "12345678")]);
    let message =
        r#"{"id":"operator","result":{"operator":"devops operator operators my_operator","n":12345678}}"#;
    assert_eq!(stored(&mut redactor, message), message.replace(" operator ", " {{secret:B_TOKEN}} "));
}

#[test]
fn each_line_of_a_known_key_is_hidden_in_a_log() {
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj";
    let mut redactor =
        knowing(&[("SIGNING_KEY", &format!("-----BEGIN KEY-----\n{line}\n-----END KEY-----"))]);
    assert_eq!(logged(&mut redactor, line), "{{secret:SIGNING_KEY}}");
}

#[test]
fn many_secrets_each_keep_a_name_of_their_own() {
    let mut redactor = knowing(&[]);
    (1..=200)
        .for_each(|n| _ = stored(&mut redactor, &format!(r#"{{"params":{{"token":"value/{n}/end"}}}}"#)));
    assert_eq!(
        logged(&mut redactor, "value/1/end value%2f20%2fend value/200/end"),
        "{{secret:token}} {{secret:token_20}} {{secret:token_200}}"
    );
}

#[test]
fn a_schema_keeps_its_structure_and_loses_a_real_secret() {
    let message = |default: &str| {
        let token = json!({"type": "string", "default": default, "examples": [{"password": "hunter2"}]});
        json!({"result": {"inputSchema": {"properties": {"token": token}, "required": ["abcdefgh"]}}})
            .to_string()
    };
    assert_eq!(
        stored(&mut knowing(&[("MY_TOKEN", "abcdefgh")]), &message("abcdefgh")),
        message("{{secret:MY_TOKEN}}")
    );
}

#[test]
fn redacting_again_changes_nothing() {
    let message = r#"{"params":{"password":"hunter2","url":"a://b:c@d?token=e","text":"{{var:x}}"}}"#;
    let once = stored(&mut knowing(&[]), message);
    let mut again = knowing(&[]);
    again.reserve(once.as_bytes());
    assert_eq!(stored(&mut again, &once), once);
}

#[test]
fn a_secret_inside_a_setting_is_learnt() {
    let settings = [
        ("url", "https://example.com/mcp?a=b&key=Zq2abcdefghij"),
        ("OPENAPI_MCP_HEADERS", r#"{"Authorization":"Bearer Zq2abcdefghij"}"#),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=Zq2abcdefghij0"),
    ];
    for (setting, secret) in settings.into_iter().zip(["Zq2abcdefghij", "Zq2abcdefghij", "Zq2abcdefghij0"]) {
        assert!(logged(&mut knowing(&[setting]), secret).starts_with("{{secret:"), "{setting:?}");
    }
}

#[test]
fn a_long_secret_is_found_inside_a_word() {
    let mut redactor = knowing(&[("BOT_TOKEN", "123456789:AAFabcdefgh")]);
    assert_eq!(logged(&mut redactor, "/bot123456789:AAFabcdefgh/send"), "/bot{{secret:BOT_TOKEN}}/send");
}

#[test]
fn a_plain_word_in_a_result_is_hidden_only_under_its_name() {
    let mut redactor = knowing(&[]);
    assert_eq!(logged(&mut redactor, r#"{"secret": "settings"}"#), r#"{"secret": "{{issued:secret}}"}"#);
    assert_eq!(logged(&mut redactor, "open settings"), "open settings");
}

#[test]
fn a_command_loses_its_secrets_and_nothing_else() {
    let cases: [(&[&str], &str); 19] = [
        (&["--header", "X-Api-Key:abc"], "--header 'X-Api-Key:{{secret:X-Api-Key}}'"),
        (&["-H", "Authorization:Basic YTpi"], "-H 'Authorization:Basic {{secret:Authorization}}'"),
        (&["--header=Cookie: a=b; c=d"], "'--header=Cookie: {{secret:Cookie}}'"),
        (&["--token", "QUJD=="], "--token '{{secret:token}}'"),
        (&["-e", "PASSPHRASE=two words"], "-e 'PASSPHRASE={{secret:PASSPHRASE}}'"),
        (&["-c", "API_KEY=inl1ne123456 exec serve"], "-c 'API_KEY={{secret:API_KEY}} exec serve'"),
        (
            &["-c", r#"GITHUB_PAT=Zq8vLm3X serve --auth "Zq8vLm4X""#],
            r#"-c 'GITHUB_PAT={{secret:GITHUB_PAT}} serve --auth "{{secret:auth}}"'"#,
        ),
        (
            &["--env=github_pat=abc", "-HCookie:a=b"],
            "'--env=github_pat={{secret:github_pat}}' '-HCookie:{{secret:Cookie}}'",
        ),
        (&["--key", "0b1e6f52-7c1d-4a55"], "--key '{{secret:key}}'"),
        (&["--auth-header", "Basic YWRhOmNvcnJlY3Q="], "--auth-header 'Basic {{secret:auth-header}}'"),
        (&["--api-key", "/Zq8vLm3X/r7Tk2Wp9"], "--api-key '{{secret:api-key}}'"),
        (
            &["--key", "customer_name", "--auth-header", "X-Company-Auth"],
            "--key customer_name --auth-header X-Company-Auth",
        ),
        (
            &["-e", "SSH_KEY=/keys/.ssh/id_rsa", "-v", "Credentials:/app/data1"],
            "-e SSH_KEY=/keys/.ssh/id_rsa -v Credentials:/app/data1",
        ),
        (&["--no-auth", "projects", "--auth=interactive"], "--no-auth projects --auth=interactive"),
        (&["-c", "serve --token $TOKEN"], "-c 'serve --token $TOKEN'"),
        (
            &["-c", r#"curl -H "Authorization: Bearer zzzzyyyy""#],
            r#"-c 'curl -H "Authorization: Bearer {{secret:authorization}}"'"#,
        ),
        (&["--header", "Authorization:${AUTH}"], "--header 'Authorization:${AUTH}'"),
        (&["--header", "X-Tenant:acme", "token", "list"], "--header X-Tenant:acme token list"),
        (&["run", "auth:server", "-v", "secret:/run"], "run auth:server -v secret:/run"),
    ];
    for (arguments, expected) in cases {
        let command: Vec<_> = ["srv"].iter().chain(arguments).map(ToString::to_string).collect();
        assert_eq!(knowing(&[]).command_line(command), format!("srv {expected}"));
    }
}

#[test]
fn a_header_needs_no_space_after_its_colon() {
    let log = |text| logged(&mut knowing(&[]), text);
    assert_eq!(log("curl -H X-Api-Key:9f8e7d6c5b4a -v"), "curl -H X-Api-Key:{{issued:X-Api-Key}} -v");
    assert_eq!(log("Authorization:Bearer zzzzyyyy"), "Authorization:Bearer {{issued:authorization}}");
    let arn = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-a1B2c3";
    assert_eq!(log(arn), arn);
}
