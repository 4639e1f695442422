//! Values that differ between runs: where a cassette has them, and what they are this time.

mod bindings;
mod fit;
mod names;

use std::{borrow::Cow, ops::Range};

use aho_corasick::{AhoCorasick, MatchKind};
pub(crate) use bindings::{Bindings, Fresh, Value, Variable, VariableKind, Words};
pub(crate) use fit::Fitting;
use foldhash::HashMap;
use mcpreel_cassettes::{
    Selector, Var,
    json::{self, Json, Location, MAX_DEPTH, Step},
    placeholder::{self, Mark, Origin},
};

use names::{Meaning, Names};

use crate::{Matching, key::skeleton};

/// A shorter recorded value could turn up by chance, so it is a variable only where it stands alone.
const SHORTEST_RECURRING: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Text(Vec<u8>),
    Variable(Variable),
    Base64(Vec<Part>),
}

/// A value of a recorded message that has variables in it.
#[derive(Clone, Debug)]
pub(crate) struct Hole {
    pub(crate) location: Location,
    /// Texts, with something else between each two.
    parts: Vec<Part>,
    line: u32,
    /// Whether a path of `--bind`, or of `--redact`, points at it.
    pub(crate) is_selected: bool,
    is_redacted: bool,
}

impl Hole {
    /// What two holes share if one live value fits both in the same way.
    pub(crate) fn pattern(&self) -> (&Location, &[Part]) {
        (&self.location, &self.parts)
    }

    /// The JSON text that a live message has in each of these.
    pub(crate) fn values_in(holes: &[Self], live: Json) -> Vec<Option<Vec<u8>>> {
        Location::get_all(live, holes.iter().map(|hole| &hole.location))
    }

    /// Its variable, with the text before and after it, if it has just one.
    pub(crate) fn only_variable(&self) -> Option<(&Variable, [&[u8]; 2])> {
        match &self.parts[..] {
            [Part::Text(before), Part::Variable(variable), Part::Text(after)] => {
                Some((variable, [before, after]))
            }
            _ => None,
        }
    }

    /// The texts that every value which fits it begins and ends with.
    pub(crate) fn ends(&self) -> [&[u8]; 2] {
        [self.parts.first(), self.parts.last()]
            .map(|part| if let Some(Part::Text(text)) = part { &text[..] } else { &[] })
    }

    fn lone_variable(&self) -> Option<&Variable> {
        self.only_variable().filter(|(_, around)| *around == [b""; 2]).map(|(variable, _)| variable)
    }
}

/// Where a message stands in the cassette.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) session: u32,
    pub(crate) line: u32,
}

/// Where `--bind` first selected a recorded value.
pub(crate) struct Selected {
    /// Empty for an item of an array.
    pub(crate) key: String,
    pub(crate) line: u32,
}

/// The variables of one cassette.
pub(crate) struct Variables {
    /// What `--var` gave. These are constants: they go into the recordings as those are read.
    given: Vec<Var>,
    knows_every_var: bool,
    bind: Vec<Selector>,
    redact: Vec<Selector>,
    selected: HashMap<Vec<u8>, Selected>,
    recurring: Option<AhoCorasick>,
    pub(crate) names: Names,
}

impl Variables {
    pub(crate) fn new(matching: &Matching, mut selected: HashMap<Vec<u8>, Selected>) -> Self {
        // A placeholder is a variable already.
        selected.retain(|value, _| {
            !matches!(placeholder::marks(value).next(),
                Some((span, Mark::Placeholder(it))) if span.len() == value.len() && it.origin != Origin::Issued)
        });
        let long = selected.keys().filter(|value| value.len() >= SHORTEST_RECURRING);
        let search = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(long).ok();
        Self {
            given: matching.vars.clone(),
            knows_every_var: matching.is_of_scope,
            bind: matching.bind.clone(),
            redact: matching.redact.clone(),
            recurring: (!selected.is_empty()).then(search).flatten(),
            selected,
            names: Names::default(),
        }
    }

    pub(crate) fn may_be_in(&self, json: &[u8]) -> bool {
        !self.selected.is_empty()
            || placeholder::marks(json).next().is_some()
            || !placeholder::in_base64(json).is_empty()
    }

