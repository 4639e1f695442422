//! Where two values differ.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Json, Location, MAX_DEPTH, Step};

/// One place that differs, with the JSON text on each side; `None` where a side has nothing there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub location: Location,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Compares by meaning, and goes on into strings that hold JSON on both sides.
pub fn differences(old: Json, new: Json) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(&mut Vec::new(), [Some(old), Some(new)], &mut found);
    found
}

fn compare(path: &mut Vec<Step>, sides: [Option<Json>; 2], found: &mut Vec<Difference>) {
    if let [Some(old), Some(new)] = sides {
        if old == new {
            return;
        }
        let same_container = (old.is_object() && new.is_object()) || (old.is_array() && new.is_array());
        if same_container && path.len() < MAX_DEPTH {
            for ((step, _), children) in paired_children([old, new]) {
                path.push(step);
                compare(path, children, found);
                path.pop();
            }
            return;
        }
        if let (Some(old), Some(new)) = (old.text(), new.text())
            && let embedded @ [Some(_), Some(_)] = [&old, &new].map(|text| Json::parse_embedded(text))
        {
            return compare(path, embedded, found);
        }
        if old.canonical() == new.canonical() {
            return;
        }
    }
    let [old, new] = sides.map(|side| side.map(|json| json.to_string()));
    found.push(Difference { location: Location(path.clone()), old, new });
}

/// Keys that are not Unicode may share a step, so a child is known by the bytes of its key too.
type Child<'a> = (Step, Option<Cow<'a, [u8]>>);

fn paired_children<'a>(sides: [Json<'a>; 2]) -> BTreeMap<Child<'a>, [Option<Json<'a>>; 2]> {
    let mut paired = BTreeMap::<_, [_; 2]>::new();
    for (side, json) in sides.into_iter().enumerate() {
        for (step, key, child) in json.children() {
            paired.entry((step, key.and_then(Json::text))).or_default()[side] = Some(child);
        }
    }
    paired
}
