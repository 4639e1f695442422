//! Recognises secrets by their shape, by the name before them, or by the syntax around them.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::{
    assignment::{self, Found},
    escaped::{Cursor, LONGEST_VALUE, backslashes_before, is_word_byte, name_around},
    labelled,
    names::{self, Kind},
    values::{self, Form, Sighting},
    words,
};
use crate::Side;

/// Finds the secret that goes with the marker at a span.
type Reader = fn(&[u8], Range<usize>) -> Option<Sighting>;

/// What each name in one message announces. Source code repeats a few names many times.
type Kinds<'a> = foldhash::HashMap<&'a str, Option<Kind>>;

/// Text that announces a secret without naming it.
const MARKERS: [(&str, Reader); 9] = [
    ("://", url_password),
    ("@tcp(", dsn_password),
    ("earer ", bearer),
    (" -p", password_flag),
    ("-----BEGIN ", private_key),
    (" -u ", curl_user),
    ("--user ", curl_user),
    ("IDENTIFIED BY ", sql_password),
    ("identified by ", lowercase_sql_password),
];

static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let hints = MARKERS.iter().map(|(marker, _)| *marker).chain(names::HINTS);
    let mut builder = AhoCorasick::builder();
    // The prefilter does the work; a DFA would only make start-up slower.
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    builder.build(hints).expect("a few short patterns always fit")
});

/// The secrets that a name or a marker announces.
pub(super) fn announced(json: &[u8], side: Side) -> Vec<Sighting> {
    let (mut found, mut from, mut kinds) = (Vec::new(), 0, Kinds::default());
    while let Some(hint) = HINTS.find(aho_corasick::Input::new(json).range(from..)) {
        let sighting = match MARKERS.get(hint.pattern().as_usize()) {
            Some((_, read)) => {
                from = hint.end();
                read(json, hint.range())
            }
            None => {
                let name = name_around(json, hint.start());
                from = name.end.max(hint.start() + 1);
                named(json, name, side, &mut kinds)
            }
        };
        // A value that a label led to may have other secrets before it.
        if let Some(sighting) = sighting.as_ref().filter(|it| it.span.start < from + 8) {
            from = from.max(sighting.span.end);
        }
        let replacement = sighting.as_ref().and_then(|old| replacement(json, old));
        found.extend(sighting.into_iter().chain(replacement));
    }
    found
}

/// The new value that follows a secret in Terraform's plan, or in the diff of a `value:` line.
fn replacement(json: &[u8], old: &Sighting) -> Option<Sighting> {
    let mut cursor = Cursor { json, at: old.span.end };
    cursor.eat_quote();
    if !cursor.eat(" -> ") {
        cursor.eat_white_space();
        if !(cursor.eat("+") && cursor.eat_spaces() && cursor.eat("value:")) {
            return None;
        }
    }
    let (new, form) = assignment::value(cursor, &old.name, Form::Setting)?;
    values::is_secret(&old.name, Kind::Password, form, &new.value(json)).then_some(new)
}

/// The secret that goes with a name, if the name announces one and the value looks the part.
fn named<'a>(json: &'a [u8], span: Range<usize>, side: Side, kinds: &mut Kinds<'a>) -> Option<Sighting> {
    let name = str::from_utf8(&json[span.clone()]).ok()?;
    let alone = *kinds.entry(name).or_insert_with(|| {
        names::kind(name).or_else(|| names::is_qualified(name).then_some(Kind::Qualified))
    });
    let kind = kind_in_place(json, span.clone(), name, alone)?;
    values_of(json, span, name).find_map(|(mut sighting, form)| {
        let form = if form == Form::Argument && side == Side::Server { Form::Member } else { form };
        let mut value = Cursor { json, at: sighting.span.start };
        if kind == Kind::Vague
            && assignment::is_scheme(value.eat_word())
            && value.eat(" ")
            && value.at <= sighting.span.end
        {
            sighting.span.start = value.at;
        }
        // A number under any other name is a counter.
        let is_counter = !sighting.quote.is_empty() && kind != Kind::Password;
        (!is_counter && values::is_secret(name, kind, form, &sighting.value(json))).then_some(sighting)
    })
}

/// Each value that may go with the name at `span`, whatever that name is.
pub(super) fn values_of(json: &[u8], span: Range<usize>, name: &str) -> impl Iterator<Item = Found> {
    // The sign of a removed line in a diff is no part of the name.
    let name = name.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or(name);
    [assignment::value_after, labelled::value_beside]
        .into_iter()
        .filter_map(move |find| find(json, span.clone(), name))
}

/// What a name announces where it stands, if it announces this `alone`.
fn kind_in_place(json: &[u8], span: Range<usize>, name: &str, alone: Option<Kind>) -> Option<Kind> {
    let (before, is_assigned) = (&json[..span.start], json.get(span.end) == Some(&b'='));
    match alone {
        // The end of a type's path.
        _ if before.ends_with(b"::") => None,
        // The end of a script's name, such as `gen:secret`.
        Some(Kind::Vague)
            if matches!(before, [.., b'a'..=b'z', b':'])
                && !is_assigned
                && json[span.end..].starts_with(b"\\") =>
        {
            None
        }
        // In code it is a pattern.
        Some(Kind::Setting) if name.ends_with("_PAT") => None,
        Some(Kind::Setting) => {
            let is_setting = name.starts_with("--") || !name.contains(char::is_lowercase);
            let is_member = matches!(json.get(span.end), Some(b'"' | b'\\'));
            (is_setting || (names::is_configured(name) && (!is_member || name == "auth")))
                .then_some(Kind::Setting)
        }
        None if is_assigned && names::is_signature(name) => Some(Kind::Vague),
        None if is_assigned && before.ends_with(b";") && names::is_among(name, "pwd") => Some(Kind::Password),
        // `API key: X`
        None if names::is_among(name, "key") && before.ends_with(b" ") => {
            let words = &json[name_around(json, span.start.checked_sub(2)?).start..span.end];
            names::kind(str::from_utf8(words).ok()?).filter(|kind| *kind > Kind::Setting)
        }
        kind => kind,
    }
}