    /// The `{{secret:…}}` in a message.
    pub(crate) fn secrets_in(&self, json: &[u8], session: u32) -> Vec<Variable> {
        let secret = |(_, part)| match part {
            Part::Variable(variable) if matches!(variable.kind, VariableKind::Secret { .. }) => {
                Some(variable)
            }
            _ => None,
        };
        self.placeholders(json, session).into_iter().filter_map(secret).collect()
    }

    /// What stands for something else in the text of one scalar, apart from base64.
    fn occurrences(&self, key: Option<Json>, scalar: Json, session: u32) -> Vec<(Range<usize>, Part)> {
        let text = scalar.plain();
        let selected = |value: &[u8]| {
            let is_secret = placeholder::all(value).any(|it| it.origin != Origin::Var);
            Part::Variable(Variable {
                name: String::from_utf8_lossy(value).into(),
                kind: VariableKind::Bind,
                is_secret,
            })
        };
        if let Some((value, first)) = self.selected.get_key_value(&*value_of(scalar))
            && (text.len() >= SHORTEST_RECURRING || key.is_none_or(|key| key.is(&first.key)))
            && (scalar.is_string() || key.is_some() || text.len() >= SHORTEST_RECURRING)
        {
            return vec![(0..text.len(), selected(value))];
        }
        let is_word =
            |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        let splits_word = |at: usize| is_word(at.checked_sub(1)) && is_word(Some(at));
        let recurring =
            self.recurring.iter().filter(|_| scalar.is_string()).flat_map(|values| values.find_iter(&*text));
        let recurring = recurring.filter(|found| !splits_word(found.start()) && !splits_word(found.end()));
        let mut all = self.placeholders(&text, session);
        all.extend(recurring.map(|found| (found.range(), selected(&text[found.range()]))));
        all
    }

    fn placeholders(&self, text: &[u8], session: u32) -> Vec<(Range<usize>, Part)> {
        let parts = placeholder::marks(text).filter_map(|(span, mark)| {
            let Mark::Placeholder(placeholder) = mark else { return Some((span, Part::Text(Vec::new()))) };
            let kind = match placeholder.origin {
                Origin::Var => VariableKind::Var,
                Origin::Secret | Origin::Issued => match self.names.meaning(&placeholder, session) {
                    Meaning::Secret { group } => VariableKind::Secret { session: group },
                    Meaning::Text(text) => return Some((span, Part::Text(text.into()))),
                    Meaning::Itself => return None,
                },
            };
            let part = match self.given.iter().find(|given| given.name == placeholder.name) {
                Some(given) => Part::Text(given.value.clone().into()),
                None => Part::Variable(Variable {
                    name: placeholder.name.into(),
                    kind,
                    is_secret: kind != VariableKind::Var,
                }),
            };
            Some((span, part))
        });
        parts.collect()
    }

    /// Recorded JSON with today's values in it, or `None` if that changes nothing.
    pub(crate) fn fill(
        &self,
        json: Json,
        session: u32,
        bindings: &Bindings,
        fresh: &Fresh,
    ) -> Option<Vec<u8>> {
        let fresh: HashMap<_, _> = fresh.iter().map(|(variable, value)| (variable, value)).collect();
        self.fill_with(json, session, |it| {
            fresh.get(it).copied().or_else(|| bindings.get(it)).map(Cow::Borrowed)
        })
    }

