//! Replaces a cassette only once the new recording has proved good.

use std::{
    fmt,
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{Error, summary::Summary};
use crate::{audit, text};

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
        Self { path: target.with_added_extension(format!("{tag}.staging")), target }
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
        let new = self.summary()?;
        let kept = if self.target.exists() && Summary::of(&self.target).is_ok_and(|old| old == new) {
            Commit::Unchanged
        } else if !new.has_answer {
            Commit::NoCalls
        } else {
            return self.replace();
        };
        self.discard();
        Ok(kept)
    }

    /// Gives a cassette that was read as `before` the content `after`, or fails and leaves it as it is.
    pub fn rewrite(target: &Path, before: &[u8], after: &[u8]) -> Result<(), Error> {
        let staging = Self::beside(target);
        let refused = |why: &str| Err(Error::Refused { path: target.to_owned(), why: why.into() });
        let rewrite = || {
            fs::write(&staging.path, after)
                .map_err(|cause| Error::Write { path: staging.path.clone(), cause })?;
            if !fs::read(target).is_ok_and(|now| now == before) {
                return refused(
                    "was changed meanwhile, so it is left as it is; stop what records to it, and try again",
                );
            }
            match staging.replace()? {
                Commit::NoCalls => refused("holds no call, so it is left as it is; delete it"),
                _ => Ok(()),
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
        // A damaged cassette is one reason to record again, and has no calls to miss.
        let dropped = Summary::of(&self.target).unwrap_or_default().dropped_by(&new);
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
        fs::rename(&self.path, &self.target).map_err(failed)?;
        Ok(Commit::Replaced { dropped })
    }

    fn summary(&self) -> Result<Summary, Error> {
        if self.path.exists() { Summary::of(&self.path) } else { Ok(Summary::default()) }
    }

    pub fn discard(&self) {
        _ = fs::remove_file(&self.path);
    }

    /// Tells the user what became of a recording that failed.
    pub fn abandoned(&self) -> String {
        let (target, path) = (self.target.display(), self.path.display());
        let fate = if self.target.exists() { "is unchanged" } else { "was not written" };
        if self.path.exists() {
            format!("{target} {fate}; what was recorded is in {path}")
        } else {
            format!("{target} {fate}")
        }
    }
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
