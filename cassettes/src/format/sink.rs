//! The open end of a file, plain or chained.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

use same_file::Handle;

use super::{late, store::FileAt};
use crate::{Error, json::Json, lock};

/// Asking the system whether the path still leads to our file costs about as much as a message does.
const CHECK_PATH_EVERY: Duration = Duration::from_millis(1);

/// The extension of a file that may replace a cassette.
pub(crate) const STAGING: &str = "staging";

/// A file that takes no more once a write has failed. That write may have torn a line, and readers
/// accept a torn line only as its session's last.
pub(crate) struct Sink {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    pub(crate) had_content: bool,
    /// Holds on to the file's identity, and to its path in case the working folder changes.
    identity: (Handle, PathBuf),
    seen_at_path: Mutex<Instant>,
    failure: OnceLock<String>,
    /// An offset, and how many lines end before it.
    counted: Mutex<(u64, usize)>,
}

impl Sink {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        Self::open_as(path, path)
    }

    /// Opens the next segment, with the permissions and the group of `before`.
    pub(crate) fn open_like(path: &Path, before: &Self) -> Result<Self, Error> {
        #[cfg(unix)]
        if let Ok(like) = before.file.metadata() {
            use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
            if let Ok(new) = File::options().write(true).create_new(true).mode(like.mode()).open(path) {
                _ = fchown(&new, None, Some(like.gid()));
                _ = new.set_permissions(like.permissions());
            }
        }
        Self::open_as(path, &before.path)
    }

    /// `name` is what messages call it.
    pub(crate) fn open_as(path: &Path, name: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::Write { path: name.to_owned(), cause };
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder).map_err(failed)?;
        }
        let file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        let had_content = file.metadata().map_err(failed)?.len() > 0;
        let identity = (
            file.try_clone().and_then(Handle::from_file).map_err(failed)?,
            std::path::absolute(path).map_err(failed)?,
        );
        Ok(Self {
            path: name.to_owned(),
            file,
            had_content,
            identity,
            seen_at_path: Instant::now().into(),
            failure: OnceLock::new(),
            counted: Mutex::default(),
        })
    }

    pub(crate) fn is_staging(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == STAGING)
    }

    pub(crate) fn is_at_its_path(&self) -> bool {
        let (own, path) = &self.identity;
        let is_there = match Handle::from_path(path) {
            Ok(there) => there == *own,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        if is_there {
            *lock(&self.seen_at_path) = Instant::now();
        }
        is_there
    }

    /// Whether any of its sessions has found it there so lately that no other need ask.
    pub(crate) fn was_just_at_its_path(&self) -> bool {
        lock(&self.seen_at_path).elapsed() < CHECK_PATH_EVERY
    }

    /// Appends the lines that a session has in `old`, from where this file's lines of it end.
    pub(crate) fn take_over(&self, old: &Self, session: &[u8]) -> Result<(), Error> {
        let time = |line: &[u8]| Json::parse(line).map(late::time_of);
        let last = late::lines_of(session, self.reader()).filter_map(|(_, line)| time(&line)).last();
        for (_, mut line) in late::lines_of(session, old.reader()).filter(|(_, line)| time(line) > last) {
            line.push(b'\n');
            self.write(&line)?;
        }
        Ok(())
    }

    /// It counts on from the last offset that was asked about, since each session may ask.
    pub(crate) fn lines_before(&self, offset: u64) -> io::Result<usize> {
        let (last, lines) = *lock(&self.counted);
        let between = FileAt { file: &self.file, offset: last.min(offset) }.take(last.abs_diff(offset));
        let (mut between, mut count) = (BufReader::new(between), 0);
        while let block @ [_, ..] = between.fill_buf()? {
            let length = block.len();
            count += memchr::memchr_iter(b'\n', block).count();
            between.consume(length);
        }
        let lines = if offset < last { lines.saturating_sub(count) } else { lines + count };
        *lock(&self.counted) = (offset, lines);
        Ok(lines)
    }

    fn reader(&self) -> impl Read {
        FileAt { file: &self.file, offset: 0 }
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        self.attempt(|mut file| file.write_all(bytes))
    }

    pub(crate) fn attempt(&self, change: impl FnOnce(&File) -> io::Result<()>) -> Result<(), Error> {
        if let Some(failure) = self.failure.get() {
            return Err(self.failed(io::Error::other(failure.clone())));
        }
        change(&self.file).map_err(|cause| {
            _ = self.failure.set(cause.to_string());
            self.failed(cause)
        })
    }

    pub(crate) fn failed(&self, cause: io::Error) -> Error {
        Error::Write { path: self.path.clone(), cause }
    }
}
