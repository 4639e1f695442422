//! A file that may still be growing, or be changed behind our back.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
    time::SystemTime,
};

use mcpreel_cassettes::{Unpacked, json::Json};
use same_file::Handle;
use sha2::{Digest, Sha256};

/// Up to this length, all that has been read is compared at every change.
const SHORT: u64 = 1 << 20;
/// Of a longer file that has grown, this many of the last bytes are.
const KEPT: usize = 1024;

/// If it follows, it holds back a last line that is still being written, and goes on when more has come.
pub(super) struct Tail {
    file: BufReader<Unpacked>,
    follows: bool,
    line: Vec<u8>,
    /// How much of `line` has been handed out, once it is whole.
    given: Option<usize>,
    /// All that has been read: its length, its hash and its end.
    read: (u64, Sha256, Vec<u8>),
    stamp: Stamp,
}

type Stamp = (u64, Option<SystemTime>);

#[derive(PartialEq)]
pub(super) enum Change {
    None,
    Grown,
    Replaced,
}

impl Tail {
    pub(super) fn new(file: File, follows: bool) -> io::Result<Self> {
        let stamp = stamp(&file)?;
        let file = BufReader::new(Unpacked::new(file)?);
        Ok(Self { file, follows, line: Vec::new(), given: None, read: Default::default(), stamp })
    }

    /// How many of the stored bytes have been read.
    pub(super) fn position(&self) -> u64 {
        self.file.get_ref().stored().stream_position().unwrap_or(0)
    }

    /// What has become of the file that was at `path`. `is_reading` says that its reader will go on.
    pub(super) fn change(&mut self, path: &Path, is_reading: bool) -> io::Result<Change> {
        let (file, is_packed) = (self.file.get_ref().stored(), self.file.get_ref().is_packed());
        if !file.metadata()?.is_file() {
            return Ok(Change::None);
        }
        // In this order: a segment gets its last line before it is renamed.
        let has_moved = Handle::from_path(path).ok() != Some(Handle::from_file(file.try_clone()?)?);
        let now = stamp(file)?;
        let before = std::mem::replace(&mut self.stamp, now);
        Ok(match () {
            () if has_moved && is_reading && !is_packed && now.0 > self.read.0 => Change::Grown,
            () if has_moved => Change::Replaced,
            () if now == before => Change::None,
            () if !is_packed && self.is_as_read(now.0 > before.0)? => Change::Grown,
            () => Change::Replaced,
        })
    }

    fn is_as_read(&self, has_grown: bool) -> io::Result<bool> {
        let (mut file, (length, hash, end)) = (self.file.get_ref().stored(), &self.read);
        let (position, is_sampled) = (file.stream_position()?, has_grown && *length > SHORT);
        let start = file.seek(SeekFrom::Start(if is_sampled { length - end.len() as u64 } else { 0 }))?;
        let (mut part, mut now, mut block) = (file.take(length - start), Sha256::new(), vec![0; 1 << 16]);
        while let count @ 1.. = part.read(&mut block)? {
            now.update(&block[..count]);
        }
        file.seek(SeekFrom::Start(position))?;
        Ok(now.finalize() == if is_sampled { Sha256::digest(end) } else { hash.clone().finalize() })
    }
}

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|file| (file.len(), file.modified().ok()))
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        /// Past this, the reader should see the line, and refuse it.
        const MOST_HELD: usize = 1 << 30;
        if !self.follows {
            return self.file.read(buffer);
        }
        if self.given == Some(self.line.len()) {
            self.line.clear();
            self.given = None;
        }
        if self.given.is_none() {
            let count = self.file.by_ref().take(MOST_HELD as u64).read_until(b'\n', &mut self.line)?;
            let (new, (length, hash, end)) = (&self.line[self.line.len() - count..], &mut self.read);
            *length += count as u64;
            hash.update(new);
            end.extend_from_slice(&new[count.saturating_sub(KEPT)..]);
            end.drain(..end.len().saturating_sub(KEPT));
            // A person may leave the last line without its newline. A recorder has yet to write it.
            let is_whole = |line: &[u8]| {
                line.ends_with(b"\n")
                    || Json::parse_embedded(line).is_some_and(|json| json.get("chain").is_none())
            };
            if count == 0 || !(is_whole(&self.line) || self.line.len() >= MOST_HELD) {
                return Ok(0);
            }
        }
        let given = self.given.get_or_insert(0);
        let count = (&self.line[*given..]).read(buffer)?;
        *given += count;
        Ok(count)
    }
}
