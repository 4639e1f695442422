//! What the hooks ask and tell. They ship inside the binary, so this is no public interface.

use std::sync::Arc;

use anyhow::ensure;
use mcpreel_cassettes::lock;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Run,
    dial::Dial,
    scope::{Kind, Scope, Stage},
    start::Spawn,
};
use crate::{Settings, folder::TRACK, naming::Test, settings};

/// Where a request comes from, which decides its scope.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    /// Empty if no test runner is known.
    pub(super) track: String,
    /// The value of `MCPREEL_TEST`, or empty.
    pub(super) named: String,
}

impl Origin {
    pub(crate) fn in_environment(value_of: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            track: value_of(TRACK).unwrap_or_default(),
            named: value_of("MCPREEL_TEST").unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
struct Request {
    origin: Origin,
    #[serde(flatten)]
    operation: Operation,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Operation {
    /// The tests that a runner has found; `is_whole` if no other is in their files. Answers `skip`, with indices.
    Collected {
        tests: Vec<Test>,
        is_whole: bool,
        /// Some tests could not be loaded.
        #[serde(default)]
        has_failed: bool,
    },
    /// From now on this scope is the track's. `uses` names the groups, off the track, that a test depends on.
    Enter {
        key: String,
        kind: Kind,
        test: Test,
        #[serde(default)]
        uses: Vec<String>,
    },
    /// The scope before it is the track's again. Answers `failures`.
    Leave {
        key: String,
        passed: Option<bool>,
        #[serde(default)]
        skipped: bool,
        is_over: bool,
    },
    /// Answers `failures`, without those that were told before. `passed` says that the test's body is over and has passed.
    Check {
        passed: bool,
    },
    Options {
        options: Map<String, Value>,
    },
    Fault {
        fault: String,
    },
    Stub {
        stub: Value,
    },
    /// Answers `calls`.
    Calls,
    /// A temporary folder or file has been made.
    Temporary {
        path: String,
    },
    /// The client has begun an OAuth flow.
    SignsIn,
    /// This message, on a connection of another track, is the origin's.
    Claim {
        message: String,
    },
    /// Answers `serve` or `watch` with the words to start in place of the program, `watch: true` if the hook
    /// watches by itself, `pipes`, or nothing.
    Spawn(Box<Spawn>),
    /// Answers `url`, with the one to use in its place, or nothing.
    Dial(Dial),
    /// A fixture's process has started. Answers the settings that the run adds to it.
    FixtureStarted,
    /// `servers` is the JSON text of a [`Played`] for each name, since raw values cannot pass a tagged enum.
    FixtureEnded {
        servers: String,
    },
    /// A hook has failed.
    Failed {
        why: String,
    },
}

impl Run {
    pub(super) async fn handle(self: &Arc<Self>, request: Value) -> anyhow::Result<Value> {
        let Request { origin, operation } = serde_json::from_value(request)?;
        let current = || self.current(&origin);
        let in_test = |what: &str| {
            let scope = current();
            ensure!(
                scope.kind == Kind::Test,
                "a {what} can be added only inside a test of pytest or vitest, under --scope test"
            );
            Ok(scope)
        };
        match operation {
            Operation::Collected { tests, is_whole, has_failed } => {
                lock(&self.collected).has_failed |= has_failed;
                let tests: Vec<_> = tests.into_iter().map(Test::without_secrets).collect();
                return Ok(json!({"skip": self.note_collected(&tests, is_whole && !has_failed)}));
            }
            Operation::Enter { key, kind, test, uses } => {
                self.enter(&origin.track, key, kind, &test.without_secrets(), &uses)
            }
            Operation::Leave { key, passed, skipped, is_over } => {
                return Ok(
                    json!({"failures": self.leave(&origin.track, &key, passed, skipped, is_over).await}),
                );
            }
            Operation::Check { passed } if self.is_per_test() => {
                return Ok(
                    json!({"failures": current().new_failures(if passed { Stage::Passed } else { Stage::Midway })}),
                );
            }
            Operation::Check { .. } => {}
            // The fixtures take a marker's options too, so it is no mistake under --scope suite.
            Operation::Options { .. } if !self.is_per_test() => {}
            Operation::Options { options } => {
                let scope = current();
                let mut options = self.read_options(&scope, options)?;
                let stubs = std::mem::take(&mut options.stubs);
                scope.add_options(options)?;
                self.add_stubs(&scope, stubs)?;
            }
            Operation::Stub { stub } => {
                let scope = in_test("stub")?;
                self.add_stubs(
                    &scope,
                    self.read_options(&scope, Map::from_iter([("stub".into(), stub)]))?.stubs,
                )?;
            }
            Operation::Fault { fault } => in_test("fault")?.add_fault(fault.parse()?)?,
            Operation::Calls => return Ok(json!({"calls": current().calls()?})),
            Operation::Temporary { path } => current().state().temporary.push(path),
            Operation::SignsIn => current().state().has_signed_in = true,
            Operation::Claim { message } => lock(&self.tracks).claim(message, origin),
            Operation::Spawn(spawn) => return self.spawn(origin, *spawn),
            Operation::Dial(dial) => return Ok(json!({"url": self.dial(origin, dial).await?})),
            Operation::FixtureStarted => {
                let scope = current();
                scope.state().has_fixture = true;
                let flags = self.flags_for(&scope);
                return Ok(
                    json!({"record": flags.record, "fault": flags.fault, "seed": flags.seed, "stub": flags.stub_files()}),
                );
            }
            Operation::FixtureEnded { servers } => {
                current().state().of_fixtures.push(serde_json::from_str(&servers)?)
            }
            Operation::Failed { why } => _ = lock(&self.troubles).insert(format!("a hook failed: {why}")),
        }
        Ok(json!({}))
    }

    fn read_options(&self, scope: &Scope, options: Map<String, Value>) -> anyhow::Result<Settings> {
        let folder =
            self.project.root.join(scope.id.split("::").next().unwrap_or_default()).with_file_name("");
        Settings::from_options(
            options,
            settings::StubOrigin::Test(&folder, scope.state().options.stubs.len()),
        )
    }
}
