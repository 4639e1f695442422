//! Reads one cassette, or the segments of one trail in their order.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use mcpreel_cassettes::{
    Error, Line, Reader,
    audit::{Opened, Trail},
};
use serde::{Deserialize, Serialize};

use super::{
    Source, Status,
    pairing::Pairing,
    tail::{Change, Tail},
};

/// How long a response is waited for, by the times in the trail, where reading must not go on for ever.
const PATIENCE: Duration = Duration::from_hours(1);
/// How much older a line may be than those before it, because it waited for the file's lock.
const DISORDER: Duration = Duration::from_mins(1);

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub(super) follows: bool,
    /// Calls that stay unanswered are given up, and marks are kept.
    pub(super) ships: bool,
    pub(super) keeps_requests: bool,
    pub(super) since: Option<Timestamp>,
    pub(super) until: Option<Timestamp>,
}

/// How far a source has been shipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    #[serde(flatten)]
    last: Passed,
    /// The segment to read again from, which has the oldest request that still waits.
    from: u64,
    /// Tells that segment from another that has taken its place.
    identity: Option<String>,
}

/// A line that has been read, or with the number 0, the start of a segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Passed {
    segment: u64,
    line: usize,
    /// These two tell it from a line that was written in its place, after the file lost its end.
    end: u64,
    micros: u64,
}

