//! What the user says of redaction.

use std::{fmt, str::FromStr};

use regex::bytes::Regex;

use super::naming::SharedNames;
use crate::{Selector, SyntaxError, placeholder::is_name_byte};

/// The settings of a [`Redactor`](super::Redactor).
#[derive(Clone, Debug, Default)]
pub struct Redaction {
    /// Switches off all but `vars`.
    pub off: bool,
    pub redact: Vec<Rule>,
    pub keep: Vec<Rule>,
    pub vars: Vec<Var>,
    /// Environment variables and headers, which may hold secrets.
    pub settings: Vec<(String, String)>,
    /// Without this, each session names its secrets by itself.
    pub shared_names: Option<SharedNames>,
}

#[derive(Clone, Debug)]
pub enum Rule {
    Path(Selector),
    /// Of an environment variable, a flag, a header or a key.
    Name(String),
    Pattern(Regex),
}

impl FromStr for Rule {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        if text.is_empty() {
            Err(SyntaxError("it is empty; give a JSONPath, a name or a regular expression".into()))
        } else if text.starts_with('$') {
            text.parse().map(Self::Path)
        } else if text.bytes().all(is_name_byte) {
            Ok(Self::Name(text.to_owned()))
        } else {
            let invalid = |error| SyntaxError(format!("`{text}` is not a valid regular expression: {error}"));
            Regex::new(text).map(Self::Pattern).map_err(invalid)
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Name(name) => name.fmt(f),
            Self::Pattern(pattern) => pattern.fmt(f),
        }
    }
}

impl Rule {
    pub fn path(&self) -> Option<&Selector> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    pub(super) fn names(&self, name: &str) -> bool {
        matches!(self, Self::Name(own) if own.trim_start_matches('-').eq_ignore_ascii_case(name.trim_start_matches('-')))
    }
}

/// `NAME=VALUE`: a value that differs between runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Var {
    pub name: String,
    pub value: String,
}

impl FromStr for Var {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        // The errors do not repeat the text, which may be a secret.
        match text.split_once('=') {
            Some((name, _)) if name.is_empty() || !name.bytes().all(is_name_byte) => {
                Err(SyntaxError("a variable's name is made of letters, digits, `_`, `-` and `.`".into()))
            }
            Some((name, "")) => Err(SyntaxError(format!("the variable {name} has no value"))),
            Some((name, value)) => Ok(Self { name: name.to_owned(), value: value.to_owned() }),
            None => Err(SyntaxError("write a variable as NAME=VALUE".into())),
        }
    }
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

crate::serde_as_text!(Rule);
crate::serde_as_text!(Var);
