//! A server at a URL: Streamable HTTP, legacy HTTP+SSE or WebSocket.

mod bridge;
mod connect;
mod cookies;
mod duplex;
mod legacy;
mod owed;
mod pool;
mod reply;
mod route;
mod socket;
mod streamable;

use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{anyhow, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use bridge::Bridge;
use connect::Connector;
use futures_util::future::BoxFuture;
use hyper::{
    HeaderMap, Method, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue},
    http::uri::PathAndQuery,
};
use mcpreel_cassettes::{End, Frame, Header};
pub(crate) use owed::Owed;
use percent_encoding::percent_decode_str;
pub(crate) use pool::Pool;
pub(crate) use reply::{Reply, relay};
use route::Unreachable;

use crate::{
    Link, Transport,
    http::{self, read_whole},
    login::LoginCache,
};

#[derive(Clone)]
pub struct Remote(Arc<Inner>);

struct Inner {
    /// As it was given, secrets and all.
    url: String,
    connector: Connector,
    path: PathAndQuery,
    /// These override a client's own.
    headers: HeaderMap,
    is_websocket: bool,
    /// Found out at the first request.
    is_legacy: OnceLock<bool>,
    login: LoginCache,
    close_frames: socket::CloseFrames,
}

impl Remote {
    pub fn new(url: &str, headers: &[(String, String)], ca_cert: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Self::parse(url, headers, ca_cert)?)))
    }

    fn parse(url: &str, headers: &[(String, String)], ca_cert: Option<&Path>) -> anyhow::Result<Inner> {
        // No error here repeats the URL or a header's value, which may be secret.
        let example = "it looks like https://example.com/mcp or ws://localhost:8080/mcp";
        let uri: Uri = url.parse().map_err(|error| anyhow!("the URL is not valid ({error}); {example}"))?;
        let (Some(scheme @ ("http" | "https" | "ws" | "wss")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            bail!("the URL must start with http://, https://, ws:// or wss://; {example}");
        };
        let (user, host) = authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            let name = HeaderName::try_from(name)
                .map_err(|_| anyhow!("a header's name is not valid; write 'Name: value'"))?;
            let value = HeaderValue::try_from(value)
                .map_err(|_| anyhow!("the header {name} holds a line break or a control character"))?;
            map.append(name, value);
        }
        if !user.is_empty() && !map.contains_key(AUTHORIZATION) {
            let mut credentials: Vec<_> = percent_decode_str(user).collect();
            credentials.extend((!user.contains(':')).then_some(b':'));
            map.insert(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(credentials)).try_into()?);
        }
        Ok(Inner {
            url: url.to_owned(),
            connector: Connector::new(scheme, host.parse()?, ca_cert)?,
            path: format!(
                "{}{}",
                uri.path(),
                uri.query().map(|query| format!("?{query}")).unwrap_or_default()
            )
            .parse()?,
            headers: map,
            is_websocket: scheme.starts_with("ws"),
            is_legacy: OnceLock::new(),
            login: LoginCache::default(),
            close_frames: <_>::default(),
        })
    }

    /// Another server, such as this one's issuer, that is trusted by the same certificates.
    pub(crate) fn elsewhere(&self, url: &str, headers: HeaderMap) -> anyhow::Result<Self> {
        let mut other = Self::parse(url, &[], None)?;
        other.connector.extra_roots.clone_from(&self.0.connector.extra_roots);
        other.headers.extend(headers);
        Ok(Self(Arc::new(other)))
    }

    fn with_tls(&self) -> anyhow::Result<Self> {
        let url = format!("https://{}{}", self.0.connector.authority.host(), self.0.path);
        self.elsewhere(&url, self.0.headers.clone())
    }

    /// What a login is kept under: the URL without its user and its query, and with `http` for `ws`.
    pub fn address(&self) -> String {
        self.0.connector.address() + self.0.path.path()
    }

    /// Asks for something harmless with no stored login. If the server answers 401, returns its challenge,
    /// which may be empty.
    pub async fn challenge(&self) -> anyhow::Result<Option<String>> {
        const PATIENCE: Duration = Duration::from_secs(30);
        // Unlike `initialize` it opens no session, and servers that let a handshake through guard it.
        let probe = Frame::new(r#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#);
        let (pool, headers) = (Pool::new(self), bridge::post_headers(&probe));
        let asking = async {
            let response = pool.follow(Method::POST, self.path(), &headers, probe.to_message()).await?;
            match response.status().as_u16() {
                // A legacy server takes only GET here.
                404 | 405 => pool.follow(Method::GET, self.path(), &headers, <_>::default()).await,
                _ => Ok(response),
            }
        };
        let response =
            tokio::time::timeout(PATIENCE, asking).await.map_err(|_| anyhow!("{self} does not answer"))??;
        Ok((response.status() == 401).then(|| http::challenges(response.headers())))
    }

    /// Sends one request that is no part of MCP, and returns the answer. A body that is long or breaks off is left out.
    pub async fn post(
        &self,
        content_type: &'static str,
        body: Vec<u8>,
    ) -> anyhow::Result<hyper::Response<Vec<u8>>> {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        let response = Pool::new(self).follow(Method::POST, self.path(), &headers, body.into()).await?;
        let (head, body) = response.into_parts();
        Ok(hyper::Response::from_parts(head, read_whole(body, 64 * 1024).await.unwrap_or_default().to_vec()))
    }

    /// For a server that is known to speak the legacy HTTP+SSE transport.
    pub fn assume_legacy(&self) {
        _ = self.0.is_legacy.set(true);
    }

    /// Whether a connection to it can be opened. Nothing is sent.
    pub async fn is_reachable(&self) -> bool {
        // What is wrong with a certificate, the first request should tell.
        !self.0.connector.connect().await.is_err_and(|error| error.is::<Unreachable>())
    }

    /// Whether its port refuses connections, as that of a server which has yet to start does.
    pub async fn refuses_connections(&self) -> bool {
        let is_refusal =
            |Unreachable(cause): &Unreachable| cause.kind() == std::io::ErrorKind::ConnectionRefused;
        self.0.connector.connect().await.is_err_and(|error| error.downcast_ref().is_some_and(is_refusal))
    }

    pub(crate) fn path(&self) -> PathAndQuery {
        self.0.path.clone()
    }

    /// Whether requests can be passed on as they are, as far as is known.
    pub(crate) fn is_streamable(&self) -> bool {
        !self.0.is_websocket && self.0.is_legacy.get() != Some(&true)
    }

    /// The path of a `Location` that stays on this server.
    pub(crate) fn own_path(&self, base: &PathAndQuery, location: &str) -> Option<PathAndQuery> {
        let is_own = |uri: Uri| uri.authority().is_some_and(|authority| self.0.connector.is_at(authority));
        absolute(location).is_none_or(|url| url.parse().is_ok_and(is_own)).then(|| resolve(base, location))?
    }
}

