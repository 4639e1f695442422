//! Puts placeholders where secrets were. `docs/redaction.md` has the rules in users' terms.

mod arguments;
mod assignment;
mod escaped;
mod headers;
mod known;
mod labelled;
mod line;
mod names;
mod naming;
mod needles;
mod open;
mod recognise;
mod rules;
mod settings;
mod shapes;
mod sightings;
mod tokens;
mod values;
mod words;

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

pub use arguments::settings_in;
use known::Known;
pub(crate) use names::is_secret_name;
use naming::Names;
pub use naming::SharedNames;
pub use needles::Needles;
use open::{By, Open};
pub use rules::{Redaction, Rule, Var};
use values::Sighting;

use crate::{
    Side,
    json::{self, Json},
    placeholder::{self, Origin, Placeholder},
    text::shell_word,
};

/// A shorter secret is hidden only where it is recognised: elsewhere it may well be something else.
const SHORTEST_RECURRING: usize = 8;

/// The secrets of one session. Clone a new one for each session.
#[derive(Clone)]
pub struct Redactor {
    rules: Arc<Redaction>,
    placeholders: Vec<String>,
    by_value: HashMap<Vec<u8>, usize>,
    names: Names,
    known: Known,
    /// The placeholders whose values `known` has been told.
    recurs: HashSet<usize>,
    /// Values that `--keep` exempts.
    kept: HashSet<Vec<u8>>,
    /// The text comes from a cassette, so what looks like a placeholder is one.
    is_stored: bool,
    last_http: [Option<headers::Last>; 2],
}

/// Spans of a text, each with what takes its place.
pub(crate) type Edits = Vec<(Range<usize>, Vec<u8>)>;

