//! Opens a connection: TCP, through a proxy if there is one, and TLS.

use std::{
    fmt, io,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    HeaderMap, Uri,
    client::conn::http1::{self, SendRequest},
    header::PROXY_AUTHORIZATION,
    http::uri::{Authority, PathAndQuery},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        self, ClientConfig, RootCertStore,
        pki_types::{CertificateDer, ServerName, pem::PemObject},
    },
};

use super::route::{Route, Unreachable};
use crate::http::bare_host;

/// Reading has no timeout: an open stream may be silent for hours.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Sender = SendRequest<Full<Bytes>>;

pub(super) struct Connector {
    scheme: String,
    pub(super) authority: Authority,
    pub(super) extra_roots: Vec<CertificateDer<'static>>,
    /// `http://HOST:PORT` or `https://HOST:PORT`, for a WebSocket too.
    origin: Uri,
    route: Route,
    /// Made at the first connection, since reading the system's roots takes milliseconds.
    tls: OnceLock<TlsConnector>,
}

impl Connector {
    pub(super) fn new(scheme: &str, authority: Authority, ca_cert: Option<&Path>) -> anyhow::Result<Self> {
        let read = |path: &Path| {
            let certificates =
                CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let certificates = certificates.with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(
                !certificates.is_empty(),
                "{} holds no certificate; --ca-cert takes a PEM file",
                path.display()
            );
            Ok(certificates)
        };
        ensure!(!authority.host().is_empty(), "the URL has no host");
        ensure!(
            authority.port().is_some() || authority.as_str() == authority.host(),
            "the URL's port is not valid"
        );
        let extra_roots = ca_cert.map(read).transpose()?.unwrap_or_default();
        let origin = origin(scheme, &authority).context("the URL's host is not valid")?;
        let route = Route::to(&origin, scheme.starts_with("ws"));
        Ok(Self { scheme: scheme.to_owned(), authority, extra_roots, origin, route, tls: OnceLock::new() })
    }

    fn is_secure(&self) -> bool {
        self.origin.scheme_str() == Some("https")
    }

    /// Its origin in the one spelling that a browser would give it.
    pub(super) fn address(&self) -> String {
        let origin = self.origin.to_string();
        let origin = origin.trim_end_matches('/');
        origin.strip_suffix(if self.is_secure() { ":443" } else { ":80" }).unwrap_or(origin).to_owned()
    }

    /// A server behind a TLS terminator takes itself for `http://`, so only the host and the port count.
    pub(super) fn is_at(&self, other: &Authority) -> bool {
        origin(&self.scheme, other).is_some_and(|other| other == self.origin)
    }

    /// Whether a `Location` leads from plain HTTP to the same host with TLS.
    pub(super) fn is_upgraded_by(&self, location: &str) -> bool {
        let is_same_host_with_tls = |uri: Uri| {
            uri.scheme_str() == Some("https")
                && uri.port().is_none()
                && uri.authority().is_some_and(|it| self.is_at(it))
        };
        !self.is_secure() && location.parse().is_ok_and(is_same_host_with_tls)
    }

    /// What the request line names. A forwarding proxy needs the whole URL there, and its credentials in `headers`.
    pub(super) fn target(&self, path: PathAndQuery, headers: &mut HeaderMap) -> anyhow::Result<Uri> {
        let Some(proxy) = self.route.forwarder() else { return Ok(path.into()) };
        headers.extend(proxy.basic_auth().map(|credentials| (PROXY_AUTHORIZATION, credentials.clone())));
        Ok(format!("{self}{path}").parse()?)
    }

    pub(super) async fn connect(&self) -> anyhow::Result<Sender> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.open()).await;
        let connected = connecting.unwrap_or_else(|_| {
            let why = format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs());
            Err(Unreachable(io::Error::new(io::ErrorKind::TimedOut, why)).into())
        });
        connected.with_context(|| format!("cannot connect to {self}"))
    }

    async fn open(&self) -> anyhow::Result<Sender> {
        let stream = self.route.open(self.origin.clone()).await?;
        if self.is_secure() { self.secure(stream).await } else { speak_http(stream).await }
    }

    async fn secure(&self, stream: TcpStream) -> anyhow::Result<Sender> {
        let tls = self.tls.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots.add_parsable_certificates(self.extra_roots.iter().cloned());
            // By name, because a program that embeds us may have linked a second provider.
            #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
            let builder =
                ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
            let builder =
                builder.with_safe_default_protocol_versions().expect("ring supports the default versions");
            Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()
        });
        let name = ServerName::try_from(bare_host(self.authority.host()).to_owned())?;
        let stream = tls.connect(name, stream).await.map_err(|error| {
            match error.get_ref().and_then(|it| it.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                    anyhow!(
                        "its certificate is from an unknown issuer; trust that issuer with --ca-cert FILE"
                    )
                }
                Some(rustls::Error::InvalidMessage(_)) => {
                    anyhow!("it does not speak TLS; try http:// or ws://")
                }
                _ => error.into(),
            }
        })?;
        speak_http(stream).await
    }
}

impl fmt::Display for Connector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.authority)
    }
}

fn origin(scheme: &str, authority: &Authority) -> Option<Uri> {
    let (scheme, usual_port) = if matches!(scheme, "https" | "wss") { ("https", 443) } else { ("http", 80) };
    let (host, port) = (authority.host().to_ascii_lowercase(), authority.port_u16().unwrap_or(usual_port));
    format!("{scheme}://{host}:{port}").parse().ok()
}

async fn speak_http(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> anyhow::Result<Sender> {
    let mut builder = http1::Builder::new();
    // The official clients take a header that is folded or has a space before its colon, and any number of headers.
    builder.allow_obsolete_multiline_headers_in_responses(true).max_headers(500);
    builder.allow_spaces_after_header_name_in_responses(true);
    let (sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}
