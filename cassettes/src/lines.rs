//! Cuts a stream of bytes into lines, in linear time and bounded memory.

use std::io::{self, Read};

use bytes::{Bytes, BytesMut};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message is longer than the limit of {0} bytes; raise it with --max-message")]
pub struct TooLong(pub usize);

pub struct Lines {
    /// Initialised to its whole length, so that a read can go straight into it.
    buffer: BytesMut,
    filled: usize,
    searched: usize,
    limit: usize,
}

impl Lines {
    /// `limit` is the most bytes that a line may hold, its newline aside.
    pub fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), filled: 0, searched: 0, limit }
    }

    /// Blocks for the next line, which has its newline unless the input ended without one.
    pub fn read(&mut self, source: &mut impl Read) -> io::Result<Option<Bytes>> {
        const BLOCK: usize = 64 * 1024;
        loop {
            if let Some(line) = self.pop().map_err(io::Error::other)? {
                return Ok(Some(line));
            }
            if self.buffer.len() - self.filled < BLOCK / 16 {
                self.buffer.resize(self.filled + BLOCK, 0);
            }
            match source.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Ok(self.rest()),
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.truncate(self.filled);
        self.buffer.extend_from_slice(bytes);
        self.filled = self.buffer.len();
    }

    /// The next whole line among the bytes that have come, with its newline.
    pub fn pop(&mut self) -> Result<Option<Bytes>, TooLong> {
        let newline = memchr::memchr(b'\n', &self.buffer[self.searched..self.filled]);
        self.searched = newline.map_or(self.filled, |at| self.searched + at);
        if self.searched > self.limit {
            return Err(TooLong(self.limit));
        }
        Ok(newline.map(|_| self.take(self.searched + 1)))
    }

    /// What is left after the last newline.
    pub fn rest(&mut self) -> Option<Bytes> {
        (self.filled > 0).then(|| self.take(self.filled))
    }

    fn take(&mut self, count: usize) -> Bytes {
        self.filled -= count;
        self.searched = 0;
        self.buffer.split_to(count).freeze()
    }
}
