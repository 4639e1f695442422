//! Whose recordings these are: a test's, a group's, a file's or the suite's.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::ensure;
use mcpreel_cassettes::{
    Frame, Header, Var, lock, made_up, mcp,
    text::{hex, printable},
};
use mcpreel_proxy::Handle;
use mcpreel_replay::{Fault, Listing, Stub, Verdict, never_fired, never_used};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Run, member::Member, target::Target};
use crate::{Action, Recording, Server, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Suite,
    /// A file of a runner that does not tell its tests.
    File,
    /// What `MCPREEL_TEST` names.
    Named,
    /// A fixture that outlives a test, or the hooks before and after all tests of a block.
    Group,
    Test,
}

impl Kind {
    /// Whether `--only` can name it.
    pub(super) fn is_selectable(self) -> bool {
        matches!(self, Self::Test | Self::File | Self::Named)
    }

    /// Whether every run of it does the same, so that a cassette which it does not use is obsolete.
    pub(super) fn is_replaced_whole(self) -> bool {
        matches!(self, Self::Test | Self::Group | Self::Named)
    }
}

/// How far a scope has come, which decides whether what it has left undone counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Midway,
    /// A test's body has passed, so its faults should have fired. Its teardown may still make calls.
    Passed,
    Over,
}

pub(super) struct Scope {
    /// Empty for the suite.
    pub(super) id: String,
    pub(super) kind: Kind,
    pub(super) folder: PathBuf,
    /// Another scope that has this folder.
    pub(super) clash: Option<String>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The groups that it lies in or depends on.
    pub(super) groups: Vec<Arc<Scope>>,
    /// What the test itself has set.
    pub(super) options: Settings,
    pub(super) members: Vec<Arc<Member>>,
    pub(super) sessions: Vec<Handle>,
    pub(super) temporary: Vec<String>,
    /// The ids that servers have made up for a group.
    ids: Vec<String>,
    /// `None` if only the run's exit status tells.
    pub(super) passed: Option<bool>,
    pub(super) was_skipped: bool,
    pub(super) has_signed_in: bool,
    pub(super) has_fixture: bool,
    /// For each fixture, its servers.
    pub(super) of_fixtures: Vec<BTreeMap<String, Played>>,
    /// What may explain a failure of the test.
    pub(super) hints: BTreeSet<String>,
    told: BTreeSet<String>,
    pub(super) is_over: bool,
}

/// What one server's use came to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Played {
    pub(crate) verdict: Verdict,
    pub(crate) is_http: bool,
    /// For the line of each recorded request, what `recording=` selects it by.
    pub(crate) digests: Vec<(u32, String)>,
}

/// A scope that is over, and holds no file open.
pub(super) struct Outcome {
    pub(super) id: String,
    pub(super) kind: Kind,
    pub(super) groups: Vec<String>,
    pub(super) passed: Option<bool>,
    pub(super) was_skipped: bool,
    pub(super) failures: Vec<String>,
    pub(super) hints: BTreeSet<String>,
    pub(super) has_signed_in: bool,
    pub(super) servers: Vec<ServerOutcome>,
    /// For each fixture, its servers.
    pub(super) of_fixtures: Vec<BTreeMap<String, Played>>,
}

pub(super) struct ServerOutcome {
    pub(super) name: String,
    /// `None` if it could be neither recorded nor replayed.
    pub(super) action: Option<Action>,
    pub(super) cassette: PathBuf,
    pub(super) played: Played,
    pub(super) recording: Option<Recording>,
    pub(super) has_lost_a_request: bool,
    pub(super) is_outdated: bool,
    pub(super) is_own_code: bool,
    /// If it was live: the stubs that were used, and the tools that it listed.
    pub(super) live_stubs: Option<(Vec<Arc<Stub>>, Listing)>,
}

