//! In a path below the folder of a variable, `/` and `\` are the same, so a cassette moves between systems.

use mcpreel_cassettes::{Var, json::quote};

pub(crate) fn is_folder(value: &[u8]) -> bool {
    matches!(value, [b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'\\' | b'/', ..])
}

/// A key with `/` in every path that starts with one of these variables, or with its placeholder.
pub(crate) fn with_slashes(key: Vec<u8>, vars: &[Var]) -> Vec<u8> {
    const BACKSLASH: &[u8] = br"\\";
    if vars.is_empty() || memchr::memmem::find(&key, BACKSLASH).is_none() {
        return key;
    }
    let spellings = |Var { name, value }: &Var| {
        let quoted = quote(value);
        [quoted[1..quoted.len() - 1].to_vec(), format!("{{{{var:{name}}}}}").into()]
    };
    let starts: Vec<_> =
        vars.iter().filter(|var| is_folder(var.value.as_bytes())).flat_map(spellings).collect();
    if starts.iter().all(|start| memchr::memmem::find(&key, start).is_none()) {
        return key;
    }
    let (mut changed, mut rest, mut is_in_path) = (Vec::with_capacity(key.len()), &key[..], false);
    while !rest.is_empty() {
        let start = starts.iter().filter(|start| rest.starts_with(start)).map(Vec::len).max();
        let (piece, after) =
            rest.split_at(start.unwrap_or(if rest[0] == b'\\' { 2.min(rest.len()) } else { 1 }));
        changed.extend(if is_in_path && piece == BACKSLASH { b"/" } else { piece });
        is_in_path = start.is_some() || (is_in_path && (piece == BACKSLASH || !b"\"\\".contains(&piece[0])));
        rest = after;
    }
    changed
}

/// Takes a part of a path off the front of `text`, whichever separators either has.
pub(crate) fn strip_path<'a>(text: &'a [u8], part: &[u8]) -> Option<&'a [u8]> {
    let (front, rest) = text.split_at_checked(part.len())?;
    let is_separator = |byte| b"/\\".contains(byte);
    front.iter().zip(part).all(|(a, b)| a == b || (is_separator(a) && is_separator(b))).then_some(rest)
}
