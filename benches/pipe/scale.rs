//! Whether a call costs more in a longer session: one session of each length, over stdio.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::Transport::Stdio;
use crate::arena::{Arena, Contestant::Mcpreel, Mode};
use crate::client::Client;
use crate::contest::with_log;
use crate::table::{bytes, print_headings, print_row, seconds, thousands};

pub(crate) const NAME: &str = "million";

pub(crate) fn print(arena: &Arena, shrink: usize) -> Result<()> {
    print_headings(&[
        "Calls of 256 B",
        "Record, a call",
        "Recorder's memory",
        "Replay, a call",
        "Start to first answer",
        "A miss explained",
        "Player's memory",
        "The same, a call",
    ]);
    for calls in [10_000, 100_000, 1_000_000_usize] {
        let folder = arena.folder()?;
        print_row(&with_log(measure(arena, calls.div_ceil(shrink), folder.path()), folder.path())?);
    }
    Ok(())
}

fn measure(arena: &Arena, calls: usize, folder: &Path) -> Result<Vec<String>> {
    let mut cells = vec![thousands(calls)];
    for mode in [Mode::Record, Mode::Replay] {
        let clock = Instant::now();
        let mut entry = arena.start(Mcpreel, mode, Stdio, folder)?;
        let mut client = Client::greet(entry.connect()?, 256)?;
        client.call(0..1, Duration::MAX)?;
        let first_answer = clock.elapsed();
        cells.push(seconds(client.call(1..calls, Duration::MAX)?.as_secs_f64()));
        if mode == Mode::Record {
            cells.push(bytes(entry.process.peak_memory()?));
        } else {
            cells.extend([first_answer, client.miss(calls)?].map(|time| seconds(time.as_secs_f64())));
            let memory = entry.process.peak_memory()?;
            cells.extend([memory, memory / calls as f64].map(bytes));
        }
    }
    Ok(cells)
}
