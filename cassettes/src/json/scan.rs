//! Finds where JSON values end, checking the grammar and nothing else.
//!
//! Unlike a parser it accepts lone surrogates, bytes that are not UTF-8 inside strings, numbers of
//! any size, `NaN` and `Infinity`, and nesting of any depth, because a proxy must carry whatever its
//! peers accept.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Invalid {
    /// Correct as far as it goes.
    CutShort,
    At(usize),
}

/// The offset just past what was scanned.
pub(crate) type Scanned = Result<usize, Invalid>;

#[inline]
pub(crate) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

#[inline]
fn peek(bytes: &[u8], at: usize) -> Result<u8, Invalid> {
    bytes.get(at).copied().ok_or(Invalid::CutShort)
}

#[inline]
fn expect(bytes: &[u8], at: usize, wanted: u8) -> Scanned {
    if peek(bytes, at)? == wanted { Ok(at + 1) } else { Err(Invalid::At(at)) }
}

/// Scans the value that starts at `at`.
#[inline]
pub(crate) fn value(bytes: &[u8], at: usize) -> Scanned {
    value_in(Grammar::WithNan, bytes, at)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grammar {
    Standard,
    /// Also takes `NaN`, `Infinity` and `-Infinity`, which Python reads and writes.
    WithNan,
}

#[inline]
pub(crate) fn value_in(grammar: Grammar, bytes: &[u8], at: usize) -> Scanned {
    match peek(bytes, at)? {
        b'"' => string(bytes, at),
        b'{' | b'[' => container(grammar, bytes, at),
        _ => literal(grammar, bytes, at),
    }
}

fn container(grammar: Grammar, bytes: &[u8], mut at: usize) -> Scanned {
    let mut open = Nesting::default();
    loop {
        at = match peek(bytes, at)? {
            b'"' => string(bytes, at)?,
            bracket @ (b'{' | b'[') => {
                let is_object = bracket == b'{';
                at = skip_space(bytes, at + 1);
                if peek(bytes, at)? != closer(is_object) {
                    open.push(is_object);
                    if is_object {
                        at = key(bytes, at)?.1;
                    }
                    continue;
                }
                at + 1
            }
            _ => literal(grammar, bytes, at)?,
        };
        loop {
            let Some(in_object) = open.last() else { return Ok(at) };
            at = skip_space(bytes, at);
            if peek(bytes, at)? == b',' {
                at = skip_space(bytes, at + 1);
                if in_object {
                    at = key(bytes, at)?.1;
                }
                break;
            }
            at = expect(bytes, at, closer(in_object))?;
            open.pop();
        }
    }
}

/// Scans the object that starts at `at`, leaving each value to `member`, which gets the key with its
/// quotes and the offset of the value. So a caller can look inside in the one pass.
#[inline]
pub(crate) fn object<'a>(
    bytes: &'a [u8],
    at: usize,
    mut member: impl FnMut(&'a [u8], usize) -> Scanned,
) -> Scanned {
    let mut at = skip_space(bytes, expect(bytes, at, b'{')?);
    if peek(bytes, at)? == b'}' {
        return Ok(at + 1);
    }
    loop {
        let (name, start) = key(bytes, at)?;
        at = skip_space(bytes, member(name, start)?);
        if peek(bytes, at)? != b',' {
            return expect(bytes, at, b'}');
        }
        at = skip_space(bytes, at + 1);
    }
}

/// Returns the key at `at`, with its quotes, and the offset of its value.
#[inline]
pub(crate) fn key(bytes: &[u8], at: usize) -> Result<(&[u8], usize), Invalid> {
    expect(bytes, at, b'"')?;
    let end = string(bytes, at)?;
    let colon = expect(bytes, skip_space(bytes, end), b':')?;
    Ok((&bytes[at..end], skip_space(bytes, colon)))
}

/// Scans the string whose opening quote is at `at`.
#[inline]
pub(crate) fn string(bytes: &[u8], at: usize) -> Scanned {
    let end = plain_run(bytes, at + 1);
    if bytes.get(end) == Some(&b'"') { Ok(end + 1) } else { escaped_string(bytes, end) }
}

fn escaped_string(bytes: &[u8], mut at: usize) -> Scanned {
    // Blocks pay only in a long string, and after one that had a rarer escape the next may well have too.
    let mut next_try = at + BLOCK;
    loop {
        if at >= next_try {
            at = plain_run(bytes, common_blocks(bytes, at));
            next_try = at + 2 * BLOCK;
        }
        at = match peek(bytes, at)? {
            b'"' => return Ok(at + 1),
            b'\\' => plain_run(bytes, escape(bytes, at + 1)?),
            _ => return Err(Invalid::At(at)),
        };
    }
}

const BLOCK: usize = 32;

/// Skips blocks of a string that have no other escapes than `\"`, `\n` and `\t`, of which source code and
/// JSON text are full. It starts and ends outside an escape.
fn common_blocks(bytes: &[u8], start: usize) -> usize {
    if bytes.get(start) != Some(&b'\\') {
        return start;
    }
    let mut at = start;
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 1 }>() {
        // Free of branches, so that the compiler does many bytes at once.
        let is_common = |(&before, &byte): (&u8, &u8)| {
            let is_escaped = before == b'\\';
            (is_escaped & ((byte == b'"') | (byte == b'n') | (byte == b't')))
                | (!is_escaped & (byte ^ 2 > b' '))
        };
        if !block[..BLOCK].iter().zip(&block[1..]).fold(true, |all, pair| all & is_common(pair)) {
            break;
        }
        at += BLOCK;
    }
    // The byte at `at` has been checked, unless it begins an escape.
    at + usize::from(bytes[at] != b'\\')
}

