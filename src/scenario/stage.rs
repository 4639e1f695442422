//! One server of a scenario, live or from its cassette, through all its restarts and runs.

use std::{cell::RefCell, path::PathBuf, rc::Rc, time::Duration};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{Frame, Redactor, Side, json::Json, mcp};
use mcpreel_inspect::drift::Cassette;
use mcpreel_proxy::{Server, tell};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Options, Scenario,
    client::{Client, Greeting, Replies, request},
    servers::{Description, Live, Source},
};
use crate::{
    job::{Job, Task},
    settings::{Mode, Settings},
};

pub(super) struct Stage<'a> {
    pub(super) name: &'a str,
    scenario: &'a Scenario,
    pub(super) settings: Settings,
    cassette: Option<PathBuf>,
    /// As the scenario describes it, and as a restart has changed it. `None` in a replay.
    live: Option<(Live, RefCell<Live>)>,
    /// Listing the tools lets `diff` and `check` see them. A replay does what its recording did.
    lists_tools: bool,
    /// A job knows one way to start its server. They all share one state, and so one recording.
    job: RefCell<Job>,
    /// What went wrong in a job before this one.
    trouble: RefCell<Option<String>>,
    client: RefCell<Option<Rc<Client>>>,
    pub(super) replies: Replies,
    redactor: RefCell<Redactor>,
}

impl<'a> Stage<'a> {
    /// Fails for all that can be known to be wrong, and starts nothing.
    pub(super) fn new(
        name: &'a str,
        source: &Source,
        scenario: &'a Scenario,
        options: &Options,
    ) -> anyhow::Result<Self> {
        let mut settings = options.file.resolve(Some(name), &options.flags);
        let places: Vec<_> = scenario
            .places
            .iter()
            .filter(|place| settings.var.iter().all(|var| var.name != place.name))
            .cloned()
            .collect();
        settings.var.retain(|var| !scenario.data.contains(var));
        settings.var.extend(places);
        (settings.state, settings.report) = (Some(scenario.scratch.path().join("state")), None);
        settings.how_to_record = Some("play the scenario with --record all");
        let cassette = options.cassettes.as_ref().map(|folder| folder.join(format!("{}.jsonl", source.stem)));
        let played = cassette.as_ref().filter(|cassette| !settings.mode().records(cassette));
        let live = match (played, &source.live) {
            (Some(cassette), _) if settings.mode() != Mode::New && cassette.exists() => None,
            (_, live) => Some(live.clone().map_err(|why| anyhow!(why))?),
        };
        let server = source.live.as_ref().ok().and_then(|live| live.server(&settings).ok());
        settings.environment.extend(server.iter().flat_map(Server::settings));
        let job = job(name, live.as_ref(), cassette.as_ref(), &settings)?;
        let results =
            scenario.replies.all().map(|(_, method, result)| Ok((method, scenario.variables.fill(&result)?)));
        let results: Vec<_> = results.collect::<anyhow::Result<_>>()?;
        Ok(Self {
            name,
            scenario,
            lists_tools: live.is_some()
                || played.is_some_and(|path| Cassette::read(path).is_ok_and(|it| it.lists_tools())),
            live: live.map(|live| (live.clone(), live.into())),
            cassette,
            job: job.into(),
            trouble: None.into(),
            client: None.into(),
            replies: Rc::new(move |asked| {
                let (_, result) = results.iter().find(|(method, _)| asked.method() == *method)?;
                Some(Frame::success(Json::NULL, result))
            }),
            redactor: Redactor::new(settings.redaction()).into(),
            settings,
        })
    }

    pub(super) fn is_replayed(&self) -> bool {
        self.live.is_none()
    }

    /// JSON from or for this server, fit for a report.
    pub(super) fn hide(&self, side: Side, json: &[u8]) -> Vec<u8> {
        let mut redactor = self.redactor.borrow_mut();
        // A replayed answer has placeholders already, and so may what is hidden a second time.
        redactor.expect_placeholders();
        redactor.message_or_text(side, json).into_owned()
    }

    /// Text or an error about this server, fit for a report.
    pub(super) fn explain(&self, text: impl std::fmt::Display) -> String {
        String::from_utf8_lossy(&self.hide(Side::Server, format!("{text:#}").as_bytes())).into_owned()
    }

    pub(super) fn client(&self) -> anyhow::Result<Rc<Client>> {
        self.client.borrow().clone().context("the server is not running")
    }

