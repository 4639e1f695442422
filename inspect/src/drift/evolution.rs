//! Classes the changes of a JSON Schema as breaking or compatible.
//!
//! A schema of arguments may widen, and one of results may narrow. What we cannot judge is breaking.

use std::{
    cmp::Ordering::{Equal, Greater, Less},
    collections::{BTreeSet, HashSet},
};

use mcpreel_cassettes::{
    json::{Location, MAX_DEPTH},
    text::are_similar_names,
};
use serde_json::Value;

use super::{
    change::{Change, Impact, Kind},
    values::contrast,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Arguments,
    Results,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Narrows,
    Widens,
    Breaks,
    Harmless,
}
use Effect::*;

const ANY: &Value = &Value::Bool(true);
const PROSE: [&str; 6] = ["description", "title", "examples", "deprecated", "readOnly", "writeOnly"];
const LOWER_BOUNDS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// Those that say nothing of a value, and those that are compared together with another.
const PASSED_OVER: [&str; 10] =
    ["$schema", "$id", "$comment", "$defs", "definitions", "type", "enum", "const", "properties", "required"];

/// The paths of the changes are those of the values that the schema describes.
pub(super) fn changes(old: &Value, new: &Value, flow: Flow) -> Vec<Change> {
    let root = if flow == Flow::Arguments { "$.params.arguments" } else { "$.result.structuredContent" };
    let mut walk = Walk { roots: [old, new], flow, seen: HashSet::new(), depth: 0, found: Vec::new() };
    walk.compare(root, old, new);
    walk.found
}

/// A schema with its references followed, and with "this or null" as one schema.
struct Node<'a> {
    /// Outermost first.
    layers: Vec<&'a Value>,
    or_null: bool,
    followed: Vec<(usize, &'static str)>,
}

impl<'a> Node<'a> {
    fn of(schema: &'a Value, root: &'a Value) -> Self {
        const MOST_LAYERS: usize = 16;
        let mut node = Self { layers: vec![schema], or_null: false, followed: Vec::new() };
        while let Some(&last) = node.layers.last()
            && node.layers.len() < MOST_LAYERS
        {
            let target =
                last["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
            let alternatives = ["anyOf", "oneOf", "allOf"].into_iter().find_map(|keyword| {
                match last[keyword].as_array()?.as_slice() {
                    [only] => Some((keyword, only, false)),
                    [one, null] | [null, one] if null["type"] == "null" => Some((keyword, one, true)),
                    _ => None,
                }
            });
            let Some((keyword, inner, or_null)) = target.map(|inner| ("$ref", inner, false)).or(alternatives)
            else {
                break;
            };
            node.followed.push((node.layers.len() - 1, keyword));
            node.layers.push(inner);
            node.or_null |= or_null;
        }
        node
    }

    fn members(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let layers = self.layers.iter().enumerate().filter_map(|(at, layer)| Some((at, layer.as_object()?)));
        let all =
            layers.flat_map(|(at, layer)| layer.iter().map(move |(key, value)| (at, key.as_str(), value)));
        all.filter(|(at, key, _)| !self.followed.iter().any(|own| own.0 == *at && own.1 == *key))
            .map(|(_, key, value)| (key, value))
    }

    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.all(keyword).next()
    }

    /// Its value in each layer that has one.
    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.members().filter(move |(key, _)| *key == keyword).map(|(_, value)| value)
    }

    /// `None` for any type.
    fn types(&self) -> Option<BTreeSet<&'a str>> {
        if self.layers.contains(&&Value::Bool(false)) {
            return Some(BTreeSet::new());
        }
        let named = self.get("type")?;
        let names = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
        Some(names.iter().filter_map(Value::as_str).chain(self.or_null.then_some("null")).collect())
    }

    fn choices(&self) -> Option<BTreeSet<String>> {
        let listed = self.get("enum").and_then(Value::as_array).map(Vec::as_slice);
        let choices = self.get("const").map(std::slice::from_ref).or(listed)?;
        Some(choices.iter().map(Value::to_string).chain(self.or_null.then(|| "null".into())).collect())
    }

    fn properties(&self) -> Vec<(&'a str, &'a Value)> {
        let described = self.all("properties").filter_map(Value::as_object).flatten();
        let described = described.map(|(name, schema)| (name.as_str(), schema));
        let (all, mut known) =
            (described.chain(self.required().into_iter().map(|name| (name, ANY))), HashSet::new());
        all.filter(|(name, _)| known.insert(*name)).collect()
    }

    fn required(&self) -> BTreeSet<&'a str> {
        self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect()
    }
}

