//! An answer is all that its request caused, in order.

use mcpreel_replay::Matching;

use crate::transcript::*;

#[test]
fn progress_takes_the_live_token_and_comes_a_little_before_the_response() {
    let cassette = r#"
        > 1 a with {"_meta":{"progressToken":1}}
        > 2 b with {"_meta":{"progressToken":2}}
        < - notifications/progress {"progressToken":1,"progress":1}
        < - notifications/progress {"progressToken":2,"progress":5}
        < 2 = "b"
        < 1 = "a""#;
    play(
        cassette,
        r#"
        > 7 a with {"_meta":{"progressToken":"mine"}}
        < - notifications/progress {"progressToken":"mine","progress":1}
        > 8 b
        < 8 = "b"
        @ 20
        < 7 = "a""#,
    );
}

#[test]
fn logs_and_later_news_follow_their_call_and_not_a_habit() {
    let cassette = r#"
        > 1 install
        > 2 ping
        < - notifications/message {"data":"working"}
        < 2 = {}
        < 1 = "done"
        > 3 tools/list
        < - notifications/tools/list_changed
        < 3 = {"tools":[]}"#;
    play(
        cassette,
        r#"
        > 1 install
        < - notifications/message {"data":"working"}
        < 1 = "done"
        < - notifications/tools/list_changed"#,
    );
}

const OPENING: &str = r#"
    > 0 initialize {"protocolVersion":"2025-11-25","capabilities":{"sampling":{},"elicitation":{},"roots":{}}}
    < 0 = {"protocolVersion":"2025-11-25"}
"#;

const ASKS: &str = r#"
    > 1 write
    < 0 sampling/createMessage {"q":1}
    > 0 = {"text":"a poem"}
    < 1 elicitation/create {"q":2}
    > 1 = {"action":"accept"}
    < 1 = "written"
"#;

#[test]
fn sampling_and_elicitation_wait_for_the_recorded_replies() {
    let cassette = [OPENING, ASKS].concat();
    assert!(play(&cassette, &cassette).ok);
    play(
        &cassette,
        r#"
        > 1 write
        < 0 sampling/createMessage {"q":1}
        @ 1000000
        > 0 = {"text":"another poem"}
        < 1 miss different_reply"#,
    );
    play(
        &cassette,
        r#"
        > 1 write
        < 0 sampling/createMessage {"q":1}
        > 0 ! -1
        < 1 miss different_reply"#,
    );
}

#[test]
fn a_request_of_the_server_never_has_an_id_twice() {
    let matching = Matching { reuse: true, ignore: paths(&["$.result.text"]), ..Matching::default() };
    Replay::of(tape(ASKS, matching)).play(
        r#"
        > 1 write
        < 0 sampling/createMessage {"q":1}
        > 2 write
        < "mcpreel-1" sampling/createMessage {"q":1}
        > "mcpreel-1" = {"text":"whatever"}
        < 1 elicitation/create {"q":2}
        > 1 = {"action":"accept","_meta":{"a":1}}
        < 2 = "written""#,
    );
}

#[test]
fn roots_are_asked_for_after_the_handshake_if_the_client_has_any() {
    let cassette = OPENING.to_owned()
        + r#"
        > - notifications/initialized
        < 0 roots/list
        > 0 = {"roots":[]}
        < - notifications/message {"data":"no roots"}"#;
    assert!(play(&cassette, &cassette).ok);
    let without = play(
        &cassette,
        r#"
        > 0 initialize {"protocolVersion":"2025-11-25","capabilities":{}}
        < 0 = {"protocolVersion":"2025-11-25"}
        > - notifications/initialized
        < - notifications/message {"data":"no roots"}"#,
    );
    assert!(without.ok);
}

#[test]
fn a_request_of_the_server_that_crosses_a_call_does_not_hold_it_up() {
    // The server asks because of the handshake, and the client's first call happens to be under way.
    let cassette = OPENING.to_owned()
        + r#"
        > - notifications/initialized
        > 1 get
        < 0 roots/list
        < 1 = "got"
        > 0 = {"roots":[]}"#;
    play(
        &cassette,
        r#"
        > 1 get
        < 0 roots/list
        < 1 = "got"
        > 0 = {"roots":[]}"#,
    );
}

