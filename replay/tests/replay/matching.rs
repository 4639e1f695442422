//! Which recording answers a request, and when none does.

use std::sync::Arc;

use mcpreel_cassettes::Http;
use mcpreel_replay::{Entry, Matching};

use crate::transcript::*;

#[test]
fn spelling_order_and_meta_do_not_count() {
    let cassette = r#"
        > 1 get {"a":1,"b":"é/","c":[0.5,100]} with {"_meta":{"traceparent":"x"}}
        < 1 = "found""#;
    play(
        cassette,
        r#"
        > "x" get { "c" : [5e-1, 1E2], "b":"\u00e9\/", "\u0061":1.0 }
        < "x" = "found""#,
    );
}

#[test]
fn every_digit_type_and_place_counts() {
    let cassette = r#"
        > 1 get {"id":9007199254740993,"list":[1,2],"n":1}
        < 1 = {}"#;
    play(
        cassette,
        r#"
        > 1 get {"id":9007199254740992,"list":[1,2],"n":1}
        < 1 miss different_params
        > 2 get {"id":9007199254740993,"list":[2,1],"n":1}
        < 2 miss different_params
        > 3 get {"id":9007199254740993,"list":[1,2],"n":"1"}
        < 3 miss different_params
        > 4 get {"id":9007199254740993,"list":[1,2],"n":1,"_meta":{}}
        < 4 miss different_params"#,
    );
}

#[test]
fn absent_is_empty_only_for_params_and_arguments() {
    let cassette = r#"
        > 1 tools/list {}
        < 1 = "list"
        > 2 a
        < 2 = "a"
        > 3 b {"options":{}}
        < 3 = "b""#;
    play(
        cassette,
        r#"
        > 1 tools/list
        < 1 = "list"
        > 2 a { }
        < 2 = "a"
        > 3 b {}
        < 3 miss different_params
        > 4 b {"options":null}
        < 4 miss different_params"#,
    );
}

const TOOLS: &str = r#"
    > 0 tools/list
    < 0 = {"tools":[{"name":"read","annotations":{"readOnlyHint":true}},{"name":"put","annotations":{"idempotentHint":true}},{"name":"add","annotations":{"readOnlyHint":false}}]}
    > 1 read
    < 1 = 1
    > 2 put
    < 2 = 2
    > 3 add
    < 3 = 3
    > 4 poll
    < 4 = "running"
    > 5 poll
    < 5 = "done"
    > 6 resources/read {"uri":"a"}
    < 6 = 6"#;

#[test]
fn the_last_answer_repeats_only_where_that_is_safe() {
    let verdict = play(
        TOOLS,
        r#"
        > 1 read
        < 1 = 1
        > 1 read
        < 1 = 1
        > 2 put
        < 2 = 2
        > 2 put
        < 2 = 2
        > 3 add
        < 3 = 3
        > 3 add
        < 3 miss used_up
        > 4 poll
        < 4 = "running"
        > 4 poll
        < 4 = "done"
        > 4 poll
        < 4 = "done"
        > 6 resources/read {"uri":"a"}
        < 6 = 6
        > 6 resources/read {"uri":"a"}
        < 6 = 6"#,
    );
    assert_eq!((noted(&verdict.repeats), noted(&verdict.unused)), (vec![3, 5, 11, 13], vec![1]));
    Replay::of(tape(TOOLS, Matching { reuse: true, ..Matching::default() }))
        .play("> 1 add\n< 1 = 3\n> 2 add\n< 2 = 3");
}

#[test]
fn each_client_has_its_own_position_until_it_is_shared_or_rewound() {
    let mut replay = Replay::new(TOOLS);
    replay.play("> 1 poll\n< 1 = \"running\"");
    replay.connect("second", false).play("> 1 poll\n< 1 = \"running\"");
    replay.connect("first", false).play("> 1 poll\n< 1 = \"done\"");
    replay.ledger.enter(Entry::Rewound);
    replay.play("> 1 poll\n< 1 = \"running\"");
}

#[test]
fn a_changing_answer_that_comes_before_its_cause_is_noted() {
    let cassette = "
        > 1 resources/list
        < 1 = []
        > 2 add
        < 2 = {}
        > 3 resources/list
        < 3 = [1]";
    assert!(play(cassette, cassette).ok);
    let early = play(cassette, "> 1 resources/list\n< 1 = []\n> 2 resources/list\n< 2 = [1]");
    assert_eq!(noted(&early.out_of_order), [5]);
}

