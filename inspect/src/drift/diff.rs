//! Two cassettes, compared by meaning.

use std::collections::HashMap;

use mcpreel_cassettes::{Call, Frame, Side, mcp};

use super::{
    Cassette,
    catalog::{self, Catalog},
    change::{Change, Changes, Impact, Kind},
    compare::{Comparison, Options, arguments},
    volatile::{without_ids_and_times, without_placeholders},
};

pub fn diff(old: &Cassette, new: &Cassette, options: Options) -> Changes {
    let mut comparison = Comparison::new(old, options.clone());
    if let Some((old, new)) = old.opening().zip(new.opening()) {
        comparison.capabilities(old, new);
    }
    let [before, after] = [old, new].map(|side| Catalog::of(side, |page| options.without_ignored(page)));
    before.compare(&after, options.shape, &mut comparison.changes);

    let mut partners = Partners::new(groups(new, &options), &options);
    let olds = groups(old, &options);
    let mut unpaired = Vec::new();
    // A request that is there letter for letter is not given to one that only resembles it.

    for group in &olds {
        partners.reserve(&group[0].request);
    }
    for group in olds {
        match partners.take(&comparison.links.forward(&group[0].request)) {
            Some(partner) => compare(&mut comparison, &group, &partner),
            None => unpaired.push(group[0]),
        }
    }
    for call in unpaired {
        let message = format!("asked only in {}{}", old.path.display(), arguments(&call.request));
        let impact = if call.side == Side::Client { Impact::Breaking } else { Impact::Compatible };
        comparison.changes.add(
            &call.request.title(),
            Some(call.line),
            Change::new(Kind::Removed, impact, message),
        );
    }
    for call in partners.groups.into_iter().flatten().map(|group| group[0]) {
        let message = format!("asked only in {}{}", new.path.display(), arguments(&call.request));
        let impact = if call.side == Side::Client { Impact::Compatible } else { Impact::Breaking };
        comparison.changes.add(&call.request.title(), None, Change::new(Kind::Added, impact, message));
    }
    comparison.changes
}

/// Calls with the same request, in order.
type Group<'a> = Vec<&'a Call>;

/// The calls of both sides that are not habits of the client, and not listings that have been compared.
fn groups<'a>(cassette: &'a Cassette, options: &Options) -> Vec<Group<'a>> {
    let (mut groups, mut by_key) = (Vec::<Group>::new(), HashMap::new());
    for call in &cassette.calls {
        let method = call.request.method();
        let is_habit = method == "roots/list" || call.request.is_listening();
        if !mcp::is_housekeeping(&method) && !is_habit && catalog::Kind::listed_by(&method).is_none() {
            let index = *by_key.entry(options.key(&call.request)).or_insert(groups.len());
            match groups.get_mut(index) {
                Some(group) => group.push(call),
                None => groups.push(vec![call]),
            }
        }
    }
    groups
}

/// The groups of the newer cassette that are still to be paired.
struct Partners<'a> {
    options: &'a Options,
    groups: Vec<Option<Group<'a>>>,
    by_key: HashMap<Vec<u8>, usize>,
    /// By the key without the client's own fresh ids and times, last first.
    by_likeness: HashMap<Vec<u8>, Vec<usize>>,
}

impl<'a> Partners<'a> {
    fn new(groups: Vec<Group<'a>>, options: &'a Options) -> Self {
        let mut partners =
            Self { options, groups: Vec::new(), by_key: HashMap::new(), by_likeness: HashMap::new() };
        for (index, group) in groups.iter().enumerate().rev() {
            let key = options.key(&group[0].request);
            partners.by_likeness.entry(partners.likeness(&key)).or_default().push(index);
            partners.by_key.insert(key, index);
        }
        partners.groups = groups.into_iter().map(Some).collect();
        partners
    }

    fn likeness(&self, key: &[u8]) -> Vec<u8> {
        let key = String::from_utf8_lossy(key);
        without_placeholders(&if self.options.exact { key.into_owned() } else { without_ids_and_times(&key) })
    }

    fn reserve(&mut self, request: &Frame) {
        let key = self.options.key(request);
        let likeness = self.likeness(&key);
        if let Some((index, alike)) = self.by_key.get(&key).zip(self.by_likeness.get_mut(&likeness)) {
            alike.retain(|other| other != index);
        }
    }

    fn take(&mut self, request: &Frame) -> Option<Group<'a>> {
        let key = self.options.key(request);
        self.by_key.get(&key).and_then(|&index| self.groups[index].take()).or_else(|| {
            let likeness = self.likeness(&key);
            let alike = self.by_likeness.get_mut(&likeness)?;
            std::iter::from_fn(|| alike.pop()).find_map(|index| self.groups[index].take())
        })
    }
}

fn compare(comparison: &mut Comparison, old: &[&Call], new: &[&Call]) {
    // The answer to a server's request is the client's own.
    let is_answered = |call: &&Call| call.response.is_some() && call.side == Side::Client;
    let olds: Vec<_> = old.iter().copied().filter(is_answered).collect();
    let news: Vec<_> = new.iter().copied().filter(is_answered).flat_map(|call| &call.response).collect();
    let outcome = |impact, message| Change::new(Kind::Outcome, impact, message);
    let mut pair = |candidates: Vec<(&Call, &Frame)>, shape| {
        let judged = candidates.into_iter().filter_map(|(call, answer)| {
            comparison.links.learn(call, answer);
            Some((call, comparison.between(call.response.as_ref()?, &comparison.links.back(answer), shape)))
        });
        // The last of the closest: that is where a poll ends.
        let closest = judged.rev().min_by_key(|(_, found)| found.changes.len());
        if let Some((call, found)) = closest {
            comparison.report(call, found);
        }
    };
    match (olds.as_slice(), news.as_slice()) {
        _ if olds.len() == news.len() => {
            for (old, new) in olds.iter().zip(&news) {
                pair(vec![(old, new)], false);
            }
        }
        ([], _) | (_, []) => {
            let change = match olds.is_empty() {
                true => outcome(Impact::Compatible, "had no answer, and has one now"),
                false => outcome(Impact::Breaking, "has no answer now"),
            };
            comparison.changes.add(&old[0].request.title(), Some(old[0].line), change);
        }
        // How often a request was repeated is chance, as in polling. How it began and ended is not.
        ([first, .., last], [first_new, .., last_new]) => {
            pair(vec![(first, first_new)], true);
            pair(vec![(last, last_new)], false);
        }
        _ => pair(olds.iter().flat_map(|old| news.iter().map(|new| (*old, *new))).collect(), false),
    }
}
