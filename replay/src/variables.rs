//! Values that differ between runs: where a cassette has them, and what they are this time.

use std::{borrow::Cow, ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::{HashMap, HashSet};
use mcpreel_cassettes::{
    Var,
    json::{self, Json, Location, MAX_DEPTH, Step},
    placeholder::{self, Mark, Origin},
};
use serde::{Deserialize, Serialize};

/// A shorter recorded value could turn up by chance, so it is a variable only where it stands alone.
const SHORTEST_RECURRING: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// A placeholder's name, or the recorded value that `--bind` selected.
    pub(crate) name: Arc<str>,
    /// Placeholders are named session by session, so one name may stand for several values.
    session: Option<u32>,
    pub(crate) is_secret: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub(crate) text: String,
    is_string: bool,
}

/// Variables that are taking their values, in the order that they did.
pub(crate) type Fresh = Vec<(Variable, Value)>;

#[derive(Default)]
pub(crate) struct Bindings {
    values: HashMap<Variable, Value>,
    /// Each value that a variable has, under that variable's session.
    taken: HashSet<(Option<u32>, String)>,
    words: Words,
}

/// The settings whose values are ordinary words, as in `POSTGRES_PASSWORD=postgres`. Redaction has
/// replaced that word wherever it stood, so its placeholder must not match any other.
#[derive(Clone, Default)]
pub(crate) struct Words(Arc<HashMap<String, Value>>);

impl Words {
    pub(crate) fn among(settings: &[(String, String)]) -> Self {
        let is_word = |text: &str| {
            (SHORTEST_RECURRING..=16).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        let words = settings.iter().rev().filter(|(_, text)| is_word(text));
        Self(Arc::new(
            words.map(|(name, text)| (name.clone(), Value { text: text.clone(), is_string: true })).collect(),
        ))
    }
}

impl Bindings {
    pub(crate) fn new(words: Words) -> Self {
        Self { words, ..Self::default() }
    }

    pub(crate) fn bind(&mut self, variable: Variable, value: Value) {
        self.taken.insert((variable.session, value.text.clone()));
        self.values.insert(variable, value);
    }

    pub(crate) fn get<'a>(&'a self, variable: &Variable, fresh: &'a Fresh) -> Option<&'a Value> {
        let recent = fresh.iter().find(|(own, _)| own == variable).map(|(_, value)| value);
        let word = || self.words.0.get(&*variable.name).filter(|_| variable.is_secret);
        recent.or_else(|| self.values.get(variable)).or_else(word)
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(Vec<u8>),
    Variable(Variable),
}

/// A value of a recorded message that has variables in it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hole {
    pub(crate) location: Location,
    parts: Vec<Part>,
}

/// The variables of one cassette.
#[derive(Default)]
pub(crate) struct Variables {
    /// What `--var` gave. These are constants: they go into the recordings as those are read.
    given: Vec<Var>,
    /// The recorded values that `--bind` selected, each with the key that it stood under.
    selected: HashMap<Vec<u8>, String>,
    recurring: Option<AhoCorasick>,
}

impl Variables {
    pub(crate) fn new(given: Vec<Var>, mut selected: HashMap<Vec<u8>, String>) -> Self {
        // A placeholder is a variable already.
        selected.retain(|value, _| {
            !matches!(placeholder::marks(value).next(),
                Some((span, Mark::Placeholder(it))) if span.len() == value.len() && it.origin != Origin::Issued)
        });
        let long = selected.keys().filter(|value| value.len() >= SHORTEST_RECURRING);
        let search = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(long).ok();
        Self { given, recurring: (!selected.is_empty()).then(search).flatten(), selected }
    }

    pub(crate) fn may_be_in(&self, json: &[u8]) -> bool {
        !self.selected.is_empty() || placeholder::marks(json).next().is_some()
    }

    /// What stands for something else in the text of one scalar.
    fn occurrences(&self, key: Option<Json>, scalar: Json, session: u32) -> Vec<(Range<usize>, Part)> {
        let text = scalar.plain();
        let selected = |value: &[u8]| {
            let is_secret = placeholder::marks(value)
                .any(|(_, mark)| matches!(mark, Mark::Placeholder(it) if it.origin != Origin::Var));
            Part::Variable(Variable { name: String::from_utf8_lossy(value).into(), session: None, is_secret })
        };
        if let Some((value, own_key)) = self.selected.get_key_value(&*value_of(scalar))
            && (text.len() >= SHORTEST_RECURRING || key.is_none_or(|key| key.is(own_key)))
            && (scalar.is_string() || key.is_some() || text.len() >= SHORTEST_RECURRING)
        {
            return vec![(0..text.len(), selected(value))];
        }
        let marks = placeholder::marks(&text).filter_map(|(span, mark)| {
            let Mark::Placeholder(placeholder) = mark else { return Some((span, Part::Text(Vec::new()))) };
            let part = match self.given.iter().find(|given| given.name == placeholder.name) {
                _ if placeholder.origin == Origin::Issued => return None,
                Some(given) => Part::Text(given.value.clone().into()),
                None => Part::Variable(Variable {
                    name: placeholder.name.into(),
                    session: Some(session),
                    is_secret: placeholder.origin == Origin::Secret,
                }),
            };
            Some((span, part))
        });
        let is_word =
            |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        let splits_word = |at: usize| is_word(at.checked_sub(1)) && is_word(Some(at));
        let recurring =
            self.recurring.iter().filter(|_| scalar.is_string()).flat_map(|values| values.find_iter(&*text));
        let recurring = recurring.filter(|found| !splits_word(found.start()) && !splits_word(found.end()));
        let mut all: Vec<_> =
            marks.chain(recurring.map(|found| (found.range(), selected(&text[found.range()])))).collect();
        all.sort_by_key(|(span, _)| span.start);
        all.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
        all
    }

