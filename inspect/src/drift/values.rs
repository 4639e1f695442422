//! How one answer differs from another: by path, with renames, or by shape alone.

use std::collections::HashMap;

use mcpreel_cassettes::{
    json::{self, Difference, Json, Location, Step},
    text::{self, excerpt},
    volatile::PLACEHOLDER_MARK,
};
use serde_json::Value;

use super::{
    change::{Change, Impact, Kind},
    volatile::without_placeholders,
};

const SHOWN: usize = 60;

/// The changes between two messages, each with where it is.
pub(super) fn changes(old: Json, new: Json, shape: bool) -> Vec<(Location, Change)> {
    let mut found = if shape {
        let [old, new] = [old, new].map(|json| outline(json.to_unfolded_value(), 0).to_string());
        let sides = Json::parse(old.as_bytes()).zip(Json::parse(new.as_bytes()));
        sides.map(|(old, new)| json::differences(old, new)).unwrap_or_default()
    } else {
        json::differences(old, new)
    };
    let renames = take_renames(&mut found);
    let renames = renames.into_iter().map(|(gone, come)| {
        let message = format!("renamed to {}", key(&come).unwrap_or_default());
        (Difference { new: come.new, ..gone }, Change::new(Kind::Renamed, Impact::Breaking, message))
    });
    let others = found.into_iter().filter_map(|difference| Some((classify(&difference, shape)?, difference)));
    let all = renames.chain(others.map(|(change, difference)| (difference, change)));
    all.map(|(Difference { location, old, new }, change)| {
        let [old, new] = [old, new].map(|side| Some(Json::parse(side?.as_bytes())?.to_value()));
        (location.clone(), Change { old, new, ..change.at(location) })
    })
    .collect()
}

fn classify(difference: &Difference, shape: bool) -> Option<Change> {
    let (kind, impact, message) = match (&difference.old, &difference.new, key(difference)) {
        (None, _, None) | (_, None, None) if shape => return None,
        (Some(old), None, None) => {
            (Kind::Removed, Impact::Value, format!("item removed: {}", excerpt(old, SHOWN)))
        }
        (None, Some(new), None) => {
            (Kind::Added, Impact::Value, format!("item added: {}", excerpt(new, SHOWN)))
        }
        (Some(old), None, _) => {
            (Kind::Removed, Impact::Breaking, format!("removed; it was {}", excerpt(old, SHOWN)))
        }
        (None, Some(new), _) => (Kind::Added, Impact::Compatible, format!("added: {}", excerpt(new, SHOWN))),
        (None, None, _) => return None,
        (Some(old), Some(new), _) => {
            let (was, is) = (type_of(old), type_of(new));
            let (before, after) = contrast(old, new);
            let [old, new] = [old, new].map(|side| without_placeholders(side));
            // A number that was a secret is a placeholder in quotes. Null is a value of any type.
            if was != is
                && ![was, is].contains(&"null")
                && ![&old, &new].iter().any(|side| **side == [b'"', PLACEHOLDER_MARK, b'"'])
            {
                (Kind::Retyped, Impact::Breaking, format!("was {was}, is now {is}: {before} → {after}"))
            } else if shape || old == new {
                return None;
            } else {
                (Kind::Changed, Impact::Value, format!("{before} → {after}"))
            }
        }
    };
    Some(Change::new(kind, impact, message))
}

fn type_of(json: &str) -> &'static str {
    match json.as_bytes().first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') if json.starts_with("\"{{") => "a string",
        Some(b'"') => match Json::parse(json.as_bytes()).and_then(Json::text) {
            Some(text) if Json::parse_embedded(&text).is_some() => "JSON text",
            _ => "a string",
        },
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    }
}

fn key(difference: &Difference) -> Option<&str> {
    if let Step::Key(key) = difference.location.0.last()? { Some(key) } else { None }
}

