//! Five hundred sessions at once.

use std::{sync::Barrier, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::*;
use crate::http::{
    Listening,
    client::{Client, Transport},
};

const SESSIONS: usize = 500;
const CALLS: usize = 4;

fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

fn has_children(pid: u32) -> bool {
    !fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap().is_empty()
}

/// Every session is open before any calls, and all use the same ids for different calls.
fn crowd(listening: &Listening, transports: &[Transport]) {
    let open =
        |number: usize| Client::open(transports[number % transports.len()], &listening.address).unwrap();
    let (clients, start): (Vec<_>, _) = ((0..SESSIONS).map(open).collect(), Barrier::new(SESSIONS));
    thread::scope(|scope| {
        for (number, mut client) in clients.into_iter().enumerate() {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                for id in 1..=CALLS {
                    let params = tool("a", json!({"session": number, "call": id}));
                    let answer = client.ask(&request(id, "tools/call", params.clone()));
                    assert_eq!(answer, json!({"jsonrpc": "2.0", "id": id, "result": {"echo": params}}));
                }
            });
        }
    });
}

fn crowd_leaves_nothing(listening: &Listening, transports: &[Transport]) {
    let pid = listening.process.child.id();
    drop(Client::open(transports[0], &listening.address).unwrap());
    let before = descriptors(pid);
    crowd(listening, transports);
    eventually("every descriptor is closed", || descriptors(pid) <= before);
    eventually("every child is gone", || !has_children(pid));
}

#[test]
#[ignore = "long"]
fn no_answer_is_lost_or_crossed_and_nothing_is_left() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let (dir, both) = (Dir::new(), [Transport::Http, Transport::WebSocket]);
    let children = Listening::start(&dir, "record children.jsonl -- peer chat");
    for transport in both {
        crowd_leaves_nothing(&children, &[transport]);
    }
    children.stop().exits(0);

    let replay = Listening::start(&dir, "replay children.jsonl");
    crowd_leaves_nothing(&replay, &both);
    let mirror = Listening::start(&dir, &format!("record mirror.jsonl --url http://{}/mcp", replay.address));
    crowd_leaves_nothing(&mirror, &both);
    mirror.stop().exits(0);
    replay.stop().exits(0);
    assert_eq!(dir.read("mirror.jsonl").matches(r#""result":{"echo""#).count(), SESSIONS * CALLS);
}