    /// Recorded JSON with today's values in it, or `None` if that changes nothing.
    pub(crate) fn fill(
        &self,
        json: Json,
        session: u32,
        bindings: &Bindings,
        fresh: &Fresh,
    ) -> Option<Vec<u8>> {
        let mut change = |key: Option<Json>, scalar: Json| {
            let mut is_string = scalar.is_string();
            let replace = |(span, part): (Range<usize>, _)| match part {
                Part::Text(text) => Some((span, text)),
                Part::Variable(variable) => {
                    let value = bindings.get(&variable, fresh)?;
                    // A placeholder is a string even where its secret was a number.
                    let is_in_place =
                        variable.is_secret && key.is_some() && span.len() == scalar.plain().len();
                    is_string = value.is_string || (is_string && !is_in_place);
                    Some((span, value.text.clone().into_bytes()))
                }
            };
            let edits: Vec<_> =
                self.occurrences(key, scalar, session).into_iter().filter_map(replace).collect();
            let text = (!edits.is_empty()).then(|| json::splice(&scalar.plain(), edits))?;
            Some(if is_string { json::quote(text) } else { text })
        };
        self.may_be_in(json.bytes()).then(|| json::rewrite(json, &mut change))?
    }

    /// The places in a recorded key or outcome that a live value must fit.
    pub(crate) fn holes(&self, json: Json, session: u32) -> Vec<Hole> {
        let mut holes = Vec::new();
        if self.may_be_in(json.bytes()) {
            self.find_holes(None, json, session, &mut Vec::new(), &mut holes);
        }
        holes
    }

    fn find_holes(
        &self,
        key: Option<Json>,
        json: Json,
        session: u32,
        path: &mut Vec<Step>,
        holes: &mut Vec<Hole>,
    ) {
        let text = json.plain();
        if let Some(container) = Json::parse_embedded(&text).filter(|_| path.len() < MAX_DEPTH) {
            for (step, key, child) in container.children() {
                path.push(step);
                self.find_holes(key, child, session, path, holes);
                path.pop();
            }
            return;
        }
        let (mut parts, mut literal, mut at) = (Vec::new(), Vec::new(), 0);
        for (span, part) in self.occurrences(key, json, session) {
            literal.extend(&text[at..span.start]);
            at = span.end;
            match part {
                Part::Text(constant) => literal.extend(constant),
                variable => parts.extend([Part::Text(std::mem::take(&mut literal)), variable]),
            }
        }
        if !parts.is_empty() {
            parts.push(Part::Text([&literal, &text[at..]].concat()));
            holes.push(Hole { location: Location(path.clone()), parts });
        }
    }

    /// The values that variables must take for `live` to fit the holes, if there are such.
    pub(crate) fn unify(&self, holes: &[Hole], live: Json, bindings: &Bindings) -> Option<Fresh> {
        let mut fresh = Fresh::new();
        holes.iter().all(|hole| self.fit(hole, live, bindings, &mut fresh).is_some()).then_some(fresh)
    }

    pub(crate) fn fit(&self, hole: &Hole, live: Json, bindings: &Bindings, fresh: &mut Fresh) -> Option<()> {
        let live = hole.location.get(live)?;
        let live = Json::parse(&live)?;
        let is_alone = matches!(&hole.parts[..], [Part::Text(before), _, Part::Text(after)] if before.is_empty() && after.is_empty());
        let text = if is_alone { live.plain() } else { live.text()? };
        let mut rest = &*text;
        for (index, part) in hole.parts.iter().enumerate() {
            let variable = match part {
                Part::Text(literal) => {
                    rest = rest.strip_prefix(&**literal)?;
                    continue;
                }
                Part::Variable(variable) => variable,
            };
            if let Some(value) = bindings.get(variable, fresh) {
                rest = strip_value(rest, value.text.as_bytes())?;
                continue;
            }
            // Texts and variables alternate. A new value runs up to the text after it.
            let length = match &hole.parts[index + 1..] {
                [Part::Text(last)] => rest.strip_suffix(&**last)?.len(),
                [Part::Text(next), ..] if !next.is_empty() => {
                    rest.windows(next.len()).skip(1).position(|it| it == next)? + 1
                }
                _ => return None,
            };
            let text = String::from_utf8(rest[..length].to_vec()).ok()?;
            let is_taken = bindings.taken.contains(&(variable.session, text.clone()))
                || fresh.iter().any(|(_, value)| value.text == text)
                || self.given.iter().any(|given| given.value == text);
            // Inside a longer text a secret is one word, or it could take in lines that were never recorded.
            let is_too_wide = variable.is_secret && text.contains(char::is_whitespace);
            if is_taken || (!is_alone && (text.is_empty() || is_too_wide)) {
                return None;
            }
            fresh.push((variable.clone(), Value { text, is_string: live.is_string() }));
            rest = &rest[length..];
        }
        rest.is_empty().then_some(())
    }
}

/// The content of a string, or a number in the one spelling that a key has for it.
pub(crate) fn value_of(scalar: Json<'_>) -> Cow<'_, [u8]> {
    if scalar.is_number() { scalar.canonical().into() } else { scalar.plain() }
}

/// Takes `value` off the front of `text`. Either may be percent-encoded, as in a URL.
fn strip_value<'a>(text: &'a [u8], value: &[u8]) -> Option<&'a [u8]> {
    text.strip_prefix(value).or_else(|| {
        percent_encoding::percent_decode(value).try_fold(text, |text, byte| match text {
            [b'%', _, _, rest @ ..] if percent_encoding::percent_decode(&text[..3]).eq([byte]) => Some(rest),
            _ => text.strip_prefix(&[byte]),
        })
    })
}
