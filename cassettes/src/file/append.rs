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
    audit::{self, Chain, Policy},
    format::Sink,
    lock,
};

pub struct Appender {
    end: End,
    told: Mutex<BTreeSet<SecretArgument>>,
}

enum End {
    /// The file that was at the path when a session last looked.
    Plain(Mutex<Arc<Sink>>),
    Chained(Arc<Chain>),
}

impl Appender {
    /// Opens or creates the cassette, and its folder. An audit file, or one that is no cassette, is
    /// left alone.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let sink = open_plain(path)?;
        Ok(Self { end: End::Plain(sink.into()), told: Mutex::default() })
    }

    /// Opens or creates an audit trail.
    pub fn open_audit(path: &Path, policy: Policy) -> Result<Self, Error> {
        let chain = Chain::open(path, policy)?;
        Ok(Self { end: End::Chained(chain), told: Mutex::default() })
    }

    /// Whether a message must not be forwarded before [`Self::sync`] has returned.
    pub fn wants_sync(&self) -> bool {
        self.chain().is_some_and(Chain::wants_sync)
    }

    /// Blocks until all lines so far are on the disk. Others can append meanwhile.
    pub fn sync(&self) -> Result<(), Error> {
        self.chain().map_or(Ok(()), Chain::sync)
    }

    /// Waits for the work that follows a rotation, and returns what the user should hear of it.
    pub fn finish(&self) -> Vec<String> {
        let Some(chain) = self.chain() else { return Vec::new() };
        chain.finish();
        chain.take_warnings()
    }

    pub fn is_audit(&self) -> bool {
        self.chain().is_some()
    }

    pub(super) fn chain(&self) -> Option<&Chain> {
        if let End::Chained(chain) = &self.end { Some(chain) } else { None }
    }

    /// The file that was last written to.
    pub(super) fn sink(&self) -> Arc<Sink> {
        match &self.end {
            End::Plain(sink) => lock(sink).clone(),
            End::Chained(chain) => chain.sink(),
        }
    }

    /// The file that is at the path now. A chain looks after its own.
    pub(super) fn reopen(&self) -> Result<Arc<Sink>, Error> {
        if let End::Plain(sink) = &self.end {
            let mut sink = lock(sink);
            if !sink.is_at_its_path() {
                *sink = open_plain(&sink.path)?;
            }
        }
        Ok(self.sink())
    }

    /// A sentence for each of these that no other session has had.
    pub(super) fn not_yet_told(&self, arguments: BTreeSet<SecretArgument>) -> Vec<String> {
        let mut told = lock(&self.told);
        let new: Vec<_> = arguments.difference(&told).map(ToString::to_string).collect();
        told.extend(arguments);
        new
    }
}

impl Drop for Appender {
    fn drop(&mut self) {
        self.finish();
    }
}

fn open_plain(path: &Path) -> Result<Arc<Sink>, Error> {
    audit::refuse(path, "; add to it with --audit, or record to another file")?;
    let sink = Sink::open(path)?;
    if sink.had_content {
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
