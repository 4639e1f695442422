//! The fields and types that recorded answers have, and whether a written one keeps to them.

use std::collections::{BTreeMap, BTreeSet};

use mcpreel_cassettes::{
    json::{Json, Location, MAX_DEPTH, Step},
    placeholder,
    text::{are_similar_names, excerpt},
};
use serde_json::{Map, Value};

/// Only so many problems of one value get a suggestion, since each is compared with every known name.
const MOST_ADVISED: usize = 20;

/// All that has been seen at one place. The types are JSON Schema's.
#[derive(Clone, Default)]
pub(super) struct Shape {
    types: BTreeSet<&'static str>,
    fields: BTreeMap<String, Shape>,
    items: Option<Box<Shape>>,
    /// Of the JSON in those strings that held some.
    embedded: Option<Box<Shape>>,
    has_plain_text: bool,
    /// A placeholder stood here, and nobody knows for what.
    is_hidden: bool,
}

fn is_placeholder(text: &[u8]) -> bool {
    placeholder::marks(text).next().is_some_and(|(span, _)| span.len() == text.len())
}

fn type_of(json: Json) -> &'static str {
    match json.bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

impl Shape {
    pub(super) fn add(&mut self, json: Json, depth: usize) {
        // A `null` says nothing of what stands there otherwise.
        if depth >= MAX_DEPTH || json == Json::NULL {
            return;
        }
        self.types.insert(type_of(json));
        for (key, value) in json.members() {
            // The keys of a table are data, so its rows share one shape.
            let key = Some(key.plain_string()).filter(|key| !is_data(key)).unwrap_or_default();
            self.fields.entry(key).or_default().add(value, depth + 1);
        }
        for item in json.items() {
            self.items.get_or_insert_default().add(item, depth + 1);
        }
        if let Some(text) = json.text() {
            match Json::parse_embedded(&text) {
                Some(embedded) => self.embedded.get_or_insert_default().add(embedded, depth + 1),
                None if is_placeholder(&text) => self.is_hidden = true,
                None => self.has_plain_text = true,
            }
        }
    }

    pub(super) fn field(&self, key: &str) -> Option<&Self> {
        self.fields.get(if is_data(key) { "" } else { key })
    }
}

/// Whether a key is an id, a date, a path or an address, and no name of a field. `sha256` is a name.
fn is_data(key: &str) -> bool {
    let is_name = key.starts_with(|c: char| c.is_alphabetic() || "_$@".contains(c))
        && key.chars().skip(1).all(|c| c.is_alphanumeric() || "_-".contains(c));
    !is_name || key.chars().filter(char::is_ascii_digit).count() > 3
}

/// Holds a written value to the recorded shape and to the fields that a schema declares.
pub(super) struct Comparison<'a> {
    /// The whole schema, in which references are looked up.
    pub(super) root: &'a Value,
    /// Each place, and what is wrong there.
    pub(super) problems: Vec<(Location, String)>,
}

impl<'a> Comparison<'a> {
    pub(super) fn compare(
        &mut self,
        value: Json,
        shape: Option<&Shape>,
        schemas: Vec<&'a Value>,
        at: &Location,
    ) {
        let shape = shape.filter(|shape| !shape.types.is_empty() && !shape.is_hidden);
        let (schemas, own, text) = (self.alternatives(schemas), type_of(value), value.text());
        if own == "null" || text.as_deref().is_some_and(is_placeholder) || at.0.len() >= MAX_DEPTH {
            return;
        }
        let mut types: BTreeSet<_> = schemas.iter().flat_map(|schema| declared_types(schema)).collect();
        types.extend(shape.iter().flat_map(|shape| &shape.types));
        if !types.is_empty() && !types.contains(own) {
            let types = Vec::from_iter(types).join(" or ");
            return self
                .problems
                .push((at.clone(), format!("has the type {own}, and the server's is {types}")));
        }
        if value.is_object() {
            self.compare_fields(value, shape, &schemas, at);
        }
        for (index, item) in value.items().enumerate() {
            let schemas = schemas.iter().filter_map(|schema| schema.get("items")).collect();
            self.compare(
                item,
                shape.and_then(|shape| shape.items.as_deref()),
                schemas,
                &at.join(Step::Index(index)),
            );
        }
        let Some((text, shape)) = text.zip(shape) else { return };
        match (Json::parse_embedded(&text), &shape.embedded) {
            (Some(json), Some(embedded)) => self.compare(json, Some(embedded), Vec::new(), at),
            (Some(_), None) if shape.has_plain_text => {
                self.problems.push((at.clone(), "is JSON, and the server sent plain text".into()));
            }
            (None, Some(_)) if !shape.has_plain_text => {
                self.problems.push((at.clone(), "is plain text, and the server sent JSON".into()));
            }
            _ => {}
        }
    }

