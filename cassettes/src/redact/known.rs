//! Finds values that are known already, however they have been encoded since.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::recognise::{is_word_byte, starts_token};
use crate::json::escape;

#[derive(Clone, Default)]
pub(super) struct Known {
    /// Each spelling, with the index of its value's placeholder.
    spellings: Vec<(Finder<'static>, usize)>,
    /// Searches for the older spellings at once. Building it for each new value would be quadratic.
    older: Option<AhoCorasick>,
}

impl Known {
    pub(super) fn add(&mut self, value: &[u8], placeholder: usize) {
        self.spellings
            .extend(spellings(value).iter().map(|text| (Finder::new(text).into_owned(), placeholder)));
        if self.spellings.len() > self.indexed() + (self.indexed() / 8).max(32) {
            let texts = self.spellings.iter().map(|(finder, _)| finder.needle());
            self.older = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts).ok();
        }
    }

    fn indexed(&self) -> usize {
        self.older.as_ref().map_or(0, AhoCorasick::patterns_len)
    }

    /// Where a value stands as a whole token, and its placeholder.
    pub(super) fn find(&self, json: &[u8]) -> Vec<(Range<usize>, usize)> {
        let older = self.older.iter().flat_map(|older| older.find_iter(json));
        let older = older.map(|found| (found.range(), self.spellings[found.pattern().as_usize()].1));
        let newer = self.spellings[self.indexed()..].iter().flat_map(|(finder, placeholder)| {
            finder.find_iter(json).map(|at| (at..at + finder.needle().len(), *placeholder))
        });
        older.chain(newer).filter(|(span, _)| is_whole_token(json, span)).collect()
    }
}

fn is_whole_token(json: &[u8], span: &Range<usize>) -> bool {
    let runs_on =
        is_word_byte(json[span.end - 1]) && json.get(span.end).is_some_and(|&byte| is_word_byte(byte));
    // A number in JSON text would stop being JSON.
    let is_number = json[..span.start].trim_ascii_end().ends_with(b"\":")
        && json[span.clone()].iter().all(u8::is_ascii_digit);
    starts_token(json, span.start) && !runs_on && !is_number
}

/// The ways in which a value turns up inside a JSON string.
fn spellings(value: &[u8]) -> Vec<Vec<u8>> {
    const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    const PYTHON_QUOTE: &AsciiSet = &COMPONENT.remove(b'/');
    const JAVASCRIPT: &AsciiSet =
        &COMPONENT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
    if value.iter().all(|byte| is_word_byte(*byte) || *byte == b'-') {
        return vec![value.to_vec()];
    }
    let minimal = escape(value);
    let text = String::from_utf8_lossy(&minimal);
    let escaping = |wanted: fn(char) -> bool| -> Vec<u8> {
        let spell = |letter: char| match wanted(letter) {
            true => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            false => letter.to_string(),
        };
        text.chars().map(spell).collect::<String>().into_bytes()
    };
    // As written by Python, Go and PHP; then each again, for JSON within a string.
    let mut all =
        vec![escaping(|c| !c.is_ascii()), escaping(|c| "<>&".contains(c)), text.replace('/', "\\/").into()];
    all.push(minimal.clone());
    all.extend(all.iter().map(|once| escape(once)).collect::<Vec<_>>());
    for set in [COMPONENT, PYTHON_QUOTE, JAVASCRIPT] {
        let encoded = percent_encode(value, set).to_string();
        all.extend([encoded.replace("%20", "+").into(), encoded.into()]);
    }
    all.sort();
    all.dedup();
    all
}
