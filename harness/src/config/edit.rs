//! Changes entries of a file, and leaves its comments and layout alone.

use std::collections::HashMap;

use anyhow::Context;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Key, Table, TableLike};

use super::document::{BOM, Document, Format, JSONC};

/// A change to one member of an object or table.
pub(super) enum Change<'a> {
    /// Gives a key a value. A new key goes after `after`, if that is there.
    Set {
        key: &'a str,
        value: Value,
        after: &'a str,
    },
    Remove(&'a str),
    /// Gives a member another key, and leaves it in its place with its comments. It need not be there.
    Rename(&'a str, &'a str),
    /// Puts words at the start of a list.
    Prepend(&'a str, Vec<String>),
    /// Takes so many items from the start of a list.
    DropFirst(&'a str, usize),
}

/// The keys that lead to an object or table, and the changes to it.
pub(super) type Edit = (Vec<String>, Vec<Change<'static>>);

impl Document {
    /// The text is parsed and written once for all of them.
    pub(super) fn edit(&self, edits: Vec<Edit>) -> anyhow::Result<Self> {
        if edits.is_empty() {
            return Ok(self.clone());
        }
        let body = self.text().trim_start_matches(BOM);
        let edited = match self.format() {
            Format::Json => edit_json(body, edits)?,
            Format::Toml => edit_toml(body, edits)?,
            Format::Yaml => return self.edit_value(edits),
        };
        let mark = &self.text()[..self.text().len() - body.len()];
        Self::parse([mark, &edited].concat(), self.format())
    }

    /// Leaves the text as it is, so this serves a copy, and is never written to the file.
    fn edit_value(&self, edits: Vec<Edit>) -> anyhow::Result<Self> {
        let mut edited = self.clone();
        for (place, changes) in edits {
            let entry = edited.object_mut(&place);
            entry.and_then(|entry| change_value(entry, changes)).with_context(|| cannot_edit(&place))?;
        }
        Ok(edited)
    }

    /// `value` in this document's syntax. JSON is YAML too.
    pub(super) fn spell(&self, value: &Value) -> String {
        match value {
            Value::Object(members) if self.format() == Format::Toml => {
                DocumentMut::from(to_table(members)).to_string()
            }
            _ => format!("{value:#}\n"),
        }
    }
}

fn cannot_edit(place: &[String]) -> String {
    format!("cannot edit `{}`", place.join("."))
}

fn change_value(entry: &mut Map<String, Value>, changes: Vec<Change>) -> Option<()> {
    for change in changes {
        match change {
            Change::Set { key, value, .. } => _ = entry.insert(key.into(), value),
            Change::Remove(key) => _ = entry.shift_remove(key),
            Change::Rename(old, new) => {
                let member = entry.shift_remove(old);
                entry.extend(member.map(|value| (new.into(), value)));
            }
            Change::Prepend(key, words) => {
                entry.get_mut(key)?.as_array_mut()?.splice(..0, words.into_iter().map(Value::from));
            }
            Change::DropFirst(key, count) => {
                let list = entry.get_mut(key)?.as_array_mut()?;
                list.drain(..count.min(list.len()));
            }
        }
    }
    Some(())
}

fn edit_json(text: &str, edits: Vec<Edit>) -> anyhow::Result<String> {
    let root = CstRootNode::parse(text, &JSONC)?;
    // The library finds a member by going through all of them.
    let mut objects = HashMap::<Vec<String>, HashMap<String, CstObject>>::new();
    for (place, changes) in edits {
        let entry = root.object_value().and_then(|top| {
            place.iter().enumerate().try_fold(top, |object, (depth, key)| {
                objects
                    .entry(place[..depth].to_vec())
                    .or_insert_with(|| objects_in(&object))
                    .get(key)
                    .cloned()
            })
        });
        entry.and_then(|entry| change_json(&entry, changes)).with_context(|| cannot_edit(&place))?;
    }
    Ok(root.to_string())
}

fn objects_in(object: &CstObject) -> HashMap<String, CstObject> {
    let members = object.properties().into_iter().rev();
    members.filter_map(|it| Some((it.name()?.decoded_value().ok()?, it.object_value()?))).collect()
}

fn change_json(entry: &CstObject, changes: Vec<Change>) -> Option<()> {
    for change in changes {
        match change {
            Change::Set { key, value, after } => match (entry.get(key), entry.get(after)) {
                (Some(member), _) => member.set_value(to_json(&value)),
                (None, Some(before)) => _ = entry.insert(before.property_index() + 1, key, to_json(&value)),
                (None, None) => _ = entry.append(key, to_json(&value)),
            },
            Change::Remove(key) => {
                if let Some(member) = entry.get(key) {
                    member.remove();
                }
            }
            Change::Rename(old, new) => {
                if let Some(member) = entry.get(old) {
                    let value = to_json(&member.to_serde_value()?);
                    member.replace_with(new, value);
                }
            }
            Change::Prepend(key, words) => {
                let list = entry.array_value(key)?;
                for word in words.into_iter().rev() {
                    list.insert(0, CstInputValue::String(word));
                }
            }
            Change::DropFirst(key, count) => {
                for item in entry.array_value(key)?.elements().into_iter().take(count) {
                    item.remove();
                }
            }
        }
    }
    Some(())
}

fn to_json(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_json).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), to_json(value))).collect())
        }
    }
}