/// Takes out each removed field that has an added one beside it which is likely the same.
fn take_renames(found: &mut Vec<Difference>) -> Vec<(Difference, Difference)> {
    /// An object with more new keys is a table, and its keys are data.
    const MOST_CANDIDATES: usize = 50;
    let parent =
        |difference: &Difference| difference.location.0.split_last().map(|(_, parent)| parent.to_vec());
    let mut added = HashMap::<_, Vec<_>>::new();
    let mut others = Vec::new();
    for difference in found.drain(..) {
        match difference.old.is_none() && key(&difference).is_some() {
            true => added.entry(parent(&difference)).or_default().push(difference),
            false => others.push(difference),
        }
    }
    let mut renames = Vec::new();
    // The best evidence goes first, so that a weaker likeness does not take its partner.
    for least in [3, 2, 1] {
        for gone in std::mem::take(&mut others) {
            let candidates = added.get_mut(&parent(&gone)).filter(|all| all.len() <= MOST_CANDIDATES);
            let come = candidates.and_then(|candidates| {
                Some(candidates.remove(candidates.iter().position(|come| likeness(&gone, come) >= least)?))
            });
            match come {
                Some(come) => renames.push((gone, come)),
                None => others.push(gone),
            }
        }
    }
    found.extend(others.into_iter().chain(added.into_values().flatten()));
    found.sort_by(|left, right| left.location.cmp(&right.location));
    renames
}

fn likeness(gone: &Difference, come: &Difference) -> u8 {
    let (Some(old), None, Some(new), Some(was), Some(is)) =
        (&gone.old, &gone.new, &come.new, key(gone), key(come))
    else {
        return 0;
    };
    let similar = text::are_similar_names(was, is) && type_of(old) == type_of(new);
    let is_telling = !["true", "false", "null", "0", "1", "\"\"", "[]", "{}"].contains(&old.as_str());
    2 * u8::from(old == new && (is_telling || similar)) + u8::from(similar)
}

/// The message with each list made one item, which has the fields of all. Content blocks stay apart.
fn outline(value: Value, depth: usize) -> Value {
    match value {
        Value::Array(items) => {
            let items = items.into_iter().map(|item| outline(item, depth + 1));
            let is_block = |item: &Value| item.get("type").is_some() && depth == 2;
            let (blocks, rows): (Vec<_>, Vec<_>) = items.partition(is_block);
            blocks.into_iter().chain(rows.into_iter().reduce(merge)).collect()
        }
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key, outline(value, depth + 1))).collect()
        }
        scalar => scalar,
    }
}

fn merge(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Object(mut members), Value::Object(more)) => {
            for (key, value) in more {
                let known = members.entry(key).or_insert(Value::Null);
                *known = merge(known.take(), value);
            }
            members.into()
        }
        (Value::Array(items), Value::Array(more)) => {
            items.into_iter().chain(more).reduce(merge).into_iter().collect()
        }
        // Of mixed types the same one wins, whatever their order.
        (first, second) => std::cmp::max_by_key(second, first, |value| match value {
            Value::Null => 0,
            Value::Bool(_) => 1,
            Value::Number(_) => 2,
            Value::String(_) => 3,
            Value::Array(_) => 4,
            Value::Object(_) => 5,
        }),
    }
}

/// Short excerpts of two texts, from just before the place where they part.
pub fn contrast(old: &str, new: &str) -> (String, String) {
    text::contrast([old, new], SHOWN).into()
}

/// The first place where two values differ, relative to them, and an excerpt of each there.
pub fn first_difference(old: &[u8], new: &[u8]) -> Option<(String, String, String)> {
    let Difference { location, old, new } =
        json::differences(Json::parse(old)?, Json::parse(new)?).into_iter().next()?;
    let (old, new) = contrast(old.as_deref().unwrap_or("nothing"), new.as_deref().unwrap_or("nothing"));
    Some((location.below(""), old, new))
}
