//! Finds the server-sent events in a body as it arrives, in linear time and bounded memory.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};

use crate::{TooLong, frame::BOM, json::Json};

/// One server-sent event. A comment or a bare `id` gives one with no data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// Empty for the default, `message`.
    pub name: String,
    pub data: Bytes,
    pub id: Option<String>,
    pub retry: Option<Duration>,
}

impl Event {
    /// Whether it carries a JSON-RPC message, as a keep-alive or a priming event does not.
    pub fn is_message(&self) -> bool {
        matches!(&*self.name, "" | "message") && !self.data.trim_ascii().is_empty()
    }
}

/// Reads `text/event-stream`, whose lines may end in LF, CRLF or CR.
pub struct Events {
    buffer: BytesMut,
    searched: usize,
    /// The last line ended in CR, so an LF now is the rest of that ending.
    after_cr: bool,
    event: Event,
    data: Option<BytesMut>,
    limit: usize,
}

impl Events {
    pub fn new(limit: usize) -> Self {
        Self {
            buffer: BytesMut::new(),
            searched: 0,
            after_cr: false,
            event: Event::default(),
            data: None,
            limit,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub fn pop(&mut self) -> Result<Option<Event>, TooLong> {
        loop {
            if !self.buffer.is_empty() && std::mem::take(&mut self.after_cr) && self.buffer[0] == b'\n' {
                self.buffer.advance(1);
            }
            let ending = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..]);
            self.searched = ending.map_or(self.buffer.len(), |at| self.searched + at);
            if self.searched + self.data.as_ref().map_or(0, BytesMut::len)
                > self.limit.saturating_add("data: ".len())
            {
                return Err(TooLong(self.limit));
            }
            if ending.is_none() {
                return Ok(None);
            }
            let line = self.buffer.split_to(std::mem::take(&mut self.searched));
            self.after_cr = self.buffer.get_u8() == b'\r';
            if line.is_empty() {
                let data = self.data.take().unwrap_or_default().freeze();
                return Ok(Some(Event { data, ..std::mem::take(&mut self.event) }));
            }
            self.field(line);
        }
    }

    /// At the end of the body: the last event, if it lacks only its blank line. Some clients take it.
    pub fn finish(&mut self) -> Option<Event> {
        self.push(b"\n\n\n");
        self.pop().ok()?.filter(|event| Json::parse(&event.data).is_some())
    }

    fn field(&mut self, mut value: BytesMut) {
        let name = value.split_to(memchr::memchr(b':', &value).unwrap_or(value.len()));
        value.advance(if value.starts_with(b": ") { 2 } else { value.len().min(1) });
        let text = || String::from_utf8_lossy(&value).into_owned();
        match (name.strip_prefix(BOM).unwrap_or(&name), &mut self.data) {
            (b"data", Some(data)) => data.extend([b"\n", &*value].concat()),
            (b"data", None) => self.data = Some(value),
            (b"event", _) => self.event.name = text(),
            (b"id", _) => self.event.id = Some(text()),
            (b"retry", _) => self.event.retry = text().parse().ok().map(Duration::from_millis),
            _ => {}
        }
    }
}
