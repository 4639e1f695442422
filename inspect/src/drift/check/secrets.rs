//! Secrets that today's rules would hide, and that a cassette still holds.

use mcpreel_cassettes::{Redaction, Redactor, rescan, text::shell_word};

use super::{Check, Finding};
use crate::drift::Cassette;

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
