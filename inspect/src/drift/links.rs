//! Follows the values that a server made, and a client sent back, from one run into another.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use mcpreel_cassettes::{
    Call, Frame, Needles,
    json::{self, Difference, Json, MAX_DEPTH},
    placeholder::{self, Mark, Origin},
};

use super::{
    Cassette,
    catalog::Kind,
    digest,
    volatile::{is_handle_key, is_id_key, is_word_letter, looks_like_id},
};

/// A shorter value stands for an id only under a key that says so.
const SHORTEST_ANYWHERE: usize = 5;

#[derive(Default)]
pub(super) struct Links {
    /// In the recording, an answer held these before a request did.
    made: HashSet<String>,
    /// The digests of all that recorded requests held, each with the number of the first call that did.
    sent: HashMap<u128, u32>,
    forward: Dictionary,
    back: Dictionary,
    /// The session in which each recorded value was linked. A later one may make it again.
    linked_in: HashMap<String, String>,
}

impl Links {
    pub(super) fn of(cassette: &Cassette) -> Self {
        let (mut links, calls) = (Self::default(), || cassette.real_entries().zip(0..));
        for (call, number) in calls() {
            for value in ids(cassette.request(call).params(), true) {
                links.sent.entry(digest(&value)).or_insert(number);
            }
        }
        // Tools and resources are matched by name, so their names are never followed.
        for (call, number) in calls().filter(|(call, _)| Kind::listed_by(call.method()).is_none()) {
            let offered = ids(cassette.response(call).as_ref().and_then(payload), false);
            let is_made =
                |value: &String| links.sent.get(&digest(value)).is_some_and(|&first| first > number);
            links.made.extend(offered.into_iter().filter(is_made));
        }
        links
    }

    pub(super) fn was_sent(&self, value: &str) -> bool {
        self.sent.contains_key(&digest(value))
    }

    /// A value in the request that the recorded server made, and the other one has not.
    pub(super) fn lacking(&self, request: &Frame) -> Option<String> {
        let is_lacking = |value: &String| self.made.contains(value) && !self.forward.all.contains_key(value);
        ids(request.params(), true).into_iter().find(is_lacking)
    }

    /// A recorded message in the words of the other run.
    pub(super) fn forward(&self, frame: &Frame) -> Frame {
        self.forward.translate(frame)
    }

    /// A message of the other run in the words of the recording.
    pub(super) fn back(&self, frame: &Frame) -> Frame {
        self.back.translate(frame)
    }

    /// Pairs the values of a recorded answer with those in their places in the other run's answer.
    pub(super) fn learn(&mut self, call: &Call, answer: &Frame) {
        let is_issuing = |old: &Frame| placeholder::marks(old.bytes()).next().is_some();
        if self.made.is_empty() && !call.response.as_ref().is_some_and(is_issuing) {
            return;
        }
        let translated = self.back(answer);
        let (Some(old), Some(new)) = (call.response.as_ref().and_then(payload), payload(&translated)) else {
            return;
        };
        let (fresh, kept): (HashSet<_>, HashSet<_>) =
            (ids(payload(answer), true).into_iter().collect(), ids(Some(new), true).into_iter().collect());
        let unchanged = ids(Some(old), false).into_iter().filter(|value| kept.contains(value));
        let mut pairs: Vec<_> = unchanged.map(|value| (value.clone(), value)).collect();
        pairs.extend(json::differences(old, new).iter().flat_map(counterparts));
        // A handle may itself be JSON, which the differences go into.
        for key in ["requestState", "nextCursor"] {
            let [old, new] = [old, new].map(|side| side.get(key).and_then(Json::as_str));
            pairs.extend(old.zip(new).map(|(old, new)| (old.into_owned(), new.into_owned())));
        }
        let sure = std::cell::LazyCell::new(|| HashSet::<_>::from_iter(ids(payload(answer), false)));
        let asked: HashSet<_> = ids(call.request.params(), true).into_iter().collect();
        for (old, new) in pairs {
            // `gpt-4o` is spelt like an id, and `unavailable` in its place is a change.
            let is_like_it = || !new.chars().all(char::is_alphabetic) || sure.contains(&new);
            let is_made =
                (self.made.contains(&old) && fresh.contains(&new) && is_like_it()) || is_issued(&old);
            let is_open = |session: &String| **session != *call.session && !asked.contains(&old);
            if is_made && self.linked_in.get(&old).is_none_or(is_open) {
                self.linked_in.insert(old.clone(), call.session.to_string());
                self.back.insert(&new, &old);
                self.forward.insert(&old, &new);
            }
        }
    }
}

/// The part of a message that is not its envelope.
fn payload(frame: &Frame) -> Option<Json<'_>> {
    frame.params().or(frame.result()).or(frame.error())
}

fn is_issued(value: &str) -> bool {
    issued(value).next().is_some_and(|span| span.len() == value.len())
}

fn issued(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    placeholder::marks(text.as_bytes())
        .filter(|(_, mark)| matches!(mark, Mark::Placeholder(found) if found.origin == Origin::Issued))
        .map(|(span, _)| span)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter| !is_word_letter(letter)).filter(|word| !word.is_empty())
}

