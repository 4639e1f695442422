//! Converts the recordings of other tools.

mod formats;
mod marks;
mod sessions;

use std::{fmt, fs::File, io::Read, path::Path, sync::Arc};

use crate::{
    Appender, Calls, Commit, End, Error, Event, Frame, Header, Reader, Recorder, Redaction, Redactor, Side,
    Staging, frame::BOM, text::count,
};

/// A file is converted in memory.
const LARGEST: u64 = 1 << 30;

/// What another tool's file holds.
struct Foreign {
    format: &'static str,
    header: Header,
    messages: Vec<Message>,
    /// What was left out, a sentence each.
    warnings: Vec<String>,
}

struct Message {
    /// Since the header's `started`.
    ms: f64,
    side: Side,
    frame: Frame,
}

/// What an import did. It is shown as `3 calls in 1 session from mcp-rec`.
pub struct Imported {
    format: &'static str,
    sessions: usize,
    calls: usize,
    pub commit: Commit,
    pub warnings: Vec<String>,
}

/// Replaces `cassette` with what `file` holds, or fails and leaves it as it was.
pub fn import(file: &Path, cassette: &Path, mut redaction: Redaction) -> Result<Imported, Error> {
    let mut foreign = formats::read(file, &read(file)?)?;
    marks::adopt(&mut foreign.messages, &mut redaction);
    let redactor = foreign.redactor(redaction);
    let Foreign { format, header, messages, mut warnings } = foreign;
    let sessions = sessions::split(header, messages);

    let staging = Staging::beside(cassette);
    staging.check()?;
    let (calls, commit) = write(&sessions, staging.path(), &redactor)
        .and_then(|()| Ok((count_calls(staging.path(), &mut warnings)?, staging.replace()?)))
        .inspect_err(|_| staging.discard())?;
    if commit == Commit::NoCalls {
        return Err(Error::Refused { path: file.to_owned(), why: "holds no call to import".into() });
    }
    warnings.extend(marks::lost_values(cassette)?);
    Ok(Imported { format, sessions: sessions.len(), calls, commit, warnings })
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let failed = |cause| Error::Read { path: path.to_owned(), cause };
    let (file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
    if file.metadata().map_err(failed)?.len() > LARGEST
        || file.take(LARGEST + 1).read_to_end(&mut bytes).map_err(failed)? as u64 > LARGEST
    {
        return Err(Error::Refused { path: path.to_owned(), why: "is too large: the limit is 1 GiB".into() });
    }
    if bytes.starts_with(BOM) {
        bytes.drain(..BOM.len());
    }
    Ok(bytes)
}

impl Foreign {
    /// A redactor that has seen the whole file, and so hides a secret even before what gives it away.
    fn redactor(&self, redaction: Redaction) -> Redactor {
        let mut redactor = Redactor::new(redaction);
        redactor.hide_flags(&mut self.header.command.clone());
        for Message { side, frame, .. } in &self.messages {
            redactor.message_or_text(*side, &frame.compact());
        }
        redactor
    }
}

fn write(sessions: &[(Header, Vec<Message>)], path: &Path, redactor: &Redactor) -> Result<(), Error> {
    let appender = Arc::new(Appender::open(path)?);
    for (header, messages) in sessions {
        let mut recorder = Recorder::new(appender.clone(), redactor.clone());
        recorder.write(0.0, &Event::Start(Box::new(header.clone())))?;
        for Message { ms, side, frame } in messages {
            recorder.write(*ms, &Event::Message(*side, frame.clone()))?;
        }
        recorder.write(messages.last().map_or(0.0, |last| last.ms), &Event::End(End::default()))?;
    }
    Ok(())
}

fn count_calls(path: &Path, warnings: &mut Vec<String>) -> Result<usize, Error> {
    let (mut calls, mut unanswered) = (0, Vec::new());
    for call in Calls::new(Reader::open(path)?) {
        let call = call?;
        if call.is_real() {
            calls += 1;
            unanswered.extend(
                (call.response.is_none() && !call.request.is_listening()).then(|| call.request.title()),
            );
        }
    }
    if let Some(first) = unanswered.first() {
        let calls = count(unanswered.len(), "call");
        warnings.push(format!("the file has no answer to {calls}, starting with {first}"));
    }
    Ok(calls)
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {} from {}", count(self.calls, "call"), count(self.sessions, "session"), self.format)
    }
}
