//! The stubs in force, and what has come of them.

use std::{collections::BTreeSet, sync::Arc};

use mcpreel_cassettes::{Frame, mcp};

use super::{Entry, Lane, Ledger};
use crate::{
    Listing, Stub, Tape,
    stub::{Stubs, Uses},
};

#[derive(Default)]
pub(crate) struct StubState {
    in_force: Stubs,
    /// Every stub that has been set: removing one that was never used does not excuse it.
    pub(crate) ever_set: Vec<Arc<Stub>>,
    pub(crate) used: BTreeSet<String>,
    pub(crate) listing: Listing,
    has_read_tape: bool,
}

impl Ledger {
    pub fn stubs(&self) -> &[Arc<Stub>] {
        &self.stubs.in_force.list
    }

    /// Every stub that has been set.
    pub fn all_stubs(&self) -> &[Arc<Stub>] {
        &self.stubs.ever_set
    }

    /// Those that a request has met.
    pub fn used_stubs(&self) -> Vec<Arc<Stub>> {
        self.stubs.ever_set.iter().filter(|stub| self.stubs.used.contains(stub.name())).cloned().collect()
    }

    /// They win over those that are there.
    pub fn add_stubs(&mut self, stubs: &[Arc<Stub>]) {
        self.stubs.ever_set.extend_from_slice(stubs);
        self.stubs.in_force = Stubs::new([stubs, self.stubs()].concat());
        for position in self.positions.values_mut() {
            position.stub_uses.forget_places();
        }
    }

    pub fn clear_stubs(&mut self) {
        self.stubs.in_force = Stubs::default();
    }

    /// Takes what other cassettes know of this server's tools. What it says itself comes first.
    pub fn assume_listing(&mut self, mut listing: Listing) {
        listing.extend(std::mem::take(&mut self.stubs.listing));
        self.stubs.listing = listing;
    }

    /// The tools that the live server or this tape has listed.
    pub fn listing(&mut self, tape: Option<&Tape>) -> &Listing {
        if let Some(tape) = tape
            && !std::mem::replace(&mut self.stubs.has_read_tape, true)
        {
            self.stubs.listing.extend(Listing::of(tape));
        }
        &self.stubs.listing
    }

    /// The stub that fits a request now, and how many it has answered in this lane.
    pub(crate) fn stub_for(&mut self, lane: &Lane, request: &Frame) -> Option<(Arc<Stub>, u64)> {
        if self.stubs().is_empty() {
            return None;
        }
        let uses = self.positions.get_mut(lane).map(|position| &mut position.stub_uses);
        self.stubs.in_force.find(request, uses.unwrap_or(&mut Uses::default()))
    }

    /// The newest request has met this stub, whether or not a fault lets it answer.
    pub(crate) fn note_stubbed(&mut self, stub: &Stub, request: &Frame) {
        if !self.stubs.used.contains(stub.name()) {
            self.enter(Entry::StubUsed(stub.name().into()));
        }
        if !mcp::is_housekeeping(&request.method()) {
            self.stubbed(stub.name());
        }
    }
}
