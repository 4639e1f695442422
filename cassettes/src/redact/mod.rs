//! Puts placeholders where secrets were. `docs/redaction.md` has the rules in users' terms.

mod arguments;
mod headers;
mod known;
mod names;
mod open;
mod recognise;
mod rules;
mod settings;
mod sightings;

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

pub use arguments::settings_in;
use known::Known;
use open::{By, Open};
pub use rules::{Redaction, Rule, Var};

use crate::{
    Side,
    json::{self, Json},
    placeholder::{self, Mark, Origin, Placeholder, is_name_byte},
};

/// A shorter secret is hidden only where it is recognised: elsewhere it may well be something else.
const SHORTEST_RECURRING: usize = 8;

/// The secrets of one session. Clone a new one for each session.
#[derive(Clone)]
pub struct Redactor {
    rules: Arc<Redaction>,
    placeholders: Vec<String>,
    by_value: HashMap<Vec<u8>, usize>,
    /// The names given out, each with the last number that was added to it.
    names: HashMap<String, usize>,
    known: Known,
    /// The placeholders whose values `known` has been told.
    recurs: HashSet<usize>,
    /// Values that `--keep` exempts.
    kept: HashSet<Vec<u8>>,
    /// The text comes from a cassette, so what looks like a placeholder is one.
    is_stored: bool,
    last_http: [Option<headers::Last>; 2],
}

type Edits = Vec<(Range<usize>, Vec<u8>)>;

impl Redactor {
    pub fn new(rules: Redaction) -> Self {
        let rules = Arc::new(rules);
        let mut redactor = Self {
            rules: rules.clone(),
            placeholders: Vec::new(),
            by_value: HashMap::new(),
            names: HashMap::new(),
            known: Known::default(),
            recurs: HashSet::new(),
            kept: HashSet::new(),
            is_stored: false,
            last_http: [None, None],
        };
        for Var { name, value } in &rules.vars {
            let origin = if names::is_secret_setting(name) { Origin::Secret } else { Origin::Var };
            let index = redactor.learn(value.as_bytes(), name, origin);
            // The user has named it, so it recurs however short it is.
            if (1..SHORTEST_RECURRING).contains(&value.len()) {
                redactor.known.add(value.as_bytes(), index);
            }
        }
        let is_kept = |(name, _): &&(String, String)| rules.keep.iter().any(|rule| rule.names(name));
        redactor
            .kept
            .extend(rules.settings.iter().filter(is_kept).map(|(_, value)| value.clone().into_bytes()));
        for (name, value) in &rules.settings {
            redactor.setting(name, value);
        }
        redactor
    }

    /// From now on, what looks like a placeholder is one, and stays as it is.
    pub fn expect_placeholders(&mut self) {
        self.is_stored = true;
    }

    /// Prepares for redacting a cassette again. Show it all the stored text first, so that no new
    /// placeholder takes the name of one that is there.
    pub fn reserve(&mut self, stored: &[u8]) {
        self.expect_placeholders();
        for (_, mark) in placeholder::marks(stored) {
            if let Mark::Placeholder(Placeholder { name, .. }) = mark {
                self.names.entry(name).or_insert(1);
            }
        }
    }

    /// Takes note of a value that is known by other means to be a secret.
    pub fn add_secret(&mut self, name: &str, value: &[u8]) {
        if !self.rules.off && !self.is_exempt(value) {
            self.learn(value, name, Origin::Secret);
        }
    }

    /// How many values have been learnt.
    pub fn known(&self) -> usize {
        self.recurs.len()
    }

