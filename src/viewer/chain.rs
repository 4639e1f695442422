//! The state of a cassette's audit chain, kept up to date as the file grows.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::SystemTime,
};

use mcpreel_cassettes::audit::{ProblemKind, PublicKey, Verifier, is_audit_file};
use serde::Serialize;

pub(super) struct Watch {
    path: PathBuf,
    key: Option<PublicKey>,
    verifier: Verifier,
    offset: u64,
    modified: Option<SystemTime>,
}

/// What the page says of a cassette.
#[derive(Serialize)]
pub(super) struct Standing {
    name: String,
    pub(super) chain: State,
    label: &'static str,
    facts: Vec<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    None,
    Checking,
    Whole,
    Unsealed,
    Broken,
}

impl Watch {
    pub(super) fn new(path: &Path, key: Option<PublicKey>) -> Self {
        Self {
            path: path.to_owned(),
            verifier: Verifier::new(key.clone(), Vec::new()),
            key,
            offset: 0,
            modified: None,
        }
    }

    pub(super) fn restart(&mut self) {
        *self = Self::new(&self.path, self.key.take());
    }

    /// Checks at most that many more bytes.
    pub(super) fn advance(&mut self, most: u64) -> Standing {
        let (chain, label, facts) = match self.read(most) {
            Ok(count) if count == most => (State::Checking, "checking the chain", Vec::new()),
            Ok(_) => self.judge(),
            Err(error) => (State::Broken, "unreadable", vec![error.to_string()]),
        };
        // Only the name: an exported page should not tell where its author keeps things.
        Standing {
            name: self.path.file_name().unwrap_or_default().to_string_lossy().into(),
            chain,
            label,
            facts,
        }
    }

    fn read(&mut self, most: u64) -> io::Result<u64> {
        let mut file = File::open(&self.path)?;
        let metadata = file.metadata()?;
        let modified = metadata.modified().ok();
        // Written to, and no longer than it was: what we checked may have been edited.
        if modified != self.modified && metadata.len() <= self.offset {
            self.restart();
        }
        self.modified = modified;
        file.seek(SeekFrom::Start(self.offset))?;
        let mut source = BufReader::with_capacity(1 << 16, file.take(most));
        self.verifier.read(&mut source)?;
        let count = most - source.get_ref().limit();
        self.offset += count;
        Ok(count)
    }

    fn judge(&self) -> (State, &'static str, Vec<String>) {
        let verdict = self.verifier.verdict();
        if verdict.head.is_none() && !is_audit_file(&self.path) {
            return match self.key {
                None => (State::None, "no audit chain", vec!["It was recorded without --audit.".into()]),
                // Whoever gives a key expects a signature, so then its absence is a finding.
                Some(_) => (State::Broken, "not signed", vec!["It has no audit chain.".into()]),
            };
        }
        let (state, label) = match (verdict.problem.as_ref().map(|problem| problem.kind), verdict.signer) {
            (Some(ProblemKind::UnsealedTail), _) => (State::Unsealed, "chain whole, end unsealed"),
            (Some(ProblemKind::WrongKey), _) => (State::Broken, "not signed with this key"),
            (Some(_), _) => (State::Broken, "chain broken"),
            (None, None) => (State::Whole, "chain whole, not signed"),
            (None, Some(_)) if self.key.is_none() => (State::Whole, "chain whole, signer not checked"),
            (None, Some(_)) => (State::Whole, "chain whole, signed"),
        };
        let facts = [
            verdict.problem.as_ref().map(ToString::to_string),
            verdict.head.map(|head| format!("head {head}")),
            verdict.signer.map(|signer| format!("signer {signer}")),
        ];
        (state, label, facts.into_iter().flatten().chain(verdict.notes()).collect())
    }
}