    /// Starts the server as the scenario describes it, whatever an earlier run has changed.
    pub(super) async fn start_afresh(&self) -> anyhow::Result<()> {
        self.redactor.replace(Redactor::new(self.settings.redaction()));
        self.live.as_ref().map(|(original, _)| self.switch_to(original.clone())).transpose()?;
        self.start().await
    }

    pub(super) async fn restart(&self, changes: Option<Value>) -> anyhow::Result<()> {
        self.stop().await;
        if let Some(((_, current), changes)) = self.live.as_ref().zip(changes) {
            let changed = current.borrow().changed(Description::new(&changes)?, &self.scenario.folder)?;
            self.switch_to(changed)?;
        }
        self.start().await
    }

    fn switch_to(&self, live: Live) -> anyhow::Result<()> {
        for (name, value) in live.server(&self.settings)?.settings() {
            self.redactor.borrow_mut().setting(&name, &value);
        }
        let earlier = self.job.replace(job(self.name, Some(&live), self.cassette.as_ref(), &self.settings)?);
        self.trouble.replace_with(|known| known.take().or(earlier.pipeline.trouble()));
        self.live.iter().for_each(|(_, current)| _ = current.replace(live.clone()));
        Ok(())
    }

    async fn start(&self) -> anyhow::Result<()> {
        let protocol = self.scenario.protocol.clone();
        let greeting = Greeting {
            is_stateless: protocol.as_deref() == Some(mcp::STATELESS_REVISION),
            insists: protocol.is_some(),
            revision: protocol,
            capabilities: self.scenario.replies.all().map(|(name, ..)| (name, json!({}))).collect(),
        };
        let ready = async {
            self.await_listener(&greeting).await?;
            let patience = self.scenario.startup;
            let pipeline = self.job.borrow().pipeline.clone();
            let client = Client::open(&pipeline, &greeting, self.replies.clone(), patience).await?;
            if self.lists_tools && client.has_tools() {
                client.ask_pages(&request("tools/list", &json!({})), patience).await.context("tools/list")?;
            }
            anyhow::Ok(client)
        };
        let client = ready.await.with_context(|| format!("the server {} did not get ready", self.name))?;
        self.client.replace(Some(client.into()));
        Ok(())
    }

    /// Waits while a server's port refuses connections.
    async fn await_listener(&self, greeting: &Greeting) -> anyhow::Result<()> {
        const PAUSE: Duration = Duration::from_millis(100);
        let (startup, began) = (self.scenario.startup, Instant::now());
        let live = self.live.as_ref().map(|(_, current)| current.borrow().clone());
        let Some(live) = live.filter(Live::is_remote) else { return Ok(()) };
        // These attempts are no part of the recording, and no fault is theirs.
        let probe = job(
            self.name,
            Some(&live),
            None,
            &Settings { fault: Vec::new(), state: None, ..self.settings.clone() },
        )?;
        let mut has_told = false;
        loop {
            let left = startup.saturating_sub(began.elapsed()).max(PAUSE);
            match Client::open(&probe.pipeline, greeting, self.replies.clone(), left).await {
                Ok(client) => {
                    client.close().await;
                    return Ok(());
                }
                Err(error) if left > PAUSE && format!("{error:#}").contains("refused") => {
                    if !std::mem::replace(&mut has_told, true) {
                        tell(format_args!("waiting for the server {} to listen", self.name));
                    }
                    sleep(PAUSE).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) async fn stop(&self) {
        if let Some(client) = self.client.take().and_then(Rc::into_inner) {
            client.close().await;
        }
    }

    /// Commits what was recorded if all went well, and returns what the player or the faults object to.
    pub(super) fn finish(self, passed: bool) -> anyhow::Result<Vec<String>> {
        let trouble = (!passed).then(|| "the scenario failed".into()).or(self.trouble.take());
        let verdict = self.job.into_inner().finish(trouble)?;
        Ok(verdict.failures.iter().map(|failure| format!("{}: {failure}", self.name)).collect())
    }
}

fn job(
    name: &str,
    live: Option<&Live>,
    cassette: Option<&PathBuf>,
    settings: &Settings,
) -> anyhow::Result<Job> {
    let server = live.map(|live| live.server(settings));
    let task = match (server.transpose()?, cassette) {
        (server, Some(cassette)) => Task::Replay(cassette.clone(), server),
        (server, None) => Task::Proxy(server.context("there is neither a server nor a cassette")?),
    };
    Job::new(name, task, settings)
}
