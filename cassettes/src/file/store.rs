//! A cassette that is read once from end to end, and then here and there.

use std::{
    fs::File,
    io::{self, Read, Seek},
    ops::Range,
    path::{Path, PathBuf},
    sync::Mutex,
};

use bytes::Bytes;

use super::{Error, Reader, format, read};
use crate::{Event, Frame};

pub struct Store {
    path: PathBuf,
    content: Content,
}

enum Content {
    /// Kept open, so that replacing the cassette does not disturb a replay under way.
    File(Mutex<File>),
    Memory(Bytes),
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut file = read::open(path)?;
        if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Ok(Self { path: path.to_owned(), content: Content::File(Mutex::new(file)) });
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
            Content::File(file) => {
                let mut file = file.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                file.seek(io::SeekFrom::Start(self.offset))?;
                file.read(buffer)?
            }
        };
        self.offset += count as u64;
        Ok(count)
    }
}
