//! How far one lane has come.

use foldhash::{HashMap, HashSet};

use crate::variables::Bindings;

#[derive(Default)]
pub(crate) struct Position {
    pub(crate) played: Played,
    pub(crate) spare: HashSet<u32>,
    pub(crate) bindings: Bindings,
    /// For a queue, by its first recording, one before which all are played. It only saves time.
    pub(crate) cursors: HashMap<u32, u32>,
    /// Likewise: every call before this recording that changes something has been played.
    pub(crate) writes_played: u32,
    pub(crate) has_gone_live: bool,
}

#[derive(Default)]
pub(crate) struct Played(Vec<u64>);

impl Played {
    pub(crate) fn has(&self, index: u32) -> bool {
        self.0.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub(super) fn add(&mut self, index: u32) {
        let word = index as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (index % 64);
    }
}
