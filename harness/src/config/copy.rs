//! A copy of a configuration in which every server is somewhere else, and which holds no secret.

use std::collections::HashMap;

use mcpreel_cassettes::{Redactor, Side};
use serde_json::{Map, Value};

use super::{Config, Configured, recorder::command_place, wrapping::Recorders};
use crate::spec::{HEADER_KEYS, REFERENCE, Spec, URL_KEYS};

pub(crate) struct Copy {
    /// In the original's syntax, without its comments.
    pub(crate) text: String,
    /// The values that were left out, by the mark that stands for each.
    pub(crate) hidden: HashMap<String, String>,
}

impl Config {
    /// `target` gives a server's new command or URL. Variables are left for the client to expand.
    pub(crate) fn copy(
        &self,
        target: impl Fn(&Configured) -> String,
        redactor: Redactor,
    ) -> anyhow::Result<Copy> {
        let document = self.with(&Recorders::new(), None)?;
        let mut value = document.value().clone();
        // A reader that knows nothing of `disabled` would start the real server.
        for server in &self.disabled {
            if let Some((name, root)) = server.place.split_last()
                && let Some(entries) = object(&mut value, root)
            {
                entries.shift_remove(name);
            }
        }
        let mut hider = Hider { redactor, hidden: HashMap::new() };
        // A value may come before the place that shows it to be a secret.
        hider.hide("", &mut value.clone());
        hider.hidden.clear();
        hider.hide("", &mut value);
        for server in &self.servers {
            let (place, command) = command_place(&document, server);
            let Some(entry) = object(&mut value, &place) else { continue };
            if let Spec::Program(_) = server.written {
                entry.insert(command.into(), target(server).into());
                // The stand-in goes there if it has to: in replay the folder need not exist.
                entry.shift_remove("cwd");
                continue;
            }
            for (key, value) in entry {
                if URL_KEYS.contains(&&**key) {
                    *value = target(server).into();
                } else if HEADER_KEYS.contains(&&**key) {
                    *value = Map::new().into();
                }
            }
        }
        Ok(Copy { text: document.spell(&value), hidden: hider.hidden })
    }
}

fn object<'a>(value: &'a mut Value, place: &[String]) -> Option<&'a mut Map<String, Value>> {
    place.iter().try_fold(value, |value, key| value.get_mut(key))?.as_object_mut()
}

struct Hider {
    redactor: Redactor,
    hidden: HashMap<String, String>,
}

impl Hider {
    /// `name` is the value's key, or the flag before it.
    fn hide(&mut self, name: &str, value: &mut Value) {
        match value {
            Value::Object(members) => {
                for (key, value) in members {
                    self.hide(key, value);
                }
            }
            Value::Array(items) => {
                let mut flag = String::new();
                for item in items {
                    let next = item.as_str().filter(|word| word.starts_with('-')).map(str::to_owned);
                    self.hide(if next.is_some() { "" } else { &flag }, item);
                    flag = next.filter(|flag| !flag.contains('=')).unwrap_or_default();
                }
            }
            Value::String(text) if !is_reference(text) => {
                let is_named = self.redactor.setting(name, text).is_some();
                if is_named || self.redactor.text(Side::Client, text.as_bytes()) != text.as_bytes() {
                    let mark = format!("mcpreel-hidden-{}", self.hidden.len() + 1);
                    self.hidden.insert(mark.clone(), std::mem::replace(text, mark));
                }
            }
            _ => {}
        }
    }
}

/// Whether a value only names a variable, and has no default that could be the secret itself.
fn is_reference(text: &str) -> bool {
    let text = text.trim_start_matches("Bearer ");
    text.starts_with("${")
        && !text.contains(":-")
        && REFERENCE.find(text).is_some_and(|it| it.as_str() == text)
}