struct Walk<'a> {
    roots: [&'a Value; 2],
    flow: Flow,
    /// The definitions that have been compared, so that recursive schemas end.
    seen: HashSet<[Vec<*const Value>; 2]>,
    depth: usize,
    found: Vec<Change>,
}

impl<'a> Walk<'a> {
    fn compare(&mut self, path: &str, old: &'a Value, new: &'a Value) {
        let (old, new) = (Node::of(old, self.roots[0]), Node::of(new, self.roots[1]));
        let identity =
            [&old, &new].map(|node| node.layers.iter().map(|layer| std::ptr::from_ref(*layer)).collect());
        if self.depth >= MAX_DEPTH || !self.seen.insert(identity) {
            return;
        }
        self.depth += 1;
        let covers = |wide: &BTreeSet<&str>, name: &&str| {
            wide.contains(name) || (*name == "integer" && wide.contains("number"))
        };
        self.sets(path, "type", [old.types(), new.types()], covers);
        self.sets(path, "choices", [old.choices(), new.choices()], |wide, choice| wide.contains(choice));
        self.properties(path, &old, &new);
        let keywords: BTreeSet<_> = old.members().chain(new.members()).map(|(keyword, _)| keyword).collect();
        for keyword in keywords.into_iter().filter(|keyword| !PASSED_OVER.contains(keyword)) {
            self.keyword(path, keyword, old.get(keyword), new.get(keyword));
            for (old, new) in old.all(keyword).zip(new.all(keyword)).skip(1) {
                self.keyword(path, keyword, Some(old), Some(new));
            }
        }
        self.depth -= 1;
    }

    fn sets<T: AsRef<str>>(
        &mut self,
        path: &str,
        what: &str,
        [old, new]: [Option<BTreeSet<T>>; 2],
        covers: impl Fn(&BTreeSet<T>, &T) -> bool,
    ) {
        let includes = |wide: &Option<BTreeSet<T>>, narrow: &Option<BTreeSet<T>>| match (wide, narrow) {
            (Some(wide), Some(narrow)) => narrow.iter().all(|item| covers(wide, item)),
            (wide, _) => wide.is_none(),
        };
        let Some(effect) = effect(includes(&old, &new), includes(&new, &old)) else { return };
        let [old, new] = [old, new].map(|side| match side {
            None => "any".into(),
            Some(items) if items.is_empty() => "none".into(),
            Some(items) => items.iter().map(T::as_ref).collect::<Vec<_>>().join(" or "),
        });
        let (old, new) = contrast(&old, &new);
        self.report(path, effect, format!("{what}: {old} → {new}"));
    }

    fn properties(&mut self, path: &str, old: &Node<'a>, new: &Node<'a>) {
        let child = |name: &str| Location::of(&[name]).below(path);
        let (before, mut after) = (old.properties(), new.properties());
        let (was_required, is_required) = (old.required(), new.required());
        let mut gone = Vec::new();
        for (name, schema) in before {
            let Some(at) = after.iter().position(|(other, _)| *other == name) else {
                gone.push((name, schema));
                continue;
            };
            match (was_required.contains(name), is_required.contains(name)) {
                (false, true) => self.report(&child(name), Narrows, "now required".into()),
                (true, false) => self.report(&child(name), Widens, "now optional".into()),
                _ => {}
            }
            self.compare(&child(name), schema, after.remove(at).1);
            let [in_old, in_new] =
                [old, new].map(|node| node.all("properties").filter_map(|all| all.get(name)));
            for (old, new) in in_old.zip(in_new).skip(1) {
                self.compare(&child(name), old, new);
            }
        }
        let is_lone = gone.len() == 1 && after.len() == 1;
        for (name, schema) in gone {
            let is_renamed = |(other, its): &(&str, &Value)| {
                (is_lone && schema == *its)
                    || (are_similar_names(name, other) && schema["type"] == its["type"])
            };
            let message = match after.iter().position(is_renamed) {
                Some(renamed) => format!("renamed to {}", after.remove(renamed).0),
                None => "removed".into(),
            };
            self.report(&child(name), Breaks, message);
        }
        for (name, _) in after {
            match is_required.contains(name) {
                true => self.report(&child(name), Narrows, "added, and required".into()),
                false => self.report(&child(name), Harmless, "added".into()),
            }
        }
    }

