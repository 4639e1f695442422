//! Checks an audit file from its first byte to its last, a line at a time.

use std::{
    collections::HashMap,
    io::{self, BufRead, Read},
    mem,
};

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::{
    Begun, KeptHead, Problem, ProblemKind, PublicKey, Sealed, Unclosed, Verdict,
    link::{self, Hash, Hex},
    marks::{self, Closed},
};
use crate::json::Json;

pub struct Verifier {
    /// The key that was given, or else the one that the first file names.
    key: Option<PublicKey>,
    kept_heads: Vec<Hash>,
    verdict: Verdict,
    /// The last line, until its newline comes.
    line: Vec<u8>,
    /// Has taken in all that the next hash covers so far.
    hasher: Sha256,
    last_link: usize,
    open: HashMap<String, Open>,
    /// Where the latest session to start, of those that were closed, started.
    closed_from: Place,
    /// The first of the segments that have been read without a break.
    first_segment: Option<u64>,
    latest: Option<Timestamp>,
}

/// A segment and a line.
type Place = (u64, usize);

struct Open {
    extent: Unclosed,
    began: Place,
    started: Option<Timestamp>,
    /// Of the hashes of its lines since its last seal.
    hashes: Sha256,
}

const AFTER_CLOSING: &str = "it was added after the segment was closed";

type Checked = Result<(), (ProblemKind, String)>;

impl Verifier {
    pub fn new(key: Option<PublicKey>, kept_heads: Vec<Hash>) -> Self {
        Self {
            key,
            kept_heads,
            verdict: Verdict { segment: 1, ..Verdict::default() },
            line: Vec::new(),
            hasher: Sha256::new(),
            last_link: 0,
            open: HashMap::new(),
            closed_from: (0, 0),
            first_segment: None,
            latest: None,
        }
    }

    /// Goes on to another segment of the trail. Sessions are followed into it if it `follows` from a sound one.
    pub(super) fn next_file(&mut self, follows: bool) {
        let before = mem::replace(self, Self::new(None, Vec::new()));
        if follows {
            (self.open, self.closed_from) = (before.open, before.closed_from);
            (self.first_segment, self.latest) = (before.first_segment, before.latest);
        }
        (self.key, self.kept_heads) = (before.key, before.kept_heads);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.verdict.closed
    }

    pub(super) fn has_failed(&self) -> bool {
        self.verdict.problem.is_some()
    }

    pub(super) fn is_chained(&self) -> bool {
        self.last_link > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.verdict.lines == 0 && self.line.is_empty() && !self.has_failed()
    }

    pub(super) fn fail_to_read(&mut self, cause: &io::Error) {
        let problem = Problem {
            kind: ProblemKind::CutSegment,
            line: self.verdict.lines + 1,
            message: cause.to_string(),
        };
        (self.verdict.problem, self.verdict.head) = (Some(problem), None);
    }

    /// Reads to the end or to the first problem. Call it again when the file has grown.
    pub fn read(&mut self, source: &mut impl BufRead) -> io::Result<()> {
        // No recorder writes a line this long, so one that is has no hash.
        const LONGEST: usize = crate::format::MAX_LINE + 1;
        while self.verdict.problem.is_none() {
            source.by_ref().take((LONGEST - self.line.len()) as u64).read_until(b'\n', &mut self.line)?;
            if !self.line.ends_with(b"\n") && self.line.len() < LONGEST {
                break;
            }
            let (mut line, number) = (mem::take(&mut self.line), self.verdict.lines + 1);
            match self.check(&line, number) {
                Ok(()) => self.verdict.lines = number,
                Err((kind, message)) => {
                    // A hash covers the torn lines before it too, so the change may be in any of them.
                    let line = if kind == ProblemKind::BrokenChain { self.last_link + 1 } else { number };
                    let extent = (line < number).then(|| format!(" (or another line up to line {number})"));
                    let message = message + &extent.unwrap_or_default();
                    (self.verdict.problem, self.verdict.head) = (Some(Problem { kind, line, message }), None);
                }
            }
            line.clear();
            self.line = line;
        }
        Ok(())
    }

