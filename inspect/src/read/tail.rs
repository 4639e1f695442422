//! A file that may still be growing.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use mcpreel_cassettes::json::Json;

/// Holds back a last line that is still being written, and goes on when more has come.
pub(super) struct Tail {
    file: BufReader<File>,
    line: Vec<u8>,
    /// How much of `line` has been handed out, once it is whole.
    given: Option<usize>,
}

impl Tail {
    pub(super) fn new(file: File) -> Self {
        Self { file: BufReader::new(file), line: Vec::new(), given: None }
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        /// Past this, the reader should see the line, and refuse it.
        const MOST_HELD: usize = 1 << 30;
        if self.given == Some(self.line.len()) {
            self.line.clear();
            self.given = None;
        }
        if self.given.is_none() {
            let count = self.file.by_ref().take(MOST_HELD as u64).read_until(b'\n', &mut self.line)?;
            // A person may leave the last line without its newline.
            let is_whole = |line: &[u8]| line.ends_with(b"\n") || Json::parse_embedded(line).is_some();
            if count == 0 || !(is_whole(&self.line) || self.line.len() >= MOST_HELD) {
                return Ok(0);
            }
        }
        let given = self.given.get_or_insert(0);
        let count = (&self.line[*given..]).read(buffer)?;
        *given += count;
        Ok(count)
    }
}

/// Tells a file that has grown from one that was replaced.
#[derive(Default)]
pub(super) struct Likeness {
    length: u64,
    /// These hold the first session's random id.
    first_bytes: Vec<u8>,
}

impl Likeness {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let (file, mut first_bytes) = (File::open(path)?, Vec::new());
        let length = file.metadata()?.len();
        file.take(1024).read_to_end(&mut first_bytes)?;
        Ok(Self { length, first_bytes })
    }

    pub(super) fn continues(&self, earlier: &Self) -> bool {
        self.length >= earlier.length && self.first_bytes.starts_with(&earlier.first_bytes)
    }
}
