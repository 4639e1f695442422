//! What `--ignore` makes of a message, for replay, `diff` and `verify` alike.

use crate::{
    Frame, Selector,
    json::{self, Json, Step},
};

/// The steps that are left to an ignored value, and whether it keeps its place if it is an item.
type Place<'a> = (&'a [Step], bool);

impl Frame {
    /// This message without what the paths select in it. An item that is named by its position becomes
    /// `null`, so that the ones after it stay where they are. Anything else is taken out.
    pub fn without(&self, paths: &[Selector]) -> Frame {
        let Some(json) = self.json().filter(|_| !paths.is_empty()) else { return self.clone() };
        let selected: Vec<_> =
            paths.iter().map(|path| (path.select(json), path.ends_in_position())).collect();
        let places =
            selected.iter().flat_map(|(locations, stays)| locations.iter().map(|it| (&it.0[..], *stays)));
        let mut places: Vec<_> = places.filter(|(steps, _)| !steps.is_empty()).collect();
        places.sort();
        if places.is_empty() { self.clone() } else { self.with_bytes(without(json, &places)) }
    }
}

/// `places` are sorted, and lie inside `json`.
fn without(json: Json, places: &[Place]) -> Vec<u8> {
    if let Some(text) = json.text() {
        return Json::parse_embedded(&text)
            .map_or(json.bytes().to_vec(), |inner| json::quote(without(inner, places)));
    }
    let children = json.children().filter_map(|(step, key, child)| {
        let from = places.partition_point(|(steps, _)| steps[0] < step);
        let own = places[from..].iter().take_while(|(steps, _)| steps[0] == step);
        let below: Vec<_> = own.map(|(steps, stays)| (&steps[1..], *stays)).collect();
        match below.first() {
            None => Some((key, child.bytes().to_vec())),
            Some(([], stays)) => (*stays && key.is_none()).then(|| (key, Json::NULL.bytes().to_vec())),
            Some(_) => Some((key, without(child, &below))),
        }
    });
    let children: Vec<_> = children.collect();
    match json.is_object() {
        true => json::object(children.iter().filter_map(|(key, value)| Some(((*key)?, Json(value))))),
        false => json::array(children.iter().map(|(_, value)| value)),
    }
}