#[test]
fn a_cancelled_call_says_no_more() {
    play(
        ASKS,
        r#"
        > 1 write
        < 0 sampling/createMessage {"q":1}
        > - notifications/cancelled {"requestId":1}
        > 0 = {"text":"a poem"}"#,
    );
}

#[test]
fn the_server_may_withdraw_its_own_request() {
    let cassette = r#"
        > 1 write
        < 5 elicitation/create {"q":2}
        < - notifications/cancelled {"requestId":5}
        < 1 = "timed out""#;
    assert!(play(cassette, cassette).ok);
}

#[test]
fn a_subscription_hears_of_a_change_after_the_call_that_made_it() {
    let cassette = r#"
        > "listen-1" subscriptions/listen {"notifications":{"toolsListChanged":true},"_meta":{MODERN}}
        < - notifications/subscriptions/acknowledged {"_meta":{"~/subscriptionId":"listen-1"}}
        > 1 install with {"_meta":{MODERN}}
        < - notifications/tools/list_changed {"_meta":{"~/subscriptionId":"listen-1"}}
        < 1 = "installed"
        > 2 quit with {"_meta":{MODERN}}
        < 2 = "bye"
        < "listen-1" = {"_meta":{"~/subscriptionId":"listen-1"}}"#;
    play(
        cassette,
        r#"
        > 9 subscriptions/listen {"notifications":{"toolsListChanged":true},"_meta":{MODERN}} | {"exchange":1}
        < - notifications/subscriptions/acknowledged {"_meta":{"~/subscriptionId":9}} (exchange 1)
        > 1 install with {"_meta":{MODERN}} | {"exchange":2}
        < - notifications/tools/list_changed {"_meta":{"~/subscriptionId":9}} (exchange 1)
        < 1 = "installed" (exchange 2)
        > 2 quit with {"_meta":{MODERN}}
        < 2 = "bye"
        < 9 = {"_meta":{"~/subscriptionId":9}} (exchange 1)"#,
    );
    play(
        cassette,
        r#"
        > 1 install with {"_meta":{MODERN}}
        < 1 = "installed""#,
    );
}

#[test]
fn a_task_reports_progress_after_its_announcement_and_is_polled_in_order() {
    let cassette = r#"
        > 1 build with {"task":{"ttl":60000},"_meta":{"progressToken":1}}
        < 1 = {"task":{"taskId":"t1"}}
        > 2 tasks/get {"taskId":"t1"}
        < 2 = "working"
        < - notifications/progress {"progressToken":1,"progress":1}
        > 3 tasks/get {"taskId":"t1"}
        < 3 = "completed"
        > 4 tasks/result {"taskId":"t1"}
        < 4 = "built""#;
    play(
        cassette,
        r#"
        > 0 build
        < 0 miss different_params
        > 1 build with {"task":{},"_meta":{"progressToken":"p"}}
        < 1 = {"task":{"taskId":"t1"}}
        > 2 tasks/get {"taskId":"t1","task":{}}
        < 2 = "working"
        < - notifications/progress {"progressToken":"p","progress":1}
        > 3 tasks/get {"taskId":"t1"}
        < 3 = "completed"
        > 4 tasks/get {"taskId":"t1"}
        < 4 = "completed"
        > 5 tasks/result {"taskId":"t2"}
        < 5 miss different_params"#,
    );
}

#[test]
fn pages_are_found_by_their_cursors() {
    let cassette = r#"
        > 1 tools/list
        < 1 = {"nextCursor":""}
        > 2 tools/list {"cursor":""}
        < 2 = {"last":true}"#;
    play(
        cassette,
        r#"
        > 1 tools/list {"cursor":""}
        < 1 = {"last":true}
        > 2 tools/list
        < 2 = {"nextCursor":""}
        > 3 tools/list {"cursor":"stale"}
        < 3 miss different_params"#,
    );
}

#[test]
fn a_batch_is_answered_as_one_however_it_was_recorded() {
    let cassette = r#"
        > batch 1 a; - notifications/initialized; 2 b
        < batch 2 = "b"; 1 = "a"
        > 3 c
        < 3 = "c"
        > 4 slow
        > - notifications/cancelled {"requestId":4}"#;
    play(
        cassette,
        r#"
        > 1 b
        < 1 = "b"
        > batch - notifications/initialized
        > batch 2 c; 3 a; 4 x; 5 slow
        > - notifications/cancelled {"requestId":5}
        < batch 2 = "c"; 3 = "a"; 4 miss unknown_tool"#,
    );
}

