//! The comparison of answers that `diff` and `verify` share.

use mcpreel_cassettes::{
    Call, Frame, Selector,
    json::{Edit, Json, Location, Step},
    text::excerpt,
};
use serde_json::Value;

use super::{
    Cassette,
    change::{Change, Changes, Impact, Kind},
    links::Links,
    values,
    volatile::{is_handle_key, is_id_key, is_time_key, without_ids_and_times},
};

#[derive(Clone, Default)]
pub struct Options {
    /// Only fields and types count.
    pub shape: bool,
    /// Ids and times count too.
    pub exact: bool,
    pub ignore: Vec<Selector>,
    pub error_when: Vec<Selector>,
}

impl Options {
    pub(super) fn without_ignored(&self, frame: &Frame) -> Frame {
        frame.without(&self.ignore)
    }

    pub(super) fn key(&self, request: &Frame) -> Vec<u8> {
        self.without_ignored(request).key()
    }

    /// An answer without its id, what is ignored, and what depends on the protocol's era.
    fn gist(&self, response: &Frame) -> Frame {
        let gist = Frame::new(self.without_ignored(response).outcome());
        let says_nothing = |key: &str, value: Json| match key {
            "resultType" => value.is("complete"),
            "isError" => !value.is_true(),
            _ => true,
        };
        ["resultType", "isError", "ttlMs", "cacheScope"].into_iter().fold(gist, |gist, key| {
            match gist
                .result()
                .and_then(|result| result.get(key))
                .is_some_and(|value| says_nothing(key, value))
            {
                true => gist.edit(&Location::of(&["result", key]), Edit::Remove),
                false => gist,
            }
        })
    }
}

pub(super) struct Comparison {
    pub(super) options: Options,
    pub(super) links: Links,
    pub(super) changes: Changes,
}

/// How two answers differ.
#[derive(Default)]
pub(super) struct Found {
    pub(super) changes: Vec<Change>,
    uncounted: Vec<String>,
}

impl Comparison {
    pub(super) fn new(old: &Cassette, options: Options) -> Self {
        Self { options, links: Links::of(old), changes: Changes::default() }
    }

    /// Compares two answers, which must be in the words of the recording.
    pub(super) fn between(&self, old: &Frame, new: &Frame, shape: bool) -> Found {
        let mut found = Found::default();
        let outcome = |impact, message| vec![Change::new(Kind::Outcome, impact, message)];
        let [failed, fails] = [old, new].map(|answer| answer.is_error(&self.options.error_when));
        if failed != fails {
            found.changes = match fails {
                true => outcome(Impact::Breaking, format!("fails now: {}", complaint(new))),
                false => outcome(Impact::Breaking, format!("no longer fails with {}", complaint(old))),
            };
            return found;
        }
        let (old, new) = (self.options.gist(old), self.options.gist(new));
        let Some((old, new)) = old.json().zip(new.json()) else { return found };
        for (location, change) in values::changes(old, new, shape || self.options.shape) {
            // A handle may be JSON text, whose fields are nobody's business.
            let is_in_handle = matches!(&location.0[..], [_, Step::Key(key), _, ..] if is_handle_key(key));
            let key = location.last_key().unwrap_or_default();
            if is_in_handle || (change.kind == Kind::Changed && is_handle_key(key)) {
                continue;
            }
            match self.is_volatile(key, &change) {
                true => found.uncounted.push(location.to_string()),
                false => found.changes.push(change),
            }
        }
        found
    }

    /// An id that a request named is known to both sides, and so must agree.
    fn is_volatile(&self, key: &str, change: &Change) -> bool {
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            other => other.as_number().map(ToString::to_string),
        };
        let sides = change.old.as_ref().and_then(text).zip(change.new.as_ref().and_then(text));
        sides.is_some_and(|(old, new)| {
            change.kind == Kind::Changed
                && !self.options.exact
                && !self.links.was_sent(&old)
                && (is_id_key(key)
                    || is_time_key(key)
                    || without_ids_and_times(&old) == without_ids_and_times(&new))
        })
    }

    pub(super) fn report(&mut self, call: &Call, found: Found) {
        let subject = call.request.title();
        self.changes.looked_at(&subject);
        for path in &found.uncounted {
            self.changes.pass_over(path);
        }
        for change in found.changes {
            self.changes.add(&subject, Some(call.line), change);
        }
    }

    /// Compares what two servers said that they can do. The eras spell the details differently.
    pub(super) fn capabilities(&mut self, old: &Frame, new: &Frame) {
        let (old, new) = (self.options.without_ignored(old), self.options.without_ignored(new));
        for name in ["tools", "prompts", "resources", "completions"] {
            let has = |opening: &Frame| {
                opening
                    .result()
                    .and_then(|result| result.at(&["capabilities", name]))
                    .is_some_and(Json::is_object)
            };
            let change = match (has(&old), has(&new)) {
                (true, false) => Change::new(Kind::Removed, Impact::Breaking, "removed"),
                (false, true) => Change::new(Kind::Added, Impact::Compatible, "added"),
                _ => continue,
            };
            self.changes.add("capabilities", None, change.at(format!("$.result.capabilities.{name}")));
        }
    }
}

/// What a failed answer says, in short.
pub fn complaint(response: &Frame) -> String {
    let message = response.error().and_then(|error| error.get("message"));
    let text = || response.result()?.get("content")?.items().find_map(|block| block.get("text"));
    let said = message.or_else(text).or(response.error()).or(response.result()).unwrap_or(Json::NULL);
    excerpt(&said.plain_string(), 300)
}

/// A request's arguments, in short.
pub(super) fn arguments(request: &Frame) -> String {
    let arguments = request.param("arguments").filter(|arguments| arguments.members().next().is_some());
    arguments.map(|arguments| format!(" with {}", excerpt(&arguments.to_string(), 80))).unwrap_or_default()
}
