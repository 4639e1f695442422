//! Rewrites a cassette by splicing its lines, so that whatever need not change stays byte for byte.

mod unused;

use std::{borrow::Cow, fs, ops::Range, path::Path, sync::Arc};

use anyhow::{Context, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use mcpreel_cassettes::{
    Calls, Event, Frame, Kind, Line, Reader, Redactor, Side, Staging,
    json::{self, Json},
    mcp,
    text::excerpt,
};
pub(crate) use unused::Unused;

/// A cassette's next content, and how it differs.
#[derive(Default)]
pub(crate) struct Tidied {
    bytes: Vec<u8>,
    before: Vec<u8>,
    /// How many lines had a secret.
    pub(crate) redacted: usize,
    pub(crate) torn: usize,
    /// The calls that are gone.
    pub(crate) pruned: Vec<String>,
}

/// A line of the file.
struct Row<'a> {
    /// All of it, with its line break.
    bytes: &'a [u8],
    /// Where its JSON is, if it has any.
    json: Option<Json<'a>>,
    /// `None` for a kind of event that this version does not know.
    line: Option<Line>,
    is_torn: bool,
    is_pruned: bool,
}

impl Tidied {
    pub(crate) fn of(path: &Path, mut redactor: Redactor, unused: &Unused) -> anyhow::Result<Self> {
        // The reader refuses what is no cassette before all of it is in memory.
        Reader::open(path)?.next().transpose()?;
        let content = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut rows = rows(path, &content)?;
        let mut tidied = Self::default();
        tidied.prune(&mut rows, unused).with_context(|| format!("cannot prune {}", path.display()))?;
        redactor.reserve(&content);
        // A value may stand in the clear before the line that shows it to be a secret.
        rows.iter().for_each(|row| _ = row.redactions(&mut redactor));
        let mut session = Arc::<str>::from("");
        for row in &rows {
            tidied.torn += usize::from(row.is_torn);
            let Some(json) = row.json.filter(|_| !row.is_pruned) else {
                tidied.bytes.extend(if row.is_pruned || row.is_torn { &[] } else { row.bytes });
                continue;
            };
            let mut edits = row.redactions(&mut redactor);
            tidied.redacted += usize::from(!edits.is_empty());
            let start = json.span_in(row.bytes).start;
            if row.is_torn {
                edits.push((0..start, Vec::new()));
            }
            // A line that names no session belongs to that of the line before it, which may be gone.
            if let Some(line) = &row.line
                && std::mem::replace(&mut session, line.session.clone()) != line.session
                && json.get("session").or(json.get("mcpreel")).is_none()
            {
                edits
                    .push((start + 1..start + 1, [b"\"session\":", &*json::quote(&*session), b","].concat()));
            }
            tidied.bytes.extend(json::splice(row.bytes, edits));
        }
        drop(rows);
        Ok(Self { before: content, ..tidied })
    }

    fn prune(&mut self, rows: &mut [Row], unused: &Unused) -> anyhow::Result<()> {
        for (&number, recordings) in &unused.0 {
            let line = rows.get(number.wrapping_sub(1)).and_then(|row| row.line.as_ref());
            let requests: Vec<_> = match line.map(|line| &line.event) {
                Some(Event::Message(Side::Client, frame)) => {
                    frame.messages().filter(|message| message.kind() == Kind::Request).collect()
                }
                _ => Vec::new(),
            };
            if !recordings.iter().all(|recording| requests.iter().any(|request| recording.is_of(request))) {
                bail!(
                    "the report expects another request on line {number}; replay it again for a new report"
                );
            }
            // A batch goes only as a whole.
            if requests.len() > recordings.len() {
                continue;
            }
            self.pruned.extend(requests.iter().map(|request| format!("line {number}: {}", title(request))));
            for number in recordings.iter().flat_map(|recording| &recording.lines).chain([&number]) {
                rows.get_mut(number.wrapping_sub(1)).into_iter().for_each(|row| row.is_pruned = true);
            }
        }
        Ok(())
    }

    pub(crate) fn has_calls(&self) -> bool {
        let mut calls = Calls::new(Reader::new(Path::new(""), &*self.bytes)).flatten();
        calls.any(|call| call.side == Side::Client && !mcp::is_housekeeping(&call.request.method()))
    }

    pub(crate) fn write(&self, path: &Path) -> anyhow::Result<()> {
        Ok(Staging::rewrite(path, &self.before, &self.bytes)?)
    }
}

fn rows<'a>(path: &Path, content: &'a [u8]) -> anyhow::Result<Vec<Row<'a>>> {
    let row = |bytes| Row { bytes, json: Json::parse(bytes), line: None, is_torn: false, is_pruned: false };
    let mut rows: Vec<_> = content.split_inclusive(|&byte| byte == b'\n').map(row).collect();
    let mut reader = Reader::new(path, content);
    for line in reader.by_ref() {
        let line = line?;
        let row = &mut rows[line.number - 1];
        row.json = Json::parse(&content[line.span.start as usize..line.span.end as usize]);
        row.line = Some(line);
    }
    reader.torn().iter().for_each(|torn| rows[torn.line - 1].is_torn = true);
    Ok(rows)
}

impl Row<'_> {
    fn redactions(&self, redactor: &mut Redactor) -> Vec<(Range<usize>, Vec<u8>)> {
        let event = self.line.as_ref().map(|line| &line.event);
        let side = match event {
            Some(Event::Message(side, _)) => *side,
            Some(Event::Start(_)) => Side::Client,
            _ => Side::Server,
        };
        let members = self.json.into_iter().flat_map(Json::members);
        let edits = members.filter_map(|(key, value)| {
            let redacted = match (&*key.plain(), event) {
                (b"mcpreel" | b"session" | b"ms" | b"exchange", _) => return None,
                (b"client" | b"server", _) => redactor.message(side, value),
                (b"client_base64" | b"server_base64", Some(Event::Message(_, frame))) => {
                    Cow::Owned(redact_base64(redactor, side, frame)?)
                }
                (b"command", Some(Event::Start(header))) => {
                    let mut command = header.command.clone();
                    redactor.hide_flags(&mut command);
                    let hidden =
                        (command != header.command).then(|| serde_json::to_vec(&command).ok()).flatten();
                    let value = hidden.as_deref().and_then(Json::parse).unwrap_or(value);
                    Cow::Owned(redactor.json(side, value).into_owned())
                }
                _ => redactor.json(side, value),
            };
            (*redacted != *value.bytes()).then(|| (value.span_in(self.bytes), redacted.into_owned()))
        });
        edits.collect()
    }
}

fn redact_base64(redactor: &mut Redactor, side: Side, frame: &Frame) -> Option<Vec<u8>> {
    let bytes = frame.body();
    let redacted = redactor.message_or_text(side, &bytes);
    (*redacted != *bytes).then(|| json::quote(BASE64_STANDARD.encode(&redacted)))
}

/// Without its arguments, which may hold the very secrets that are being removed.
fn title(request: &Frame) -> String {
    request.tool().map_or(excerpt(&request.method(), 80), |_| request.title())
}
