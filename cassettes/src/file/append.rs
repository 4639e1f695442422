//! The end of a cassette, which several sessions and processes may write to at once.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::{Arc, Mutex},
};

use crate::{
    Error, Reader, SecretArgument,
    audit::{self, Chain},
    format::{MAX_LINE, Sink},
    lock,
};

pub struct Appender {
    /// The file that was at the path when a session last looked.
    sink: Mutex<Arc<Sink>>,
    had_content: bool,
    chain: Option<Arc<Chain>>,
    told: Mutex<BTreeSet<SecretArgument>>,
}

impl Appender {
    /// Opens or creates the cassette, and its folder. An audit file, or one that is no cassette, is
    /// left alone.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self::new(open_plain(path)?, None))
    }

    /// Opens or creates an audit file, whose seals are signed with the private key in the file `key`.
    pub fn open_audit(path: &Path, key: Option<&Path>, sync: bool) -> Result<Self, Error> {
        let chain = Chain::open(path, key, sync)?;
        Ok(Self::new(chain.sink(), Some(chain)))
    }

    fn new(sink: Arc<Sink>, chain: Option<Arc<Chain>>) -> Self {
        Self { had_content: sink.had_content, sink: Mutex::new(sink), chain, told: Mutex::default() }
    }

    /// Whether there were sessions before ours.
    pub fn had_content(&self) -> bool {
        self.had_content
    }

    /// Whether a message must not be forwarded before [`Self::sync`] has returned.
    pub fn wants_sync(&self) -> bool {
        self.chain.as_ref().is_some_and(|chain| chain.wants_sync())
    }

    /// Blocks until all lines so far are on the disk. Others can append meanwhile.
    pub fn sync(&self) -> Result<(), Error> {
        self.chain.as_ref().map_or(Ok(()), |chain| chain.sync())
    }

    pub(super) fn is_audit(&self) -> bool {
        self.chain.is_some()
    }

    pub(super) fn sink(&self) -> Arc<Sink> {
        lock(&self.sink).clone()
    }

    /// The file that is at the path now.
    pub(super) fn reopen(&self) -> Result<Arc<Sink>, Error> {
        let mut sink = lock(&self.sink);
        if self.is_audit() {
            let why = "was removed or replaced while it was being recorded to, and a chain cannot move to another file; \
                       start the recorder again, and keep the file out of git's way";
            return Err(Error::Refused { path: sink.path.clone(), why: why.into() });
        }
        if !sink.is_at_its_path() {
            *sink = open_plain(&sink.path)?;
        }
        Ok(sink.clone())
    }

    /// A sentence for each of these that no other session has had.
    pub(super) fn not_yet_told(&self, arguments: BTreeSet<SecretArgument>) -> Vec<String> {
        let mut told = lock(&self.told);
        let new: Vec<_> = arguments.difference(&told).map(ToString::to_string).collect();
        told.extend(arguments);
        new
    }

    /// Ends `line` and writes it in one call, which the system keeps whole and which outlives this
    /// process from the moment it returns.
    pub(super) fn append(
        &self,
        sink: &Sink,
        session: &[u8],
        line: &mut Vec<u8>,
        is_last: bool,
    ) -> Result<(), Error> {
        const ROOM_FOR_CHAIN: usize = 256;
        if line.len() > MAX_LINE - ROOM_FOR_CHAIN {
            return Err(Error::Refused {
                path: sink.path.clone(),
                why: "cannot hold a line of 1 GiB".into(),
            });
        }
        if let Some(chain) = &self.chain {
            return chain.append(session, line, is_last);
        }
        line.push(b'\n');
        sink.write(line)
    }
}

fn open_plain(path: &Path) -> Result<Arc<Sink>, Error> {
    let sink = Sink::open(path)?;
    if sink.had_content {
        audit::refuse(path, "; add to it with --audit, or record to another file")?;
        Reader::new(path, &sink.file).next().transpose()?;
        sink.attempt(end_torn_line)?;
    }
    // The lock shows that its recorder lives. On Windows, being open shows that.
    if cfg!(unix) && sink.is_staging() {
        _ = sink.file.try_lock_shared();
    }
    Ok(Arc::new(sink))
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
