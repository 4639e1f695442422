//! Secrets that today's rules would hide, and that a cassette still holds.

use mcpreel_cassettes::{Redaction, Redactor, Side, json::Json, rescan, text::shell_word};

use super::{Check, Finding};
use crate::drift::{Cassette, Changes};

/// Also returns the redactor, which by then knows every secret that was found. `flags` are those that
/// `tidy` needs to have the same rules.
pub(super) fn check(cassette: &Cassette, rules: &Redaction, flags: &str) -> (Vec<Finding>, Redactor) {
    let mut redactor = Redactor::new(Redaction { off: false, vars: Vec::new(), ..rules.clone() });
    let remedy =
        format!("hide it with `mcpreel tidy {}{flags}`", shell_word(&cassette.path.to_string_lossy()));
    let mut findings = Vec::new();
    let outcome = rescan(&cassette.store, &mut redactor, |row| {
        if row.redacted.is_none() {
            return;
        }
        let mut secrets: Vec<_> = row.secrets().iter().map(|name| format!("the value of {name}")).collect();
        if secrets.is_empty() {
            secrets.push("a secret".into());
        }
        findings.extend(secrets.iter().map(|secret| {
            Finding::new(Check::Secrets, row.number, format!("{secret} is in the clear; {remedy}"))
        }));
    });
    cassette.read_again(outcome);
    (findings, redactor)
}

impl Changes {
    /// Changes quote the cassettes, and an old one may hold a secret in the clear.
    pub fn hide_secrets_of(&mut self, cassette: &Cassette, rules: &Redaction) {
        if self.changes.is_empty() || rules.off {
            return;
        }
        let (leaks, mut redactor) = check(cassette, rules, "");
        if leaks.is_empty() {
            return;
        }
        for change in &mut self.changes {
            change.message = without_cut_words(&redactor.string(Side::Server, &change.message));
            for value in change.old.iter_mut().chain(&mut change.new) {
                let text = value.to_string();
                let hidden = Json::parse(text.as_bytes()).map(|json| redactor.json(Side::Server, json));
                *value = hidden.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
            }
        }
    }
}

/// The start of a secret is not recognised as one.
pub(super) fn without_cut_words(text: &str) -> String {
    let without = |part: &str| match part.strip_suffix('…') {
        Some(cut) => format!("{}…", cut.trim_end_matches(|c: char| !c.is_whitespace())),
        None => part.to_owned(),
    };
    text.split_inclusive('…').map(without).collect()
}
