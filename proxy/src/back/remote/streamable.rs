//! A client of Streamable HTTP, in both its eras, on behalf of one that speaks something else.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, bail};
use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use hyper::{
    HeaderMap, Method,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use mcpreel_cassettes::{Frame, Id, Kind, json::Json, mcp};
use serde_json::json;
use tokio::task::{AbortHandle, JoinSet};

use super::{
    Pool, Reply,
    bridge::{Bridge, fail, post_headers},
    duplex::Owed,
    legacy,
};
use crate::{
    Inbox,
    http::{EVENT_STREAM, LAST_EVENT, ParamHeaders, SESSION, VERSION, is_event_stream, mcp_headers},
    lock,
};

/// Each waiting request holds a connection, so a client that sends more than this is made to wait.
const MOST_IN_FLIGHT: usize = 256;

struct Client {
    pool: Pool,
    inbox: Arc<dyn Inbox>,
    /// The session id and the version that the handshake settled.
    standing: Mutex<HeaderMap>,
    param_headers: Mutex<ParamHeaders>,
    /// The requests under way that have not been cancelled.
    awaited: Mutex<Owed>,
}

type Posting = BoxFuture<'static, anyhow::Result<Reply>>;

enum Begun {
    Posted(Posting),
    /// The server speaks the legacy transport, and has yet to get the frame.
    Legacy(Box<legacy::Stream>),
}

pub(super) async fn run(bridge: &mut Bridge, stop: impl Future) -> anyhow::Result<()> {
    let client = Arc::new(Client {
        pool: bridge.pool.clone(),
        inbox: bridge.inbox.clone(),
        standing: Mutex::default(),
        param_headers: Mutex::default(),
        awaited: Mutex::default(),
    });
    let outcome = tokio::select! {
        outcome = client.serve(bridge) => outcome,
        _ = stop => Ok(()),
    };
    let standing = lock(&client.standing).clone();
    if standing.contains_key(SESSION) {
        let goodbye =
            client.pool.send(Method::DELETE, client.pool.remote.path(), || standing.clone(), Bytes::new());
        _ = tokio::time::timeout(Duration::from_millis(800), goodbye).await;
    }
    outcome
}

impl Client {
    async fn serve(self: &Arc<Self>, bridge: &mut Bridge) -> anyhow::Result<()> {
        self.pool.warm_up().await?;
        // The answers that are owed, and the streams that last as long as the session does.
        let (mut calls, mut streams) = (JoinSet::new(), JoinSet::new());
        let mut stateless = HashMap::<Id, AbortHandle>::new();
        while let Some(frame) = bridge.frames.recv().await {
            stateless.retain(|_, call| !call.is_finished());
            while calls.try_join_next().or(streams.try_join_next()).is_some() {}
            lock(&self.awaited).handle_client(&frame);
            // With no session, closing the response is the only way to cancel.
            if let Some(call) = frame.cancels().and_then(|id| stateless.remove(&id.into())) {
                call.abort();
                continue;
            }
            let reply = match self.begin(&frame).await {
                Ok(Begun::Posted(reply)) => reply,
                Ok(Begun::Legacy(stream)) => return legacy::run(bridge, *stream, frame).await,
                Err(error) => {
                    fail(&*self.inbox, &frame, &error).await;
                    return Err(error);
                }
            };
            let (id, method) = (frame.id().map(Id::from), frame.method().into_owned());
            let (is_stateless, is_listening) = (frame.is_stateless(), frame.is_listening());
            let is_request = matches!(frame.kind(), Kind::Request | Kind::Batch);
            let credentials = (method == "notifications/initialized").then(|| post_headers(&frame));
            let exchange = self.clone().exchange(frame, reply);
            if !is_request || method == "initialize" {
                // What comes after these may depend on them, so they keep their order.
                exchange.await;
            } else {
                while calls.len() >= MOST_IN_FLIGHT {
                    calls.join_next().await;
                }
                let call = if is_listening { streams.spawn(exchange) } else { calls.spawn(exchange) };
                stateless.extend(id.filter(|_| is_stateless).map(|id| (id, call)));
            }
            if let Some(credentials) = credentials {
                streams.spawn(self.clone().listen(credentials));
            }
        }
        while calls.join_next().await.is_some() {}
        Ok(())
    }

    /// Posts a frame, and while the server's transport is unknown, waits for the reply that shows it.
    async fn begin(self: &Arc<Self>, frame: &Frame) -> anyhow::Result<Begun> {
        /// A legacy server refuses a POST at once, and a slow call must not hold up its own cancellation.
        const PATIENCE: Duration = Duration::from_secs(1);
        let (client, request) = (self.clone(), frame.clone());
        let mut posting = async move { client.post(&request).await }.boxed();
        let found = match self.pool.remote.0.is_legacy.get() {
            Some(false) => return Ok(Begun::Posted(posting)),
            Some(true) => legacy::open(&self.pool, frame, self.limit()).await?,
            None => {
                let patience = if mcp::is_housekeeping(&frame.method()) { Duration::MAX } else { PATIENCE };
                let Ok(reply) = tokio::time::timeout(patience, &mut posting).await else {
                    return Ok(Begun::Posted(posting));
                };
                let reply = reply?;
                self.pool.detect_legacy(&reply, frame, self.limit()).await.ok_or(reply)
            }
        };
        Ok(match found {
            Ok(stream) => Begun::Legacy(Box::new(stream)),
            Err(reply) => Begun::Posted(async { Ok(reply) }.boxed()),
        })
    }

    fn limit(&self) -> usize {
        self.inbox.max_message()
    }

    async fn post(&self, frame: &Frame) -> anyhow::Result<Reply> {
        let mut headers = post_headers(frame);
        match &*frame.method() {
            "initialize" => lock(&self.standing).clear(),
            _ if frame.is_stateless() => headers.extend(mcp_headers(frame, &lock(&self.param_headers))),
            _ => headers.extend(lock(&self.standing).clone()),
        }
        let response = self
            .pool
            .send(Method::POST, self.pool.remote.path(), || headers.clone(), frame.to_message())
            .await?;
        if frame.method() == "initialize" {
            lock(&self.standing).extend(response.headers().get(SESSION).map(|id| (SESSION, id.clone())));
        }
        Reply::new(response, self.limit()).await
    }

    async fn exchange(self: Arc<Self>, frame: Frame, reply: Posting) {
        let outcome = self.try_exchange(&frame, reply).await;
        // A server may well end the response to a cancelled request without an answer.
        let is_cancelled = lock(&self.awaited).forget(&frame);
        if let Some(error) = outcome.err()
            && !is_cancelled
        {
            self.inbox.tell(&format_args!("{error:#}"));
            fail(&*self.inbox, &frame, &error).await;
        }
    }

    async fn try_exchange(&self, request: &Frame, reply: Posting) -> anyhow::Result<()> {
        let mut reply = reply.await?;
        if reply.error_code() == Some(mcp::HEADER_MISMATCH)
            && request.tool().is_some_and(|tool| !lock(&self.param_headers).knows(&tool))
        {
            self.list_tools(request).await?;
            reply = self.post(request).await?;
        }
        let mut owed = Owed::default();
        owed.handle_client(request);
        if owed.0.is_empty() && !request.is_listening() {
            // Nothing waits for an answer, and a client could do nothing with an error that has no id.
            if !reply.status.is_success() {
                self.inbox
                    .tell(&format_args!("{} refused a message with {}", self.pool.remote, reply.status));
            }
            return Ok(());
        }
        let mut seen = HashSet::new();
        let mut fruitless = 0;
        loop {
            let before = seen.len();
            let read = self.relay(&mut reply, Some(request), &mut seen, &mut owed).await;
            if !reply.status.is_success() || (owed.0.is_empty() && read.is_ok()) {
                return Ok(());
            }
            fruitless = if seen.len() > before { 0 } else { fruitless + 1 };
            if reply.last_event.is_none()
                || request.is_stateless()
                || fruitless > 2
                || read.as_ref().is_err_and(is_our_refusal)
            {
                read.with_context(|| format!("cannot read the answer from {}", self.pool.remote))?;
                bail!("{} ended its response with no answer to {}", self.pool.remote, request.title());
            }
            reply = self.resume(post_headers(request), Some(&reply)).await?;
        }
    }

    /// Passes on a reply's messages until it ends, or has given the last answer that was owed.
    async fn relay(
        &self,
        reply: &mut Reply,
        request: Option<&Frame>,
        seen: &mut HashSet<String>,
        owed: &mut Owed,
    ) -> anyhow::Result<()> {
        const MOST_REMEMBERED: usize = 10_000;
        while let Some(event) = reply.event().await? {
            if seen.len() > MOST_REMEMBERED {
                seen.clear();
            }
            let is_new = event.id.clone().is_none_or(|id| seen.insert(id));
            let Some(frame) = reply.frame_of(event, request).filter(|_| is_new) else { continue };
            match &*request.map(Frame::method).unwrap_or_default() {
                "tools/list" => lock(&self.param_headers).learn(&frame),
                "initialize" => {
                    let version = frame
                        .result()
                        .and_then(|result| result.get("protocolVersion")?.as_str()?.parse().ok());
                    lock(&self.standing).extend(version.map(|version| (VERSION, version)));
                }
                _ => {}
            }
            let was_owing = !owed.0.is_empty();
            owed.handle_server(&frame);
            self.inbox.handle_server(frame).await;
            if was_owing && owed.0.is_empty() {
                // A stream that is read to its end leaves a connection that can be used again.
                _ = tokio::time::timeout(Duration::from_millis(50), reply.chunk()).await;
                break;
            }
        }
        Ok(())
    }

    /// Opens the GET stream, from where `broken` left off.
    async fn resume(&self, mut headers: HeaderMap, broken: Option<&Reply>) -> anyhow::Result<Reply> {
        let (last_event, retry) =
            broken.map(|broken| (broken.last_event.clone(), broken.retry)).unwrap_or_default();
        if broken.is_some() {
            tokio::time::sleep(retry.unwrap_or(Duration::from_millis(500)).min(Duration::from_secs(30)))
                .await;
        }
        headers.remove(CONTENT_TYPE);
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        headers.extend(lock(&self.standing).clone());
        headers.extend(last_event.as_ref().and_then(|id| Some((LAST_EVENT, id.parse().ok()?))));
        let response =
            self.pool.send(Method::GET, self.pool.remote.path(), || headers.clone(), Bytes::new()).await?;
        let mut reply = Reply::new(response, self.limit()).await?;
        (reply.last_event, reply.retry) = (last_event, retry);
        Ok(reply)
    }

    /// Keeps a stream open for what the server says unasked, if it offers one.
    async fn listen(self: Arc<Self>, credentials: HeaderMap) {
        let (mut previous, mut seen) = (None, HashSet::new());
        while let Ok(mut reply) = self.resume(credentials.clone(), previous.as_ref()).await
            && reply.status.is_success()
            && is_event_stream(&reply.headers)
        {
            if let Some(error) = self
                .relay(&mut reply, None, &mut seen, &mut Owed::default())
                .await
                .err()
                .filter(is_our_refusal)
            {
                return self
                    .inbox
                    .tell(&format_args!("stopped listening to {}: {error:#}", self.pool.remote));
            }
            previous = Some(reply);
        }
    }

    /// Asks for the schemas that a call's headers depend on, since the client has not. It is our own
    /// request, so it is not recorded.
    async fn list_tools(&self, call: &Frame) -> anyhow::Result<()> {
        const MOST_PAGES: usize = 100;
        let mut params = json!({"_meta": call.param("_meta").map(Json::to_value)});
        for _ in 0..MOST_PAGES {
            let request =
                json!({"jsonrpc": "2.0", "id": "mcpreel-tools", "method": "tools/list", "params": params});
            let mut reply = self.post(&call.with_bytes(request.to_string())).await?;
            let mut cursor = None;
            while let Some(frame) = reply.frame(None).await? {
                lock(&self.param_headers).learn(&frame);
                if frame.kind() == Kind::Response {
                    cursor = frame
                        .result()
                        .and_then(|result| result.get("nextCursor"))
                        .filter(|it| it.is_string())
                        .map(Json::to_value);
                    break;
                }
            }
            let Some(cursor) = cursor else { break };
            params["cursor"] = cursor;
        }
        Ok(())
    }
}

/// Whether we would not take the body, as opposed to the connection breaking.
fn is_our_refusal(error: &anyhow::Error) -> bool {
    !error.is::<hyper::Error>()
}
