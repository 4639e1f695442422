//! The connections that one client has to a remote server, and what goes with each request on them.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::Incoming,
    header::{AUTHORIZATION, HOST, HeaderValue, LOCATION, SET_COOKIE, USER_AGENT},
    http::uri::PathAndQuery,
};

use super::{Remote, connect::Sender, cookies::Cookies};
use crate::{http::text_of, lock, login::Advice};

/// Middleboxes drop idle connections in silence. The official clients never notice, as they keep one no longer.
const MOST_IDLE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) remote: Remote,
    /// Each with the time of its last response.
    connections: Arc<Mutex<Vec<(Sender, Instant)>>>,
    /// A reverse proxy has none, since its client keeps its own.
    cookies: Option<Arc<Mutex<Cookies>>>,
    /// For the same host with TLS, once the server has redirected there.
    secure: Arc<OnceLock<Self>>,
}

impl Pool {
    pub(crate) fn new(remote: &Remote) -> Self {
        Self { remote: remote.clone(), connections: Arc::default(), cookies: None, secure: Arc::default() }
    }

    pub(super) fn with_cookies(self) -> Self {
        Self { cookies: Some(Arc::default()), ..self }
    }

    /// Connects ahead of the first request, so that a server which is not there shows at once.
    pub(crate) async fn warm_up(&self) -> anyhow::Result<()> {
        let mut connection = self.remote.0.connector.connect().await?;
        if connection.ready().await.is_ok() {
            lock(&self.connections).push((connection, Instant::now()));
        }
        Ok(())
    }

    /// Sends a request of MCP, with the stored login unless it has credentials of its own. If the user can do
    /// something about a refusal, the response has [`Advice`] among its extensions, beside the tokens in use.
    pub(crate) async fn send(
        &self,
        method: Method,
        path: PathAndQuery,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<Response<Incoming>> {
        let (remote, login) = (&self.remote, &self.remote.0.login);
        if headers.contains_key(AUTHORIZATION) || remote.0.headers.contains_key(AUTHORIZATION) {
            return self.follow(method, path, &headers, body).await;
        }
        let (mut token, mut may_renew) = (login.authorization(remote).await, true);
        let (mut response, advice) = loop {
            if let Some(token) = &token {
                login.used.add(token);
                headers.insert(AUTHORIZATION, token.clone());
            }
            let response = self.follow(method.clone(), path.clone(), &headers, body.clone()).await?;
            if response.status() != StatusCode::UNAUTHORIZED || !may_renew {
                let advice = token
                    .as_ref()
                    .and_then(|_| Advice::on_response(remote, response.status(), response.headers()));
                break (response, advice);
            }
            match Box::pin(login.replace(remote, token.clone())).await {
                Ok(fresh) => (token, may_renew) = (Some(fresh), false),
                Err(advice) => break (response, Some(advice)),
            }
        };
        if token.is_some() {
            response.extensions_mut().insert(login.used.clone());
        }
        if let Some(advice) = advice {
            response.extensions_mut().insert(advice);
        }
        Ok(response)
    }

    /// Sends a request, and again to wherever on this server a redirect points that keeps its method.
    pub(super) async fn follow(
        &self,
        method: Method,
        mut path: PathAndQuery,
        headers: &HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<Response<Incoming>> {
        const MOST_REDIRECTS: usize = 20;
        let mut pool = self;
        // A reverse proxy's client does not see the redirects, so their cookies go on with the last response.
        let (mut set_on_the_way, mut cookies) = (Vec::new(), Cookies::default());
        for _ in 0..=MOST_REDIRECTS {
            let mut headers = headers.clone();
            cookies.add_to(&mut headers);
            let mut response = pool.send_once(method.clone(), path.clone(), headers, body.clone()).await?;
            let Some(next) = pool.next_hop(&method, &path, &response)? else {
                for cookie in set_on_the_way {
                    response.headers_mut().append(SET_COOKIE, cookie);
                }
                return Ok(response);
            };
            cookies.learn(response.headers());
            set_on_the_way.extend(response.headers().get_all(SET_COOKIE).iter().cloned());
            (pool, path) = next;
        }
        bail!("{} redirects in a circle", self.remote)
    }

    /// Where a response redirects to, if the official clients would follow it.
    fn next_hop(
        &self,
        method: &Method,
        path: &PathAndQuery,
        response: &Response<Incoming>,
    ) -> anyhow::Result<Option<(&Self, PathAndQuery)>> {
        let status = response.status().as_u16();
        let keeps_method =
            matches!(status, 307 | 308) || (method == Method::GET && matches!(status, 301..=303));
        let Some(location) = text_of(response.headers(), LOCATION).filter(|_| keeps_method) else {
            return Ok(None);
        };
        let mut pool = self;
        if self.remote.0.connector.is_upgraded_by(location) {
            let secure = Self { cookies: self.cookies.clone(), ..Self::new(&self.remote.with_tls()?) };
            pool = self.secure.get_or_init(|| secure);
        }
        Ok(pool.remote.own_path(path, location).map(|path| (pool, path)))
    }

    /// Sends a request with no stored login.
    pub(crate) async fn send_once(
        &self,
        method: Method,
        path: PathAndQuery,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> anyhow::Result<Response<Incoming>> {
        const NAME: HeaderValue = HeaderValue::from_static(concat!("mcpreel/", env!("CARGO_PKG_VERSION")));
        let remote = &self.remote.0;
        headers.insert(HOST, remote.connector.authority.as_str().try_into()?);
        headers.extend(remote.headers.clone());
        headers.entry(USER_AGENT).or_insert(NAME);
        if let Some(cookies) = &self.cookies {
            lock(cookies).add_to(&mut headers);
        }
        let target = remote.connector.target(path, &mut headers)?;
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, target, headers);
        let response = self.transmit(request).await?;
        if let Some(cookies) = &self.cookies {
            lock(cookies).learn(response.headers());
        }
        Ok(response)
    }

    async fn transmit(&self, mut request: Request<Full<Bytes>>) -> anyhow::Result<Response<Incoming>> {
        loop {
            let idle = self.take_idle();
            let is_reused = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                // A TLS handshake has much state, which every request would otherwise carry about.
                None => Box::pin(self.remote.0.connector.connect()).await?,
            };
            let mut error = match connection.try_send_request(request).await {
                Ok(response) => {
                    lock(&self.connections).push((connection, Instant::now()));
                    return Ok(response);
                }
                Err(error) => error,
            };
            // Whatever ended this connection has most likely ended the others.
            lock(&self.connections).clear();
            // Only a request that never left is sent again: the server may have acted on any other.
            match error.take_message() {
                Some(unsent) if is_reused => request = unsent,
                _ => {
                    return Err(error.into_error())
                        .with_context(|| format!("no answer from {}", self.remote));
                }
            }
        }
    }

    fn take_idle(&self) -> Option<Sender> {
        let mut connections = lock(&self.connections);
        connections.retain(|(connection, used)| !connection.is_closed() && used.elapsed() < MOST_IDLE);
        let idle = connections.iter().position(|(connection, _)| connection.is_ready())?;
        Some(connections.swap_remove(idle).0)
    }
}
