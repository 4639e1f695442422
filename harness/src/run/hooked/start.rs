//! Decides what becomes of a child process: a hook asks before it starts one, and a stand-in once it runs.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use mcpreel_cassettes::{Event, Frame, Reader, Side, lock, mcp};
use mcpreel_proxy::platform::is_path_variable;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Origin, Run, name, router::Router, target::Target};
use crate::{
    channel::{Adopted, Called, Host, Invocation, Plan, Relay, SERVE, WATCH},
    folder::{self, HOOKED, SERVERS, TRACK},
    platform::program_name,
    run::identify::{Use, ambiguity, identify},
    spec::Program,
};

/// A child process whose stdin and stdout its parent holds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Spawn {
    command: Vec<String>,
    cwd: String,
    env: BTreeMap<String, String>,
    /// Its parent's.
    own_env: BTreeMap<String, String>,
    /// An MCP library is starting it.
    is_sdk: bool,
    /// The first thing that its parent writes, if that is known.
    message: Option<String>,
    reads_stderr: bool,
    /// The hook sees the first message itself, and asks again then.
    watches: bool,
    /// It runs already, and has written this to stderr.
    banner: Option<String>,
}

/// A program that a hook has asked about, until its stand-in or its streams come.
pub(super) struct PendingStart {
    origin: Origin,
    target: Target,
    /// How a stand-in starts the live server.
    program: Program,
    reads_stderr: bool,
    banner: Vec<String>,
}

impl Run {
    pub(super) fn spawn(self: &Arc<Self>, origin: Origin, spawn: Spawn) -> anyhow::Result<Value> {
        let Some((command, args)) = spawn.command.split_first() else { return Ok(json!({})) };
        let speaks_mcp = spawn.message.as_ref().map(|text| {
            mcp::is_first_message(&Frame::new(text.lines().next().unwrap_or_default().to_owned()))
        });
        if speaks_mcp == Some(false) || self.is_our_own(&spawn.command) {
            return Ok(json!({}));
        }
        let called = match program_name(command.as_ref()).unwrap_or_default().to_owned() {
            name if Path::new(command).starts_with(self.folder.root().join(SERVERS)) => Called::Server(name),
            name => Called::Command(name),
        };
        let invocation = Invocation { called, args: args.to_vec(), cwd: spawn.cwd.into(), env: spawn.env };
        let mut changes = invocation.env.clone();
        changes.retain(|name, value| spawn.own_env.get(name) != Some(value) && name != TRACK);
        let (mut target, program) = self.target(&origin, command, &invocation, &changes, false)?;
        target.settings.extend(spawn.own_env);
        target.stops_reading_at_close = spawn.is_sdk;
        let scope = self.current(&origin);
        let choice = self.choose(&scope, &target);
        let is_server = spawn.is_sdk || target.is_configured || speaks_mcp == Some(true);
        let how = match self.locate(command, &invocation) {
            _ if spawn.banner.is_some() => None,
            _ if choice.replays() || target.is_configured => Some(SERVE),
            Ok(_) if spawn.watches && !is_server => return Ok(json!({WATCH: true})),
            Ok(_) => Some(if is_server { SERVE } else { WATCH }),
            // A test may be about just that, so its client gets the error that it would without us.
            Err(why) => {
                if is_server {
                    let state =
                        if choice.cassette.exists() { "cannot stand in for it" } else { "does not exist" };
                    let remedy = "record it where the server is installed, and commit it";
                    scope
                        .state()
                        .hints
                        .insert(format!("{why:#}, and {} {state}; {remedy}", choice.cassette.display()));
                }
                return Ok(json!({}));
            }
        };
        tracing::debug!(
            "{}: {} is {}",
            scope.title(),
            target.name,
            if how == Some(WATCH) { "watched for a first message" } else { "a server" }
        );
        // A client of its own making may wait for the server's first words before it writes.
        let banner = if choice.replays() && !spawn.is_sdk { banner(&choice.cassette) } else { Vec::new() };
        let number = self.counter.fetch_add(1, Relaxed);
        lock(&self.starts).insert(
            number,
            PendingStart { origin, target, program, reads_stderr: spawn.reads_stderr, banner },
        );
        Ok(match how {
            Some(how) => {
                json!({how: [folder::stand_in(self.folder.root(), HOOKED, how).to_string_lossy(), number.to_string()]})
            }
            None => {
                json!({"pipes": self.service.adopt(self.clone(), number, spawn.banner.unwrap_or_default())})
            }
        })
    }

    /// Whether it is a stand-in, a fixture or a replay, none of which reaches a live server unasked.
    fn is_our_own(&self, command: &[String]) -> bool {
        let is_offline = |pair: &[String]| {
            name::program(&pair[0]) == "mcpreel" && ["fixture", "replay"].contains(&&*pair[1])
        };
        Path::new(&command[0]).starts_with(self.folder.root().join(HOOKED))
            || command.windows(2).take(3).any(is_offline)
    }

