//! Finds the first stub that fits a request, without trying them all.

use std::sync::Arc;

use foldhash::HashMap;
use mcpreel_cassettes::{Frame, json::Json};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Stub;

/// The stubs in force, in the order in which they win.
#[derive(Default)]
pub(crate) struct Stubs {
    pub(crate) list: Vec<Arc<Stub>>,
    /// Their places in the list, by the digest of their tool or method and of one argument, if they have any.
    by_digest: HashMap<u64, Vec<usize>>,
    with_wildcard: Vec<usize>,
}

impl Stubs {
    pub(crate) fn new(list: Vec<Arc<Stub>>) -> Self {
        let mut stubs = Self::default();
        for (place, stub) in list.iter().enumerate() {
            let digest =
                digests(stub.subject(), stub.wanted_arguments()).last().filter(|_| !stub.has_wildcard());
            digest
                .map_or(&mut stubs.with_wildcard, |digest| stubs.by_digest.entry(digest).or_default())
                .push(place);
        }
        Self { list, ..stubs }
    }

    /// `uses` counts the requests that a stub has answered.
    pub(crate) fn find(&self, request: &Frame, uses: impl Fn(&Stub) -> u64) -> Option<(Arc<Stub>, u64)> {
        let (method, tool) = (request.method(), request.tool());
        let digests =
            tool.iter().chain([&method]).flat_map(|subject| digests(subject, request.param("arguments")));
        let candidates =
            digests.filter_map(|digest| self.by_digest.get(&digest)).chain([&self.with_wildcard]);
        let fits = |place: &&usize| self.list[**place].fits(request, uses(&self.list[**place]));
        let stub = &self.list[*candidates.filter_map(|places| places.iter().find(fits)).min()?];
        Some((stub.clone(), uses(stub)))
    }
}

/// That of the subject alone, and then with each argument that can only fit by being equal.
fn digests(subject: &str, arguments: Option<Json>) -> impl Iterator<Item = u64> {
    let own = xxh3_64(subject.as_bytes());
    let scalars = arguments
        .into_iter()
        .flat_map(Json::members)
        .filter(|(_, value)| !value.is_object() && !value.is_array());
    let digest = move |(name, value): (Json, Json)| {
        xxh3_64_with_seed(&value.canonical(), xxh3_64_with_seed(&name.plain(), own))
    };
    [own].into_iter().chain(scalars.map(digest))
}
