//! Values that differ between runs match, and are echoed.

use super::*;

const BIND: &str = "replay c.jsonl --bind $.params.arguments.id";

fn create(id: impl Into<Value>) -> String {
    lines(&[call(1, "create", json!({"id": id.into()}))])
}

/// Uses a value inside a string and inside JSON text.
fn mention(id: &str) -> Value {
    json!({"path": format!("/items/{id}/name"), "text": json!({"of": id}).to_string()})
}

#[test]
fn a_bound_value_is_echoed_inside_strings_and_json_text() {
    let session = |id: &str| create(id) + &lines(&[call(2, "get", mention(id))]);
    let dir = recorded(session("0a1b2c3d-recorded"));
    dir.pipe(&words("replay c.jsonl"), session("fresh")).exits(1).says("--bind '$.params.arguments.id'");
    for id in ["9f8e7d6c-fresh", "x", "a \"quoted\" \\ é"] {
        let answers = dir.pipe(&words(BIND), session(id)).exits(0).messages();
        assert_eq!(each(&answers, "/result/echo/arguments"), json!([{"id": id}, mention(id)]));
    }
}

#[test]
fn a_variable_keeps_its_value_and_shares_it_with_no_other() {
    let get = |id: &str| lines(&[call(2, "get", mention(id))]);
    let dir = recorded(create("first-recorded") + &create("second-recorded") + &get("first-recorded"));
    let counts = |input: String| each(&dir.pipe(&words(BIND), input).messages(), "/result/n");
    assert_eq!(counts(create("a") + &create("b") + &get("a")), json!([1, 2, 3]));
    assert_eq!(counts(create("a") + &create("b") + &get("b")), json!([1, 2, null]));
    assert_eq!(counts(create("a") + &create("a")), json!([1, null]));
}

#[test]
fn numbers_are_bound_as_numbers() {
    for (old, new) in [
        (json!(1_700_000_000), json!(1_800_000_123)),
        (json!(7), json!(8)),
        (json!(1700000000.25), json!(1800000000.5)),
    ] {
        let dir = recorded(create(old));
        let answer = dir.pipe(&words(BIND), create(new.clone())).exits(0).prints(&format!("\"id\":{new}}}"));
        assert_eq!(answer.messages()[0]["result"]["n"], 1);
    }
}

#[test]
fn a_path_binds_inside_json_text() {
    let send = |id: &str| lines(&[call(1, "send", json!({"body": json!({"id": id, "n": 1}).to_string()}))]);
    let replayed = recorded(send("0a1b2c3d"))
        .pipe(&words("replay c.jsonl --bind $.params.arguments.body.id"), send("new"));
    assert_eq!(
        replayed.exits(0).messages()[0]["result"]["echo"]["arguments"]["body"],
        r#"{"id":"new","n":1}"#
    );
}

#[test]
fn a_given_value_may_stand_in_a_key() {
    let (dir, write) =
        (folder(), |folder: &str| lines(&[call(1, "write", json!({"m": 1, format!("{folder}/a"): 2}))]));
    dir.pipe(&words("record c.jsonl --var DIR=/old -- peer echo"), write("/old")).exits(0);
    dir.pipe(&words("replay c.jsonl --var DIR=/new"), write("/new")).exits(0).prints("/new/a");
}

#[test]
fn state_carries_a_binding_to_the_next_process() {
    let get = |id: &str| lines(&[call(2, "get", mention(id))]);
    let (dir, command) = (recorded(create("0a1b2c3d") + &get("0a1b2c3d")), format!("{BIND} --state st"));
    dir.pipe(&words(&command), create("fresh")).exits(0);
    dir.pipe(&words(&command), get("fresh")).exits(0).prints("/items/fresh/name");
    dir.pipe(&words(&format!("{command} --reuse")), get("other")).exits(1);
}

#[test]
fn a_named_folder_is_stored_by_name_and_takes_the_value_of_the_day() {
    let (dir, list) = (folder(), |folder: &str| lines(&[call(1, "list", mention(folder))]));
    dir.pipe(&words("record c.jsonl --var DIR=/scratch/one -- peer echo"), list("/scratch/one")).exits(0);
    assert!(dir.read("c.jsonl").contains("{{var:DIR}}") && !dir.read("c.jsonl").contains("scratch"));
    for command in [r"replay c.jsonl --var DIR=C:\two", "replay c.jsonl"] {
        let answers = dir.pipe(&words(command), list(r"C:\two")).exits(0).messages();
        assert_eq!(answers[0]["result"]["echo"]["arguments"], mention(r"C:\two"));
    }
    dir.pipe(&words("replay c.jsonl --var DIR=/three"), list("/four")).exits(1).says("/items//three/name");
}
