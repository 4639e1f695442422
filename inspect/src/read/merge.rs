//! Reads several cassettes at once, in time order.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    path::{self, PathBuf},
};

use mcpreel_cassettes::Error;

use super::{
    Entry, Filter, Source,
    input::{Input, Mark, Reading},
    tail::Change,
};

/// How far each source has been shipped, by its absolute path.
pub type Cursor = BTreeMap<String, Mark>;

/// The entries of some cassettes. Each cassette keeps its own order.
pub struct Merge {
    reading: Reading,
    /// `None` for one that was replaced.
    inputs: Vec<Option<Input>>,
    /// The inputs that have an entry, by its time.
    waiting: BinaryHeap<Reverse<(i64, usize)>>,
    /// Those that must be read before their next time is known.
    unread: Vec<usize>,
    cursor: Cursor,
}

impl Merge {
    /// It skips the segments that the filter has no use for. The entries are still to be filtered.
    pub fn new(filter: &Filter) -> Self {
        let Filter { since, until, .. } = *filter;
        let reading = Reading { since, until, keeps_requests: filter.needs_outcomes(), ..Reading::default() };
        Self {
            reading,
            inputs: Vec::new(),
            waiting: BinaryHeap::new(),
            unread: Vec::new(),
            cursor: Cursor::new(),
        }
    }

    /// A merge that can be asked again after [`Self::refresh`], for what has been recorded since.
    pub fn following(mut self) -> Self {
        self.reading.follows = true;
        self
    }

    /// A following merge that starts after `cursor`. Each outcome has its request, and none is awaited for ever.
    pub fn shipping(self, cursor: Cursor) -> Self {
        Self {
            reading: Reading { follows: true, ships: true, keeps_requests: true, ..self.reading },
            cursor,
            ..self
        }
    }

    pub fn add(&mut self, source: Source) {
        /// Beyond these, a file stays closed until its time has come, as a suite has thousands.
        const OPEN_AT_ONCE: usize = 64;
        let (number, shipped) = (self.inputs.len(), self.cursor.get(&key(&source)).cloned());
        let input = || Input::new(source.clone(), number, self.reading, shipped.clone());
        let mut first = None;
        if number >= OPEN_AT_ONCE && source.path.is_file() {
            let mut trial = input();
            first = trial.fill().ok().and_then(|()| next_time(&trial));
        }
        self.inputs.push(Some(input()));
        match first {
            Some(time) => self.waiting.push(Reverse((time, number))),
            None => self.unread.push(number),
        }
    }

    /// How many stored bytes have been read or skipped.
    pub fn position(&self) -> u64 {
        self.inputs.iter().flatten().map(Input::position).sum()
    }

    /// Where a later merge must start, to give the entries that this one has not.
    pub fn cursor(&self) -> Cursor {
        let marks =
            self.inputs.iter().flatten().filter_map(|input| Some((key(&input.source), input.mark()?)));
        self.cursor.clone().into_iter().chain(marks).collect()
    }

    /// What the user should hear of the lines that were passed since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.inputs.iter_mut().flatten().flat_map(|input| std::mem::take(&mut input.warnings)).collect()
    }

    /// Goes on with the cassettes that have grown. Drops those that were changed or removed, and names them.
    pub fn refresh(&mut self) -> Vec<PathBuf> {
        let mut replaced = Vec::new();
        for (number, slot) in self.inputs.iter_mut().enumerate() {
            let Some(input) = slot else { continue };
            let was_resting = input.is_resting();
            match input.refresh() {
                Change::Grown if was_resting => self.unread.push(number),
                Change::Replaced => {
                    if self.reading.ships {
                        self.cursor.extend(input.mark().map(|mark| (key(&input.source), mark)));
                    }
                    replaced.push(input.source.path.clone());
                    *slot = None;
                }
                _ => {}
            }
        }
        replaced
    }
}

fn key(source: &Source) -> String {
    let name = source.path.file_name().unwrap_or_default();
    let folder = path::absolute(&source.path).and_then(|path| path.with_file_name("").canonicalize());
    folder.unwrap_or_default().join(name).to_string_lossy().into()
}

fn next_time(input: &Input) -> Option<i64> {
    input.pairing.ready.front().map(|entry| entry.session.micros(entry.ms))
}

impl Iterator for Merge {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            while let Some(number) = self.unread.pop() {
                let Some(input) = &mut self.inputs[number] else { continue };
                if let Err(error) = input.fill() {
                    return Some(Err(error));
                }
                self.waiting.extend(next_time(input).map(|time| Reverse((time, number))));
            }
            let Reverse((_, number)) = self.waiting.pop()?;
            self.unread.push(number);
            if let Some(entry) =
                self.inputs[number].as_mut().and_then(|input| input.pairing.ready.pop_front())
            {
                return Some(Ok(entry));
            }
        }
    }
}
