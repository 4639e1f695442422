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

fn decode(mut escaped: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(escaped.len());
    while let Some(at) = memchr::memchr(b'\\', escaped) {
        text.extend_from_slice(&escaped[..at]);
        escaped = &escaped[at + decode_escape(&escaped[at..], &mut text)..];
    }
    text.extend_from_slice(escaped);
    text
}

/// Where byte `offset` of the decoded text comes from in `escaped`.
pub(crate) fn source_offset(escaped: &[u8], offset: usize) -> usize {
    let (mut at, mut decoded, mut scratch) = (0, 0, Vec::new());
    while let Some(plain) =
        memchr::memchr(b'\\', &escaped[at..escaped.len().min(at + offset.saturating_sub(decoded))])
    {
        scratch.clear();
        at += plain + decode_escape(&escaped[at + plain..], &mut scratch);
        decoded += plain + scratch.len();
    }
    at + offset.saturating_sub(decoded)
}

/// Decodes the escape at the start of `escaped` and returns its length.
pub(crate) fn decode_escape(escaped: &[u8], text: &mut Vec<u8>) -> usize {
    let unit = |at: usize| {
        let digits = escaped.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let Some(first) = unit(0) else {
        text.push(match escaped.get(1) {
            Some(b'b') => 8,
            Some(b'f') => 12,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            other => *other.unwrap_or(&b'\\'),
        });
        return escaped.len().min(2);
    };
    match char::decode_utf16([first].into_iter().chain(unit(6))).next() {
        Some(Ok(letter)) => {
            text.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            6 * letter.len_utf16()
        }
        _ => {
            text.extend([0xED, 0x80 | (first >> 6 & 0x3F) as u8, 0x80 | (first & 0x3F) as u8]);
            6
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
