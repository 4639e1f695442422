//! The open end of a file, plain or chained.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use crate::Error;

/// A file that takes no more once a write has failed. That write may have torn a line, and readers
/// accept a torn line only as its session's last.
pub(crate) struct Sink {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
    pub(crate) had_content: bool,
    failure: OnceLock<String>,
}

impl Sink {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::Write { path: path.to_owned(), cause };
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder).map_err(failed)?;
        }
        let file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        let had_content = file.metadata().map_err(failed)?.len() > 0;
        Ok(Self { path: path.to_owned(), file, had_content, failure: OnceLock::new() })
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
