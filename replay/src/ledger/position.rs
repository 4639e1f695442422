//! How far one lane has come.

use foldhash::{HashMap, HashSet};

use mcpreel_cassettes::Error;

use crate::{
    Tape,
    stub::Uses,
    tape::{Ending, Queue},
    variables::Bindings,
};

#[derive(Default)]
pub(crate) struct Position {
    pub(crate) played: RecordingSet,
    pub(crate) last_played: u32,
    pub(crate) spare: HashSet<u32>,
    pub(crate) bindings: Bindings,
    /// For a queue, by its first recording, one before which all are played. It only saves time.
    cursors: HashMap<u32, u32>,
    /// Likewise: every call before this recording that changes something has been played.
    writes_played: u32,
    pub(crate) has_gone_live: bool,
    pub(crate) stub_uses: Uses,
}

impl Position {
    pub(super) fn new(bindings: Bindings) -> Self {
        Self { bindings, ..Self::default() }
    }

    /// The first recording of a queue that may be unplayed, or else its last.
    pub(crate) fn cursor(&mut self, tape: &Tape, queue: Queue) -> u32 {
        if queue.first == queue.last {
            return queue.first;
        }
        let cursor = self.cursors.entry(queue.first).or_insert(queue.first);
        while self.played.has(*cursor)
            && let Some(next) = tape.get(*cursor).next
        {
            *cursor = next;
        }
        *cursor
    }

    /// Whether this is an answer that changes over time, played before a call that came before it in
    /// the recording and may have caused the change.
    pub(crate) fn is_out_of_order(&mut self, tape: &Tape, index: u32) -> Result<bool, Error> {
        let recording = tape.get(index);
        let patterns = |index: u32| tape.holes(index).iter().map(|hole| hole.pattern());
        let neighbours = [recording.previous, recording.next].into_iter().flatten();
        let mut neighbours = neighbours.filter(|&other| patterns(other).eq(patterns(index))).peekable();
        if neighbours.peek().is_none() {
            return Ok(false);
        }
        let is_settled = |other: u32| {
            self.played.has(other) || tape.get(other).ending != Ending::Answered || tape.is_read_only(other)
        };
        let skipped = (self.writes_played..index).find(|&other| !is_settled(other));
        self.writes_played = skipped.unwrap_or(self.writes_played.max(index));
        if skipped.is_none_or(|skipped| tape.get(skipped).precedes > index) {
            return Ok(false);
        }
        let outcome = |index| Ok::<_, Error>(tape.response(index)?.map(|response| response.outcome()));
        let own = outcome(index)?;
        neighbours.try_fold(false, |changes, other| Ok(changes || outcome(other)? != own))
    }
}

/// A set of recordings.
#[derive(Default)]
pub(crate) struct RecordingSet(Vec<u64>);

impl RecordingSet {
    pub(crate) fn has(&self, index: u32) -> bool {
        self.0.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub(crate) fn first_among(&self, others: &Self) -> Option<u32> {
        let (word, both) =
            self.0.iter().zip(&others.0).map(|(own, its)| own & its).enumerate().find(|it| it.1 != 0)?;
        Some(word as u32 * 64 + both.trailing_zeros())
    }

    pub(crate) fn add(&mut self, index: u32) {
        let word = index as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (index % 64);
    }
}
