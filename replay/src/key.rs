//! What a request is looked up by, and what the user says of that.

use mcpreel_cassettes::{
    Frame, Selector, Var,
    json::{Json, Location},
    placeholder,
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::separators::with_slashes;

/// What the user says of matching.
#[derive(Clone, Debug, Default)]
pub struct Matching {
    pub ignore: Vec<Selector>,
    pub bind: Vec<Selector>,
    pub vars: Vec<Var>,
    /// The paths of `--redact`. An older recorder did not mark the objects that it hid by them.
    pub redact: Vec<Selector>,
    /// Any answer may repeat.
    pub reuse: bool,
    /// Globs for the tools that change nothing, whatever their annotations say.
    pub read_only: Vec<String>,
    /// Take this many times as long as the recording did.
    pub pace: Option<f64>,
    /// Play only this session: its id, or its number counted from 1.
    pub session: Option<String>,
    /// What a miss advises in place of `mcpreel replay --record`. [`crate::MODE_MARK`] stands for the mode that would help.
    pub how_to_record: Option<String>,
    /// The cassette is one that `run` keeps for a scope. So every `{{var:…}}` is given or defined, the server's
    /// environment is known, and the tests passed with what was recorded, even if they waited in vain.
    pub is_of_scope: bool,
}

impl Matching {
    /// The key of a request, without what the user ignores.
    pub(crate) fn key(&self, request: &Frame) -> Vec<u8> {
        let key = if self.ignore.is_empty() { request.key() } else { request.without(&self.ignore).key() };
        with_slashes(placeholder::decode_issued(key), &self.vars)
    }

    /// The same for a reply of the client. Clients word their errors freely, so only the code counts.
    pub(crate) fn outcome(&self, reply: &Frame) -> Vec<u8> {
        match reply.error() {
            Some(error) => {
                format!(r#"{{"error":{{"code":{}}}}}"#, error.get("code").unwrap_or(Json::NULL)).into()
            }
            None => reply.without(&self.ignore).outcome(),
        }
    }
}

pub(crate) fn digest(key: &[u8]) -> u128 {
    xxh3_128(key)
}

/// The digest of a key whose values at `holes` do not count, or `None` if it lacks one of them.
pub(crate) fn skeleton<'a>(key: &[u8], holes: impl IntoIterator<Item = &'a Location>) -> Option<u128> {
    let holes: Vec<_> = holes.into_iter().collect();
    let blanked = Location::set_all(Json::parse(key)?, holes.iter().copied(), b"null")?;
    let places: String = holes.iter().map(ToString::to_string).collect();
    Some(digest(&[Json::parse(&blanked)?.canonical(), places.into()].concat()))
}

/// A few bits for each field of a key, so that the likely nearest of a million recordings can be
/// picked without reading them.
#[derive(Clone, Copy)]
pub(crate) struct Sketch([u64; 2]);

impl Sketch {
    pub(crate) fn of(key: &[u8]) -> Self {
        const MOST_FIELDS: usize = 32;
        let mut bits = [0; 2];
        let mut start = 0;
        for end in memchr::memchr_iter(b',', key).take(MOST_FIELDS - 1).chain([key.len()]) {
            let hash = xxh3_64(&key[std::mem::replace(&mut start, end + 1)..end]);
            for bit in [hash, hash >> 8, hash >> 16] {
                bits[(bit >> 6 & 1) as usize] |= 1 << (bit & 63);
            }
        }
        Self(bits)
    }

    pub(crate) fn distance(self, other: Self) -> u32 {
        (self.0[0] ^ other.0[0]).count_ones() + (self.0[1] ^ other.0[1]).count_ones()
    }
}
