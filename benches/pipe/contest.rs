//! Runs a job: each round gives every contestant one turn, in a shuffled order, so that a machine
//! which speeds up or slows down favours none of them.

use std::collections::{BTreeMap, btree_map};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, anyhow};
use tempfile::TempDir;

use crate::arena::{Arena, Contestant, Mode};
use crate::client::Client;
use crate::jobs::{Job, Measure};
use crate::payload::scramble;
use crate::table::median;

/// A slow contestant makes fewer calls in its turn, so that it cannot draw the run out.
const TURN: Duration = Duration::from_millis(100);

pub(crate) struct Contest<'a> {
    pub(crate) job: &'a Job,
    /// A contestant that fails takes no more turns.
    pub(crate) results: BTreeMap<Contestant, Result<Vec<Sample>>>,
}

pub(crate) struct Sample {
    first_answer: Duration,
    per_call: Duration,
    memory: f64,
}

impl Contest<'_> {
    /// In seconds or bytes.
    pub(crate) fn median(&self, who: Contestant, measure: Measure) -> Option<f64> {
        let figures = self.results.get(&who)?.as_ref().ok()?.iter().map(|sample| match measure {
            Measure::PerCall => sample.per_call.as_secs_f64(),
            Measure::FirstAnswer => sample.first_answer.as_secs_f64(),
            Measure::Memory => sample.memory,
        });
        Some(median(figures))
    }

    /// Whether only peers failed, if anyone did.
    pub(crate) fn is_sound(&self) -> bool {
        self.results.iter().all(|(who, result)| result.is_ok() || Contestant::PEERS.contains(who))
    }
}

pub(crate) fn hold<'a>(job: &'a Job, arena: &Arena) -> Result<Contest<'a>> {
    let clock = Instant::now();
    let named = job.rows.iter().flat_map(|row| row.floor.into_iter().chain([row.ours]));
    let mut results = BTreeMap::new();
    let mut entrants: Vec<(Contestant, TempDir)> = Vec::new();
    for who in
        named.chain([Contestant::OtherBuild]).chain(job.peers.iter().copied()).filter(|who| arena.has(*who))
    {
        if let btree_map::Entry::Vacant(result) = results.entry(who) {
            let folder = arena.folder()?;
            result.insert(
                with_log(prepare(job, arena, who, folder.path()), folder.path()).map(|()| Vec::new()),
            );
            entrants.push((who, folder));
        }
    }

    for _ in 0..job.rounds {
        let dice = RandomState::new();
        entrants.sort_by_key(|(who, _)| dice.hash_one(who.name()));
        for (who, folder) in &mut entrants {
            let Some(Ok(samples)) = results.get_mut(who) else { continue };
            if job.mode == Mode::Record {
                *folder = arena.folder()?;
            }
            match with_log(take_turn(job, arena, *who, folder.path()), folder.path()) {
                Ok(sample) => samples.push(sample),
                Err(error) => drop(results.insert(*who, Err(error))),
            }
        }
    }
    eprintln!("{}: {} rounds in {:.0?}", job.name, job.rounds, clock.elapsed());
    Ok(Contest { job, results })
}

/// A contestant replays what it has recorded itself.
fn prepare(job: &Job, arena: &Arena, who: Contestant, folder: &Path) -> Result<()> {
    if job.mode == Mode::Replay && who != Contestant::Bare {
        let mut entry = arena.start(who, Mode::Record, job.transport, folder)?;
        let calls = job.clients * job.calls + job.unplayed;
        Client::greet(entry.connect()?, job.bytes)?.call(0..calls, Duration::MAX)?;
    }
    Ok(())
}

fn take_turn(job: &Job, arena: &Arena, who: Contestant, folder: &Path) -> Result<Sample> {
    let clock = Instant::now();
    let mut entry = arena.start(who, job.mode, job.transport, folder)?;
    // Each client has calls of its own, so that an answer which goes to another is caught.
    let mut clients = Vec::new();
    for first in (0..job.clients).map(|client| client * job.calls) {
        let mut client = Client::greet(entry.connect()?, job.bytes)?;
        client.payload = job.payload;
        client.call([first], TURN)?;
        clients.push((client, Vec::from_iter(first + 1..first + job.calls)));
    }
    let first_answer = clock.elapsed();
    for (_, calls) in clients.iter_mut().filter(|_| job.is_shuffled) {
        calls.sort_by_key(|&n| scramble(n));
    }

    let per_call = if let [(client, calls)] = &mut clients[..] {
        client.call(calls.clone(), TURN)?
    } else {
        let clock = Instant::now();
        thread::scope(|scope| {
            let threads = clients
                .iter_mut()
                .map(|(client, calls)| scope.spawn(|| client.call(calls.clone(), Duration::MAX)));
            threads
                .collect::<Vec<_>>()
                .into_iter()
                .try_for_each(|thread| thread.join().expect("no panic").map(drop))
        })?;
        clock.elapsed() / u32::try_from(job.clients * (job.calls - 1))?
    };
    Ok(Sample { first_answer, per_call, memory: entry.process.peak_memory()? })
}

/// Adds to an error what the contestant printed.
pub(crate) fn with_log<T>(result: Result<T>, folder: &Path) -> Result<T> {
    result.map_err(|error| {
        let log = fs::read_to_string(folder.join("log")).unwrap_or_default();
        anyhow!("{error:#}; it printed {:?}", format!("{:.400}", log.trim()))
    })
}
