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

use super::{Error, Reader, Torn, format, read};
use crate::{Event, Frame, Line};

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
        let mut file = read::open(path)?;
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Ok(Self { path: path.to_owned(), content: Content::File(file) });
        }
        // A pipe, as in `replay <(zcat c.jsonl.gz)`, cannot be read twice.
        let mut bytes = Vec::new();
        let read = file.by_ref().take(super::MAX_LINE as u64 + 1).read_to_end(&mut bytes);
        match read.map_err(|cause| Error::Read { path: path.to_owned(), cause })? {
            ..=super::MAX_LINE => Ok(Self::in_memory(path, bytes)),
            _ => Err(Error::Refused {
                path: path.to_owned(),
                why: "is a pipe of over 1 GiB; save it to a file".into(),
            }),
        }
    }

    pub fn in_memory(name: &Path, bytes: impl Into<Bytes>) -> Self {
        Self { path: name.to_owned(), content: Content::Memory(bytes.into()) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn reader(&self) -> Reader<impl Read> {
        Reader::new(&self.path, Cursor { content: &self.content, offset: 0 })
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
            batches.into_iter().for_each(|batch| batch.iter().for_each(&mut each));
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The frame on a line whose span the reader gave.
    pub fn frame(&self, span: Range<u64>) -> Result<Frame, Error> {
        let mut text = vec![0; (span.end - span.start) as usize];
        let read = Cursor { content: &self.content, offset: span.start }.read_exact(&mut text);
        match read.ok().and_then(|()| format::decode(&text.into()).ok()?.event) {
            Some(Event::Message(_, frame)) => Ok(frame),
            _ => Err(Error::Refused {
                path: self.path.clone(),
                why: "was changed while it was being replayed".into(),
            }),
        }
    }
}

struct Cursor<'a> {
    content: &'a Content,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.content {
            Content::Memory(bytes) => bytes.get(self.offset as usize..).unwrap_or_default().read(buffer)?,
            #[cfg(unix)]
            Content::File(file) => std::os::unix::fs::FileExt::read_at(file, buffer, self.offset)?,
            #[cfg(windows)]
            Content::File(file) => std::os::windows::fs::FileExt::seek_read(file, buffer, self.offset)?,
        };
        self.offset += count as u64;
        Ok(count)
    }
}
