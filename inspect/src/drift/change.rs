//! What a comparison finds, for people and as JSON.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use mcpreel_cassettes::text::{count, printable};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    /// A client that worked before may fail now.
    Breaking,
    Compatible,
    /// The same field holds another value.
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Added,
    Removed,
    Renamed,
    Retyped,
    Changed,
    /// A call that succeeded fails, or the reverse.
    Outcome,
    Schema,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `tool search` for what a listing says, `tools/call search` for an answer.
    pub subject: String,
    pub(super) kind: Kind,
    pub impact: Impact,
    pub(super) path: Option<String>,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) old: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) new: Option<Value>,
    /// Of the request in the older cassette.
    pub(super) line: Option<usize>,
    /// In how many answers, or items of a list, the same change was seen.
    pub(super) times: usize,
}

impl Change {
    pub(super) fn new(kind: Kind, impact: Impact, message: impl Into<String>) -> Self {
        let (subject, message) = (String::new(), message.into());
        Self { subject, kind, impact, path: None, message, old: None, new: None, line: None, times: 1 }
    }

    pub(super) fn at(self, path: impl ToString) -> Self {
        Self { path: Some(path.to_string()), ..self }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let impact = match self.impact {
            Impact::Breaking => "breaking",
            Impact::Compatible => "compatible",
            Impact::Value => "value",
        };
        write!(f, "{impact:<10}  ")?;
        if let Some(path) = &self.path {
            write!(f, "{}: ", printable(path))?;
        }
        f.write_str(&printable(&self.message))?;
        write_place(f, self.line, self.times)
    }
}

/// Where something was seen first, and how often.
pub(super) fn write_place(f: &mut fmt::Formatter, line: Option<usize>, times: usize) -> fmt::Result {
    match (line, times) {
        (Some(line), 1) => write!(f, " (line {line})"),
        (Some(line), times) => write!(f, " ({times} times, from line {line})"),
        (None, _) => Ok(()),
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Changes {
    /// Every subject that was looked at, changed or not.
    pub compared: Vec<String>,
    pub changes: Vec<Change>,
    /// The paths at which only an id or a time differs.
    uncounted: Vec<String>,
    /// What could not be compared.
    pub notes: Vec<String>,
    #[serde(skip)]
    alike: HashMap<(String, Kind, String), usize>,
    /// The indices of the changes, for each subject in `compared`.
    #[serde(skip)]
    by_subject: HashMap<String, Vec<usize>>,
    /// The paths in `uncounted`.
    #[serde(skip)]
    passed_over: HashSet<String>,
}

impl Changes {
    pub(super) fn looked_at(&mut self, subject: &str) {
        if !self.by_subject.contains_key(subject) {
            self.by_subject.insert(subject.to_owned(), Vec::new());
            self.compared.push(subject.to_owned());
        }
    }

    pub(super) fn note(&mut self, note: &str) {
        if !self.notes.iter().any(|known| known == note) {
            self.notes.push(note.to_owned());
        }
    }

    pub(super) fn pass_over(&mut self, path: &str) {
        let path = any_index(path);
        if self.passed_over.insert(path.clone()) {
            self.uncounted.push(path);
        }
    }

    /// A change of structure is listed once, however many rows and answers show it.
    pub(super) fn add(&mut self, subject: &str, line: Option<usize>, change: Change) {
        self.looked_at(subject);
        if let Some(path) = change.path.as_ref()
            && line.is_some()
            && change.impact != Impact::Value
        {
            let key = (subject.to_owned(), change.kind, any_index(path));
            let index = *self.alike.entry(key).or_insert(self.changes.len());
            if let Some(first) = self.changes.get_mut(index) {
                return first.times += 1;
            }
        }
        self.by_subject.entry(subject.to_owned()).or_default().push(self.changes.len());
        self.changes.push(Change { subject: subject.to_owned(), line, ..change });
    }

    pub fn of<'a>(&'a self, subject: &'a str) -> impl Iterator<Item = &'a Change> {
        self.by_subject.get(subject).into_iter().flatten().map(|&index| &self.changes[index])
    }

    pub fn summary(&self) -> String {
        let breaking = self.changes.iter().filter(|change| change.impact == Impact::Breaking).count();
        match self.changes.len() {
            0 => "no changes".into(),
            all => format!("{}, {breaking} breaking", count(all, "change")),
        }
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 20;
        for subject in &self.compared {
            let mut changes: Vec<_> = self.of(subject).collect();
            changes.sort_by_key(|change| change.impact != Impact::Breaking);
            if !changes.is_empty() {
                writeln!(f, "{}", printable(subject))?;
            }
            changes.iter().take(MOST_SHOWN).try_for_each(|change| writeln!(f, "  {change}"))?;
            if changes.len() > MOST_SHOWN {
                writeln!(f, "  and {} more; --json lists them all", changes.len() - MOST_SHOWN)?;
            }
        }
        for path in self.uncounted.iter().take(MOST_SHOWN) {
            writeln!(f, "note: an id or a time differs at {}; --exact counts it", printable(path))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))
    }
}

/// `$.rows[*].id` for `$.rows[7].id`.
fn any_index(path: &str) -> String {
    let parts = path.split('[').map(|part| match part.split_once(']') {
        Some((index, rest)) if index.bytes().all(|byte| byte.is_ascii_digit()) => format!("*]{rest}"),
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("[")
}
