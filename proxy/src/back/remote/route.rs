//! The way to a server's port: straight there, or through the proxy that the environment names, as curl goes.

use std::io;

use anyhow::{Context, bail};
use hyper::Uri;
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV4, SocksV5, Tunnel},
    },
    proxy::matcher::{Intercept, Matcher},
};
use tokio::net::TcpStream;
use tower_service::Service;

use crate::http::is_local;

/// No connection came about, as opposed to one that failed afterwards.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unreachable(pub(super) io::Error);

pub(super) enum Route {
    Direct,
    /// A proxy that takes plain HTTP requests itself.
    Forward(Intercept),
    Tunnel(Intercept),
}

impl Route {
    /// `target` is `http://HOST:PORT` or `https://HOST:PORT`.
    pub(super) fn to(target: &Uri, is_websocket: bool) -> Self {
        let is_plain = target.scheme_str() == Some("http");
        match Matcher::from_env().intercept(target) {
            None => Self::Direct,
            // A proxy's loopback is not ours, and few who set one list ours in NO_PROXY.
            Some(_) if is_local(target) => Self::Direct,
            Some(proxy) if is_plain && !is_websocket && proxy.uri().scheme_str() == Some("http") => {
                Self::Forward(proxy)
            }
            Some(proxy) => Self::Tunnel(proxy),
        }
    }

    /// The proxy that takes our requests itself, if any.
    pub(super) fn forwarder(&self) -> Option<&Intercept> {
        if let Self::Forward(proxy) = self { Some(proxy) } else { None }
    }

    pub(super) async fn open(&self, target: Uri) -> anyhow::Result<TcpStream> {
        let (proxy, opened) = match self {
            Self::Direct => return dial(target).await,
            Self::Forward(proxy) => (proxy, dial(proxy.uri().clone()).await),
            Self::Tunnel(proxy) => (proxy, tunnel(proxy, target).await),
        };
        opened.with_context(|| format!("through the proxy {}", proxy.uri()))
    }
}

/// It tries IPv4 too if an IPv6 address does not answer at once.
fn connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

async fn dial(target: Uri) -> anyhow::Result<TcpStream> {
    let connected = connector().call(target).await.map_err(|error| {
        let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<io::Error>());
        let same = |cause: &io::Error| io::Error::new(cause.kind(), cause.to_string());
        Unreachable(cause.map_or_else(|| io::Error::other(error.to_string()), same))
    });
    Ok(connected?.into_inner())
}

async fn tunnel(proxy: &Intercept, target: Uri) -> anyhow::Result<TcpStream> {
    const SOCKS_PORT: u16 = 1080;
    let (host, port) = (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16());
    let socks: Uri = format!("socks://{host}:{}", port.unwrap_or(SOCKS_PORT)).parse()?;
    let stream = match proxy.uri().scheme_str().unwrap_or_default() {
        "http" => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), connector());
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.call(target).await?
        }
        scheme @ ("socks5" | "socks5h") => {
            let mut tunnel = SocksV5::new(socks, connector()).local_dns(scheme == "socks5");
            if let Some((user, password)) = proxy.raw_auth() {
                tunnel = tunnel.with_auth(user.into(), password.into());
            }
            tunnel.call(target).await?
        }
        scheme @ ("socks4" | "socks4a") => {
            SocksV4::new(socks, connector()).local_dns(scheme == "socks4").call(target).await?
        }
        _ => bail!(
            "a proxy cannot be reached over TLS; give HTTPS_PROXY, HTTP_PROXY or ALL_PROXY an http:// or socks5:// URL"
        ),
    };
    Ok(stream.into_inner())
}
