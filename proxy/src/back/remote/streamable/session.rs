//! Posts messages in the session that the handshake opened, and opens another when the server has forgotten it.

use std::sync::Arc;

use anyhow::ensure;
use hyper::{HeaderMap, Method, header::HeaderValue};
use mcpreel_cassettes::{Frame, Http, Kind, mcp};

use super::{Client, Reply};
use crate::{
    back::remote::bridge::{client_headers, post_headers},
    http::{SESSION, VERSION, mcp_headers},
    lock,
};

#[derive(Default)]
pub(super) struct SessionState {
    /// The session id and the version that the handshake settled.
    headers: HeaderMap,
    /// The client's messages that made the session what it is, from `initialize` on.
    setup: Vec<Frame>,
    /// What came with the client's latest message, if it came over HTTP: the client may renew its token.
    client: Option<Arc<Http>>,
}

impl SessionState {
    /// For a request of our own that has no body.
    pub(super) fn all_headers(&self) -> HeaderMap {
        let mut headers = client_headers(self.client.as_deref());
        headers.extend(self.headers.clone());
        headers
    }

    pub(super) fn handle_client(&mut self, frame: &Frame) {
        if frame.http.is_some() {
            self.client.clone_from(&frame.http);
        }
        let is_about_the_same = |other: &Frame| other.target() == frame.target();
        match &*frame.method() {
            "initialize" => (self.headers, self.setup) = <_>::default(),
            "notifications/initialized" | "logging/setLevel" | "resources/subscribe" => {
                self.setup.retain(|other| other.method() != frame.method() || !is_about_the_same(other));
            }
            "resources/unsubscribe" => {
                return self
                    .setup
                    .retain(|other| other.method() != "resources/subscribe" || !is_about_the_same(other));
            }
            _ => return,
        }
        self.setup.push(frame.detached());
    }

    pub(super) fn learn_version(&mut self, answer: &Frame) {
        let version =
            answer.result().and_then(|result| result.get("protocolVersion")?.as_str()?.parse().ok());
        self.headers.extend(version.map(|version| (VERSION, version)));
    }
}

impl Client {
    /// Posts a frame, and once more if the server has turned it away for a reason that we can mend.
    pub(super) async fn post(self: &Arc<Self>, frame: &Frame) -> anyhow::Result<Reply> {
        let sent = self.mcp_headers(frame);
        let reply = self.post_once(frame, &sent).await?;
        let is_request = matches!(frame.kind(), Kind::Request | Kind::Batch);
        let mended = match sent.get(SESSION) {
            Some(id) if is_request && reply.has_lost_session(frame) => Box::pin(self.reopen(id)).await,
            None if reply.error_code() == Some(mcp::HEADER_MISMATCH) && frame.tool().is_some() => {
                Box::pin(self.list_tools(frame)).await
            }
            _ => return Ok(reply),
        };
        if let Err(error) = mended {
            self.inbox.tell(&format_args!("{error:#}"));
        }
        let now = self.mcp_headers(frame);
        if now == sent { Ok(reply) } else { self.post_once(frame, &now).await }
    }

    fn mcp_headers(&self, frame: &Frame) -> HeaderMap {
        match frame.is_stateless() {
            true => mcp_headers(frame, &lock(&self.param_headers)),
            false => lock(&self.session).headers.clone(),
        }
    }

    async fn post_once(&self, frame: &Frame, mcp_headers: &HeaderMap) -> anyhow::Result<Reply> {
        let reply = self.post_with(frame, mcp_headers).await?;
        // A server may name the session late, or rename it. A slow answer must not bring an old name back.
        if reply.status.is_success()
            && !frame.is_stateless()
            && let Some(id) = reply.headers.get(SESSION)
            && !id.is_empty()
        {
            let headers = &mut lock(&self.session).headers;
            if headers.get(SESSION) == mcp_headers.get(SESSION) {
                headers.insert(SESSION, id.clone());
            }
        }
        Ok(reply)
    }

    async fn post_with(&self, frame: &Frame, mcp_headers: &HeaderMap) -> anyhow::Result<Reply> {
        let mut headers = post_headers(frame);
        headers.extend(mcp_headers.clone());
        let response =
            self.pool.send(Method::POST, self.pool.remote.path(), headers, frame.to_message()).await?;
        Reply::new(response, self.limit()).await
    }

    /// Repeats what set the session up. The client has had the answers, so they are neither passed on nor recorded.
    async fn reopen(&self, expired: &HeaderValue) -> anyhow::Result<()> {
        let _one_at_a_time = self.reopening.lock().await;
        let (setup, client) = {
            let session = lock(&self.session);
            if session.headers.get(SESSION) != Some(expired) {
                return Ok(());
            }
            (session.setup.clone(), session.client.clone())
        };
        let (remote, mut fresh) = (&self.pool.remote, SessionState::default());
        for mut message in setup {
            message.http.clone_from(&client);
            let mut reply = self.post_with(&message, &fresh.headers).await?;
            let answer = if message.kind() == Kind::Request { reply.answer().await? } else { None };
            if message.method() == "initialize" {
                let is_welcome = answer.as_ref().is_some_and(|answer| answer.result().is_some());
                ensure!(
                    is_welcome,
                    "{remote} has ended the session, and refuses a new one ({})",
                    reply.status
                );
                fresh.headers.extend(reply.headers.get(SESSION).map(|id| (SESSION, id.clone())));
                if let Some(answer) = &answer {
                    fresh.learn_version(answer);
                }
            }
        }
        lock(&self.session).headers = fresh.headers;
        self.reopened.send_replace(());
        self.inbox.tell(&format_args!("{remote} had ended the session, so a new one was opened"));
        Ok(())
    }

    /// Asks for the schemas that a call's headers depend on, which the client has not listed since they
    /// changed. It is our own request, so it is not recorded.
    async fn list_tools(&self, call: &Frame) -> anyhow::Result<()> {
        const MOST_PAGES: usize = 100;
        let mut request = call.list_tools("mcpreel-tools", None);
        for _ in 0..MOST_PAGES {
            let Some(page) = self.post_with(&request, &self.mcp_headers(&request)).await?.answer().await?
            else {
                break;
            };
            lock(&self.param_headers).learn(&page);
            let Some(cursor) = page.next_cursor() else { break };
            request = call.list_tools("mcpreel-tools", Some(cursor));
        }
        Ok(())
    }
}
