//! Between what a cassette holds and what goes over the wire: secrets and variables, both ways.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use mcpreel_cassettes::{
    Frame, Redaction, Redactor, Rule, Side, Var,
    placeholder::{self, Mark, Origin, Placeholder},
};

pub(super) struct Wire {
    values: HashMap<String, String>,
    /// Knows the variables alone.
    variables: RefCell<Redactor>,
    secrets: RefCell<Redactor>,
}

impl Wire {
    pub(super) fn new(cassette: &[u8], mut rules: Redaction) -> Self {
        let mut values = HashMap::new();
        for (_, mark) in placeholder::marks(cassette) {
            let Mark::Placeholder(found) = mark else { continue };
            if found.origin == Origin::Issued || values.contains_key(&found.name) {
                continue;
            }
            let given = rules
                .vars
                .iter()
                .position(|var| var.name == found.name)
                .map(|at| rules.vars.remove(at).value);
            let set =
                |name: &str| rules.settings.iter().find(|(own, value)| own == name && !value.is_empty());
            let shouted = found.name.to_ascii_uppercase().replace(['-', '.'], "_");
            // `tmp` or `home` must not pick up an environment variable that happens to have that name.
            let from_environment =
                set(&found.name).or(set(&shouted)).filter(|_| found.origin == Origin::Secret);
            let Some(value) = given.or(from_environment.map(|(_, value)| value.clone())) else { continue };
            values.insert(found.name.clone(), value.clone());
            // Either way the value gets back the very placeholder that it came from.
            if found.origin == Origin::Var || rules.off {
                rules.vars.push(Var { name: found.name, value });
            } else {
                rules.redact.push(Rule::Name(found.name.clone()));
                rules.settings.insert(0, (found.name, value));
            }
        }
        let variables =
            Redaction { off: true, vars: std::mem::take(&mut rules.vars), ..Redaction::default() };
        let mut secrets = Redactor::new(rules);
        secrets.reserve(cassette);
        Self { values, variables: Redactor::new(variables).into(), secrets: secrets.into() }
    }

    /// A recorded message with its values put back, or the placeholder of one that nobody has given.
    pub(super) fn reveal(&self, stored: &Frame) -> Result<Frame, Placeholder> {
        let mut missing = None;
        let revealed = stored.json().and_then(|json| {
            placeholder::substitute(json, |found| {
                let value = self.values.get(&found.name).filter(|_| found.origin != Origin::Issued);
                if value.is_none() && found.origin != Origin::Issued {
                    missing = Some(found.clone());
                }
                value.map(|value| value.clone().into_bytes())
            })
        });
        missing.map_or_else(|| Ok(revealed.map_or_else(|| stored.clone(), Frame::new)), Err)
    }

    /// A live message in a cassette's spelling, with its secrets still in it.
    pub(super) fn store(&self, live: &Frame) -> Frame {
        // Only the headers beside it know the token of a stored login.
        if let Some(http) = &live.http {
            self.secrets.borrow_mut().http(Side::Server, http);
        }
        redact(&self.variables, live)
    }

    pub(super) fn hide(&self, stored: &Frame) -> Frame {
        redact(&self.secrets, stored)
    }

    /// Whether the rules find in a live answer each kind of secret that the recorded one was issued.
    pub(super) fn hides_as_much(&self, recorded: &Frame, live: &Frame) -> bool {
        let sources = |frame: &Frame| -> HashSet<_> {
            let source = |(_, mark)| match mark {
                Mark::Placeholder(found) if found.origin == Origin::Issued => Some(found.source().to_owned()),
                _ => None,
            };
            placeholder::marks(frame.bytes()).filter_map(source).collect()
        };
        sources(recorded).is_subset(&sources(&self.hide(&self.store(live))))
    }

    pub(super) fn hide_text(&self, text: &str) -> String {
        let stored = self.variables.borrow_mut().string(Side::Server, text);
        self.secrets.borrow_mut().string(Side::Server, &stored)
    }
}

fn redact(redactor: &RefCell<Redactor>, frame: &Frame) -> Frame {
    let redacted = frame.json().map(|json| redactor.borrow_mut().message(Side::Server, json).into_owned());
    Frame::new(redacted.unwrap_or_default())
}