/// Scans the array that starts at `at`, leaving each item to `item`, which gets its index and its offset.
pub(crate) fn array(bytes: &[u8], at: usize, mut item: impl FnMut(usize, usize) -> Scanned) -> Scanned {
    let (mut at, mut index) = (skip_space(bytes, expect(bytes, at, b'[')?), 0);
    if peek(bytes, at)? == b']' {
        return Ok(at + 1);
    }
    loop {
        at = skip_space(bytes, item(index, at)?);
        if peek(bytes, at)? != b',' {
            return expect(bytes, at, b']');
        }
        (at, index) = (skip_space(bytes, at + 1), index + 1);
    }
}

/// Skips to the next quote, backslash or control character. This is where every message spends its
/// time, so it looks at a word at a time, and at whole blocks once a run proves long.
fn plain_run(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Flipping one bit turns a quote into a space, just above the control characters.
    let special = |byte: u8| (byte ^ 2 <= b' ') | (byte == b'\\');
    let below = |word: u64, flip: u8, limit: u8| {
        (word ^ (ONES * u64::from(flip))).wrapping_sub(ONES * u64::from(limit))
    };
    let long = at + 24;
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*word);
        let found = (below(word, 2, b' ' + 1) | below(word, b'\\', 1)) & !word & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
        if at == long {
            let blocks = bytes[at..].as_chunks::<32>().0.iter();
            at += 32
                * blocks
                    .take_while(|block| !block.iter().fold(false, |any, &byte| any | special(byte)))
                    .count();
        }
    }
    at + bytes.iter().skip(at).take_while(|&&byte| !special(byte)).count()
}

fn literal(grammar: Grammar, bytes: &[u8], at: usize) -> Scanned {
    match peek(bytes, at)? {
        b't' => word(bytes, at, b"true"),
        b'f' => word(bytes, at, b"false"),
        b'n' => word(bytes, at, b"null"),
        _ => number(bytes, at).or_else(|invalid| match non_finite(&bytes[at..]) {
            Some(word) if grammar == Grammar::WithNan => Ok(at + word.len()),
            _ => Err(invalid),
        }),
    }
}

pub(super) fn non_finite(text: &[u8]) -> Option<&'static str> {
    ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text.starts_with(word.as_bytes()))
}

fn escape(bytes: &[u8], at: usize) -> Scanned {
    match peek(bytes, at)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 1),
        b'u' => (0..4).try_fold(at + 1, |at, _| {
            if peek(bytes, at)?.is_ascii_hexdigit() { Ok(at + 1) } else { Err(Invalid::At(at)) }
        }),
        _ => Err(Invalid::At(at)),
    }
}

fn word(bytes: &[u8], at: usize, word: &[u8]) -> Scanned {
    word.iter().try_fold(at, |at, &letter| expect(bytes, at, letter))
}

fn number(bytes: &[u8], mut at: usize) -> Scanned {
    let digits = |at: usize| {
        if !peek(bytes, at)?.is_ascii_digit() {
            return Err(Invalid::At(at));
        }
        Ok(at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count())
    };
    at += usize::from(peek(bytes, at)? == b'-');
    at = if peek(bytes, at)? == b'0' { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(peek(bytes, at + 1)?, b'+' | b'-')))?;
    }
    Ok(at)
}

fn closer(is_object: bool) -> u8 {
    if is_object { b'}' } else { b']' }
}

/// A stack of bits, one for each open container, that allocates only past 64 levels.
#[derive(Default)]
struct Nesting {
    depth: usize,
    innermost: u64,
    outer: Vec<u64>,
}

impl Nesting {
    fn push(&mut self, is_object: bool) {
        if self.depth > 0 && self.depth.is_multiple_of(64) {
            self.outer.push(self.innermost);
        }
        self.innermost = self.innermost << 1 | u64::from(is_object);
        self.depth += 1;
    }

    fn pop(&mut self) {
        self.depth -= 1;
        self.innermost >>= 1;
        if self.depth.is_multiple_of(64) {
            self.innermost = self.outer.pop().unwrap_or_default();
        }
    }

    fn last(&self) -> Option<bool> {
        (self.depth > 0).then_some(self.innermost & 1 == 1)
    }
}
