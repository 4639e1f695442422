//! What a cassette says, without its times, its ids and the order of independent calls.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::Read,
    path::Path,
};

use sha2::{Digest, Sha256};

use crate::{
    Call, Calls, Error, Event, Kind, Reader, Redaction, Redactor, Renames, Side, json::Json, made_up,
    placeholder, text,
};

#[derive(Default)]
pub(super) struct Summary {
    /// The real calls of the client, by key.
    calls: HashMap<[u8; 32], Answers>,
    /// Everything else that either side said, sorted.
    rest: Vec<[u8; 32]>,
    /// Every placeholder, also in what the digests leave out. Where one is new, the older file has a secret in the clear.
    hidden: BTreeSet<Vec<u8>>,
    /// A command, a URL or stderr has a secret that today's rules would hide.
    has_clear_secret: bool,
    /// The client gave up a request.
    has_cancelled: bool,
    /// The server answered a real call. An HTTP error page is no answer.
    pub(super) has_answer: bool,
    /// The server accepted a handshake.
    pub(super) has_opening: bool,
}

struct Answers {
    title: String,
    line: usize,
    outcomes: Vec<Option<[u8; 32]>>,
}

impl Summary {
    pub(super) fn of(path: &Path) -> Result<Self, Error> {
        Self::renamed(path, &Renames::default())
    }

    /// With a number in place of each id and time that the server made up.
    pub(super) fn without_made_up(path: &Path) -> Result<Self, Error> {
        let (mut sent, mut given) = (HashSet::new(), Vec::new());
        let mut from_server = HashSet::new();
        for line in Reader::open(path)? {
            let Event::Message(side, frame) = line?.event else { continue };
            for value in frame.messages().flat_map(|it| it.result().or(it.params()).map(made_up)).flatten() {
                if side == Side::Client {
                    sent.insert(value.text);
                } else if !sent.contains(&value.text) && from_server.insert(value.text.clone()) {
                    given.push(value);
                }
            }
        }
        // A word that the client sent back is an id, whatever it stood under. Two times may be equal by chance.
        given.retain(|value| value.is_sure || sent.contains(&value.text));
        let mut count = 0;
        let numbered = given.into_iter().map(|value| {
            let is_sent = sent.contains(&value.text);
            count += usize::from(is_sent);
            (value.text, format!("made-up-{}", if is_sent { count } else { 0 }))
        });
        Self::renamed(path, &Renames(numbered.collect()))
    }

    fn renamed(path: &Path, renames: &Renames) -> Result<Self, Error> {
        let digest = |bytes: &[u8]| {
            let renamed = Json::parse(bytes).and_then(|json| renames.apply(json));
            <[u8; 32]>::from(Sha256::digest(renamed.as_deref().unwrap_or(bytes)))
        };
        let mut summary = Self::default();
        for call in Calls::new(Reader::open(path)?) {
            let call = call?;
            let (is_real, is_answered) = (call.is_real(), is_answered(&call));
            summary.has_opening |= call.request.method() == "initialize"
                && call.response.as_ref().is_some_and(|it| it.result().is_some());
            let (key, outcome) =
                (digest(&call.request.key()), call.response.map(|answer| digest(&answer.outcome())));
            if is_real {
                let answers = summary.calls.entry(key).or_insert_with(|| {
                    let arguments =
                        call.request.param("arguments").map(|json| text::excerpt(&json.to_string(), 80));
                    let title =
                        [Some(call.request.title()), arguments].into_iter().flatten().collect::<Vec<_>>();
                    Answers { title: title.join(" "), line: call.line, outcomes: Vec::new() }
                });
                answers.outcomes.push(outcome);
                summary.has_answer |= is_answered;
            } else if call.request.method() != "ping" {
                summary.rest.push(digest(&[key, outcome.unwrap_or_default()].concat()));
            }
        }
        let mut redactor = Redactor::new(Redaction::default());
        redactor.expect_placeholders();
        for line in Reader::open(path)? {
            let event = line?.event;
            if let Event::Message(_, frame) = &event {
                summary.note_hidden(frame.bytes());
                for text in frame.http.iter().flat_map(|http| http.headers.values().chain(&http.body)) {
                    summary.note_hidden(text.as_ref());
                }
            }
            match event {
                Event::Message(Side::Server, frame) if frame.kind() == Kind::Notification => {
                    let without_id =
                        frame.progress_of().or(frame.cancels()).map(|id| frame.replace(id, Json::NULL));
                    summary.rest.push(digest(&without_id.unwrap_or(frame).key()));
                }
                Event::Start(header) => {
                    for text in header.command.iter().chain(&header.url) {
                        summary.note_hidden(text.as_ref());
                    }
                    let mut words = [header.command, Vec::from_iter(header.url)].concat();
                    let before = words.clone();
                    redactor.hide_flags(&mut words);
                    summary.has_clear_secret |= words != before
                        || words.iter().any(|word| redactor.string(Side::Client, word) != *word);
                }
                Event::Stderr(text) => {
                    summary.note_hidden(text.as_ref());
                    summary.has_clear_secret |= redactor.string(Side::Server, &text) != text;
                }
                Event::Message(Side::Client, frame) => summary.has_cancelled |= frame.cancels().is_some(),
                _ => {}
            }
        }
        summary.rest.sort_unstable();
        Ok(summary)
    }

    fn note_hidden(&mut self, text: &[u8]) {
        self.hidden.extend(placeholder::marks(text).map(|(span, _)| text[span].to_vec()));
    }

    /// Whether some lines are sound, and have a real call that was answered.
    pub(super) fn has_answer_in(lines: Reader<impl Read>) -> bool {
        let has_one =
            |so_far: bool, call: Result<Call, _>| call.map(|it| so_far || (it.is_real() && is_answered(&it)));
        Calls::new(lines).try_fold(false, has_one).unwrap_or(false)
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// The title of a call that has an answer here, and whose client in `newer` waited for one in vain.
    pub(super) fn cut_off_in(&self, newer: &Self) -> Option<&str> {
        let is_answered = |answers: &Answers| answers.outcomes.iter().any(Option::is_some);
        let is_lost = |(key, own): &(&[u8; 32], &Answers)| {
            !newer.has_cancelled
                && is_answered(own)
                && newer.calls.get(*key).is_some_and(|new| !is_answered(new))
        };
        self.calls.iter().filter(is_lost).min_by_key(|(_, own)| own.line).map(|(_, own)| &*own.title)
    }

    /// The titles of the calls that `newer` lacks, in the order of their lines.
    pub(super) fn dropped_by(self, newer: &Self) -> Vec<String> {
        let mut dropped: Vec<_> =
            self.calls.into_iter().filter(|(key, _)| !newer.calls.contains_key(key)).collect();
        dropped.sort_by_key(|(_, answers)| answers.line);
        dropped.into_iter().map(|(_, answers)| answers.title).collect()
    }
}

fn is_answered(call: &Call) -> bool {
    call.response.as_ref().is_some_and(|it| it.http.as_ref().is_none_or(|http| http.body.is_none()))
}

impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        let agrees =
            |(key, own): (_, &Answers)| other.calls.get(key).is_some_and(|its| its.outcomes == own.outcomes);
        (&self.rest, &self.hidden, self.has_clear_secret)
            == (&other.rest, &other.hidden, other.has_clear_secret)
            && self.calls.len() == other.calls.len()
            && self.calls.iter().all(agrees)
    }
}
