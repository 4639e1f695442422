//! Finds the recordings that have a key.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use mcpreel_cassettes::json::{Json, Location};
use smallvec::SmallVec;

use super::{Ending, RecordedSession, Recording};
use crate::{
    key::{digest, skeleton},
    variables::{Bindings, Fresh, Hole, Place, Variables},
};

/// Recordings in order, which have one key apart from its holes and rank alike.
#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub(crate) first: u32,
    pub(crate) last: u32,
    /// The key has another queue, under the next digest.
    has_sibling: bool,
}

#[derive(Default)]
pub(super) struct Queues {
    /// By the digest of their key, in which every hole is blank.
    by_digest: HashMap<u128, Queue>,
    /// The holes of the few recordings that have any.
    holes: HashMap<u32, Vec<Hole>>,
    /// For each distinct set of holes, one recording that has it.
    patterns: Vec<u32>,
    known_patterns: HashSet<(u32, Vec<Location>)>,
}

impl Queues {
    /// Adds the last of `recordings`, and returns the digest of its queue.
    pub(super) fn add(&mut self, recordings: &mut [Recording], key: &[u8], variables: &Variables) -> u128 {
        let index = recordings.len() as u32 - 1;
        let digest = self
            .note_holes(index, &recordings[index as usize], key, variables)
            .unwrap_or_else(|| digest(key));
        self.append(digest, index, recordings);
        digest
    }

    /// For a key with variables or constants in it, returns the digest that live requests will find.
    fn note_holes(
        &mut self,
        index: u32,
        recording: &Recording,
        key: &[u8],
        variables: &Variables,
    ) -> Option<u128> {
        let json = variables.may_be_in(key).then(|| Json::parse(key))??;
        let holes = variables.holes(json, Place { session: recording.session, line: recording.request.line });
        let filled = variables.fill(json, recording.session, &Bindings::default(), &Fresh::new());
        let locations: Vec<_> = holes.iter().map(|hole| hole.location.clone()).collect();
        let digest = skeleton(filled.as_deref().unwrap_or(key), &locations);
        if !holes.is_empty() {
            if self.known_patterns.insert((recording.subject, locations)) {
                self.patterns.push(index);
            }
            self.holes.insert(index, holes);
        }
        digest
    }

    fn append(&mut self, digest: u128, index: u32, recordings: &mut [Recording]) {
        match self.by_digest.entry(digest) {
            Entry::Vacant(place) => _ = place.insert(Queue { first: index, last: index, has_sibling: false }),
            Entry::Occupied(mut queue) => {
                let last = std::mem::replace(&mut queue.get_mut().last, index);
                recordings[last as usize].next = Some(index);
                recordings[index as usize].previous = Some(last);
            }
        }
    }

    /// Once every recording has its ending: parts those of one key that do not rank alike.
    pub(super) fn split(&mut self, recordings: &mut [Recording], sessions: &[RecordedSession]) {
        let class = |it: &Recording| {
            let ending = [Ending::Lost, Ending::Refused].iter().position(|ending| *ending == it.ending);
            (it.context, sessions[it.session as usize].start, ending, it.is_last_resort)
        };
        let long: Vec<_> = self.by_digest.extract_if(|_, queue| queue.first != queue.last).collect();
        for (digest, queue) in long {
            prefer_answers_after_login(queue, recordings);
            let (mut classes, mut next) = (HashMap::default(), Some(queue.first));
            while let Some(index) = next {
                let recording = &mut recordings[index as usize];
                (next, recording.previous) = (recording.next.take(), None);
                let count = classes.len() as u128;
                let number = *classes.entry(class(recording)).or_insert(count);
                self.append(digest.wrapping_add(number), index, recordings);
            }
            for number in 1..classes.len() as u128 {
                self.by_digest
                    .entry(digest.wrapping_add(number - 1))
                    .and_modify(|queue| queue.has_sibling = true);
            }
        }
    }

    pub(super) fn holes(&self, index: u32) -> &[Hole] {
        self.holes.get(&index).map_or(&[], Vec::as_slice)
    }

    /// The queues of this very key, and of those whose holes it may fit. `has_method` spares looking at all holes.
    pub(super) fn find(&self, key: &[u8], has_method: impl Fn(u32) -> bool) -> SmallVec<[Queue; 1]> {
        let mut digests = SmallVec::from_buf([digest(key)]);
        for &pattern in self.patterns.iter().filter(|&&pattern| has_method(pattern)) {
            let digest = skeleton(key, self.holes(pattern).iter().map(|hole| &hole.location));
            digests.extend(digest.filter(|digest| !digests.contains(digest)));
        }
        let mut found = SmallVec::new();
        for mut digest in digests {
            while let Some(&queue) = self.by_digest.get(&digest) {
                found.push(queue);
                if !queue.has_sibling {
                    break;
                }
                digest = digest.wrapping_add(1);
            }
        }
        found
    }
}

/// A refusal for want of a login gives way if a later session asked in the same way and got an answer.
fn prefer_answers_after_login(queue: Queue, recordings: &mut [Recording]) {
    let (mut answered_in, mut next) = (HashMap::default(), Some(queue.last));
    while let Some(index) = next {
        let recording = &mut recordings[index as usize];
        next = recording.previous;
        if recording.ending == Ending::Answered {
            answered_in.entry(recording.context).or_insert(recording.session);
        } else if recording.needs_login && answered_in.get(&recording.context) > Some(&recording.session) {
            recording.give_way();
        }
    }
}
