//! Replaces a cassette only once the new recording has proved good.

use std::{
    fmt,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::{Appender, Recorder, rescan, summary::Summary};
use crate::{
    Calls, End, Error, Event, Reader, Redaction, Redactor, Store, audit,
    format::{STAGING, late},
    text,
};

/// A file beside a cassette, which collects what may replace it.
#[derive(Clone, Debug)]
pub struct Staging {
    target: PathBuf,
    path: PathBuf,
}

/// What became of a staged recording. It is shown as a sentence that lacks only its subject, the cassette.
#[derive(Debug, PartialEq, Eq)]
pub enum Commit {
    /// The new recording is in place. These calls of the old one are not in it.
    Replaced { dropped: Vec<String> },
    /// Only times and ids differed, so the old file stays byte for byte.
    Unchanged,
    /// No real call in it was answered, so the old file stays.
    NoCalls,
}

impl Staging {
    /// A staging file with a name of its own. Nothing is created until something appends to it.
    pub fn beside(target: &Path) -> Self {
        Self::tagged(target, &text::random_id::<4>())
    }

    /// The staging file of every process that knows `tag`.
    pub fn tagged(target: &Path, tag: &str) -> Self {
        // A link keeps pointing at the cassette.
        let target =
            target.is_symlink().then(|| target.canonicalize().ok()).flatten().unwrap_or(target.to_owned());
        Self { path: target.with_file_name(format!("{}.{tag}.{STAGING}", stem(&target))), target }
    }

    /// The newest recording for this cassette whose recorder was killed while all was going well: every
    /// call in it was answered. Some clients end each server so.
    pub fn left_by_kill(target: &Path) -> Option<Self> {
        let target = Self::beside(target).target;
        let (folder, stem) = (std::path::absolute(&target).ok()?.parent()?.to_owned(), stem(&target));
        let own = folder.read_dir().ok()?.flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let tag =
                name.strip_prefix(&stem)?.strip_prefix('.')?.strip_suffix(STAGING)?.strip_suffix('.')?;
            Some((entry.metadata().ok()?.modified().ok()?, Self::tagged(&target, tag)))
        });
        own.filter(|(_, it)| !is_in_use(&it.path) && it.is_whole_but_for_its_end())
            .max_by_key(|(time, _)| *time)
            .map(|(_, it)| it)
    }

    fn is_whole_but_for_its_end(&self) -> bool {
        let (Ok(mut lines), Ok(mut calls)) =
            (Reader::open(&self.path), Reader::open(&self.path).map(Calls::new))
        else {
            return false;
        };
        lines.all(|line| line.is_ok_and(|line| !matches!(line.event, Event::End(_) | Event::Fault(_))))
            && calls.all(|call| call.is_ok_and(|call| call.response.is_some() || call.request.is_listening()))
            && self.summary().is_ok_and(|summary| summary.has_answer)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Refuses a cassette that must never be replaced. Ask before recording anything.
    pub fn check(&self) -> Result<(), Error> {
        audit::refuse(
            &self.target,
            ", which is never rewritten; add to it with --audit, or write to another file",
        )
    }

    /// Puts a recording that ended cleanly in the cassette's place, if it is worth it.
    pub fn commit(&self) -> Result<Commit, Error> {
        self.check()?;
        hide_late_secrets(&self.path)?;
        if self.only_adds_to_cassette() {
            return self.put_in_place().map(|()| Commit::Replaced { dropped: Vec::new() });
        }
        let new = self.summary()?;
        let old = Summary::of(&self.target).ok();
        // A session ends cleanly even if its server exits with 0 during a call, or closes the stream of its answer.
        if let Some(call) = old.as_ref().filter(|_| new.has_answer).and_then(|old| old.cut_off_in(&new)) {
            let why = format!("has an answer to {call}, and this time none came");
            return Err(Error::Refused { path: self.target.clone(), why });
        }
        let kept = if old.is_some_and(|old| old == new) {
            Commit::Unchanged
        } else if !self.target.exists() && new.has_opening && !new.has_calls() {
            // A client that only shakes hands needs that to be replayed too.
            return self.put_in_place().map(|()| Commit::Replaced { dropped: Vec::new() });
        } else if !new.has_answer {
            Commit::NoCalls
        } else {
            return self.replace();
        };
        self.discard();
        Ok(kept)
    }

    /// Whether it is the cassette's very bytes and then an answered call, as each process under `--state` leaves it.
    /// No call is dropped then, so the two need not be compared call by call.
    fn only_adds_to_cassette(&self) -> bool {
        let adds = || {
            let (mut old, mut new) = (BufReader::new(File::open(&self.target)?), File::open(&self.path)?);
            let mut same = Vec::new();
            while let block @ [_, ..] = old.fill_buf()? {
                same.resize(block.len(), 0);
                new.read_exact(&mut same)?;
                if same != block {
                    return Ok(false);
                }
                old.consume(same.len());
            }
            io::Result::Ok(same.ends_with(b"\n") && Summary::has_answer_in(Reader::new(&self.path, new)))
        };
        adds().unwrap_or(false)
    }

    /// Whether it differs from the cassette only in ids and times, also in those that the server made up.
    pub fn is_like_cassette(&self) -> bool {
        let [new, old] = [&self.path, &self.target].map(|path| Summary::without_made_up(path).ok());
        new.is_some() && new == old
    }

    /// Like [`Self::commit`], whatever it holds. A recording without a session gets an empty one.
    pub fn commit_as_it_is(&self) -> Result<Commit, Error> {
        hide_late_secrets(&self.path)?;
        if !self.path.metadata().is_ok_and(|file| file.len() > 0) {
            let mut recorder =
                Recorder::new(Appender::open(&self.path)?.into(), Redactor::new(Redaction::default()));
            recorder.write(0.0, &Event::Start(Box::default()))?;
            recorder.write(0.0, &Event::End(End::default()))?;
        }
        self.put_in_place_of_calls(&self.summary()?)
    }

    /// Gives a cassette that was read as `before` the content `after`, or fails and leaves it as it is.
    pub fn rewrite(target: &Path, before: &[u8], after: &[u8]) -> Result<(), Error> {
        Self::rewrite_with(target, |new| {
            new.write_all(after).map(|()| fs::read(target).is_ok_and(|now| now == before))
        })
    }

    /// The same, where `write` makes the content, and then says whether the cassette is still as it was read.
    pub fn rewrite_with(
        target: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<bool>,
    ) -> Result<(), Error> {
        let staging = Self::beside(target);
        let refused = |why: &str| Err(Error::Refused { path: target.to_owned(), why: why.into() });
        let write = || {
            let mut new = BufWriter::new(File::create(&staging.path)?);
            let is_unchanged = write(&mut new)?;
            new.flush().map(|()| is_unchanged)
        };
        let rewrite = || {
            if !write().map_err(|cause| Error::Write { path: staging.path.clone(), cause })? {
                return refused(
                    "was changed meanwhile, so it is left as it is; stop what records to it, and try again",
                );
            }
            staging.check()?;
            if crate::is_packed(target) {
                return refused("is compressed, so it is left as it is; unpack it with gunzip first");
            }
            let mut has_calls = false;
            for call in Calls::new(Reader::open(&staging.path)?) {
                has_calls |= call?.is_real();
            }
            if has_calls {
                staging.put_in_place()
            } else {
                refused("holds no call, so it is left as it is; delete it")
            }
        };
        rewrite().inspect_err(|_| staging.discard())
    }

    /// Like [`Self::commit`], even if the calls are the same.
    pub(crate) fn replace(&self) -> Result<Commit, Error> {
        self.check()?;
        let new = self.summary()?;
        if !new.has_calls() {
            self.discard();
            return Ok(Commit::NoCalls);
        }
        self.put_in_place_of_calls(&new)
    }

    fn put_in_place_of_calls(&self, new: &Summary) -> Result<Commit, Error> {
        // A damaged cassette is one reason to record again, and has no calls to miss.
        let dropped = Summary::of(&self.target).unwrap_or_default().dropped_by(new);
        self.put_in_place().map(|()| Commit::Replaced { dropped })
    }

    fn put_in_place(&self) -> Result<(), Error> {
        let failed = |cause| Error::Write { path: self.target.clone(), cause };
        if let Ok(metadata) = fs::metadata(&self.target) {
            // Only root may, as in a container that records into a user's checkout.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, chown};
                _ = chown(&self.path, Some(metadata.uid()), Some(metadata.gid()));
            }
            fs::set_permissions(&self.path, metadata.permissions()).map_err(failed)?;
        }
        File::options().append(true).open(&self.path).and_then(|file| file.sync_all()).map_err(failed)?;
        fs::rename(&self.path, &self.target).map_err(failed)
    }

    fn summary(&self) -> Result<Summary, Error> {
        if self.path.exists() { Summary::of(&self.path) } else { Ok(Summary::default()) }
    }

    pub fn discard(&self) {
        _ = fs::remove_file(&self.path);
    }

    /// Leaves a recording that failed where it is, and returns what to tell the user.
    pub fn abandon(&self) -> String {
        _ = hide_late_secrets(&self.path);
        let (target, path) = (self.target.display(), self.path.display());
        let fate = if self.target.exists() { "is unchanged" } else { "was not written" };
        if self.path.exists() {
            format!("{target} {fate}; what was recorded is in {path}")
        } else {
            format!("{target} {fate}")
        }
    }
}