#[test]
fn rounds_of_input_are_calls_of_their_own() {
    let cassette = r#"
        > 1 book with {"_meta":{MODERN}}
        < 1 = {"resultType":"input_required","requestState":"s"}
        > 2 book with {"requestState":"s","inputResponses":{"ok":{"action":"accept"}},"_meta":{MODERN}}
        < 2 = {"resultType":"complete"}"#;
    assert!(play(cassette, cassette).ok);
    play(
        cassette,
        r#"
        > 2 book with {"requestState":"s","inputResponses":{"ok":{"action":"decline"}},"_meta":{MODERN}}
        < 2 miss different_params"#,
    );
}

#[test]
fn in_a_test_an_answer_waits_for_a_late_one_that_came_before_it() {
    let transcript = r#"
        > 1 slow
        @ 300
        > 2 quick
        < 2 = {}
        > 3 queued
        @ 1500
        < 1 = {}
        < 3 = {}"#;
    Replay::of(tape(transcript, Matching { is_of_scope: true, ..Matching::default() })).play(transcript);
}

#[test]
fn pace_scales_the_servers_time_and_not_the_clients() {
    let cassette = r#"
        @ 1000
        > 1 write
        @ 1100
        < 0 sampling/createMessage {}
        @ 9000
        > 0 = {}
        @ 9300
        < 1 = "written""#;
    Replay::of(tape(cassette, Matching { pace: Some(2.0), ..Matching::default() })).play(
        r#"
        > 1 write
        @ 199
        @ 200
        < 0 sampling/createMessage {}
        @ 250
        > 0 = {}
        @ 849
        @ 850
        < 1 = "written""#,
    );
}

#[test]
fn a_request_of_the_server_goes_with_the_call_that_waited_for_the_reply() {
    let asked = "< 0 elicitation/create {}\n";
    let (reply, deleted, read) = ("> 0 = {}\n", "< 1 = \"deleted\"\n", "< 2 = \"read\"\n");
    for ending in [[read, reply, deleted], [reply, deleted, read]] {
        let cassette = format!("> 1 delete\n> 2 read\n{asked}{}", ending.concat());
        assert!(play(&cassette, &format!("> 2 read\n{read}> 1 delete\n{asked}{reply}{deleted}")).ok);
    }
}

#[test]
fn two_calls_that_wait_at_once_have_a_request_each() {
    let cassette = r#"
        > 1 a
        > 2 b
        < 0 elicitation/create {"of":"a"}
        < 1 elicitation/create {"of":"b"}
        > 0 = {}
        > 1 = {}
        < 1 = "a"
        < 2 = "b""#;
    play(cassette, "> 2 b\n< 1 elicitation/create {\"of\":\"b\"}\n> 1 = {}\n< 2 = \"b\"");
    play(cassette, "> 1 a\n< 0 elicitation/create {\"of\":\"a\"}\n> 0 = {}\n< 1 = \"a\"");
}

#[test]
fn a_client_that_answered_without_the_capability_is_asked_again() {
    let session = r#"
        > 0 initialize {"protocolVersion":"2025-11-25","capabilities":{}}
        < 0 = {}
        > 1 scan
        < 0 roots/list
        > 0 = {"roots":[]}
        < 1 = {}"#;
    assert!(play(session, session).ok);
}

#[test]
fn a_server_that_quotes_ids_does_so_in_replay() {
    let session = |listen: u8, call: u8| {
        format!(
            r#"
        > {listen} subscriptions/listen {{"_meta":{{MODERN}}}}
        < - notifications/subscriptions/acknowledged {{"_meta":{{"~/subscriptionId":"{listen}"}}}}
        > {call} work with {{"_meta":{{MODERN,"progressToken":{call}}}}}
        < - notifications/progress {{"progressToken":"{call}"}}
        < "{call}" = {{}}"#
        )
    };
    assert!(play(&session(5, 1), &session(77, 9)).ok);
}
