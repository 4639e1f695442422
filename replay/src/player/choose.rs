//! Picks the recording that answers a request. `docs/matching.md` has the rules in users' terms.

use mcpreel_cassettes::{Error, Frame, json::Json};
use smallvec::SmallVec;

use crate::{
    Tape,
    ledger::Position,
    miss::Cause,
    tape::{Context, Ending, Queue, digest, skeleton},
    variables::Fresh,
};

const SAME_CONTEXT: u8 = 2;

pub(super) struct Choice {
    pub(super) index: u32,
    pub(super) fresh: Fresh,
    pub(super) is_repeat: bool,
}

pub(super) struct Chooser<'a> {
    tape: &'a Tape,
    position: &'a mut Position,
    key: Vec<u8>,
    context: Context,
    /// What was recorded in these contexts cannot be played to this client.
    shunned: &'a [Context],
    /// Nothing else is recorded for this key, so some refusals suit too.
    is_desperate: bool,
    /// The queue of this very key first, then those whose holes it may fit.
    queues: SmallVec<[Queue; 1]>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(
        tape: &'a Tape,
        position: &'a mut Position,
        request: &Frame,
        context: Context,
        shunned: &'a [Context],
    ) -> Self {
        let key = tape.matching.key(request);
        let mut digests = SmallVec::from_buf([digest(&key)]);
        for &pattern in
            tape.patterns.iter().filter(|&&pattern| tape.subject(pattern).method == request.method())
        {
            let digest = skeleton(&key, tape.holes(pattern).iter().map(|hole| &hole.location));
            digests.extend(digest.filter(|digest| !digests.contains(digest)));
        }
        let queues = digests.iter().filter_map(|digest| tape.queues.get(digest).copied()).collect();
        Self { tape, position, key, context, shunned, is_desperate: false, queues }
    }

    pub(super) fn choose(mut self) -> Result<Result<Choice, Cause>, Error> {
        let choice = match self.unused() {
            Some((SAME_CONTEXT, choice)) => Ok(choice),
            // What the server refused in this context it would refuse again, whatever it told others.
            Some((_, choice)) => Ok(self.last_refusal().unwrap_or(choice)),
            None => self.repeat(),
        };
        let choice = match choice {
            Err(Cause::NotRecorded) if !self.is_desperate => {
                return Self { is_desperate: true, ..self }.choose();
            }
            Err(cause) => return Ok(Err(cause)),
            Ok(choice) => choice,
        };
        Ok(self.rival(&choice)?.map_or(Ok(choice), Err))
    }

    /// How well a recording suits the request, if it does at all, and the values that takes.
    fn suit(&self, index: u32) -> Option<(u8, Fresh)> {
        let recording = self.tape.get(index);
        let likeness = recording.context.likeness(self.context);
        let is_for_all =
            recording.ending != Ending::Refused || (self.is_desperate && recording.is_last_resort);
        if (!is_for_all && likeness < SAME_CONTEXT) || self.shunned.contains(&recording.context) {
            return None;
        }
        let fresh = match self.tape.holes(index) {
            [] => Fresh::new(),
            holes => self.tape.variables.unify(holes, Json::parse(&self.key)?, &self.position.bindings)?,
        };
        Some((likeness, fresh))
    }

    fn suitable(&self) -> impl Iterator<Item = (u32, u8, Fresh)> {
        let indices = self.queues.iter().flat_map(|queue| self.tape.queue_from(queue.first));
        indices.filter_map(|index| self.suit(index).map(|(likeness, fresh)| (index, likeness, fresh)))
    }

    /// The oldest of the unplayed recordings that suit best.
    fn unused(&mut self) -> Option<(u8, Choice)> {
        let mut best: Option<(u8, Choice)> = None;
        for number in 0..self.queues.len() {
            let queue = self.queues[number];
            for index in self.tape.queue_from(self.cursor(queue)) {
                if self.position.played.has(index) || self.tape.get(index).ending == Ending::Lost {
                    continue;
                }
                let Some((likeness, fresh)) = self.suit(index) else { continue };
                if best.as_ref().is_none_or(|(best, _)| likeness > *best) {
                    best = Some((likeness, Choice { index, fresh, is_repeat: false }));
                }
                if likeness == SAME_CONTEXT || !queue.is_mixed {
                    break;
                }
            }
        }
        best
    }

    /// The first recording of a queue that may be unplayed, or else its last.
    fn cursor(&mut self, queue: Queue) -> u32 {
        if self.tape.get(queue.first).next.is_none() {
            return queue.first;
        }
        let cursor = self.position.cursors.entry(queue.first).or_insert(queue.first);
        while self.position.played.has(*cursor)
            && let Some(next) = self.tape.get(*cursor).next
        {
            *cursor = next;
        }
        *cursor
    }

    fn last_refusal(&self) -> Option<Choice> {
        let mixed = self.queues.iter().filter(|queue| queue.is_mixed);
        let own = mixed.flat_map(|queue| self.tape.queue_from(queue.first));
        let index = own.filter(|&index| self.tape.get(index).context == self.context).last()?;
        let (_, fresh) = self.suit(index).filter(|_| self.tape.get(index).ending == Ending::Refused)?;
        Some(Choice { index, fresh, is_repeat: true })
    }

    /// The last answer again, if that is safe.
    fn repeat(&self) -> Result<Choice, Cause> {
        let newest_first = self.queues.iter().flat_map(|queue| self.tape.queue_back_from(queue.last));
        let suitable = newest_first.filter(|&index| self.tape.get(index).ending != Ending::Lost);
        let mut suitable = suitable.filter_map(|index| Some((index, self.suit(index)?)));
        let Some((mut index, (mut likeness, mut fresh))) = suitable.next() else {
            return Err(self
                .suitable()
                .next()
                .map_or(Cause::NotRecorded, |(index, ..)| Cause::Unanswered(index)));
        };
        let is_mixed = self.queues.iter().any(|queue| queue.is_mixed);
        let mut is_polled = false;
        for (older, (older_likeness, older_fresh)) in suitable {
            is_polled |= self.tape.get(older).ending != Ending::Refused;
            if older_likeness > likeness {
                (index, likeness, fresh) = (older, older_likeness, older_fresh);
            }
            if is_polled && (likeness == SAME_CONTEXT || !is_mixed) {
                break;
            }
        }
        let is_spare = self.position.spare.contains(&index);
        let had_no_effect = self.tape.get(index).ending == Ending::Refused;
        if is_spare
            || is_polled
            || had_no_effect
            || self.tape.matching.reuse
            || self.tape.is_idempotent(index)
        {
            Ok(Choice { index, fresh, is_repeat: !is_spare })
        } else {
            Err(Cause::UsedUp(index))
        }
    }

    /// Before a secret takes a value, makes sure that the value could not as well be another secret's,
    /// with another answer: the good password and the bad one.
    fn rival(&self, choice: &Choice) -> Result<Option<Cause>, Error> {
        let secrets = |fresh: &Fresh| -> Vec<String> {
            fresh
                .iter()
                .filter(|(variable, _)| variable.is_secret)
                .map(|(variable, _)| variable.name.to_string())
                .collect()
        };
        let names = secrets(&choice.fresh);
        let Some(own) = (!names.is_empty()).then(|| self.tape.response(choice.index)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        for (index, _, fresh) in
            self.suitable().filter(|(index, ..)| self.tape.get(*index).ending != Ending::Lost)
        {
            let others = secrets(&fresh);
            let is_same_session = self.tape.get(index).session == self.tape.get(choice.index).session;
            // One name in two sessions may hide two values, though hardly if it is the environment's.
            let may_differ =
                others != names || (!is_same_session && names.concat().contains(char::is_lowercase));
            let Some(answer) =
                (may_differ && !others.is_empty()).then(|| self.tape.response(index)).transpose()?.flatten()
            else {
                continue;
            };
            let differs = if is_same_session {
                answer.outcome() != own.outcome()
            } else {
                answer.is_failure() != own.is_failure()
            };
            if differs {
                let mut names = [names, others].concat();
                names.sort();
                names.dedup();
                return Ok(Some(Cause::Ambiguous(choice.index, index, names)));
            }
        }
        Ok(None)
    }
}

/// Whether this is an answer that changes over time, played before a call that came before it in
/// the recording and may have caused the change.
pub(super) fn is_out_of_order(tape: &Tape, position: &mut Position, index: u32) -> Result<bool, Error> {
    let recording = tape.get(index);
    let neighbours = [recording.previous, recording.next].into_iter().flatten();
    let mut neighbours = neighbours.filter(|&other| tape.holes(other) == tape.holes(index)).peekable();
    if neighbours.peek().is_none() {
        return Ok(false);
    }
    let is_settled = |other: u32| {
        position.played.has(other) || tape.get(other).ending != Ending::Answered || tape.is_read_only(other)
    };
    let skipped = (position.writes_played..index).find(|&other| !is_settled(other));
    position.writes_played = skipped.unwrap_or(position.writes_played.max(index));
    if skipped.is_none_or(|skipped| tape.get(skipped).precedes > index) {
        return Ok(false);
    }
    let outcome = |index| Ok::<_, Error>(tape.response(index)?.map(|response| response.outcome()));
    let own = outcome(index)?;
    neighbours.try_fold(false, |changes, other| Ok(changes || outcome(other)? != own))
}
