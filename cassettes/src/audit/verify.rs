//! Checks an audit file from its first byte to its last, a line at a time.

use std::{
    collections::HashMap,
    io::{self, BufRead, Read},
    mem,
};

use sha2::{Digest, Sha256};

use super::{
    KeptHead, Problem, ProblemKind, PublicKey, Unclosed, Verdict,
    link::{self, Hash, Hex},
};
use crate::json::Json;

pub struct Verifier {
    /// The key that was given, or else the one that the file names.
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
    closed_from: usize,
}

struct Open {
    extent: Unclosed,
    /// Of the hashes of its lines since its last seal.
    hashes: Sha256,
}

type Checked = Result<(), (ProblemKind, String)>;

impl Verifier {
    pub fn new(key: Option<PublicKey>, kept_heads: Vec<Hash>) -> Self {
        Self {
            key,
            kept_heads,
            verdict: Verdict::default(),
            line: Vec::new(),
            hasher: Sha256::new(),
            last_link: 0,
            open: HashMap::new(),
            closed_from: 0,
        }
    }

    /// Reads to the end or to the first problem. Call it again when the file has grown.
    pub fn read(&mut self, source: &mut impl BufRead) -> io::Result<()> {
        // No recorder writes a line this long, so one that is has no hash.
        const LONGEST: usize = (1 << 30) + 1;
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
        let open = self.open.entry(session.to_string()).or_insert_with(|| {
            self.verdict.sessions += 1;
            let session = session.to_string();
            let extent = Unclosed { session, first_line: number, last_line: number, unsealed_from: None };
            Open { extent, hashes: Sha256::new() }
        });
        open.extent.last_line = number;
        if let Some(seal) = json.get("seal") {
            check_seal(seal, Hash::of(mem::take(&mut open.hashes)), self.key.as_ref(), before, hashed)?;
            open.extent.unsealed_from = None;
            self.verdict.seals += 1;
            if seal.get("closes").is_some_and(Json::is_true) {
                self.closed_from = self.closed_from.max(open.extent.first_line);
                self.open.remove(&*session);
            }
        } else {
            open.hashes.update(&line[hashed.len()..][..64]);
            open.extent.unsealed_from.get_or_insert(number);
        }
        if self.kept_heads.contains(&hash) {
            self.verdict.kept_heads.push(KeptHead { head: hash, line: number });
        }
        (self.last_link, self.verdict.head) = (number, Some(hash));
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
        if verdict.problem.is_none() {
            verdict.unclosed = self.open.values().map(|open| open.extent.clone()).collect();
            verdict.unclosed.sort_by_key(|session| session.first_line);
            verdict.problem = self.check_end(&verdict.unclosed);
        }
        verdict
    }

    /// A killed recorder is forgiven once a whole session has followed it. Until then, what it left
    /// cannot be told from a file whose end was cut off.
    fn check_end(&self, unclosed: &[Unclosed]) -> Option<Problem> {
        if self.verdict.lines == 0 && self.line.is_empty() {
            let message = "the file is empty: nothing was recorded, or all of it was removed".into();
            return Some(Problem { kind: ProblemKind::NotChained, line: 1, message });
        }
        let last = unclosed.iter().filter(|session| session.last_line > self.closed_from);
        let unsealed = last.map(|session| session.unsealed_from.unwrap_or(session.last_line + 1));
        let has_rest = self.last_link < self.verdict.lines || !self.line.is_empty();
        let line = unsealed.chain(has_rest.then_some(self.last_link + 1)).min()?;
        let message = "the file is unsealed from here on: its recorder crashed or is still running, \
                       or the file was truncated; these look alike";
        Some(Problem { kind: ProblemKind::UnsealedTail, line, message: message.into() })
    }
}

/// `before` has taken in what the line's hash covers before the line, and `hashed` is the rest of that.
fn check_seal(seal: Json, digest: Hash, key: Option<&PublicKey>, before: Sha256, hashed: &[u8]) -> Checked {
    let is_signed = |key: &PublicKey| {
        let ending = [link::AFTER_SIGNATURE, link::BEFORE_HASH].concat();
        Hex::ending(hashed, link::BEFORE_SIGNATURE, &ending)
            .is_some_and(|(signed, by)| key.signed(&link::signed_message(before.chain_update(signed)), by))
    };
    let why = if !key.is_none_or(is_signed) {
        "the seal's signature is wrong: this line or one before it was changed, and the chain made anew"
    } else if !seal.get("digest").is_some_and(|own| own.is(&digest.to_string())) {
        "the seal was made for other lines: its session was changed, and the chain made anew"
    } else {
        return Ok(());
    };
    Err((ProblemKind::BadSeal, why.into()))
}
