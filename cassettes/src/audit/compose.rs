//! Makes links, seals and the trail's own lines, in memory.

use std::{collections::HashMap, io::Write};

use ed25519_dalek::{Signer, SigningKey};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{
    link::{self, Hash, Hex},
    marks,
};
use crate::json::to_json;

/// A session is sealed after this many lines.
const SEAL_AFTER_LINES: usize = 1000;

#[derive(Default)]
pub(crate) struct Composer {
    pub(super) key: Option<SigningKey>,
    /// The number of the segment that is being written.
    pub(crate) segment: u64,
    pub(super) has_link: bool,
    /// Has taken in all that the next hash covers so far.
    pub(super) hasher: Sha256,
    /// What is to be written.
    pub(super) out: Vec<u8>,
    /// By session, as a JSON string.
    pub(super) unsealed: HashMap<Vec<u8>, Unsealed>,
}

/// The lines of a session since its last seal, which are all in one segment.
#[derive(Default)]
pub(super) struct Unsealed {
    segment: u64,
    count: usize,
    hashes: Sha256,
}

impl Composer {
    pub(super) fn signer(&self) -> Option<Hex<32>> {
        self.key.as_ref().map(|key| Hex(key.verifying_key().to_bytes()))
    }

    /// Adds `line`, which is a JSON object.
    pub(crate) fn line(&mut self, session: &[u8], line: &[u8], is_last: bool) {
        if self.unsealed.get(session).is_some_and(|unsealed| unsealed.segment != self.segment) {
            self.seal(session, false);
        }
        let start = self.out.len();
        self.out.extend_from_slice(line.strip_suffix(b"}").unwrap_or(line));
        let hash = self.link(start);
        let unsealed = self.unsealed.entry(session.to_vec()).or_default();
        unsealed.segment = self.segment;
        unsealed.count += 1;
        unsealed.hashes.update(hash.to_string());
        if is_last || unsealed.count >= SEAL_AFTER_LINES {
            self.seal(session, is_last);
        }
    }

    pub(super) fn seal_all(&mut self) {
        for session in self.unsealed.keys().cloned().collect::<Vec<_>>() {
            self.seal(&session, false);
        }
    }

    fn seal(&mut self, session: &[u8], closes: bool) {
        let Unsealed { segment, hashes, .. } = self.unsealed.remove(session).unwrap_or_default();
        let start = self.out.len();
        self.out.extend([b"{\"session\":", session].concat());
        _ = write!(self.out, ",\"seal\":{{\"digest\":\"{}\",\"closes\":{closes}", Hash::of(hashes));
        if segment != self.segment {
            _ = write!(self.out, ",\"segment\":{segment}");
        }
        self.sign(start);
    }

    /// Adds one of the trail's own lines. All but the first of a file are signed.
    pub(super) fn mark(&mut self, kind: &str, fields: &impl Serialize) {
        let start = self.out.len();
        self.out.extend([marks::BEGINNING, kind.as_bytes(), b"\":", &to_json(fields)].concat());
        if self.has_link {
            self.out.pop();
            self.sign(start);
        } else {
            self.link(start);
        }
    }

    /// Makes a link of the line at `out[start..]`, in which two objects are still open.
    fn sign(&mut self, start: usize) {
        if let Some(key) = &self.key {
            self.out.extend_from_slice(link::BEFORE_SIGNATURE);
            let message = link::signed_message(self.hasher.clone().chain_update(&self.out[start..]));
            self.out.extend(Hex(key.sign(&message).to_bytes()).digits());
            self.out.extend_from_slice(link::AFTER_SIGNATURE);
        } else {
            self.out.push(b'}');
        }
        self.link(start);
    }

    /// Makes a link of the unclosed object at `out[start..]`.
    fn link(&mut self, start: usize) -> Hash {
        if !self.has_link
            && let Some(signer) = self.signer()
        {
            self.out.extend(link::BEFORE_SIGNER.iter().copied().chain(signer.digits()).chain(*b"\""));
        }
        self.out.extend_from_slice(link::BEFORE_HASH);
        let hash = Hash::of(std::mem::take(&mut self.hasher).chain_update(&self.out[start..]));
        self.out.extend(hash.digits());
        self.out.extend_from_slice(link::AFTER_HASH);
        self.hasher.update(&self.out[self.out.len() - link::TAIL..]);
        self.has_link = true;
        hash
    }
}
