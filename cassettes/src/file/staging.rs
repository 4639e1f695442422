//! Replaces a cassette only once the new recording has proved good.

use std::{
    collections::HashMap,
    fmt,
    fs::{self, File},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::{Error, Reader};
use crate::{Calls, Event, Kind, Side, audit, json::Json, mcp, text};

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

    /// Like [`Self::commit`], even if the calls are the same: for a rewrite of the cassette itself.
    pub fn replace(&self) -> Result<Commit, Error> {
        self.check()?;
        let new = self.summary()?;
        if new.calls.is_empty() {
            self.discard();
            return Ok(Commit::NoCalls);
        }
        // A damaged cassette is one reason to record again, and has no calls to miss.
        let old = Summary::of(&self.target).unwrap_or_default();
        let mut dropped: Vec<_> =
            old.calls.into_iter().filter(|(key, _)| !new.calls.contains_key(key)).collect();
        dropped.sort_by_key(|(_, answers)| answers.line);
        let failed = |cause| Error::Write { path: self.target.clone(), cause };
        if let Ok(metadata) = fs::metadata(&self.target) {
            fs::set_permissions(&self.path, metadata.permissions()).map_err(failed)?;
        }
        File::options().append(true).open(&self.path).and_then(|file| file.sync_all()).map_err(failed)?;
        fs::rename(&self.path, &self.target).map_err(failed)?;
        Ok(Commit::Replaced { dropped: dropped.into_iter().map(|(_, answers)| answers.title).collect() })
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

/// What a cassette says, without its times, its ids and the order of independent calls.
#[derive(Default)]
struct Summary {
    /// The real calls of the client, by key.
    calls: HashMap<[u8; 32], Answers>,
    /// Everything else that either side said, sorted.
    rest: Vec<[u8; 32]>,
    /// The server answered a real call. An HTTP error page is no answer.
    has_answer: bool,
}

struct Answers {
    title: String,
    line: usize,
    outcomes: Vec<Option<[u8; 32]>>,
}

impl Summary {
    fn of(path: &Path) -> Result<Self, Error> {
        let digest = |bytes: &[u8]| <[u8; 32]>::from(Sha256::digest(bytes));
        let mut summary = Self::default();
        for call in Calls::new(Reader::open(path)?) {
            let call = call?;
            let is_answered = call
                .response
                .as_ref()
                .is_some_and(|it| it.http.as_ref().is_none_or(|http| http.body.is_none()));
            let (key, outcome) =
                (digest(&call.request.key()), call.response.map(|answer| digest(&answer.outcome())));
            if call.side == Side::Client && !mcp::is_housekeeping(&call.request.method()) {
                let answers = summary.calls.entry(key).or_insert_with(|| {
                    let arguments =
                        call.request.param("arguments").map(|json| text::excerpt(&json.to_string(), 80));
                    let title =
                        [Some(call.request.title()), arguments].into_iter().flatten().collect::<Vec<_>>();
                    Answers { title: title.join(" "), line: call.line, outcomes: Vec::new() }
                });
                answers.outcomes.push(outcome);
                summary.has_answer |= is_answered;
            } else if call.request.method() != "ping" {
                summary.rest.push(digest(&[key, outcome.unwrap_or_default()].concat()));
            }
        }
        for line in Reader::open(path)? {
            if let Event::Message(Side::Server, frame) = line?.event
                && frame.kind() == Kind::Notification
            {
                let without_id =
                    frame.progress_of().or(frame.cancels()).map(|id| frame.replace(id, Json::NULL));
                summary.rest.push(digest(&without_id.unwrap_or(frame).key()));
            }
        }
        summary.rest.sort_unstable();
        Ok(summary)
    }
}

impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        let agrees =
            |(key, own): (_, &Answers)| other.calls.get(key).is_some_and(|its| its.outcomes == own.outcomes);
        self.rest == other.rest && self.calls.len() == other.calls.len() && self.calls.iter().all(agrees)
    }
}
