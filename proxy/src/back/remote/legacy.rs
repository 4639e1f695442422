//! The HTTP+SSE transport of 2024-11-05: one stream from the server, and a POST for each message to it.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use hyper::{
    HeaderMap, Method,
    header::{ACCEPT, HeaderValue},
    http::uri::PathAndQuery,
};
use mcpreel_cassettes::{Frame, mcp};

use super::{
    Pool, Reply,
    bridge::{Bridge, heed, post_headers},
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
            _ if self.remote.path().path().trim_end_matches('/').ends_with("/sse") => true,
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
        let mut headers: HeaderMap = post_headers(request);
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
    let opened = tokio::time::timeout(PATIENCE, opening).await.unwrap_or(Ok(None))?;
    opened.with_context(|| format!("{} named no endpoint for messages", pool.remote))
}

pub(super) async fn run(bridge: &mut Bridge, stream: Stream, first: Frame) -> anyhow::Result<()> {
    let (pool, inbox) = (bridge.pool.clone(), bridge.inbox.clone());
    duplex::run(bridge, Some(first), Endpoint { pool, path: stream.endpoint, inbox }, stream.reply).await
}

struct Endpoint {
    pool: Pool,
    path: PathAndQuery,
    inbox: Arc<dyn Inbox>,
}

impl duplex::Writer for Endpoint {
    async fn write(&mut self, frame: &Frame) -> anyhow::Result<Option<Frame>> {
        let response =
            self.pool.send(Method::POST, self.path.clone(), post_headers(frame), frame.to_message()).await?;
        let mut reply = Reply::new(response, self.inbox.max_message()).await?;
        heed(&reply, &*self.inbox);
        while reply.chunk().await?.is_some() {}
        if reply.status.is_success() { Ok(None) } else { reply.frame(Some(frame)).await }
    }
}

impl duplex::Reader for Reply {
    async fn read(&mut self) -> anyhow::Result<Option<Frame>> {
        self.frame(None).await
    }
}
