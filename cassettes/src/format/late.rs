//! Values that were written before anything showed them to be secrets.
//!
//! Only the recorder knows such a value, and it only appends. So it leaves a note of what must change in
//! each line, which `tidy` carries out.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Redactor,
    json::{self, Json},
    text::hex,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    /// The time of the line that it is about.
    pub(crate) ms: f64,
    /// Where each value starts and ends in that line, and what takes its place.
    edits: Vec<(usize, usize, String)>,
    /// The start of the SHA-256 of the edited line, so that no other line is ever edited.
    check: String,
}

impl Note {
    /// The line without its secrets, if this note is about that very line.
    pub(crate) fn apply(&self, line: &[u8]) -> Option<Vec<u8>> {
        let edits =
            self.edits.iter().map(|(start, end, text)| line.get(*start..*end).map(|_| (*start..*end, text)));
        Some(json::splice(line, edits.collect::<Option<_>>()?))
            .filter(|edited| check(edited) == self.check && edited != line)
    }
}

fn check(line: &[u8]) -> String {
    hex(&Sha256::digest(line)[..8])
}

/// A note for each of a session's first `count` lines in which `redactor` now finds a secret, with the
/// line's number, counted from byte `start`. The session starts there or later.
pub(crate) fn notes(
    path: &Path,
    session: &[u8],
    start: u64,
    count: usize,
    redactor: &mut Redactor,
) -> io::Result<Vec<(usize, Note)>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    let mut notes = Vec::new();
    for (index, line) in lines_of(session, &file).take(count) {
        let Some(json) = Json::parse(&line) else { continue };
        let edits = redactor.line(json);
        if !edits.is_empty() {
            let check = check(&json::splice(json.bytes(), edits.clone()));
            let edits = edits
                .into_iter()
                .map(|(span, text)| (span.start, span.end, String::from_utf8_lossy(&text).into()));
            notes.push((index + 1, Note { ms: time_of(json), edits: edits.collect(), check }));
        }
    }
    Ok(notes)
}

pub(crate) fn time_of(line: Json) -> f64 {
    line.get("ms").and_then(Json::as_number).unwrap_or(0.0)
}

/// The events that a recorder wrote for one session, each with the index of its line.
pub(crate) fn lines_of(session: &[u8], file: impl Read) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let mark = [b"\"session\":", session].concat();
    let seal = [b"{", &*mark, b",\"seal\":"].concat();
    BufReader::new(file).split(b'\n').map_while(Result::ok).enumerate().filter(move |(_, line)| {
        memchr::memmem::find(&line[..line.len().min(mark.len() + 16)], &mark).is_some()
            && !line.starts_with(&seal)
    })
}

/// Whether a file has a note in it.
pub(crate) fn is_noted(path: &Path) -> bool {
    let has_note =
        |line: Vec<u8>| memchr::memmem::find(&line[..line.len().min(64)], b",\"late\":{").is_some();
    File::open(path).is_ok_and(|file| BufReader::new(file).split(b'\n').map_while(Result::ok).any(has_note))
}
