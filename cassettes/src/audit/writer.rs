//! One process's place at the end of a trail. Processes take turns through a lock on the current file.
//!
//! A rotation has three steps: write the `closed` line, rename the file, and begin the next. Whoever finds
//! one of them done does the next, so a recorder may be killed between any two.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{
    Policy,
    compose::Composer,
    key,
    link::{self, Hash},
    marks::{self, Begun, Closed, Opening},
    segment::{Segment, Trail, sync_folder},
    upkeep,
};
use crate::{Error, format::Sink};

pub(super) struct Writer {
    pub(super) policy: Policy,
    pub(super) sink: Arc<Sink>,
    /// `SERVER.jsonl.lock`, which is locked in place of the current file on Windows. There a lock keeps readers out.
    lock_file: Option<File>,
    pub(super) composer: Composer,
    /// The trail's absolute path. If that is a symbolic link, its target.
    pub(super) path: PathBuf,
    /// Of the file, as we last saw it.
    length: u64,
    started: Option<Timestamp>,
    /// The file's last line, once that closes it.
    closed: Option<(Closed, Hash)>,
    /// The last line of the file that we left.
    left: Option<(Closed, Hash)>,
    /// A segment has been closed since this was last cleared.
    pub(super) has_rotated: bool,
}

impl Writer {
    /// Reads the key first, so that a bad one leaves no file behind.
    pub(super) fn open(path: &Path, policy: Policy) -> Result<Self, Error> {
        let refused = |why: &str| Err(Error::Refused { path: path.to_owned(), why: why.into() });
        let key = policy.key.as_deref().map(key::load_private).transpose()?;
        if Segment::named(path).is_some() {
            return refused("has the name of a closed segment; record to the trail's own file, SERVER.jsonl");
        } else if path.exists() && !path.is_file() {
            return refused("is not a regular file, which an audit file must be");
        }
        let real = if path.is_symlink() {
            path.canonicalize().or(Ok(path.into()))
        } else {
            std::path::absolute(path)
        };
        let real = real.map_err(|cause| Error::Write { path: path.to_owned(), cause })?;
        if !policy.rotate.is_never() && real.extension().is_none_or(|extension| extension != "jsonl") {
            return refused(
                "cannot be rotated, since its name does not end in .jsonl; give it one that does",
            );
        }
        let sink = Arc::new(Sink::open_as(&real, path)?);
        let open_lock =
            || File::options().read(true).append(true).create(true).open(real.with_added_extension("lock"));
        Ok(Self {
            policy,
            lock_file: cfg!(windows).then(open_lock).transpose().map_err(|cause| sink.failed(cause))?,
            sink,
            composer: Composer { key, segment: 1, ..Composer::default() },
            path: real,
            length: 0,
            started: None,
            closed: None,
            left: None,
            has_rotated: false,
        })
    }

    /// Runs `work` and writes what it composes, in the segment that is current, while no other process can.
    pub(super) fn extend(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.locked().lock().map_err(|cause| self.sink.failed(cause))?;
        let written = self.reach_end().and_then(|()| work(self)).and_then(|()| self.flush());
        match self.locked().unlock() {
            // Wine reports an error though it has unlocked.
            Err(cause) if !cfg!(windows) => Err(self.sink.failed(cause)),
            _ => written,
        }
    }

    fn locked(&self) -> &File {
        self.lock_file.as_ref().unwrap_or(&self.sink.file)
    }

    /// Ends with the lock of a file that takes more lines.
    fn reach_end(&mut self) -> Result<(), Error> {
        let mut may_close = true;
        let file = loop {
            let file = self.sink.file.metadata().map_err(|cause| self.sink.failed(cause))?;
            self.catch_up(file.len())?;
            if !self.composer.has_link {
                self.begin()?;
            }
            if self.closed.is_none() && (!may_close || !self.is_due()) {
                break file;
            }
            if self.closed.is_none() {
                self.check_path()?;
                self.close()?;
                may_close = false;
            }
            self.move_on()?;
        };
        // A file that was only moved keeps its lines, but one line in a removed file is one call unrecorded.
        if may_be_removed(&file) || !self.sink.was_just_at_its_path() { self.check_path() } else { Ok(()) }
    }

