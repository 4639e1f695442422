//! Rewrites a cassette by splicing its lines, so that whatever need not change stays byte for byte.

mod stale;
mod unused;

use std::{collections::HashSet, fs, path::Path, sync::Arc};

use anyhow::{Context, bail};
use mcpreel_cassettes::{
    Calls, Event, Frame, Kind, Reader, Redactor, Row, Side, Staging, json, mcp, rescan, text::excerpt,
};
pub(crate) use stale::remove;
pub(crate) use unused::{Report, Unused};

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

impl Tidied {
    pub(crate) fn of(path: &Path, mut redactor: Redactor, unused: &Unused) -> anyhow::Result<Self> {
        // The reader refuses what is no cassette before all of it is in memory.
        Reader::open(path)?.next().transpose()?;
        let content = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let rows = rescan(path, &content, &mut redactor)?;
        let mut tidied = Self::default();
        let pruned =
            tidied.prune(&rows, unused).with_context(|| format!("cannot prune {}", path.display()))?;
        let mut session = Arc::<str>::from("");
        for (row, _) in rows.iter().zip(1..).filter(|(_, number)| !pruned.contains(number)) {
            tidied.torn += usize::from(row.is_torn);
            tidied.redacted += usize::from(row.redacted.is_some());
            let mut bytes = row.to_bytes();
            // A line that names no session belongs to that of the line before it, which may be gone.
            if let Some((line, json)) = row.line.as_ref().zip(row.json)
                && std::mem::replace(&mut session, line.session.clone()) != line.session
                && json.get("session").or(json.get("mcpreel")).is_none()
                && let Some(brace) = bytes.iter().position(|&byte| byte == b'{')
            {
                bytes
                    .splice(brace + 1..brace + 1, [b"\"session\":", &*json::quote(&*session), b","].concat());
            }
            tidied.bytes.extend(bytes);
        }
        drop(rows);
        Ok(Self { before: content, ..tidied })
    }

    /// Returns the numbers of the lines that go.
    fn prune(&mut self, rows: &[Row], unused: &Unused) -> anyhow::Result<HashSet<usize>> {
        let mut pruned = HashSet::new();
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
            pruned.extend(recordings.iter().flat_map(|recording| &recording.lines).chain([&number]));
        }
        Ok(pruned)
    }

    pub(crate) fn has_calls(&self) -> bool {
        let mut calls = Calls::new(Reader::new(Path::new(""), &*self.bytes)).flatten();
        calls.any(|call| call.side == Side::Client && !mcp::is_housekeeping(&call.request.method()))
    }

    pub(crate) fn write(&self, path: &Path) -> anyhow::Result<()> {
        Ok(Staging::rewrite(path, &self.before, &self.bytes)?)
    }
}

/// Without its arguments, which may hold the very secrets that are being removed.
fn title(request: &Frame) -> String {
    request.tool().map_or(excerpt(&request.method(), 80), |_| request.title())
}
