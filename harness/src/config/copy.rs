//! A copy of a configuration in which every server is somewhere else, and which holds no secret.

use std::{collections::HashMap, path::Path};

use mcpreel_cassettes::{Redactor, Side};
use serde_json::{Map, Value};

use super::{
    Config, Configured,
    document::pointer,
    places::folder_of,
    recorder::{command_place, entry},
    wrapping::Recorders,
};
use crate::spec::{CommandForm, HEADER_KEYS, Spec, Syntax, URL_KEYS};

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
        // A reader that knows nothing of `disabled`, or more than we do of an entry, would start the real server.
        for place in &self.unused {
            remove(&mut value, place);
        }
        let mut hider = Hider { redactor, syntax: self.client.variables, hidden: HashMap::new() };
        // A value may come before the place that shows it to be a secret.
        hider.hide("", &mut value.clone());
        hider.hidden.clear();
        hider.hide("", &mut value);
        anchor(&mut value, self.client.variables, &folder_of(&self.path));
        for server in &self.servers {
            let (place, command) = command_place(CommandForm::of(entry(&document, server)), server);
            let Some(entry) = value.pointer_mut(&pointer(&place)).and_then(Value::as_object_mut) else {
                continue;
            };
            if let Spec::Program(_) = server.written {
                match entry.get_mut(command).and_then(|words| words.get_mut(0)) {
                    Some(first) => *first = target(server).into(),
                    None => _ = entry.insert(command.into(), target(server).into()),
                }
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
        for place in &self.unused {
            close_gaps(&mut value, place);
        }
        Ok(Copy { text: document.spell(&value), hidden: hider.hidden })
    }
}

/// The copy is in another folder than the file.
fn anchor(value: &mut Value, syntax: Syntax, folder: &Path) {
    match value {
        Value::Object(members) => {
            for member in members.values_mut() {
                anchor(member, syntax, folder);
            }
        }
        Value::Array(items) => {
            for item in items {
                anchor(item, syntax, folder);
            }
        }
        Value::String(text) => *text = syntax.anchored(text, folder),
        _ => {}
    }
}

/// An item of a list leaves a null behind, so that the others keep their places.
fn remove(value: &mut Value, place: &[String]) {
    let Some((key, parent)) = place.split_last() else { return };
    if let Some(Value::Object(entries)) = value.pointer_mut(&pointer(parent)) {
        entries.shift_remove(key);
    } else if let Some(item) = value.pointer_mut(&pointer(place)) {
        item.take();
    }
}

/// Takes those nulls out of the list around `place`.
fn close_gaps(value: &mut Value, place: &[String]) {
    if let Some((_, parent)) = place.split_last()
        && let Some(Value::Array(items)) = value.pointer_mut(&pointer(parent))
    {
        items.retain(|item| !item.is_null());
    }
}

struct Hider {
    redactor: Redactor,
    syntax: Syntax,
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
            Value::String(text) if !self.syntax.only_names_variable(text.trim_start_matches("Bearer ")) => {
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
