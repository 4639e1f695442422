//! Which calls a fault hits, and what it leaves behind.

use super::*;

/// The ids of the requests that got an injected error.
fn hit(ended: &Finished) -> Value {
    let mut hit: Vec<_> =
        ended.messages().into_iter().filter(|answer| answer["error"]["code"] == -32603).collect();
    hit.sort_by_key(|answer| answer["id"].as_u64());
    each(&hit, "/id")
}

#[test]
fn selectors_pick_calls_and_spare_the_housekeeping() {
    let requests = [
        call(1, "git_log", json!({"n": 1})),
        call(2, "search", json!({"n": 2})),
        request(3, "ping", json!({})),
        call(4, "git_diff", json!({"n": 3})),
        request(5, "resources/list", json!({})),
    ];
    let input = lines(&opening()) + &lines(&requests);
    let dir = recorded(&input);
    let line = dir.read("c.jsonl").lines().position(|line| line.contains("search")).unwrap() + 1;
    let cases = [
        ("", json!([1, 2, 4, 5])),
        (",server=c*", json!([1, 2, 4, 5])),
        (",method=initialize", json!([0])),
        (",method=*", json!([0, 1, 2, 3, 4, 5])),
        (",method=*/list", json!([5])),
        (",tool=git_*", json!([1, 4])),
        (",when=$.params[?@.n>1]", json!([2, 4])),
        (&format!(",line={line}"), json!([2])),
        (",nth=3", json!([4])),
        (",first=2", json!([1, 2])),
        (",every=2", json!([2, 5])),
        (",tool=git_*,nth=2", json!([4])),
        (",p=1", json!([1, 2, 4, 5])),
    ];
    for (selectors, ids) in cases {
        let ended = dir.pipe(&words(&format!("replay c.jsonl --fault error{selectors}")), &input);
        assert_eq!(hit(&ended.exits(0)), ids, "{selectors}");
    }
}

#[test]
fn counts_last_across_restarts() {
    for fault in ["exit,tool=claim,first=2", "unavailable,first=2"] {
        let dir = recorded(calls("claim"));
        let attempt = || {
            dir.pipe(&["replay", "c.jsonl", "--state", "st", "--strict", "--fault", fault], calls("claim"))
        };
        assert_eq!([attempt().exits(1).stdout, attempt().exits(1).stdout], ["", ""]);
        attempt().exits(0).prints(r#""n":1"#);
    }
}

#[test]
fn a_retry_gets_the_recording_that_a_fault_withheld() {
    let dir = recorded(calls("claim"));
    for kind in ["hang", "malformed", "error", "tool-error", "wrong-id", "error,forward=yes"] {
        let command = format!("replay c.jsonl --strict --fault {kind},first=2");
        let ended = dir.pipe(&words(&command), calls("claim claim claim")).exits(0);
        assert!(ended.stdout.lines().last().unwrap().contains(r#""id":3,"result":{"n":1"#), "{kind}");
    }
    let gives_up = lines(&[call(1, "claim", json!({})), cancel(1), call(2, "claim", json!({}))]);
    let ended = dir.pipe(&words("replay c.jsonl --strict --fault delay=1h,nth=1"), gives_up).exits(0);
    assert_eq!(each(&ended.messages(), "/id"), json!([2]));
}

#[test]
fn an_answer_that_arrives_uses_its_recording_up() {
    let dir = recorded(calls("claim"));
    for kind in ["duplicate", "noise", "patch=$.result.n,remove"] {
        dir.pipe(&words(&format!("replay c.jsonl --fault {kind},nth=1")), calls("claim claim"))
            .exits(1)
            .says("recorded once");
    }
    let mut patient = dir.start(&words("replay c.jsonl --strict --fault delay=5ms"));
    patient.ask(1, "tools/call", tool("claim", json!({})));
    patient.finish().exits(0);
}

#[test]
fn the_user_says_whether_the_request_reaches_the_server_and_the_cassette_keeps_the_truth() {
    for (fault, truth) in
        [("error", json!([1])), ("error,forward=no", json!([1])), ("error,forward=yes", json!([1, 2]))]
    {
        let (dir, command) = (folder(), format!("record c.jsonl --fault {fault},nth=1 -- peer echo"));
        assert_eq!(hit(&dir.pipe(&words(&command), calls("pay pay")).exits(0)), json!([1]));
        assert_eq!(dir.read("seen").lines().count(), truth.as_array().unwrap().len());
        assert_eq!(each(&dir.events("c.jsonl", "server"), "/result/n"), truth);
        let note = &dir.events("c.jsonl", "fault")[0];
        assert_eq!((&note["id"], &note["call"]), (&json!(1), &json!("tools/call pay")));
        assert!(note["delivered"][0].as_str().unwrap().contains("-32603"));
        dir.pipe(&words("replay c.jsonl"), calls("pay")).exits(0).prints(r#""n":1"#);
    }
}

#[test]
fn a_fault_that_never_fired_fails_the_run() {
    let dir = recorded(calls("a"));
    for command in ["replay c.jsonl --fault hang,tool=b", "proxy --fault patch=$.none,remove -- peer echo"] {
        dir.pipe(&words(command), calls("a")).exits(1).says("never fired").prints(r#""n":1"#);
    }
}

#[test]
fn a_fault_that_is_wrong_or_cannot_apply_is_refused_at_the_start() {
    let dir = folder();
    let cases = [
        ("dealy=2s", "no kind `dealy`"),
        ("delay", "needs a value"),
        ("delay=2", "a time such as 2s"),
        ("hang,tol=a", "`tol`"),
        ("hang,p=2", "from 0 to 1"),
        ("hang,line=2", "line="),
        ("status=503", "--listen"),
        ("hang,server=other", "can never fire"),
        ("duplicate,forward=no", "forward=no"),
    ];
    for (fault, cause) in cases {
        dir.run(&["proxy", "--fault", fault, "--", "peer", "echo"]).says(cause).exits(2);
    }
    assert_eq!(dir.read("starts"), "");
}

#[test]
fn probability_zero_changes_no_answer() {
    let (dir, input) = (recorded(calls("a")), calls(&"a ".repeat(10_000)));
    let plain = dir.pipe(&words("replay c.jsonl --reuse"), &input).exits(0);
    let faulted = dir.pipe(&words("replay c.jsonl --reuse --fault error,p=0"), &input).says("never fired");
    assert!(faulted.stdout == plain.stdout && plain.stdout.lines().count() == 10_000);
}

#[test]
fn a_seed_hits_the_same_calls_in_any_order() {
    let mut requests: Vec<_> = (0..60).map(|id| call(id, "get", json!({"n": id}))).collect();
    let dir = recorded(lines(&requests));
    let draw = |command: &str, requests: &[Value]| {
        hit(&dir.pipe(&words(command), lines(requests)).exits(0).says("--seed "))
    };
    let first = draw("replay c.jsonl --fault error,p=0.5 --seed 7", &requests);
    assert!((15..45).contains(&first.as_array().unwrap().len()), "{first}");
    requests.reverse();
    assert_eq!(draw("replay c.jsonl --fault error,p=0.5 --seed 7", &requests), first);
    assert_eq!(draw("proxy --fault error,p=0.5 --seed 7 -- peer echo", &requests), first);
    assert_ne!(draw("replay c.jsonl --fault error,p=0.5 --seed 8", &requests), first);
}
