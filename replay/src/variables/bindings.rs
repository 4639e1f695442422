//! The values that variables have taken.

use std::{borrow::Cow, sync::Arc};

use foldhash::{HashMap, HashSet};
use percent_encoding::percent_decode_str;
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub(crate) text: String,
    pub(crate) is_string: bool,
    /// The request that gave it fitted another recording too, which had the same answer.
    pub(crate) is_guess: bool,
}

/// Variables that are taking their values, in the order that they did.
pub(crate) type Fresh = Vec<(Variable, Value)>;

#[derive(Clone, Default)]
pub(crate) struct Bindings {
    values: HashMap<Variable, Value>,
    /// The variables that have each value, by their kind.
    holders: HashMap<String, HashMap<VariableKind, SmallVec<[Variable; 1]>>>,
    /// What the values that are percent-encoded stand for.
    decoded: HashSet<Vec<u8>>,
    /// The same without the guesses, if there are any.
    sure: Option<Box<Bindings>>,
    words: Words,
}

impl Bindings {
    pub(crate) fn new(words: Words) -> Self {
        Self { words, ..Self::default() }
    }

    pub(crate) fn bind(&mut self, variable: Variable, value: Value) {
        match &mut self.sure {
            None if value.is_guess => self.sure = Some(Box::new(self.clone())),
            Some(sure) if !value.is_guess => sure.bind(variable.clone(), value.clone()),
            _ => {}
        }
        if let Cow::Owned(decoded) = percent_decode_str(&value.text).into() {
            self.decoded.insert(decoded);
        }
        let holders = self.holders.entry(value.text.clone()).or_default();
        holders.entry(variable.kind).or_default().push(variable.clone());
        self.values.insert(variable, value);
    }

    pub(crate) fn get(&self, variable: &Variable) -> Option<&Value> {
        let word = || self.words.0.get(&*variable.name).filter(|_| variable.is_secret);
        self.values.get(variable).or_else(word)
    }

    /// Whether no variable has this value yet.
    pub(crate) fn is_new(&self, text: &str) -> bool {
        !self.holders.contains_key(text)
    }

    pub(crate) fn holders(&self, text: &str, kind: VariableKind) -> &[Variable] {
        self.holders.get(text).and_then(|holders| holders.get(&kind)).map_or(&[], |holders| holders)
    }

    /// Whether a variable has the value that differed in the recording from any other of this kind.
    pub(crate) fn is_taken(&self, text: &str, kind: VariableKind) -> bool {
        self.holders.get(text).is_some_and(|holders| match kind {
            VariableKind::Bind => holders.contains_key(&kind),
            VariableKind::Secret { .. } => {
                holders.contains_key(&kind) || holders.contains_key(&VariableKind::Var)
            }
            VariableKind::Var => holders.keys().any(|other| *other != VariableKind::Bind),
        })
    }

    /// Whether the text is the value of its [holders](Self::holders) alone, and of no other in another spelling.
    pub(crate) fn has_one_spelling(&self, text: &str) -> bool {
        matches!(percent_decode_str(text).into(), Cow::<[u8]>::Borrowed(_))
            && !self.decoded.contains(text.as_bytes())
            && !self.words.0.values().any(|word| word.text == text)
    }

    pub(crate) fn without_guesses(&self) -> &Self {
        self.sure.as_deref().unwrap_or(self)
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
