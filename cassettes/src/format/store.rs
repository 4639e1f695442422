//! A cassette that is read once from end to end, and then here and there.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

use bytes::Bytes;

use super::{Reader, Torn, Unpacked, line, read};
use crate::{Error, Event, Frame, Line};

pub struct Store {
    path: PathBuf,
    content: Content,
}

enum Content {
    /// Kept open, so that replacing the cassette does not disturb a replay under way.
    File(File),
    Memory(Bytes),
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = read::open(path)?;
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) && !super::is_packed(path) {
            return Ok(Self { path: path.to_owned(), content: Content::File(file) });
        }
        // A pipe cannot be read twice, nor gzip from the middle.
        let mut bytes = Vec::new();
        let read =
            Unpacked::new(file).and_then(|it| it.take(super::MAX_LINE as u64 + 1).read_to_end(&mut bytes));
        match read.map_err(|cause| Error::Read { path: path.to_owned(), cause })? {
            ..=super::MAX_LINE => Ok(Self::in_memory(path, bytes)),
            _ => Err(Error::Refused {
                path: path.to_owned(),
                why: "holds over 1 GiB in a pipe or in gzip; save it to a plain file".into(),
            }),
        }
    }

    pub fn in_memory(name: &Path, bytes: impl Into<Bytes>) -> Self {
        Self { path: name.to_owned(), content: Content::Memory(bytes.into()) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> impl Read {
        self.content.starting_at(0)
    }

    pub fn reader(&self) -> Reader<impl Read> {
        Reader::new(&self.path, self.content.starting_at(0))
    }

    /// Shows `each` the lines within the first `length` bytes, and returns the torn ones. Another thread
    /// reads meanwhile, which is about half the work of indexing.
    pub fn read_through(&self, length: u64, mut each: impl FnMut(&Line)) -> Result<Vec<Torn>, Error> {
        const BATCH_BYTES: u64 = 32 * 1024;
        let (sender, batches) = mpsc::sync_channel(2);
        let read = move || {
            let (mut reader, mut batch) = (self.reader(), Vec::<Line>::new());
            while let Some(line) = reader.next().transpose()?.filter(|line| line.span.end <= length) {
                if batch.first().is_some_and(|first| line.span.start - first.span.start > BATCH_BYTES) {
                    let next = Vec::with_capacity(batch.len());
                    _ = sender.send(std::mem::replace(&mut batch, next));
                }
                batch.push(line);
            }
            _ = sender.send(batch);
            Ok(reader.torn().to_vec())
        };
        thread::scope(|scope| {
            let reading = thread::Builder::new().spawn_scoped(scope, read);
            let reading = reading.map_err(|cause| Error::Read { path: self.path.clone(), cause })?;
            for batch in batches {
                for line in &batch {
                    each(line);
                }
            }
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The frame on a line whose span and checksum the reader gave. Fails if other bytes are there now.
    pub fn frame(&self, span: Range<u64>, checksum: u32) -> Result<Frame, Error> {
        let mut text = vec![0; (span.end - span.start) as usize];
        let read = self.content.starting_at(span.start).read_exact(&mut text);
        let is_unchanged = read.is_ok() && read::checksum(&text) == checksum;
        match line::decode(&text.into()).ok().and_then(|line| line.event) {
            Some(Event::Message(_, frame)) if is_unchanged => Ok(frame),
            _ => Err(Error::Refused {
                path: self.path.clone(),
                why: "was changed while it was being replayed; start the replay again".into(),
            }),
        }
    }
}

impl Content {
    fn starting_at(&self, offset: u64) -> Box<dyn Read + Send + '_> {
        match self {
            Self::File(file) => Box::new(FileAt { file, offset }),
            Self::Memory(bytes) => Box::new(bytes.get(offset as usize..).unwrap_or_default()),
        }
    }
}

/// Reads a file from an offset on, whatever position its other readers have.
pub(super) struct FileAt<'a> {
    pub(super) file: &'a File,
    pub(super) offset: u64,
}

impl Read for FileAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
