//! Knows the events that a resumed stream brings again.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use mcpreel_cassettes::sse::Event;

#[derive(Default)]
pub(crate) struct Seen {
    hasher: RandomState,
    digests: HashSet<u64>,
}

impl Seen {
    /// False if the event has come before. Its id alone does not tell, as some servers give all events the same.
    pub(crate) fn insert(&mut self, event: &Event) -> bool {
        const MOST: usize = 10_000;
        let Some(id) = event.id.as_ref().filter(|id| !id.is_empty()) else { return true };
        if self.digests.len() >= MOST {
            self.digests.clear();
        }
        self.digests.insert(self.hasher.hash_one((id, &event.data)))
    }
}
