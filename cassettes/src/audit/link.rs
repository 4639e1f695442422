//! The bytes that the chain adds to a line.

use std::{
    fmt,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::SyntaxError;

/// A link is a line that ends in these two, with the digits of its hash between them.
pub(super) const BEFORE_HASH: &[u8] = b",\"chain\":\"";
pub(super) const AFTER_HASH: &[u8] = b"\"}\n";
/// From the first digit of a link's hash to the end of its line. The next hash starts with these bytes.
pub(super) const TAIL: usize = 64 + AFTER_HASH.len();
/// Ends a torn line. With the space it is no link, wherever its writer was stopped.
pub(super) const TORN_ENDING: &[u8] = b" \n";
pub(super) const BEFORE_SIGNER: &[u8] = b",\"signer\":\"";
pub(super) const BEFORE_SIGNATURE: &[u8] = b",\"signature\":\"";
pub(super) const AFTER_SIGNATURE: &[u8] = b"\"}";

/// Bytes that are written as lower-case hexadecimal digits, and in no other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hex<const BYTES: usize>(pub(super) [u8; BYTES]);

pub type Hash = Hex<32>;

impl<const BYTES: usize> Hex<BYTES> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";

    pub(super) fn digits(self) -> impl Iterator<Item = u8> {
        self.0.into_iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|half| Self::DIGITS[usize::from(half)])
    }

    fn from_digits(digits: &[u8]) -> Option<Self> {
        let value = |digit: u8| match digit {
            b'0'..=b'9' => Some(digit - b'0'),
            b'a'..=b'f' => Some(digit - b'a' + 10),
            _ => None,
        };
        let (mut bytes, (pairs, odd)) = ([0; BYTES], digits.as_chunks());
        for (byte, [high, low]) in bytes.iter_mut().zip(pairs) {
            *byte = value(*high)? << 4 | value(*low)?;
        }
        (pairs.len() == BYTES && odd.is_empty()).then_some(Self(bytes))
    }

    /// The value that `text` ends with, between `before` and `after`, and the bytes before its digits.
    pub(super) fn ending<'a>(text: &'a [u8], before: &[u8], after: &[u8]) -> Option<(&'a [u8], Self)> {
        let text = text.strip_suffix(after)?;
        let (start, digits) = text.split_at(text.len().checked_sub(2 * BYTES)?);
        start.ends_with(before).then(|| Some((start, Self::from_digits(digits)?)))?
    }
}

impl Hash {
    pub(super) fn of(hasher: Sha256) -> Self {
        Self(hasher.finalize().into())
    }
}

impl<const BYTES: usize> fmt::Display for Hex<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.digits().map(char::from).collect::<String>())
    }
}

impl<const BYTES: usize> Serialize for Hex<BYTES> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl FromStr for Hash {
    type Err = SyntaxError;

    fn from_str(digits: &str) -> Result<Self, SyntaxError> {
        Self::from_digits(digits.trim().to_ascii_lowercase().as_bytes())
            .ok_or_else(|| SyntaxError("a head is 64 hexadecimal digits, as `audit verify` prints it".into()))
    }
}

/// What a seal's signature is made over. The prefix keeps it from meaning anything elsewhere.
pub(super) fn signed_message(covered: Sha256) -> Vec<u8> {
    b"mcpreel seal 1 ".iter().copied().chain(Hash::of(covered).digits()).collect()
}

/// The key that a first link names. `hashed` is that line up to the digits of its hash.
pub(super) fn signer(hashed: &[u8]) -> Option<Hex<32>> {
    Some(Hex::ending(hashed.strip_suffix(BEFORE_HASH)?, BEFORE_SIGNER, b"\"")?.1)
}

/// The hash of the link that ends at `end`, if one does.
pub(super) fn hash_before(file: &File, end: u64) -> io::Result<Option<Hash>> {
    let ending = bytes_before(file, end, BEFORE_HASH.len() + TAIL)?;
    Ok(Hash::ending(&ending, BEFORE_HASH, AFTER_HASH).map(|(_, hash)| hash))
}

pub(super) fn bytes_before(mut file: &File, end: u64, most: usize) -> io::Result<Vec<u8>> {
    let start = file.seek(SeekFrom::Start(end.saturating_sub(most as u64)))?;
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact(&mut bytes).map(|()| bytes)
}
