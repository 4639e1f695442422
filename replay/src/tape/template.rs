//! What the recordings of a queue have in common if they differ only in which variable stands in each hole.
//!
//! It spares a request from being tried against each of them, and never changes which one wins.

use std::{borrow::Cow, sync::OnceLock};

use foldhash::HashMap;
use mcpreel_cassettes::{Error, Frame, json::Json};

use super::{Queue, Tape};
use crate::{
    key::digest,
    variables::{Bindings, Hole, Value, Variable, VariableKind},
};

pub(crate) struct Template {
    first: u32,
    /// One for each hole.
    slots: Vec<Slot>,
    /// A variable of `--bind` may keep its recorded value, and so need no new one where another does.
    may_keep_a_value: bool,
    answer: OnceLock<Option<u128>>,
}

struct Slot {
    /// `None` if its variables are of several kinds.
    kind: Option<VariableKind>,
    /// The recordings that have each variable there, in order.
    recordings: HashMap<Variable, Vec<u32>>,
}

impl Template {
    /// `None` unless each hole has one variable, and the same text around it in all recordings.
    pub(super) fn of(tape: &Tape, queue: Queue) -> Option<Self> {
        let models: Vec<_> =
            tape.holes(queue.first).iter().map(Hole::only_variable).collect::<Option<_>>()?;
        let slot =
            |(variable, _): &(&Variable, _)| Slot { kind: Some(variable.kind), recordings: <_>::default() };
        let (mut slots, mut may_keep_a_value) = (models.iter().map(slot).collect::<Vec<_>>(), false);
        for index in tape.queue_from(queue.first) {
            for ((hole, model), slot) in tape.holes(index).iter().zip(&models).zip(&mut slots) {
                let (variable, _) = hole.only_variable().filter(|(_, around)| *around == model.1)?;
                slot.kind.take_if(|kind| *kind != variable.kind);
                slot.recordings.entry(variable.clone()).or_default().push(index);
                may_keep_a_value |= variable.kind == VariableKind::Bind && !hole.is_selected;
            }
        }
        Some(Self { first: queue.first, slots, may_keep_a_value, answer: OnceLock::new() })
    }

    /// What a live key has in place of each variable, if each text means the same to all recordings.
    pub(crate) fn texts(&self, tape: &Tape, key: Json, bindings: &Bindings) -> Option<Vec<String>> {
        let holes = tape.holes(self.first);
        let text = |(hole, value): (&Hole, Option<Vec<u8>>)| {
            let (_, [before, after]) = hole.only_variable()?;
            let text = Json::parse(&value?)?.plain().strip_prefix(before)?.strip_suffix(after)?.to_vec();
            String::from_utf8(text).ok().filter(|text| bindings.has_one_spelling(text))
        };
        holes.iter().zip(Hole::values_in(holes, key)).map(text).collect()
    }

    /// The only recordings that these texts can fit, in order. A text that one variable has, no other can take.
    pub(crate) fn narrow(&self, texts: &[String], bindings: &Bindings) -> Option<Cow<'_, [u32]>> {
        let lists = self.slots.iter().zip(texts).filter_map(|(slot, text)| {
            let kind = slot.kind.filter(|kind| bindings.is_taken(text, *kind))?;
            let lists = bindings.holders(text, kind).iter().filter_map(|holder| slot.recordings.get(holder));
            Some(match &lists.collect::<Vec<_>>()[..] {
                [only] => Cow::from(&only[..]),
                several => {
                    let mut all: Vec<_> = several.iter().copied().flatten().copied().collect();
                    all.sort_unstable();
                    all.dedup();
                    all.into()
                }
            })
        });
        lists.min_by_key(|list| list.len())
    }

    /// Whether all recordings that fit some texts need as many new values.
    pub(crate) fn ranks_alike(&self) -> bool {
        !self.may_keep_a_value
    }

    /// A digest of the holes and of the answer, if all recordings have the same but for the names of their variables.
    pub(crate) fn answer(&self, tape: &Tape) -> Result<Option<u128>, Error> {
        if let Some(answer) = self.answer.get() {
            return Ok(*answer);
        }
        let mut common = nameless_answer(tape, self.first)?;
        for index in tape.queue_from(self.first).skip(1) {
            if common.is_some() && nameless_answer(tape, index)? != common {
                common = None;
            }
        }
        let around = |hole: &Hole| format!("{} {:?}", hole.location, hole.only_variable().map(|it| it.1));
        let holes: String = tape.holes(self.first).iter().map(around).collect();
        Ok(*self.answer.get_or_init(|| Some(digest(&[holes.into_bytes(), common?].concat()))))
    }
}

/// A recording's outcome, in which each variable of its request goes by the number of its hole.
fn nameless_answer(tape: &Tape, index: u32) -> Result<Option<Vec<u8>>, Error> {
    let Some(response) = tape.response(index)? else { return Ok(None) };
    let variables = tape.holes(index).iter().filter_map(Hole::only_variable).map(|(variable, _)| variable);
    let numbers: HashMap<_, usize> = variables.zip(0..).collect();
    let mark = |variable: &Variable| {
        let name = numbers.get(variable).map_or_else(|| format!("{variable:?}"), ToString::to_string);
        Some(Cow::Owned(Value { text: format!("\0{name}\0"), is_string: true, is_guess: false }))
    };
    let marked =
        response.json().and_then(|json| tape.variables.fill_with(json, tape.get(index).session, mark));
    Ok(Some(marked.map_or(response, Frame::new).outcome()))
}
