//! Keeps a ledger in step with other processes, through a file.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_replay::Ledger;

/// Every process's entries, a line each, in the one order that they all agree on.
pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    read_to: u64,
}

impl Journal {
    pub(crate) fn open(path: &Path) -> anyhow::Result<Self> {
        let file = fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| File::options().read(true).append(true).create(true).open(path))
            .with_context(|| format!("cannot keep state in {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file, read_to: 0 })
    }

    /// Runs `work` on a ledger that is up to date, and that no other process can change meanwhile.
    pub(crate) fn with<T>(
        &mut self,
        ledger: &mut Ledger,
        work: impl FnOnce(&mut Ledger) -> T,
    ) -> anyhow::Result<T> {
        let outcome = self.file.lock().and_then(|()| {
            self.catch_up(ledger)?;
            let outcome = work(ledger);
            self.append(&ledger.take_unshared())?;
            Ok(outcome)
        });
        _ = self.file.unlock();
        outcome.with_context(|| format!("cannot keep state in {}", self.path.display()))
    }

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
