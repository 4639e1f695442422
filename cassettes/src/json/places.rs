//! Finds and edits many locations in one pass, where going from the root for each would be quadratic.

use std::{cmp::Ordering, collections::BTreeMap};

use super::{
    Edit, Json, Location, Step,
    escape::source_offset,
    location::{Found, rebuild},
    splice,
};

/// The steps that are left to a location, and its number among those that were asked for.
type Wanted<'a> = (&'a [Step], usize);

impl Location {
    /// The JSON text of the value at each of these.
    pub fn get_all<'a>(root: Json, all: impl IntoIterator<Item = &'a Self>) -> Vec<Option<Vec<u8>>> {
        first_of_each(root, all, false).into_iter().map(|found| Some(found?.json)).collect()
    }

    /// The root with this JSON at each of these, or `None` if it lacks one.
    pub fn set_all<'a>(root: Json, all: impl IntoIterator<Item = &'a Self>, json: &[u8]) -> Option<Vec<u8>> {
        let set = |found: Option<Found>| found.map(|found| (found.span.clone(), found.spell(json)));
        Some(splice(root.0, first_of_each(root, all, false).into_iter().map(set).collect::<Option<_>>()?))
    }

    /// The root with the edit made at each of these, which it has. `None` if that changes nothing.
    pub(crate) fn edit_all(root: Json, all: &[Self], edit: Edit) -> Option<Vec<u8>> {
        if let Edit::Set(json) = edit {
            return Self::set_all(root, all, json).filter(|_| !all.is_empty());
        }
        // By depth, then by parent. Parents of one depth do not overlap, and the deepest go first, so that
        // no edit moves a place that is still to come.
        let mut levels = BTreeMap::<usize, BTreeMap<Self, Vec<Step>>>::new();
        for (last, parent) in all.iter().filter_map(|location| location.0.split_last()) {
            levels
                .entry(parent.len())
                .or_default()
                .entry(Self(parent.to_vec()))
                .or_default()
                .push(last.clone());
        }
        let mut edited = None::<Vec<u8>>;
        for parents in levels.values().rev() {
            let root = edited.as_deref().map_or(root, Json);
            let found = first_of_each(root, parents.keys(), true).into_iter().zip(parents.values());
            let edits = found.filter_map(|(parent, steps)| {
                let parent = parent?;
                Some((parent.span.clone(), parent.spell(&rebuild(Json(&parent.json), steps, edit)?)))
            });
            let edits: Vec<_> = edits.collect();
            if !edits.is_empty() {
                edited = Some(splice(root.0, edits));
            }
        }
        edited
    }

    /// Each value with the number of its location. Where an object has a key twice, there are two.
    pub(crate) fn find_each<'a>(root: Json, all: impl IntoIterator<Item = &'a Self>) -> Vec<(usize, Found)> {
        find_each(root, all, false).1
    }
}

fn first_of_each<'a>(
    root: Json,
    all: impl IntoIterator<Item = &'a Location>,
    enter: bool,
) -> Vec<Option<Found>> {
    let (count, found) = find_each(root, all, enter);
    let mut firsts: Vec<_> = std::iter::repeat_with(|| None).take(count).collect();
    for (number, found) in found {
        firsts[number].get_or_insert(found);
    }
    firsts
}

/// Also returns how many were wanted. With `enter`, a string at the end of a path stands for the JSON that it holds.
fn find_each<'a>(
    root: Json,
    all: impl IntoIterator<Item = &'a Location>,
    enter: bool,
) -> (usize, Vec<(usize, Found)>) {
    let mut wanted: Vec<Wanted> = all.into_iter().map(|location| &location.0[..]).zip(0..).collect();
    wanted.sort_unstable();
    let mut search = Search { enter, found: Vec::new() };
    if !wanted.is_empty() {
        search.visit(root.0, root, &wanted, 0);
    }
    (wanted.len(), search.found)
}

struct Search {
    enter: bool,
    found: Vec<(usize, Found)>,
}

impl Search {
    /// `json` lies in `text`. `wanted` are sorted, and their first `taken` steps lead to it.
    fn visit(&mut self, text: &[u8], json: Json, wanted: &[Wanted], taken: usize) {
        if self.enter && json.is_string() {
            return self.visit_string(text, json, wanted, taken);
        }
        let (here, below) = wanted.split_at(wanted.partition_point(|(steps, _)| steps.len() == taken));
        for (_, number) in here {
            self.found.push((*number, Found { json: json.0.to_vec(), span: json.span_in(text), depth: 0 }));
        }
        if below.is_empty() {
            return;
        }
        if json.is_string() {
            return self.visit_string(text, json, below, taken);
        }
        let mut visit = |child: Json, compare: &dyn Fn(&Step) -> Ordering| {
            let rest = &below[below.partition_point(|(steps, _)| compare(&steps[taken]).is_lt())..];
            let own = &rest[..rest.iter().take_while(|(steps, _)| compare(&steps[taken]).is_eq()).count()];
            if !own.is_empty() {
                self.visit(text, child, own, taken + 1);
            }
        };
        for (key, child) in json.members() {
            let key = key.as_str().unwrap_or_default();
            visit(child, &|step| {
                if let Step::Key(own) = step { (**own).cmp(&key) } else { Ordering::Greater }
            });
        }
        for (index, child) in json.items().enumerate() {
            visit(child, &|step| step.cmp(&Step::Index(index)));
        }
    }

    fn visit_string(&mut self, text: &[u8], string: Json, wanted: &[Wanted], taken: usize) {
        let (inner, before) = (string.plain(), self.found.len());
        let Some(embedded) = Json::parse_embedded(&inner) else { return };
        self.visit(&inner, embedded, wanted, taken);
        let mut offsets = Vec::new();
        for (_, Found { span, depth, .. }) in &mut self.found[before..] {
            *depth += 1;
            offsets.extend([&mut span.start, &mut span.end]);
        }
        offsets.sort_unstable();
        let (mut source, mut decoded) = (string.span_in(text).start + 1, 0);
        for offset in offsets {
            source += source_offset(&text[source..], *offset - decoded);
            decoded = std::mem::replace(offset, source);
        }
    }
}
