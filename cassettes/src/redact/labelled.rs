//! Finds a value whose name is itself a value beside it: `{"name": "DB_PASSWORD", "value": "X"}`.
//!
//! Kubernetes, Terraform, XML and multipart forms say it so, and so do the servers that drive a browser.

use std::ops::Range;

use super::{
    assignment::{self, Found},
    escaped::{Cursor, is_word_byte, name_around},
    names::is_among,
    values::{Form, Sighting},
};

/// The keys whose value names a setting, and those whose value names a field on a page.
const NAMES: &str = "name key id variable ParameterKey";
const FIELDS: &str = "element selector label field placeholder textbox";
/// How far from its label a value is looked for.
const REACH: usize = 512;
const LONGEST_LABEL: usize = 80;

/// The value that belongs to the label in which the name at `span` stands.
pub(super) fn value_beside(json: &[u8], span: Range<usize>, name: &str) -> Option<Found> {
    let mut cursor = Cursor { json, at: span.end };
    // A label may go on: `input[type='password']`, `Password field on the form`, `Password *`.
    if !cursor.eat("']") && !cursor.eat("\"]") && !cursor.eat("]") && cursor.eat(" ") {
        if !cursor.is_at(b"*(") && !is_among(cursor.eat_word(), "field input textbox box") {
            return None;
        }
        let mut rest = Cursor { json: &json[..json.len().min(cursor.at + LONGEST_LABEL)], ..cursor };
        cursor.at = rest.eat_bare(b"\n\"'`").end;
    }
    // `Forgot password` is a link.
    let word_before = span.start.checked_sub(2).map(|at| &json[name_around(json, at)]);
    if word_before.is_some_and(|word| is_among(word, "forgot forgotten reset show hide")) {
        return None;
    }
    let end = cursor.next().filter(|end| end.is_quote() || end.byte == b'\n')?;
    let (key, key_start) = key_before(json, span.start, end.byte)?;
    let is_field = is_among(key, FIELDS);
    if !is_field && !is_among(key, NAMES) {
        return None;
    }
    let mut part = cursor;
    if part.eat("\n\n\n\n") || part.eat("\n\n") {
        let text = part.eat_while(|next| !b"\n\"".contains(&next.byte));
        part.eat_white_space();
        return part.eat("--").then(|| (Sighting::new(text, name), Form::Setting));
    }
    if key == b"textbox" {
        cursor.eat_while(|next| !b":\n\"".contains(&next.byte));
        let text = cursor.eat(": ").then(|| cursor.eat_while(|next| !b"\n\"".contains(&next.byte)))?;
        return Some((Sighting::new(text, name), Form::Setting));
    }
    if key == b"variable" {
        cursor.eat(" {");
    }
    let keys = match key {
        b"variable" => "default",
        _ if is_field => "value text",
        _ => "value ParameterValue",
    };
    let is_quoted = end.is_quote();
    let record = Record {
        name,
        keys,
        is_quoted,
        outer_backslashes: if end.byte == b'"' { end.backslashes } else { 1 },
    };
    record.search(cursor).or_else(|| {
        let window = key_start.saturating_sub(REACH);
        let brace = window + memchr::memrchr2(b'{', b'}', &json[window..key_start])?;
        record
            .search(Cursor { json, at: brace + 1 })
            .filter(|(found, _)| is_quoted && json[brace] == b'{' && found.span.end < key_start)
    })
}

/// The key of the label that has a name at `at` and ends in `end`, and where that key starts.
fn key_before(json: &[u8], at: usize, end: u8) -> Option<(&[u8], usize)> {
    let window = at.saturating_sub(LONGEST_LABEL);
    let mut before = &json[window..at];
    if end != b'\n' {
        before = &before[..memchr::memrchr(end, before)?];
        // The quote of an attribute in a selector.
        let attribute = before.strip_suffix(b"=\\").unwrap_or_default();
        if attribute.iter().rfind(|&&byte| !is_word_byte(byte) && !b"-*^$~|".contains(&byte)) == Some(&b'[') {
            before = &before[..memchr::memrchr(end, before)?];
        }
    }
    let gap = before.iter().rev().take_while(|byte| b" \\\"':=".contains(byte)).count();
    let has_operator = before[before.len() - gap..].iter().any(|byte| b":=".contains(byte));
    let key = name_around(json, (window + before.len() - gap).checked_sub(1)?);
    let text = &json[key.clone()];
    (has_operator || matches!(text, b"variable" | b"textbox")).then_some((text, key.start))
}

struct Record<'a> {
    name: &'a str,
    /// The keys that may hold the value.
    keys: &'a str,
    is_quoted: bool,
    /// A quote with fewer backslashes ends the string that holds the record.
    outer_backslashes: usize,
}

impl Record<'_> {
    /// Looks from `cursor` to the end of the record.
    fn search(&self, mut cursor: Cursor) -> Option<Found> {
        let limit = cursor.at + REACH;
        while cursor.at < limit {
            if cursor.eat("}).fill(") || cursor.eat(").fill(") {
                return assignment::quoted(cursor, self.name).map(|found| (found, Form::Member));
            }
            let next = cursor.peek()?;
            let is_over = b"{}<>".contains(&next.byte)
                || (next.byte == b'"' && next.backslashes < self.outer_backslashes);
            // A dash and one space begin the next item. With more spaces, it is the sign of a diff.
            if is_over
                || (!self.is_quoted && cursor.rest().starts_with(b"- ") && !cursor.rest().starts_with(b"-  "))
            {
                return None;
            } else if !is_word_byte(next.byte) {
                cursor.next();
                continue;
            }
            let start = cursor.at;
            let key = cursor.eat_word();
            let mut after = cursor;
            let is_member = after.eat_quote().is_some();
            after.eat_spaces();
            if !after.is_at(b":=") {
                continue;
            } else if is_among(key, "name key") && !self.keys.contains("text") {
                return None;
            } else if is_among(key, self.keys) && is_member {
                return assignment::value_after(cursor.json, start..cursor.at, self.name);
            } else if is_among(key, self.keys) {
                after.next();
                return assignment::value(
                    after,
                    self.name,
                    if self.is_quoted { Form::Inline } else { Form::Setting },
                );
            }
        }
        None
    }
}