    fn compare_fields(&mut self, object: Json, shape: Option<&Shape>, schemas: &[&'a Value], at: &Location) {
        let declared: Vec<&Map<_, _>> =
            schemas.iter().filter_map(|it| it.get("properties")?.as_object()).collect();
        let others: Vec<_> = schemas.iter().filter_map(|schema| schema.get("additionalProperties")).collect();
        let is_table = schemas.iter().any(|schema| schema.get("patternProperties").is_some())
            || others.iter().any(|other| other.as_object().is_some_and(|schema| !schema.is_empty()));
        let was_seen = shape.is_some_and(|shape| shape.types.contains("object"));
        let is_closed = !declared.is_empty() && others.iter().all(|other| **other == false);
        let unused = || {
            let recorded = shape.iter().flat_map(|shape| shape.fields.keys());
            let known = recorded.chain(declared.iter().flat_map(|it| it.keys())).map(String::as_str);
            let mut unused: BTreeSet<_> = known.filter(|name| !name.is_empty()).collect();
            for (key, _) in object.members() {
                unused.remove(&*key.plain_string());
            }
            unused
        };
        for (key, value) in object.members() {
            let key = key.plain_string();
            let (seen, at) = (shape.and_then(|shape| shape.field(&key)), at.join(Step::Key(key.clone())));
            let own: Vec<_> = declared.iter().filter_map(|properties| properties.get(&key)).collect();
            if seen.is_some() || !own.is_empty() || is_table {
                self.compare(value, seen, if own.is_empty() { others.clone() } else { own }, &at);
            } else if (was_seen || is_closed) && !is_of_the_protocol(&at) {
                let what = if shape.is_some() {
                    "the server never sent this field"
                } else {
                    "the schema has no such name"
                };
                let advice = (self.problems.len() < MOST_ADVISED).then(|| likely(&key, unused().into_iter()));
                self.problems.push((at, format!("{what}{}", advice.unwrap_or_default())));
            }
        }
    }

    /// These schemas, with all that they refer to or are made of.
    fn alternatives(&self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let referred = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
            let parts =
                ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
            for part in parts.chain(referred) {
                if !schemas.iter().any(|known| std::ptr::eq(*known, part)) {
                    schemas.push(part);
                }
            }
            next += 1;
        }
        schemas
    }
}

fn declared_types(schema: &Value) -> impl Iterator<Item = &str> {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    types.iter().filter_map(Value::as_str).map(|name| if name == "integer" { "number" } else { name })
}

/// Whether any server may send this field of a result.
fn is_of_the_protocol(at: &Location) -> bool {
    const FIELDS: [&str; 7] =
        ["_meta", "cacheScope", "content", "isError", "nextCursor", "resultType", "ttlMs"];
    at.0.len() == 2
        && at.0[0] == Step::Key("result".into())
        && at.last_key().is_some_and(|key| FIELDS.contains(&key))
}

/// The end of a sentence about an unknown name: the one that was likely meant, or else those that there are.
pub(super) fn likely<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known);
    let nearest = known.iter().max_by(|a, b| strsim::jaro(name, a).total_cmp(&strsim::jaro(name, b)));
    let misspelt = nearest.filter(|nearest| strsim::jaro(name, nearest) > 0.85);
    match misspelt.or(known.iter().find(|own| are_similar_names(name, own))) {
        Some(meant) => format!("; did you mean `{}`?", excerpt(meant, 60)),
        None if known.is_empty() => String::new(),
        None => format!("; it has {}", excerpt(&known.join(", "), 200)),
    }
}
