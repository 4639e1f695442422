//! Picks the recording that answers a request. `docs/matching.md` has the same rules in users' terms.
//!
//! A *candidate* is a recording whose key the request fits. Of these:
//!
//! 1. Exact before variable: only those count that need the fewest new values.
//! 2. Then only those of this start's own sessions, if there are any.
//! 3. Then only answers, if there are any; else calls that got none; else another context's refusals.
//! 4. The next in this context wins; else the next in another; else the last that was played.
//! 5. One that was played may win again only if that is safe.
//! 6. If the request could as well mean a recording with another answer, it is a miss.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;
use mcpreel_cassettes::{
    Error, Frame,
    json::{Json, Location},
};
use smallvec::SmallVec;

use crate::{
    OwnStarts, Tape,
    ledger::Position,
    miss::Cause,
    tape::{Context, Ending, Queue, Template},
    variables::{Bindings, Fresh, Part, VariableKind},
};

pub(super) struct Choice {
    pub(super) index: u32,
    pub(super) fresh: Fresh,
    pub(super) is_repeat: bool,
}

#[derive(Clone)]
struct Candidate {
    index: u32,
    /// The values that its variables would take.
    fresh: Fresh,
}

type Candidates = SmallVec<[Candidate; 2]>;

pub(super) struct Chooser<'a> {
    tape: &'a Tape,
    position: &'a Position,
    own_starts: &'a OwnStarts,
    key: Vec<u8>,
    context: Context,
    queues: SmallVec<[Open; 1]>,
}

/// A queue that may hold a candidate.
struct Open {
    queue: Queue,
    /// Its first recording that may be unplayed.
    cursor: u32,
    /// With what the request has in place of its variables.
    template: Option<(Arc<Template>, Vec<String>)>,
    /// If it has no template: the recordings whose text around their variables the request has too.
    alike: Option<Vec<u32>>,
}

impl Open {
    fn narrow(&self, bindings: &Bindings) -> Option<Cow<'_, [u32]>> {
        match &self.template {
            Some((template, texts)) => template.narrow(texts, bindings),
            None => self.alike.as_deref().map(Cow::from),
        }
    }

    /// The recordings that may fit, from the cursor on.
    fn forwards<'a>(&'a self, tape: &'a Tape, bindings: &Bindings) -> impl Iterator<Item = u32> + use<'a> {
        let few = self.narrow(bindings);
        let all = few.is_none().then(|| tape.queue_from(self.cursor));
        let few =
            few.map(|few| (few.partition_point(|&it| it < self.cursor)..few.len()).map(move |at| few[at]));
        few.into_iter().flatten().chain(all.into_iter().flatten())
    }

    /// All recordings that may fit, the newest first.
    fn backwards<'a>(&'a self, tape: &'a Tape, bindings: &Bindings) -> impl Iterator<Item = u32> + use<'a> {
        let few = self.narrow(bindings);
        let all = few.is_none().then(|| tape.queue_back_from(self.queue.last));
        let few = few.map(|few| (0..few.len()).rev().map(move |at| few[at]));
        few.into_iter().flatten().chain(all.into_iter().flatten())
    }
}

impl<'a> Chooser<'a> {
    pub(super) fn new(
        tape: &'a Tape,
        position: &'a mut Position,
        own_starts: &'a OwnStarts,
        request: &Frame,
        context: Context,
    ) -> Self {
        let key = tape.matching.key(request);
        let queues = tape.queues_for(&request.method(), &key).into_iter();
        // A refusal is for the context that got it.
        let queues = queues.filter(|queue| {
            let recording = tape.get(queue.first);
            recording.ending != Ending::Refused || recording.context == context || recording.is_last_resort
        });
        let mut queues: SmallVec<[Open; 1]> = queues
            .map(|queue| Open { queue, cursor: position.cursor(tape, queue), template: None, alike: None })
            .collect();
        let has_holes = |open: &Open| !tape.holes(open.queue.first).is_empty();
        if queues.iter().any(|open| open.queue.first != open.queue.last && has_holes(open)) {
            let with_texts = |template: Arc<Template>| {
                let texts = template.texts(tape, Json::parse(&key)?, &position.bindings)?;
                Some((template, texts))
            };
            for open in queues.iter_mut().filter(|open| has_holes(open)) {
                open.template = tape.template(open.queue).and_then(with_texts);
                if open.template.is_none() {
                    open.alike = Json::parse(&key).and_then(|key| tape.narrow(open.queue, key));
                }
            }
        }
        Self { tape, position, own_starts, key, context, queues }
    }

