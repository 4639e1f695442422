//! Two cassettes, compared by meaning.

use std::collections::HashMap;

use mcpreel_cassettes::{Frame, Side, mcp};
use smallvec::SmallVec;

use super::{
    Cassette, Entry,
    catalog::{self, Catalog},
    change::{Change, Changes, Impact, Kind},
    compare::{Comparison, Options, arguments},
    digest,
    volatile::{without_ids_and_times, without_placeholders},
};

pub fn diff(old: &Cassette, new: &Cassette, options: Options) -> Changes {
    let mut comparison = Comparison::new(old, options.clone());
    if let Some((old, new)) = old.opening().zip(new.opening()) {
        comparison.capabilities(&old, &new);
    }
    let [before, after] = [old, new].map(|side| Catalog::of(side, |page| options.without_ignored(page)));
    before.compare(&after, options.shape, &mut comparison.changes);

    let mut partners = Partners::new(new, &options);
    let (olds, by_key) = groups(old, &options);
    for key in by_key.into_keys() {
        partners.reserve(key);
    }
    let mut unpaired = Vec::new();
    for group in olds {
        match partners.take(&comparison.links.forward(&old.request(group[0]))) {
            Some(partner) => compare(&mut comparison, (old, &group), (new, &partner)),
            None => unpaired.push(group[0]),
        }
    }
    for call in unpaired {
        let request = old.request(call);
        let message = format!("asked only in {}{}", old.path.display(), arguments(&request));
        let impact = if call.side == Side::Client { Impact::Breaking } else { Impact::Compatible };
        comparison.changes.add(
            &request.title(),
            Some(call.line),
            Change::new(Kind::Removed, impact, message),
        );
    }
    for call in partners.groups.iter().filter_map(|group| group.first()) {
        let request = new.request(call);
        let message = format!("asked only in {}{}", new.path.display(), arguments(&request));
        let impact = if call.side == Side::Client { Impact::Compatible } else { Impact::Breaking };
        comparison.changes.add(&request.title(), None, Change::new(Kind::Added, impact, message));
    }
    comparison.changes
}

/// Calls with the same request, in order.
type Group<'a> = SmallVec<[&'a Entry; 2]>;

/// The calls of both sides that are not habits of the client, and not listings that have been compared.
/// Also the index of each group, by the digest of its key.
fn groups<'a>(cassette: &'a Cassette, options: &Options) -> (Vec<Group<'a>>, HashMap<u128, usize>) {
    let (mut groups, mut by_key) = (Vec::<Group>::new(), HashMap::new());
    for call in &cassette.entries {
        let method = call.method();
        let depends_on_client = matches!(method, "roots/list" | "subscriptions/listen");
        if !mcp::is_housekeeping(method) && !depends_on_client && catalog::Kind::listed_by(method).is_none() {
            let index = *by_key.entry(digest(options.key(&cassette.request(call)))).or_insert(groups.len());
            groups.resize_with(by_key.len(), Group::new);
            groups[index].push(call);
        }
    }
    (groups, by_key)
}

/// The groups of the newer cassette that are still to be paired. One that has been taken is empty.
struct Partners<'a> {
    cassette: &'a Cassette,
    options: &'a Options,
    groups: Vec<Group<'a>>,
    by_key: HashMap<u128, usize>,
    is_reserved: Vec<bool>,
    /// Those that are not reserved, by the key without the client's own fresh ids and times, last first.
    by_likeness: Option<HashMap<u128, Vec<usize>>>,
}

impl<'a> Partners<'a> {
    fn new(cassette: &'a Cassette, options: &'a Options) -> Self {
        let (groups, by_key) = groups(cassette, options);
        Self { cassette, options, is_reserved: vec![false; groups.len()], groups, by_key, by_likeness: None }
    }

    /// A request that is there letter for letter is not given to one that only resembles it.
    fn reserve(&mut self, key: u128) {
        if let Some(&index) = self.by_key.get(&key) {
            self.is_reserved[index] = true;
        }
    }

    fn take(&mut self, request: &Frame) -> Option<Group<'a>> {
        let Self { cassette, options, groups, by_key, is_reserved, by_likeness } = self;
        let is_left = |index: &usize| !groups[*index].is_empty();
        let index = by_key.get(&digest(options.key(request))).copied().filter(is_left).or_else(|| {
            let by_likeness = by_likeness.get_or_insert_with(|| {
                let mut all = HashMap::<_, Vec<_>>::new();
                for index in (0..groups.len()).rev().filter(|index| !is_reserved[*index] && is_left(index)) {
                    all.entry(likeness(&cassette.request(groups[index][0]), options))
                        .or_default()
                        .push(index);
                }
                all
            });
            let alike = by_likeness.get_mut(&likeness(request, options))?;
            std::iter::from_fn(|| alike.pop()).find(is_left)
        })?;
        Some(std::mem::take(&mut groups[index]))
    }
}

fn likeness(request: &Frame, options: &Options) -> u128 {
    let key = String::from_utf8_lossy(&options.key(request)).into_owned();
    digest(without_placeholders(&if options.exact { key } else { without_ids_and_times(&key) }))
}

fn compare(
    comparison: &mut Comparison,
    (before, old): (&Cassette, &[&Entry]),
    (after, new): (&Cassette, &[&Entry]),
) {
    // The answer to a server's request is the client's own.
    let is_answered = |call: &&Entry| call.duration().is_some() && call.side == Side::Client;
    let [olds, news] = [old, new].map(|group| group.iter().copied().filter(is_answered).collect::<Vec<_>>());
    let outcome = |impact, message| Change::new(Kind::Outcome, impact, message);
    let mut pair = |candidates: Vec<(&Entry, &Entry)>, shape| {
        let judged = candidates.into_iter().filter_map(|(old, new)| {
            let (call, answer) = (before.call(old), after.response(new)?);
            comparison.links.learn(&call, &answer);
            let found = comparison.between(call.response.as_ref()?, &comparison.links.back(&answer), shape);
            Some((call, found))
        });
        // The last of the closest: that is where a poll ends.
        let closest = judged.rev().min_by_key(|(_, found)| found.changes.len());
        if let Some((call, found)) = closest {
            comparison.report(&call, found);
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
            comparison.changes.add(&before.request(old[0]).title(), Some(old[0].line), change);
        }
        // How often a request was repeated is chance, as in polling. How it began and ended is not.
        ([first, .., last], [first_new, .., last_new]) => {
            pair(vec![(first, first_new)], true);
            pair(vec![(last, last_new)], false);
        }
        _ => pair(olds.iter().flat_map(|old| news.iter().map(|new| (*old, *new))).collect(), false),
    }
}
