//! When stubs are checked, and against which recordings.
//!
//! Those of a replayed server are checked before it serves. Those of a live one are checked at its end, against
//! what it has just said.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::ensure;
use mcpreel_cassettes::{Store, text::printable};
use mcpreel_replay::{Finding, Flaw, Matching, Served, Stub, Tape, Validator, Verdict, check_stubs};
use serde_json::Value;

use crate::Server;

#[cfg(feature = "suites")]
pub fn compile(schema: &Value) -> Option<Validator> {
    let schema = mcpreel_inspect::drift::Schema::try_from(schema.clone()).ok()?;
    Some(Box::new(move |value, place| schema.violations(value, place)))
}

/// The library alone is built without jsonschema.
#[cfg(not(feature = "suites"))]
pub(crate) fn compile(_: &Value) -> Option<Validator> {
    None
}

/// The findings as sentences: those that fail, and those that are only notes.
pub fn sentences(findings: &[Finding]) -> (Vec<String>, Vec<String>) {
    const MOST_NOTES: usize = 10;
    let (notes, failures): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.flaw == Flaw::Unchecked);
    let more = (notes.len() > MOST_NOTES)
        .then(|| format!("{} more stubs are not checked", notes.len() - MOST_NOTES));
    let notes = notes.iter().take(MOST_NOTES).map(ToString::to_string).chain(more);
    (failures.iter().map(ToString::to_string).collect(), notes.collect())
}

/// Fails if any of the findings does, and else returns the notes.
pub fn refuse_any(findings: &[Finding]) -> anyhow::Result<Vec<String>> {
    let (failures, notes) = sentences(findings);
    ensure!(failures.is_empty(), failures.join("\nmcpreel: "));
    Ok(notes)
}

/// Refuses a stub whose `server` is none of these, since its calls would go to the live server.
pub fn check_servers(stubs: &[Arc<Stub>], names: &[impl AsRef<str>]) -> anyhow::Result<()> {
    let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
    for stub in stubs {
        ensure!(
            names.iter().any(|name| stub.is_for(name)),
            "{stub} selects no server; there is {}",
            printable(&names.join(", "))
        );
    }
    Ok(())
}

/// Checks the stubs of servers that are used together, so that one need fit only the server that has its tool.
pub fn check_before(servers: &[&Server]) -> Vec<Finding> {
    let mut all = Vec::new();
    for server in
        servers.iter().filter(|server| !server.settings.stubs.is_empty() && server.obstacle.is_none())
    {
        let evidence = server.tape().map(|tape| server.state.evidence(tape, &server.settings.stubs));
        all.push((server, evidence.unwrap_or_default()));
    }
    let served = all.iter().map(|(server, evidence)| Served {
        name: server.name(),
        stubs: &server.settings.stubs,
        evidence,
    });
    let live = servers.iter().filter(|server| server.tape().is_none());
    let checked_later: BTreeSet<_> =
        live.flat_map(|server| &server.settings.stubs).map(|stub| stub.name()).collect();
    let mut findings = check_stubs(&Vec::from_iter(served), compile);
    findings.retain(|it| it.flaw != Flaw::Unchecked || !checked_later.contains(it.stub.name()));
    findings
}

/// Checks the stubs that a live server's clients have met. Call it before the server is settled.
pub fn check_after(server: &Server) -> anyhow::Result<Vec<Finding>> {
    let stubs = server.used_stubs()?;
    if stubs.is_empty() || server.tape().is_some() {
        return Ok(Vec::new());
    }
    let recorded = tape_of(server.recording.as_ref().map_or(&*server.cassette, |recording| recording.path()));
    let mut evidence = recorded.map(|tape| server.state.evidence(&tape, &stubs)).unwrap_or_default();
    evidence.replace_listing(server.state.with(|ledger| ledger.listing(None).clone())?);
    Ok(check_stubs(&[Served { name: server.name(), stubs: &stubs, evidence: &evidence }], compile))
}

/// A stub that several servers have need be used by only one of them.
pub fn share_use<'a>(verdicts: impl IntoIterator<Item = &'a mut Verdict>) {
    let verdicts = Vec::from_iter(verdicts);
    let used: BTreeSet<_> = verdicts.iter().flat_map(|verdict| verdict.stubs.clone()).collect();
    for verdict in verdicts {
        verdict.unused_stubs.retain(|stub| !used.contains(stub));
        verdict.judge();
    }
}

/// What these cassettes of one server show, of the given stubs' tools or else of all. The newest listing holds.
#[cfg(feature = "suites")]
pub fn evidence_in(cassettes: &[impl AsRef<Path>], stubs: Option<&[Arc<Stub>]>) -> mcpreel_replay::Evidence {
    let mut cassettes = Vec::from_iter(cassettes.iter().map(AsRef::as_ref));
    cassettes.sort_by_cached_key(|path| crate::files::header_of(path).and_then(|header| header.started));
    let mut evidence = mcpreel_replay::Evidence::default();
    for tape in cassettes.into_iter().filter_map(tape_of) {
        evidence.add(&tape, stubs);
    }
    evidence
}

/// One that cannot be read shows nothing. Whoever is to play it says why.
fn tape_of(cassette: &Path) -> Option<Tape> {
    Tape::new(Store::open(cassette).ok()?, u64::MAX, Matching::default()).ok()
}