/// The password of `://user:password@host`, or a user name that is long enough to be a token.
fn url_password(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let authority = Cursor { json, at: marker.end }
        .eat_while(|next| next.byte > b' ' && !b"/?#\"'`\\<>[".contains(&next.byte));
    let user = &json[marker.end..marker.end + memchr::memrchr(b'@', &json[authority])?];
    let (start, form) =
        memchr::memchr(b':', user).map_or((0, Form::Beside), |colon| (colon + 1, Form::Member));
    let sighting = Sighting::new(marker.end + start..marker.end + user.len(), "url_password");
    values::is_secret("password", Kind::Credential, form, &user[start..]).then_some(sighting)
}

/// Prose speaks of "Bearer tokens", so what follows the word must look like one.
fn bearer(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let mut span = Cursor { json, at: marker.end }
        .eat_while(|next| is_word_byte(next.byte) || b"-.~+/=".contains(&next.byte));
    span.end -= usize::from(json[span.clone()].ends_with(b"."));
    let token = &json[span.clone()];
    let is_token = words::is_random(token) || (token.len() >= 16 && token.iter().any(u8::is_ascii_digit));
    (is_token && !values::is_reference(token)).then(|| Sighting::new(span, "authorization"))
}

fn private_key(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let start = marker.start;
    let block = &json[start..json.len().min(start + LONGEST_VALUE)];
    let block = &block[..memchr::memchr(b'"', block).unwrap_or(block.len())];
    let mut dashes = memchr::memmem::find_iter(block, b"-----").skip(1).map(|at| at + 5);
    let body = dashes
        .next()
        .filter(|&at| at < 48 && memchr::memmem::find(&block[..at], b"PRIVATE KEY").is_some())?;
    // Without its last line, as in a log, the key ends where its alphabet does.
    let unfinished = || {
        let end = body
            + block[body..]
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=\\".contains(byte))
                .count();
        end - backslashes_before(block, end)
    };
    let end = dashes.nth(1).unwrap_or_else(unfinished);
    let has_key = block[body..end].split(|byte| b" \\-".contains(byte)).any(words::is_random);
    has_key.then(|| Sighting::new(start..start + end, "private_key"))
}

/// `curl -u user:password`
fn curl_user(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    memchr::memmem::find(&json[marker.start.saturating_sub(256)..marker.start], b"curl")?;
    let mut cursor = Cursor { json, at: marker.end };
    if cursor.eat_quote().is_some_and(|quote| quote.is_outer_quote()) {
        return None;
    }
    cursor.eat_while(|next| !b" :\n".contains(&next.byte) && !next.is_quote());
    let password = cursor
        .eat(":")
        .then(|| cursor.eat_while(|next| !b" \n\\".contains(&next.byte) && !next.is_quote()))?;
    values::is_secret("password", Kind::Credential, Form::Member, &json[password.clone()])
        .then(|| Sighting::new(password, "password"))
}

/// `user:password@tcp(host)`, as Go's MySQL driver has it.
fn dsn_password(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let before = json[..marker.start].iter().rev().take(128);
    let user = marker.start - before.take_while(|byte| !b" \"'`\\=".contains(byte)).count();
    let password = user + memchr::memchr(b':', &json[user..marker.start])? + 1..marker.start;
    values::is_secret("password", Kind::Credential, Form::Member, &json[password.clone()])
        .then(|| Sighting::new(password, "password"))
}

/// `mysql -pX` and `docker login -p X`. Most other commands mean a port or a path by it.
fn password_flag(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let mut cursor = Cursor { json, at: marker.end };
    let commands: &[&str] = if cursor.eat(" ") { &[" login ", "sshpass"] } else { &["mysql", "mariadb"] };
    let before = &json[marker.start.saturating_sub(80)..marker.start];
    let line = &before[memchr::memmem::rfind(before, b"\\n").unwrap_or(0)..];
    commands.iter().find(|command| memchr::memmem::find(line, command.as_bytes()).is_some())?;
    let (sighting, _) = assignment::value(cursor, "password", Form::Setting)?;
    values::is_secret("password", Kind::Password, Form::Inline, &sighting.value(json)).then_some(sighting)
}

fn sql_password(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let sighting = assignment::quoted(Cursor { json, at: marker.end }, "password")?;
    values::is_secret("password", Kind::Password, Form::Quoted, &sighting.value(json)).then_some(sighting)
}

/// Prose has these words too, so the statement must begin shortly before.
fn lowercase_sql_password(json: &[u8], marker: Range<usize>) -> Option<Sighting> {
    let before = &json[marker.start.saturating_sub(80)..marker.start];
    ["create user ", "alter user "]
        .iter()
        .find(|it| memchr::memmem::find(before, it.as_bytes()).is_some())?;
    sql_password(json, marker)
}
