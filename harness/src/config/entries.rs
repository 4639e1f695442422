//! Finds the servers' entries in a file, and names them.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    clients::CLIENTS,
    document::{Document, Format},
};
use crate::spec::URL_KEYS;

/// The keys that lead to servers, with a dot between them. `*` stands for the path of any project.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Root {
    Under(&'static str),
    /// Other files keep other things there. So it counts only in a file that has no other entries, and only
    /// if all that it holds could be entries.
    Perhaps(&'static str),
}

pub(super) struct Entry {
    pub(super) name: String,
    /// The keys that lead to it.
    pub(super) place: Vec<String>,
    /// The project that it belongs to, in a file that serves several.
    pub(super) project: Option<String>,
}

#[derive(Default)]
pub(super) struct Entries {
    pub(super) entries: Vec<Entry>,
    /// The roots that the file has.
    pub(super) roots: Vec<Root>,
    /// The places of those that hold something other than entries.
    pub(super) misshapen: Vec<Vec<String>>,
}

/// The keys at the top of a file that show it to be a client's configuration.
pub fn top_keys() -> impl Iterator<Item = &'static str> {
    all_roots().into_iter().filter_map(|root| root.keys().next())
}

/// Programs borrow each other's layouts, so every client's roots are tried in every file.
fn all_roots() -> Vec<Root> {
    let mut roots = Vec::new();
    for root in CLIENTS.iter().flat_map(|client| client.roots) {
        if !roots.contains(root) {
            roots.push(*root);
        }
    }
    roots.sort_by_key(|root| matches!(root, Root::Perhaps(_)));
    roots
}

impl Entries {
    pub(super) fn of(document: &Document) -> Self {
        let mut found = Self::default();
        for root in all_roots() {
            for (place, value) in root.values(document.value()) {
                if matches!(root, Root::Perhaps(_))
                    && !(found.entries.is_empty() && holds_only_entries(value))
                {
                    continue;
                }
                found.roots.push(root);
                let Some(names) = names_in(value, document.format()) else {
                    found.misshapen.push(place);
                    continue;
                };
                let project = root.keys().position(|key| key == "*").map(|depth| &place[depth]);
                for (key, name) in names {
                    let place = [&place[..], &[key]].concat();
                    found.entries.push(Entry { name, place, project: project.cloned() });
                }
            }
        }
        found.add_projects_to_names();
        found
    }

    /// Two projects may each have a `git`, which then are `git@shop` and `git@blog`. Projects whose folders
    /// have one name go by their whole paths.
    fn add_projects_to_names(&mut self) {
        // On Windows one project is listed with either slash, and with its drive in either case.
        let path_of = |entry: &Entry| Some(entry.project.as_ref()?.replace('\\', "/").to_lowercase());
        let paths: HashSet<_> = self.entries.iter().filter_map(path_of).collect();
        for entry in &mut self.entries {
            let Some(path) = path_of(entry) else { continue };
            let is_shared = paths.iter().any(|other| *other != path && last_part(other) == last_part(&path));
            entry.name = format!("{}@{}", entry.name, if is_shared { &path } else { last_part(&path) });
        }
    }
}

impl Root {
    fn keys(self) -> impl Iterator<Item = &'static str> {
        let (Self::Under(keys) | Self::Perhaps(keys)) = self;
        keys.split_terminator('.')
    }

    /// What a file has there, each with its place.
    fn values(self, top: &Value) -> Vec<(Vec<String>, &Value)> {
        let mut reached = vec![(Vec::new(), top)];
        for wanted in self.keys() {
            for (place, value) in std::mem::take(&mut reached) {
                for (key, member) in value.as_object().into_iter().flatten() {
                    if (wanted == "*" || key == wanted) && !member.is_null() {
                        reached.push(([&place[..], std::slice::from_ref(key)].concat(), member));
                    }
                }
            }
        }
        reached
    }
}

/// The key and the name of each entry, if `servers` holds entries. Continue's YAML has them in a list.
fn names_in(servers: &Value, format: Format) -> Option<Vec<(String, String)>> {
    match servers {
        Value::Object(members) => {
            let entries = members.iter().filter(|(key, value)| !is_remark(key, value));
            Some(entries.map(|(key, _)| (key.clone(), key.clone())).collect())
        }
        Value::Array(items) if format == Format::Yaml => {
            let named = |(index, item): (usize, &Value)| {
                let name = item["name"].as_str().or(item["uses"].as_str());
                (index.to_string(), name.map_or_else(|| format!("server-{}", index + 1), str::to_owned))
            };
            Some(items.iter().enumerate().map(named).collect())
        }
        _ => None,
    }
}

fn holds_only_entries(value: &Value) -> bool {
    let members = || value.as_object().into_iter().flatten().filter(|(key, value)| !is_remark(key, value));
    let leads_somewhere =
        |entry: &Value| URL_KEYS.iter().chain(&["command"]).any(|key| !entry[key].is_null());
    members().all(|(_, entry)| entry.is_object()) && members().any(|(_, entry)| leads_somewhere(entry))
}

/// Such as `$schema`, `_comment` or `//`.
fn is_remark(key: &str, value: &Value) -> bool {
    key.starts_with(['$', '_', '/']) && !value.is_object()
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path)
}
