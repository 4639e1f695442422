//! The newest notes of one kind. Without a report to write, a long session need not keep them all.

use std::collections::VecDeque;

use mcpreel_cassettes::{Frame, json::Json};

use crate::{Call, Fired, Miss, Nearest, Note, Time};

/// How many bytes of params are kept, unless all notes are. Older calls keep their method and their tool.
const MOST_BYTES: usize = 16 << 20;

/// A note that may hold a request's params.
pub(crate) trait Noted {
    fn params_bytes(&self) -> usize {
        0
    }

    fn drop_params(&mut self) {}
}

pub(crate) struct Recent<T> {
    pub(crate) notes: VecDeque<T>,
    pub(crate) total: usize,
    /// How many of the oldest have lost their params, and the bytes of the others'.
    bare: usize,
    bytes: usize,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { notes: VecDeque::new(), total: 0, bare: 0, bytes: 0 }
    }
}

impl<T: Noted> Recent<T> {
    pub(super) fn push(&mut self, note: T, most: usize) {
        self.total += 1;
        self.bytes += note.params_bytes();
        self.notes.push_back(note);
        if self.notes.len() > most {
            self.pop_oldest();
        }
        while most < usize::MAX && self.bytes > MOST_BYTES && self.bare + 1 < self.notes.len() {
            self.bytes -= self.notes[self.bare].params_bytes();
            self.notes[self.bare].drop_params();
            self.bare += 1;
        }
    }

    pub(super) fn pop_oldest(&mut self) -> Option<T> {
        let note = self.notes.pop_front()?;
        match self.bare {
            0 => self.bytes -= note.params_bytes(),
            _ => self.bare -= 1,
        }
        Some(note)
    }
}

/// A call as it came. Redacting it can wait until somebody asks.
pub(super) struct Request {
    pub(super) frame: Frame,
    pub(super) has_params: bool,
    pub(super) line: Option<u32>,
    pub(super) stub: Option<String>,
    pub(super) time: Time,
}

impl Noted for Request {
    fn params_bytes(&self) -> usize {
        self.frame.bytes().len()
    }

    fn drop_params(&mut self) {
        let method = serde_json::Value::from(self.frame.method());
        let name = self.frame.param("name").filter(|name| name.is_string()).unwrap_or(Json::NULL);
        self.frame =
            self.frame.with_bytes(format!(r#"{{"id":0,"method":{method},"params":{{"name":{name}}}}}"#));
        self.has_params = false;
    }
}

impl Noted for Call {
    fn params_bytes(&self) -> usize {
        self.params.get().len()
    }

    fn drop_params(&mut self) {
        self.params = <_>::default();
    }
}

impl Noted for Miss {}
impl Noted for Nearest {}
impl Noted for Note {}
impl Noted for Fired {}
