//! Where each call and event is in its cassette, without what it says.

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    sync::Arc,
};

use mcpreel_cassettes::{Error, Event, Frame, Kind, Reader, Side, Unpacked, audit::Trail};

use super::{Entry, Place, Session, Source, Status, What, entry::Order};

/// A call with its outcome, or any other entry.
#[derive(Clone)]
pub struct Row {
    pub session: Arc<Session>,
    pub place: Place,
    pub ms: f64,
    pub is_call: bool,
    /// `None` while a call waits.
    pub status: Option<Status>,
    pub duration: Option<f64>,
    pub faulted: bool,
    pub(super) response: Option<Place>,
}

/// What a row's lines say.
pub enum Content {
    Call { side: Side, request: Frame, response: Option<Frame> },
    Other(Event),
}

/// A source, a segment and a line.
type LineKey = (usize, u64, usize);

#[derive(Default)]
pub struct Index {
    sources: Vec<(PathBuf, Trail)>,
    /// The files that were last fetched from, by source and segment. Compressed ones are unpacked copies.
    files: VecDeque<((usize, u64), File)>,
    rows: Vec<Row>,
    /// The rows of unanswered calls, by source and place.
    waiting: HashMap<(usize, Order), usize>,
    /// The latest row for the hash of all that a fault says of its call.
    named: HashMap<u64, usize>,
    hasher: RandomState,
    /// The last batches that were fetched, since each holds many rows.
    batches: VecDeque<(LineKey, Side, Vec<Frame>)>,
}

impl Index {
    /// Give it the sources of a merge, in the same order.
    pub fn add(&mut self, source: &Source) -> Result<(), Error> {
        if source.path.exists() && !source.path.is_file() {
            let why = "cannot be read twice; save it to a file first".into();
            return Err(Error::Refused { path: source.path.clone(), why });
        }
        self.sources.push((source.path.clone(), Trail::new(&source.path)));
        Ok(())
    }

    /// Returns the numbers of the rows that the entry added or changed.
    pub fn take(&mut self, entry: Entry) -> impl Iterator<Item = usize> + use<> {
        let Entry { session, place, ms, what } = entry;
        let key = |place: &Place| (session.source, place.order());
        let name = |id: &str, title: &str| self.hasher.hash_one((session.source, &session.id, id, title));
        let (number, mut changed) = (self.rows.len(), None);
        match &what {
            What::Outcome(call, status, response) => {
                changed = self.waiting.remove(&key(&call.place));
                if let Some(row) = changed.map(|number| &mut self.rows[number]) {
                    row.status = Some(*status);
                    row.duration = response.as_ref().map(|_| call.until(ms));
                    row.response = response.as_ref().map(|_| place);
                }
                return changed.into_iter().chain(None);
            }
            What::Request(call, _) => {
                self.waiting.insert(key(&place), number);
                if call.side == Side::Client {
                    self.named.insert(name(&call.id, &call.title), number);
                }
            }
            What::Fault(note) => {
                changed = self.named.get(&name(&note.id.to_string(), &note.call)).copied();
                changed.inspect(|&number| self.rows[number].faulted = true);
            }
            _ => {}
        }
        let is_call = matches!(what, What::Request(..));
        let (status, duration, response) = (None, None, None);
        self.rows.push(Row { session, place, ms, is_call, status, duration, faulted: false, response });
        changed.into_iter().chain(Some(number))
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The numbers of all rows, by the time at which each began.
    pub fn in_time_order(&self) -> Vec<usize> {
        let mut numbers: Vec<_> = (0..self.rows.len()).collect();
        numbers.sort_by_key(|&number| self.rows[number].session.micros(self.rows[number].ms));
        numbers
    }

    /// Reads a row's lines again.
    pub fn fetch(&mut self, number: usize) -> Result<(Row, Content), Error> {
        let row = self.rows[number].clone();
        let source = row.session.source;
        let response = row.response.as_ref().map(|place| self.event(source, place)).transpose()?;
        let content = match (self.event(source, &row.place)?, response) {
            (event, _) if !row.is_call => Content::Other(event),
            (Event::Message(side, request), None) => Content::Call { side, request, response: None },
            (Event::Message(side, request), Some(Event::Message(_, response))) => {
                Content::Call { side, request, response: Some(response) }
            }
            _ => return Err(self.changed(source)),
        };
        Ok((row, content))
    }

    fn event(&mut self, source: usize, place: &Place) -> Result<Event, Error> {
        const BATCHES_KEPT: usize = 4;
        let key = (source, place.segment, place.line);
        if let Some((_, side, messages)) = self.batches.iter().find(|(own, ..)| *own == key) {
            let message = messages.get(place.item).ok_or_else(|| self.changed(source))?;
            return Ok(Event::Message(*side, message.clone()));
        }
        self.open(source, place.segment)?;
        let (path, mut file) = (&self.sources[source].0, &self.files[0].1);
        file.seek(SeekFrom::Start(place.span.start))
            .map_err(|cause| Error::Read { path: path.clone(), cause })?;
        let line =
            Reader::new(path, file.take(place.span.end - place.span.start)).next().and_then(Result::ok);
        match line.filter(|line| line.checksum == place.checksum).ok_or_else(|| self.changed(source))?.event {
            Event::Message(side, batch) if batch.kind() == Kind::Batch => {
                self.batches.truncate(BATCHES_KEPT - 1);
                self.batches.push_front((key, side, batch.messages().collect()));
                self.event(source, place)
            }
            event => Ok(event),
        }
    }

    /// Puts that segment first among the files.
    fn open(&mut self, source: usize, segment: u64) -> Result<(), Error> {
        const FILES_KEPT: usize = 128;
        const KEPT_OF_ONE_SOURCE: usize = 3;
        let known = self.files.iter().position(|(own, _)| *own == (source, segment));
        if let Some(known) = known.and_then(|at| self.files.remove(at)) {
            self.files.push_front(known);
            return Ok(());
        }
        let opened = self.sources[source].1.open_from(segment)?.filter(|opened| opened.number == segment);
        let opened = opened.ok_or_else(|| Error::Refused {
            path: self.sources[source].0.clone(),
            why: format!("lost its segment {segment} while it was being read, as under --retain; try again"),
        })?;
        let file = seekable(opened.file).map_err(|cause| Error::Read { path: opened.path, cause })?;
        self.files.push_front(((source, segment), file));
        let mut own = 0;
        self.files.retain(|((other, _), _)| {
            own += usize::from(*other == source);
            *other != source || own <= KEPT_OF_ONE_SOURCE
        });
        self.files.truncate(FILES_KEPT);
        Ok(())
    }

    fn changed(&self, source: usize) -> Error {
        Error::Refused {
            path: self.sources[source].0.clone(),
            why: "was changed while it was being read".into(),
        }
    }
}

/// The file itself, or if it is compressed, a copy of its content that has no name and goes when it is closed.
fn seekable(file: File) -> io::Result<File> {
    let mut content = Unpacked::new(&file)?;
    if !content.is_packed() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    match io::copy(&mut content, &mut copy) {
        // The rows before the damage have been read, and can be again.
        Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(error),
        _ => Ok(copy),
    }
}
