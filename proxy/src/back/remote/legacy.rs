//! The HTTP+SSE transport of 2024-11-05: one stream from the server, and a POST for each message to it.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use hyper::{
    Method,
    header::{ACCEPT, HeaderValue},
    http::uri::PathAndQuery,
};
use mcpreel_cassettes::{Frame, Kind, mcp};
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Pool, Remote, Reply,
    bridge::{Bridge, client_headers, post_headers},
    duplex, resolve,
};
use crate::{
    Inbox,
    http::{EVENT_STREAM, is_event_stream},
};

/// A legacy server names its endpoint at once; any other may keep a stream open in silence.
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Stream {
    reply: Reply,
    endpoint: PathAndQuery,
}

impl Pool {
    /// Judges the reply to a POST while the server's transport is unknown. If a stream proves it to be
    /// the legacy one, returns that stream.
    pub(crate) async fn detect_legacy(
        &self,
        reply: &mut Reply,
        request: &Frame,
        limit: usize,
    ) -> Option<Stream> {
        let verdict = &self.remote.0.is_legacy;
        if verdict.get() == Some(&false) {
            return None;
        }
        let is_likely = match reply.status.as_u16() {
            200..300 => names_endpoint(reply, request).await,
            401 => false,
            _ if looks_legacy(&self.remote) => true,
            400 => reply.error_code().is_none(),
            status => matches!(status, 404..=406 | 415 | 501),
        };
        if !is_likely {
            if reply.status.is_success() {
                _ = verdict.set(false);
            }
            return None;
        }
        let stream = Box::pin(open(self, request, limit)).await.ok()?.ok()?;
        _ = verdict.set(true);
        Some(stream)
    }
}

fn looks_legacy(remote: &Remote) -> bool {
    remote.0.is_legacy.get() == Some(&true) || remote.path().path().trim_end_matches('/').ends_with("/sse")
}

/// Some legacy servers open their stream for any method.
async fn names_endpoint(reply: &mut Reply, request: &Frame) -> bool {
    // They name the endpoint at once, and the head of a slow call's response must not be held up.
    let patience =
        if mcp::is_housekeeping(&request.method()) { PATIENCE } else { Duration::from_millis(200) };
    is_event_stream(&reply.headers)
        && tokio::time::timeout(patience, reply.peek())
            .await
            .ok()
            .flatten()
            .is_some_and(|it| it.name == "endpoint")
}

/// The stream, or the server's refusal of it.
pub(super) async fn open(
    pool: &Pool,
    request: &Frame,
    limit: usize,
) -> anyhow::Result<Result<Stream, Reply>> {
    let opening = async {
        let mut headers = client_headers(request.http.as_deref());
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        let mut reply =
            Reply::new(pool.send(Method::GET, pool.remote.path(), headers, Bytes::new()).await?, limit)
                .await?;
        if !reply.status.is_success() {
            return Ok(Some(Err(reply)));
        }
        while is_event_stream(&reply.headers)
            && let Some(event) = reply.event().await?
        {
            if event.name == "endpoint" {
                // Whatever host it names, messages and their credentials go to the one that we dialled.
                let endpoint = resolve(&pool.remote.path(), String::from_utf8_lossy(&event.data).trim());
                let Some(endpoint) = endpoint else { break };
                return Ok(Some(Ok(Stream { reply, endpoint })));
            }
        }
        anyhow::Ok(None)
    };
    // A hosted server may first have to start.
    let patience = if looks_legacy(&pool.remote) { Duration::from_secs(60) } else { PATIENCE };
    let opened = tokio::time::timeout(patience, opening).await.unwrap_or(Ok(None))?;
    opened.with_context(|| format!("{} named no endpoint for messages", pool.remote))
}

pub(super) async fn run(bridge: &mut Bridge, stream: Stream, first: Frame) -> anyhow::Result<()> {
    let (pool, inbox) = (bridge.pool.clone(), bridge.inbox.clone());
    let (late, refusals) = mpsc::unbounded_channel();
    let endpoint = Endpoint { pool, path: stream.endpoint, inbox, slow: JoinSet::new(), late };
    duplex::run(bridge, Some(first), endpoint, Incoming { stream: stream.reply, refusals }).await
}

/// What came of a POST: the server's refusal of its frame, if any.
type Posted = anyhow::Result<Option<Frame>>;

struct Endpoint {
    pool: Pool,
    path: PathAndQuery,
    inbox: Arc<dyn Inbox>,
    /// The POSTs that are no longer waited for, and where their outcomes go.
    slow: JoinSet<()>,
    late: mpsc::UnboundedSender<Posted>,
}

impl duplex::Writer for Endpoint {
    async fn write(&mut self, frame: &Frame) -> Posted {
        /// Waiting keeps the order. But some servers accept a call only once it is done, and may ask us first.
        const PATIENCE: Duration = Duration::from_millis(500);
        let (pool, path, inbox, frame) =
            (self.pool.clone(), self.path.clone(), self.inbox.clone(), frame.clone());
        let is_call = frame.kind() == Kind::Request && frame.method() != "initialize";
        let mut posting = Box::pin(async move {
            let response = pool.send(Method::POST, path, post_headers(&frame), frame.to_message()).await?;
            let mut reply = Reply::new(response, inbox.max_message()).await?;
            reply.tell_advice(&*inbox);
            while reply.chunk().await?.is_some() {}
            if reply.status.is_success() { Ok(None) } else { reply.frame(Some(&frame)).await }
        });
        let patience = if is_call { PATIENCE } else { Duration::MAX };
        if let Ok(posted) = tokio::time::timeout(patience, &mut posting).await {
            return posted;
        }
        while self.slow.try_join_next().is_some() {}
        let late = self.late.clone();
        self.slow.spawn(async move { _ = late.send(posting.await) });
        Ok(None)
    }
}

struct Incoming {
    stream: Reply,
    refusals: mpsc::UnboundedReceiver<Posted>,
}

impl duplex::Reader for Incoming {
    async fn read(&mut self) -> anyhow::Result<Option<Frame>> {
        loop {
            tokio::select! {
                frame = self.stream.frame(None) => return frame,
                Some(posted) = self.refusals.recv() => {
                    if let Some(refusal) = posted? {
                        return Ok(Some(refusal));
                    }
                }
            }
        }
    }
}
