//! Which call a request of the server belongs to, when stdio does not say and several are at work.
//!
//! It is the call that waited for the reply: the first of them to be answered after it. Until then, the
//! newest has it.

use super::{Recording, Role, Step};

/// A request of the server that waits for the client's reply, or for the answer that shows whose it is.
pub(super) struct Ask {
    pub(super) number: u32,
    /// The recording that has its steps so far.
    pub(super) holder: u32,
    /// The recordings up to this one had begun when it was sent.
    pub(super) newest: u32,
    /// Its line, and that of the reply.
    pub(super) asked: u32,
    pub(super) replied: Option<u32>,
}

/// Gives a call that is about to be answered those of `unsettled` that it has waited for.
pub(super) fn settle(unsettled: &mut Vec<Ask>, index: u32, recordings: &mut [Recording]) {
    let mut at = 0;
    while let Some(ask) = unsettled.get(at) {
        // A call waits for one reply at a time, so a question beside one of its own is another call's.
        let is_its_own = |step: &&Step| !unsettled.iter().any(|ask| is_of(step, ask.number));
        let overlaps = |replied: u32| {
            let mut own = recordings[index as usize].steps.iter().filter(is_its_own);
            let lines = |number| {
                recordings[index as usize]
                    .steps
                    .iter()
                    .filter(move |step| is_of(step, number))
                    .map(|step| step.source.line)
            };
            own.any(|step| matches!(step.role, Role::Ask(number) if step.source.line < replied && lines(number).any(|line| line > ask.asked)))
        };
        if index > ask.newest || ask.replied.is_none_or(overlaps) {
            at += 1;
            continue;
        }
        let Ask { number, holder, .. } = unsettled.remove(at);
        let moved: Vec<_> =
            recordings[holder as usize].steps.iter().copied().filter(|step| is_of(step, number)).collect();
        recordings[holder as usize].steps.retain(|step| !is_of(step, number));
        let steps = &mut recordings[index as usize].steps;
        steps.extend(moved);
        steps.sort_by_key(|step| step.source.line);
    }
}

fn is_of(step: &Step, number: u32) -> bool {
    step.role == Role::Ask(number) || step.role == Role::Reply(number)
}
