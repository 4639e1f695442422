use super::*;

type Calls<'a> = &'a [(&'a str, Value, Value)];

fn diff(old: Calls, new: Calls, flags: &[&str]) -> Finished {
    let dir = Dir::new();
    dir.cassette("a.jsonl", old);
    dir.cassette("b.jsonl", new);
    dir.run(&[&["diff", "a.jsonl", "b.jsonl"], flags].concat())
}

fn diff_answers(old: Value, new: Value, flags: &[&str]) -> Finished {
    diff(&[call("get", json!({}), old)], &[call("get", json!({}), new)], flags)
}

#[test]
fn spelling_and_the_order_of_independent_calls_do_not_count() {
    let (x, y) =
        (call("get", json!({"k": "x"}), json!({"a": 1, "b": 2})), call("get", json!({"k": "y"}), json!([1])));
    let mut respelt = x.clone();
    respelt.2 = json!({"resultType": "complete", "isError": false, "content": [{"text": "{ \"b\": 2.0, \"a\": 1 }", "type": "text"}]});
    diff(&[x, y.clone()], &[y, respelt], &[]).exits(0).prints("no changes");
}

#[test]
fn changes_are_named_by_path_inside_json_text() {
    let old = json!({"file_path": "a.txt", "size": 3, "mode": "r", "rows": [{"n": 1}], "gone": true});
    let new = json!({"file": "a.txt", "size": "3", "mode": "w", "rows": [{"n": 1}, {"n": 2}], "fresh": true});
    diff_answers(old, new, &[])
        .exits(1)
        .prints("breaking    $.result.content[0].text.file_path: renamed to file")
        .prints("text.size: was a number, is now a string")
        .prints(r#"value       $.result.content[0].text.mode: "r" → "w""#)
        .prints("text.rows[1]: item added")
        .prints("text.gone: removed")
        .prints("compatible  $.result.content[0].text.fresh: added")
        .prints("6 changes, 3 breaking");
}

#[test]
fn shape_sees_fields_and_types_alone() {
    let old = json!({"rows": [{"name": "a", "note": null}, {"name": "b", "note": "x"}], "tags": [], "n": 1});
    let new = json!({"rows": [{"name": "c", "note": null}], "tags": ["t"], "n": 2.5});
    diff_answers(old.clone(), new, &["--shape"]).exits(0);
    let renamed = json!({"rows": [{"full_name": "c", "note": 5}], "tags": [], "n": 1});
    diff_answers(old, renamed, &["--shape"])
        .exits(1)
        .prints("name: renamed to full_name")
        .prints("note: was a string");
}

#[test]
fn a_change_in_every_row_is_listed_once() {
    let rows = |key: &str| (0..30).map(|n| json!({key: format!("row {n}")})).collect::<Value>();
    diff_answers(rows("name"), rows("label"), &[])
        .exits(1)
        .prints("renamed to label (30 times")
        .prints("1 change,");
}

#[test]
fn ignored_paths_leave_requests_and_answers() {
    let side = |n: u8| [call("get", json!({"nonce": n}), json!({"load": n, "up": true}))];
    diff(&side(1), &side(2), &[]).exits(1).prints("asked only in a.jsonl").prints("asked only in b.jsonl");
    diff(&side(1), &side(2), &["--ignore", "$..nonce"]).exits(1).prints("load: 1 → 2");
    diff(&side(1), &side(2), &["--ignore", "$..nonce", "--ignore", "$..load"]).exits(0);
}

#[test]
fn ids_and_times_count_only_when_asked_to() {
    let side = |n: u8| {
        let uuid = format!("0000000{n}-0000-4000-8000-000000000000");
        [call(
            "add",
            json!({"key": uuid}),
            json!({"request_id": n, "said": format!("at 2026-01-0{n}T10:00:00Z")}),
        )]
    };
    diff(&side(1), &side(2), &[])
        .exits(0)
        .prints("an id or a time differs at $.result.content[*].text.request_id");
    diff(&side(1), &side(2), &["--exact", "--ignore", "$..key"]).exits(1).prints("2 changes");
}

#[test]
fn made_ids_are_followed_and_a_wrong_one_shows() {
    let side = |made: &str, shown: &str| {
        [
            call("start", json!({}), json!({"job_id": made})),
            call("show", json!({"job": made}), json!({"job_id": shown, "log": format!("logs/{made}.txt")})),
        ]
    };
    diff(&side("job-1", "job-1"), &side("job-77", "job-77"), &["--exact"]).exits(0);
    diff(&side("job-1", "job-1"), &side("job-77", "job-78"), &[]).exits(1).prints(r#""job-1" → "job-78""#);
}

#[test]
fn a_word_that_is_sent_back_is_still_data() {
    let side = |state: &str| {
        [call("state", json!({}), json!({"state": state})), call("find", json!({"state": state}), json!([]))]
    };
    diff(&side("running"), &side("failed"), &[]).exits(1).prints(r#""running" → "failed""#);
}

#[test]
fn the_number_of_polls_does_not_count_but_their_end_does() {
    let polls = |states: &[&str]| {
        states.iter().map(|state| call("poll", json!({}), json!({"state": state}))).collect::<Vec<_>>()
    };
    let old = polls(&["queued", "running", "running", "done"]);
    diff(&old, &polls(&["running", "done"]), &[]).exits(0);
    diff(&old, &polls(&["done"]), &[]).exits(0);
    diff(&old, &polls(&["running", "failed"]), &[]).exits(1).prints(r#""done" → "failed""#);
}

#[test]
fn listings_are_compared_by_name_and_schemas_are_classed() {
    let search = |schema: Value| json!({"name": "search", "inputSchema": schema});
    let old = search(json!({"properties": {"q": {"type": "string"}, "sort": {"enum": ["new"]}}}));
    let new = search(
        json!({"properties": {"q": {"type": "string"}, "sort": {"enum": ["new", "old"]}}, "required": ["q"]}),
    );
    let prompts =
        |arguments| ("prompts/list", json!({}), json!({"prompts": [{"name": "p", "arguments": arguments}]}));
    let resources = |uri| ("resources/list", json!({}), json!({"resources": [{"uri": uri, "name": "r"}]}));
    diff(
        &[listing(json!([old, reader("old"), reader("look")])), prompts(json!([])), resources("a://1")],
        &[
            listing(json!([writer("look"), reader("new"), new])),
            prompts(json!([{"name": "x", "required": true}])),
            resources("a://2"),
        ],
        &[],
    )
    .exits(1)
    .prints("tool old\n  breaking    removed")
    .prints("tool new\n  compatible  added")
    .prints("breaking    $.params.arguments.q: now required")
    .prints(r#"compatible  $.params.arguments.sort: choices: "new" → "new" or "old""#)
    .prints("tool look\n  breaking")
    .prints("prompt p\n  breaking    $.params.arguments.x: added, and required")
    .prints("resource a://1\n  breaking    removed")
    .prints("resource a://2\n  compatible  added");
}

#[test]
fn compatible_changes_can_be_allowed() {
    diff_answers(json!({}), json!({"a": 1}), &[]).exits(1);
    diff_answers(json!({}), json!({"a": 1}), &["--allow-compatible"]).exits(0);
    diff_answers(json!({"a": 2}), json!({"a": 1}), &["--allow-compatible"]).exits(1);
}

#[test]
fn an_answer_that_turns_into_an_error_is_one_change() {
    let flags = ["--error-when", "$.result.content[0].text.problem", "--json"];
    let report = diff_answers(json!({"a": 1}), json!({"problem": "down"}), &flags).exits(1).report();
    assert_eq!((&report["version"], &report["ok"]), (&json!(1), &json!(false)));
    assert_eq!(report["changes"].as_array().unwrap().len(), 1);
    assert_eq!(report["changes"][0]["message"], r#"fails now: {"problem":"down"}"#);
}

#[test]
fn a_servers_text_cannot_steer_a_terminal_or_break_junit() {
    let dir = Dir::new();
    dir.cassette("a.jsonl", &[listing(json!([]))]);
    dir.cassette("b.jsonl", &[listing(json!([writer("<x>\u{1b}[2J\u{ffff}")]))]);
    dir.run(&["diff", "a.jsonl", "b.jsonl", "--junit", "out/j.xml"]).exits(1).omits("\u{1b}");
    let xml = dir.read("out/j.xml");
    assert!(
        xml.contains("tool &lt;x&gt;")
            && xml.contains(r#"failures="1""#)
            && !xml.contains(['\u{1b}', '\u{ffff}']),
        "{xml}"
    );
    dir.run(&["diff", "a.jsonl", "c.jsonl"]).exits(2).says("there is no cassette at c.jsonl");
}

#[test]
fn an_ignored_item_keeps_its_place_unless_a_filter_found_it() {
    let ignoring = ["--ignore", "$..v[0]", "--ignore", "$..v[1]"];
    diff_answers(json!({"v": [1, 2, 3]}), json!({"v": [1, 2, 999]}), &ignoring)
        .exits(1)
        .prints("v[2]: 3 → 999");
    diff_answers(json!({"v": [1, 2, 3]}), json!({"v": [8, 9, 3]}), &ignoring).exits(0);
    diff_answers(json!({"v": [1, 20, 3]}), json!({"v": [30, 1, 3, 40]}), &["--ignore", "$..v[?@ > 10]"])
        .exits(0);
}
