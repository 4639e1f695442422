//! The end of a cassette, which several sessions and processes may write to at once.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
};

use super::{Error, MAX_LINE, Reader, Sink};
use crate::audit::{self, Chain};

pub struct Appender {
    sink: Arc<Sink>,
    chain: Option<Arc<Chain>>,
}

impl Appender {
    /// Opens or creates the cassette, and its folder. An audit file, or one that is no cassette, is
    /// left alone.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let sink = Sink::open(path)?;
        if sink.had_content {
            audit::refuse(path, "; add to it with --audit, or record to another file")?;
            Reader::new(path, &sink.file).next().transpose()?;
            sink.attempt(end_torn_line)?;
        }
        Ok(Self { sink: Arc::new(sink), chain: None })
    }

    /// Opens or creates an audit file, whose seals are signed with the private key in the file `key`.
    /// With `sync`, a line is on the disk when its write returns.
    pub fn open_audit(path: &Path, key: Option<&Path>, sync: bool) -> Result<Self, Error> {
        let chain = Chain::open(path, key, sync)?;
        Ok(Self { sink: chain.sink(), chain: Some(chain) })
    }

    pub fn path(&self) -> &Path {
        &self.sink.path
    }

    /// Whether there were sessions before ours.
    pub fn had_content(&self) -> bool {
        self.sink.had_content
    }

    pub(super) fn is_audit(&self) -> bool {
        self.chain.is_some()
    }

    /// Ends `line` and writes it in one call, which the system keeps whole and which outlives this
    /// process from the moment it returns.
    pub(super) fn append(&self, session: &[u8], line: &mut Vec<u8>, is_last: bool) -> Result<(), Error> {
        const ROOM_FOR_CHAIN: usize = 256;
        if line.len() > MAX_LINE - ROOM_FOR_CHAIN {
            return Err(Error::Refused {
                path: self.path().to_owned(),
                why: "cannot hold a line of 1 GiB".into(),
            });
        }
        if let Some(chain) = &self.chain {
            return chain.append(session, line, is_last);
        }
        line.push(b'\n');
        self.sink.write(line)
    }
}

fn end_torn_line(mut file: &File) -> io::Result<()> {
    let mut last = [0];
    let length = file.seek(SeekFrom::End(-1))? + 1;
    file.read_exact(&mut last)?;
    if last == *b"\n" {
        return Ok(());
    }
    // Another recorder's line looks torn while it is being written. An empty write waits for that to end.
    _ = file.write(b"")?;
    if file.metadata()?.len() == length { file.write_all(b"\n") } else { Ok(()) }
}