#[test]
fn ignored_fields_are_left_out_at_any_depth() {
    let cassette = r#"
        > 1 log {"at":1,"rows":[{"t":1,"v":"a"}],"body":"{\"t\":1,\"v\":2}","pair":[1,2]}
        < 1 = {"at":1}"#;
    let ignore = paths(&["$.params.arguments.at", "$..t", "$..pair[0]"]);
    Replay::of(tape(cassette, Matching { ignore, ..Matching::default() })).play(
        r#"
        > 1 log {"rows":[{"t":2,"v":"b"}],"body":"{\"t\":2,\"v\":2}","pair":[3,2]}
        < 1 miss different_params
        > 2 log {"rows":[{"t":2,"v":"a"}],"body":"{\"t\":2,\"v\":2}","pair":[3,2]}
        < 2 = {"at":1}"#,
    );
}

#[test]
fn a_recording_in_the_same_context_is_preferred() {
    let cassette = r#"
        > 1 get with {"_meta":{MODERN}}
        < 1 = "plain"
        > 2 get with {"_meta":{MODERN,"~/clientCapabilities":{"sampling":{}}}}
        < 2 = "able"
        > 3 get with {"_meta":{MODERN,"~/logLevel":"debug"}}
        < 3 = "chatty"
        > 4 get with {"_meta":{MODERN}} | {"http":{"headers":{"mcp-param-region":"eu"}}}
        < 4 = "eu""#;
    play(
        cassette,
        r#"
        > 1 get with {"_meta":{MODERN}} | {"http":{"headers":{"mcp-param-region":"eu"}}}
        < 1 = "eu"
        > 2 get with {"_meta":{MODERN,"~/logLevel":"debug"}}
        < 2 = "chatty"
        > 3 get with {"_meta":{MODERN,"~/logLevel":"error"}}
        < 3 = "plain"
        > 4 get with {"_meta":{MODERN}}
        < 4 = "able""#,
    );
}

#[test]
fn a_4xx_answer_is_only_for_a_request_that_is_sent_in_the_same_way() {
    let cassette = r#"
        > 1 pay | {"http":{}}
        < 1 ! -32000 | {"http":{"status":401,"body":"who are you"}}
        > 2 pay | {"http":{"headers":{"authorization":"Bearer"}}}
        < 2 = "paid""#;
    play(
        cassette,
        r#"
        > 1 pay | {"http":{}}
        < 1 ! -32000 (status 401)
        > 2 pay | {"http":{}}
        < 2 ! -32000 (status 401)
        > 3 pay | {"http":{"headers":{"authorization":"Bearer"}}}
        < 3 = "paid"
        > 4 pay | {"http":{"headers":{"authorization":"Bearer"}}}
        < 4 miss used_up"#,
    );
    assert!(play(cassette, "> 1 pay | {\"http\":{\"headers\":{\"mcp-name\":\"pay\"}}}\n< 1 = \"paid\"").ok);
}

#[test]
fn a_client_on_stdio_is_not_refused_for_lacking_credentials() {
    let cassette = r#"
        > 1 pay | {"exchange":1,"http":{}}
        < 1 ! -32000 | {"exchange":1,"http":{"status":401,"body":"who are you"}}
        > 2 pay | {"exchange":2,"http":{"headers":{"authorization":"Bearer"}}}
        < 2 = "paid" | {"exchange":2}"#;
    assert!(play(cassette, "> 1 pay\n< 1 = \"paid\"").ok);
}

#[test]
fn a_refusal_by_the_transport_enters_no_queue() {
    for (status, body) in
        [(421, "Invalid Host"), (404, "Session not found"), (403, "Origin"), (400, "Missing session ID")]
    {
        let cassette = format!(
            r#"
            > 1 pay
            < 1 ! -32000 | {{"http":{{"status":{status},"body":"{body}"}}}}
            > 2 pay
            < 2 = "paid""#
        );
        assert!(play(&cassette, "> 1 pay\n< 1 = \"paid\"").ok);
    }
}

#[test]
fn a_request_with_no_answer_waits_dies_or_misses_as_it_did() {
    let cassette = r#"
        {"mcpreel":1,"session":"a"}
        > 1 slow
        > - notifications/cancelled {"requestId":1}
        < 1 = "too late"
        > 2 cut
        {"end":{"exit":0}}
        {"mcpreel":1,"session":"b"}
        > 1 crash
        < - notifications/message {"data":"oh"}
        {"end":{"exit":3,"died":true}}"#;
    play(
        cassette,
        r#"
        > 1 slow
        @ 1000000
        > 2 cut
        < 2 miss unanswered
        > 3 crash
        < - notifications/message {"data":"oh"}
        < exit 3"#,
    );
}

