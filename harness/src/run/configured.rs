//! One run of a suite that has a configuration and no hooks, from its temporary folder to its report.

use std::{
    collections::{BTreeSet, HashMap},
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{Redaction, Redactor, lock, text::printable};

use mcpreel_proxy::Upstream;

use super::{
    Report, Suite,
    command::Urls,
    identify::{Candidate, Use, ambiguity, bypassed, identify},
    supervise::Ending,
    usage::{Usage, redacted},
};
use crate::{
    Caller, Mode, Server, Settings, Start,
    channel::{Called, Host, Invocation, Plan, Relay, Service},
    config::{Config, Configured},
    files::from_here,
    fleet::Fleet,
    folder::{self, COMMANDS, Folder, SERVERS},
    spec::{Remote, Spec},
    stubs,
};

/// How long a stand-in has to end by itself once the tests have.
const GRACE: Duration = Duration::from_secs(2);

struct ConfiguredRun {
    configured: Vec<Configured>,
    fleet: Fleet,
    /// The values that the rewritten configuration leaves out.
    hidden: HashMap<String, String>,
    project: PathBuf,
    redaction: Redaction,
    /// The name and the arguments of the test command.
    tests: OnceLock<(Option<String>, Vec<String>)>,
    usage: Mutex<HashMap<String, Usage>>,
    /// What went wrong that belongs to no one server.
    troubles: Mutex<BTreeSet<String>>,
}

impl Suite {
    pub(super) async fn run_configured(
        &self,
        config: &Config,
        more: &Settings,
        supervise: impl AsyncFnOnce(Command) -> anyhow::Result<Ending>,
    ) -> anyhow::Result<Report> {
        let (folder, mut fleet, service) =
            (Folder::create()?, Fleet::default(), Arc::new(Service::default()));
        let mut urls = Urls::new();
        for configured in &config.servers {
            let settings = self.settings(Some(&configured.name)).resolve(None, more);
            let Spec::Remote(remote) = &configured.spec else {
                fleet.add(open(configured, settings)?);
                stand_in_for(configured, &folder)?;
                continue;
            };
            let mut server = open(configured, settings)?;
            let pipeline =
                match server.pipeline(configured.upstream(server.settings.ca_cert.as_deref()).into()) {
                    Ok(pipeline) => pipeline,
                    // That fails the run only if the tests want the server.
                    Err(why) => {
                        server = refused(configured, &server.cassette, &why, server.settings.clone())?;
                        server.pipeline(Err(why).into())?
                    }
                };
            let server = fleet.add(server);
            urls.insert(
                configured.name.clone(),
                in_transport_of(remote, service.listen(&server, &pipeline).await?),
            );
        }
        let notes = stubs::refuse_any(&fleet.check_stubs())?;
        let copy = config.copy(|server| address(server, &folder, &urls), Redactor::new(self.redaction()))?;
        let run = Arc::new(ConfiguredRun {
            configured: config.servers.clone(),
            fleet,
            hidden: copy.hidden,
            redaction: self.redaction(),
            project: env::current_dir()?,
            tests: OnceLock::new(),
            usage: Mutex::default(),
            troubles: Mutex::default(),
        });
        let ending = async {
            let command =
                self.test_command(&folder, Some(&folder.add_config(&config.path, &copy.text)?), &urls)?;
            _ = run.tests.set(super::command::words(&command));
            serve_tests(&service, &folder, run.clone(), supervise(command)).await
        };
        let ending = ending.await;
        if ending.is_err() {
            for server in run.fleet.servers() {
                server.settle(Some("the run broke off"))?;
            }
        }
        let (usage, troubles) =
            (std::mem::take(&mut *lock(&run.usage)), std::mem::take(&mut *lock(&run.troubles)));
        let mut report = Report::settle(&config.servers, &run.fleet, usage, ending?, troubles)?;
        report.notes.extend(notes);
        Ok(report)
    }
}

/// Serves stand-ins and hooks until the tests have ended, and every session with them.
pub(super) async fn serve_tests(
    service: &Arc<Service>,
    folder: &Folder,
    host: Arc<impl Host>,
    tests: impl Future<Output = anyhow::Result<Ending>>,
) -> anyhow::Result<Ending> {
    let accepting = service.accept(folder.root(), host)?;
    let tests = async {
        let ending = tests.await;
        service.close(GRACE).await;
        ending
    };
    tokio::select! {
        ending = tests => ending,
        Err(error) = accepting => Err(error),
    }
}

pub(super) fn stand_in_for(configured: &Configured, folder: &Folder) -> anyhow::Result<()> {
    folder.add_stand_in(SERVERS, &configured.stem())?;
    Candidate::of(configured)
        .and_then(Candidate::command_name)
        .map_or(Ok(()), |command| folder.add_stand_in(COMMANDS, command))
}

/// What the rewritten configuration has in place of a server's command or URL.
pub(super) fn address(server: &Configured, folder: &Folder, urls: &Urls) -> String {
    let stand_in = || folder::stand_in(folder.root(), SERVERS, &server.stem()).to_string_lossy().into();
    urls.get(&server.name).cloned().unwrap_or_else(stand_in)
}

/// A damaged cassette is an error now. A missing one is only if the tests want its server.
fn open(configured: &Configured, mut settings: Settings) -> anyhow::Result<Server> {
    let cassettes = settings.cassettes.as_deref();
    let cassettes =
        cassettes.context("say where the cassettes are, with --cassettes DIR or in mcpreel.yaml")?;
    let cassette = from_here(&configured.cassette(cassettes));
    settings.fault.retain(|fault| configured.spec.is_http() || !fault.needs_http());
    settings.environment = configured.settings();
    if settings.is_live(&configured.name) {
        return Server::proxy(&configured.name, settings, Caller::Run);
    }
    let is_missing = settings.mode() == Mode::None && !cassette.exists();
    match Server::open(&configured.name, &cassette, true, settings.clone(), Caller::Run) {
        Err(why) if is_missing => refused(configured, &cassette, &why, settings),
        opened => opened,
    }
}

/// It keeps its settings, since the run is judged by them.
fn refused(
    configured: &Configured,
    cassette: &Path,
    why: &anyhow::Error,
    settings: Settings,
) -> anyhow::Result<Server> {
    let mut server = Server::refused(&configured.name, cassette, why, Caller::Run)?;
    server.settings = settings;
    Ok(server)
}

/// Where a listener speaks the transport that the configuration names.
pub(super) fn in_transport_of(remote: &Remote, url: String) -> String {
    if remote.is_websocket() {
        url.replacen("http", "ws", 1)
    } else if remote.is_sse || remote.url.split('?').next().is_some_and(|url| url.ends_with("/sse")) {
        url.replace("/mcp", "/sse")
    } else {
        url
    }
}

impl Host for ConfiguredRun {
    fn plan(self: &Arc<Self>, call: Invocation, relay: &Arc<Relay>) -> Plan {
        let is_tests = self.tests.get().is_some_and(|tests| call.is(tests));
        let used = Use { invocation: &call, project: &self.project, is_tests };
        match &identify(&self.configured, &used)[..] {
            [] => {
                // The test command is no attempt at a server, whatever its program.
                if let (Called::Command(command), false) = (&call.called, is_tests) {
                    tracing::debug!(
                        "`{}` is no configured server, and goes to the real program",
                        redacted(
                            [std::slice::from_ref(command), &call.args[..]].concat(),
                            call.env.clone(),
                            self.redaction.clone()
                        )
                    );
                    let (mut usage, bypassed) =
                        (lock(&self.usage), bypassed(&self.configured, command, &used));
                    for own in self.configured.iter().filter_map(Candidate::of) {
                        let is_bypass = bypassed.iter().any(|it| it.server.name == own.server.name);
                        usage
                            .entry(own.server.name.clone())
                            .or_default()
                            .note(own, command, &call, is_bypass);
                    }
                }
                Plan::Pass
            }
            [one] => {
                let Some(server) = self.fleet.get(&one.server.name) else { return Plan::Pass };
                tracing::debug!("{}: a stand-in has been started with its command", server.name());
                let upstream = Ok(Upstream::Other(relay.transport(one.launch(&call, &self.hidden))));
                let start = Start {
                    upstream,
                    environment: call.env.into_iter().collect(),
                    stderr: Some(relay.stderr()),
                };
                let pipeline = match &server.obstacle {
                    Some(why) => Err(anyhow!("{}: {why}", printable(server.name()))),
                    None => server.pipeline(start),
                };
                Plan::Serve(server, pipeline)
            }
            several => {
                let why = ambiguity(several);
                lock(&self.troubles).insert(why.clone());
                Plan::Refuse(why)
            }
        }
    }
}