    /// `obstacle` says why a recording cannot be played to this client. Then none of its context is.
    pub(super) fn choose(
        &self,
        obstacle: impl Fn(u32) -> Result<Option<Cause>, Error>,
    ) -> Result<Result<Choice, Cause>, Error> {
        let mut candidates = self.candidates();
        keep_least(&mut candidates, |it| self.new_values(it));
        keep_least(&mut candidates, |it| !self.is_own(it.index));
        keep_least(&mut candidates, |it| self.rank_of_ending(it));
        let mut first_obstacle = None;
        while let Some(winner) = self.next_in_turn(&candidates) {
            let choice = match self.check_use(winner) {
                Ok(choice) => choice,
                Err(cause) => return Ok(Err(first_obstacle.unwrap_or(cause))),
            };
            let Some(cause) = obstacle(choice.index)? else { return self.check_rivals(choice) };
            first_obstacle.get_or_insert(cause);
            candidates.retain(|it| self.tape.get(it.index).context != self.tape.get(choice.index).context);
        }
        Ok(Err(first_obstacle.unwrap_or(Cause::NotRecorded)))
    }

    /// All that could win. The recordings of a queue rank alike, so one from each is enough, unless a
    /// placeholder is to take a value.
    fn candidates(&self) -> Candidates {
        let Position { bindings, played, .. } = self.position;
        let front = |open: &Open| {
            let fit = |index| self.candidate(index, bindings);
            let unplayed =
                open.forwards(self.tape, bindings).filter(|&index| !played.has(index)).find_map(fit);
            unplayed.or_else(|| {
                open.backwards(self.tape, bindings).filter(|&index| played.has(index)).find_map(fit)
            })
        };
        let fronts: Candidates = self.queues.iter().filter_map(front).collect();
        let ranks_alike =
            |open: &Open| open.template.as_ref().is_some_and(|(template, _)| template.ranks_alike());
        if fronts.iter().any(|it| fills_placeholder(&it.fresh)) && !self.queues.iter().all(ranks_alike) {
            self.all(bindings).collect()
        } else {
            fronts
        }
    }

    /// Every candidate, the newest of each queue first.
    fn all(&self, bindings: &Bindings) -> impl Iterator<Item = Candidate> {
        let indices = self.queues.iter().flat_map(|open| open.backwards(self.tape, bindings));
        indices.filter_map(|index| self.candidate(index, bindings))
    }

    fn candidate(&self, index: u32, bindings: &Bindings) -> Option<Candidate> {
        let fresh = match self.tape.holes(index) {
            [] => Fresh::new(),
            holes => self.tape.variables.unify(holes, Json::parse(&self.key)?, bindings)?,
        };
        Some(Candidate { index, fresh })
    }

    /// Rule 1. A secret of one session may take the value that another session's has, and that is not new.
    fn new_values(&self, candidate: &Candidate) -> usize {
        candidate.fresh.iter().filter(|(_, value)| self.position.bindings.is_new(&value.text)).count()
    }

    /// Rule 2.
    fn is_own(&self, index: u32) -> bool {
        self.tape.is_own(index, self.own_starts)
    }

    /// Rule 3.
    fn rank_of_ending(&self, candidate: &Candidate) -> u8 {
        let recording = self.tape.get(candidate.index);
        match recording.ending {
            Ending::Lost => 1,
            Ending::Refused if recording.context != self.context => 2,
            _ => 0,
        }
    }

