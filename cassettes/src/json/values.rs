//! Finds the JSON values in a body as it arrives, in linear time and bounded memory.

use bytes::{Buf, Bytes, BytesMut};

use crate::TooLong;

/// Reads a body of JSON values, one after another: its type does not say that there is only one.
pub struct Values {
    buffer: BytesMut,
    searched: usize,
    depth: usize,
    in_string: bool,
    limit: usize,
}

impl Values {
    pub fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), searched: 0, depth: 0, in_string: false, limit }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next object or array whose brackets have all closed.
    pub fn pop(&mut self) -> Result<Option<Bytes>, TooLong> {
        if self.searched == 0 {
            self.buffer.advance(self.buffer.len() - self.buffer.trim_ascii_start().len());
        }
        let mut is_whole = false;
        while !is_whole && let Some(rest @ [first, ..]) = self.buffer.get(self.searched..) {
            self.searched += 1;
            match first {
                b'"' => self.in_string = !self.in_string,
                b'\\' if self.in_string => self.searched += 1,
                _ if self.in_string => {
                    self.searched += memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len()) - 1
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    is_whole = self.depth == 1;
                    self.depth = self.depth.saturating_sub(1);
                }
                _ => {}
            }
        }
        if self.searched > self.limit {
            return Err(TooLong(self.limit));
        }
        Ok(is_whole.then(|| self.buffer.split_to(std::mem::take(&mut self.searched)).freeze()))
    }

    /// What is left at the end of the body, unless it is only white space.
    pub fn rest(&mut self) -> Option<Bytes> {
        self.searched = 0;
        Some(self.buffer.split().freeze()).filter(|rest| !rest.trim_ascii().is_empty())
    }
}
