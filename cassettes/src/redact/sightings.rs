//! Where the built-in rules and the user's own point in one message.

use std::ops::Range;

use super::{
    Redaction, Rule,
    escaped::name_around,
    names::Kind,
    open::By,
    recognise, tokens,
    values::{self, Form, Sighting},
};
use crate::{
    Side,
    json::{self, Found, Json, Location, Token, unescape},
    placeholder::ANY_JSON,
};

/// The name of what a regular expression hides.
pub(super) const PATTERN: &str = "pattern";

/// Each secret that is recognised, and how. A path is obeyed wherever it points, so it has no `By`.
pub(super) fn find(
    rules: &Redaction,
    side: Side,
    json: Json,
    is_message: bool,
) -> Vec<(Sighting, Option<By>)> {
    if rules.off {
        return Vec::new();
    }
    let by_context = |sighting: Sighting| {
        let by = if sighting.quote.is_empty() { By::Context } else { By::Number };
        (sighting, Some(by))
    };
    let selected = if is_message { selected(&rules.redact, json) } else { Vec::new() };
    let mut found: Vec<_> = selected.into_iter().map(|sighting| (sighting, None)).collect();
    for rule in &rules.redact {
        match rule {
            Rule::Path(_) => {}
            Rule::Name(name) => found.extend(after_name(name, json).map(by_context)),
            Rule::Pattern(pattern) => {
                found.extend(matched(pattern, json).map(|sighting| (sighting, Some(By::Value))))
            }
        }
    }
    let announced = recognise::announced(json.0, side).into_iter().map(by_context);
    let shaped = tokens::find(json.0).into_iter().map(|sighting| (sighting, Some(By::Value)));
    let is_kept = |sighting: &Sighting| rules.keep.iter().any(|rule| rule.names(&sighting.name));
    found.extend(announced.chain(shaped).filter(|(sighting, _)| !is_kept(sighting)));
    found
}

/// The places that `--keep` exempts.
pub(super) fn kept(rules: &Redaction, json: Json, is_message: bool) -> Vec<Range<usize>> {
    let mut kept = if is_message { selected(&rules.keep, json) } else { Vec::new() };
    for rule in &rules.keep {
        if let Rule::Name(name) = rule {
            kept.extend(after_name(name, json));
        }
    }
    kept.into_iter().map(|sighting| sighting.span).collect()
}

/// What the paths among `rules` select.
fn selected(rules: &[Rule], json: Json) -> Vec<Sighting> {
    let (paths, mut sightings) = (|| rules.iter().filter_map(Rule::path), Vec::new());
    if paths().next().is_none() {
        return sightings;
    }
    for message in json.is_object().then_some(json).into_iter().chain(json.items()) {
        let locations: Vec<_> = paths().flat_map(|path| path.select(message)).collect();
        let mut found = Location::find_each(message, &locations);
        found.sort_by_key(|(number, _)| *number);
        let offset = message.span_in(json.0).start;
        let all = found.iter().filter_map(|(number, found)| {
            Some(at_value(json.0, offset, found, locations[*number].last_key()?.to_owned()))
        });
        sightings.extend(all.filter(|sighting| !sighting.span.is_empty()));
    }
    sightings
}

/// A value of the message that starts at `offset`.
fn at_value(json: &[u8], offset: usize, found: &Found, name: String) -> Sighting {
    let (quote, levels) = (found.spell(b"\""), found.depth);
    let span = offset + found.span.start..offset + found.span.end;
    match Json(&found.json).is_string() {
        // The quotes stay, unless they are spelt in some unusual way.
        true if json[span.clone()].starts_with(&quote) && json[span.clone()].ends_with(&quote) => {
            let span = span.start + quote.len()..span.end - quote.len();
            Sighting { span, name, escapes: levels + 1, quote: Vec::new() }
        }
        false if !Json(&found.json).is_number() => {
            Sighting { span, name: name + ANY_JSON, escapes: levels, quote }
        }
        _ => Sighting { span, name, escapes: levels, quote },
    }
}

fn after_name<'a>(name: &'a str, json: Json<'a>) -> impl Iterator<Item = Sighting> + 'a {
    let bare = name.trim_start_matches('-');
    let first = bare.bytes().next().unwrap_or(b'-');
    let starts = memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), json.0);
    starts
        .filter(move |&at| {
            json.0[at..].get(..bare.len()).is_some_and(|text| text.eq_ignore_ascii_case(bare.as_bytes()))
        })
        .filter_map(move |at| {
            let span = name_around(json.0, at);
            let found = str::from_utf8(&json.0[span.clone()]).ok()?;
            if !found.trim_start_matches('-').eq_ignore_ascii_case(bare) {
                return None;
            }
            // The user has said that this name announces a secret, so only code is passed over.
            recognise::values_of(json.0, span, found).find_map(|(sighting, form)| {
                let is_literal = matches!(form, Form::Argument | Form::Member | Form::Quoted | Form::Setting)
                    || values::is_secret(found, Kind::Password, form, &sighting.value(json.0));
                (is_literal && !sighting.span.is_empty()).then_some(sighting)
            })
        })
}

/// A pattern sees the text of each string, not its escapes. Its first group, if it has one, is the secret.
fn matched<'a>(pattern: &'a regex::bytes::Regex, json: Json<'a>) -> impl Iterator<Item = Sighting> + 'a {
    let strings = json::tokens(json).filter_map(|token| match token {
        Token::Key(text) | Token::Scalar(text) if text.is_string() => Some(text),
        _ => None,
    });
    strings.flat_map(move |string| {
        let (start, escaped) = (string.span_in(json.0).start + 1, &string.0[1..string.0.len() - 1]);
        let (mut source, mut decoded) = (0, 0);
        let mut advance = |to: usize| {
            source += json::source_offset(&escaped[source.min(escaped.len())..], to - decoded);
            decoded = to;
            start + source.min(escaped.len())
        };
        let text = unescape(escaped);
        let secrets = pattern.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(0)));
        let secrets = secrets.filter(|secret| !secret.is_empty());
        secrets
            .map(|secret| Sighting::new(advance(secret.start())..advance(secret.end()), PATTERN))
            .collect::<Vec<_>>()
    })
}
