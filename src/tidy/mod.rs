//! Rewrites a cassette by splicing its lines, so that whatever need not change stays byte for byte.

mod stale;
mod unused;

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hasher},
    io::{self, BufRead, BufReader, Write},
    ops::Range,
    path::Path,
    sync::Arc,
};

use anyhow::bail;
use mcpreel_cassettes::{
    Event, Frame, Kind, Redactor, Row, Side, Staging, Store, json, mcp, rescan, text::excerpt,
};
pub(crate) use stale::{remove, stale_in};
pub(crate) use unused::{Report, Unused};

/// How a cassette is to change.
#[derive(Default)]
pub(crate) struct Tidied {
    /// The number of each line that changes, in order, and what takes the place of which of its bytes.
    edits: Vec<(usize, Range<usize>, Vec<u8>)>,
    /// Of the cassette as it was read.
    checksum: DefaultHasher,
    has_calls: bool,
    /// How many lines had a secret.
    pub(crate) redacted: usize,
    pub(crate) torn: usize,
    /// The calls that are gone.
    pub(crate) pruned: Vec<String>,
}

impl Tidied {
    pub(crate) fn of(path: &Path, mut redactor: Redactor, unused: &Unused) -> anyhow::Result<Self> {
        let (mut tidied, mut session) = (Self::default(), Arc::from(""));
        let (mut pruned, mut confirmed) = (HashSet::<usize>::new(), HashSet::new());
        rescan(&Store::open(path)?, &mut redactor, |row| {
            tidied.checksum.write(row.bytes);
            let requests = requests_in(&row);
            if let Some(recordings) = unused.0.get(&row.number)
                && recordings.iter().all(|recording| requests.iter().any(|request| recording.is_of(request)))
            {
                confirmed.insert(row.number);
                // A batch goes only as a whole.
                if requests.len() <= recordings.len() {
                    tidied
                        .pruned
                        .extend(requests.iter().map(|it| format!("line {}: {}", row.number, title(it))));
                    pruned.extend(
                        recordings.iter().flat_map(|recording| &recording.lines).chain([&row.number]),
                    );
                }
            }
            if pruned.contains(&row.number) {
                return tidied.edit(&row, &[]);
            }
            tidied.has_calls |= requests.iter().any(|request| !mcp::is_housekeeping(&request.method()));
            tidied.keep(&row, &mut session);
        })?;
        if let Some(number) = unused.0.keys().find(|number| !confirmed.contains(number)) {
            bail!(
                "cannot prune {}: the report expects another request on line {number}; replay it again for a new report",
                path.display()
            );
        }
        Ok(tidied)
    }

    /// `session` is that of the last line that was kept.
    fn keep(&mut self, row: &Row, session: &mut Arc<str>) {
        self.torn += usize::from(row.is_torn);
        self.redacted += usize::from(row.redacted.is_some());
        let mut bytes = row.to_bytes();
        // A line that names no session belongs to that of the line before it, which may be gone.
        if let Some((line, json)) = row.line.as_ref().zip(row.json)
            && std::mem::replace(session, line.session.clone()) != line.session
            && json.get("session").or(json.get("mcpreel")).is_none()
            && let Some(brace) = bytes.iter().position(|&byte| byte == b'{')
        {
            bytes.splice(brace + 1..brace + 1, [b"\"session\":", &*json::quote(&**session), b","].concat());
        }
        self.edit(row, &bytes);
    }

    /// Keeps only the part of `new` that differs.
    fn edit(&mut self, Row { number, bytes: old, .. }: &Row, new: &[u8]) {
        if *old != new {
            let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
            let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
            let end = ends.take_while(|(old, new)| old == new).count();
            self.edits.push((*number, start..old.len() - end, new[start..new.len() - end].to_vec()));
        }
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.has_calls
    }

    pub(crate) fn write(&self, path: &Path) -> anyhow::Result<()> {
        let old = Store::open(path)?;
        Ok(Staging::rewrite_with(path, move |new| self.copy(BufReader::new(old.bytes()), new))?)
    }

    /// Returns whether `old` is still what was read.
    fn copy(&self, mut old: impl BufRead, new: &mut dyn Write) -> io::Result<bool> {
        let (mut edits, mut checksum) = (self.edits.iter().peekable(), DefaultHasher::new());
        let (mut line, mut number) = (Vec::new(), 0);
        while old.read_until(b'\n', &mut line)? > 0 {
            number += 1;
            checksum.write(&line);
            if let Some((_, span, text)) =
                edits.next_if(|(own, span, _)| *own == number && span.end <= line.len())
            {
                line.splice(span.clone(), text.iter().copied());
            }
            new.write_all(&line)?;
            line.clear();
        }
        Ok(checksum.finish() == self.checksum.finish())
    }
}

fn requests_in(row: &Row) -> Vec<Frame> {
    match row.line.as_ref().map(|line| &line.event) {
        Some(Event::Message(Side::Client, frame)) => {
            frame.messages().filter(|it| it.kind() == Kind::Request).collect()
        }
        _ => Vec::new(),
    }
}

/// Without its arguments, which may hold the very secrets that are being removed.
fn title(request: &Frame) -> String {
    request.tool().map_or(excerpt(&request.method(), 80), |_| request.title())
}
