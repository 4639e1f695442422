//! The end of a cassette, which several sessions and processes may write to at once.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::{Error, MAX_LINE, Reader};

pub struct Appender {
    path: PathBuf,
    file: File,
    had_content: bool,
}

impl Appender {
    /// Opens or creates the cassette, and its folder. A file that is no cassette is left alone.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::Write { path: path.to_owned(), cause };
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder).map_err(failed)?;
        }
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(failed)?;
        let had_content = file.metadata().map_err(failed)?.len() > 0;
        if had_content {
            Reader::new(path, &file).next().transpose()?;
            end_torn_line(&mut file).map_err(failed)?;
        }
        Ok(Self { path: path.to_owned(), file, had_content })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether there were sessions before ours.
    pub fn had_content(&self) -> bool {
        self.had_content
    }

    /// Adds a newline to `line` and writes it in one call, which the system keeps whole and which
    /// outlives this process from the moment it returns.
    pub(super) fn append(&self, line: &mut Vec<u8>) -> Result<(), Error> {
        if line.len() > MAX_LINE {
            return Err(Error::Refused {
                path: self.path.clone(),
                why: "cannot hold a line of over 1 GiB".into(),
            });
        }
        line.push(b'\n');
        (&self.file).write_all(line).map_err(|cause| Error::Write { path: self.path.clone(), cause })
    }
}

fn end_torn_line(file: &mut File) -> io::Result<()> {
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    if last == *b"\n" { Ok(()) } else { file.write_all(b"\n") }
}
