//! A stretch of base64 inside a longer text, whose content can be changed.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

/// As they are, and as JSON escapes them.
const LINE_BREAKS: [&[u8]; 4] = [b"\r\n", b"\n", b"\\r\\n", b"\\n"];

#[derive(Clone, Debug, PartialEq)]
pub struct Encoded {
    pub span: Range<usize>,
    pub content: Vec<u8>,
    is_url_safe: bool,
    is_padded: bool,
}

impl Encoded {
    /// The base64 that `text` begins with.
    pub fn at_start(text: &[u8]) -> Option<Self> {
        Self::starting_at(text, 0)
    }

    /// The base64 around each of these places, at which a group of four characters starts.
    pub(crate) fn around_all(text: &[u8], mut places: Vec<usize>) -> Vec<Self> {
        places.sort_unstable();
        let (mut found, mut done) = (Vec::new(), 0);
        for at in places {
            if at < done {
                continue;
            }
            let encoded = Self::starting_at(text, start_before(&text[done..at]) + done);
            done = encoded.as_ref().map_or(at, |it| it.span.end);
            found.extend(encoded);
        }
        found
    }

    fn starting_at(text: &[u8], start: usize) -> Option<Self> {
        let (mut digits, mut rest, mut line) = (Vec::new(), &text[start..], 0);
        loop {
            (rest, line) = match rest {
                [b'\\', digit @ b'/', rest @ ..] | [digit, rest @ ..] if is_base64(*digit) => {
                    digits.push(*digit);
                    (rest, line + 1)
                }
                _ => match LINE_BREAKS.iter().find_map(|it| rest.strip_prefix(*it)) {
                    Some(next @ [first, ..]) if is_full_line(line) && is_base64(*first) => (next, 0),
                    _ => break,
                },
            };
        }
        let surplus = usize::from(digits.len() % 4 == 1);
        digits.truncate(digits.len() - surplus);
        let padding =
            rest.iter().take(digits.len().wrapping_neg() % 4).take_while(|&&byte| byte == b'=').count();
        let mut encoded = Self {
            span: start..text.len() - rest.len() - surplus + padding,
            content: Vec::new(),
            is_url_safe: digits.iter().any(|byte| b"-_".contains(byte)),
            is_padded: padding > 0 || digits.len().is_multiple_of(4),
        };
        encoded.content = encoded.engine().decode(digits).ok()?;
        Some(encoded)
    }

    /// Other content, in the same kind of base64.
    pub fn encode(&self, content: &[u8]) -> Vec<u8> {
        self.engine().encode(content).into()
    }

    fn engine(&self) -> GeneralPurpose {
        let config = GeneralPurposeConfig::new()
            .with_encode_padding(self.is_padded)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent)
            .with_decode_allow_trailing_bits(true);
        GeneralPurpose::new(if self.is_url_safe { &alphabet::URL_SAFE } else { &alphabet::STANDARD }, config)
    }
}

/// Where the base64 starts that `text` ends in. It is taken in groups of four, so that it does not matter
/// what it is joined to.
fn start_before(mut text: &[u8]) -> usize {
    let (mut start, mut digits, mut line, mut is_first) = (text.len(), 0, 0, true);
    loop {
        if let Some(before) = LINE_BREAKS.iter().find_map(|it| text.strip_suffix(*it)) {
            let previous = before.iter().rev().take_while(|&&byte| is_base64(byte)).count();
            let previous =
                previous - usize::from(previous > 0 && before[..before.len() - previous].ends_with(b"\\"));
            if !is_full_line(previous) || !(is_first || is_full_line(line)) {
                return start;
            }
            (text, line, is_first) = (before, 0, false);
        }
        text = match text {
            [.., b'\\', b'u', _, _, _, _] => return start,
            [rest @ .., b'\\', b'/'] => rest,
            [.., b'\\', _] => return start,
            [rest @ .., digit] if is_base64(*digit) => rest,
            _ => return start,
        };
        (digits, line) = (digits + 1, line + 1);
        if digits % 4 == 0 {
            start = text.len();
        }
    }
}

/// Whether a line has as many digits as PEM or MIME puts on one.
fn is_full_line(digits: usize) -> bool {
    matches!(digits, 60 | 64 | 76)
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}
