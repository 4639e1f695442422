//! Finds the recording that a request most likely meant, and where the two differ.

use mcpreel_cassettes::{
    Error, Frame,
    json::{self, Edit, Json, Location},
    text::contrast,
};

use super::{Difference, Explainer};
use crate::{
    key::Sketch,
    variables::{Fresh, Place},
};

impl Explainer<'_> {
    /// Among the recordings of the same method and tool, the one that differs least.
    pub(super) fn nearest(&mut self, request: &Frame) -> Result<Option<(u32, Vec<Difference>)>, Error> {
        const MOST_READ: usize = 32;
        let (tape, key) = (self.tape, self.tape.matching.key(request));
        let (method, tool, sketch) = (request.method(), request.tool(), Sketch::of(&key));
        let subject =
            tape.subjects.iter().position(|it| it.method == method && it.tool.as_deref() == tool.as_deref());
        let played = &self.ledger.position(self.lane).played;
        let alike = tape.indices().filter(|&index| Some(tape.get(index).subject as usize) == subject);
        let mut ranked: Vec<_> =
            alike.map(|index| (tape.get(index).sketch.distance(sketch), played.has(index), index)).collect();
        if ranked.len() > MOST_READ {
            ranked.select_nth_unstable(MOST_READ);
            ranked.truncate(MOST_READ);
        }
        let mut best = None;
        for (_, is_played, index) in ranked {
            let recorded = tape.matching.key(&tape.load(tape.get(index).request)?);
            // Of equals, the next that is due is the one that the client most likely meant.
            let rank = (self.differing(index, &recorded, &key).1.len(), is_played, index);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, recorded));
            }
        }
        Ok(best.map(|((.., index), recorded)| (index, self.compare(index, &recorded, &key))))
    }

    /// The recording with today's values in it, and where the live message departs from it.
    fn differing(&mut self, index: u32, recorded: &[u8], live: &[u8]) -> (Vec<u8>, Vec<Location>) {
        let (Some(stored), Some(live)) = (Json::parse(recorded), Json::parse(live)) else {
            return <_>::default();
        };
        let (variables, session) = (&self.tape.variables, self.tape.get(index).session);
        let bindings = &self.ledger.position(self.lane).bindings;
        let mut fitting = variables.holes(stored, Place { session, line: self.tape.get(index).request.line });
        let mut fresh = Fresh::new();
        fitting.retain(|hole| match variables.fit(hole, live, bindings, fresh.clone()) {
            Some(more) => {
                fresh = more;
                true
            }
            None => false,
        });
        let filled =
            variables.fill(stored, session, bindings, &Fresh::new()).unwrap_or_else(|| recorded.to_vec());
        let sides = [Json::parse(&filled).unwrap_or(stored), live].map(with_arguments);
        let [Some(old), Some(new)] = sides.each_ref().map(|side| Json::parse(side)) else {
            return <_>::default();
        };
        let differences = json::differences(old, new);
        let locations = differences.into_iter().map(|difference| difference.location);
        let locations =
            locations.filter(|location| !fitting.iter().any(|hole| hole.location == *location)).collect();
        (filled, locations)
    }

    pub(super) fn compare(&mut self, index: u32, recorded: &[u8], live: &[u8]) -> Vec<Difference> {
        let (filled, locations) = self.differing(index, recorded, live);
        let sides = [&*filled, live].map(|side| self.ledger.secrets.hide_in(side));
        let show = |location: Location| {
            let [recorded, received] = shorten(sides.each_ref().map(|side| location.get(side.json()?)));
            // A key may be a secret too.
            let path = self.ledger.secrets.hide_in(&json::quote(location.to_string()));
            Difference {
                path: path.json().and_then(Json::as_str).unwrap_or_default().into(),
                recorded,
                received,
            }
        };
        locations.into_iter().take(1000).map(show).collect()
    }
}

/// A key leaves empty arguments out, but a miss should name each argument that only one side has.
fn with_arguments(key: Json) -> Vec<u8> {
    let location = Location::of(&["params", "arguments"]);
    let added = location.get(key).is_none().then(|| location.edit(key, Edit::Set(b"{}")));
    added.flatten().unwrap_or_else(|| key.bytes().to_vec())
}

/// Keeps the part of long values where they begin to differ.
fn shorten(sides: [Option<Vec<u8>>; 2]) -> [Option<String>; 2] {
    const MOST: usize = 120;
    let [old, new] =
        sides.each_ref().map(|side| String::from_utf8_lossy(side.as_deref().unwrap_or_default()));
    let [old, new] = contrast([&old, &new], MOST);
    [sides[0].is_some().then_some(old), sides[1].is_some().then_some(new)]
}
