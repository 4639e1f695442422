//! What recordings show of a server, for its stubs to be checked against.

use std::{collections::BTreeMap, sync::Arc};

use super::{Listing, Stub, shape::Shape};
use crate::{Tape, tape::Subject};

#[derive(Clone, Default)]
pub struct Evidence {
    pub listing: Listing,
    /// Of the results that were no failures.
    pub(super) shapes: BTreeMap<Subject, Shape>,
}

impl Evidence {
    /// Reads the answers that concern these stubs, or else all. Add the older of two tapes first.
    pub fn add(&mut self, tape: &Tape, stubs: Option<&[Arc<Stub>]>) {
        self.listing.extend(Listing::of(tape));
        let is_wanted = |Subject { method, tool }: &Subject| {
            stubs.is_none_or(|stubs| stubs.iter().any(|stub| stub.is_about(method, tool.as_deref())))
        };
        let wanted: Vec<_> = tape.subjects.iter().map(is_wanted).collect();
        for index in tape.indices().filter(|&index| wanted[tape.get(index).subject as usize]) {
            let response = tape.response(index).ok().flatten().filter(|response| !response.is_failure());
            if let Some(result) = response.as_ref().and_then(|response| response.result()) {
                self.shapes.entry(tape.subject(index).clone()).or_default().add(result, 0);
            }
        }
    }

    /// Takes what the live server has listed, in place of what was recorded.
    pub fn replace_listing(&mut self, live: Listing) {
        if live.is_whole {
            self.listing = live;
        }
    }
}
