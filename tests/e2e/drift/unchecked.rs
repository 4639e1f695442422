//! Nothing passes in silence for want of something to check.

use super::*;

#[test]
fn an_empty_cassette_or_a_folder_is_refused() {
    let dir = Dir::new();
    dir.write("empty.jsonl", "");
    dir.cassette("mute.jsonl", &[]);
    dir.run(&["check", "empty.jsonl"]).exits(2).says("empty.jsonl is empty");
    dir.run(&["check", "empty.jsonl", "--init"]).exits(2).says("empty.jsonl is empty");
    dir.run(&["diff", "empty.jsonl", "empty.jsonl"]).exits(2).says("empty.jsonl is empty");
    dir.run(&["diff", "mute.jsonl", "mute.jsonl"]).exits(2).says("nothing to compare");
    dir.run(&["diff", ".", "."]).exits(2).says("is a folder; give one cassette");
    dir.run(&["check", "mute.jsonl"]).exits(0).prints("note: the cassette holds no message");
    dir.run(&["check", "mute.jsonl", "--skip", "protocol,arguments,results,secrets"])
        .exits(2)
        .says("no check");
}

#[test]
fn a_contract_may_end_in_yml() {
    let dir = Dir::new();
    dir.cassette("s.jsonl", &[listing(json!([reader("a")]))]);
    dir.write("s.contract.yml", "tools: {}");
    dir.run(&["check", "s.jsonl"]).exits(1).prints("tool a: the server has it");
    dir.run(&["check", "s.jsonl", "--init"]).exits(2).says("s.contract.yml exists already");
    dir.write("s.contract.yaml", "tools: {}");
    dir.run(&["check", "s.jsonl"]).exits(2).says("keep one");
}

#[test]
fn a_demand_that_no_call_tries_gets_a_note() {
    let dir = Dir::new();
    let tools = || listing(json!([reader("a"), reader("b")]));
    dir.cassette("s.jsonl", &[tools(), call("a", json!({}), json!({}))]);
    dir.write("s.contract.yaml", "tools: {a: {text: {type: object}}, b: {p95: 1s, text: {type: object}}}");
    dir.run(&["check", "s.jsonl"])
        .exits(0)
        .prints("note: the schema of tool b was not checked")
        .prints("note: the budget of tool b was not checked")
        .omits("tool a");
    let report = dir.run(&["check", "s.jsonl", "--json"]).exits(0).report();
    assert_eq!(report["cassettes"][0]["notes"].as_array().unwrap().len(), 2);
    dir.run(&["check", "s.jsonl", "--skip", "contract"]).exits(0).omits("note");
}

#[test]
fn junit_never_replaces_a_cassette() {
    let dir = Dir::new();
    dir.cassette("s.jsonl", &[listing(json!([]))]);
    let before = dir.read("s.jsonl");
    dir.run(&["check", "s.jsonl", "--junit", "s.jsonl"]).exits(2).says("is a cassette");
    assert_eq!(dir.read("s.jsonl"), before);
}
