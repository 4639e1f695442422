//! Cuts a stream of bytes into lines, in linear time and bounded memory.

use std::io::{self, Read};

use bytes::{Bytes, BytesMut};

use crate::{TooLong, json::Json};

#[derive(Debug, thiserror::Error)]
#[error(
    "its messages are framed with Content-Length headers, as in the Language Server Protocol; \
     MCP on stdio has one message on each line, so make it end each with a newline"
)]
struct FramedByLength;

pub struct Lines {
    /// Initialised to its whole length, so that a read can go straight into it.
    buffer: BytesMut,
    filled: usize,
    searched: usize,
    limit: usize,
    /// The length that a `Content-Length` line has given, until the JSON that follows it.
    announced: Option<usize>,
}

impl Lines {
    /// `limit` is the most bytes that a line may hold, its newline aside.
    pub fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), filled: 0, searched: 0, limit, announced: None }
    }

    /// Blocks for the next line, which has its newline unless the input ended without one.
    pub fn read(&mut self, source: &mut impl Read) -> io::Result<Option<Bytes>> {
        const BLOCK: usize = 64 * 1024;
        loop {
            if let Some(line) = self.pop()? {
                return Ok(Some(line));
            }
            if self.buffer.len() - self.filled < BLOCK / 16 {
                self.buffer.resize(self.filled + BLOCK, 0);
            }
            match source.read(&mut self.buffer[self.filled..]) {
                Ok(0) => {
                    let rest = self.rest();
                    // The viewer waits at the end of thousands of files.
                    self.buffer = BytesMut::new();
                    return Ok(rest);
                }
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
    pub fn pop(&mut self) -> io::Result<Option<Bytes>> {
        let newline = memchr::memchr(b'\n', &self.buffer[self.searched..self.filled]);
        self.searched = newline.map_or(self.filled, |at| self.searched + at);
        if self.searched > self.limit {
            return Err(io::Error::other(TooLong(self.limit)));
        }
        self.check_framing(newline.is_some())?;
        Ok(newline.map(|_| self.take(self.searched + 1)))
    }

    /// Refuses a body that its header announced and that is no line, since its newline would never come.
    fn check_framing(&mut self, is_whole: bool) -> io::Result<()> {
        const HEADER: &[u8] = b"content-length:";
        let line = &self.buffer[..self.searched];
        match (line.first(), self.announced) {
            (Some(b'{' | b'['), Some(length)) => {
                let is_framed = match is_whole {
                    true => {
                        line.trim_ascii_end() == b"{"
                            || line.get(length..).is_some_and(|rest| rest.starts_with(b"Content-"))
                    }
                    false => line.len() >= length && Json::parse(&line[..length]).is_some(),
                };
                if is_framed || is_whole {
                    self.announced = None;
                }
                if is_framed {
                    return Err(io::Error::other(FramedByLength));
                }
            }
            (Some(b'C' | b'c'), _)
                if is_whole
                    && line.get(..HEADER.len()).is_some_and(|start| start.eq_ignore_ascii_case(HEADER)) =>
            {
                self.announced = String::from_utf8_lossy(&line[HEADER.len()..]).trim().parse().ok();
            }
            _ => {}
        }
        Ok(())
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