impl Passed {
    fn start_of(segment: u64) -> Self {
        Self { segment, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Reading,
    /// It has been read as far as it goes for now.
    Resting,
    Ended,
}

pub(super) struct Input {
    pub(super) source: Source,
    pub(super) pairing: Pairing,
    pub(super) warnings: Vec<String>,
    reading: Reading,
    state: State,
    trail: Trail,
    file: Option<Current>,
    /// The number of the segment to open next.
    next: u64,
    has_begun: bool,
    /// Of each segment that has been opened: the head before it, or else its first session.
    identities: BTreeMap<u64, String>,
    /// The entries up to here were shipped by an earlier run.
    shipped: Option<Mark>,
    /// The line before the latest, and the latest, each with the segment to read again from.
    marks: [(Passed, u64); 2],
    /// The stored bytes of the segments that have been read.
    bytes: u64,
}

struct Current {
    reader: Reader<Tail>,
    number: u64,
    has_closed_name: bool,
    /// The segments before it reach to the end of the time that was asked for.
    is_after_window: bool,
    torn_told: usize,
}

impl Input {
    pub(super) fn new(source: Source, number: usize, reading: Reading, shipped: Option<Mark>) -> Self {
        Self {
            pairing: Pairing::new(source.clone(), number, reading.keeps_requests),
            warnings: Vec::new(),
            reading,
            state: State::Reading,
            trail: Trail::new(&source.path),
            file: None,
            next: shipped.as_ref().map_or(*source.numbers().start(), |mark| mark.from),
            has_begun: false,
            identities: BTreeMap::new(),
            shipped,
            marks: Default::default(),
            bytes: 0,
            source,
        }
    }

    pub(super) fn is_resting(&self) -> bool {
        self.state == State::Resting
    }

    pub(super) fn position(&self) -> u64 {
        self.bytes + self.file.as_ref().map_or(0, |file| file.reader.source().position())
    }

    /// Up to where all entries have been taken.
    pub(super) fn mark(&self) -> Option<Mark> {
        let (last, from) = self.marks[usize::from(self.pairing.ready.is_empty())];
        let own = Mark { last, from, identity: self.identities.get(&from).cloned() };
        self.shipped.clone().or((last.segment > 0).then_some(own))
    }

    /// Looks at the file again, and goes on reading if it has grown.
    pub(super) fn refresh(&mut self) -> Change {
        let is_reading = self.state != State::Ended;
        let change = match &mut self.file {
            Some(file) if file.has_closed_name => Change::None,
            Some(file) => {
                file.reader.source_mut().change(&self.source.path, is_reading).unwrap_or(Change::Replaced)
            }
            None => Change::Grown,
        };
        if change == Change::Grown && is_reading {
            self.state = State::Reading;
        }
        change
    }

    /// Reads until an entry is ready, or none can be.
    pub(super) fn fill(&mut self) -> Result<(), Error> {
        while self.pairing.ready.is_empty() && self.state == State::Reading {
            self.step().inspect_err(|_| self.state = State::Ended)?;
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), Error> {
        let Some(file) = &mut self.file else { return self.open_next() };
        let line = file.reader.next().transpose();
        self.warnings.extend(file.reader.torn()[file.torn_told..].iter().map(ToString::to_string));
        file.torn_told = file.reader.torn().len();
        let (segment, is_after_window) = (file.number, file.is_after_window);
        match line? {
            Some(line) => self.take(line, segment, is_after_window),
            None if file.has_closed_name || file.reader.is_closed() => self.close_file(),
            None if self.reading.follows => {
                self.state = State::Resting;
                self.pass_cursor();
            }
            None => self.end(Status::Unanswered),
        }
        Ok(())
    }

    fn take(&mut self, line: Line, segment: u64, is_after_window: bool) {
        let passed =
            Passed { segment, line: line.number, end: line.span.end, micros: (line.ms * 1000.0) as u64 };
        if !self.reach(passed) {
            return;
        }
        if !self.identities.contains_key(&segment) {
            self.identify(segment, line.session.to_string());
        }
        let Some(time) = self.pairing.take(line, segment) else { return self.set_mark(passed) };
        if self.reading.ships {
            self.pairing.give_up_before(time.saturating_sub(PATIENCE).unwrap_or(time));
        }
        self.set_mark(passed);
        if let Some(until) = self.reading.until.filter(|_| is_after_window) {
            let is_awaited = self.pairing.oldest_waiting().is_some_and(|(_, asked)| asked < Some(until));
            if until.saturating_add(if is_awaited { PATIENCE } else { DISORDER }).is_ok_and(|end| time > end)
            {
                self.end(Status::Unanswered);
            }
        }
    }

    /// Also drops the entries that an earlier run has shipped.
    fn set_mark(&mut self, passed: Passed) {
        let from = self.pairing.oldest_waiting().map_or(passed.segment, |(own, _)| own);
        self.marks = [self.marks[1], (passed, from)];
        if self.shipped.is_some() {
            self.pairing.ready.clear();
        }
    }

    /// Call it before a line is taken. False if reading has started again.
    fn reach(&mut self, next: Passed) -> bool {
        let is_past = |Mark { last, .. }: &Mark| (last.segment, last.line) < (next.segment, next.line);
        !self.shipped.as_ref().is_some_and(is_past) || self.pass_cursor()
    }

    /// All that an earlier run has shipped should now have been read. If its last line was another, some of those
    /// lines are new, so reading starts again to ship their whole segment, and this returns false.
    fn pass_cursor(&mut self) -> bool {
        let (latest, _) = self.marks[1];
        let is_cut = |mark: &Mark| latest != mark.last && (1..=mark.last.segment).contains(&latest.segment);
        let Some(mark) = self.shipped.take().filter(is_cut) else { return true };
        self.warn("has lost lines that the cursor names; sending what is left of that segment again");
        let from = mark.from.min(latest.segment);
        let again = Mark { last: Passed::start_of(latest.segment), from, identity: None };
        let warnings = std::mem::take(&mut self.warnings);
        *self = Self {
            warnings,
            ..Self::new(self.source.clone(), self.pairing.number, self.reading, Some(again))
        };
        false
    }

    fn identify(&mut self, segment: u64, identity: String) {
        let is_other = |mark: &mut Mark| {
            mark.from == segment && mark.identity.as_ref().is_some_and(|it| *it != identity)
        };
        if self.shipped.take_if(is_other).is_some() {
            self.warn("is not the file that the cursor was made for; starting it again");
        }
        self.identities.insert(segment, identity);
    }

    fn open_next(&mut self) -> Result<(), Error> {
        let mut opened = self.open_from(self.next)?;
        if opened.is_none() && !self.has_begun && self.next > 1 && self.shipped.take().is_some() {
            self.warn("ends before the segment that the cursor names; starting it again");
            (self.next, opened) = (1, self.open_from(1)?);
        }
        if let Some(last) =
            opened.as_ref().map(|it| it.number.saturating_sub(1)).filter(|last| *last >= self.next)
            && (self.has_begun || self.shipped.is_some())
        {
            let which = if last > self.next {
                format!("segments {} to {last}", self.next)
            } else {
                format!("segment {last}")
            };
            self.warn(&format!("lacks {which}; the calls in there are left out"));
        }
        while let Some(since) = self.reading.since.filter(|_| !self.has_begun)
            && let Some(closed) = opened.as_ref().filter(|it| it.is_closed)
            && let Some(next) = self.open_from(closed.number + 1)?
            && next.begun.is_some_and(|begun| begun.after <= since)
        {
            self.bytes += closed.file.metadata().map_or(0, |file| file.len());
            opened = Some(next);
        }
        match opened {
            Some(opened) => self.begin(opened)?,
            None if self.reading.follows && self.next <= *self.source.numbers().end() => {
                self.state = State::Resting
            }
            None if self.has_begun => self.end(Status::Continued),
            None => return Err(Error::Missing(self.source.path.clone())),
        }
        Ok(())
    }

    fn open_from(&mut self, number: u64) -> Result<Option<Opened>, Error> {
        let last = *self.source.numbers().end();
        Ok(if number <= last { self.trail.open_from(number)?.filter(|it| it.number <= last) } else { None })
    }

    fn begin(&mut self, Opened { path, file, number, is_closed, begun, .. }: Opened) -> Result<(), Error> {
        if !self.reach(Passed::start_of(number)) {
            return Ok(());
        }
        let tail = Tail::new(file, self.reading.follows && !is_closed);
        let reader = Reader::new(&path, tail.map_err(|cause| Error::Read { path: path.clone(), cause })?);
        let is_after_window =
            begun.zip(self.reading.until).is_some_and(|(begun, until)| begun.after >= until);
        if !self.has_begun || number != self.next {
            self.pairing.first_segment = number;
        }
        if let Some(begun) = begun {
            self.identify(number, begun.previous.to_string());
        }
        self.file =
            Some(Current { reader, number, has_closed_name: is_closed, is_after_window, torn_told: 0 });
        (self.next, self.has_begun) = (number.saturating_add(1), true);
        self.set_mark(Passed::start_of(number));
        Ok(())
    }

    fn close_file(&mut self) {
        self.bytes = self.position();
        self.file = None;
    }

    /// `status` is for the calls that still wait.
    fn end(&mut self, status: Status) {
        self.close_file();
        self.state = State::Ended;
        if !self.reading.ships {
            self.pairing.finish(status);
        }
    }

    fn warn(&mut self, what: &str) {
        self.warnings.push(format!("{} {what}", self.source.path.display()));
    }
}
