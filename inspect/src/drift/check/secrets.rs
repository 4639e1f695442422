//! Secrets that today's rules would hide, and that a cassette still holds.

use std::collections::BTreeSet;

use mcpreel_cassettes::{
    Event, Line, Redaction, Redactor, Side,
    json::Json,
    placeholder::{self, Mark},
    text::shell_word,
};

use super::{Check, Finding};
use crate::drift::Cassette;

/// Also returns the redactor, which by then knows every secret that was found.
pub(super) fn check(cassette: &Cassette, rules: &Redaction) -> (Vec<Finding>, Redactor) {
    let mut redactor = Redactor::new(Redaction { off: false, vars: Vec::new(), ..rules.clone() });
    redactor.reserve(&cassette.bytes);
    // A later line may show an earlier one to hold a secret.
    cassette.lines.iter().for_each(|line| _ = leaks(cassette, line, &mut redactor));
    let path = cassette.path.to_string_lossy();
    let findings = cassette.lines.iter().flat_map(|line| {
        leaks(cassette, line, &mut redactor).into_iter().map(|name| {
            let message = format!(
                "the value of {name} is in the clear; hide it with `mcpreel tidy {}`",
                shell_word(&path)
            );
            Finding::new(Check::Secrets, line.number, message)
        })
    });
    (findings.collect(), redactor)
}

/// The names of the secrets in a line.
fn leaks(cassette: &Cassette, line: &Line, redactor: &mut Redactor) -> BTreeSet<String> {
    let stored = &cassette.bytes[line.span.start as usize..line.span.end as usize];
    let Some(whole) = Json::parse(stored) else { return BTreeSet::new() };
    let mut found = BTreeSet::new();
    let mut note = |before: &[u8], after: &[u8]| {
        if before != after {
            let mut new = names(after);
            for old in names(before) {
                new.iter().position(|name| *name == old).map(|at| new.swap_remove(at));
            }
            found.extend(new);
        }
    };
    let mut message = None;
    match &line.event {
        Event::Start(header) => {
            let flags = header
                .command
                .windows(2)
                .filter(|pair| pair[0].starts_with('-') && !pair[0].contains(['=', ' ']));
            for pair in flags.filter(|pair| !pair[1].starts_with("--")) {
                if redactor.setting(&pair[0], &pair[1]).is_some() {
                    let name = pair[0].trim_start_matches('-');
                    note(b"", format!("{{{{secret:{name}}}}}").as_bytes());
                }
            }
        }
        Event::Message(side, frame) => {
            if let Some(json) = frame.json() {
                note(json.bytes(), &redactor.message(*side, json));
                message = Some(json.bytes());
            }
        }
        _ => {}
    }
    for (_, value) in whole.members().filter(|(_, value)| Some(value.bytes()) != message) {
        note(value.bytes(), &redactor.json(Side::Client, value));
    }
    found
}

fn names(text: &[u8]) -> Vec<String> {
    let names = placeholder::marks(text).filter_map(|(_, mark)| match mark {
        Mark::Placeholder(placeholder) => Some(placeholder.name),
        Mark::Escape => None,
    });
    names.collect()
}
