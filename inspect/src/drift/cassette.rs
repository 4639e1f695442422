//! The index of a cassette's calls. Their messages stay in the file until they are needed.

use std::{
    collections::{HashMap, HashSet},
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use mcpreel_cassettes::{Call, Error, Event, Frame, Kind, Line, Pending, Reader, Side, Store, Torn, mcp};

/// Call [`Self::ensure_unchanged`] before acting on what was found in it.
pub struct Cassette {
    pub path: PathBuf,
    pub(super) store: Store,
    /// Where its last event ends. What a recorder appends later is left out.
    length: u64,
    /// Of both sides, in the order of their requests.
    pub(super) entries: Vec<Entry>,
    pub torn: Vec<Torn>,
    has_changed: AtomicBool,
}

/// A call, without its messages.
pub(super) struct Entry {
    pub(super) session: Arc<str>,
    pub(super) side: Side,
    pub(super) line: usize,
    pub(super) ms: f64,
    subject: Arc<Subject>,
    request: Place,
    /// With the milliseconds until it came.
    response: Option<(Place, f64)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Subject {
    method: String,
    tool: Option<String>,
}

/// Where a message lies in the file.
struct Place {
    span: Range<u64>,
    checksum: u32,
    /// Its place in a batch.
    item: u32,
}

impl Entry {
    pub(super) fn method(&self) -> &str {
        &self.subject.method
    }

    pub(super) fn tool(&self) -> Option<&str> {
        self.subject.tool.as_deref()
    }

    /// `None` if it was never answered.
    pub(super) fn duration(&self) -> Option<f64> {
        self.response.as_ref().map(|(_, duration)| *duration)
    }
}

impl Cassette {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (store, mut index, mut length) = (Store::open(path)?, Index::default(), 0);
        let torn = store.read_through(u64::MAX, |line| {
            length = line.span.end;
            index.add(line);
        })?;
        index.entries.shrink_to_fit();
        Ok(Self {
            path: path.to_owned(),
            store,
            length,
            entries: index.entries,
            torn,
            has_changed: false.into(),
        })
    }

    /// Fails if something could not be read again as it was at first.
    pub fn ensure_unchanged(&self) -> Result<(), Error> {
        if self.has_changed.load(Relaxed) {
            let why = "was changed while it was being read; try again".into();
            return Err(Error::Refused { path: self.path.clone(), why });
        }
        Ok(())
    }

    pub(super) fn read_again<T, E>(&self, outcome: Result<T, E>) -> Option<T> {
        self.has_changed.fetch_or(outcome.is_err(), Relaxed);
        outcome.ok()
    }

    /// Returns all its bytes, and from now on does not depend on the file.
    pub(super) fn detach(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.read_again(self.store.bytes().read_to_end(&mut bytes));
        self.store = Store::in_memory(&self.path, bytes.clone());
        bytes
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = Line> {
        Reader::new(&self.path, self.store.bytes().take(self.length)).map_while(|line| self.read_again(line))
    }

    fn message(&self, place: &Place) -> Frame {
        let frame = self.read_again(self.store.frame(place.span.clone(), place.checksum));
        frame.and_then(|frame| frame.messages().nth(place.item as usize)).unwrap_or_else(|| Frame::new(""))
    }

    pub(super) fn request(&self, entry: &Entry) -> Frame {
        self.message(&entry.request)
    }

    pub(super) fn response(&self, entry: &Entry) -> Option<Frame> {
        entry.response.as_ref().map(|(place, _)| self.message(place))
    }

    pub(super) fn call(&self, entry: &Entry) -> Call {
        let Entry { side, line, ms, .. } = *entry;
        let (request, response) = (self.request(entry), self.response(entry));
        Call { session: entry.session.clone(), side, line, ms, request, response, duration: entry.duration() }
    }

    pub(super) fn client_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.side == Side::Client)
    }

    /// The calls that a program meant to make.
    pub(super) fn real_entries(&self) -> impl Iterator<Item = &Entry> {
        self.client_entries().filter(|entry| !mcp::is_housekeeping(entry.method()))
    }

    pub fn calls_tool(&self, name: &str) -> bool {
        self.client_entries().any(|entry| entry.tool() == Some(name))
    }

    pub fn lists_tools(&self) -> bool {
        self.client_entries().any(|entry| entry.method() == "tools/list" && entry.response.is_some())
    }

    /// The answered calls that told the client of the server's capabilities.
    pub(super) fn openings(&self) -> impl Iterator<Item = (&Entry, Frame)> {
        let is_opening = |entry: &&Entry| matches!(entry.method(), "initialize" | "server/discover");
        self.client_entries().filter(is_opening).filter_map(|entry| Some((entry, self.response(entry)?)))
    }

    /// The first such answer that is no error.
    pub(super) fn opening(&self) -> Option<Frame> {
        self.openings().map(|(_, response)| response).find(|response| response.result().is_some())
    }
}

#[derive(Default)]
struct Index {
    entries: Vec<Entry>,
    subjects: HashSet<Arc<Subject>>,
    /// For each session that goes on, the entries that wait: the client's, then the server's.
    pending: HashMap<Arc<str>, [Pending<usize>; 2]>,
}

impl Index {
    fn add(&mut self, line: &Line) {
        let (side, frame) = match &line.event {
            Event::Message(side, frame) => (*side, frame),
            Event::End(_) => return drop(self.pending.remove(&line.session)),
            _ => return,
        };
        let pending = self.pending.entry(line.session.clone()).or_default();
        for (message, item) in frame.messages().zip(0..) {
            let place = Place { span: line.span.clone(), checksum: line.checksum, item };
            if message.kind() == Kind::Request {
                let subject =
                    Subject { method: message.method().into(), tool: message.tool().map(Into::into) };
                let subject = self.subjects.get(&subject).cloned().unwrap_or_else(|| subject.into());
                self.subjects.insert(subject.clone());
                pending[side as usize].open(&message, self.entries.len());
                let (session, ms) = (line.session.clone(), line.ms);
                self.entries.push(Entry {
                    session,
                    side,
                    line: line.number,
                    ms,
                    subject,
                    request: place,
                    response: None,
                });
            } else if message.kind() == Kind::Response
                && let Some(index) = pending[side.other() as usize].close(&message)
            {
                self.entries[index].response = Some((place, line.ms - self.entries[index].ms));
            }
        }
    }
}
