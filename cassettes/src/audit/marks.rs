//! The lines that belong to a trail and to none of its sessions.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::Path,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::link::{self, Hash, Hex};
use crate::{Error, Event, Reader, Unpacked, format::MAX_LINE, json::Json};

/// How each of these lines begins, up to the name of its kind.
pub(super) const BEGINNING: &[u8] = b"{\"session\":\"\",\"";

/// `segment`: the first line of each segment but the first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Begun {
    pub number: u64,
    pub started: Timestamp,
    /// The head of the segment before.
    pub previous: Hash,
    /// No line of an earlier segment was written after this.
    pub after: Timestamp,
}

/// `closed`: the last line of a segment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Closed {
    pub(super) number: u64,
    /// No line was written after this.
    pub(super) ended: Timestamp,
}

/// `removed`: the segments up to `through` are gone on purpose.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Removed {
    pub through: u64,
    /// The head of that segment.
    pub head: Hash,
    /// Their lines were all older than this.
    pub before: Timestamp,
    pub time: Timestamp,
}

/// What the first event of a file shows it to be.
#[derive(Clone, Copy)]
pub(super) enum Opening {
    Empty,
    Plain,
    Chained { signer: Option<Hex<32>>, begun: Option<Begun>, started: Option<Timestamp> },
}

impl Opening {
    /// Leaves the file's position at its start.
    pub(super) fn of(path: &Path, mut file: &File) -> Result<Self, Error> {
        let failed = |cause| Error::Read { path: path.to_owned(), cause };
        file.rewind().map_err(failed)?;
        let opening = Self::read(path, BufReader::new(Unpacked::new(file).map_err(failed)?));
        file.rewind().map_err(failed)?;
        opening
    }

    fn read(path: &Path, mut source: impl BufRead) -> Result<Self, Error> {
        let (failed, mut line) = (|cause| Error::Read { path: path.to_owned(), cause }, Vec::new());
        while source.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut line).map_err(failed)? > 0 {
            let text = line.trim_ascii_end();
            let first = Reader::new(path, text).next().transpose()?;
            let link = Hash::ending(text, link::BEFORE_HASH, link::AFTER_HASH.trim_ascii_end());
            let begun = Json::parse(text).and_then(|json| read::<Begun>(json.get("segment")?));
            match (link, first) {
                (Some((hashed, _)), first) if first.is_some() || begun.is_some() => {
                    let started = match first.map(|line| line.event) {
                        Some(Event::Start(header)) => header.started,
                        _ => begun.map(|begun| begun.started),
                    };
                    return Ok(Self::Chained { signer: link::signer(hashed), begun, started });
                }
                (_, Some(_)) => return Ok(Self::Plain),
                _ => line.clear(),
            }
        }
        Ok(Self::Empty)
    }

    pub(super) fn begun(self) -> Option<Begun> {
        if let Self::Chained { begun, .. } = self { begun } else { None }
    }
}

pub(super) fn read<T: serde::de::DeserializeOwned>(value: Json) -> Option<T> {
    serde_json::from_slice(value.bytes()).ok()
}

/// Such a line is shorter than this.
pub(super) const LONGEST: usize = 512;

/// The `closed` line that these last bytes of a file end with, and its hash.
pub(super) fn closing(end: &[u8]) -> Option<(Closed, Hash)> {
    let (hashed, head) = Hash::ending(end, link::BEFORE_HASH, link::AFTER_HASH)?;
    let line = &end[memchr::memrchr(b'\n', hashed)? + 1..];
    line.strip_prefix(BEGINNING)?;
    Some((read(Json::parse(line)?.get("closed")?)?, head))
}

/// The same, of a file that may be compressed, and so must be read to its end.
pub(super) fn closing_of(file: &File) -> io::Result<Option<(Closed, Hash)>> {
    let (mut source, mut end) = (Unpacked::new(file)?, Vec::new());
    while source.by_ref().take(1 << 16).read_to_end(&mut end)? > 0 {
        end.drain(..end.len().saturating_sub(LONGEST));
    }
    Ok(closing(&end))
}
