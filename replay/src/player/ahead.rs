//! Clients mostly ask in the recorded order, so the next answer is read while they digest the last.

use mcpreel_cassettes::Frame;

use crate::{
    Tape,
    tape::{Role, Source},
};

/// Each session may hold this much for an answer that is never asked for.
const LARGEST: u32 = 2 << 20;

#[derive(Default)]
pub(super) struct Ahead {
    expected: Option<u32>,
    /// What was expected last, read or not.
    last_expected: Option<u32>,
    /// The response that was read ahead. It has no variables and ends in a newline, so it goes out without a copy.
    ready: Option<(Source, Frame)>,
}

impl Ahead {
    /// A client that has just skipped ahead or back will likely do so again, and would only wait for the read.
    pub(super) fn expect(&mut self, recording: u32) {
        let is_in_order = self.last_expected.replace(recording).is_none_or(|last| last + 1 == recording);
        self.expected = is_in_order.then_some(recording);
    }

    /// An error waits until the answer is needed.
    pub(super) fn read(&mut self, tape: &Tape) {
        let Some(recording) = self.expected.take().and_then(|index| tape.recordings.get(index as usize))
        else {
            return;
        };
        let step = recording.steps.iter().find(|step| step.role == Role::Response);
        self.ready = step.filter(|step| step.source.length <= LARGEST).and_then(|step| {
            let frame =
                tape.load(step.source).ok().filter(|frame| !tape.variables.may_be_in(frame.bytes()))?;
            Some((step.source, frame.with_id(frame.id()?)))
        });
    }

    pub(super) fn take(&mut self, source: Source) -> Option<Frame> {
        self.ready.take_if(|(own, _)| *own == source).map(|(_, frame)| frame)
    }
}