    /// Redacts a message or a batch, in which the user's paths apply.
    pub fn message<'a>(&mut self, side: Side, message: Json<'a>) -> Cow<'a, [u8]> {
        self.redact(side, message, true)
    }

    /// Redacts JSON that is no message.
    pub fn json<'a>(&mut self, side: Side, json: Json<'a>) -> Cow<'a, [u8]> {
        self.redact(side, json, false)
    }

    /// Redacts free text.
    pub fn text<'a>(&mut self, side: Side, text: &'a [u8]) -> Cow<'a, [u8]> {
        match self.json(side, Json(&json::quote(text))) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(redacted) => Cow::Owned(Json(&redacted).plain().into_owned()),
        }
    }

    /// Redacts text for a person to read.
    pub fn string(&mut self, side: Side, text: &str) -> String {
        String::from_utf8_lossy(&self.text(side, text.as_bytes())).into_owned()
    }

    /// Redacts what a peer sent, be it JSON or not.
    pub fn message_or_text<'a>(&mut self, side: Side, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match Json::parse(bytes) {
            Some(message) => self.message(side, message),
            None => self.text(side, bytes),
        }
    }

    /// Redacts JSON of which some parts have their placeholders already.
    pub(crate) fn half_done(&mut self, side: Side, json: &[u8]) -> Vec<u8> {
        let was_stored = std::mem::replace(&mut self.is_stored, true);
        let redacted = self.json(side, Json(json)).into_owned();
        self.is_stored = was_stored;
        redacted
    }

    /// Whether a value that is known by now stands in the clear in a stored line.
    pub(crate) fn finds_known(&self, line: Json) -> bool {
        line.members().any(|(_, json)| {
            let found = self.known.find(json.0);
            !found.is_empty() && {
                let open = Open::of(json);
                found.iter().any(|(span, _)| open.admits(json.0, span, By::Value))
            }
        })
    }

    fn redact<'a>(&mut self, side: Side, json: Json<'a>, is_message: bool) -> Cow<'a, [u8]> {
        let rules = self.rules.clone();
        let sightings = sightings::find(&rules, json, is_message);
        let mut recurring = self.known.find(json.0);
        let mut edits = if is_message { Edits::new() } else { self.hide_copies(side, json) };
        if !self.is_stored {
            edits.extend(
                placeholder::openings(json.0).map(|(opening, _)| (opening.end..opening.end, b":".to_vec())),
            );
        }
        if !sightings.is_empty() || !recurring.is_empty() {
            let open = Open::of(json);
            let mut spared = sightings::kept(&rules, json, is_message);
            if self.is_stored {
                spared.extend(placeholder::marks(json.0).map(|(span, _)| span));
            }
            let is_spared =
                |span: &Range<usize>| spared.iter().any(|it| it.start < span.end && span.start < it.end);
            let origin = if side == Side::Client { Origin::Secret } else { Origin::Issued };
            let known = self.known();
            for (sighting, by) in sightings {
                let value = sighting.value(json.0);
                let is_admitted = by.is_none_or(|by| open.admits(json.0, &sighting.span, by));
                if is_admitted && !is_spared(&sighting.span) && !self.is_exempt(&value) {
                    // An ordinary word under a secret's name in a result, as in source code, means something
                    // else in other places.
                    let is_word = side == Side::Server
                        && by == Some(By::Context)
                        && names::is_plain_word(&value)
                        && !rules.redact.iter().any(|rule| rule.names(&sighting.name));
                    let index = match is_word {
                        true => self.name(&value, &sighting.name, origin),
                        false => self.learn(&value, &sighting.name, origin),
                    };
                    edits.push((
                        sighting.span,
                        [&sighting.quote, self.placeholders[index].as_bytes(), &sighting.quote].concat(),
                    ));
                }
            }
            if self.known() > known {
                recurring = self.known.find(json.0);
            }
            recurring.retain(|(span, _)| open.admits(json.0, span, By::Value) && !is_spared(span));
            edits.extend(
                recurring
                    .into_iter()
                    .map(|(span, index)| (span, self.placeholders[index].clone().into_bytes())),
            );
        }
        if edits.is_empty() { Cow::Borrowed(json.0) } else { Cow::Owned(json::splice(json.0, edits)) }
    }

    fn is_exempt(&self, value: &[u8]) -> bool {
        let matches = |rule: &Rule| matches!(rule, Rule::Pattern(pattern) if pattern.is_match(value));
        let is_placeholder = self.is_stored && placeholder::marks(value).next().is_some();
        is_placeholder || self.kept.contains(value) || self.rules.keep.iter().any(matches)
    }

    /// Returns the index of the value's placeholder, which is named after where it was first seen.
    fn name(&mut self, value: &[u8], source: &str, origin: Origin) -> usize {
        // In a URL it is still the same secret.
        let decoded = Cow::from(percent_encoding::percent_decode(value));
        if let Some(&index) = self.by_value.get(value).or(self.by_value.get(&*decoded)) {
            return index;
        }
        let index = self.placeholders.len();
        let name = self.unused_name(source);
        self.placeholders.push(Placeholder { origin, name }.to_string());
        self.by_value.insert(value.to_vec(), index);
        self.by_value.insert(decoded.to_vec(), index);
        index
    }

    /// Like [`Self::name`], and from now on the value is hidden wherever it recurs.
    fn learn(&mut self, value: &[u8], source: &str, origin: Origin) -> usize {
        let index = self.name(value, source, origin);
        if !self.recurs.insert(index) {
            return index;
        }
        if origin != Origin::Var {
            self.known.widen(value, index);
        }
        let decoded = Cow::from(percent_encoding::percent_decode(value));
        // Each value in a list of cookies may turn up alone.
        let cookies =
            value.split(|&byte| byte == b';').filter(|_| source.to_ascii_lowercase().ends_with("cookie"));
        let cookies = cookies.filter_map(|cookie| {
            let (name, value) = cookie.split_at(memchr::memchr(b'=', cookie)?);
            let is_attribute = |attribute: &str| name.trim_ascii().eq_ignore_ascii_case(attribute.as_bytes());
            (!["path", "domain", "expires", "max-age", "samesite"].into_iter().any(is_attribute))
                .then(|| &value[1..])
        });
        // A log is stored by the line, so a private key in it is never whole.
        let lines =
            value.split(|&byte| byte == b'\n').filter(|_| value.contains(&b'\n')).map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| line.len() >= 32 && !line.contains(&b' '));
        for form in
            [value].into_iter().chain((*decoded != *value).then_some(&*decoded)).chain(cookies).chain(lines)
        {
            if form.len() >= SHORTEST_RECURRING {
                self.known.add(form, index);
            }
        }
        index
    }

    fn unused_name(&mut self, source: &str) -> String {
        let letters = source.trim_start_matches('-').bytes().take(64);
        let base: String = letters.map(|byte| if is_name_byte(byte) { byte.into() } else { '_' }).collect();
        let base = if base.is_empty() { "value".to_owned() } else { base };
        let mut name = base.clone();
        while self.names.contains_key(&name) {
            let number = self.names.entry(base.clone()).or_insert(1);
            *number += 1;
            name = format!("{base}_{number}");
        }
        self.names.insert(name.clone(), 1);
        name
    }
}
