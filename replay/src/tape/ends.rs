//! Tells the recordings of a queue apart by the text with which their holes begin and end.
//!
//! It spares a request from being tried against each of them, and never changes which one wins.

use std::collections::BTreeSet;

use foldhash::HashMap;
use mcpreel_cassettes::json::Json;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Queue, Tape};
use crate::variables::Hole;

/// No more bytes of either end count, so that a request has few pairs of lengths to try.
const LONGEST: usize = 64;

pub(super) struct Ends {
    first: u32,
    /// One for each hole.
    slots: Vec<Slot>,
}

#[derive(Default)]
struct Slot {
    lengths: BTreeSet<(usize, usize)>,
    /// By the digest of both ends, in order.
    recordings: HashMap<u64, Vec<u32>>,
}

impl Ends {
    pub(super) fn of(tape: &Tape, queue: Queue) -> Self {
        let mut slots: Vec<_> = tape.holes(queue.first).iter().map(|_| Slot::default()).collect();
        for index in tape.queue_from(queue.first) {
            for (number, slot) in slots.iter_mut().enumerate() {
                let model = &tape.holes(queue.first)[number].location;
                let hole = tape.holes(index).get(number).filter(|hole| hole.location == *model);
                let [start, end] = hole.map_or([&[][..]; 2], Hole::ends);
                let (start, end) =
                    (&start[..start.len().min(LONGEST)], &end[end.len().saturating_sub(LONGEST)..]);
                slot.lengths.insert((start.len(), end.len()));
                slot.recordings.entry(digest(start, end)).or_default().push(index);
            }
        }
        Self { first: queue.first, slots }
    }

    /// The only recordings that a live key can fit, in order. `None` if their ends do not tell them apart.
    pub(super) fn narrow(&self, tape: &Tape, key: Json) -> Option<Vec<u32>> {
        let values = Hole::values_in(tape.holes(self.first), key);
        let slots = self.slots.iter().zip(values).filter(|(slot, _)| slot.recordings.len() > 1);
        let lists = slots.filter_map(|(slot, value)| Some(slot.lists(&Json::parse(&value?)?.plain())));
        let fewest = lists.min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>())?;
        let mut all = fewest.concat();
        all.sort_unstable();
        Some(all)
    }
}

impl Slot {
    fn lists(&self, text: &[u8]) -> Vec<&[u32]> {
        let fitting = self.lengths.iter().filter(|(start, end)| start.max(end) <= &text.len());
        let digests = fitting.map(|&(start, end)| digest(&text[..start], &text[text.len() - end..]));
        digests.filter_map(|digest| Some(&self.recordings.get(&digest)?[..])).collect()
    }
}

/// Both separators count as one, as they may in a path.
fn digest(start: &[u8], end: &[u8]) -> u64 {
    let bytes = start.iter().chain(end).map(|&byte| if byte == b'\\' { b'/' } else { byte });
    xxh3_64_with_seed(&Vec::from_iter(bytes), start.len() as u64)
}
