//! JSONPath that goes on into JSON text, and edits that leave the other bytes alone.

use mcpreel_cassettes::{
    Redaction, Redactor, Selector, Side,
    json::{Edit, Json},
};
use proptest::{prelude::*, sample::Index};
use serde_json::json;

use crate::support::*;

const MESSAGE: &str =
    r#"{"n": 1.10, "text": " {\"id\": 7, \"list\": [1, 2, 3], \"deep\": \"{\\\"é\\\":1e400}\"}"}"#;

fn selector(path: &str) -> Selector {
    path.parse().unwrap()
}

#[test]
fn a_path_goes_into_strings_that_hold_json() {
    let values = |path| selector(path).values(json(MESSAGE)).iter().map(lossy).collect::<Vec<_>>();
    assert_eq!(values("$.text.id"), ["7"]);
    assert_eq!(values("$.text.list[?@ > 1]"), ["2", "3"]);
    assert_eq!(values("$..['é']"), ["1e400"]);
    assert_eq!(values("$[?search(@, 'list')]").len(), 1);
    assert_eq!(values("$.n.id"), [""; 0]);
}

#[test]
fn an_edit_keeps_the_spelling_of_the_rest() {
    let edited = |path, edit| lossy(selector(path).edit(json(MESSAGE), edit).unwrap());
    assert_eq!(edited("$.text.id", Edit::Set(br#""x""#)), MESSAGE.replace('7', r#"\"x\""#));
    assert_eq!(edited("$.text.list[0,1]", Edit::Remove), MESSAGE.replace("1, 2, 3", "3"));
    assert_eq!(edited("$.text.deep.*", Edit::Rename("e")), MESSAGE.replace('é', "e"));
    assert_eq!(selector("$.none").edit(json(MESSAGE), Edit::Remove), None);
}

#[test]
fn a_path_that_would_take_for_ever_or_match_nothing_in_silence_is_refused() {
    let nested = format!("${}{}", "[?@".repeat(40), "]".repeat(40));
    for path in [&nested, "$[?match(@, '[')]", "params", "$.a-b"] {
        assert!(path.parse::<Selector>().is_err(), "{path}");
    }
}

#[test]
fn a_path_that_is_cut_short_anywhere_is_refused_or_read() {
    let whole = r#"$["\u00e9\uD83E\uDD80\ud7ff"][?@.a == '\n']"#;
    let is_read = |end: &usize| whole[..*end].parse::<Selector>().is_ok();
    assert_eq!((0..=whole.len()).filter(is_read).collect::<Vec<_>>(), [1, 29, whole.len()]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_place_can_be_named_and_set(value in value(text()), pick: Index) {
        let message = respelt(&json!({"params": value}));
        let places = selector("$..*").select(json(&message));
        let place = pick.get(&places);
        prop_assert!(selector(&place.to_string()).select(json(&message)).contains(place), "{}", place);
        let edited = place.edit(json(&message), Edit::Set(br#""\"new\"""#)).unwrap();
        prop_assert_eq!(lossy(place.get(Json::parse(&edited).unwrap()).unwrap()), r#""\"new\"""#);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// White space between its segments keeps a path from being followed without a tree.
    #[test]
    fn a_simple_path_selects_what_the_library_does(
        value in value(pieces(&["a", "b"], 1)),
        segments in prop::collection::vec(
            prop::sample::select(&[".a", "['b']", "..a", "..[\"b\"]", ".*", "[*]", "..*", "[0]", "..[1]"][..]), 1..4),
        is_respelt: bool,
    ) {
        let value = json!({"a": value});
        let message = if is_respelt { respelt(&value) } else { value.to_string() };
        let [simple, spaced] = ["", " "].map(|space| selector(&format!("${space}{}", segments.concat())));
        prop_assert_eq!(simple.select(json(&message)), spaced.select(json(&message)));
    }

    #[test]
    fn many_places_are_found_and_edited_as_one_after_another(value in value(text()), kind in 0..3usize) {
        let message = respelt(&json!({"params": value}));
        let all = selector("$.params..*");
        let places = all.select(json(&message));
        let each: Vec<_> = places.iter().filter_map(|place| place.get(json(&message))).collect();
        prop_assert_eq!(all.values(json(&message)), each);

        let edit = [Edit::Set(br#""\"new\"""#), Edit::Remove, Edit::Rename("new")][kind];
        let in_turn = places.iter().rev().fold(message.clone().into_bytes(), |so_far, place| {
            place.edit(Json::parse(&so_far).unwrap(), edit).unwrap_or(so_far)
        });
        let at_once = all.edit(json(&message), edit).unwrap_or(message.into());
        prop_assert_eq!(lossy(at_once), lossy(in_turn));
    }
}

#[test]
fn a_path_of_redact_hides_both_values_of_a_key_that_is_given_twice() {
    let rules = Redaction { redact: vec!["$..pin".parse().unwrap()], ..Redaction::default() };
    let hidden = Redactor::new(rules).message(Side::Server, json(r#"{"result":{"pin":"1","p\u0069n":"2"}}"#));
    assert_eq!(lossy(hidden), r#"{"result":{"pin":"{{issued:pin}}","p\u0069n":"{{issued:pin_2}}"}}"#);
}
