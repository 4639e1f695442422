//! The connections that one client has to a remote server.

use std::sync::{Arc, Mutex};

use anyhow::Context;
use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::Incoming,
    header::{HOST, LOCATION},
    http::uri::PathAndQuery,
};

use super::{Remote, connect::Sender};
use crate::{http::text_of, lock};

#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) remote: Remote,
    connections: Arc<Mutex<Vec<Sender>>>,
}

impl Pool {
    pub(crate) fn new(remote: &Remote) -> Self {
        Self { remote: remote.clone(), connections: Arc::default() }
    }

    /// Connects ahead of the first request, so that a server which is not there shows at once.
    pub(crate) async fn warm_up(&self) -> anyhow::Result<()> {
        let mut connection = self.remote.0.connector.connect().await?;
        if connection.ready().await.is_ok() {
            lock(&self.connections).push(connection);
        }
        Ok(())
    }

    /// Sends a request, and again to wherever on this server a 307 or 308 points: `/mcp` to `/mcp/`.
    pub(crate) async fn send(
        &self,
        method: Method,
        mut path: PathAndQuery,
        headers: impl Fn() -> HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<Response<Incoming>> {
        const MOST_REDIRECTS: usize = 4;
        for _ in 0..MOST_REDIRECTS {
            let response = self.send_once(method.clone(), path, headers(), body.clone()).await?;
            let is_moved =
                matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            match text_of(response.headers(), LOCATION).and_then(|location| self.remote.own_path(location)) {
                Some(moved) if is_moved => path = moved,
                _ => return Ok(response),
            }
        }
        anyhow::bail!("{} redirects in a circle", self.remote)
    }

    pub(crate) async fn send_once(
        &self,
        method: Method,
        path: PathAndQuery,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<Response<Incoming>> {
        let remote = &self.remote.0;
        headers.insert(HOST, remote.connector.authority.as_str().try_into()?);
        headers.extend(remote.headers.clone());
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, path.into(), headers);
        loop {
            let idle = self.take_idle();
            let is_reused = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                // A TLS handshake has much state, which every request would otherwise carry about.
                None => Box::pin(remote.connector.connect()).await?,
            };
            let sent = connection.try_send_request(request).await;
            lock(&self.connections).push(connection);
            // Only a request that never left is sent again: the server may have acted on any other.
            request = match sent {
                Ok(response) => return Ok(response),
                Err(mut error) => match error.take_message() {
                    Some(unsent) if is_reused => unsent,
                    _ => {
                        return Err(error.into_error())
                            .with_context(|| format!("no answer from {}", self.remote));
                    }
                },
            };
        }
    }

    fn take_idle(&self) -> Option<Sender> {
        let mut connections = lock(&self.connections);
        connections.retain(|connection| !connection.is_closed());
        let idle = connections.iter().position(Sender::is_ready)?;
        Some(connections.swap_remove(idle))
    }
}
