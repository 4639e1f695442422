//! Reads several cassettes at once, in time order.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

use mcpreel_cassettes::{Error, Reader, Selector, Torn};

use super::{
    Entry,
    pairing::Pairing,
    tail::{Likeness, Tail},
};

/// A cassette, and the settings for its server.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// The server's name, for sessions whose header gives none.
    pub name: String,
    pub error_when: Vec<Selector>,
}

impl Source {
    pub(super) fn open(&self) -> Result<File, Error> {
        File::open(&self.path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::Missing(self.path.clone()),
            _ => Error::Read { path: self.path.clone(), cause },
        })
    }
}

/// The entries of some cassettes. Each cassette keeps its own order.
#[derive(Default)]
pub struct Merge {
    tapes: Vec<Tape>,
    follows: bool,
}

struct Tape {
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
        Self { tapes: Vec::new(), follows: true }
    }

    pub fn add(&mut self, source: Source) -> Result<(), Error> {
        let (file, path) = (source.open()?, source.path.clone());
        let bytes: Box<dyn Read + Send> =
            if self.follows { Box::new(Tail::new(file)) } else { Box::new(file) };
        self.tapes.push(Tape {
            reader: Some(Reader::new(&path, bytes)),
            likeness: (self.follows && path.is_file())
                .then(|| Likeness::of(&path).ok())
                .flatten()
                .unwrap_or_default(),
            path,
            pairing: Pairing::new(source, self.tapes.len()),
            rests: false,
            position: 0,
            torn_told: 0,
        });
        Ok(())
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.tapes.iter().map(|tape| tape.position).sum()
    }

    /// The torn lines that were passed since the last call.
    pub fn take_torn(&mut self) -> Vec<Torn> {
        let mut torn = Vec::new();
        for tape in &mut self.tapes {
            let all = tape.reader.as_ref().map_or(&[][..], Reader::torn);
            torn.extend_from_slice(all.get(tape.torn_told..).unwrap_or_default());
            tape.torn_told = all.len();
        }
        torn
    }

    /// Stops following the cassettes that have been replaced or removed, and names them.
    pub fn drop_replaced(&mut self) -> Vec<PathBuf> {
        let mut replaced = Vec::new();
        let is_pipe = |tape: &Tape| tape.path.exists() && !tape.path.is_file();
        for tape in self.tapes.iter_mut().filter(|tape| tape.reader.is_some() && !is_pipe(tape)) {
            match Likeness::of(&tape.path) {
                Ok(now) if now.continues(&tape.likeness) => tape.likeness = now,
                _ => {
                    tape.reader = None;
                    replaced.push(tape.path.clone());
                }
            }
        }
        replaced
    }
}

impl Iterator for Merge {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        for tape in &mut self.tapes {
            if let Err(error) = tape.fill(self.follows) {
                return Some(Err(error));
            }
        }
        let waiting = self.tapes.iter_mut().map(|tape| &mut tape.pairing.ready);
        let earliest = waiting
            .filter(|ready| !ready.is_empty())
            .min_by_key(|ready| ready[0].session.micros(ready[0].ms))
            .and_then(|ready| ready.pop_front());
        if earliest.is_none() && self.follows {
            self.tapes.iter_mut().for_each(|tape| tape.rests = false);
        }
        earliest.map(Ok)
    }
}

impl Tape {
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
