//! The talking that `verify` does.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{Call, Frame};
use mcpreel_harness::{Caller, Server, Settings};
use mcpreel_inspect::drift::{Resend, Session, Verification};
use mcpreel_proxy::{Pipeline, Upstream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    client::{Client, Handshake, Replies, request},
    with_clients,
};

struct Sender {
    verification: RefCell<Verification>,
    /// The call that is waiting for its answer.
    current: RefCell<Option<Call>>,
    timeout: Duration,
}

/// Plays each recorded session to the live server, in a session of its own.
pub(crate) async fn resend(
    verification: Verification,
    name: &str,
    upstream: Upstream,
    settings: &Settings,
    timeout: Duration,
) -> anyhow::Result<Verification> {
    // Faults and shared state belong to test runs.
    let settings = Settings { fault: Vec::new(), state: None, report: None, ..settings.clone() };
    let pipeline = Server::proxy(name, settings, Caller::Command)?.pipeline(Ok(upstream).into())?;
    let sessions = verification.sessions();
    let sender = Rc::new(Sender { verification: verification.into(), current: None.into(), timeout });
    with_clients(async {
        for session in &sessions {
            let client = sender.open(&pipeline, session).await.map_err(|error| {
                anyhow!(
                    "cannot talk to the server of {name}: {}",
                    sender.verification.borrow().hide(&format!("{error:#}"))
                )
            })?;
            sender.play(&client, session).await?;
            client.close().await;
        }
        Ok(())
    })
    .await?;
    Ok(Rc::into_inner(sender).context("a session is still open")?.verification.into_inner())
}

impl Sender {
    async fn open(self: &Rc<Self>, pipeline: &Arc<Pipeline>, session: &Session) -> anyhow::Result<Client> {
        let capabilities = session.capabilities.as_ref().and_then(|text| serde_json::from_str(text).ok());
        let handshake = Handshake {
            is_stateless: session.is_stateless,
            revision: session.revision.clone(),
            insists: false,
            capabilities: capabilities.unwrap_or(json!({})),
        };
        let sender = self.clone();
        let replies: Replies = Rc::new(move |asked| {
            sender.verification.borrow_mut().reply(asked, sender.current.borrow().as_ref())
        });
        let client = Client::open(pipeline, &handshake, replies, self.timeout).await?;
        let tools = match session.calls.iter().any(|call| call.request.tool().is_some()) {
            true => client
                .ask_pages(&request("tools/list", &json!({})), self.timeout)
                .await
                .context("tools/list")?,
            false => Vec::new(),
        };
        self.verification.borrow_mut().begin(session, &client.opening, &tools);
        Ok(client)
    }

    async fn play(&self, client: &Client, session: &Session) -> anyhow::Result<()> {
        let mut is_gone = false;
        for call in &session.calls {
            if is_gone {
                self.verification.borrow_mut().skip(call, "the server had gone".into());
                continue;
            }
            let resend = self.verification.borrow_mut().prepare(call).map_err(|why| anyhow!(why))?;
            let Some(resend) = resend else { continue };
            self.current.replace(Some(call.clone()));
            match self.send(client, call, &resend).await {
                Ok(pages) => self.verification.borrow_mut().judge(call, &pages),
                Err(error) => {
                    is_gone = client.has_ended();
                    self.verification.borrow_mut().unanswered(call, &format!("{error:#}"));
                }
            }
            self.current.take();
        }
        Ok(())
    }

    async fn send(&self, client: &Client, call: &Call, resend: &Resend) -> anyhow::Result<Vec<Frame>> {
        const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
        if resend.is_paged {
            return client.ask_pages(&resend.request, self.timeout).await;
        }
        let pause = resend.pause.min(self.timeout);
        if !pause.is_zero() {
            sleep(pause).await;
        }
        let deadline = Instant::now() + resend.patience.min(self.timeout);
        loop {
            let answer = client.ask(&resend.request, self.timeout).await?;
            if Instant::now() >= deadline || self.verification.borrow_mut().is_settled(call, &answer) {
                return Ok(vec![answer]);
            }
            sleep(pause.max(SHORTEST_PAUSE)).await;
        }
    }
}
