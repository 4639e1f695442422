//! Reads several cassettes at once, in time order.

use std::{io::Read, path::PathBuf};

use mcpreel_cassettes::{Error, Reader, Torn, open};

use super::{
    Entry, Source,
    pairing::Pairing,
    tail::{Likeness, Tail},
};

/// The entries of some cassettes. Each cassette keeps its own order.
#[derive(Default)]
pub struct Merge {
    inputs: Vec<Input>,
    follows: bool,
}

struct Input {
    path: PathBuf,
    /// `None` once there is nothing more to expect.
    reader: Option<Reader<Box<dyn Read + Send>>>,
    pairing: Pairing,
    likeness: Likeness,
    /// It has been read as far as it goes for now.
    rests: bool,
    position: u64,
    torn_told: usize,
}

impl Merge {
    /// A merge that can be asked again after `None`, for what has been recorded since.
    pub fn following() -> Self {
        Self { inputs: Vec::new(), follows: true }
    }

    pub fn add(&mut self, source: Source) -> Result<(), Error> {
        let (file, path) = (open(&source.path)?, source.path.clone());
        let bytes: Box<dyn Read + Send> =
            if self.follows { Box::new(Tail::new(file)) } else { Box::new(file) };
        self.inputs.push(Input {
            reader: Some(Reader::new(&path, bytes)),
            likeness: (self.follows && path.is_file())
                .then(|| Likeness::of(&path).ok())
                .flatten()
                .unwrap_or_default(),
            path,
            pairing: Pairing::new(source, self.inputs.len()),
            rests: false,
            position: 0,
            torn_told: 0,
        });
        Ok(())
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.inputs.iter().map(|input| input.position).sum()
    }

    /// The torn lines that were passed since the last call.
    pub fn take_torn(&mut self) -> Vec<Torn> {
        let mut torn = Vec::new();
        for input in &mut self.inputs {
            let all = input.reader.as_ref().map_or(&[][..], Reader::torn);
            torn.extend_from_slice(all.get(input.torn_told..).unwrap_or_default());
            input.torn_told = all.len();
        }
        torn
    }

    /// Stops following the cassettes that have been replaced or removed, and names them.
    pub fn drop_replaced(&mut self) -> Vec<PathBuf> {
        let mut replaced = Vec::new();
        let is_pipe = |input: &Input| input.path.exists() && !input.path.is_file();
        for input in self.inputs.iter_mut().filter(|input| input.reader.is_some() && !is_pipe(input)) {
            match Likeness::of(&input.path) {
                Ok(now) if now.continues(&input.likeness) => input.likeness = now,
                _ => {
                    input.reader = None;
                    replaced.push(input.path.clone());
                }
            }
        }
        replaced
    }
}

impl Iterator for Merge {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        for input in &mut self.inputs {
            if let Err(error) = input.fill(self.follows) {
                return Some(Err(error));
            }
        }
        let waiting = self.inputs.iter_mut().map(|input| &mut input.pairing.ready);
        let earliest = waiting
            .filter(|ready| !ready.is_empty())
            .min_by_key(|ready| ready[0].session.micros(ready[0].ms))
            .and_then(|ready| ready.pop_front());
        if earliest.is_none() && self.follows {
            for input in &mut self.inputs {
                input.rests = false;
            }
        }
        earliest.map(Ok)
    }
}

impl Input {
    fn fill(&mut self, follows: bool) -> Result<(), Error> {
        while self.pairing.ready.is_empty() && !self.rests {
            match self.reader.as_mut().and_then(Reader::next).transpose()? {
                Some(line) => {
                    self.position = line.span.end;
                    self.pairing.take(line);
                }
                None if follows => self.rests = true,
                None => {
                    self.rests = true;
                    self.pairing.finish();
                }
            }
        }
        Ok(())
    }
}