    pub(super) fn check_path(&self) -> Result<(), Error> {
        if self.sink.is_at_its_path() {
            return Ok(());
        }
        Err(self.refused(
            "was removed or replaced while it was being recorded to, and a chain cannot move to another file; \
             start the recorder again, keep the file out of git's way, and use --rotate in place of logrotate",
        ))
    }

    fn flush(&mut self) -> Result<(), Error> {
        let written = self.sink.write(&self.composer.out);
        self.length += self.composer.out.len() as u64;
        self.composer.out.clear();
        written
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.policy.rotate.deadline(self.started?)
    }

    pub(super) fn is_due(&self) -> bool {
        self.composer.has_link
            && (self.policy.rotate.is_full(self.length)
                || self.deadline().is_some_and(|deadline| deadline <= (self.policy.clock)()))
    }

    fn close(&mut self) -> Result<(), Error> {
        let (number, now) = (self.composer.segment, (self.policy.clock)());
        if let Some(taken) = Segment::all(&self.path)?.into_iter().find(|it| it.number >= number) {
            return Err(self.refused(&format!(
                "is segment {number}, though {} was closed already: an older copy has taken its place; \
                 move it away, and check the rest with `mcpreel audit verify`",
                taken.path.display()
            )));
        }
        // A day's segment that is closed the next morning still ended at midnight, so readers can skip it.
        let written = self.sink.file.metadata().and_then(|file| file.modified()).ok();
        let written = written.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or(now);
        let ended = self.deadline().filter(|deadline| written < *deadline).unwrap_or(now).min(now);
        self.composer.seal_all();
        self.composer.mark("closed", &Closed { number, ended });
        self.closed = marks::closing(&[b"\n", &*self.composer.out].concat());
        self.flush()
    }

    /// Leaves a closed file for the one at the trail's path, and takes that one's lock.
    fn move_on(&mut self) -> Result<(), Error> {
        let failed = |cause| self.sink.failed(cause);
        if self.sink.is_at_its_path() {
            let started = self.started.unwrap_or_else(self.policy.clock);
            let name = Segment::path_for(&self.path, self.composer.segment, started);
            if name.exists() || name.with_added_extension("gz").exists() {
                return Err(self.refused("is a copy of a closed segment; move it away"));
            }
            fs::rename(&self.path, name).map_err(failed)?;
            self.has_rotated = true;
        }
        if self.policy.sync {
            self.sink.attempt(File::sync_data)?;
        }
        let next = Arc::new(Sink::open_like(&self.path, &self.sink)?);
        if self.lock_file.is_none() {
            self.sink.file.unlock().and_then(|()| next.file.lock()).map_err(failed)?;
        }
        (self.sink, self.length, self.started, self.left) = (next, 0, None, self.closed.take());
        (self.composer.has_link, self.composer.hasher) = (false, Sha256::new());
        Ok(())
    }

    /// Gives a file with no link the first line that it needs, if it follows a closed segment.
    fn begin(&mut self) -> Result<(), Error> {
        let started = (self.policy.clock)();
        self.started = Some(started);
        let last = Segment::all(&self.path)?.pop().map(|segment| segment.number);
        let left = self.left.filter(|(closed, _)| Some(closed.number) >= last);
        let (closed, previous) = match (left, last) {
            (Some(left), _) => left,
            (None, Some(number)) => self.closing_of(number)?,
            (None, None) => return Ok(()),
        };
        self.composer.segment = closed.number.saturating_add(1);
        self.composer.mark(
            "segment",
            &Begun { number: self.composer.segment, started, previous, after: closed.ended },
        );
        self.flush()?;
        if self.policy.sync {
            sync_folder(&self.path).map_err(|cause| self.sink.failed(cause))?;
        }
        Ok(())
    }

    fn closing_of(&self, number: u64) -> Result<(Closed, Hash), Error> {
        let mut closing = None;
        if let Some(last) = Trail::new(&self.path).open_from(number)? {
            self.check_opening(Opening::of(&last.path, &last.file)?)?;
            closing =
                marks::closing_of(&last.file).map_err(|cause| Error::Read { path: last.path, cause })?;
        }
        closing.filter(|(closed, _)| closed.number == number).ok_or_else(|| {
            self.refused(&format!(
                "cannot follow segment {number}, which was cut or changed; \
                 see where with `mcpreel audit verify`, and record to a new folder"
            ))
        })
    }