fn edit_toml(text: &str, edits: Vec<Edit>) -> anyhow::Result<String> {
    let mut root: DocumentMut = text.parse()?;
    for (place, changes) in edits {
        let entry = place.iter().try_fold(root.as_item_mut(), |item, key| item.get_mut(key));
        let entry = entry.and_then(Item::as_table_like_mut);
        entry.and_then(|entry| change_toml(entry, changes)).with_context(|| cannot_edit(&place))?;
    }
    // The library writes LF, and always one at the end.
    let mut edited = root.to_string();
    if !text.ends_with('\n') && edited.ends_with('\n') {
        edited.pop();
    }
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

fn change_toml(entry: &mut dyn TableLike, changes: Vec<Change>) -> Option<()> {
    for change in changes {
        match change {
            Change::Set { key, value, .. } => match entry.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    let decor = old.decor().clone();
                    *old = to_toml(&value);
                    *old.decor_mut() = decor;
                }
                None => _ = entry.insert(key, to_toml(&value).into()),
            },
            Change::Remove(key) => _ = entry.remove(key),
            Change::Rename(old, new) => rename_in_toml(entry, old, new)?,
            Change::Prepend(key, words) => {
                let list = entry.get_mut(key)?.as_array_mut()?;
                for (at, word) in words.into_iter().enumerate() {
                    list.insert(at, word);
                }
            }
            Change::DropFirst(key, count) => {
                let list = entry.get_mut(key)?.as_array_mut()?;
                for _ in 0..count.min(list.len()) {
                    list.remove(0);
                }
            }
        }
    }
    Some(())
}

/// The library adds only at the end, so every member is taken out and put back.
fn rename_in_toml(entry: &mut dyn TableLike, old: &str, new: &str) -> Option<()> {
    for name in Vec::from_iter(entry.iter().map(|(name, _)| name.to_owned())) {
        let mut key = entry.key(&name)?.clone();
        if name == old {
            key = Key::new(new).with_leaf_decor(key.leaf_decor().clone());
        }
        let member = entry.remove(&name)?;
        entry.entry_format(&key).or_insert(member);
    }
    Some(())
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => "".into(),
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64().unwrap_or(0.0).into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (key, to_toml(value))).collect(),
    }
}

fn to_table(members: &Map<String, Value>) -> Table {
    let item = |value: &Value| {
        value.as_object().map_or_else(|| to_toml(value).into(), |inner| Item::Table(to_table(inner)))
    };
    let mut table: Table = members.iter().map(|(key, value)| (key, item(value))).collect();
    table.set_implicit(!members.is_empty());
    table
}
