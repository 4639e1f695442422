//! What each fault does, and when.

use mcpreel_replay::{Action, Fault, Faults, Injector, Ledger, Matching, Time, Verdict};

use crate::transcript::*;

const CASSETTE: &str = r#"
    > 1 a
    < 1 = {"content":[{"type":"text","text":"{\"id\": 7}"}]}
    > 2 poll
    < 2 = 1
    > 3 poll
    < 3 = 2
    > 4 claim
    < 4 = 3"#;

#[track_caller]
fn under(faults: &[&str], transcript: &str) -> Verdict {
    Replay::new(CASSETTE).with_faults(faults, 0).play(transcript)
}

#[test]
fn a_delay_holds_up_no_other_call_and_the_report_has_the_times() {
    let verdict = under(
        &["delay=2s,tool=claim"],
        "
        @ 100
        > 1 claim
        @ 150
        > 2 poll
        < 2 = 1
        @ 2099
        @ 2100
        < 1 = 3",
    );
    assert_eq!(verdict.calls.iter().map(|call| call.time_ms).collect::<Vec<_>>(), [100.0, 150.0]);
    assert_eq!(verdict.faults[0].time_ms, 100.0);
}

#[test]
fn the_time_that_the_server_took_counts_towards_a_delay() {
    let tape = tape("> 1 a\n@ 300\n< 1 = {}", Matching { pace: Some(1.0), ..Matching::default() });
    Replay::of(tape.clone()).with_faults(&["delay=1s"], 0).play("> 1 a\n@ 999\n@ 1000\n< 1 = {}");
    Replay::of(tape).with_faults(&["delay=100ms"], 0).play("> 1 a\n@ 299\n@ 300\n< 1 = {}");
}

#[test]
fn a_range_is_drawn_from_by_the_seed() {
    let draw = |seed| {
        let mut replay = Replay::new(CASSETTE).with_faults(&["delay=1s..3s"], seed);
        replay.step("> 1 claim");
        replay.deadline().unwrap().as_millis()
    };
    let draws: Vec<_> = (0..50).map(draw).collect();
    assert!(draws.iter().all(|ms| (1000..=3000).contains(ms)));
    assert!(draws.iter().any(|&ms| ms < 1500) && draws.iter().any(|&ms| ms > 2500));
    assert_eq!(draws, (0..50).map(draw).collect::<Vec<_>>());
}

#[test]
fn a_late_answer_uses_its_recording_unless_the_client_gave_up() {
    under(
        &["delay=1s"],
        r#"
        > 1 poll
        > - notifications/cancelled {"requestId":1}
        > 2 poll
        @ 1000
        < 2 = 1
        > 3 poll
        @ 2000
        < 3 = 2"#,
    );
}

#[test]
fn a_client_that_gives_up_in_silence_may_retry_a_write_once() {
    under(
        &["delay=1s,nth=1"],
        "
        > 1 claim
        @ 5000
        < 1 = 3
        > 2 claim
        < 2 = 3
        > 3 claim
        < 3 miss used_up",
    );
}

#[test]
fn a_spoilt_answer_leaves_the_queue_where_it_was() {
    let spoilers = [
        "hang",
        "malformed",
        "malformed=shape",
        "exit",
        "exit,at=halfway",
        "disconnect",
        "error",
        "tool-error",
        "wrong-id",
    ];
    for kind in spoilers {
        let mut replay = Replay::new(CASSETTE).with_faults(&[&format!("{kind},nth=1")], 0);
        assert_ne!(replay.step("> 1 poll"), ["1 = 1"]);
        replay.play("> 2 poll\n< 2 = 1\n> 3 poll\n< 3 = 2");
    }
}

#[test]
fn a_call_that_timed_out_in_silence_is_replayed_by_the_fault_that_its_miss_suggests() {
    let cassette = "> 1 a\n< 1 = {}\n> 2 slow";
    assert!(
        play(cassette, "> 1 slow\n< 1 miss unanswered").misses[0].message.contains("--fault hang,line=3")
    );
    assert!(Replay::new(cassette).with_faults(&["hang,line=3"], 0).play(cassette).ok);
}

#[test]
fn an_id_that_is_used_again_does_not_use_up_what_was_withheld() {
    under(
        &["wrong-id,nth=1", "duplicate,nth=2"],
        "> 1 poll\n< 1000001 = 1\n> 1 claim\n< 1 = 3\n< 1 = 3\n> 1 poll\n< 1 = 1",
    );
}

#[test]
fn a_spoilt_miss_is_still_a_miss() {
    assert_eq!(under(&["wrong-id"], "> 1 other\n< 1000001 miss unknown_tool").misses.len(), 1);
}

#[test]
fn nothing_cuts_into_a_drip() {
    under(
        &["drip=10ms,bytes=16,tool=claim"],
        r#"
        > 1 claim
        < part {"jsonrpc":"2.0"
        > 2 poll
        @ 10
        < part ,"id":1,"result"
        @ 20
        < part :3}
        < 2 = 1"#,
    );
}

