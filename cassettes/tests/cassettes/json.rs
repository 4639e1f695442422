//! The scanner against `serde_json`, the canonical form, and the envelope.

use mcpreel_cassettes::{
    Frame, Id, Kind,
    json::{self, Json, differences},
};
use proptest::{prelude::*, sample::Index};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_scanner_accepts_what_serde_json_does(value in value(text()), at: Index, cut in 0..3usize,
        insert in pieces(&["\"", "\\", ",", ":", "{", "}", "[", "]", "0", "-", ".", "e", "\n", "tru", "\\u12", "\0"], 2))
    {
        let mut bytes = value.to_string().into_bytes();
        let at = at.index(bytes.len());
        bytes.splice(at..(at + cut).min(bytes.len()), insert.bytes());
        let text = lossy(bytes);
        prop_assert_eq!(Json::parse(text.as_bytes()).is_some(), serde_json::from_str::<IgnoredAny>(&text).is_ok(), "{}", text);
    }

    #[test]
    fn a_view_shows_the_value(value in value(text())) {
        prop_assert_eq!(json(&value.to_string()).to_value(), value);
    }

    #[test]
    fn equal_values_and_no_others_have_one_canonical_form(value in value(text()), other in value(text())) {
        let (plain, odd, other_text) = (value.to_string(), respelt(&value), other.to_string());
        let canonical = json(&plain).canonical();
        prop_assert_eq!(lossy(json(&odd).canonical()), lossy(&canonical));
        prop_assert_eq!(&serde_json::from_slice::<Value>(&canonical).unwrap(), &value);
        prop_assert_eq!(json(&other_text).canonical() == canonical, other == value);
        prop_assert_eq!(differences(json(&plain), json(&odd)), []);
    }

    #[test]
    fn any_bytes_survive_escaping(bytes in prop::collection::vec(prop_oneof![any::<u8>(), Just(0xED), Just(b'\\')], 0..12)) {
        let quoted = json::quote(&bytes);
        prop_assert_eq!(&*Json::parse(&quoted).unwrap().text().unwrap(), &*bytes);
    }

    #[test]
    fn a_new_id_changes_nothing_else(result in value(text()), id in text()) {
        let message = json!({"jsonrpc": "2.0", "id": 12, "result": result});
        let frame = Frame::new(format!("\u{feff} {}\r\n", respelt(&message)));
        let id = Value::from(id).to_string();
        let moved = frame.with_id(json(&id));
        let read_again = Frame::new(moved.to_line());
        prop_assert_eq!(moved.to_line().iter().filter(|&&byte| byte == b'\n').count(), 1);
        prop_assert_eq!((moved.id(), read_again.id()), (Some(json(&id)), Some(json(&id))));
        prop_assert_eq!(moved.result(), frame.result());
        prop_assert_eq!(read_again.outcome(), frame.outcome());
    }
}

#[test]
fn numbers_keep_every_digit_and_read_as_people_write_them() {
    let cases = [
        ("1.0", "1"),
        ("-0.0", "0"),
        ("1e2", "100"),
        ("1.10", "1.1"),
        ("-25e-4", "-0.0025"),
        ("0.5", "0.5"),
        ("9007199254740993", "9007199254740993"),
        ("10e399", "1e400"),
        ("1.5e-400", "15e-401"),
    ];
    for (number, canonical) in cases {
        assert_eq!(lossy(json(number).canonical()), canonical);
    }
}

#[test]
fn no_depth_overflows_the_stack() {
    let deep = |leaf: &str| format!("{}{leaf}{}", r#"[{"a":"#.repeat(20_000), "}]".repeat(20_000));
    let (one, two) = (deep("1"), deep("2"));
    assert_eq!(Json::parse(one.replacen("}]", "]}", 1).as_bytes()), None);
    assert_ne!(json(&one).canonical(), json(&two).canonical());
    assert_eq!(differences(json(&one), json(&two)).len(), 1);
    assert!(json(&one).to_unfolded_value().is_array());
}

#[test]
fn the_envelope_tells_the_kind() {
    let cases = [
        (r#"{"params":{"id":1},"method":"a"}"#, Kind::Notification),
        (r#"{"\u0069d":"","method":"a"}"#, Kind::Request),
        (r#"{"id":1,"result":null,"error":null}"#, Kind::Response),
        (r#"{"error":{}}"#, Kind::Response),
        (r#" [ {"method":"a"}]"#, Kind::Batch),
        (r#"{"id":1,"method":5}"#, Kind::Stray),
        ("[]", Kind::Stray),
        (r#"{"id":1,"result":1} x"#, Kind::Junk),
        ("", Kind::Junk),
    ];
    for (text, kind) in cases {
        assert_eq!(Frame::new(text).kind(), kind, "{text}");
    }
    let id = |text| Id::from(json(text));
    assert!(id("1") == id("1.0") && id(r#""a""#) == id(r#""\u0061""#) && id("1") != id(r#""1""#));
}

#[test]
fn a_string_ends_where_it_should_wherever_a_byte_falls_in_a_word() {
    for (length, byte) in (0..100).flat_map(|length| (0..=255).map(move |byte| (length, byte))) {
        let string = [&b"\""[..], &vec![b'a'; length], &[byte], &[b'z'; 40], b"\""].concat();
        let is_plain = byte >= b' ' && byte != b'"' && byte != b'\\';
        assert_eq!(Json::parse(&string).is_some(), is_plain, "{byte} after {length}");
    }
}

#[test]
fn the_envelope_finds_in_the_params_what_a_search_would() {
    let messages = [
        r#"{"params":{"name":"a","name":"b","_meta":{"k":1},"task":{}},"id":1,"method":"m"}"#,
        r#"{"id":1,"method":"m","params":{"n\u0061me":"a","arguments":{"task":1,"_meta":2}}}"#,
        r#"{"id":1,"method":"m","params":{"name":"a","task":{}},"params":{"_meta":{}}}"#,
        r#"{"id":1,"method":"m","name":"a","params":["name"]}"#,
    ];
    for frame in messages.map(Frame::new) {
        for frame in [frame.with_id(json("12345")), frame] {
            for key in ["name", "_meta", "task"] {
                assert_eq!(frame.param(key), frame.params().unwrap().get(key), "{key} of {frame:?}");
            }
        }
    }
}

#[test]
fn keys_that_are_not_unicode_are_told_apart() {
    let old = json(r#"{"\ud800":1,"\ud801":2}"#);
    assert_eq!(differences(old, json(r#"{"\ud801":2,"\ud800":1}"#)), []);
    assert_eq!(differences(old, json(r#"{"\ud800":3,"\ud801":2}"#)).len(), 1);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_long_string_ends_where_a_parser_says_and_has_the_same_content(
        common in pieces(&["\\\"", "\\n", "\\t", "a", "n", "é", "text of some length"], 60),
        rare in pieces(&["\\\\", "\\", "\"", "\\u0041", "\\x", "\n", "\\r"], 2),
    ) {
        let text = format!("\"{common}{rare}{common}\"");
        let content = Json::parse(text.as_bytes()).map(Json::plain_string);
        prop_assert_eq!(content, serde_json::from_str::<String>(&text).ok());
    }
}