impl Redactor {
    pub fn new(rules: Redaction) -> Self {
        let rules = Arc::new(rules);
        let mut redactor = Self {
            rules: rules.clone(),
            placeholders: Vec::new(),
            by_value: HashMap::new(),
            names: Names::default(),
            known: Known::default(),
            recurs: HashSet::new(),
            kept: HashSet::new(),
            is_stored: false,
            last_http: [None, None],
        };
        for var in &rules.vars {
            redactor.add_var(var);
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

    /// From now on the value is stored as this variable, however short it is.
    pub fn add_var(&mut self, Var { name, value }: &Var) {
        let origin = if is_secret_name(name) { Origin::Secret } else { Origin::Var };
        let index = self.learn(value.as_bytes(), name, origin);
        if (1..SHORTEST_RECURRING).contains(&value.len()) {
            self.known.add(value.as_bytes(), index);
        }
    }

    /// From now on, what looks like a placeholder is one, and stays as it is.
    pub fn expect_placeholders(&mut self) {
        self.is_stored = true;
    }

    /// Prepares for redacting a cassette again. Show it all the stored text first, so that no new
    /// placeholder takes the name of one that is there.
    pub fn reserve(&mut self, stored: &[u8]) {
        self.expect_placeholders();
        for Placeholder { name, .. } in placeholder::all(stored) {
            self.names.reserve(name);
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

    pub(crate) fn has_placeholders(&self) -> bool {
        !self.placeholders.is_empty()
    }

    /// Whether the user has asked for values of this name to be hidden, with `--var` or `--redact`.
    pub(crate) fn is_asked_for(&self, name: &str) -> bool {
        let is_its_rule = |rule: &Rule| match rule {
            Rule::Path(path) => path.to_string().contains(name),
            Rule::Name(_) => rule.names(name),
            Rule::Pattern(_) => name == sightings::PATTERN,
        };
        self.rules.vars.iter().any(|var| var.name == name) || self.rules.redact.iter().any(is_its_rule)
    }

    /// The earlier session whose names for secrets this one shares.
    pub(crate) fn names_as(&self, session: &str) -> Option<String> {
        Some(self.rules.shared_names.as_ref()?.first_session(session)).filter(|first| first != session)
    }

    /// The `--keep` flags that another command needs to spare the same values, with a space before each.
    pub(crate) fn keep_flags(&self) -> String {
        self.rules.keep.iter().map(|rule| format!(" --keep {}", shell_word(&rule.to_string()))).collect()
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
        let Some(message) = Json::parse(bytes) else { return self.text(side, bytes) };
        match self.message(side, message) {
            Cow::Borrowed(_) => Cow::Borrowed(bytes),
            redacted => redacted,
        }
    }

    /// Redacts JSON of which some parts have their placeholders already.
    pub(crate) fn half_done(&mut self, side: Side, json: &[u8]) -> Vec<u8> {
        let was_stored = std::mem::replace(&mut self.is_stored, true);
        let redacted = self.json(side, Json(json)).into_owned();
        self.is_stored = was_stored;
        redacted
    }

    fn redact<'a>(&mut self, side: Side, json: Json<'a>, is_message: bool) -> Cow<'a, [u8]> {
        let edits = self.edits(side, json, is_message);
        if edits.is_empty() { Cow::Borrowed(json.0) } else { Cow::Owned(json::splice(json.0, edits)) }
    }

    fn edits(&mut self, side: Side, json: Json, is_message: bool) -> Edits {
        let rules = self.rules.clone();
        let sightings = sightings::find(&rules, side, json, is_message);
        let (mut recurring, mut encoded) = self.known.find(json.0);
        let mut edits = if is_message { Edits::new() } else { self.hide_copies(side, json) };
        if !self.is_stored {
            let look_alikes = placeholder::openings(json.0);
            edits.extend(look_alikes.map(|(opening, _)| (opening.end..opening.end, b":".to_vec())));
        }
        if sightings.is_empty() && recurring.is_empty() && encoded.is_empty() {
            return edits;
        }
        let open = Open::of(json);
        let mut spared = sightings::kept(&rules, json, is_message);
        if self.is_stored {
            spared.extend(placeholder::marks(json.0).map(|(span, _)| span));
        }
        let spared = merged(spared);
        let is_spared = |span: &Range<usize>| {
            spared
                .get(spared.partition_point(|it| it.end <= span.start))
                .is_some_and(|it| it.start < span.end)
        };
        let known = self.known();
        for (sighting, by) in sightings {
            let (value, Sighting { span, name, quote, .. }) = (sighting.value(json.0), sighting);
            let is_admitted = by.is_none_or(|by| open.admits(json.0, &span, by));
            if is_admitted && !is_spared(&span) && !self.is_exempt(&value) {
                let index = self.placeholder_for(side, &value, &name, by);
                edits.push((span, [&quote, self.placeholders[index].as_bytes(), &quote].concat()));
            }
        }
        if self.known() > known {
            (recurring, encoded) = self.known.find(json.0);
        }
        let is_open = |span: &Range<usize>| open.admits(json.0, span, By::Value) && !is_spared(span);
        let recurring = recurring.into_iter().filter(|(span, _)| is_open(span));
        edits.extend(recurring.map(|(span, index)| (span, self.placeholders[index].clone().into_bytes())));
        for encoded in encoded.into_iter().filter(|encoded| is_open(&encoded.span)) {
            let inside = self.known.find_anywhere(&encoded.content).into_iter();
            let inside: Vec<_> = inside.map(|(span, index)| (span, &self.placeholders[index])).collect();
            if !inside.is_empty() {
                edits.push((encoded.span.clone(), encoded.encode(&json::splice(&encoded.content, inside))));
            }
        }
        edits
    }

    /// The index of the placeholder for a value that has been recognised in a message.
    fn placeholder_for(&mut self, side: Side, value: &[u8], source: &str, by: Option<By>) -> usize {
        let origin = if side == Side::Client { Origin::Secret } else { Origin::Issued };
        // Elsewhere a word has its ordinary meaning. So may several, in the source code that a server returns.
        let is_ordinary =
            words::is_ordinary_word(value) || (side == Side::Server && words::is_plain_name(value));
        if is_ordinary && by == Some(By::Context) && !self.rules.redact.iter().any(|rule| rule.names(source))
        {
            self.name(value, source, origin)
        } else {
            self.learn(value, source, origin)
        }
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
        let name = match &self.rules.shared_names {
            Some(shared)
                if origin == Origin::Secret && !self.rules.vars.iter().any(|var| var.name == source) =>
            {
                shared.name(&decoded, source, &mut self.names)
            }
            _ => self.names.next(source),
        };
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
        if origin != Origin::Var && value.len() >= SHORTEST_RECURRING {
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
        let cookies = cookies.filter(|value| !words::is_plain_name(value));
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
}

/// The same bytes, as spans that are in order and do not overlap.
fn merged(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}
