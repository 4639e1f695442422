//! Recognises secrets by their shape or by the name before them.
//!
//! It works on JSON as it is written, escapes and all. So one pass serves a message, the JSON inside
//! its text blocks and a line of a log, and everything but the secret keeps its bytes.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::names;
use crate::{json::unescape, placeholder::is_name_byte};

/// A secret, where it stands.
pub(super) struct Sighting {
    pub(super) span: Range<usize>,
    pub(super) name: String,
    /// How many times the text there is escaped.
    pub(super) escapes: usize,
    /// For a value that is not a string, the quote that its placeholder needs.
    pub(super) quote: Vec<u8>,
}

impl Sighting {
    pub(super) fn new(span: Range<usize>, name: &str) -> Self {
        Self { span, name: name.to_owned(), escapes: 1, quote: Vec::new() }
    }

    pub(super) fn value(&self, json: &[u8]) -> Vec<u8> {
        (0..self.escapes).fold(json[self.span.clone()].to_vec(), |text, _| unescape(&text).into_owned())
    }
}

/// The prefix of a well-known token, the least that follows it, and its name.
const SHAPES: [(&str, usize, &str); 21] = [
    ("sk-", 20, "api_key"),
    ("sk_live_", 16, "stripe_key"),
    ("sk_test_", 16, "stripe_key"),
    ("rk_live_", 16, "stripe_key"),
    ("ghp_", 30, "github_token"),
    ("gho_", 30, "github_token"),
    ("ghu_", 30, "github_token"),
    ("ghs_", 30, "github_token"),
    ("ghr_", 30, "github_token"),
    ("github_pat_", 30, "github_token"),
    ("glpat-", 20, "gitlab_token"),
    ("xoxb-", 20, "slack_token"),
    ("xoxp-", 20, "slack_token"),
    ("xapp-", 20, "slack_token"),
    ("AKIA", 16, "aws_key_id"),
    ("ASIA", 16, "aws_key_id"),
    ("AIza", 35, "google_api_key"),
    ("hf_", 30, "huggingface_token"),
    ("npm_", 36, "npm_token"),
    ("pypi-Ag", 40, "pypi_token"),
    ("eyJ", 30, "jwt"),
];
const MARKERS: [&str; 4] = ["://", "Bearer ", "Basic ", "-----BEGIN "];

static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let hints = SHAPES.iter().map(|shape| shape.0).chain(MARKERS).chain(names::HINTS);
    let mut builder = AhoCorasick::builder();
    // The prefilter does the work; a DFA would only make start-up slower.
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    builder.build(hints).expect("a few short patterns always fit")
});

/// Each secret, and whether it was known by its shape rather than by what stands before it.
pub(super) fn built_in(json: &[u8]) -> Vec<(Sighting, bool)> {
    let (mut found, mut from, mut judged) = (Vec::new(), 0, 0);
    while let Some(hint) = HINTS.find(aho_corasick::Input::new(json).range(from..)) {
        let sighting = match (SHAPES.get(hint.pattern().as_usize()), &json[hint.range()]) {
            (Some(shape), _) => shaped(json, hint.start(), shape),
            (_, b"://") => url_password(json, hint.end()),
            (_, b"Bearer " | b"Basic ") => credential(json, hint.range()),
            (_, b"-----BEGIN ") => private_key(json, hint.start()),
            _ if hint.start() < judged => None,
            _ => {
                let name = name_around(json, hint.start());
                judged = name.end;
                let is_assigned = json.get(name.end) == Some(&b'=');
                named(json, name, |name, is_setting| {
                    let is_secret = if is_setting { names::is_secret_setting } else { names::is_secret_key };
                    is_secret(name) || (is_assigned && names::is_signature(name))
                })
                .filter(|it| !names::is_harmless(&it.name, &json[it.span.clone()]))
            }
        };
        from = sighting.as_ref().map_or(hint.end(), |sighting| sighting.span.end.max(hint.end()));
        found.extend(sighting.map(|sighting| (sighting, hint.pattern().as_usize() < SHAPES.len())));
    }
    found
}

