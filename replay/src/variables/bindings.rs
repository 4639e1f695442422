//! The values that variables have taken.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::SHORTEST_RECURRING;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// A placeholder's name, or the recorded value that `--bind` selected.
    pub(crate) name: Arc<str>,
    pub(crate) kind: VariableKind,
    pub(crate) is_secret: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum VariableKind {
    /// `{{secret:NAME}}`. The recorder names secrets session by session, so one name may stand for several.
    Secret {
        session: u32,
    },
    /// `{{var:NAME}}`
    Var,
    Bind,
}

impl Variable {
    /// Whether the two had different values in the recording, and so must have them again.
    fn differs_from(&self, other: &Self) -> bool {
        match (self.kind, other.kind) {
            (VariableKind::Secret { session }, VariableKind::Secret { session: its }) => session == its,
            (own, its) => (own == VariableKind::Bind) == (its == VariableKind::Bind),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub(crate) text: String,
    pub(crate) is_string: bool,
    /// The request that gave it fitted another recording too, which had the same answer.
    pub(crate) is_guess: bool,
}

/// Variables that are taking their values, in the order that they did.
pub(crate) type Fresh = Vec<(Variable, Value)>;

#[derive(Default)]
pub(crate) struct Bindings {
    values: HashMap<Variable, Value>,
    /// The variables that have each value.
    holders: HashMap<String, SmallVec<[Variable; 1]>>,
    has_guesses: bool,
    words: Words,
}

impl Bindings {
    pub(crate) fn new(words: Words) -> Self {
        Self { words, ..Self::default() }
    }

    pub(crate) fn bind(&mut self, variable: Variable, value: Value) {
        self.has_guesses |= value.is_guess;
        self.holders.entry(value.text.clone()).or_default().push(variable.clone());
        self.values.insert(variable, value);
    }

    pub(crate) fn get<'a>(&'a self, variable: &Variable, fresh: &'a Fresh) -> Option<&'a Value> {
        let recent = fresh.iter().find(|(own, _)| own == variable).map(|(_, value)| value);
        let word = || self.words.0.get(&*variable.name).filter(|_| variable.is_secret);
        recent.or_else(|| self.values.get(variable)).or_else(word)
    }

    /// Whether no variable has this value yet.
    pub(crate) fn is_new(&self, text: &str) -> bool {
        !self.holders.contains_key(text)
    }

    /// Whether a variable that must differ from this one has the value.
    pub(super) fn is_taken(&self, text: &str, variable: &Variable) -> bool {
        self.holders.get(text).into_iter().flatten().any(|holder| holder.differs_from(variable))
    }

    /// These bindings without the guesses, if there are any.
    pub(crate) fn without_guesses(&self) -> Option<Self> {
        if !self.has_guesses {
            return None;
        }
        let mut sure = Self::new(self.words.clone());
        for (variable, value) in self.values.iter().filter(|(_, value)| !value.is_guess) {
            sure.bind(variable.clone(), value.clone());
        }
        Some(sure)
    }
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
        let value = |text: &String| Value { text: text.clone(), is_string: true, is_guess: false };
        Self(Arc::new(words.map(|(name, text)| (name.clone(), value(text))).collect()))
    }
}