    fn keyword(&mut self, path: &str, keyword: &str, old: Option<&'a Value>, new: Option<&'a Value>) {
        let is_schema = |side: Option<&Value>| side.is_none_or(|side| side.is_object() || side.is_boolean());
        let is_closed = [old, new].contains(&Some(&Value::Bool(false)));
        let inner = match keyword {
            "items" => Some("[*]"),
            "additionalProperties" if !is_closed => Some(".*"),
            _ => None,
        };
        if let Some(inner) = inner
            && is_schema(old)
            && is_schema(new)
        {
            return self.compare(&format!("{path}{inner}"), old.unwrap_or(ANY), new.unwrap_or(ANY));
        }
        let is_choice = matches!(keyword, "anyOf" | "oneOf");
        let effect = match (old, new) {
            (Some(Value::Array(old)), Some(Value::Array(new)))
                if is_choice || matches!(keyword, "allOf" | "prefixItems") =>
            {
                let includes =
                    |wide: &[Value], narrow: &[Value]| narrow.iter().all(|item| wide.contains(item));
                let is_shuffled = keyword != "prefixItems" && includes(old, new) && includes(new, old);
                if !is_shuffled && old.len() == new.len() {
                    for (old, new) in old.iter().zip(new) {
                        self.compare(path, old, new);
                    }
                    return;
                }
                // Those that are spelt alike may refer to definitions that have changed.
                for (old, new) in old.iter().filter_map(|one| Some((one, new.iter().find(|it| *it == one)?)))
                {
                    self.compare(path, old, new);
                }
                if is_shuffled {
                    return;
                }
                effect(includes(old, new), includes(new, old)).filter(|_| is_choice).unwrap_or(Breaks)
            }
            (Some(old), Some(new)) if old == new => {
                let before = self.found.len();
                self.referenced(path, old, new);
                // Under these, a schema that widens may narrow the whole.
                for change in self.found[before..].iter_mut().filter(|_| matches!(keyword, "not" | "if")) {
                    change.impact = Impact::Breaking;
                }
                return;
            }
            _ if PROSE.contains(&keyword) => Harmless,
            // Whoever leaves an argument out gets something else now.
            (Some(_), Some(_)) if keyword == "default" && self.flow == Flow::Arguments => Breaks,
            _ if keyword == "default" => Harmless,
            _ if keyword == "additionalProperties" && old == Some(&Value::Bool(false)) => Widens,
            _ if keyword == "additionalProperties" => Narrows,
            (None, _) => Narrows,
            (_, None) => Widens,
            (Some(old), Some(new)) => match old.as_f64().partial_cmp(&new.as_f64()) {
                Some(Equal) if old.is_number() => return,
                Some(Less) if LOWER_BOUNDS.contains(&keyword) => Narrows,
                Some(Greater) if UPPER_BOUNDS.contains(&keyword) => Narrows,
                Some(_) if LOWER_BOUNDS.contains(&keyword) || UPPER_BOUNDS.contains(&keyword) => Widens,
                _ => Breaks,
            },
        };
        let [old, new] = [old, new].map(|side| side.map_or("none".into(), Value::to_string));
        let (old, new) = contrast(&old, &new);
        self.report(path, effect, format!("{keyword}: {old} → {new}"));
    }

    /// Compares what two equal values refer to.
    fn referenced(&mut self, path: &str, old: &'a Value, new: &'a Value) {
        match (old, new) {
            _ if old["$ref"].is_string() => self.compare(path, old, new),
            (Value::Array(old), Value::Array(new)) => {
                for (old, new) in old.iter().zip(new) {
                    self.referenced(path, old, new);
                }
            }
            (Value::Object(old), _) => {
                for (key, old) in old {
                    self.referenced(path, old, &new[key]);
                }
            }
            _ => {}
        }
    }

    fn report(&mut self, path: &str, effect: Effect, message: String) {
        let impact = match (effect, self.flow) {
            (Breaks, _) | (Narrows, Flow::Arguments) | (Widens, Flow::Results) => Impact::Breaking,
            _ => Impact::Compatible,
        };
        self.found.push(Change::new(Kind::Schema, impact, message).at(path));
    }
}