/// Whether a token can begin here: not inside a word or an escape, but perhaps just after an escape.
pub(super) fn starts_token(json: &[u8], at: usize) -> bool {
    match &json[..at] {
        [.., b'\\'] => backslashes_before(json, at).is_multiple_of(2),
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        // The end of a colour code in a log.
        [code @ .., b'm']
            if code.iter().rev().find(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(&b'[') =>
        {
            true
        }
        [.., before] => !is_word_byte(*before) || !json.get(at).is_some_and(|&own| is_word_byte(own)),
        [] => true,
    }
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn backslashes_before(json: &[u8], at: usize) -> usize {
    json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count()
}

/// The end of the run of bytes from `at` that `accept` takes. No token is longer than the bound,
/// which keeps the whole scan linear.
fn run(json: &[u8], at: usize, accept: impl Fn(u8) -> bool) -> usize {
    const LONGEST_TOKEN: usize = 16 * 1024;
    at + json[at..].iter().take(LONGEST_TOKEN).take_while(|&&byte| accept(byte)).count()
}

fn shaped(json: &[u8], start: usize, &(prefix, least, name): &(&str, usize, &str)) -> Option<Sighting> {
    if !starts_token(json, start) || json[..start].ends_with(b"-") {
        return None;
    }
    let is_jwt = name == "jwt";
    let end = run(json, start + prefix.len(), |byte| {
        is_word_byte(byte) || byte == b'-' || (is_jwt && byte == b'.')
    });
    let tail = &json[start + prefix.len()..end];
    let tail = tail.strip_suffix(b".").unwrap_or(tail);
    let fits = match prefix {
        "eyJ" => tail.iter().filter(|&&byte| byte == b'.').count() >= 2,
        "AKIA" | "ASIA" => tail.len() == least && !tail.iter().any(u8::is_ascii_lowercase),
        "AIza" => tail.len() == least,
        // Keeps names such as `sk-learn-compatible-estimators-2024` out.
        _ => !tail.split(|&byte| byte == b'-').all(|part| {
            part.iter().all(|byte| byte.is_ascii_lowercase() || *byte == b'_')
                || (part.len() <= 4 && part.iter().all(u8::is_ascii_digit))
        }),
    };
    (fits && tail.len() >= least).then(|| Sighting::new(start..start + prefix.len() + tail.len(), name))
}

/// The password of `://user:password@host`, or a user name that is long enough to be a token.
fn url_password(json: &[u8], start: usize) -> Option<Sighting> {
    let end = run(json, start, |byte| byte > b' ' && !b"/?#\"'\\<>".contains(&byte));
    let user = &json[start..start + memchr::memrchr(b'@', &json[start..end])?];
    let secret = memchr::memchr(b':', user).map(|colon| colon + 1).or((user.len() >= 16).then_some(0))?;
    is_literal(&user[secret..]).then(|| Sighting::new(start + secret..start + user.len(), "url_password"))
}

fn credential(json: &[u8], scheme: Range<usize>) -> Option<Sighting> {
    let end = run(json, scheme.end, |byte| is_word_byte(byte) || b"-.~+/=".contains(&byte));
    let token = &json[scheme.end..end];
    let token = token.strip_suffix(b".").unwrap_or(token);
    // Prose speaks of "Bearer tokens" and "Basic information", so it takes more than the word.
    let after_header = json[..scheme.start].trim_ascii_end().ends_with(b"uthorization:");
    let looks_random =
        json[scheme.start + 1] == b'e' && token.len() >= 16 && token.iter().any(u8::is_ascii_digit);
    (token.len() >= 8 && (after_header || looks_random))
        .then(|| Sighting::new(scheme.end..scheme.end + token.len(), "authorization"))
}

fn private_key(json: &[u8], start: usize) -> Option<Sighting> {
    const LABEL: &[u8] = b"PRIVATE KEY-----";
    let block = &json[start..run(json, start, |byte| byte != b'"')];
    let mut labels = memchr::memmem::find_iter(block, LABEL);
    let body = labels.next().filter(|&at| at < 32)? + LABEL.len();
    // Without its last line, as in a log, the key ends where its alphabet does.
    let unfinished = || {
        let end = run(block, body, |byte| byte.is_ascii_alphanumeric() || b"+/=\\".contains(&byte));
        end - backslashes_before(block, end)
    };
    let end = labels.next().map_or_else(unfinished, |at| at + LABEL.len());
    (end > body + 16).then(|| Sighting::new(start..start + end, "private_key"))
}

/// The whole name that has a byte at `at`.
pub(super) fn name_around(json: &[u8], at: usize) -> Range<usize> {
    const LONGEST_NAME: usize = 128;
    let start =
        at - json[..at].iter().rev().take(LONGEST_NAME).take_while(|&&byte| is_name_byte(byte)).count();
    // The letters of an escape, as in `\nAPI_KEY=…` or `\u0026token=…`, are no part of it.
    let escape = match json[start..at] {
        _ if !json[..start].ends_with(b"\\") => 0,
        [b'u', _, _, _, _, ..] => 5,
        [b'n' | b'r' | b't', ..] => 1,
        _ => 0,
    };
    start + escape..at + json[at..].iter().take(LONGEST_NAME).take_while(|&&byte| is_name_byte(byte)).count()
}

/// The value after a name, if `is_secret` says so of the name and of whether it names a setting.
pub(super) fn named(
    json: &[u8],
    name: Range<usize>,
    is_secret: impl Fn(&str, bool) -> bool,
) -> Option<Sighting> {
    let (before, text) = (&json[..name.start], str::from_utf8(&json[name.clone()]).ok()?);
    let is_shouted = !text.bytes().any(|byte| byte.is_ascii_lowercase());
    let is_setting = is_shouted || text.starts_with("--");
    let bare_value = |at: usize, enders: &[u8]| {
        // A shell may have put the value in quotes.
        let at = at
            + [&b"'"[..], b"\\\""]
                .iter()
                .find(|quote| json[at..].starts_with(quote))
                .map_or(0, |quote| quote.len());
        let end = run(json, at, |byte| byte > b' ' && !b"\"'\\".contains(&byte) && !enders.contains(&byte));
        is_literal(&json[at..end]).then(|| Sighting::new(at..end, text))
    };
    // Source code has `token=next_token` and `token: Uint8Array`, so there the value must look the part.
    let is_no_code = |value: &Sighting| {
        let value = &json[value.span.clone()];
        let numbers = value.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
        value.len() >= 8
            && (numbers.count() > 1 || value.last().is_some_and(u8::is_ascii_digit))
            && !value.iter().any(|byte| b"([".contains(byte))
    };
    match &json[name.end..] {
        [b'=', ..] if matches!(before, [.., b'?' | b'&'] | [.., b'0', b'0', b'2', b'6']) => {
            is_secret(text, false).then(|| bare_value(name.end + 1, b"&#)<>"))?
        }
        [b'=', ..] if is_setting || before.ends_with(b";") => {
            is_secret(text, is_setting).then(|| bare_value(name.end + 1, b";"))?
        }
        [b'=', ..] => is_secret(text, false).then(|| bare_value(name.end + 1, b";,)"))?.filter(is_no_code),
        [b':', b' ', ..] if text.contains('-') && !text.starts_with('-') && !text.ends_with("ation") => {
            is_secret(text, false)
                .then(|| bare_value(name.end + 2, b";,"))?
                .filter(|value| value.span.len() >= 8)
        }
        [b':', b' ', ..] => {
            is_secret(text, false).then(|| bare_value(name.end + 2, b";,)"))?.filter(is_no_code)
        }
        // A header may go without the space, but `secret:name` is a part of an ARN, or an image and its tag.
        [b':', ..]
            if text.starts_with(|first: char| first.is_ascii_uppercase()) || text.starts_with("x-") =>
        {
            is_secret(text, false).then(|| bare_value(name.end + 1, b";,)"))?.filter(is_no_code)
        }
        [b' ', ..] if text.starts_with("--") => {
            is_secret(text, true).then(|| bare_value(name.end + 1, b";,)"))?.filter(is_no_code)
        }
        [b'>', ..] if before.ends_with(b"<") => {
            let value = is_secret(text, false).then(|| bare_value(name.end + 1, b"<"))?;
            value.filter(|value| json[value.span.end..].starts_with(b"</"))
        }
        [b'"' | b'\'' | b'\\', ..] => {
            let member = member_value(json, value_key(json, name.end).unwrap_or(name.end), text)?;
            is_secret(text, is_shouted).then_some(member)
        }
        _ => None,
    }
}

/// Whether text is a value, and not a reference to one such as `$TOKEN`, `<key>` or `***`.
fn is_literal(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !b"${<*=".contains(first))
}

/// Skips white space, which in JSON text may be escaped.
fn skip_blanks(json: &[u8], mut at: usize) -> usize {
    loop {
        at = run(json, at, |byte| byte.is_ascii_whitespace());
        let letter = run(json, at, |byte| byte == b'\\');
        if letter == at || !matches!(json.get(letter), Some(b'n' | b'r' | b't')) {
            return at;
        }
        at = letter + 1;
    }
}

/// In `{"name": "DB_PASSWORD", "value": …}`, from the end of the name to the end of the key `value`.
fn value_key(json: &[u8], at: usize) -> Option<usize> {
    let quote = json.get(at..=run(json, at, |byte| byte == b'\\'))?;
    let comma = skip_blanks(json, at + quote.len());
    let key = json[comma..].starts_with(b",").then(|| skip_blanks(json, comma + 1))?;
    json[key..].strip_prefix(quote)?.starts_with(b"value").then(|| key + quote.len() + b"value".len())
}

/// The value of a member whose key ends at `at`: in JSON, in JSON within strings, or in a Python dict.
fn member_value(json: &[u8], at: usize, name: &str) -> Option<Sighting> {
    let slashes = run(json, at, |byte| byte == b'\\') - at;
    let quote = json.get(at..=at + slashes).filter(|quote| matches!(quote[slashes], b'"' | b'\''))?;
    let colon = skip_blanks(json, at + quote.len());
    let start = json[colon..].starts_with(b":").then(|| skip_blanks(json, colon + 1))?;
    if !json[start..].starts_with(quote) {
        let end = run(json, start, |byte| byte.is_ascii_digit());
        let is_number = end > start + 3 && !matches!(json.get(end), Some(b'.' | b'e' | b'E'));
        return (is_number && names::is_password(name))
            .then(|| Sighting { quote: quote.to_vec(), ..Sighting::new(start..end, name) });
    }
    let start = start + quote.len();
    // Each level of nesting doubles the backslashes, so their count tells whose quote this is.
    let level = slashes + 1;
    let end = memchr::memchr2_iter(b'"', quote[slashes], &json[start..]).find_map(|at| {
        let own = backslashes_before(json, start + at).min(at);
        let is_inner = own % (2 * level) == 2 * level - 1;
        (!is_inner).then(|| start + at - own % level)
    })?;
    let scheme = ["Bearer ", "Basic "].iter().find(|scheme| json[start..end].starts_with(scheme.as_bytes()));
    let start = start + scheme.map_or(0, |scheme| scheme.len());
    (start < end).then(|| Sighting { escapes: level.ilog2() as usize + 1, ..Sighting::new(start..end, name) })
}