    /// Rule 4. What the server last refused in this context it would refuse again, whatever it told others.
    fn next_in_turn<'b>(&self, candidates: &'b Candidates) -> Option<&'b Candidate> {
        let turn = |candidate: &&Candidate| {
            let (index, is_played) = (candidate.index, self.position.played.has(candidate.index));
            (
                is_played,
                self.context.distance(self.tape.get(index).context),
                if is_played { !index } else { index },
            )
        };
        let in_context = candidates.iter().filter(|it| self.tape.get(it.index).context == self.context);
        let refusal =
            in_context.min_by_key(turn).filter(|it| self.tape.get(it.index).ending == Ending::Refused);
        refusal.or_else(|| candidates.iter().min_by_key(turn))
    }

    /// Rule 5.
    fn check_use(&self, winner: &Candidate) -> Result<Choice, Cause> {
        let Candidate { index, fresh } = winner.clone();
        let ending = |index: u32| &self.tape.get(index).ending;
        let is_polled = || {
            let answers = self
                .all(&self.position.bindings)
                .filter(|it| !matches!(ending(it.index), Ending::Refused | Ending::Lost));
            let mut equals = answers.filter(|it| {
                self.new_values(it) == self.new_values(winner) && self.is_own(it.index) == self.is_own(index)
            });
            equals.nth(1).is_some()
        };
        if *ending(index) == Ending::Lost && !self.tape.was_given_up(index) {
            Err(Cause::Unanswered(index))
        } else if !self.position.played.has(index) || self.position.spare.contains(&index) {
            Ok(Choice { index, fresh, is_repeat: false })
        } else if self.tape.matching.reuse
            || *ending(index) == Ending::Refused
            || self.tape.is_idempotent(index)
            || is_polled()
        {
            Ok(Choice { index, fresh, is_repeat: true })
        } else {
            Err(Cause::UsedUp(index))
        }
    }

    /// Rule 6: the good password and the bad one. If the answers are the same, either will do, but the
    /// values are only guesses, which later requests cannot rely on.
    fn check_rivals(&self, mut choice: Choice) -> Result<Result<Choice, Cause>, Error> {
        if self.tape.holes(choice.index).is_empty() {
            return Ok(Ok(choice));
        }
        let sure = self.position.bindings.without_guesses();
        let Some(own) = self.candidate(choice.index, sure).filter(|own| fills_placeholder(&own.fresh)) else {
            return Ok(Ok(choice));
        };
        if !self.has_one_answer()? {
            let answer = self.answer(&own, sure)?;
            for rival in self.rivals_in_turn(&own, sure) {
                if self.answer(&rival, sure)? != answer {
                    let variables = own.fresh.into_iter().chain(rival.fresh).map(|(variable, _)| variable);
                    return Ok(Err(Cause::Ambiguous(own.index, rival.index, variables.collect())));
                }
            }
        }
        for rival in self.contenders(&own, sure).filter(|it| self.way(it) != self.way(&own)) {
            for (variable, value) in &mut choice.fresh {
                value.is_guess |=
                    !rival.fresh.iter().any(|(its, same)| its == variable && same.text == value.text);
            }
            if choice.fresh.iter().all(|(_, value)| value.is_guess) {
                break;
            }
        }
        Ok(Ok(choice))
    }

    /// Whether every recording that the request may fit is known to give the same answer.
    fn has_one_answer(&self) -> Result<bool, Error> {
        let answer = |open: &Open| match &open.template {
            // One variable may put a number into an answer in quotes, and another without.
            Some((template, texts)) if texts.iter().all(|text| Json::parse(text.as_bytes()).is_none()) => {
                template.answer(self.tape)
            }
            _ => Ok(None),
        };
        let answers = self.queues.iter().map(answer).collect::<Result<Vec<_>, _>>()?;
        Ok(answers.iter().all(|answer| answer.is_some() && *answer == answers[0]))
    }

    fn way(&self, candidate: &Candidate) -> Vec<(&Location, &[Part])> {
        self.tape.holes(candidate.index).iter().map(|hole| hole.pattern()).collect()
    }

    /// The candidates that the request could as well mean, `own` among them.
    fn contenders(&self, own: &Candidate, sure: &Bindings) -> impl Iterator<Item = Candidate> {
        let is_looser = |it: &Candidate| {
            it.fresh.len() > own.fresh.len() && own.fresh.iter().all(|value| it.fresh.contains(value))
        };
        let is_foreign = |it: &Candidate| self.is_own(own.index) && !self.is_own(it.index);
        self.all(sure).filter(move |it| self.rank_of_ending(it) == 0 && !is_looser(it) && !is_foreign(it))
    }

    /// For each other way in which the request fits, the recording that would be in turn.
    fn rivals_in_turn(&self, own: &Candidate, sure: &Bindings) -> Vec<Candidate> {
        let mut all: Vec<_> = self.contenders(own, sure).collect();
        all.sort_by_key(|it| it.index);
        let mut ways = HashMap::<_, Vec<_>>::default();
        for candidate in all {
            ways.entry(self.way(&candidate)).or_default().push(candidate);
        }
        let turn =
            ways.remove(&self.way(own)).map_or(0, |same| same.partition_point(|it| it.index < own.index));
        let mut rivals: Vec<_> =
            ways.into_values().map(|mut its| its.swap_remove(turn.min(its.len() - 1))).collect();
        rivals.sort_by_key(|it| it.index);
        rivals
    }

    /// The outcome that a candidate would be played with.
    fn answer(&self, candidate: &Candidate, bindings: &Bindings) -> Result<Option<Vec<u8>>, Error> {
        let Some(response) = self.tape.response(candidate.index)? else { return Ok(None) };
        let session = self.tape.get(candidate.index).session;
        let filled = response
            .json()
            .and_then(|json| self.tape.variables.fill(json, session, bindings, &candidate.fresh));
        Ok(Some(filled.map_or(response, Frame::new).outcome()))
    }
}

fn keep_least<K: Ord>(candidates: &mut Candidates, key: impl Fn(&Candidate) -> K) {
    if candidates.len() > 1 {
        let least = candidates.iter().map(&key).min();
        candidates.retain(|it| Some(key(it)) == least);
    }
}

/// The values of `--bind` are made up anew in each run, so only their order can tell them apart.
fn fills_placeholder(fresh: &Fresh) -> bool {
    fresh.iter().any(|(variable, _)| variable.kind != VariableKind::Bind)
}
