//! The stubs of a run with hooks. A server's stubs are checked against its cassettes in all tests together,
//! since a test that stubs a tool has often recorded no answer of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use mcpreel_cassettes::{lock, text::printable};
use mcpreel_replay::{Evidence, Finding, Served, Stub, check_stubs, never_used};

use super::{
    Run,
    scope::{Outcome, Scope},
};
use crate::{
    Mode, Server,
    files::{from_here, header_of, readable_cassettes_below, server_name},
    run::Report,
    stubs::{compile, evidence_in, refuse_any, sentences},
};

/// What the project's cassettes show of each server.
pub(super) type Recorded = BTreeMap<String, Evidence>;

impl Run {
    fn cassettes(&self) -> Vec<PathBuf> {
        let folder = self.settings.cassettes.as_ref().unwrap_or(&self.project.root);
        readable_cassettes_below(folder).into_iter().filter(|path| header_of(path).is_some()).collect()
    }

    fn read_recorded(&self) -> Recorded {
        let mut by_server = BTreeMap::<_, Vec<_>>::new();
        for cassette in self.cassettes() {
            by_server.entry(server_name(&cassette)).or_default().push(cassette);
        }
        by_server.into_iter().map(|(name, cassettes)| (name, evidence_in(&cassettes, None))).collect()
    }

    fn recorded(&self) -> &Recorded {
        self.recorded.get_or_init(|| self.read_recorded())
    }

    /// Those of the flags and of `mcpreel.yaml`.
    fn own_stubs(&self) -> impl Iterator<Item = Arc<Stub>> {
        let of_servers = self.suite.file.servers.values().flat_map(|server| server.stubs.clone());
        self.settings.stubs.iter().cloned().chain(of_servers)
    }

    /// `stubs_of` gives none for a server that does not count. Nothing is checked if all is to be recorded again.
    fn check_stubs(&self, mode: Mode, stubs_of: impl Fn(&str) -> Vec<Arc<Stub>>) -> anyhow::Result<()> {
        if mode == Mode::All || self.settings.verifies {
            return Ok(());
        }
        let servers = self.recorded().iter().map(|(name, evidence)| (&**name, stubs_of(name), evidence));
        let notes = refuse_any(&check(servers.collect()))?;
        lock(&self.notes).extend(notes);
        Ok(())
    }

    pub(super) fn check_own_stubs(&self) -> anyhow::Result<()> {
        if self.own_stubs().next().is_none() {
            return Ok(());
        }
        self.check_stubs(self.settings.mode(), |name| self.suite.settings(Some(name)).stubs)
    }

    /// Sets a test's stubs ahead of its others, unless they do not fit the servers that it has cassettes of.
    pub(super) fn add_stubs(&self, scope: &Scope, stubs: Vec<Arc<Stub>>) -> anyhow::Result<()> {
        if stubs.is_empty() {
            return Ok(());
        }
        let names: BTreeSet<_> =
            readable_cassettes_below(&scope.folder).iter().map(|it| server_name(it)).collect();
        let mode = self
            .suite
            .file
            .resolve(None, &self.flags_for(scope))
            .resolve(None, &scope.state().options)
            .mode();
        self.check_stubs(mode, |name| if names.contains(name) { stubs.clone() } else { Vec::new() })?;
        for member in scope.members() {
            let own: Vec<_> =
                stubs.iter().filter(|stub| stub.is_for(member.server.name())).cloned().collect();
            member.server.state.with(|ledger| ledger.add_stubs(&own))?;
            self.lend_listing(&member.server)?;
        }
        let options = &mut scope.state().options;
        options.stubs.splice(..0, stubs);
        options.excuses_stubs = self.settings.excuses_stubs;
        Ok(())
    }

    /// A stub's answer depends on its tool's output schema, which this test's client may never have asked for.
    pub(super) fn lend_listing(&self, server: &Server) -> anyhow::Result<()> {
        if server.tape().is_some()
            && server.state.with(|ledger| !ledger.stubs().is_empty())?
            && let Some(evidence) = self.recorded().get(server.name())
        {
            server.state.with(|ledger| ledger.assume_listing(evidence.listing.clone()))?;
        }
        Ok(())
    }

    /// Call it once the recordings have been committed, and the stale cassettes listed.
    pub(super) fn judge_stubs(&self, outcomes: &[Outcome], report: &mut Report) {
        let mut live = BTreeMap::<&str, (BTreeMap<_, _>, Evidence)>::new();
        let mut recorded = None;
        for (outcome, served) in
            outcomes.iter().flat_map(|it| it.servers.iter().map(move |served| (it, served)))
        {
            let Some((stubs, listing)) = &served.live_stubs else { continue };
            let (all, evidence) = live.entry(&served.name).or_default();
            // The cassette of a test that failed to replace it is as old as it was.
            let is_outdated = outcome.passed == Some(false) && self.settings.mode() == Mode::All;
            if !is_outdated && !self.settings.verifies {
                *evidence = recorded
                    .get_or_insert_with(|| self.read_recorded())
                    .get(&served.name)
                    .cloned()
                    .unwrap_or_default();
            }
            evidence.replace_listing(listing.clone());
            all.extend(
                stubs
                    .iter()
                    .map(|stub| ((stub.name(), stub.written().to_value().to_string()), (stub, &outcome.id))),
            );
        }
        for (name, (stubs, evidence)) in &live {
            // Two tests' stubs may have one name, so each is checked alone.
            let findings = stubs.values().flat_map(|&(stub, test)| {
                let place = if test.is_empty() { String::new() } else { format!("in {} ", printable(test)) };
                let found = check(vec![(*name, vec![stub.clone()], evidence)]);
                found.into_iter().map(move |it| Finding { what: format!("{place}{}", it.what), ..it })
            });
            let (failures, notes) = sentences(&Vec::from_iter(findings));
            report.failures.extend(failures);
            lock(&self.notes).extend(notes);
        }
        report.notes.extend(lock(&self.notes).iter().cloned());

        let used: BTreeSet<_> = report.verdicts().flat_map(|(_, verdict)| verdict.stubs.clone()).collect();
        let unused: Vec<_> = self.own_stubs().filter(|stub| !used.contains(stub.name())).collect();
        if !unused.is_empty() && !self.settings.excuses_stubs && self.is_whole_run(outcomes, report) {
            report.failures.extend(unused.iter().map(|stub| never_used(stub.name())));
        }
    }

    /// Whether no test was left out that might have used a stub.
    fn is_whole_run(&self, outcomes: &[Outcome], report: &Report) -> bool {
        let tests: BTreeSet<_> = outcomes
            .iter()
            .map(|outcome| outcome.id.clone())
            .chain(lock(&self.tracks).entered_ids())
            .collect();
        let was_left_out = |path: &PathBuf| {
            header_of(path).and_then(|header| header.test).is_some_and(|test| !tests.contains(&test))
                && !report.stale.contains(&from_here(path))
        };
        // vitest's setup file starts a run for each test file, and an editor runs one test.
        !self.suite.tests.is_empty()
            && self.settings.only.is_empty()
            && !self.cassettes().iter().any(was_left_out)
    }
}

fn check(mut servers: Vec<(&str, Vec<Arc<Stub>>, &Evidence)>) -> Vec<Finding> {
    for (name, stubs, _) in &mut servers {
        stubs.retain(|stub| stub.is_for(name));
    }
    check_stubs(
        &Vec::from_iter(servers.iter().map(|(name, stubs, evidence)| Served { name, stubs, evidence })),
        compile,
    )
}
