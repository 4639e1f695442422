//! Writes one session.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Appender,
    carry::{Carry, NewLine},
};
use crate::{
    Error, Event, Frame, Redactor, SecretArgument, Side, Var,
    format::{MAX_LINE, Sink, late, line},
    json, text,
};

/// Give it [`Event::Start`] first and [`Event::End`] last, and tell the user what [`Self::take_warnings`] has.
pub struct Recorder {
    appender: Arc<Appender>,
    /// The file that has this session's lines, and where they start at the earliest.
    sink: Arc<Sink>,
    start: u64,
    redactor: Redactor,
    /// As a JSON string.
    session: Vec<u8>,
    line: Vec<u8>,
    written: usize,
    /// How many lines had been written when the newest secret was learnt.
    written_unaware: usize,
    /// In an audit file the end is followed by a closing seal, and so is any straggler after it.
    has_ended: bool,
    carry: Carry,
    secret_arguments: BTreeSet<SecretArgument>,
    warnings: Vec<String>,
}

impl Recorder {
    pub fn new(appender: Arc<Appender>, redactor: Redactor) -> Self {
        Self::for_session(&text::random_id::<5>(), appender, redactor)
    }

    /// A recorder that writes a known session again.
    pub fn for_session(session: &str, appender: Arc<Appender>, redactor: Redactor) -> Self {
        let sink = appender.sink();
        Self {
            start: sink.file.metadata().map_or(0, |file| file.len()),
            sink,
            appender,
            redactor,
            session: json::quote(session),
            line: Vec::new(),
            written: 0,
            written_unaware: 0,
            has_ended: false,
            carry: Carry::default(),
            secret_arguments: BTreeSet::new(),
            warnings: Vec::new(),
        }
    }

    /// Once this returns, the event survives the death of this process.
    pub fn write(&mut self, ms: f64, event: &Event) -> Result<(), Error> {
        let is_end = matches!(event, Event::End(_));
        if is_end || self.written == 0 || !self.sink.was_just_at_its_path() {
            self.follow_path()?;
        }
        if is_end {
            self.note_late_secrets(ms)?;
            self.warnings.extend(self.appender.not_yet_told(std::mem::take(&mut self.secret_arguments)));
        }
        let known = self.redactor.known();
        self.line.clear();
        line::encode(&self.session, ms, event, &mut self.redactor, &mut self.line);
        if self.redactor.known() > known {
            self.written_unaware = self.written;
        }
        if matches!(event, Event::Message(Side::Client, _)) && self.redactor.has_placeholders() {
            self.note_secret_arguments();
        }
        self.written += 1;
        self.has_ended |= is_end;
        self.append(ms, event)
    }

    fn append(&mut self, ms: f64, event: &Event) -> Result<(), Error> {
        const ROOM_FOR_CHAIN: usize = 256;
        if self.line.len() > MAX_LINE - ROOM_FOR_CHAIN {
            return Err(Error::Refused {
                path: self.sink.path.clone(),
                why: "cannot hold a line of 1 GiB".into(),
            });
        }
        let Some(chain) = self.appender.chain() else { return self.append_plain() };
        let new = NewLine { session: &self.session, ms, event, line: &self.line, is_last: self.has_ended };
        chain.append(self.has_ended, |composer| self.carry.compose(composer, new))?;
        self.warnings.extend(chain.take_warnings());
        Ok(())
    }

    /// Ends the line and writes it in one call, which the system keeps whole and which outlives this
    /// process from the moment it returns.
    fn append_plain(&mut self) -> Result<(), Error> {
        self.line.push(b'\n');
        self.sink.write(&self.line)
    }

    pub fn add_var(&mut self, var: &Var) {
        self.redactor.add_var(var);
    }

    pub fn known_secrets(&self) -> usize {
        self.redactor.known()
    }

    /// What the user should hear and has not yet, a sentence each.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// If the file has been removed or replaced, as git does, moves this session to the one at its path.
    fn follow_path(&mut self) -> Result<(), Error> {
        if self.appender.is_audit() {
            let current = self.appender.sink();
            if !Arc::ptr_eq(&current, &self.sink) {
                (self.sink, self.start) = (current, 0);
            }
            return Ok(());
        } else if self.sink.is_at_its_path() {
            return Ok(());
        }
        let new = self.appender.reopen()?;
        new.take_over(&self.sink, &self.session)?;
        (self.sink, self.start) = (new, 0);
        if self.written > 0 {
            let path = self.sink.path.display();
            self.warnings.push(format!(
                "{path} was removed or replaced; this session goes on, whole, in the new file"
            ));
        }
        Ok(())
    }

    fn note_secret_arguments(&mut self) {
        const MOST: usize = 20;
        if self.secret_arguments.len() < MOST && SecretArgument::may_be_in(&self.line) {
            let stored =
                json::Json(&self.line).get("client").map(|message| Frame::new(message.bytes().to_vec()));
            let requests = stored.iter().flat_map(Frame::messages);
            let found = requests.flat_map(|request| SecretArgument::all_in(&request));
            self.secret_arguments.extend(found.filter(|it| !self.redactor.is_asked_for(&it.keep)));
        }
    }

    fn note_late_secrets(&mut self, ms: f64) -> Result<(), Error> {
        let path = self.sink.path.clone();
        if self.written_unaware == 0 || !path.is_file() {
            return Ok(());
        }
        let mut redactor = self.redactor.clone();
        redactor.expect_placeholders();
        let notes = late::notes(&path, &self.session, self.start, self.written_unaware, &mut redactor)
            .map_err(|cause| Error::Read { path: path.clone(), cause })?;
        let name = path.to_string_lossy();
        let remedy = if self.appender.is_audit() {
            "an audit file is never rewritten, so treat that secret as exposed".into()
        } else {
            for (_, note) in &notes {
                self.line.clear();
                line::begin_line(&self.session, ms, &mut self.line);
                line::push_field(&mut self.line, b"late", &json::to_json(note));
                self.line.push(b'}');
                self.append_plain()?;
            }
            format!("remove it with `mcpreel tidy {}{}`", text::shell_word(&name), self.redactor.keep_flags())
        };
        // A staging file is cleaned before it takes a cassette's place.
        if !notes.is_empty() && !self.sink.is_staging() {
            let earlier = self
                .sink
                .lines_before(self.start)
                .map_err(|cause| Error::Read { path: path.clone(), cause })?;
            let numbers: Vec<_> = notes.iter().map(|(number, _)| (earlier + number).to_string()).collect();
            let plural = if numbers.len() == 1 { "" } else { "s" };
            let numbers = text::excerpt(&numbers.join(", "), 200);
            self.warnings.push(format!(
                "{name}, line{plural} {numbers}: a value there proved to be a secret only later; {remedy}"
            ));
        }
        Ok(())
    }
}