fn effect(old_includes_new: bool, new_includes_old: bool) -> Option<Effect> {
    match (old_includes_new, new_includes_old) {
        (true, true) => None,
        (true, false) => Some(Narrows),
        (false, true) => Some(Widens),
        (false, false) => Some(Breaks),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether the change breaks as one of arguments, and as one of results.
    fn breaks(old: &Value, new: &Value) -> [bool; 2] {
        [Flow::Arguments, Flow::Results].map(|flow| {
            let found = changes(old, new, flow);
            assert!(!found.is_empty(), "{old} and {new} seem the same");
            found.iter().any(|change| change.impact == Impact::Breaking)
        })
    }

    #[test]
    fn arguments_may_widen_and_results_may_narrow() {
        let string = json!({"type": "string"});
        let narrow_and_wide = [
            (json!({"type": "integer"}), json!({"type": "number"})),
            (string.clone(), json!({"anyOf": [string, {"type": "null"}]})),
            (string.clone(), json!({})),
            (json!({"enum": ["a"]}), json!({"enum": ["b", "a"]})),
            (json!({"const": 1}), json!({"enum": [1, 2]})),
            (json!({"minimum": 1}), json!({"minimum": 0})),
            (json!({"maxLength": 5}), json!({"maxLength": 9})),
            (json!({"pattern": "^a"}), json!({})),
            (json!({"items": string}), json!({})),
            (json!({"additionalProperties": false}), json!({"additionalProperties": true})),
            (json!({"properties": {"a": string}, "required": ["a"]}), json!({"properties": {"a": string}})),
            (
                json!({"anyOf": [string, {"type": "array"}]}),
                json!({"anyOf": [{"type": "array"}, string, {"const": 1}]}),
            ),
            (
                json!({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"maximum": 1}}}),
                json!({"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"maximum": 2}}}),
            ),
        ];
        for (narrow, wide) in narrow_and_wide {
            assert_eq!(breaks(&narrow, &wide), [false, true], "{narrow} to {wide}");
            assert_eq!(breaks(&wide, &narrow), [true, false], "{wide} to {narrow}");
        }
    }

    #[test]
    fn some_changes_always_break_and_some_never() {
        let with = |name: &str| json!({"properties": {name: {"type": "string"}}});
        assert_eq!(breaks(&json!({"type": "string"}), &json!({"type": "number"})), [true, true]);
        assert_eq!(breaks(&json!({"pattern": "a"}), &json!({"pattern": "b"})), [true, true]);
        assert_eq!(breaks(&with("a"), &json!({})), [true, true]);
        assert_eq!(breaks(&json!({}), &with("a")), [false, false]);
        assert_eq!(breaks(&json!({"description": "a"}), &json!({"description": "b"})), [false, false]);
        assert_eq!(changes(&with("file_path"), &with("file"), Flow::Arguments)[0].message, "renamed to file");
    }

    #[test]
    fn a_change_behind_a_reference_shows_wherever_that_stands() {
        let (b, string) = (json!({"$ref": "#/$defs/b"}), json!({"type": "string"}));
        let defining = |mut schema: Value, required: &[&str]| {
            schema["$defs"] = json!({"b": {"properties": {"b": {}}, "required": required}});
            schema
        };
        let beside = json!({"properties": {"a": {}}, "required": ["a"], "allOf": [b]});
        for (old, new) in [
            (beside.clone(), beside),
            (json!({"anyOf": [b, string]}), json!({"anyOf": [b, string, {"const": 1}]})),
            (json!({"patternProperties": {"^x": b}}), json!({"patternProperties": {"^x": b}})),
        ] {
            assert!(breaks(&defining(old.clone(), &[]), &defining(new, &["b"]))[0], "{old}");
        }
        let around = |outer: Value, inner: Value| {
            let mut schema = json!({"$ref": "#/$defs/b", "$defs": {"b": inner}});
            schema.as_object_mut().unwrap().extend(outer.as_object().unwrap().clone());
            schema
        };
        let [long, short] = [50, 5].map(|most| around(json!({"maxLength": 100}), json!({"maxLength": most})));
        assert!(breaks(&long, &short)[0]);
        let with = |a: Value| json!({"properties": {"a": a}});
        let [text, number] =
            ["string", "number"].map(|it| around(with(json!({})), with(json!({"type": it}))));
        assert!(breaks(&text, &number)[0]);
        let [old, new] =
            ["a", "b"].map(|it| json!({"propertyNames": b, "$defs": {"b": {"description": it}}}));
        assert_eq!(breaks(&old, &new), [false, false]);
    }

    #[test]
    fn another_spelling_is_no_change_even_in_a_cycle() {
        let tree =
            json!({"properties": {"next": {"$ref": "#"}, "n": {"type": ["integer", "null"], "minimum": 0}}});
        let same = json!({"$ref": "#/$defs/t", "$defs": {"t": {"properties": {
            "n": {"anyOf": [{"type": "integer", "minimum": 0.0}, {"type": "null"}]}, "next": {"$ref": "#/$defs/t"}}}}});
        assert!(changes(&tree, &same, Flow::Arguments).is_empty());
        assert!(changes(&json!({"$ref": "#"}), &json!({"$ref": "#"}), Flow::Results).is_empty());
    }
}
