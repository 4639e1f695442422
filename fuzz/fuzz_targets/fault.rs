#![no_main]

use mcpreel_cassettes::Frame;
use mcpreel_replay::{Faults, Injector, Ledger, Match, Time};

const REQUEST: &str = r#"{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":1}}}"#;
const ANSWER: &str = r#"{"id":1,"result":{"content":[{"type":"text","text":"{\"a\":[1,\"é\"]}"}]}}"#;

libfuzzer_sys::fuzz_target!(|specs: &str| {
    let faults =
        Faults { list: specs.lines().take(3).filter_map(|spec| spec.parse().ok()).collect(), seed: 0 };
    let (mut injector, mut ledger, mut actions) = (Injector::default(), Ledger::default(), Vec::new());
    Injector::is_unavailable(&faults, Time::ZERO, &mut ledger);
    injector.handle_request(
        &Frame::new(REQUEST),
        &Match { line: Some(2), stub: None },
        &faults,
        Time::ZERO,
        &mut ledger,
        &mut actions,
    );
    injector.handle_server(Frame::new(ANSWER).into(), Time::ZERO, &mut ledger, &mut actions);
    while let Some(due) = injector.deadline() {
        injector.handle_time(due, &mut actions);
    }
    assert!(!actions.is_empty());
});