impl Scope {
    pub(super) fn new(
        id: String,
        kind: Kind,
        folder: PathBuf,
        clash: Option<String>,
        groups: Vec<Arc<Self>>,
    ) -> Arc<Self> {
        // A test that its runner never ends has not passed.
        let state = State {
            passed: matches!(kind, Kind::Test | Kind::Group).then_some(false),
            groups,
            ..State::default()
        };
        Arc::new(Self { id, kind, folder, clash, state: state.into() })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn members(&self) -> Vec<Arc<Member>> {
        self.state().members.clone()
    }

    pub(super) fn title(&self) -> String {
        title(&self.id)
    }

    /// The first line of this scope's recording of a target.
    pub(super) fn header(&self, target: &Target) -> Header {
        Header { test: (self.kind != Kind::Suite).then(|| self.id.clone()), ..target.header.clone() }
    }

    pub(super) fn add_options(&self, options: Settings) -> anyhow::Result<()> {
        let mut state = self.state();
        ensure!(state.members.is_empty(), "a test's options must be set before it uses a server");
        state.options = state.options.resolve(None, &options);
        Ok(())
    }

    pub(super) fn add_fault(&self, fault: Fault) -> anyhow::Result<()> {
        for member in self.members().iter().filter(|member| fault.is_for(member.server.name())) {
            member.server.state.add_fault(fault.clone(), member.server.tape())?;
        }
        self.state().options.fault.push(fault);
        Ok(())
    }

    /// The calls so far of all its servers, in order.
    pub(super) fn calls(&self) -> anyhow::Result<Vec<Value>> {
        let mut calls = Vec::new();
        for member in self.members() {
            calls.extend(
                member
                    .server
                    .verdict()?
                    .calls
                    .into_iter()
                    .map(|call| (member.server.name().to_owned(), call)),
            );
        }
        calls.sort_by(|(_, a), (_, b)| a.time_ms.total_cmp(&b.time_ms));
        let with_server = |(server, call): (String, _)| {
            let mut call = serde_json::to_value(call)?;
            call["server"] = server.into();
            Ok(call)
        };
        calls.into_iter().map(with_server).collect()
    }

    /// Remembers what a server has made up in an answer to this group.
    pub(super) fn note_ids(&self, request: &Frame, answer: &Frame) {
        /// A shorter id would be found where it is not meant, and is most often a count that comes out the same.
        const SHORTEST: usize = 8;
        let (asked, mut state) = (String::from_utf8_lossy(request.bytes()).into_owned(), self.state());
        for value in answer.result().map(made_up).unwrap_or_default() {
            if value.text.len() >= SHORTEST
                && !asked.contains(&value.text)
                && !state.ids.contains(&value.text)
                && !value.text.contains("{{")
            {
                state.ids.push(value.text);
            }
        }
    }

    /// A group's ids are variables in its tests, so that each can be recorded again without the other.
    pub(super) fn ids_of_groups(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        let groups = self.state().groups.clone();
        for group in &groups {
            let tag = hex(&Sha256::digest(&group.id)[..2]);
            let ids = group.state().ids.clone().into_iter().enumerate();
            vars.extend(ids.map(|(index, value)| Var { name: format!("ID_{tag}_{}", index + 1), value }));
        }
        vars
    }

    /// Why it fails, without what has been told before.
    pub(super) fn new_failures(&self, stage: Stage) -> Vec<String> {
        let failures = self.failures(stage);
        let mut state = self.state();
        failures.into_iter().filter(|failure| state.told.insert(failure.clone())).collect()
    }

    fn failures(&self, stage: Stage) -> Vec<String> {
        let (mut failures, mut fired, mut used) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for member in self.members() {
            let server = &member.server;
            let own = match (&server.obstacle, self.verdict(server, stage)) {
                (Some(obstacle), _) => vec![obstacle.clone()],
                (None, Err(error)) => vec![format!("{error:#}")],
                (None, Ok(verdict)) => {
                    fired.extend(verdict.faults.iter().map(|it| it.fault.clone()));
                    used.extend(verdict.stubs.clone());
                    server.noted_troubles().into_iter().chain(verdict.explanations()).collect()
                }
            };
            failures
                .extend(own.into_iter().map(|failure| format!("{}: {failure}", printable(server.name()))));
        }
        let state = self.state();
        // A fixture judges the test's faults itself.
        let has_passed = stage == Stage::Passed || (stage == Stage::Over && state.passed == Some(true));
        if failures.is_empty() && has_passed && !state.has_fixture {
            let unfired =
                state.options.fault.iter().map(Fault::to_string).filter(|fault| !fired.contains(fault));
            failures.extend(unfired.map(|fault| never_fired(&fault)));
            let unused = state
                .options
                .stubs
                .iter()
                .filter(|stub| !used.contains(stub.name()) && !state.options.excuses_stubs);
            failures.extend(unused.map(|stub| never_used(stub.name())));
        }
        failures
    }

    fn verdict(&self, server: &Server, stage: Stage) -> anyhow::Result<Verdict> {
        let mut verdict = server.verdict()?;
        // A fault or a stub need meet only one server. Which test lists a shared server's tools depends on their order.
        verdict.unfired.clear();
        verdict.unused_stubs.clear();
        verdict.unused.retain(|note| {
            stage == Stage::Over && (self.kind == Kind::Suite || !mcp::is_listing(&note.method))
        });
        verdict.judge();
        Ok(verdict)
    }
}

impl Played {
    pub(crate) fn of(server: &Server, verdict: Verdict, is_http: bool) -> Self {
        Self { verdict, is_http, digests: server.request_digests().into_iter().collect() }
    }
}

pub(super) fn title(id: &str) -> String {
    if id.is_empty() { "the suite".into() } else { printable(id).into() }
}

impl Run {
    /// Ends a scope's sessions and keeps its outcome. Returns the failures that have not been told.
    pub(super) async fn finish(&self, scope: &Scope) -> Vec<String> {
        let sessions = {
            let mut state = scope.state();
            state.is_over = true;
            std::mem::take(&mut state.sessions)
        };
        for session in &sessions {
            session.stop(None);
        }
        for session in &sessions {
            session.ended().await;
        }
        let (mut failures, untold) = (scope.failures(Stage::Over), scope.new_failures(Stage::Over));
        let state = std::mem::replace(&mut *scope.state(), State { is_over: true, ..State::default() });
        failures
            .extend(state.told.iter().filter(|told| !failures.contains(told)).cloned().collect::<Vec<_>>());
        let served = |member: &Arc<Member>| {
            let Member { server, target, is_outdated, .. } = &**member;
            Some(ServerOutcome {
                name: server.name().to_owned(),
                action: server.obstacle.is_none().then(|| server.action_taken()),
                cassette: server.cassette.clone(),
                played: Played::of(
                    server,
                    scope.verdict(server, Stage::Over).ok()?,
                    target.header.transport == "http",
                ),
                recording: server.recording.clone(),
                has_lost_a_request: server.state.has_lost_a_request(),
                is_outdated: *is_outdated,
                is_own_code: !target.header.scripts.is_empty(),
                live_stubs: server
                    .used_stubs()
                    .ok()
                    .filter(|stubs| server.tape().is_none() && !stubs.is_empty())
                    .zip(server.state.with(|ledger| ledger.listing(None).clone()).ok()),
            })
        };
        lock(&self.outcomes).push(Outcome {
            id: scope.id.clone(),
            kind: scope.kind,
            groups: state.groups.iter().map(|group| group.id.clone()).collect(),
            passed: state.passed,
            was_skipped: state.was_skipped,
            failures,
            hints: state.hints,
            has_signed_in: state.has_signed_in,
            servers: state.members.iter().filter_map(served).collect(),
            of_fixtures: state.of_fixtures,
        });
        untold
    }
}
