#![no_main]

use std::sync::LazyLock;

use mcpreel_cassettes::{Redaction, Redactor, Rule, Side, json, json::Json, placeholder};

static RULES: LazyLock<Vec<Rule>> =
    LazyLock::new(|| ["pin", "$..b[0]", "$.c.*", "~(.)"].iter().map(|rule| rule.parse().unwrap()).collect());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let (Some(secret), Some(message)) = (parts.next(), parts.next()) else { return };
    let knowing = |secret: &[u8], redact: Vec<Rule>| {
        let mut redactor = Redactor::new(Redaction { redact, ..Redaction::default() });
        redactor.add_secret("KEY", secret);
        redactor
    };

    let quoted = json::quote(message);
    let mut redactor = knowing(secret, RULES.clone());
    for json in [message, &quoted].into_iter().filter_map(Json::parse) {
        let stored = redactor.message(Side::Client, json);
        let restored = placeholder::substitute(Json::parse(&stored).unwrap(), |_| Some(b"\"".to_vec()));
        assert!(restored.is_none_or(|restored| Json::parse(&restored).is_some()));
    }

    if let Ok(secret) = str::from_utf8(secret).map(|rest| format!("Zq9xW7vK{rest}")) {
        let text = [b"a ", secret.as_bytes(), b" z"].concat();
        let stored = knowing(secret.as_bytes(), Vec::new()).text(Side::Server, &text).into_owned();
        assert!(!stored.starts_with(b"a Zq9xW7vK"));
    }
});
