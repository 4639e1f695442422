//! How a run went, as data. `docs/report.md` describes each field.

use std::collections::BTreeSet;

use mcpreel_cassettes::{SecretArgument, mcp, text};
use serde::{Deserialize, Serialize};

use crate::{
    Call, Fault, Faults, Fired, Ledger, Miss, Nearest, Note, Tape, ledger::Recent, never_used, tape::Ending,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub version: u32,
    pub ok: bool,
    /// Why the run fails, a line for each reason, for one who has been told of each miss already.
    pub failures: Vec<String>,
    /// Whether repeats, synthesised answers, unused recordings and answers out of order count too.
    pub strict: bool,
    /// The cassette that was played, and how many bytes it had. Line numbers refer to that.
    pub cassette: Option<String>,
    pub cassette_bytes: Option<u64>,
    pub calls: Vec<Call>,
    pub misses: Vec<Miss>,
    pub repeats: Vec<Note>,
    pub synthesised: Vec<Note>,
    pub unused: Vec<Note>,
    pub out_of_order: Vec<Note>,
    /// The arguments of `calls` that are stored as secrets, and so match any value.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub secret_arguments: BTreeSet<SecretArgument>,
    pub faults: Vec<Fired>,
    /// The faults that were set and never fired.
    pub unfired: Vec<String>,
    pub seed: u64,
    /// The names of the stubs that a request has met, and of the others.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub stubs: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_stubs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Nearest>,
}

impl Verdict {
    pub fn new(ledger: &mut Ledger, tape: Option<&Tape>, faults: &Faults, strict: bool) -> Self {
        fn all<T: Clone>(recent: &Recent<T>) -> Vec<T> {
            recent.notes.iter().cloned().collect()
        }
        ledger.note_calls();
        // Some clients start the server once just to probe it. That process has left nothing undone.
        let is_whole_run = ledger.was_used || !ledger.was_probed;
        let unused = tape.filter(|_| is_whole_run).into_iter().flat_map(|tape| {
            let is_unused = |&index: &u32| {
                !ledger.ever_played.has(index)
                    && !mcp::is_housekeeping(&tape.subject(index).method)
                    // Stubs are checked against the listing, which may have been recorded just for that.
                    && (ledger.all_stubs().is_empty() || tape.subject(index).method != "tools/list")
                    && !matches!(tape.get(index).ending, Ending::Refused | Ending::Lost)
            };
            tape.indices().filter(is_unused).map(|index| Note::unused(tape, index))
        });
        let unfired = faults
            .list
            .iter()
            .map(Fault::to_string)
            .filter(|fault| is_whole_run && !ledger.fired_faults.contains(fault));
        let stubs = ledger.all_stubs().iter().map(|stub| stub.name().to_owned());
        let unused_stubs = stubs.filter(|stub| is_whole_run && !ledger.stubs.used.contains(stub));
        let mut verdict = Self {
            version: 1,
            ok: false,
            failures: Vec::new(),
            strict,
            cassette: tape.map(|tape| tape.name().into()),
            cassette_bytes: tape.map(|tape| tape.length),
            calls: all(&ledger.calls),
            misses: all(&ledger.misses),
            repeats: all(&ledger.repeats),
            synthesised: all(&ledger.synthesised),
            unused: unused.collect(),
            out_of_order: all(&ledger.out_of_order),
            secret_arguments: ledger.calls.notes.iter().flat_map(Call::secret_arguments).collect(),
            faults: all(&ledger.fired),
            unfired: unfired.collect(),
            seed: faults.seed,
            stubs: ledger.stubs.used.clone(),
            unused_stubs: unused_stubs.collect(),
            nearest: all(&ledger.nearest),
        };
        verdict.judge();
        verdict
    }

    /// Sets `failures` and `ok` from the other fields.
    pub fn judge(&mut self) {
        let calls = || names(self.misses.iter().map(|miss| &miss.call));
        let misses = (!self.misses.is_empty())
            .then(|| format!("{}: {}", text::count(self.misses.len(), "miss"), calls()));
        self.failures = misses.into_iter().chain(self.other_failures()).collect();
        self.ok = self.failures.is_empty();
    }

    /// Like `failures`, with each miss told in full.
    pub fn explanations(&self) -> impl Iterator<Item = String> {
        self.misses.iter().map(|miss| miss.message.clone()).chain(self.other_failures())
    }

    fn other_failures(&self) -> impl Iterator<Item = String> {
        let noted = [
            (&self.repeats, "repeated answer"),
            (&self.synthesised, "synthesised answer"),
            (&self.unused, "unused recording"),
            (&self.out_of_order, "out-of-order answer"),
        ];
        let noted = noted.into_iter().filter(|(notes, _)| self.strict && !notes.is_empty());
        let noted = noted.map(|(notes, noun)| {
            format!("{} under --strict: {}", text::count(notes.len(), noun), names(notes.iter()))
        });
        let unused = self.unused_stubs.iter().map(|stub| never_used(stub));
        self.unfired.iter().map(|fault| never_fired(fault)).chain(unused).chain(noted)
    }
}

/// Why a run fails in which this fault did not fire.
pub fn never_fired(fault: &str) -> String {
    let path =
        if fault.starts_with("patch") { ", and that its path selects something in the answer" } else { "" };
    let fault = text::printable(fault);
    format!("the fault `{fault}` never fired, so nothing was tested against it; check its selectors{path}")
}

fn names(all: impl ExactSizeIterator<Item: ToString>) -> String {
    const MOST_NAMED: usize = 5;
    let more = (all.len() > MOST_NAMED).then(|| format!("and {} more", all.len() - MOST_NAMED));
    all.take(MOST_NAMED).map(|name| name.to_string()).chain(more).collect::<Vec<_>>().join(", ")
}
