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
    let (mut runs, mut start) = (Vec::new(), 0);
    while let Some(window) = json.get(start..start + SHORTEST) {
        // From the end, so that most bytes of ordinary text are never looked at.
        if let Some(other) = window.iter().rposition(|&byte| !MAY_BE_HELD[usize::from(byte)]) {
            start += other + 1;
            continue;
        }
        let is_whole = |block: &&[u8; 32]| block.iter().fold(true, |all, &byte| all & may_be_held(byte));
        let mut end = start + SHORTEST;
        end += 32 * json[end..].as_chunks().0.iter().take_while(is_whole).count();
        end += json[end..].iter().take_while(|&&byte| MAY_BE_HELD[usize::from(byte)]).count();
        runs.push(start..end);
        start = end;
    }
    runs
}

/// Free of branches, so that the compiler does many bytes at once. `-./0…9:` are neighbours in ASCII.
const fn may_be_held(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26)
        | (byte.wrapping_sub(b'-') < 14)
        | (byte == b'_')
        | (byte == b'+')
        | (byte == b'=')
        | (byte == b'~')
}

/// For one byte, a table is quicker.
static MAY_BE_HELD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] = may_be_held(byte as u8);
        byte += 1;
    }
    table
};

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