#[test]
fn the_text_of_a_result_can_be_broken_or_patched() {
    let answer =
        |text: &str| format!("> 1 a\n< 1 = {{\"content\":[{{\"type\":\"text\",\"text\":\"{text}\"}}]}}");
    under(&["malformed=text"], &answer(r#"{\"id"#));
    under(&["patch=$.result.content[0].text.id,rename=key"], &answer(r#"{\"key\":7}"#));
    under(&[r#"patch=$..text.id,set="x""#], &answer(r#"{\"id\": \"x\"}"#));
}

#[test]
fn a_patch_can_make_a_tool_vanish() {
    let cassette = r#"
        > 1 tools/list
        < 1 = {"tools":[{"name":"a"},{"name":"b"},{"name":"a"}]}"#;
    Replay::new(cassette)
        .with_faults(&["patch=$.result.tools[?@.name=='a'],remove,method=tools/list"], 0)
        .play(
            r#"
        > 1 tools/list
        < 1 = {"tools":[{"name":"b"}]}"#,
        );
}

#[test]
fn delays_and_patches_add_up_and_of_other_kinds_the_first_wins() {
    let verdict = under(
        &["delay=1s", "duplicate", "error", "patch=$.result,set=9", "delay=1s,first=1"],
        "
        > 1 claim
        @ 1999
        @ 2000
        < 1 = 9
        < 1 = 9",
    );
    assert_eq!(verdict.unfired, ["error"]);
}

#[test]
fn injected_answers_suit_the_era_and_the_transport() {
    under(
        &["tool-error=full,tool=a", "status=429,tool=poll"],
        r#"
        > 1 a with {"_meta":{MODERN}}
        < 1 = {"content":[{"type":"text","text":"full"}],"isError":true,"resultType":"complete"}
        > 2 poll | {"exchange":4,"http":{}}
        < 2 ! -32000 (status 429) (exchange 4)
        > 3 poll
        < 3 = 1"#,
    );
}

#[test]
fn in_a_batch_a_fault_hits_one_answer_and_the_others_arrive() {
    under(&["error,tool=claim"], "> batch 1 claim; 2 poll\n< batch 1 ! -32603; 2 = 1");
    under(&["delay=1s,tool=claim"], "> batch 1 claim; 2 poll\n@ 1000\n< batch 2 = 1; 1 = 3");
}

#[test]
fn a_fault_hits_its_own_request_among_those_that_share_an_id() {
    let faults = Faults { list: vec!["wrong-id,tool=a".parse().unwrap()], seed: 0 };
    let (mut injector, mut ledger, mut actions) = (Injector::default(), Ledger::default(), Vec::new());
    for (name, exchange) in [("a", 1), ("b", 2), ("a", 3)] {
        let request =
            frame(&format!(r#"> 0 {name} with {{"_meta":{{MODERN}}}} | {{"exchange":{exchange}}}"#));
        injector.handle_request(&request, &<_>::default(), &faults, Time::ZERO, &mut ledger, &mut actions);
    }
    injector.handle_notification(&frame(r#"> - notifications/cancelled {"requestId":0} | {"exchange":1}"#));
    for exchange in [2, 3, 1] {
        let answer = frame(&format!(r#"< 0 = {{}} | {{"exchange":{exchange}}}"#));
        injector.handle_server(answer.into(), Time::ZERO, &mut ledger, &mut actions);
    }
    let delivered = actions.iter().filter_map(|action| match action {
        Action::Deliver(mcpreel_replay::Delivery::Message { frame, .. }) => {
            Some((frame.exchange?, frame.id()?.as_number()?))
        }
        _ => None,
    });
    assert_eq!(delivered.collect::<Vec<_>>(), [(2, 0), (3, 1_000_000)]);
}

#[test]
fn a_probability_is_kept_over_many_calls() {
    let mut replay = Replay::new(CASSETTE).with_faults(&["error,p=0.25"], 7);
    let request = frame("> 1 poll");
    let hits = (0..2000).filter(|_| replay.send(&request) == ["1 ! -32603"]).count();
    assert!((420..580).contains(&hits), "{hits}");
}

#[test]
fn a_wrong_fault_is_explained() {
    let cases = [
        ("", "there is no kind ``"),
        ("hang=1", "hang takes no value"),
        ("tool-error=Sorry, try later", "needs double quotes"),
        ("delay=3s..1s", "a range such as 1s..3s"),
        ("delay=-1s", "a time such as 2s"),
        ("exit=256", "from 0 to 255"),
        ("exit,at=soon", "before, halfway or after"),
        ("hang,nth=0", "a count from 1"),
        ("hang,p=nan", "from 0 to 1"),
        ("hang,tool=", "a tool or a glob"),
        ("hang,tool=a,tool=b", "given twice"),
        ("hang,at=after", "does not apply"),
        ("status=200", "from 400 to 599"),
        ("unavailable,tool=a", "not a call"),
        ("patch=$.a", "one of set=JSON, remove and rename=NAME"),
        ("patch=$.a,set=text", "double quotes"),
        ("hang,when=$[", "not a valid JSONPath"),
    ];
    for (spec, why) in cases {
        let error = spec.parse::<Fault>().unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_drip_uses_its_recording_unless_the_client_gave_up() {
    for (last, next) in [("> - notifications/cancelled {\"requestId\":1}", 1), ("@ 1", 2)] {
        let mut replay = Replay::new(CASSETTE).with_faults(&["drip,nth=1"], 0);
        ["> 1 poll", last, "@ 1000"].iter().for_each(|line| _ = replay.step(line));
        replay.play(&format!("> 2 poll\n< 2 = {next}"));
    }
}
