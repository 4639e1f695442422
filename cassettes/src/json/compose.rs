//! Puts JSON together from parts whose bytes stay as they are.

use std::ops::Range;

use super::Json;

pub fn array(items: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let mut out = Vec::new();
    write_list(*b"[]", items, &mut out, |item, out| out.extend_from_slice(item.as_ref()));
    out
}

pub fn object<'a>(members: impl IntoIterator<Item = (Json<'a>, Json<'a>)>) -> Vec<u8> {
    let mut out = Vec::new();
    write_list(*b"{}", members, &mut out, |(key, value), out| out.extend([key.0, b":", value.0].concat()));
    out
}

pub(super) fn write_list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(close);
}

/// Replaces spans of `bytes`. Of spans that overlap, the first to start wins, then the longest.
pub fn splice<T: AsRef<[u8]>>(bytes: &[u8], mut edits: Vec<(Range<usize>, T)>) -> Vec<u8> {
    edits.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
    let added: usize = edits.iter().map(|(_, replacement)| replacement.as_ref().len()).sum();
    let mut spliced = Vec::with_capacity(bytes.len() + added);
    let mut at = 0;
    for (span, replacement) in edits {
        if span.start >= at {
            spliced.extend_from_slice(&bytes[at..span.start]);
            spliced.extend_from_slice(replacement.as_ref());
            at = span.end;
        }
    }
    spliced.extend_from_slice(&bytes[at..]);
    spliced
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the format's own types have only strings for keys")
}