    pub(crate) fn fill_with<'a>(
        &self,
        json: Json,
        session: u32,
        value_of: impl Fn(&Variable) -> Option<Cow<'a, Value>>,
    ) -> Option<Vec<u8>> {
        if !self.may_be_in(json.bytes()) {
            return None;
        }
        let edit = |(span, part): (Range<usize>, Part)| match part {
            Part::Text(text) => Some((span, text)),
            Part::Variable(variable) => Some((span, value_of(&variable)?.text.clone().into_bytes())),
            Part::Base64(_) => None,
        };
        json::rewrite(json, &mut |key, scalar| {
            let (text, occurrences) = (scalar.plain(), self.occurrences(key, scalar, session));
            let is_string = match &occurrences[..] {
                // A placeholder is a string even where its secret was a number.
                [(span, Part::Variable(variable))] if span.len() == text.len() => {
                    let is_in_place = variable.is_secret && key.is_some();
                    value_of(variable)?.is_string || (scalar.is_string() && !is_in_place)
                }
                _ => scalar.is_string(),
            };
            let mut edits: Vec<_> = occurrences.into_iter().filter_map(edit).collect();
            for encoded in placeholder::in_base64(&text) {
                let inside = self.placeholders(&encoded.content, session).into_iter().filter_map(edit);
                edits.push((
                    encoded.span.clone(),
                    encoded.encode(&json::splice(&encoded.content, inside.collect())),
                ));
            }
            let text = (!edits.is_empty()).then(|| json::splice(&text, edits))?;
            Some(if is_string { json::quote(text) } else { text })
        })
    }

    /// The places in a recorded key or outcome that a live value must fit.
    pub(crate) fn holes(&self, json: Json, place: Place) -> Vec<Hole> {
        let mut holes = Vec::new();
        if self.may_be_in(json.bytes()) {
            self.find_holes(None, json, place, &mut Vec::new(), &mut holes);
        }
        if !holes.is_empty() {
            let [bound, redacted] = [&self.bind, &self.redact].map(|paths| {
                paths.iter().flat_map(|path| path.select(json)).collect::<foldhash::HashSet<_>>()
            });
            for hole in &mut holes {
                (hole.is_selected, hole.is_redacted) =
                    (bound.contains(&hole.location), redacted.contains(&hole.location));
            }
        }
        holes
    }

    fn find_holes(
        &self,
        key: Option<Json>,
        json: Json,
        place: Place,
        path: &mut Vec<Step>,
        holes: &mut Vec<Hole>,
    ) {
        let text = json.plain();
        if let Some(container) = Json::parse_embedded(&text)
            && path.len() < MAX_DEPTH
        {
            for (step, key, child) in container.children() {
                path.push(step);
                self.find_holes(key, child, place, path, holes);
                path.pop();
            }
            return;
        }
        let mut occurrences = self.occurrences(key, json, place.session);
        for encoded in placeholder::in_base64(&text) {
            let inside = parts_of(&encoded.content, self.placeholders(&encoded.content, place.session));
            occurrences.push((encoded.span, Part::Base64(inside)));
        }
        let parts = parts_of(&text, occurrences);
        if parts.len() > 1 {
            holes.push(Hole {
                location: Location(path.clone()),
                parts,
                line: place.line,
                is_selected: false,
                is_redacted: false,
            });
        }
    }

    /// The values that variables must take for `live` to be `stored`, if there are such.
    pub(crate) fn compare(
        &self,
        stored: Json,
        place: Place,
        live: Json,
        bindings: &Bindings,
    ) -> Option<Fresh> {
        let holes = self.holes(stored, place);
        let filled = self.fill(stored, place.session, &Bindings::default(), &Fresh::new());
        let [left, right] = [filled.as_deref().unwrap_or(stored.bytes()), live.bytes()]
            .map(|side| skeleton(side, holes.iter().map(|hole| &hole.location)));
        self.unify(&holes, live, bindings).filter(|_| left == right)
    }
}

/// Cuts text at its occurrences, and joins constants to the text around them.
fn parts_of(text: &[u8], mut occurrences: Vec<(Range<usize>, Part)>) -> Vec<Part> {
    occurrences.sort_by_key(|(span, _)| span.start);
    occurrences.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
    let (mut parts, mut literal, mut at) = (Vec::new(), Vec::new(), 0);
    for (span, part) in occurrences {
        literal.extend(&text[at..span.start]);
        at = span.end;
        match part {
            Part::Text(constant) => literal.extend(constant),
            other => parts.extend([Part::Text(std::mem::take(&mut literal)), other]),
        }
    }
    parts.push(Part::Text([&literal, &text[at..]].concat()));
    parts
}

/// The content of a string, or a number in the one spelling that a key has for it.
pub(crate) fn value_of(scalar: Json<'_>) -> Cow<'_, [u8]> {
    if scalar.is_number() { scalar.canonical().into() } else { scalar.plain() }
}
