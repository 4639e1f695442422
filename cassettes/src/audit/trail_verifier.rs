//! Checks the segments of a trail, each by itself and against the one before.

use std::{
    io::{self, BufReader, Read},
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use super::{
    Hash, Opened, Problem, ProblemKind, PublicKey, Segment, Trail, Verdict, Verifier,
    segment::is_at,
    verdict::{FileVerdict, Gap, TrailVerdict},
};
use crate::{Error, Unpacked};

/// It holds one line at a time, and a verdict for each segment.
pub struct TrailVerifier {
    path: PathBuf,
    trail: Trail,
    numbers: RangeInclusive<u64>,
    /// Every segment must be there, unless a `removed` line accounts for it.
    is_whole: bool,
    verifier: Verifier,
    current: Option<Current>,
    done: Vec<FileVerdict>,
}

struct Current {
    path: PathBuf,
    number: u64,
    has_closed_name: bool,
    content: Unpacked,
}

impl TrailVerifier {
    /// Checks these segments of the trail at `path`. With none, it checks the whole trail.
    pub fn new(
        path: &Path,
        numbers: Option<RangeInclusive<u64>>,
        key: Option<PublicKey>,
        heads: Vec<Hash>,
    ) -> Self {
        Self {
            path: path.to_owned(),
            trail: Trail::new(path),
            is_whole: numbers.is_none(),
            numbers: numbers.unwrap_or(1..=u64::MAX),
            verifier: Verifier::new(key, heads),
            current: None,
            done: Vec::new(),
        }
    }

    /// Checks up to `most` more bytes, and says whether more may be waiting. It goes on when the trail has grown.
    pub fn advance(&mut self, mut most: u64) -> Result<bool, Error> {
        while most > 0 {
            if self.current.is_none() && !self.open_next()? {
                return Ok(false);
            }
            let Some(current) = &mut self.current else { break };
            let mut source = BufReader::with_capacity(1 << 16, current.content.by_ref().take(most));
            match self.verifier.read(&mut source) {
                Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                    self.verifier.fail_to_read(&cause)
                }
                read => read.map_err(|cause| Error::Read { path: current.path.clone(), cause })?,
            }
            most = source.get_ref().limit();
            let is_at_end = most > 0 || self.verifier.has_failed();
            if is_at_end && (current.has_closed_name || self.verifier.is_closed()) {
                self.done.extend(self.current_verdict());
                self.current = None;
            } else if is_at_end {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The bytes on the disk of the segments that have been checked.
    pub fn position(&self) -> u64 {
        let current =
            self.current.as_ref().and_then(|it| io::Seek::stream_position(&mut it.content.stored()).ok());
        self.done.iter().map(|done| done.bytes).chain(current).sum()
    }

    fn open_next(&mut self) -> Result<bool, Error> {
        let last = self.done.last().map(|done| done.number);
        let wanted = last.map_or(*self.numbers.start(), |last| last.saturating_add(1));
        let next = if self.numbers.contains(&wanted) { self.trail.open_from(wanted)? } else { None };
        let Some(Opened { path, file, number, is_closed, begun, .. }) =
            next.filter(|it| self.numbers.contains(&it.number))
        else {
            return Ok(false);
        };
        if let Some(FileVerdict { verdict, .. }) = self.done.last() {
            let follows = verdict.problem.is_none() && begun.map(|begun| begun.previous) == verdict.head;
            self.verifier.next_file(follows);
        }
        let content = Unpacked::new(file).map_err(|cause| Error::Read { path: path.clone(), cause })?;
        self.current = Some(Current { path, number, has_closed_name: is_closed, content });
        Ok(true)
    }

    fn current_verdict(&self) -> Option<FileVerdict> {
        let Current { path, number, has_closed_name, content } = self.current.as_ref()?;
        let mut verdict = self.verifier.verdict();
        let is_sound = verdict.problem.as_ref().is_none_or(|it| it.kind == ProblemKind::UnsealedTail);
        let problem = |kind, line, message| Some(Problem { kind, line, message });
        if verdict.lines > 0 && verdict.segment != *number && (*has_closed_name || *number > 1) {
            let why = format!("segment {number} was swapped: this file holds segment {}", verdict.segment);
            verdict.problem = problem(ProblemKind::SwappedSegment, 1, why);
        } else if *has_closed_name && !verdict.closed && (is_sound || self.verifier.is_empty()) {
            let why = format!("segment {number} was cut: it lacks the line that closed it");
            verdict.problem = problem(ProblemKind::CutSegment, verdict.lines + 1, why);
        } else if is_sound && let Some(before) = self.done.last().filter(|it| it.number + 1 == *number) {
            let differs = |own: &Verdict| own.begun.map(|begun| begun.previous) != before.verdict.head;
            if before.verdict.problem.is_none() && differs(&verdict) {
                let why = format!(
                    "segment {number} does not follow from segment {}: one of them was swapped for another",
                    before.number
                );
                verdict.problem = problem(ProblemKind::SwappedSegment, 1, why);
            }
        }
        let bytes = content.stored().metadata().map_or(0, |file| file.len());
        Some(FileVerdict { path: path.clone(), number: *number, bytes, verdict })
    }

    /// The verdict if the trail ends here.
    pub fn verdict(&self) -> Result<TrailVerdict, Error> {
        let files: Vec<_> = self.done.iter().cloned().chain(self.current_verdict()).collect();
        let mut verdict =
            TrailVerdict { path: self.path.clone(), files, is_whole: self.is_whole, gaps: Vec::new() };
        // An older copy in the current file's place would hide the segments after it.
        if self.is_whole && (verdict.is_rotated() || self.verifier.is_chained()) {
            verdict.gaps = gaps(&verdict, &Segment::all(&self.path)?, self.has_rotated());
        }
        Ok(verdict)
    }

    /// Whether the file that was current has been closed since it was read.
    fn has_rotated(&self) -> bool {
        self.current.as_ref().is_some_and(|current| !is_at(current.content.stored(), &self.path))
    }
}

/// What is wrong between the files that were checked. `closed` are those in the folder.
fn gaps(trail: &TrailVerdict, closed: &[Segment], has_rotated: bool) -> Vec<Gap> {
    let (Some(first), Some(last)) = (trail.files.first(), trail.files.last()) else { return Vec::new() };
    let mut gaps = Vec::new();
    let removed = trail.removed();
    let mut expected = removed.map_or(0, |removed| removed.through).saturating_add(1);
    if let Some((removed, begun)) = removed.zip(first.verdict.begun)
        && removed.through.checked_add(1) == Some(first.number)
        && (removed.head != begun.previous || begun.after > removed.before)
    {
        gaps.push(Gap::swapped(first.number, "does not follow from the segments that were removed"));
    }
    for file in &trail.files {
        if file.number > expected {
            gaps.push(Gap::missing(expected, file.number - 1, "and no `removed` line accounts for that"));
        }
        expected = expected.max(file.number.saturating_add(1));
    }
    if Segment::named(&last.path).is_some() || last.verdict.closed {
        let why = "or its recorder was killed just as it rotated, which the next recorder mends";
        gaps.push(Gap::missing(expected, expected, why));
    } else if !has_rotated && closed.iter().any(|segment| segment.number >= last.number) {
        gaps.push(Gap::swapped(
            last.number,
            "is the current file, though it was closed: an older copy took its place",
        ));
    }
    for pair in closed.windows(2).filter(|pair| pair[0].number == pair[1].number) {
        gaps.push(Gap::swapped(pair[0].number, "is there twice, under two dates"));
    }
    gaps
}
