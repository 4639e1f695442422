//! The address of one value, and edits made there.

use std::{fmt, ops::Range};

use super::{
    Json, array,
    escape::{escape, source_offset},
    object, quote, splice,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// A path from the root to one value. A step taken from a string goes into the JSON that it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location(pub Vec<Step>);

#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    /// Puts this JSON there, adding the member if its object lacks it.
    Set(&'a [u8]),
    Remove,
    Rename(&'a str),
}

/// A value, and the bytes of the root that spell it.
pub(crate) struct Found {
    pub(crate) json: Vec<u8>,
    pub(crate) span: Range<usize>,
    /// How many strings the value is nested in.
    pub(crate) depth: usize,
}

impl Found {
    /// Escapes JSON so that it can take this value's place.
    pub(crate) fn spell(&self, json: &[u8]) -> Vec<u8> {
        (0..self.depth).fold(json.to_vec(), |json, _| escape(&json))
    }
}

impl Location {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).to_owned())).collect())
    }

    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// The key that the value stands under, through any arrays.
    pub fn last_key(&self) -> Option<&str> {
        self.0.iter().rev().find_map(|step| if let Step::Key(key) = step { Some(&**key) } else { None })
    }

    /// As a JSONPath that starts at `root`, and not at `$`.
    pub fn below(&self, root: &str) -> String {
        self.to_string().replacen('$', root, 1)
    }

    /// The JSON text of the value here.
    pub fn get(&self, root: Json) -> Option<Vec<u8>> {
        self.find(root).map(|found| found.json)
    }

    fn find(&self, root: Json) -> Option<Found> {
        find(root, &self.0, false)
    }

    /// The root with the edit made, or `None` if there is no such place.
    pub fn edit(&self, root: Json, edit: Edit) -> Option<Vec<u8>> {
        let (found, json) = match (edit, self.find(root)) {
            (Edit::Set(json), Some(found)) => (found, json.to_vec()),
            (Edit::Remove | Edit::Rename(_), None) => return None,
            _ => {
                let (last, to_parent) = self.0.split_last()?;
                let parent = find(root, to_parent, true)?;
                let json = rebuild(Json(&parent.json), std::slice::from_ref(last), edit)?;
                (parent, json)
            }
        };
        let spelt = found.spell(&json);
        Some(splice(root.0, vec![(found.span, spelt)]))
    }
}

/// With `enter`, a string at the end of the path stands for the JSON that it holds.
fn find(root: Json, steps: &[Step], enter: bool) -> Option<Found> {
    let (mut json, mut rest) = (root, steps);
    while let [step, later @ ..] = rest
        && !json.is_string()
    {
        json = match step {
            Step::Key(key) => json.get(key)?,
            Step::Index(index) => json.items().nth(*index)?,
        };
        rest = later;
    }
    let span = json.span_in(root.0);
    let Some(text) = (enter || !rest.is_empty()).then(|| json.text()).flatten() else {
        return Some(Found { json: json.0.to_vec(), span, depth: 0 });
    };
    let embedded = Json::parse_embedded(&text)?;
    let inner = find(embedded, rest, enter)?;
    let source = |at| span.start + 1 + source_offset(&json.0[1..], embedded.span_in(&text).start + at);
    let span = source(inner.span.start)..source(inner.span.end);
    Some(Found { json: inner.json, span, depth: inner.depth + 1 })
}

/// `steps` lead to the children that are edited, in order. Only the first can be set.
pub(super) fn rebuild(parent: Json, steps: &[Step], edit: Edit) -> Option<Vec<u8>> {
    let is_edited = |step: &Step| steps.binary_search(step).is_ok();
    match (steps.first()?, edit) {
        (Step::Index(_), Edit::Remove) => {
            Some(array(parent.children().filter(|(step, ..)| !is_edited(step)).map(|(.., item)| item.0)))
        }
        (Step::Key(name), _) if parent.is_object() => {
            let new_key = quote(if let Edit::Rename(new) = edit { new } else { name });
            let kept = parent.children().filter_map(|(step, key, value)| match edit {
                Edit::Remove if is_edited(&step) => None,
                Edit::Rename(_) if is_edited(&step) => Some((Json(&new_key), value)),
                _ => Some((key?, value)),
            });
            let added = if let Edit::Set(json) = edit { Some((Json(&new_key), Json(json))) } else { None };
            Some(object(kept.chain(added)))
        }
        _ => None,
    }
}

/// Shown as the JSONPath that selects it.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_name = |key: &str| {
            key.starts_with(|c: char| !c.is_ascii_digit())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        f.write_str("$")?;
        self.0.iter().try_for_each(|step| match step {
            Step::Key(key) if is_name(key) => write!(f, ".{key}"),
            Step::Key(key) => write!(f, "[{}]", Json(&quote(key))),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}
