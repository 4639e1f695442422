//! Recorders that are killed at random moments while others append to the same file.

use std::{collections::HashMap, process::Command, thread};

use rustix::process::Signal;

use super::*;

const KILLS: u64 = 200;

/// SplitMix64, so that each life has its own fixed number of calls and size of message.
fn draw(seed: u64) -> u64 {
    let mixed = seed.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed ^ mixed >> 27
}

/// Kills a recorder in full flow, and returns each request whose answer had come out of it.
fn one_life(mut recorder: Command, life: u64) -> Vec<(Value, Value)> {
    let padding = "x".repeat([10, 300, 5000][(draw(life) % 3) as usize]);
    let requests: Vec<_> = (0..12)
        .map(|id| request(id, "tools/call", tool("a", json!({"life": life, "id": id, "pad": padding}))))
        .collect();
    let mut process = Process::start(&mut recorder);
    requests.iter().for_each(|request| process.send(request));
    let mut answers: Vec<_> = (0..(draw(life) >> 8) % 10).map(|_| process.receive()).collect();
    process.signal(Signal::KILL);
    let rest = process.finish();
    assert_eq!(rest.code, None);
    answers.extend(rest.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    requests.into_iter().zip(answers).collect()
}

/// Shares the lives among that many recorders at once, and runs `meanwhile` while they work.
fn all_lives(
    count: u64,
    recorder: &(dyn Fn() -> Command + Sync),
    meanwhile: impl FnOnce(),
) -> Vec<(Value, Value)> {
    let lives = |first: u64| {
        (first..KILLS).step_by(count as usize).flat_map(|life| one_life(recorder(), life)).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let recorders: Vec<_> = (0..count).map(|first| scope.spawn(move || lives(first))).collect();
        meanwhile();
        recorders.into_iter().flat_map(|recorder| recorder.join().unwrap()).collect()
    })
}

#[test]
#[ignore = "long"]
fn every_answer_that_a_client_received_replays() {
    let dir = Dir::new();
    let recorder = || dir.command(&["record", "c.jsonl", "--", "peer", "chat"]);
    let received = all_lives(4, &recorder, || {});
    assert!(received.len() as u64 > KILLS);
    let mut replay = dir.start(&["replay", "c.jsonl"]);
    for (request, answer) in &received {
        replay.send(request);
        assert_eq!(replay.receive(), *answer);
    }
    replay.finish().exits(0);
}

#[test]
#[ignore = "long"]
fn eight_recorders_rotate_and_every_delivered_call_is_in_exactly_one_segment() {
    let dir = Dir::new();
    dir.run(&["audit", "keygen", "key"]).exits(0);
    let recorder =
        || dir.command(&["record", "logs/c.jsonl", "--key", "key", "--rotate", "40kB", "--", "peer", "chat"]);
    Process::start(&mut recorder()).finish().exits(0);
    let follower = dir.start(&["export", "logs", "--follow", "--cursor", "cursor.json"]);
    let verify =
        |flags: &[&str]| dir.run(&[&["audit", "verify", "logs", "--key", "key.pub"], flags].concat());
    let received = all_lives(8, &recorder, || _ = verify(&["--open"]).exits(0));
    Process::start(&mut recorder()).finish().exits(0);
    verify(&[]).exits(0);

    let files = dir.list("logs");
    assert!(
        files.len() > 50 && files[..files.len() - 1].iter().all(|name| name.ends_with(".jsonl.gz")),
        "{files:?}"
    );
    let export = |path: &str, flags: &[&str]| {
        dir.run(&[&["export", path, "--format", "jsonl"], flags].concat()).exits(0).messages()
    };
    let by_segment = files.iter().flat_map(|name| export(&format!("logs/{name}"), &[])).collect();
    follower.signal(Signal::TERM);
    let shipped =
        [follower.wait().exits(0).messages(), export("logs", &["--cursor", "cursor.json"])].concat();
    for (way, calls) in [("by segment", by_segment), ("whole", export("logs", &[])), ("shipped", shipped)] {
        let mut counts = HashMap::<String, usize>::new();
        for call in calls.iter().filter(|call| call["status"] == "ok") {
            *counts.entry(call["arguments"].to_string()).or_default() += 1;
        }
        for (request, _) in &received {
            assert_eq!(
                counts.get(&request["params"]["arguments"].to_string()),
                Some(&1),
                "{way}: {}",
                request["id"]
            );
        }
    }
}
