//! For `recorded: nearest`: the recording whose arguments are most like a request's.

use std::{cell::RefCell, cmp::Reverse};

use foldhash::HashMap;
use mcpreel_cassettes::{
    Error, Frame,
    json::{Json, MAX_DEPTH},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Tape, tape::Ending};

/// The pieces of the recordings of each subject that has been asked for.
#[derive(Default)]
pub(super) struct Likeness(RefCell<HashMap<u32, Vec<(u32, Pieces)>>>);

/// Sorted, and each once.
type Pieces = Vec<u64>;

impl Likeness {
    /// The answered recordings of the request's tool or method, the most alike first. Of equals, those that
    /// have not been played come first, and then the earlier.
    pub(super) fn ranked(
        &self,
        tape: &Tape,
        request: &Frame,
        is_played: impl Fn(u32) -> bool,
    ) -> Result<Vec<u32>, Error> {
        let (method, tool) = (request.method(), request.tool());
        let alike = tape.with_subject(|it| it.method == method && it.tool.as_deref() == tool.as_deref());
        let Some(subject) = alike.first().map(|&index| tape.get(index).subject) else {
            return Ok(Vec::new());
        };
        let mut known = self.0.borrow_mut();
        if !known.contains_key(&subject) {
            let answered = alike.iter().filter(|&&index| tape.get(index).ending == Ending::Answered);
            let own = answered.map(|&index| Ok((index, pieces(tape, &tape.load(tape.get(index).request)?))));
            known.insert(subject, own.collect::<Result<_, Error>>()?);
        }
        let own = pieces(tape, request);
        let rank = |(index, recorded): &(u32, Pieces)| {
            let shared = recorded.iter().filter(|piece| own.binary_search(piece).is_ok()).count() as u64;
            let all = (own.len() + recorded.len()) as u64 - shared;
            (Reverse((shared << 32).checked_div(all).unwrap_or(1 << 32)), is_played(*index), *index)
        };
        let mut ranked: Vec<_> = known[&subject].iter().map(rank).collect();
        ranked.sort_unstable();
        Ok(ranked.into_iter().map(|(.., index)| index).collect())
    }
}

/// Every three letters of each word of each argument, together with that argument's name.
fn pieces(tape: &Tape, request: &Frame) -> Pieces {
    let (key, mut pieces) = (Frame::new(tape.matching.key(request)), Pieces::new());
    let arguments =
        if request.tool().is_some() { key.params().and_then(|it| it.get("arguments")) } else { key.params() };
    if let Some(arguments) = arguments {
        add_pieces(arguments, 0, 0, &mut pieces);
    }
    pieces.sort_unstable();
    pieces.dedup();
    pieces
}

fn add_pieces(json: Json, name: u64, depth: usize, pieces: &mut Pieces) {
    if (json.is_object() || json.is_array()) && depth < MAX_DEPTH {
        for (_, key, child) in json.children() {
            add_pieces(
                child,
                key.map_or(name, |key| xxh3_64_with_seed(&key.plain(), name)),
                depth + 1,
                pieces,
            );
        }
        return;
    }
    for word in json.plain_string().to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        let letters: Vec<_> = format!(" {word} ").chars().collect();
        pieces.extend(
            letters.windows(3).map(|piece| xxh3_64_with_seed(String::from_iter(piece).as_bytes(), name)),
        );
    }
}
