//! Redacts a cassette again, by today's rules. `tidy` writes what comes of it, and `check` reports it.

use std::{collections::HashMap, path::Path, sync::Arc};

use crate::{
    Error, Line, Reader, Redactor,
    format::late,
    json::{self, Json},
    placeholder,
};

/// A line of the file.
pub struct Row<'a> {
    /// All of it, with its line break.
    pub bytes: &'a [u8],
    /// Where its JSON is, if it has any.
    pub json: Option<Json<'a>>,
    /// `None` for a kind of event that no reader needs.
    pub line: Option<Line>,
    pub is_torn: bool,
    /// It tells of a secret in another line, and has no use once that is redacted.
    pub is_note: bool,
    /// Its JSON without the secrets, if it has any.
    pub redacted: Option<Vec<u8>>,
}

/// Every line of `content`, which was read from `path`. Afterwards `redactor` knows all that was found.
pub fn rescan<'a>(path: &Path, content: &'a [u8], redactor: &mut Redactor) -> Result<Vec<Row<'a>>, Error> {
    let mut rows = read(path, content)?;
    apply_notes(&mut rows);
    redactor.reserve(content);
    // A value may stand in the clear before the line that shows it to be a secret.
    for json in rows.iter().filter_map(Row::current) {
        redactor.line(json);
    }
    for row in &mut rows {
        let Some(json) = row.current() else { continue };
        let edits = redactor.line(json);
        if !edits.is_empty() {
            row.redacted = Some(json::splice(json.bytes(), edits));
        }
    }
    Ok(rows)
}

fn read<'a>(path: &Path, content: &'a [u8]) -> Result<Vec<Row<'a>>, Error> {
    let row = |bytes| Row { bytes, json: None, line: None, is_torn: false, is_note: false, redacted: None };
    let mut rows: Vec<_> = content.split_inclusive(|&byte| byte == b'\n').map(row).collect();
    let mut reader = Reader::new(path, content);
    for line in reader.by_ref() {
        let line = line?;
        let row = &mut rows[line.number - 1];
        row.json = Json::parse(&content[line.span.start as usize..line.span.end as usize]);
        row.line = Some(line);
    }
    for row in rows.iter_mut().filter(|row| row.line.is_none()) {
        row.json = Json::parse(row.bytes);
        row.is_note = row.json.is_some_and(|json| json.get("late").is_some());
    }
    for torn in reader.torn() {
        rows[torn.line - 1].is_torn = true;
    }
    Ok(rows)
}

fn apply_notes(rows: &mut [Row]) {
    let mut notes = HashMap::<(Arc<str>, u64), Vec<late::Note>>::new();
    for json in rows.iter().filter(|row| row.is_note).filter_map(|row| row.json) {
        let note = json.get("late").and_then(|note| serde_json::from_slice::<late::Note>(note.bytes()).ok());
        if let Some((session, note)) = json.get("session").and_then(Json::as_str).zip(note) {
            notes.entry((session.into(), note.ms.to_bits())).or_default().push(note);
        }
    }
    for row in rows {
        let Some((json, line)) = row.json.zip(row.line.as_ref()) else { continue };
        let mut own = notes.get(&(line.session.clone(), line.ms.to_bits())).into_iter().flatten();
        row.redacted = own.find_map(|note| note.apply(json.bytes())).filter(|new| Json::parse(new).is_some());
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
