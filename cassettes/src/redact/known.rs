//! Finds values that are known already, however they have been encoded since.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};

use super::{
    escaped::{backslashes_before, is_word_byte, starts_token},
    needles::Needles,
};
use crate::{encoded::Encoded, json::decode_escape};

/// How many times a value may have been escaped: a string, JSON text in it, and so on.
const MOST_ESCAPES: usize = 4;
const UNMISTAKABLE: usize = 16;

/// Where a value stands, and the index of its placeholder.
type Found = Vec<(Range<usize>, usize)>;

#[derive(Clone, Default)]
pub(super) struct Known {
    values: Needles,
    /// Of each value that an encoding may change, the longest part that none does. Only a message
    /// with one of these in it is worth decoding.
    anchors: Needles,
    /// The placeholders of values that are found inside longer words too, as in `/bot123456:AAF…`.
    unmistakable: HashSet<usize>,
    /// Of each secret, the ends of its base64, in each of the three ways that it can be aligned.
    in_base64: Needles,
}

impl Known {
    pub(super) fn add(&mut self, value: &[u8], placeholder: usize) {
        self.values.add(value, placeholder);
        let parts = value.split(|&byte| !is_word_byte(byte) && byte != b'-' && byte != b'.');
        if let Some(anchor) = parts.max_by_key(|part| part.len()).filter(|part| part.len() < value.len()) {
            self.anchors.add(anchor, placeholder);
        }
        if value.contains(&b' ') {
            let in_a_form: Vec<_> =
                value.iter().map(|&byte| if byte == b' ' { b'+' } else { byte }).collect();
            self.values.add(&in_a_form, placeholder);
        }
    }

    /// Lets a secret be found in base64, and inside longer words if it is too long and odd to be there by chance.
    pub(super) fn widen(&mut self, value: &[u8], placeholder: usize) {
        const PIECE: usize = 9;
        for skipped in 0..3 {
            let groups = value.get(skipped..).map_or(&[][..], |rest| &rest[..rest.len() / 3 * 3]);
            // A line break may fall into one end of a long secret, but not into both.
            let ends = [&groups[..groups.len().min(PIECE)], &groups[groups.len().saturating_sub(PIECE)..]];
            let engines = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD];
            let needles: BTreeSet<_> = engines.iter().flat_map(|it| ends.map(|end| it.encode(end))).collect();
            for needle in needles {
                self.in_base64.add(needle.as_bytes(), placeholder);
            }
        }
        if value.len() >= UNMISTAKABLE
            && value.iter().any(u8::is_ascii_digit)
            && value.iter().any(u8::is_ascii_alphabetic)
        {
            self.unmistakable.insert(placeholder);
        }
    }

    /// Where a value stands as a whole token, and each stretch of base64 in which a secret may be.
    pub(super) fn find(&mut self, json: &[u8]) -> (Found, Vec<Encoded>) {
        for needles in [&mut self.values, &mut self.anchors, &mut self.in_base64] {
            needles.prepare();
        }
        let in_base64 = self.in_base64.find(json).map(|(span, _)| span.start).collect();
        (self.find_tokens(json), Encoded::around_all(json, in_base64))
    }

    /// Spans may overlap.
    fn find_tokens(&self, json: &[u8]) -> Found {
        let mut found = match self.anchors.find(json).next() {
            Some(_) => self.find_encoded(json, MOST_ESCAPES),
            None => self.find_plain(json),
        };
        found.retain(|(span, _)| {
            [span.start, span.end].iter().all(|&at| backslashes_before(json, at).is_multiple_of(2))
        });
        found
    }

    /// Where a value stands in bytes that are not JSON, whatever is beside it. It comes after [`Self::find`].
    pub(super) fn find_anywhere(&self, bytes: &[u8]) -> Found {
        self.values.find(bytes).collect()
    }

    fn find_plain(&self, text: &[u8]) -> Found {
        let stands = |(span, placeholder): &(Range<usize>, usize)| {
            let is_in_escape =
                || text[span.start.saturating_sub(5)..span.start].windows(2).any(|it| it == b"\\u");
            is_whole_token(text, span)
                || (span.len() >= UNMISTAKABLE && self.unmistakable.contains(placeholder) && !is_in_escape())
        };
        self.values.find(text).filter(stands).collect()
    }

    fn find_encoded(&self, text: &[u8], escapes: usize) -> Found {
        let mut found = self.find_plain(text);
        if let Some(url) = Decoded::of(text, b'%', decode_percent) {
            found.extend(url.trace(self.find_plain(&url.text)));
        }
        if let Some(string) = (escapes > 0).then(|| Decoded::of(text, b'\\', decode_escape)).flatten() {
            found.extend(string.trace(self.find_encoded(&string.text, escapes - 1)));
        }
        found
    }
}

fn is_whole_token(text: &[u8], span: &Range<usize>) -> bool {
    let runs_on =
        is_word_byte(text[span.end - 1]) && text.get(span.end).is_some_and(|&byte| is_word_byte(byte));
    // A number in JSON text would stop being JSON.
    let is_number = text[..span.start].trim_ascii_end().ends_with(b"\":")
        && text[span.clone()].iter().all(u8::is_ascii_digit);
    // A folder at the root, such as `/app`, is not the one in `/usr/app`.
    let is_top_folder = text[span.start] == b'/' && !text[span.start + 1..span.end].contains(&b'/');
    let is_inside_path = is_top_folder
        && matches!(text[..span.start], [.., before, last] if is_word_byte(last) && before != b'\\');
    starts_token(text, span.start) && !is_inside_path && !runs_on && !is_number
}

/// Text with one layer of encoding taken off.
struct Decoded {
    text: Vec<u8>,
    /// Where each escape ends, here and in the source.
    ends: Vec<(usize, usize)>,
}

impl Decoded {
    /// `decode` takes the escape that begins with `sign`, and returns its length. `None` if there is none.
    fn of(source: &[u8], sign: u8, decode: fn(&[u8], &mut Vec<u8>) -> usize) -> Option<Self> {
        let (mut text, mut ends, mut at) = (Vec::new(), Vec::new(), 0);
        while let Some(plain) = memchr::memchr(sign, &source[at..]) {
            text.extend_from_slice(&source[at..at + plain]);
            at += plain + decode(&source[at + plain..], &mut text);
            ends.push((text.len(), at));
        }
        (at > 0).then(|| Self { text: [&text, &source[at..]].concat(), ends })
    }

    /// The same places in the source. One that ends inside a character has none.
    fn trace(&self, found: Found) -> impl Iterator<Item = (Range<usize>, usize)> {
        let source = |at: usize| {
            let before = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
            let is_inside = self.text.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
            (!is_inside).then(|| before.last().map_or(at, |(end, source)| source + at - end))
        };
        found
            .into_iter()
            .filter_map(move |(span, index)| Some((source(span.start)?..source(span.end)?, index)))
    }
}

fn decode_percent(encoded: &[u8], text: &mut Vec<u8>) -> usize {
    let escape = &encoded[..encoded.len().min(3)];
    let mut decoded = percent_encoding::percent_decode(escape);
    text.extend(decoded.next());
    if decoded.next().is_none() { escape.len() } else { 1 }
}
