//! Finds the tokens that have one of the [`SHAPES`].
//!
//! A search for so many prefixes at once would be slow. But every token is a long run of a few kinds of
//! byte, and such runs are rare and quick to find.

use std::{ops::Range, sync::LazyLock};

use super::{
    escaped::{Cursor, after_escape, is_word_byte, starts_token},
    shapes::{SHAPES, Shape, Tail},
    values,
    values::Sighting,
    words,
};

/// No token is shorter.
const SHORTEST: usize = 20;
/// A longer run is data, such as an image, in which any prefix may turn up by chance.
const LONGEST_SEARCHED: usize = 1024;

/// The shapes that may begin with each ASCII byte.
static BY_FIRST_BYTE: LazyLock<Vec<Vec<&Shape>>> = LazyLock::new(|| {
    let mut table = vec![Vec::new(); 128];
    for shape in SHAPES {
        let bytes = match shape.0.as_bytes()[0] {
            b'?' => b'0'..=b'z',
            b'#' => b'0'..=b'9',
            byte => byte..=byte,
        };
        for byte in bytes {
            table[usize::from(byte)].push(shape);
        }
    }
    table
});

pub(super) fn find(json: &[u8]) -> Vec<Sighting> {
    let mut found = Vec::<Sighting>::new();
    for run in long_runs(json) {
        let first = after_escape(json, run.clone());
        let searched = if run.len() > LONGEST_SEARCHED { 64 } else { run.len() - SHORTEST };
        // What follows a percent escape or a colour code is a few bytes into the run.
        let may_start = |at: usize| at <= first + 3 || !json[at - 1].is_ascii_alphanumeric();
        for start in (first..=run.start + searched).filter(|&at| may_start(at)) {
            if found.last().is_some_and(|last| start < last.span.end) {
                continue;
            }
            let shapes = BY_FIRST_BYTE[usize::from(json[start])].iter();
            found.extend(
                shapes
                    .filter(|shape| has_prefix(&json[start..run.end], shape.0))
                    .find_map(|shape| token(json, start, shape)),
            );
        }
    }
    found
}

/// The runs of at least [`SHORTEST`] bytes that a token may hold.
fn long_runs(json: &[u8]) -> Vec<Range<usize>> {
    // Free of branches, so that the compiler does 32 bytes at once. `-./0…9:` are neighbours in ASCII.
    let is_other = |byte: u8| {
        let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
        !(is_letter
            | (byte.wrapping_sub(b'-') < 14)
            | (byte == b'_')
            | (byte == b'+')
            | (byte == b'=')
            | (byte == b'~'))
    };
    let (blocks, rest) = json.as_chunks::<32>();
    let mut last = [b' '; 32];
    last[..rest.len()].copy_from_slice(rest);
    let (mut runs, mut start) = (Vec::new(), 0);
    for (block, offset) in blocks.iter().chain([&last]).zip((0..).step_by(32)) {
        let mut others = [0; 32];
        for (other, &byte) in others.iter_mut().zip(block) {
            *other = u8::from(is_other(byte));
        }
        let words: [u64; 4] = std::array::from_fn(|at| u64::from_le_bytes(others.as_chunks().0[at]));
        // A long run covers a whole word, so most blocks neither hold one nor end one.
        if words.iter().fold(offset - start < 8, |all, &word| all & (word != 0)) {
            start = offset + 32 - words[3].leading_zeros() as usize / 8;
            continue;
        }
        for (word, offset) in words.into_iter().zip((offset..).step_by(8)) {
            let end = offset + word.trailing_zeros() as usize / 8;
            if end - start >= SHORTEST && word != 0 {
                runs.push(start..end);
            }
            start = if word == 0 { start } else { offset + 8 - word.leading_zeros() as usize / 8 };
        }
    }
    runs
}

fn has_prefix(text: &[u8], prefix: &str) -> bool {
    let fits = |(&byte, wanted): (&u8, u8)| match wanted {
        b'#' => byte.is_ascii_digit(),
        b'?' => is_word_byte(byte) || b"-.~".contains(&byte),
        _ => byte == wanted,
    };
    // From the end, where the prefixes with wildcards have their fixed part.
    text.get(..prefix.len()).is_some_and(|text| text.iter().zip(prefix.bytes()).rev().all(fits))
}

fn token(json: &[u8], start: usize, &(prefix, kind, length, name): &Shape) -> Option<Sighting> {
    // A short prefix may be the middle of a name, as in `task-sk-…`.
    let is_in_name = prefix.len() < 4
        && matches!(json[..start], [.., first, last, b'-'] if first != b'\\' && last.is_ascii_alphanumeric());
    if !starts_token(json, start) || is_in_name {
        return None;
    }
    let others: &[u8] = match kind {
        Tail::Alphanumeric | Tail::Hex => b"",
        Tail::Upper => b"-",
        Tail::Word | Tail::Exact => b"_-",
        Tail::Dotted | Tail::Jwt => b"_-.~",
        Tail::Base64 => b"_-+/=",
    };
    let mut span = Cursor { json, at: start + prefix.len() }
        .eat_while(|next| next.byte.is_ascii_alphanumeric() || others.contains(&next.byte));
    span.end -= json[span.clone()].iter().rev().take_while(|&&byte| byte == b'.').count();
    let tail = &json[span.clone()];
    let fits = match kind {
        Tail::Word | Tail::Dotted | Tail::Base64 => tail.len() >= length,
        Tail::Jwt => tail.len() >= length && tail.iter().filter(|&&byte| byte == b'.').count() >= 2,
        Tail::Exact | Tail::Alphanumeric => tail.len() == length,
        Tail::Upper => {
            tail.iter().filter(|&&byte| byte != b'-').count() == length
                && !tail.iter().any(u8::is_ascii_lowercase)
        }
        Tail::Hex => tail.len() == length && tail.iter().all(u8::is_ascii_hexdigit),
    };
    // Without punctuation in it, a prefix may be a part of any base64.
    let is_in_base64 = prefix.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && kind != Tail::Jwt
        && (json[..start].ends_with(b"+")
            || json[span.end..].starts_with(b"+")
            || is_wrapped(json, start..span.end));
    let whole = if prefix.ends_with('/') { span } else { start..span.end };
    let judged = if tail.is_empty() { &json[whole.clone()] } else { tail };
    (fits && !is_in_base64 && !words::is_phrase(judged) && !values::is_masked(judged))
        .then(|| Sighting::new(whole, name))
}

/// Whether this is one line of base64 that goes on in the next, as in a certificate.
fn is_wrapped(json: &[u8], line: Range<usize>) -> bool {
    let mut next = Cursor { json, at: line.end };
    matches!(line.len(), 64 | 76) && next.eat("\n") && next.eat_word().len() >= 16
}
