//! What only one protocol era allows.

use super::*;

/// A cassette in which each request gets this `result` or `error`.
fn cassette(dir: &Dir, calls: &[(Value, &str, Value)]) {
    let mut lines = vec![json!({"mcpreel": 1, "session": "s1"})];
    for (request, key, outcome) in calls {
        let response = json!({"jsonrpc": "2.0", "id": request["id"], *key: outcome});
        lines.extend([json!({"client": request}), json!({"server": response})]);
    }
    dir.write("c.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
}

#[test]
fn structured_output_that_is_no_object_is_kept_from_a_handshake_client() {
    let (dir, list) = (Dir::new(), request(1, "tools/list", json!({})));
    let with_schema = |name, kind| json!({"name": name, "outputSchema": {"type": kind}});
    let tools = json!({"tools": [with_schema("a", "array"), with_schema("b", "object")]});
    let rows = json!({"content": [], "structuredContent": [1]});
    cassette(
        &dir,
        &[
            (stateless(list.clone()), "result", tools.clone()),
            (stateless(call(2, "a")), "result", rows.clone()),
        ],
    );
    let play = |requests: [Value; 2]| {
        dir.pipe(&["replay", "c.jsonl"], requests.map(|it| format!("{it}\n")).concat()).exits(0).messages()
    };
    let older = json!({"tools": [{"name": "a"}, with_schema("b", "object")]});
    assert_eq!(play([list.clone(), call(2, "a")]), [result(1, older), result(2, json!({"content": []}))]);
    assert_eq!(play([list, call(2, "a")].map(stateless)), [result(1, tools), result(2, rows)]);
}

#[test]
fn a_url_elicitation_error_cannot_cross_to_a_stateless_client() {
    let dir = Dir::new();
    cassette(&dir, &[(call(1, "a"), "error", json!({"code": -32042, "message": "Visit"}))]);
    dir.pipe(&["replay", "c.jsonl"], format!("{}\n", call(1, "a"))).exits(0).prints("-32042");
    dir.pipe(&["replay", "c.jsonl"], format!("{}\n", stateless(call(1, "a"))))
        .exits(1)
        .prints("cannot_cross");
}

#[test]
fn check_names_what_the_stateless_revision_forbids() {
    let dir = Dir::new();
    let list = |id| stateless(request(id, "tools/list", json!({})));
    let tools = json!([{"name": "a", "inputSchema": {"type": "object"}}]);
    let sound = [
        (
            list(1),
            "result",
            json!({"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}),
        ),
        (stateless(call(2, "a")), "result", json!({"resultType": "input_required", "requestState": "s"})),
    ];
    cassette(&dir, &sound);
    dir.run(&["check", "c.jsonl"]).exits(0);
    let flawed = [
        (list(1), "result", json!({"resultType": "complete", "tools": []})),
        (stateless(call(2, "a")), "result", json!({"resultType": "input_required", "inputRequests": {}})),
        (stateless(call(3, "a")), "result", json!({"resultType": "later"})),
        (stateless(call(4, "a")), "error", json!({"code": -32002, "message": "Not found"})),
    ];
    cassette(&dir, &flawed);
    dir.run(&["check", "c.jsonl"])
        .exits(1)
        .prints("without ttlMs")
        .prints("without cacheScope")
        .prints("neither inputRequests nor requestState")
        .prints(r#"unknown resultType "later""#)
        .prints("the error -32002");
}
