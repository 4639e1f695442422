//! The ledger, kept in step with other processes through a file if there is one.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::Context;
use mcpreel_replay::Ledger;

use crate::lock;

pub struct State {
    inner: Mutex<(Ledger, Option<Journal>)>,
}

/// Every process's entries, a line each, in the one order that they all agree on.
struct Journal {
    path: PathBuf,
    file: File,
    read_to: u64,
}

impl State {
    pub fn private(ledger: Ledger) -> Self {
        Self { inner: Mutex::new((ledger, None)) }
    }

    /// Shares the ledger with every process that names this file.
    pub fn shared(mut ledger: Ledger, path: &Path) -> anyhow::Result<Self> {
        let open = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            File::options().read(true).append(true).create(true).open(path)
        };
        let file = open().with_context(|| format!("cannot keep state in {}", path.display()))?;
        ledger.share();
        Ok(Self { inner: Mutex::new((ledger, Some(Journal { path: path.to_owned(), file, read_to: 0 }))) })
    }

    pub(crate) fn is_shared(&self) -> bool {
        lock(&self.inner).1.is_some()
    }

    /// Runs `work` on a ledger that is up to date, and that no other thread or process can change.
    pub fn with<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> anyhow::Result<T> {
        let (ledger, journal) = &mut *lock(&self.inner);
        let Some(journal) = journal else { return Ok(work(ledger)) };
        let outcome = journal.file.lock().and_then(|()| {
            journal.catch_up(ledger)?;
            let outcome = work(ledger);
            journal.append(&ledger.take_unshared())?;
            Ok(outcome)
        });
        _ = journal.file.unlock();
        outcome.with_context(|| format!("cannot keep state in {}", journal.path.display()))
    }
}

impl Journal {
    fn catch_up(&mut self, ledger: &mut Ledger) -> io::Result<()> {
        let mut news = Vec::new();
        self.file.seek(SeekFrom::Start(self.read_to))?;
        self.file.read_to_end(&mut news)?;
        for line in news.split_inclusive(|&byte| byte == b'\n') {
            if !line.ends_with(b"\n") {
                // Its writer was killed, and so never acted on it.
                return self.file.set_len(self.read_to);
            }
            let entry = serde_json::from_slice(line)
                .map_err(|_| io::Error::other("it is damaged; delete its folder"))?;
            ledger.apply(entry);
            self.read_to += line.len() as u64;
        }
        Ok(())
    }

    fn append(&mut self, entries: &[u8]) -> io::Result<()> {
        self.read_to += entries.len() as u64;
        self.file.write_all(entries)
    }
}
