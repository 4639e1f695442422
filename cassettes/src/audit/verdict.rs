//! What checking an audit file found.

use std::fmt;

use serde::Serialize;

use super::link::{Hash, Hex};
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
    pub first_line: usize,
    pub last_line: usize,
    /// The first of its lines that none of its own seals vouches for.
    pub unsealed_from: Option<usize>,
}

impl Verdict {
    /// What a reader should know, though it does not break the chain.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let unclosed = self.unclosed.iter().map(|session| {
            let Unclosed { session, first_line, last_line, unsealed_from } = session;
            let unsealed =
                unsealed_from.map(|line| format!("; no seal of its own vouches for it from line {line} on"));
            format!(
                "session {} (lines {first_line} to {last_line}) was never closed{}",
                excerpt(session, 40),
                unsealed.unwrap_or_default()
            )
        });
        let torn = self.torn_lines.iter();
        unclosed.chain(torn.map(|line| {
            format!("line {line} is torn, as a killed recorder leaves it; no seal vouches for it")
        }))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}