#[test]
fn clients_that_share_an_id_are_told_apart_by_their_exchanges() {
    let cassette = r#"
        > 0 a | {"exchange":1}
        > 0 b | {"exchange":2}
        > 0 c | {"exchange":3}
        > - notifications/cancelled {"requestId":0} | {"exchange":1}
        < - notifications/message {"data":"of b"} | {"exchange":2}
        < 0 = "c" | {"exchange":3}
        < 0 = "b" | {"exchange":2}"#;
    play(
        cassette,
        r#"
        > 1 a
        > 2 b | {"exchange":7}
        < - notifications/message {"data":"of b"} (exchange 7)
        < 2 = "b" (exchange 7)
        > 3 c
        < 3 = "c""#,
    );
}

#[test]
fn a_miss_names_the_nearest_of_many_recordings() {
    let recording =
        |n| format!("> {n} get {{\"user\":\"u{n}\",\"page\":{n},\"sort\":\"up\"}}\n< {n} = {n}\n");
    let verdict = play(
        &(0..500).map(recording).collect::<String>(),
        r#"
        > 1 get {"user":"u321","page":321,"sort":"down"}
        < 1 miss different_params
        > 2 got
        < 2 miss unknown_tool
        > 3 prompts/list
        < 3 miss unknown_method"#,
    );
    let (miss, difference) = (&verdict.misses[0], &verdict.misses[0].differences[0]);
    assert_eq!((miss.nearest_line, miss.differences.len()), (Some(643), 1));
    assert_eq!(
        (&*difference.path, difference.recorded.as_deref()),
        ("$.params.arguments.sort", Some("\"up\""))
    );
}

#[test]
fn a_miss_is_short_printable_and_free_of_secrets() {
    let mut replay = Replay::new("> 1 get {\"q\":\"a\"}\n< 1 = {}");
    let long = "x".repeat(100_000);
    let mut request = frame(&format!(
        "> 1 get {{\"q\":\"\u{9b}\u{202e}{long}\",\"again\":\"tok-12345678\",\"tok-12345678\":1}}"
    ));
    let private = vec![("x-api-key".into(), "tok-12345678".into())];
    request.http = Some(Arc::new(Http { private, ..Http::default() }));
    replay.send(&request);
    let verdict = replay.play("");
    let message = &verdict.misses[0].message;
    assert!(message.len() < 1000 && !message.contains(['\u{9b}', '\u{202e}']), "{message}");
    assert!(!serde_json::to_string(&verdict).unwrap().contains("tok-12345678"));
}

#[test]
fn a_miss_goes_to_the_live_server_until_a_write_has_been_replayed() {
    Replay::new(TOOLS).connect("first", true).play(
        r#"
        > 1 read
        < 1 = 1
        > 2 read {"other":1}
        < live 2 tools/call {"name":"read","arguments":{"other":1}}
        > 3 put
        < 3 = 2
        > 4 another
        < 4 miss live_server_behind"#,
    );
}

#[test]
fn a_refusal_that_is_all_there_is_crosses_or_is_named() {
    let refused = |code: i32, http: &str| {
        format!("> 1 a | {{\"exchange\":1}}\n< 1 ! {code} | {{\"exchange\":1,\"http\":{{{http}}}}}\n")
    };
    let limited = refused(-32000, r#""status":429,"body":"slow down""#);
    play(&limited, "> 1 a\n< 1 ! -32000 (status 429)");
    play(&(limited + "> 2 a | {\"exchange\":2}\n< 2 = {}"), "> 1 a\n< 1 = {}");
    play(&refused(-32602, r#""status":400"#), "> 1 a\n< 1 ! -32602");
    let cases = [
        (refused(-32020, r#""status":400"#), "different_params", "HTTP 400"),
        (refused(-32000, r#""status":401,"body":"who""#), "different_params", "HTTP 401"),
        (refused(-32000, r#""status":404,"body":"gone""#), "unanswered", "turned it away with 404"),
    ];
    for (cassette, reason, phrase) in cases {
        let message = &play(&cassette, &format!("> 1 a\n< 1 miss {reason}")).misses[0].message;
        assert!(message.contains(phrase), "{message}");
    }
}

#[test]
fn a_long_session_keeps_every_call_and_the_params_of_the_newest() {
    let mut ledger = mcpreel_replay::Ledger::new(<_>::default());
    ledger.keep_calls();
    let request = frame(&format!(r#"> 1 save {{"text":"{}"}}"#, "a ".repeat(3 << 20)));
    let mut calls_after = |count| {
        (0..count).for_each(|_| ledger.requested(&request, None, <_>::default()));
        let verdict = mcpreel_replay::Verdict::new(&mut ledger, None, &<_>::default(), false);
        assert!(verdict.calls.iter().all(|call| call.tool.as_deref() == Some("save")));
        verdict.calls.iter().map(|call| call.params.get() != "null").collect::<Vec<_>>()
    };
    assert_eq!(calls_after(3), [false, true, true]);
    assert_eq!(calls_after(1), [false, false, true, true]);
}