    fn locate(&self, command: &str, Invocation { cwd, env, .. }: &Invocation) -> anyhow::Result<PathBuf> {
        let path = env.iter().find(|(name, _)| is_path_variable(name));
        let path = path.map(|(_, path)| path.into()).or_else(|| env::var_os("PATH"));
        let outside = folder::environment_without(self.folder.root(), |_| path.clone())
            .into_iter()
            .filter(|(name, _)| *name == "PATH");
        let env = outside.map(|(name, value)| (name.into(), value)).collect();
        mcpreel_proxy::Program { command: vec![command.into()], env, cwd: Some(cwd.clone()) }.locate()
    }

    /// What a command line stands for, and how a stand-in starts that.
    fn target(
        &self,
        origin: &Origin,
        command: &str,
        invocation: &Invocation,
        changes: &BTreeMap<String, String>,
        is_tests: bool,
    ) -> anyhow::Result<(Target, Program)> {
        let used = Use { invocation, project: &env::current_dir()?, is_tests };
        let configured = match identify(self.suite.servers(), &used)[..] {
            [] => None,
            [one] => Some(one),
            ref several => anyhow::bail!(ambiguity(several)),
        };
        let mut program = match configured {
            Some(one) => one.launch(invocation, self.hidden.get_or_init(Default::default)),
            None => Program { args: invocation.args.clone(), ..Program::default() },
        };
        if matches!(invocation.called, Called::Command(_)) {
            program.command = command.to_owned();
        }
        let mut whole = Program { env: invocation.env.clone(), ..program.clone() };
        whole.env.extend(program.env.clone());
        whole.cwd.get_or_insert_with(|| invocation.cwd.to_string_lossy().into());
        let target = Target::of_program(&whole, changes, &self.project, &self.temporary_for(origin));
        Ok((configured.iter().fold(target, |target, one| target.named_by(one.server)), program))
    }

    /// For a stand-in that was found on the PATH or in the rewritten configuration.
    fn start_of(&self, name: &str, invocation: &Invocation) -> anyhow::Result<Option<PendingStart>> {
        let origin = Origin::in_environment(|name| invocation.env.get(name).cloned());
        let is_tests = self.tests.get().is_some_and(|tests| invocation.is(tests));
        let (target, program) = self.target(&origin, name, invocation, &BTreeMap::new(), is_tests)?;
        Ok(target.is_configured.then(|| PendingStart {
            origin,
            target,
            program,
            reads_stderr: false,
            banner: Vec::new(),
        }))
    }
}

impl Host for Run {
    fn plan(self: &Arc<Self>, invocation: Invocation, relay: &Arc<Relay>) -> Plan {
        let plan = || {
            let start = match &invocation.called {
                Called::Hook(number) => lock(&self.starts).remove(number),
                Called::Command(name) | Called::Server(name) => self.start_of(name, &invocation)?,
            };
            let Some(PendingStart { origin, target, program, banner, .. }) = start else {
                return Ok(Plan::Pass);
            };
            for line in banner {
                relay.write_stderr(line);
            }
            let (server, pipeline) =
                Router::pipeline(self, origin, target, Ok(relay.transport(program)), Some(relay.stderr()))?;
            anyhow::Ok(Plan::Serve(server, Ok(pipeline)))
        };
        plan().unwrap_or_else(|error| Plan::Refuse(self.note_trouble(&error)))
    }

    async fn answer(self: &Arc<Self>, request: Value) -> Value {
        self.handle(request).await.unwrap_or_else(|error| json!({"error": format!("{error:#}")}))
    }

    fn reads_stderr(&self, number: u64) -> bool {
        lock(&self.starts).get(&number).is_some_and(|start| start.reads_stderr)
    }

    fn forget(&self, number: u64) {
        lock(&self.starts).remove(&number);
    }

    fn adopt(self: &Arc<Self>, number: u64, server: Arc<Adopted>) -> Option<Arc<mcpreel_proxy::Pipeline>> {
        let PendingStart { origin, target, .. } = lock(&self.starts).remove(&number)?;
        tracing::debug!("{}: its first message shows it to be a server", target.name);
        let opened = Router::pipeline(self, origin, target, Ok(server), None);
        opened.map(|(_, pipeline)| pipeline).map_err(|error| self.note_trouble(&error)).ok()
    }
}

impl Run {
    /// Fails the run, and returns the reason.
    pub(super) fn note_trouble(&self, error: &anyhow::Error) -> String {
        let why = format!("{error:#}");
        lock(&self.troubles).insert(why.clone());
        why
    }
}

/// What a recorded server wrote to stderr before its first message.
fn banner(cassette: &Path) -> Vec<String> {
    let events = Reader::open(cassette).into_iter().flatten().map_while(Result::ok).map(|line| line.event);
    let early = events.take_while(|event| !matches!(event, Event::Message(Side::Server, _)));
    early.filter_map(|event| if let Event::Stderr(line) = event { Some(line) } else { None }).collect()
}
