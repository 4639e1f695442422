//! Finds the recording that a request most likely meant, and where the two differ.

use foldhash::HashSet;
use mcpreel_cassettes::{
    Error, Frame,
    json::{self, Edit, Json, Location},
    text::contrast,
};

use super::{Difference, Explainer};
use crate::{
    key::Sketch,
    ledger::Position,
    variables::{Fitting, Fresh, Hole, Place},
};

/// After so many misses, the nearest recording is looked for only among so many around the last that was played.
const MISSES_IN_FULL: usize = 100;
const NEIGHBOURS: usize = 2_000;

impl Explainer<'_> {
    /// Among the recordings of the same method and tool, the one that differs least. What the request has in the
    /// place of that one's secrets is a secret from now on.
    pub(super) fn nearest(&mut self, request: &Frame) -> Result<Option<u32>, Error> {
        const MOST_READ: usize = 32;
        let (tape, key) = (self.tape, self.tape.matching.key(request));
        let (method, tool, sketch) = (request.method(), request.tool(), Sketch::of(&key));
        let mut alike = tape.with_subject(|it| it.method == method && it.tool.as_deref() == tool.as_deref());
        let is_one_of_many = self.ledger.misses.total >= MISSES_IN_FULL;
        let Position { played, last_played, .. } = self.ledger.position(self.lane);
        if is_one_of_many && alike.len() > NEIGHBOURS {
            let start = alike.partition_point(|index| index < last_played).saturating_sub(NEIGHBOURS / 2);
            alike = &alike[start.min(alike.len() - NEIGHBOURS)..][..NEIGHBOURS];
        }
        let rank = |&index: &u32| (tape.get(index).sketch.distance(sketch), played.has(index), index);
        let mut ranked: Vec<_> = alike.iter().map(rank).collect();
        if ranked.len() > MOST_READ {
            ranked.select_nth_unstable(MOST_READ);
            ranked.truncate(MOST_READ);
        }
        let mut best = None;
        for (_, is_played, index) in ranked {
            let recorded = tape.matching.key(&tape.load(tape.get(index).request)?);
            // Of equals, the next that is due is the one that the client most likely meant.
            let (_, locations, fresh) = self.differing(index, &recorded, &key);
            let rank = (locations.len(), is_played, index);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, fresh));
            }
        }
        let Some(((.., index), fresh)) = best else { return Ok(None) };
        self.ledger.secrets.add(&fresh);
        Ok(Some(index))
    }

    /// Where a request differs from a recording's.
    pub(super) fn compare_request(&mut self, index: u32, request: &Frame) -> Result<Vec<Difference>, Error> {
        let tape = self.tape;
        let [recorded, live] =
            [&tape.load(tape.get(index).request)?, request].map(|it| tape.matching.key(it));
        Ok(self.compare(index, &recorded, &live))
    }

    /// The recording with today's values in it, where the live message departs from it, and what its
    /// variables would take.
    fn differing(&mut self, index: u32, recorded: &[u8], live: &[u8]) -> (Vec<u8>, Vec<Location>, Fresh) {
        let (Some(stored), Some(live)) = (Json::parse(recorded), Json::parse(live)) else {
            return <_>::default();
        };
        let (variables, session) = (&self.tape.variables, self.tape.get(index).session);
        let bindings = &self.ledger.position(self.lane).bindings;
        let holes = variables.holes(stored, Place { session, line: self.tape.get(index).request.line });
        let (mut fitting, mut fitted) = (Fitting::new(variables, bindings), HashSet::default());
        for (hole, value) in holes.iter().zip(Hole::values_in(&holes, live)) {
            if fitting.fit(hole, value.as_deref()) {
                fitted.insert(&hole.location);
            }
        }
        let filled =
            variables.fill(stored, session, bindings, &Fresh::new()).unwrap_or_else(|| recorded.to_vec());
        let sides = [Json::parse(&filled).unwrap_or(stored), live].map(with_arguments);
        let [Some(old), Some(new)] = sides.each_ref().map(|side| Json::parse(side)) else {
            return <_>::default();
        };
        let differences = json::differences(old, new);
        let locations = differences.into_iter().map(|difference| difference.location);
        (filled, locations.filter(|location| !fitted.contains(location)).collect(), fitting.into_fresh())
    }

    pub(super) fn compare(&mut self, index: u32, recorded: &[u8], live: &[u8]) -> Vec<Difference> {
        let (filled, mut locations, _) = self.differing(index, recorded, live);
        locations.truncate(1000);
        let [old, new] = [&*filled, live].map(|side| {
            Location::get_all(self.ledger.secrets.hide_in(side).json().unwrap_or(Json::NULL), &locations)
        });
        let show = |(location, sides): (&Location, (_, _))| {
            let [recorded, received] = shorten(sides.into());
            // A key may be a secret too.
            let path = self.ledger.secrets.hide_in(&json::quote(location.to_string()));
            Difference {
                path: path.json().and_then(Json::as_str).unwrap_or_default().into(),
                recorded,
                received,
            }
        };
        locations.iter().zip(old.into_iter().zip(new)).map(show).collect()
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