/// A reference as a whole URL, if it names a host.
fn absolute(reference: &str) -> Option<String> {
    let (scheme, rest) = reference.split_once("//")?;
    let is_scheme = scheme.strip_suffix(':').is_some_and(|name| name.chars().all(char::is_alphanumeric));
    (is_scheme || scheme.is_empty()).then(|| format!("http://{rest}"))
}

/// The path and query that a reference leads to from `base`, on whichever host.
fn resolve(base: &PathAndQuery, reference: &str) -> Option<PathAndQuery> {
    if let Some(url) = absolute(reference) {
        return url.parse::<Uri>().ok()?.into_parts().path_and_query;
    }
    let (mut folder, mut rest) =
        (&base.path()[..base.path().rfind('/')?], reference.trim_start_matches("./"));
    while let Some(below) = rest.strip_prefix("../") {
        (folder, rest) = (&folder[..folder.rfind('/').unwrap_or(0)], below);
    }
    match reference.chars().next()? {
        '/' => reference.parse().ok(),
        '?' => format!("{}{reference}", base.path()).parse().ok(),
        _ => format!("{folder}/{rest}").parse().ok(),
    }
}

impl Transport for Remote {
    fn header(&self) -> Header {
        let transport = if self.0.is_websocket { "websocket" } else { "http" };
        Header { transport: transport.into(), url: Some(self.0.url.clone()), ..Header::default() }
    }

    fn settings(&self) -> Vec<(String, String)> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into();
        let headers = self.0.headers.iter().map(|(name, value)| (name.to_string(), text(value)));
        headers.chain([("url".into(), self.0.url.clone())]).collect()
    }

    fn serve(self: Arc<Self>, Link { inbox, frames, mut stop }: Link) -> BoxFuture<'static, End> {
        Box::pin(async move {
            let mut bridge = Bridge { pool: Pool::new(&self).with_cookies(), inbox, frames };
            let outcome = match self.0.is_websocket {
                true => socket::run(&mut bridge, stop.changed()).await,
                false => streamable::run(&mut bridge, stop.changed()).await,
            };
            self.0.login.finish_renewal().await;
            let Err(error) = outcome else { return End::default() };
            // A client that shows no stderr should still learn why its first request failed.
            if let Ok(Some(request)) =
                tokio::time::timeout(Duration::from_millis(200), bridge.frames.recv()).await
            {
                bridge::fail(&*bridge.inbox, &request, &error).await;
            }
            End { error: Some(format!("{error:#}")), ..End::default() }
        })
    }
}

/// Without the user and the query, which may be secret.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0.connector, self.0.path.path())
    }
}
