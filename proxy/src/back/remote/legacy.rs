//! The HTTP+SSE transport of 2024-11-05: one stream from the server, and a POST for each message to it.

use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use hyper::{
    HeaderMap, Method, Uri,
    header::{ACCEPT, HeaderValue},
    http::uri::PathAndQuery,
};
use mcpreel_cassettes::Frame;

use super::{
    Pool, Reply,
    bridge::{Bridge, post_headers},
    duplex,
};
use crate::http::{EVENT_STREAM, is_event_stream};

pub(crate) struct Stream {
    reply: Reply,
    endpoint: PathAndQuery,
}

impl Pool {
    /// Judges the reply to a POST while the server's transport is unknown. If a stream proves it to be
    /// the legacy one, returns that stream.
    pub(crate) async fn detect_legacy(&self, reply: &Reply, request: &Frame, limit: usize) -> Option<Stream> {
        let verdict = &self.remote.0.is_legacy;
        let is_rpc_error = reply.error_code().is_some();
        if reply.status.is_success() {
            _ = verdict.set(false);
        }
        if verdict.get() == Some(&false)
            || is_rpc_error && reply.status == 400
            || !matches!(reply.status.as_u16(), 400 | 404 | 405)
        {
            return None;
        }
        let stream = Box::pin(open(self, request, limit)).await.ok()?.ok()?;
        _ = verdict.set(true);
        Some(stream)
    }
}

/// The stream, or the server's refusal of it.
pub(super) async fn open(
    pool: &Pool,
    request: &Frame,
    limit: usize,
) -> anyhow::Result<Result<Stream, Reply>> {
    // A legacy server names its endpoint at once; any other may keep a stream open in silence.
    const PATIENCE: Duration = Duration::from_secs(3);
    let opening = async {
        let mut headers: HeaderMap = post_headers(request);
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        let mut reply = Reply::new(
            pool.send(Method::GET, pool.remote.path(), || headers.clone(), Bytes::new()).await?,
            limit,
        )
        .await?;
        if !reply.status.is_success() {
            return Ok(Some(Err(reply)));
        }
        while is_event_stream(&reply.headers)
            && let Some(event) = reply.event().await?
        {
            if event.name == "endpoint" {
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

/// Whatever host the endpoint names, messages and their credentials go to the one that we dialled.
fn resolve(base: &PathAndQuery, endpoint: &str) -> Option<PathAndQuery> {
    let folder = &base.path()[..=base.path().rfind('/')?];
    match endpoint.chars().next()? {
        '/' => endpoint.parse().ok(),
        '?' => format!("{}{endpoint}", base.path()).parse().ok(),
        _ if endpoint.starts_with("http://") || endpoint.starts_with("https://") => {
            endpoint.parse::<Uri>().ok()?.into_parts().path_and_query
        }
        _ => format!("{folder}{}", endpoint.trim_start_matches("./")).parse().ok(),
    }
}

pub(super) async fn run(bridge: &mut Bridge, stream: Stream, first: Frame) -> anyhow::Result<()> {
    let (pool, limit) = (bridge.pool.clone(), bridge.inbox.max_message());
    duplex::run(bridge, Some(first), Endpoint { pool, path: stream.endpoint, limit }, stream.reply).await
}

struct Endpoint {
    pool: Pool,
    path: PathAndQuery,
    limit: usize,
}

impl duplex::Writer for Endpoint {
    async fn write(&mut self, frame: &Frame) -> anyhow::Result<Option<Frame>> {
        let response = self
            .pool
            .send(Method::POST, self.path.clone(), || post_headers(frame), frame.to_message())
            .await?;
        let mut reply = Reply::new(response, self.limit).await?;
        while reply.chunk().await?.is_some() {}
        if reply.status.is_success() { Ok(None) } else { reply.frame(Some(frame)).await }
    }
}

impl duplex::Reader for Reply {
    async fn read(&mut self) -> anyhow::Result<Option<Frame>> {
        self.frame(None).await
    }
}
