//! Writes one session.

use std::sync::Arc;

use super::{Appender, Error, format, late};
use crate::{Event, Redactor, json, text};

pub struct Recorder {
    appender: Arc<Appender>,
    redactor: Redactor,
    /// As a JSON string.
    session: Vec<u8>,
    line: Vec<u8>,
    written: usize,
    /// How many lines had been written when the newest secret was learnt.
    written_unaware: usize,
    /// In an audit file the end is followed by a closing seal, and so is any straggler after it.
    has_ended: bool,
}

impl Recorder {
    /// A recorder for a new session, whose first event must be [`Event::Start`].
    pub fn new(appender: Arc<Appender>, redactor: Redactor) -> Self {
        Self::for_session(&text::random_id::<5>(), appender, redactor)
    }

    /// A recorder that writes a known session again.
    pub fn for_session(session: &str, appender: Arc<Appender>, redactor: Redactor) -> Self {
        Self {
            appender,
            redactor,
            session: json::quote(session),
            line: Vec::new(),
            written: 0,
            written_unaware: 0,
            has_ended: false,
        }
    }

    /// Once this returns, the event survives the death of this process.
    pub fn write(&mut self, ms: f64, event: &Event) -> Result<(), Error> {
        let known = self.redactor.known();
        self.line.clear();
        format::encode(&self.session, ms, event, &mut self.redactor, &mut self.line);
        if self.redactor.known() > known {
            self.written_unaware = self.written;
        }
        self.written += 1;
        self.has_ended |= matches!(event, Event::End(_));
        self.appender.append(&self.session, &mut self.line, self.has_ended)
    }

    pub fn known_secrets(&self) -> usize {
        self.redactor.known()
    }

    /// A warning that names the lines written before a value in them proved to be a secret.
    pub fn late_secrets(&self) -> Option<String> {
        late::warning(&self.appender, &self.session, self.written_unaware, &self.redactor)
    }
}