/// The values that may be ids. With `anywhere`, also those that no key or spelling marks as one.
fn ids(json: Option<Json>, anywhere: bool) -> Vec<String> {
    let mut found = Vec::new();
    let mut collect = |key: &str, scalar: Json| {
        let text = scalar.plain_string();
        if scalar.is_string() && !is_handle_key(key) {
            found.extend(words(&text).filter(|word| looks_like_id(word)).map(str::to_owned));
            found.extend(issued(&text).map(|span| text[span].to_owned()));
        }
        if is_id_key(key) || (anywhere && text.len() >= SHORTEST_ANYWHERE) {
            found.push(text);
        }
        None
    };
    json.and_then(|json| rewrite(json, "", 0, &mut collect));
    found
}

/// What stands in the same place on both sides of a difference: the whole values, and parts of text.
fn counterparts(difference: &Difference) -> Vec<(String, String)> {
    let sides = [&difference.old, &difference.new].map(|side| Json::parse(side.as_ref()?.as_bytes()));
    let [Some(old), Some(new)] = sides else { return Vec::new() };
    if !(old.is_string() && new.is_string() || old.is_number() && new.is_number()) {
        return Vec::new();
    }
    let (old, new) = (old.plain_string(), new.plain_string());
    let mut pairs = Vec::new();
    // What lies between the same text on both sides is what a placeholder stands for.
    let (mut at, mut rest) = (0, Some(new.as_str()));
    let mut spans = issued(&old).peekable();
    while let Some(span) = spans.next()
        && let Some(tail) = rest.and_then(|rest| rest.strip_prefix(&old[at..span.start]))
    {
        let end = match spans.peek() {
            Some(next) => tail.find(&old[span.end..next.start]),
            None => tail.strip_suffix(&old[span.end..]).map(str::len).or(tail.find(char::is_whitespace)),
        };
        pairs.extend(end.map(|end| (old[span.clone()].to_owned(), tail[..end].to_owned())));
        (at, rest) = (span.end, end.map(|end| &tail[end..]));
    }
    drop(spans);
    if words(&old).count() == words(&new).count() {
        let differing = words(&old).zip(words(&new)).filter(|(old, new)| old != new);
        pairs.extend(differing.map(|(old, new)| (old.to_owned(), new.to_owned())));
    }
    pairs.insert(0, (old, new));
    pairs
}

#[derive(Default)]
struct Dictionary {
    all: HashMap<String, String>,
    /// The entries that are more than one word, and so have to be searched for.
    phrases: Needles,
}

impl Dictionary {
    fn insert(&mut self, from: &str, to: &str) {
        let is_phrase = from.len() >= SHORTEST_ANYWHERE && !from.chars().all(is_word_letter);
        if self.all.insert(from.to_owned(), to.to_owned()).is_none() && is_phrase {
            self.phrases.add(from.as_bytes(), 0);
            self.phrases.prepare();
        }
    }

    fn translate(&self, frame: &Frame) -> Frame {
        let translated = payload(frame).filter(|_| !self.all.is_empty()).and_then(|old| {
            let new = rewrite(old, "", 0, &mut |key, scalar| self.scalar(key, scalar))?;
            Some(frame.replace(old, Json::parse(&new)?))
        });
        translated.unwrap_or_else(|| frame.clone())
    }

    fn scalar(&self, key: &str, scalar: Json) -> Option<Vec<u8>> {
        let text = scalar.plain_string();
        let whole = self.all.get(&text).filter(|_| is_id_key(key) || text.len() >= SHORTEST_ANYWHERE);
        if !scalar.is_string() {
            return whole
                .map(|new| new.clone().into_bytes())
                .filter(|new| Json::parse(new).is_some_and(Json::is_number));
        }
        let new = whole.cloned().unwrap_or_else(|| self.text(&text));
        (new != text).then(|| json::quote(new))
    }

    fn text(&self, text: &str) -> String {
        let phrases = self.phrases.find(text.as_bytes()).filter_map(|(span, _)| text.get(span));
        let found = words(text).filter(|word| word.len() >= SHORTEST_ANYWHERE).chain(phrases);
        let edits = found.filter_map(|part| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            Some((start..start + part.len(), self.all.get(part)?))
        });
        String::from_utf8_lossy(&json::splice(text.as_bytes(), edits.collect())).into_owned()
    }
}

/// Shows each string and number, with its key, also in JSON text, and puts in what `visit` returns.
/// Unlike in [`json::rewrite`], a handle stays whole, and the items of a list have the list's key.
fn rewrite(
    json: Json,
    key: &str,
    depth: usize,
    visit: &mut dyn FnMut(&str, Json) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    if depth >= MAX_DEPTH {
        return None;
    }
    if json.is_string() || json.is_number() {
        let text = json.text().filter(|_| !is_handle_key(key));
        return match text.as_deref().and_then(Json::parse_embedded) {
            Some(embedded) => rewrite(embedded, key, depth + 1, visit).map(json::quote),
            None => visit(key, json),
        };
    }
    let members = json.members().map(|(name, value)| (name.as_str().unwrap_or_default(), value));
    let children = members.chain(json.items().map(|item| (Cow::Borrowed(key), item)));
    let edits: Vec<_> = children
        .filter_map(|(key, child)| {
            Some((child.span_in(json.bytes()), rewrite(child, &key, depth + 1, visit)?))
        })
        .collect();
    (!edits.is_empty()).then(|| json::splice(json.bytes(), edits))
}
