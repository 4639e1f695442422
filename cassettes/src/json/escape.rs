//! String escapes, over bytes: a lone surrogate or a stray 0xFF survives the round trip.

use std::borrow::Cow;

/// Decodes the inside of a string. A lone surrogate becomes the three bytes that UTF-8 would give it.
#[inline]
pub fn unescape(escaped: &[u8]) -> Cow<'_, [u8]> {
    if has_escape(escaped) { Cow::Owned(decode(escaped)) } else { Cow::Borrowed(escaped) }
}

/// Most strings are keys, which are too short to pay for a call.
#[inline]
pub(super) fn has_escape(text: &[u8]) -> bool {
    if text.len() < 16 {
        text.iter().any(|&byte| matches!(byte, b'\\'))
    } else {
        memchr::memchr(b'\\', text).is_some()
    }
}

/// Where there is one escape the next is often near, too near to pay for a call.
#[inline]
fn next_backslash(text: &[u8]) -> Option<usize> {
    let (near, far) = text.split_at(text.len().min(16));
    near.iter().position(|&byte| byte == b'\\').or_else(|| Some(near.len() + memchr::memchr(b'\\', far)?))
}

fn decode(mut escaped: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(escaped.len());
    while let Some(at) = next_backslash(escaped) {
        // A copy of a fixed length needs no call either.
        match escaped.first_chunk::<16>().filter(|_| at <= 16) {
            Some(block) => {
                text.extend_from_slice(block);
                text.truncate(text.len() - 16 + at);
            }
            None => text.extend_from_slice(&escaped[..at]),
        }
        escaped = &escaped[at + decode_escape(&escaped[at..], &mut text)..];
    }
    text.extend_from_slice(escaped);
    text
}

/// Where byte `offset` of the decoded text comes from in `escaped`.
pub(crate) fn source_offset(escaped: &[u8], offset: usize) -> usize {
    let ((mut at, mut decoded), mut scratch) = (short_escapes(escaped, offset), Vec::new());
    while let Some(plain) =
        next_backslash(&escaped[at..escaped.len().min(at + offset.saturating_sub(decoded))])
    {
        scratch.clear();
        at += plain + decode_escape(&escaped[at + plain..], &mut scratch);
        decoded += plain + scratch.len();
    }
    at + offset.saturating_sub(decoded)
}

/// Skips blocks in which each backslash begins an escape of two bytes, as in JSON text, until nearly `most` bytes
/// are decoded. Returns both lengths.
fn short_escapes(escaped: &[u8], most: usize) -> (usize, usize) {
    const BLOCK: usize = 64;
    let (mut at, mut decoded) = (0, 0);
    while let Some(block) = escaped[at..].first_chunk::<{ BLOCK + 1 }>().filter(|_| decoded + BLOCK <= most) {
        // Free of branches, so that the compiler does many bytes at once.
        let (mut escapes, mut has_others) = (0u8, false);
        for (&byte, &next) in block[..BLOCK].iter().zip(&block[1..]) {
            escapes += u8::from(byte == b'\\');
            has_others |= (byte == b'\\') & ((next == b'\\') | (next == b'u'));
        }
        if has_others {
            break;
        }
        let length = BLOCK + usize::from(block[BLOCK - 1] == b'\\');
        (at, decoded) = (at + length, decoded + length - usize::from(escapes));
    }
    (at, decoded)
}

/// Decodes the escape at the start of `escaped` and returns its length.
#[inline(always)]
pub(crate) fn decode_escape(escaped: &[u8], text: &mut Vec<u8>) -> usize {
    let byte = match escaped.get(1) {
        Some(b'b') => 8,
        Some(b'f') => 12,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(b'u') if let Some(length) = decode_unit(escaped, text) => return length,
        other => *other.unwrap_or(&b'\\'),
    };
    text.push(byte);
    escaped.len().min(2)
}

/// The same for `\u`, if four digits follow.
fn decode_unit(escaped: &[u8], text: &mut Vec<u8>) -> Option<usize> {
    let unit = |at: usize| {
        let digits = escaped.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let first = unit(0)?;
    match char::decode_utf16([first].into_iter().chain(unit(6))).next() {
        Some(Ok(letter)) => {
            text.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            Some(6 * letter.len_utf16())
        }
        _ => {
            text.extend([0xED, 0x80 | (first >> 6 & 0x3F) as u8, 0x80 | (first & 0x3F) as u8]);
            Some(6)
        }
    }
}

/// Encodes text for the inside of a string, escaping no more than it must.
pub(super) fn escape(mut text: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len() + 2);
    while let [byte, rest @ ..] = text {
        text = rest;
        match (byte, rest) {
            (b'"' | b'\\', _) => escaped.extend([b'\\', *byte]),
            (b'\n', _) => escaped.extend(b"\\n"),
            (b'\r', _) => escaped.extend(b"\\r"),
            (b'\t', _) => escaped.extend(b"\\t"),
            (..0x20, _) => escaped.extend(format!("\\u{byte:04x}").bytes()),
            (0xED, [high @ 0xA0..=0xBF, low @ 0x80..=0xBF, rest @ ..]) => {
                let surrogate = 0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F);
                escaped.extend(format!("\\u{surrogate:04x}").bytes());
                text = rest;
            }
            _ => escaped.push(*byte),
        }
    }
    escaped
}

/// Encodes text as a whole JSON string.
pub fn quote(text: impl AsRef<[u8]>) -> Vec<u8> {
    [b"\"", &*escape(text.as_ref()), b"\""].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_offset_leads_back_to_its_source_wherever_a_block_ends() {
        for rare in ["", r"\\", r"\\\n", r"\u0041", r"\\u0041"] {
            for shift in 0..70 {
                let common = r#"{\"a\":\"\"}\n"#.repeat(12);
                let escaped = ["x".repeat(shift), common.clone(), rare.into(), common].concat().into_bytes();
                let text = unescape(&escaped);
                for offset in 0..=text.len() {
                    assert_eq!(*unescape(&escaped[..source_offset(&escaped, offset)]), text[..offset]);
                }
            }
        }
    }
}