    fn check(&mut self, line: &[u8], number: usize) -> Checked {
        if self.verdict.closed {
            return Err((ProblemKind::BrokenChain, AFTER_CLOSING.into()));
        }
        let Some((hashed, hash)) = Hash::ending(line, link::BEFORE_HASH, link::AFTER_HASH) else {
            return self.check_torn(line, number);
        };
        let before = mem::replace(&mut self.hasher, Sha256::new_with_prefix(&line[hashed.len()..]));
        let json = Json::parse(line).filter(|_| Hash::of(before.clone().chain_update(hashed)) == hash);
        let Some((json, session)) = json.and_then(|json| Some((json, json.get("session")?.as_str()?))) else {
            let why = "its hash is wrong: it was edited, inserted or moved, or lines before it were removed";
            return Err((ProblemKind::BrokenChain, why.into()));
        };
        if self.last_link == 0 {
            self.check_signer(link::signer(hashed))?;
        }
        let is_signed = |key: &PublicKey| is_signed(key, before, hashed);
        let seal = json.get("seal");
        let is_mark = session.is_empty() && line.starts_with(marks::BEGINNING) && seal.is_none();
        if self.last_link == 0 && is_mark {
            let begun = json.get("segment").and_then(marks::read::<Begun>);
            self.verdict.segment = begun.map_or(1, |begun| begun.number);
            self.verdict.begun = begun;
        } else if (is_mark || seal.is_some()) && !self.key.as_ref().is_none_or(is_signed) {
            let why = "the seal's signature is wrong: this line or one before it was changed, and the chain made anew";
            return Err((ProblemKind::BadSeal, why.into()));
        } else if is_mark {
            self.take_mark(json);
        } else {
            self.check_session(&session, json, seal, &line[hashed.len()..][..64], number)?;
        }
        self.first_segment.get_or_insert(self.verdict.segment);
        if self.last_link > 0 && (is_mark || seal.is_some()) {
            self.verdict.sealed = Some(Sealed { line: number, time: self.latest });
        }
        if self.kept_heads.contains(&hash) {
            self.verdict.kept_heads.push(KeptHead { head: hash, line: number });
        }
        (self.last_link, self.verdict.head) = (number, Some(hash));
        Ok(())
    }

    fn take_mark(&mut self, line: Json) {
        self.verdict.closed = line.get("closed").and_then(marks::read::<Closed>).is_some();
        self.verdict.removed = line.get("removed").and_then(marks::read).or(self.verdict.removed);
    }

    fn check_session(
        &mut self,
        id: &str,
        line: Json,
        seal: Option<Json>,
        hash: &[u8],
        number: usize,
    ) -> Checked {
        let segment = self.verdict.segment;
        if !self.open.contains_key(id) {
            let (session, unsealed_from, time) = (id.to_owned(), None, None);
            let extent = Unclosed { session, segment: 0, first_line: 0, last_line: 0, unsealed_from, time };
            self.open.insert(
                id.into(),
                Open { extent, began: (segment, number), started: None, hashes: Sha256::new() },
            );
        }
        let Some(Open { extent, began, started, hashes }) = self.open.get_mut(id) else { return Ok(()) };
        if extent.segment != segment || extent.first_line == 0 {
            self.verdict.sessions += 1;
            (extent.segment, extent.first_line, extent.unsealed_from) = (segment, number, None);
        }
        extent.last_line = number;
        let Some(seal) = seal else {
            hashes.update(hash);
            extent.unsealed_from.get_or_insert(number);
            if line.bytes().starts_with(b"{\"mcpreel\"") {
                *started = line.get("started").and_then(|time| time.as_str()?.parse().ok());
            }
            let ms = line.get("ms").and_then(Json::as_number).unwrap_or(0.0);
            let since = SignedDuration::from_micros((ms * 1000.0_f64).round() as i64);
            extent.time = started.and_then(|started| started.checked_add(since).ok());
            self.latest = self.latest.max(extent.time);
            return Ok(());
        };
        let digest = Hash::of(mem::take(hashes)).to_string();
        // Its lines are in a segment that we have not read.
        let is_beyond = |own: u64| own < self.first_segment.unwrap_or(segment);
        let is_right = seal.get("digest").is_some_and(|own| own.is(&digest));
        if !is_right && !seal.get("segment").and_then(Json::as_number).is_some_and(is_beyond) {
            let why = "the seal was made for other lines: its session was changed, and the chain made anew";
            return Err((ProblemKind::BadSeal, why.into()));
        }
        extent.unsealed_from = None;
        self.verdict.seals += 1;
        if seal.get("closes").is_some_and(Json::is_true) {
            self.closed_from = self.closed_from.max(*began);
            self.open.remove(id);
        }
        Ok(())
    }

