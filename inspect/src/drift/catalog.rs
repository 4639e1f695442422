//! The tools, prompts and resources that a server lists.

use std::collections::BTreeMap;

use mcpreel_cassettes::{
    Frame,
    json::{self, Edit, Json, Location},
};
use serde_json::{Map, Value, json};

use super::{
    Cassette,
    change::{self, Change, Changes, Impact},
    evolution::{self, Flow},
    values,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    order: u8,
    pub(super) method: &'static str,
    /// The member of the result that holds the list, and that of an item which names it.
    pub(super) list: &'static str,
    pub(super) key: &'static str,
    noun: &'static str,
}

impl Kind {
    pub(super) const TOOLS: Self =
        Self { order: 0, method: "tools/list", list: "tools", key: "name", noun: "tool" };
    const ALL: [Self; 4] = [
        Self::TOOLS,
        Self { order: 1, method: "prompts/list", list: "prompts", key: "name", noun: "prompt" },
        Self { order: 2, method: "resources/list", list: "resources", key: "uri", noun: "resource" },
        Self {
            order: 3,
            method: "resources/templates/list",
            list: "resourceTemplates",
            key: "uriTemplate",
            noun: "resource template",
        },
    ];

    pub(super) fn listed_by(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.method == method)
    }
}

#[derive(Default)]
pub(super) struct Listing {
    /// By name. Of several definitions the last one counts.
    pub(super) items: BTreeMap<String, Value>,
    /// A last page was seen, so what is not here does not exist.
    is_whole: bool,
}

/// All that was ever listed, over every page and session.
#[derive(Default)]
pub(super) struct Catalog(BTreeMap<Kind, Listing>);

impl Catalog {
    pub(super) fn of(cassette: &Cassette, prepare: impl Fn(&Frame) -> Frame) -> Self {
        let mut catalog = Self::default();
        for entry in cassette.client_entries() {
            if let Some(kind) = Kind::listed_by(entry.method())
                && let Some(response) = cassette.response(entry)
            {
                catalog.add(kind, &prepare(&response));
            }
        }
        catalog
    }

    pub(super) fn add(&mut self, kind: Kind, page: &Frame) {
        let Some(result) = page.result() else { return };
        let listing = self.0.entry(kind).or_default();
        listing.is_whole |= page.next_cursor().is_none();
        for item in result.get(kind.list).into_iter().flat_map(Json::items) {
            if let Some(name) = item.get(kind.key).and_then(Json::as_str) {
                listing.items.insert(name.into_owned(), item.to_value());
            }
        }
    }

    pub(super) fn tools(&self) -> Option<&Listing> {
        self.0.get(&Kind::TOOLS)
    }

    pub(super) fn has_all_tools(&self) -> bool {
        self.tools().is_some_and(|listing| listing.is_whole)
    }

    pub(super) fn tool(&self, name: &str) -> Option<&Value> {
        self.tools()?.items.get(name)
    }

    pub(super) fn compare(&self, newer: &Self, shape: bool, changes: &mut Changes) {
        for kind in Kind::ALL {
            let (old, new) = match (self.0.get(&kind), newer.0.get(&kind)) {
                (Some(old), Some(new)) => (old, new),
                (None, None) => continue,
                _ => {
                    changes.note(&format!(
                        "{}s were not compared: only one side has {}",
                        kind.noun, kind.method
                    ));
                    continue;
                }
            };
            changes.looked_at(kind.method);
            let subject = |name: &str| format!("{} {name}", kind.noun);
            for (name, item) in &old.items {
                let found = match new.items.get(name) {
                    Some(now) => item_changes(kind, name, [item, now], shape),
                    None if new.is_whole => {
                        vec![Change::new(change::Kind::Removed, Impact::Breaking, "removed")]
                    }
                    None => continue,
                };
                changes.looked_at(&subject(name));
                for change in found {
                    changes.add(&subject(name), None, change);
                }
            }
            for name in new.items.keys().filter(|name| old.is_whole && !old.items.contains_key(*name)) {
                changes.add(
                    &subject(name),
                    None,
                    Change::new(change::Kind::Added, Impact::Compatible, "added"),
                );
            }
        }
    }
}

/// The last page of a listing, with the items of all in its member `list`.
pub fn joined(pages: &[Frame], list: &str) -> Frame {
    let lists = pages.iter().filter_map(|page| page.result()?.get(list));
    let all = json::array(lists.flat_map(Json::items).map(Json::bytes));
    pages.last().map_or(Frame::new(""), |last| last.edit(&Location::of(&["result", list]), Edit::Set(&all)))
}

fn item_changes(kind: Kind, name: &str, sides: [&Value; 2], shape: bool) -> Vec<Change> {
    let mut sides = sides.map(|item| item.as_object().cloned().unwrap_or_default());
    for item in &mut sides {
        item.entry("annotations").or_insert(json!({}));
    }
    let mut take =
        |key: &str| sides.each_mut().map(|item| item.shift_remove(key).filter(|value| !value.is_null()));
    // Only one revision has `execution`, and `_meta` belongs to nobody.
    _ = (take("_meta"), take("execution"));
    let arguments = match kind.list {
        "prompts" => take("arguments").map(|list| Some(prompt_schema(list))),
        _ => take("inputSchema"),
    };
    let mut found = Vec::new();
    for (flow, schemas) in [(Flow::Arguments, arguments), (Flow::Results, take("outputSchema"))] {
        match schemas {
            [Some(old), Some(new)] => found.extend(evolution::changes(&old, &new, flow)),
            [Some(_), None] if flow == Flow::Results => {
                found.push(Change::new(
                    change::Kind::Schema,
                    Impact::Breaking,
                    "its output schema was removed",
                ));
            }
            [None, Some(_)] if flow == Flow::Results => {
                found.push(Change::new(
                    change::Kind::Schema,
                    Impact::Compatible,
                    "it has an output schema now",
                ));
            }
            [old, new] => {
                found.extend(evolution::changes(&old.unwrap_or_default(), &new.unwrap_or_default(), flow));
            }
        }
    }
    let is_prose = |change: &Change| {
        ["description:", "title:", "examples:"].iter().any(|it| change.message.starts_with(it))
    };
    found.retain(|change| !(shape && is_prose(change)));
    let [old, new] = sides.map(|item| Value::from(item).to_string());
    let Some((old, new)) = Json::parse(old.as_bytes()).zip(Json::parse(new.as_bytes())) else { return found };
    for (location, change) in values::changes(old, new, shape) {
        let within = location.below("");
        // A client relies on these to call a tool freely, and to read a resource.
        let was_promise = change.old == Some(true.into())
            && (within.ends_with("readOnlyHint") || within.ends_with("idempotentHint"));
        let breaks = was_promise || (within == ".mimeType" && change.old.is_some());
        let impact = if breaks { Impact::Breaking } else { Impact::Compatible };
        let path = format!("$.result.{}[?@.{}=={}]{within}", kind.list, kind.key, Value::from(name));
        found.push(Change { impact, ..change.at(path) });
    }
    found
}

/// A prompt's list of arguments says no more than a schema of strings.
fn prompt_schema(arguments: Option<Value>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in arguments.as_ref().and_then(Value::as_array).into_iter().flatten() {
        let name = argument["name"].as_str().unwrap_or_default();
        properties.insert(name.into(), json!({"description": argument["description"]}));
        required.extend((argument["required"] == true).then_some(name));
    }
    json!({"properties": properties, "required": required})
}
