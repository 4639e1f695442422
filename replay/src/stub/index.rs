//! Finds the first stub that fits a request, without trying them all.
//!
//! Each stub is filed under one digest, which every request that it fits has too: that of its tool or method up
//! to the first wildcard, together with the one of its arguments' values that the fewest other stubs have.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use mcpreel_cassettes::{
    Frame,
    json::{Json, MAX_DEPTH},
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Stub;

/// The stubs in force, in the order in which they win.
#[derive(Default)]
pub(crate) struct Stubs {
    pub(crate) list: Vec<Arc<Stub>>,
    /// Their places in the list.
    by_digest: HashMap<u64, Vec<usize>>,
    /// How many bytes of a name any stub is filed under.
    name_lengths: BTreeSet<usize>,
}

/// How many requests each stub has answered in one lane.
#[derive(Default)]
pub(crate) struct Uses {
    by_name: HashMap<String, u64>,
    /// For a digest, how many of its first stubs have answered all their `times`. It only saves time.
    spent: HashMap<u64, usize>,
}

impl Uses {
    pub(crate) fn count(&mut self, stub: String) {
        *self.by_name.entry(stub).or_default() += 1;
    }

    /// Call it when other stubs come into force.
    pub(crate) fn forget_places(&mut self) {
        self.spent.clear();
    }

    fn of(&self, stub: &Stub) -> u64 {
        self.by_name.get(stub.name()).map_or(0, |count| *count)
    }
}

impl Stubs {
    pub(crate) fn new(list: Vec<Arc<Stub>>) -> Self {
        let digests = |stub: &Arc<Stub>| {
            let name = xxh3_64(stub.fixed_start().as_bytes());
            Vec::from_iter(values(stub.wanted_arguments()).into_iter().map(|value| name ^ value))
        };
        let all: Vec<_> = list.iter().map(digests).collect();
        let (mut counts, mut by_digest) = (HashMap::<_, usize>::default(), HashMap::<_, Vec<_>>::default());
        for digest in all.iter().flatten() {
            *counts.entry(digest).or_default() += 1;
        }
        for (place, own) in all.iter().enumerate() {
            if let Some(rarest) = own.iter().rev().min_by_key(|digest| counts[digest]) {
                by_digest.entry(*rarest).or_default().push(place);
            }
        }
        Self { name_lengths: list.iter().map(|stub| stub.fixed_start().len()).collect(), list, by_digest }
    }

    /// The stub, and how many requests it has answered.
    pub(crate) fn find(&self, request: &Frame, uses: &mut Uses) -> Option<(Arc<Stub>, u64)> {
        let (method, tool, values) = (request.method(), request.tool(), values(request.param("arguments")));
        let starts = tool.iter().chain([&method]).flat_map(|name| {
            self.name_lengths.range(..=name.len()).map(|&length| xxh3_64(&name.as_bytes()[..length]))
        });
        let mut first = self.list.len();
        for digest in starts.flat_map(|name| values.iter().map(move |value| name ^ value)) {
            let Some(places) = self.by_digest.get(&digest) else { continue };
            let is_spent = |place: usize| self.list[place].is_spent(uses.of(&self.list[place]));
            let mut spent = uses.spent.get(&digest).map_or(0, |spent| *spent);
            spent += places[spent..].iter().take_while(|&&place| is_spent(place)).count();
            let mut earlier = places[spent..].iter().copied().take_while(|&place| place < first);
            first =
                earlier.find(|&place| !is_spent(place) && self.list[place].fits(request)).unwrap_or(first);
            if spent > 0 {
                uses.spent.insert(digest, spent);
            }
        }
        self.list.get(first).map(|stub| (stub.clone(), uses.of(stub)))
    }
}

/// 0, which stands for any arguments, and then a digest of each scalar together with the way to it.
fn values(arguments: Option<Json>) -> Vec<u64> {
    let mut digests = vec![0];
    if let Some(arguments) = arguments {
        add_values(arguments, 0, 0, &mut digests);
    }
    digests
}

fn add_values(json: Json, way: u64, depth: usize, digests: &mut Vec<u64>) {
    if !json.is_object() && !json.is_array() {
        digests.push(xxh3_64_with_seed(&json.canonical(), way));
    } else if depth < MAX_DEPTH {
        for (key, value) in json.members() {
            add_values(value, xxh3_64_with_seed(key.plain_string().as_bytes(), way), depth + 1, digests);
        }
        for (item, index) in json.items().zip(0u64..) {
            add_values(item, xxh3_64_with_seed(&index.to_le_bytes(), way), depth + 1, digests);
        }
    }
}
