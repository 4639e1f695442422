//! What is measured, against what, and the goal for each figure.

use crate::Transport::{self, Http, Stdio, Ws};
use crate::arena::Contestant::{self, Audited, Bare, McpCassette, McpRec, Mcpreel, Nginx, Tee};
use crate::arena::Mode::{self, Record, Replay};
use crate::table::thousands;

use Goal::{OverFloor, UnderPeers};
use Measure::{FirstAnswer, Memory, PerCall};

/// One kind of session, which each contestant plays once a round.
pub(crate) struct Job {
    pub(crate) name: &'static str,
    pub(crate) mode: Mode,
    pub(crate) transport: Transport,
    /// The size of each result's text.
    pub(crate) bytes: usize,
    pub(crate) clients: usize,
    /// How many calls each client makes.
    pub(crate) calls: usize,
    /// How many more calls than that a replayed cassette holds.
    pub(crate) unplayed: usize,
    pub(crate) rounds: usize,
    pub(crate) peers: &'static [Contestant],
    pub(crate) rows: Vec<Row>,
}

/// One line of the table.
pub(crate) struct Row {
    pub(crate) title: String,
    pub(crate) measure: Measure,
    pub(crate) ours: Contestant,
    pub(crate) floor: Option<Contestant>,
    pub(crate) goal: Option<Goal>,
}

#[derive(Clone, Copy)]
pub(crate) enum Measure {
    /// The mean time of a call after the first. With many clients: elapsed time over all their calls.
    PerCall,
    /// From starting the process to the first tool's answer.
    FirstAnswer,
    /// The process's peak resident memory.
    Memory,
}

#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// At most this many times the floor.
    OverFloor(f64),
    /// This many times less than the best peer.
    UnderPeers(f64),
}

pub(crate) fn all(rounds: usize, shrink: usize) -> Vec<Job> {
    let job = |name, mode, transport, rows| {
        let peers: &[_] = match transport {
            Stdio => &[McpRec, McpCassette],
            Http => &[McpCassette],
            Ws => &[],
        };
        Job { name, mode, transport, bytes: 256, clients: 1, calls: 2_000, unplayed: 0, rounds, peers, rows }
    };
    let large = |job| Job { bytes: 1_000_000, calls: 10, ..job };
    // mcp-cassette would take minutes to record this much, and is not the best peer at it.
    let heavy = |job| Job { peers: &[McpRec], ..job };
    let crowd = |job| Job { clients: 64, calls: 50, peers: &[], ..job };
    let long = 100_000_usize.div_ceil(shrink);
    let of_long = format!("Replay of {} calls of 1 KB", thousands(long));

    #[rustfmt::skip]
    let jobs = vec![
        job("record-stdio", Record, Stdio, vec![
            row("Record, stdio, 256 B", PerCall, Tee, OverFloor(1.2)),
            Row { ours: Audited, ..row("Record with `--audit`, stdio, 256 B", PerCall, Tee, None) },
            row("Record: start to first answer", FirstAnswer, Tee, UnderPeers(10.0)),
        ]),
        job("replay-stdio", Replay, Stdio, vec![
            row("Replay, stdio, 256 B", PerCall, Bare, OverFloor(1.25)),
            row("Replay of 2,000 calls: start to first answer", FirstAnswer, Bare, UnderPeers(20.0)),
        ]),
        heavy(large(job("record-large", Record, Stdio, vec![
            row("Record, stdio, 1 MB", PerCall, Tee, OverFloor(1.25)),
            Row { ours: Audited, ..row("Record with `--audit`, stdio, 1 MB", PerCall, Tee, None) },
        ]))),
        large(job("replay-large", Replay, Stdio, vec![row("Replay, stdio, 1 MB", PerCall, Bare, OverFloor(1.0))])),
        heavy(Job {
            bytes: 1_000,
            calls: 1,
            unplayed: long - 1,
            rounds: rounds.div_ceil(8),
            ..job("replay-long", Replay, Stdio, vec![
                row(&format!("{of_long}: start to first answer"), FirstAnswer, None, UnderPeers(10.0)),
                row(&format!("{of_long}: memory"), Memory, None, UnderPeers(5.0)),
            ])
        }),
        job("record-http", Record, Http, vec![row("Record, HTTP, 256 B", PerCall, Nginx, OverFloor(1.25))]),
        job("replay-http", Replay, Http, vec![row("Replay, HTTP, 256 B", PerCall, Bare, OverFloor(1.5))]),
        job("record-ws", Record, Ws, vec![row("Record, WebSocket, 256 B", PerCall, Nginx, None)]),
        job("replay-ws", Replay, Ws, vec![row("Replay, WebSocket, 256 B", PerCall, Bare, None)]),
        crowd(job("record-crowd", Record, Http, vec![row("Record, HTTP, 64 clients", PerCall, Nginx, None)])),
        crowd(job("replay-crowd", Replay, Http, vec![row("Replay, HTTP, 64 clients", PerCall, Bare, None)])),
    ];
    jobs
}

fn row(
    title: &str,
    measure: Measure,
    floor: impl Into<Option<Contestant>>,
    goal: impl Into<Option<Goal>>,
) -> Row {
    Row { title: title.to_owned(), measure, ours: Mcpreel, floor: floor.into(), goal: goal.into() }
}