    /// Removes the segments that are too old, once a line on the disk says so.
    pub(super) fn remove_expired(&mut self) -> Result<(), Error> {
        let Some(retain) = self.policy.retain.filter(|_| self.composer.has_link) else { return Ok(()) };
        let Some(removed) = upkeep::expired(&self.path, retain, (self.policy.clock)())? else {
            return Ok(());
        };
        self.composer.mark("removed", &removed);
        self.flush()?;
        self.sink.attempt(File::sync_data)?;
        sync_folder(&self.path).map_err(|cause| self.sink.failed(cause))?;
        upkeep::remove_through(&self.path, removed.through)
    }

    /// Takes in what others have written since we last looked, torn lines included.
    fn catch_up(&mut self, mut length: u64) -> Result<(), Error> {
        let sink = self.sink.clone();
        let (mut file, failed) = (&sink.file, |cause| sink.failed(cause));
        sink.attempt(|_| Ok(()))?;
        if length == self.length {
            return Ok(());
        } else if length < self.length {
            return Err(self.refused("was cut short while it was being recorded to"));
        } else if !self.composer.has_link {
            let opening = Opening::of(&sink.path, file)?;
            self.check_opening(opening)?;
            if let Opening::Chained { begun, started, .. } = opening {
                self.composer.segment = begun.map_or(1, |begun| begun.number);
                self.started = started.or_else(|| Some((self.policy.clock)()));
            }
        }
        let end = link::bytes_before(file, length, marks::LONGEST).map_err(failed)?;
        self.closed = marks::closing(&end);
        if !end.ends_with(b"\n") {
            sink.write(link::TORN_ENDING)?;
            length += link::TORN_ENDING.len() as u64;
        }
        let linked = end_of_links(file, length).map_err(failed)?.ok_or_else(|| {
            self.refused(
                "ends in a line that is not chained, so it was changed; \
                 see where with `mcpreel audit verify`, and record to a new file",
            )
        })?;
        let start = file.seek(SeekFrom::Start(linked.saturating_sub(link::TAIL as u64))).map_err(failed)?;
        let (mut covered, mut hasher, mut block) = (file.take(length - start), Sha256::new(), [0; 4096]);
        while let count @ 1.. = covered.read(&mut block).map_err(failed)? {
            hasher.update(&block[..count]);
        }
        (self.length, self.composer.has_link, self.composer.hasher) = (length, linked > 0, hasher);
        Ok(())
    }

    /// A trail has one signer or none, from its first line on.
    fn check_opening(&self, opening: Opening) -> Result<(), Error> {
        let why = match opening {
            Opening::Empty => return Ok(()),
            Opening::Chained { signer, .. } if signer == self.composer.signer() => return Ok(()),
            Opening::Plain => {
                "was recorded without --audit, and a chain cannot begin halfway; record to a new file"
            }
            Opening::Chained { signer: None, .. } => {
                "is not signed; leave out --key, or record to a new file"
            }
            Opening::Chained { .. } if self.composer.key.is_none() => {
                "is signed; give its --key, or record to a new file"
            }
            Opening::Chained { .. } => "is signed with another key; give that --key, or record to a new file",
        };
        Err(self.refused(why))
    }

    fn refused(&self, why: &str) -> Error {
        Error::Refused { path: self.sink.path.clone(), why: why.into() }
    }
}

/// Where the last link ends, or 0 if there is none, provided that only torn lines follow.
fn end_of_links(file: &File, mut end: u64) -> io::Result<Option<u64>> {
    while end > 0 && link::hash_before(file, end)?.is_none() {
        if link::bytes_before(file, end, link::TORN_ENDING.len())? != link::TORN_ENDING {
            return Ok(None);
        }
        end -= 1;
        while end > 0 {
            let block = link::bytes_before(file, end, 1 << 16)?;
            let newline = memchr::memrchr(b'\n', &block);
            end -= (block.len() - newline.map_or(0, |at| at + 1)) as u64;
            if newline.is_some() {
                break;
            }
        }
    }
    Ok(Some(end))
}

#[cfg(unix)]
fn may_be_removed(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(file) == 0
}

/// Only Unix tells how many names a file has.
#[cfg(not(unix))]
fn may_be_removed(_: &fs::Metadata) -> bool {
    true
}