    fn check_torn(&mut self, line: &[u8], number: usize) -> Checked {
        if line.ends_with(link::TORN_ENDING) {
            self.hasher.update(line);
            self.verdict.torn_lines.push(number);
            Ok(())
        } else if line.ends_with(b"\r\n") && Hash::ending(line, link::BEFORE_HASH, b"\"}\r\n").is_some() {
            let why = "its line ending was changed to CRLF; in Git, mark audit files as `-text`";
            Err((ProblemKind::BrokenChain, why.into()))
        } else if self.last_link == 0 {
            let why = "it has no hash: the file was not recorded with --audit, or its start was changed";
            Err((ProblemKind::NotChained, why.into()))
        } else {
            Err((ProblemKind::BrokenChain, "it has no hash: it was inserted or edited".into()))
        }
    }

    fn check_signer(&mut self, signer: Option<Hex<32>>) -> Checked {
        self.verdict.signer = signer;
        let why = match (signer, &self.key) {
            (None, None) => return Ok(()),
            (Some(signer), Some(key)) if signer == key.name() => return Ok(()),
            (Some(signer), Some(key)) => {
                format!("the file is signed with the key {signer}, and the given key is {}", key.name())
            }
            (None, Some(_)) => "the file is not signed: it was recorded without --key, or made anew".into(),
            (Some(signer), None) => {
                self.key = PublicKey::named(signer);
                if self.key.is_some() {
                    return Ok(());
                }
                "its signer is no Ed25519 key".into()
            }
        };
        Err((ProblemKind::WrongKey, why))
    }

    /// The verdict if the file ends here.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = self.verdict.clone();
        if verdict.problem.is_none() && verdict.closed && !self.line.is_empty() {
            let (kind, line) = (ProblemKind::BrokenChain, verdict.lines + 1);
            verdict.problem = Some(Problem { kind, line, message: AFTER_CLOSING.into() });
        } else if verdict.problem.is_none() && !verdict.closed {
            verdict.unclosed = self.open.values().map(|open| open.extent.clone()).collect();
            verdict.unclosed.sort_by_key(|session| (session.segment, session.first_line));
            verdict.problem = self.check_end(&verdict.unclosed);
        }
        verdict
    }

    /// A killed recorder is forgiven once a whole session has followed it. Until then, what it left
    /// cannot be told from a file whose end was cut off.
    fn check_end(&self, unclosed: &[Unclosed]) -> Option<Problem> {
        if self.is_empty() {
            let message = "the file is empty: nothing was recorded, or all of it was removed".into();
            return Some(Problem { kind: ProblemKind::NotChained, line: 1, message });
        }
        let last = unclosed.iter().filter(|session| (session.segment, session.last_line) > self.closed_from);
        let unsealed = last.map(|session| match session.segment == self.verdict.segment {
            true => session.unsealed_from.unwrap_or(session.last_line + 1),
            false => self.verdict.lines + 1,
        });
        let has_rest = self.last_link < self.verdict.lines || !self.line.is_empty();
        let line = unsealed.chain(has_rest.then_some(self.last_link + 1)).min()?;
        let message = "the file is unsealed from here on: its recorder crashed or is still running, \
                       or the file was truncated; these look alike";
        Some(Problem { kind: ProblemKind::UnsealedTail, line, message: message.into() })
    }
}

/// `before` has taken in what the line's hash covers before the line, and `hashed` is the rest of that.
fn is_signed(key: &PublicKey, before: Sha256, hashed: &[u8]) -> bool {
    let ending = [link::AFTER_SIGNATURE, link::BEFORE_HASH].concat();
    Hex::ending(hashed, link::BEFORE_SIGNATURE, &ending)
        .is_some_and(|(signed, by)| key.signed(&link::signed_message(before.chain_update(signed)), by))
}
