#![no_main]

use std::{path::Path, sync::Arc};

use mcpreel_cassettes::{Frame, Kind, Store};
use mcpreel_replay::{Action, Delivery, Env, Ledger, Matching, Play, Responders, Stub, Tape, Time};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((written, request)) = text.split_once('\n') else { return };
    let Ok(Ok(stub)) = serde_json::from_str(written).map(|written| Stub::new(written, "here")) else {
        return;
    };
    let (mut ledger, mut actions) = (Ledger::default(), Vec::new());
    ledger.add_stubs(&[Arc::new(stub)]);
    let tape = Tape::new(Store::in_memory(Path::new("c.jsonl"), Vec::new()), 0, Matching::default()).unwrap();
    let mut player = Responders::replaying(tape.into(), "".into(), <_>::default(), false);
    for _ in 0..3 {
        let mut env = Env { now: Time::ZERO, ledger: &mut ledger, actions: &mut actions };
        player.handle(Frame::new(request.to_owned()), Play::Use, &mut env).unwrap();
    }
    for action in actions {
        if let Action::Deliver(Delivery::Message { frame, .. }) = action {
            assert_eq!(frame.kind(), Kind::Response, "{frame:?}");
        }
    }
});
