//! What is measured, and against what.

use crate::Transport::{self, Http, Stdio, Ws};
use crate::arena::Contestant::{self, Audited, Bare, McpCassette, McpRec, Mcpreel, Nginx, Redacting, Tee};
use crate::arena::Mode::{self, Record, Replay};
use crate::payload::{LARGE, Payload};
use crate::table::thousands;

use Measure::{FirstAnswer, Memory, PerCall};

/// One kind of session, which each contestant plays once a round.
pub(crate) struct Job {
    pub(crate) name: &'static str,
    pub(crate) mode: Mode,
    pub(crate) transport: Transport,
    /// The size of each result's text.
    pub(crate) bytes: usize,
    pub(crate) payload: Payload,
    /// The calls come in another order than they were recorded in.
    pub(crate) is_shuffled: bool,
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

pub(crate) fn all(rounds: usize, shrink: usize) -> Vec<Job> {
    let job = |name, mode, transport, rows| {
        let peers: &[_] = match transport {
            Stdio => &[McpRec, McpCassette],
            Http => &[McpCassette],
            Ws => &[],
        };
        Job {
            name,
            mode,
            transport,
            bytes: 256,
            payload: Payload::Prose,
            is_shuffled: false,
            clients: 1,
            calls: 2_000,
            unplayed: 0,
            rounds,
            peers,
            rows,
        }
    };
    let large = |job| Job { bytes: LARGE, calls: 10, ..job };
    // mcp-cassette would take minutes to record this much, and is not the best peer at it.
    let heavy = |job| Job { peers: &[McpRec], ..job };
    let crowd = |job| Job { clients: 64, calls: 50, peers: &[], ..job };
    let real = |name, payload, what: &str| {
        let plain = row(&format!("Record, stdio, 1 MB of {what}"), PerCall, Tee);
        let redacted = Row { ours: Redacting, ..row("The same, with three `--redact` paths", PerCall, Tee) };
        Job { payload, peers: &[], ..large(job(name, Record, Stdio, vec![plain, redacted])) }
    };
    let long = 100_000_usize.div_ceil(shrink);
    let of_long = format!("Replay of {} calls of 1 KB", thousands(long));

    #[rustfmt::skip]
    let jobs = vec![
        job("record-stdio", Record, Stdio, vec![
            row("Record, stdio, 256 B", PerCall, Tee),
            Row { ours: Audited, ..row("Record with `--audit`, stdio, 256 B", PerCall, Tee) },
            row("Record: start to first answer", FirstAnswer, Tee),
        ]),
        job("replay-stdio", Replay, Stdio, vec![
            row("Replay, stdio, 256 B", PerCall, Bare),
            row("Replay of 2,000 calls: start to first answer", FirstAnswer, Bare),
        ]),
        Job {
            is_shuffled: true,
            peers: &[],
            ..job("replay-shuffled", Replay, Stdio, vec![row("Replay, stdio, 256 B, in shuffled order", PerCall, Bare)])
        },
        heavy(large(job("record-large", Record, Stdio, vec![
            row("Record, stdio, 1 MB of prose", PerCall, Tee),
            Row { ours: Audited, ..row("Record with `--audit`, stdio, 1 MB of prose", PerCall, Tee) },
        ]))),
        real("record-code", Payload::Code, "source code"),
        real("record-json", Payload::Json, "JSON in a text block"),
        real("record-base64", Payload::Base64, "base64"),
        large(job("replay-large", Replay, Stdio, vec![row("Replay, stdio, 1 MB of prose", PerCall, Bare)])),
        heavy(Job {
            bytes: 1_000,
            calls: 1,
            unplayed: long - 1,
            rounds: rounds.div_ceil(8),
            ..job("replay-long", Replay, Stdio, vec![
                row(&format!("{of_long}: start to first answer"), FirstAnswer, None),
                row(&format!("{of_long}: memory"), Memory, None),
            ])
        }),
        job("record-http", Record, Http, vec![row("Record, HTTP, 256 B", PerCall, Nginx)]),
        job("replay-http", Replay, Http, vec![row("Replay, HTTP, 256 B", PerCall, Bare)]),
        job("record-ws", Record, Ws, vec![row("Record, WebSocket, 256 B", PerCall, Nginx)]),
        job("replay-ws", Replay, Ws, vec![row("Replay, WebSocket, 256 B", PerCall, Bare)]),
        crowd(job("record-crowd", Record, Http, vec![row("Record, HTTP, 64 clients", PerCall, Nginx)])),
        crowd(job("replay-crowd", Replay, Http, vec![row("Replay, HTTP, 64 clients", PerCall, Bare)])),
    ];
    jobs
}

fn row(title: &str, measure: Measure, floor: impl Into<Option<Contestant>>) -> Row {
    Row { title: title.to_owned(), measure, ours: Mcpreel, floor: floor.into() }
}
