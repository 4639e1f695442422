//! A run in which hooks find the servers, and each scope has cassettes of its own.
//!
//! A hook tells which test is running ([`tracks`]), and asks about each child process ([`start`]) and URL
//! ([`dial`]). A connection to a server gets a [`router`], which gives each message to the [`member`] that
//! stands for that server in the current [`scope`]. All recordings are committed at the end ([`summary`]).

mod dial;
mod given;
mod live;
mod member;
mod name;
mod project;
mod protocol;
mod router;
mod scope;
mod stale;
mod start;
mod stubs;
mod summary;
mod target;
mod tracks;

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, OnceLock, atomic::AtomicU64},
};

use mcpreel_cassettes::{Redactor, lock};
pub(crate) use protocol::Origin;
pub(crate) use scope::Played;
pub use stale::last_stale;

use self::{
    dial::Ports, project::Project, scope::Outcome, stale::Collected, start::PendingStart, stubs::Recorded,
    tracks::Tracks,
};
use super::{
    Ending, Report, Suite,
    command::Urls,
    configured::{serve_tests, stand_in_for},
};
use crate::{
    Scoping, Settings,
    channel::{SERVE, Service, WATCH},
    folder::{Folder, HOOKED, RUN},
    spec::Spec,
};

struct Run {
    /// With the flags that a sweep's cell adds.
    suite: Suite,
    /// The suite's settings that hold for every server.
    settings: Settings,
    project: Project,
    folder: Arc<Folder>,
    service: Arc<Service>,
    /// The values that the rewritten configuration leaves out.
    hidden: OnceLock<HashMap<String, String>>,
    /// The name and the arguments of the test command.
    tests: OnceLock<(Option<String>, Vec<String>)>,
    tracks: Mutex<Tracks>,
    starts: Mutex<HashMap<u64, PendingStart>>,
    ports: tokio::sync::Mutex<Ports>,
    /// The configured server that each local address stands for.
    addresses: Mutex<HashMap<String, String>>,
    /// Numbers starts and drafts.
    counter: AtomicU64,
    collected: Mutex<Collected>,
    outcomes: Mutex<Vec<Outcome>>,
    /// What went wrong that belongs to no one scope.
    troubles: Mutex<BTreeSet<String>>,
    /// Read when a stub first needs it.
    recorded: OnceLock<Recorded>,
    /// What could not be checked of stubs.
    notes: Mutex<BTreeSet<String>>,
}

impl Suite {
    pub(super) async fn run_hooked(
        &self,
        more: &Settings,
        supervise: impl AsyncFnOnce(Command) -> anyhow::Result<Ending>,
    ) -> anyhow::Result<Report> {
        let suite = Self { flags: self.flags.resolve(None, more), ..self.clone() };
        let (settings, folder) = (suite.settings(None), Arc::new(Folder::create()?));
        folder.add_stand_in(HOOKED, SERVE)?;
        folder.add_stand_in(HOOKED, WATCH)?;
        let run = Arc::new(Run {
            project: Project::find(settings.cassettes.as_deref())?,
            suite,
            settings,
            folder,
            service: Arc::default(),
            hidden: OnceLock::new(),
            tests: OnceLock::new(),
            tracks: Mutex::default(),
            starts: Mutex::default(),
            ports: Ports::new().into(),
            addresses: Mutex::default(),
            counter: AtomicU64::new(0),
            collected: Mutex::default(),
            outcomes: Mutex::default(),
            troubles: Mutex::default(),
            recorded: OnceLock::new(),
            notes: Mutex::default(),
        });
        run.check_own_stubs()?;
        let (config, urls) = run.configure().await?;
        let mut command = self.test_command(&run.folder, config.as_deref(), &urls)?;
        command.env(RUN, run.folder.root());
        _ = run.tests.set(super::command::words(&command));
        let ending = serve_tests(&run.service, &run.folder, run.clone(), supervise(command)).await?;
        let open = lock(&run.tracks).take_all();
        for scope in open {
            run.finish(&scope).await;
        }
        Ok(run.report(ending))
    }
}

impl Run {
    /// Gives the configured servers their stand-ins and local addresses, for programs that have no hooks.
    async fn configure(self: &Arc<Self>) -> anyhow::Result<(Option<PathBuf>, Urls)> {
        let mut urls = Urls::new();
        let Some(config) = &self.suite.config else { return Ok((None, urls)) };
        for server in &config.servers {
            match &server.spec {
                Spec::Program(_) => stand_in_for(server, &self.folder)?,
                Spec::Remote(remote) => {
                    _ = urls.insert(server.name.clone(), self.listen_for(server, remote).await?)
                }
            }
        }
        let copy = config.copy(
            |server| super::configured::address(server, &self.folder, &urls),
            Redactor::new(self.suite.redaction()),
        )?;
        _ = self.hidden.set(copy.hidden);
        Ok((Some(self.folder.add_config(&config.path, &copy.text)?), urls))
    }

    fn is_per_test(&self) -> bool {
        self.suite.scoping() == Scoping::Test
    }
}
