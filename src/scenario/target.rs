//! One server of a scenario, live or from its cassette, through all its restarts and runs.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{Frame, Redactor, Side, json::Json, mcp};
use mcpreel_harness::{Action, Caller, Server, Settings, stubs};
use mcpreel_inspect::drift::Cassette;
use mcpreel_proxy::{Pipeline, Upstream, tell};
use mcpreel_replay::Verdict;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Options, Scenario,
    client::{Client, Handshake, Replies, request},
    sources::{Changes, Live, Source},
};

pub(super) struct Target<'a> {
    pub(super) name: &'a str,
    scenario: &'a Scenario,
    source: &'a Source,
    pub(super) server: Server,
    /// How it is started now: as the scenario describes it, or as a restart has changed it.
    current: RefCell<(Result<Live, String>, Arc<Pipeline>)>,
    /// Listing the tools lets `diff` and `check` see them. A replay does what its recording did.
    lists_tools: bool,
    client: RefCell<Option<Rc<Client>>>,
    pub(super) replies: Replies,
    redactor: RefCell<Redactor>,
}

fn upstream(live: &Result<Live, String>, settings: &Settings) -> anyhow::Result<Upstream> {
    live.as_ref().map_err(|why| anyhow!("{why}"))?.upstream(settings)
}

impl<'a> Target<'a> {
    /// Fails for all that can be known to be wrong, and starts nothing.
    pub(super) fn new(
        name: &'a str,
        source: &'a Source,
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
        let live = upstream(&source.live, &settings);
        settings.environment.extend(live.iter().flat_map(Upstream::settings));
        let server = match &options.cassettes {
            Some(folder) => Server::open(
                name,
                &folder.join(format!("{}.jsonl", source.stem)),
                true,
                settings,
                Caller::Scenario,
            )?,
            None => Server::proxy(name, settings, Caller::Scenario)?,
        };
        let results =
            scenario.replies.all().map(|(_, method, result)| Ok((method, scenario.variables.fill(&result)?)));
        let results: Vec<_> = results.collect::<anyhow::Result<_>>()?;
        Ok(Self {
            name,
            scenario,
            source,
            current: (source.live.clone(), server.pipeline(live.into())?).into(),
            lists_tools: server.action != Action::Replay
                || Cassette::read(&server.cassette).is_ok_and(|it| it.lists_tools()),
            client: None.into(),
            replies: Rc::new(move |asked| {
                let (_, result) = results.iter().find(|(method, _)| asked.method() == *method)?;
                Some(Frame::success(Json::NULL, result))
            }),
            redactor: Redactor::new(server.settings.redaction()).into(),
            server,
        })
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.server.settings
    }

    pub(super) fn is_replayed(&self) -> bool {
        self.server.action == Action::Replay
    }

    /// JSON from or for this server, fit for a report.
    pub(super) fn hide(&self, side: Side, json: &[u8]) -> Vec<u8> {
        let mut redactor = self.redactor.borrow_mut();
        // A replayed answer has placeholders already, and so may what is hidden a second time.
        redactor.expect_placeholders();
        redactor.message_or_text(side, json).into_owned()
    }

    /// Only the headers beside an answer know the token of a stored login.
    pub(super) fn learn_from(&self, answer: &Frame) {
        if let Some(http) = &answer.http {
            self.redactor.borrow_mut().http(Side::Server, http);
        }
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
        self.redactor.replace(Redactor::new(self.settings().redaction()));
        self.switch_to(self.source.live.clone())?;
        self.start().await
    }

    pub(super) async fn restart(&self, changes: Option<Value>) -> anyhow::Result<()> {
        self.stop().await;
        let current = self.current.borrow().0.clone();
        if let (Ok(live), Some(changes)) = (current, changes) {
            match live.changed(Changes::new(&changes)?, &self.scenario.folder) {
                Err(_) if self.is_replayed() => {}
                changed => self.switch_to(Ok(changed?))?,
            }
        }
        self.start().await
    }

    fn switch_to(&self, live: Result<Live, String>) -> anyhow::Result<()> {
        let upstream = upstream(&live, self.settings());
        for (name, value) in upstream.iter().flat_map(Upstream::settings) {
            self.redactor.borrow_mut().setting(&name, &value);
        }
        *self.current.borrow_mut() = (live, self.server.pipeline(upstream.into())?);
        Ok(())
    }

    async fn start(&self) -> anyhow::Result<()> {
        let protocol = self.scenario.protocol.clone();
        let handshake = Handshake {
            is_stateless: protocol.as_deref() == Some(mcp::STATELESS_REVISION),
            insists: protocol.is_some(),
            revision: protocol,
            capabilities: self.scenario.replies.all().map(|(name, ..)| (name, json!({}))).collect(),
        };
        let ready = async {
            self.await_listener().await;
            let patience = self.scenario.startup;
            let pipeline = self.current.borrow().1.clone();
            let client = Client::open(&pipeline, &handshake, self.replies.clone(), patience).await?;
            if self.lists_tools && client.has_tools() {
                client.ask_pages(&request("tools/list", &json!({})), patience).await.context("tools/list")?;
            }
            anyhow::Ok(client)
        };
        let client = ready.await.with_context(|| format!("the server {} did not get ready", self.name))?;
        self.client.replace(Some(client.into()));
        Ok(())
    }

    /// Waits while a live server's port refuses connections.
    async fn await_listener(&self) {
        const PAUSE: Duration = Duration::from_millis(100);
        let Ok(Upstream::Remote(remote)) = upstream(&self.current.borrow().0, self.settings()) else {
            return;
        };
        let deadline = Instant::now() + self.scenario.startup;
        if !self.is_replayed() && remote.refuses_connections().await {
            tell(format_args!("waiting for the server {} to listen", self.name));
            while Instant::now() < deadline && remote.refuses_connections().await {
                sleep(PAUSE).await;
            }
        }
    }

    pub(super) async fn stop(&self) {
        if let Some(client) = self.client.take().and_then(Rc::into_inner) {
            client.close().await;
        }
    }

    /// Commits what was recorded if all went well, and returns what the player, the faults or the stubs object to.
    pub(super) fn finish(self, passed: bool, verdict: Verdict) -> anyhow::Result<Vec<String>> {
        let (stale_stubs, notes) = stubs::sentences(&stubs::check_after(&self.server)?);
        for message in
            self.server.settle((!passed).then_some("the scenario failed"))?.into_iter().chain(notes)
        {
            tell(message);
        }
        Ok(verdict
            .failures
            .iter()
            .chain(&stale_stubs)
            .map(|failure| format!("{}: {failure}", self.name))
            .collect())
    }
}
