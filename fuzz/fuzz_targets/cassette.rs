#![no_main]

use std::{path::Path, sync::Arc};

use mcpreel_cassettes::{Calls, Event, Kind, Side, Store};
use mcpreel_replay::{
    Action, Delivery, Env, Faults, Ledger, Matching, Play, Responders, Tape, Time, Verdict,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let store = || Store::in_memory(Path::new("c.jsonl"), bytes.to_vec());
    let Ok(lines) = store().reader().collect::<Result<Vec<_>, _>>() else { return };
    assert!(Calls::new(store().reader()).all(|call| call.is_ok()));

    let bind = bytes.len().is_multiple_of(2).then(|| "$.params.arguments.*".parse().unwrap());
    let matching = Matching { bind: bind.into_iter().collect(), pace: Some(1.0), ..Matching::default() };
    let tape = Arc::new(Tape::new(store(), u64::MAX, matching).unwrap());
    let (mut ledger, mut actions, mut now) = (Ledger::default(), Vec::new(), Time::ZERO);
    ledger.share();
    let mut player = Responders::replaying(tape.clone(), "".into(), <_>::default(), false);
    // The second time round, the queues are used up.
    for line in lines.iter().chain(&lines) {
        let Event::Message(Side::Client, frame) = &line.event else { continue };
        for message in frame.messages() {
            ledger.requested(&message, &Default::default(), now);
            player
                .handle(message, Play::Use, &mut Env { now, ledger: &mut ledger, actions: &mut actions })
                .unwrap();
            now = player.deadline().unwrap_or(now).max(now);
            player.handle_time(&mut Env { now, ledger: &mut ledger, actions: &mut actions }).unwrap();
            player.read_ahead();
        }
    }
    for action in actions {
        if let Action::Deliver(Delivery::Message { frame, .. }) = action {
            assert_ne!(frame.kind(), Kind::Junk, "{frame:?}");
        }
    }
    serde_json::to_vec(&Verdict::new(&mut ledger, Some(&tape), &Faults::default(), true)).unwrap();
});
