//! Redacts a cassette again, by today's rules. `tidy` writes what comes of it, and `check` reports it.

use std::{
    collections::{HashMap, HashSet},
    io::{BufRead, BufReader, Read},
    sync::Arc,
};

use crate::{
    Error, Line, Reader, Redactor, Store,
    format::late,
    json::{self, Json},
    placeholder,
};

/// A line of the file.
pub struct Row<'a> {
    /// Counted from 1.
    pub number: usize,
    /// All of it, with its line break.
    pub bytes: &'a [u8],
    /// Where its JSON is, if it has any.
    pub json: Option<Json<'a>>,
    /// `None` for a kind of event that no reader needs.
    pub line: Option<Line>,
    pub is_torn: bool,
    /// It tells of a secret in another line, and has no use once that is redacted.
    is_note: bool,
    /// Its JSON without the secrets, if it has any.
    pub redacted: Option<Vec<u8>>,
}

/// Shows `each` every line in turn, and holds no more than one. Afterwards `redactor` knows all that was found.
pub fn rescan(store: &Store, redactor: &mut Redactor, mut each: impl FnMut(Row)) -> Result<(), Error> {
    let mut file = Rows { store, length: u64::MAX, notes: HashMap::new(), torn: HashSet::new() };
    file.survey(redactor)?;
    // A value may stand in the clear before the line that shows it to be a secret.
    let (known, mut has_secrets) = (redactor.known(), false);
    file.torn =
        file.read(|row| has_secrets |= row.current().is_some_and(|json| !redactor.line(json).is_empty()))?;
    has_secrets |= redactor.known() > known;
    file.read(|mut row| {
        if let Some(json) = row.current().filter(|_| has_secrets) {
            let edits = redactor.line(json);
            if !edits.is_empty() {
                row.redacted = Some(json::splice(json.bytes(), edits));
            }
        }
        each(row);
    })?;
    Ok(())
}

struct Rows<'a> {
    store: &'a Store,
    /// What a recorder appends meanwhile is left out.
    length: u64,
    /// By the session and the time of the line that they are about.
    notes: HashMap<(Arc<str>, u64), Vec<late::Note>>,
    torn: HashSet<usize>,
}

impl Rows<'_> {
    /// Finds the length, the notes, and the names that placeholders have already.
    fn survey(&mut self, redactor: &mut Redactor) -> Result<(), Error> {
        // The reader refuses what is no cassette before all of it has been read.
        self.store.reader().next().transpose()?;
        redactor.expect_placeholders();
        let (mut source, mut bytes, mut length) = (BufReader::new(self.store.bytes()), Vec::new(), 0);
        let may_be_note = memchr::memmem::Finder::new(b"\"late\"");
        while self.read_line(&mut source, &mut bytes)? {
            length += bytes.len() as u64;
            redactor.reserve(&bytes);
            let Some(json) = may_be_note.find(&bytes).and_then(|_| Json::parse(&bytes)) else { continue };
            let note =
                json.get("late").and_then(|note| serde_json::from_slice::<late::Note>(note.bytes()).ok());
            if let Some((session, note)) = json.get("session").and_then(Json::as_str).zip(note) {
                self.notes.entry((session.into(), note.ms.to_bits())).or_default().push(note);
            }
        }
        self.length = length;
        Ok(())
    }

    /// Shows `each` the rows with the notes carried out, and returns the numbers of the torn ones.
    fn read(&self, mut each: impl FnMut(Row)) -> Result<HashSet<usize>, Error> {
        let mut reader = Reader::new(self.store.path(), self.store.bytes().take(self.length));
        let (mut source, mut bytes) = (BufReader::new(self.store.bytes().take(self.length)), Vec::new());
        let (mut next, mut number, mut offset) = (reader.next().transpose()?, 0, 0);
        while self.read_line(&mut source, &mut bytes)? {
            number += 1;
            let line = next.take_if(|line| line.number == number);
            let within = |at: u64| at.saturating_sub(offset) as usize;
            let text =
                line.as_ref().and_then(|line| bytes.get(within(line.span.start)..within(line.span.end)));
            let json = Json::parse(text.unwrap_or(&bytes));
            let redacted = json.zip(line.as_ref()).and_then(|(json, line)| {
                let mut notes = self.notes.get(&(line.session.clone(), line.ms.to_bits()))?.iter();
                notes.find_map(|note| note.apply(json.bytes())).filter(|new| Json::parse(new).is_some())
            });
            let is_note = line.is_none() && json.is_some_and(|json| json.get("late").is_some());
            if line.is_some() {
                next = reader.next().transpose()?;
            }
            each(Row {
                number,
                bytes: &bytes,
                json,
                line,
                is_torn: self.torn.contains(&number),
                is_note,
                redacted,
            });
            offset += bytes.len() as u64;
        }
        Ok(reader.torn().iter().map(|torn| torn.line).collect())
    }

    fn read_line(&self, source: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool, Error> {
        line.clear();
        let count = source.read_until(b'\n', line);
        Ok(count.map_err(|cause| Error::Read { path: self.store.path().to_owned(), cause })? > 0)
    }
}

impl Row<'_> {
    fn current(&self) -> Option<Json<'_>> {
        self.redacted.as_deref().map(Json).or(self.json)
    }

    /// The names of the placeholders that redaction has added.
    pub fn secrets(&self) -> Vec<String> {
        let count = |text: &[u8]| {
            let encoded = placeholder::in_base64(text);
            let mut counts = HashMap::<String, usize>::new();
            for found in
                [text].into_iter().chain(encoded.iter().map(|it| &*it.content)).flat_map(placeholder::all)
            {
                *counts.entry(found.name).or_default() += 1;
            }
            counts
        };
        let (before, after) = (count(self.bytes), count(self.redacted.as_deref().unwrap_or_default()));
        let mut added: Vec<_> = after
            .into_iter()
            .filter(|(name, count)| Some(count) > before.get(name))
            .map(|(name, _)| name)
            .collect();
        added.sort();
        added
    }

    /// The whole line as it should be stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self.json {
            _ if self.is_note => Vec::new(),
            None if self.is_torn => Vec::new(),
            None => self.bytes.to_vec(),
            Some(json) => {
                let span = json.span_in(self.bytes);
                let before = if self.is_torn { &[] } else { &self.bytes[..span.start] };
                [before, self.redacted.as_deref().unwrap_or(json.bytes()), &self.bytes[span.end..]].concat()
            }
        }
    }
}