/// Carries out the notes that a recorder left in a staging file, as `tidy` would.
pub fn hide_late_secrets(path: &Path) -> Result<(), Error> {
    if !late::is_noted(path) {
        return Ok(());
    }
    let mut only_notes = Redactor::new(Redaction { off: true, ..Redaction::default() });
    let mut cleaned = Vec::new();
    rescan(&Store::open(path)?, &mut only_notes, |row| cleaned.extend(row.to_bytes()))?;
    fs::write(path, cleaned).map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// As much of a cassette's name as leaves room for a tag, in the 255 bytes that file systems allow.
fn stem(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    if name.len() <= 200 {
        return name.into();
    }
    format!("{}-{}", &name[..name.floor_char_boundary(180)], text::hex(&Sha256::digest(&*name)[..8]))
}

fn is_in_use(path: &Path) -> bool {
    let mut options = File::options();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0);
    !options.read(true).open(path).is_ok_and(|file| file.try_lock().is_ok())
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 20;
        match self {
            Self::Unchanged => f.write_str("is unchanged: only times and ids differed"),
            Self::NoCalls => {
                f.write_str("was left as it was: the new recording holds no call that was answered")
            }
            Self::Replaced { dropped } if dropped.is_empty() => f.write_str("was written"),
            Self::Replaced { dropped } => {
                write!(f, "was replaced, which dropped {}:", text::count(dropped.len(), "call"))?;
                dropped.iter().take(MOST_SHOWN).try_for_each(|call| write!(f, "\n  {call}"))?;
                match dropped.len().saturating_sub(MOST_SHOWN) {
                    0 => Ok(()),
                    more => write!(f, "\n  and {more} more"),
                }
            }
        }
    }
}
