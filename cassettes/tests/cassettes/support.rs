//! Arbitrary JSON, and the many ways to spell it.

use mcpreel_cassettes::json::Json;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub(crate) fn json(text: &str) -> Json<'_> {
    Json::parse(text.as_bytes()).unwrap()
}

pub(crate) fn lossy(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(bytes.as_ref()).into_owned()
}

/// Up to `most` of these pieces, in any order.
pub(crate) fn pieces(pieces: &'static [&str], most: usize) -> impl Strategy<Value = String> + Clone {
    prop::collection::vec(prop::sample::select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}

/// Text that is full of what needs escaping.
pub(crate) fn text() -> impl Strategy<Value = String> + Clone {
    let long =
        "a run that is long enough for the scanner to take it in whole blocks, as it does large messages";
    let long = prop::sample::select(vec!["", "", long]);
    let awkward =
        pieces(&["a", "n", "u0041", "\"", "\\", "/", "\n", "\u{1}", "é", "🦀", " ", "{", "]", "'", "%41"], 6);
    (long, awkward).prop_map(|(long, awkward)| [long, &awkward].concat())
}

/// Any value with these strings and keys, and with JSON text in some of its strings.
pub(crate) fn value(text: impl Strategy<Value = String> + Clone + 'static) -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(|number: f64| Value::from(number.floor() + 0.25)),
        text.clone().prop_map(Value::from),
        text.clone().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 16, 4, move |inner| {
        let members = prop::collection::vec((text.clone(), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(Value::from),
            members.clone(),
            members.prop_map(|object| object.to_string().into()),
        ]
    })
}

/// The same value with its keys reversed, spaces all over, and other escapes and exponents.
pub(crate) fn respelt(value: &Value) -> String {
    let string = |text: &str| {
        format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect::<String>())
    };
    match value {
        Value::String(text) => string(text),
        Value::Number(number) if number.is_i64() && number.as_i64() != Some(0) => format!("{number}0.0E-1"),
        Value::Number(number) => format!("{number}e+0"),
        Value::Array(items) => {
            format!("[ {}\t]", items.iter().map(respelt).collect::<Vec<_>>().join(" ,\r\n"))
        }
        Value::Object(members) => {
            let members =
                members.iter().rev().map(|(key, value)| format!("{} : {}", string(key), respelt(value)));
            format!("{{\n{} }}", members.collect::<Vec<_>>().join(" , "))
        }
        other => other.to_string(),
    }
}
