//! What can be found wrong with one cassette, offline.

mod calls;
mod contract;
mod draft;
mod protocol;
mod schemas;
mod secrets;
mod yaml;

use std::{collections::HashMap, fmt, path::PathBuf, str::FromStr};

pub use contract::Contract;
pub use draft::draft;
use jiff::Timestamp;
use mcpreel_cassettes::{
    Event, Period, Redaction, Selector, Side,
    text::{count, printable},
};
use serde::Serialize;

use super::{Cassette, change::write_place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Protocol,
    Arguments,
    Results,
    Secrets,
    Age,
    Contract,
    Stubs,
}

impl Check {
    const ALL: [Self; 7] = [
        Self::Protocol,
        Self::Arguments,
        Self::Results,
        Self::Secrets,
        Self::Age,
        Self::Contract,
        Self::Stubs,
    ];
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Check {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|check| check.to_string() == name);
        known.ok_or_else(|| format!("the checks are {}", Self::ALL.map(|check| check.to_string()).join(", ")))
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    line: Option<usize>,
    /// The call that it is about.
    subject: Option<String>,
    path: Option<String>,
    message: String,
    /// How many lines show the same.
    times: usize,
}

impl Finding {
    fn new(check: Check, line: impl Into<Option<usize>>, message: impl Into<String>) -> Self {
        Self { check, line: line.into(), subject: None, path: None, message: message.into(), times: 1 }
    }

    fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    fn at(self, path: String) -> Self {
        Self { path: Some(path), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for part in [&self.subject, &self.path].into_iter().flatten() {
            write!(f, "{}: ", printable(part))?;
        }
        f.write_str(&printable(&self.message))?;
        write_place(f, self.line, self.times)
    }
}

pub struct Checks<'a> {
    pub skip: &'a [Check],
    pub redaction: Redaction,
    /// What `tidy` must be given to have the same rules, with a space before each word.
    pub tidy_flags: &'a str,
    pub error_when: &'a [Selector],
    pub max_age: Option<Period>,
    pub now: Timestamp,
    pub contract: Option<&'a Contract>,
    /// If its server has stubs: what is wrong with them, and what could not be checked.
    pub stubs: Option<(Vec<String>, Vec<String>)>,
}

#[derive(Serialize)]
pub struct Checked {
    pub cassette: PathBuf,
    pub ok: bool,
    /// The checks that were made.
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    /// What could not be checked.
    notes: Vec<String>,
}

impl Checks<'_> {
    pub fn run(&self, cassette: &Cassette) -> Checked {
        let (leaks, mut redactor) = secrets::check(cassette, &self.redaction, self.tidy_flags);
        let (is_leaking, mut leaks) = (!leaks.is_empty(), Some(leaks));
        let (mut checks, mut findings, mut alike) = (Vec::new(), Vec::<Finding>::new(), HashMap::new());
        for check in Check::ALL.into_iter().filter(|check| !self.skip.contains(check)) {
            let found = match check {
                Check::Protocol => Some(protocol::check(cassette)),
                Check::Arguments => Some(schemas::arguments(cassette)),
                Check::Results => Some(schemas::results(cassette, self.error_when)),
                Check::Secrets => leaks.take(),
                Check::Age => self.max_age.map(|most| age(cassette, most, self.now)),
                Check::Contract => self.contract.map(|contract| contract.check(cassette, self.error_when)),
                Check::Stubs => self
                    .stubs
                    .as_ref()
                    .map(|(problems, _)| problems.iter().map(|it| Finding::new(check, None, it)).collect()),
            };
            checks.extend(found.is_some().then_some(check));
            for mut finding in found.into_iter().flatten() {
                // A finding quotes the cassette, which may be leaking.
                for text in finding.subject.iter_mut().chain(&mut finding.path).chain([&mut finding.message])
                {
                    if check != Check::Secrets {
                        *text = redactor.string(Side::Server, text);
                        if is_leaking {
                            *text = secrets::without_cut_words(text);
                        }
                    }
                }
                let key = (check, finding.subject.clone(), finding.path.clone(), finding.message.clone());
                let index = *alike.entry(key).or_insert(findings.len());
                match findings.get_mut(index) {
                    Some(first) => first.times += 1,
                    None => findings.push(finding),
                }
            }
        }
        let contract = self.contract.filter(|_| checks.contains(&Check::Contract));
        let mut notes = contract.map(|it| it.untried(cassette, self.error_when)).unwrap_or_default();
        notes.extend(
            self.stubs.iter().filter(|_| checks.contains(&Check::Stubs)).flat_map(|(_, notes)| notes.clone()),
        );
        if !cassette.lines().any(|line| matches!(line.event, Event::Message(..))) {
            notes.push("the cassette holds no message".into());
        }
        Checked { cassette: cassette.path.clone(), ok: findings.is_empty(), checks, findings, notes }
    }
}

/// A cassette is as old as its oldest session, whose answers play first.
fn age(cassette: &Cassette, most: Period, now: Timestamp) -> Vec<Finding> {
    let starts = cassette.lines().filter_map(|line| match &line.event {
        Event::Start(header) => Some((header.started?, line.number)),
        _ => None,
    });
    let Some((started, line)) = starts.min() else {
        return vec![Finding::new(Check::Age, None, "no session says when it started; record it again")];
    };
    let age = Period(now.duration_since(started).try_into().unwrap_or_default());
    let message = format!(
        "recorded on {}, {age} ago, and the limit is {most}; record it again, or run `mcpreel verify --all --update`",
        started.strftime("%F")
    );
    (age > most).then(|| Finding::new(Check::Age, line, message)).into_iter().collect()
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 50;
        let name = self.cassette.to_string_lossy();
        if self.ok {
            let checks: Vec<_> = self.checks.iter().map(Check::to_string).collect();
            writeln!(f, "{}: passed ({})", printable(&name), checks.join(", "))?;
        } else {
            writeln!(f, "{}: {}", printable(&name), count(self.findings.len(), "problem"))?;
        }
        for finding in self.findings.iter().take(MOST_SHOWN) {
            writeln!(f, "  {:<9}  {finding}", finding.check)?;
        }
        if self.findings.len() > MOST_SHOWN {
            writeln!(f, "  and {} more; --json lists them all", self.findings.len() - MOST_SHOWN)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "  note: {}", printable(note)))
    }
}
