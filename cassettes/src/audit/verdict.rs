//! What checking an audit file found.

use std::{fmt, path::PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{
    Begun, Removed,
    link::{Hash, Hex},
};
use crate::text::excerpt;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    /// The first thing that is wrong. The rest describes the lines before it.
    pub problem: Option<Problem>,
    pub lines: usize,
    pub sessions: usize,
    pub seals: usize,
    /// The last hash, unless the chain is broken.
    pub head: Option<Hash>,
    /// The public key that the file names.
    pub signer: Option<Hex<32>>,
    pub kept_heads: Vec<KeptHead>,
    pub unclosed: Vec<Unclosed>,
    pub torn_lines: Vec<usize>,
    /// Its number, as its first line has it.
    pub segment: u64,
    #[serde(skip)]
    pub begun: Option<Begun>,
    /// It ends in a `closed` line.
    pub closed: bool,
    pub sealed: Option<Sealed>,
    /// Its last `removed` line.
    pub removed: Option<Removed>,
}

/// The last seal, which covers all before it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sealed {
    pub line: usize,
    /// Of the latest event before it.
    pub time: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    NotChained,
    BrokenChain,
    BadSeal,
    WrongKey,
    UnsealedTail,
    MissingSegment,
    SwappedSegment,
    CutSegment,
}

/// A head from an earlier check, and the line that has it.
#[derive(Clone, Debug, Serialize)]
pub struct KeptHead {
    pub head: Hash,
    pub line: usize,
}

/// A session with no closing seal.
#[derive(Clone, Debug, Serialize)]
pub struct Unclosed {
    pub session: String,
    /// The last segment that it has lines in. The line numbers are those there.
    pub segment: u64,
    pub first_line: usize,
    pub last_line: usize,
    /// The first of its lines that none of its own seals vouches for.
    pub unsealed_from: Option<usize>,
    /// The time of its last event.
    pub time: Option<Timestamp>,
}

impl Unclosed {
    /// Whether it has lines that a running recorder would have sealed by now.
    pub fn is_overdue(&self) -> bool {
        let is_old = |time| Timestamp::now().duration_since(time) > SignedDuration::from_mins(1);
        self.unsealed_from.is_some() && self.time.is_none_or(is_old)
    }
}

impl Verdict {
    /// What a reader should know, though it does not break the chain. `is_open` is whether the file may
    /// still be being written.
    pub fn notes(&self, is_open: bool) -> impl Iterator<Item = String> {
        let is_notable = move |session: &&Unclosed| !is_open || session.is_overdue();
        let unclosed = self.unclosed.iter().filter(is_notable).map(move |session| {
            let Unclosed { session, segment, first_line, last_line, unsealed_from, .. } = session;
            let place = if *segment == self.segment { String::new() } else { format!("segment {segment}, ") };
            let unsealed =
                unsealed_from.map(|line| format!("; no seal of its own vouches for it from line {line} on"));
            format!(
                "session {} ({place}lines {first_line} to {last_line}) {}{}",
                excerpt(session, 40),
                if is_open { "is not closed" } else { "was never closed" },
                unsealed.unwrap_or_default()
            )
        });
        let torn = self.torn_lines.iter();
        unclosed.chain(torn.map(|line| {
            format!("line {line} is torn, as a killed recorder leaves it; no seal vouches for it")
        }))
    }
}

/// What checking some or all segments of a trail found. A file that was never rotated is a trail of one.
#[derive(Clone, Debug)]
pub struct TrailVerdict {
    pub path: PathBuf,
    pub files: Vec<FileVerdict>,
    /// Whether all of it was asked for.
    pub is_whole: bool,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug)]
pub struct FileVerdict {
    pub path: PathBuf,
    pub number: u64,
    pub(super) bytes: u64,
    pub verdict: Verdict,
}

/// What is wrong with a series, and with no one file of it.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub kind: ProblemKind,
    pub segment: u64,
    pub message: String,
}

impl Gap {
    pub(super) fn missing(first: u64, last: u64, more: &str) -> Self {
        let which = if first == last {
            format!("segment {first} is")
        } else {
            format!("segments {first} to {last} are")
        };
        Self {
            kind: ProblemKind::MissingSegment,
            segment: first,
            message: format!("{which} missing, {more}"),
        }
    }

    pub(super) fn swapped(segment: u64, what: &str) -> Self {
        Self { kind: ProblemKind::SwappedSegment, segment, message: format!("segment {segment} {what}") }
    }
}

impl TrailVerdict {
    pub fn is_rotated(&self) -> bool {
        self.files.iter().any(|file| file.number > 1 || file.verdict.closed || file.path != self.path)
    }

    /// The `removed` line that reaches furthest.
    pub fn removed(&self) -> Option<Removed> {
        self.files.iter().filter_map(|file| file.verdict.removed).max_by_key(|removed| removed.through)
    }

    /// The last seal, and the number of its segment.
    pub fn sealed(&self) -> Option<(u64, Sealed)> {
        self.files.iter().rev().find_map(|file| Some((file.number, file.verdict.sealed?)))
    }

    /// Each file's problem, in order.
    pub fn problems(&self) -> impl Iterator<Item = (&FileVerdict, &Problem)> {
        self.files.iter().filter_map(|file| Some((file, file.verdict.problem.as_ref()?)))
    }

    pub fn passes(&self) -> bool {
        self.gaps.is_empty() && self.problems().next().is_none()
    }

    /// Lets an end pass that is still being written.
    pub fn allow_open_end(&mut self) {
        if let Some(last) = self.files.last_mut() {
            // A listener's file is empty until its first client comes.
            let is_new = last.bytes == 0 && last.path == self.path && last.path.is_file();
            last.verdict.problem.take_if(|problem| problem.kind == ProblemKind::UnsealedTail || is_new);
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}
