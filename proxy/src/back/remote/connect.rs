//! Opens a connection: TCP, a tunnel if `HTTPS_PROXY` says so, and TLS.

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
    Uri,
    client::conn::http1::{self, SendRequest},
    http::uri::Authority,
};
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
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
use tower_service::Service;

/// The only timeout there is: an open stream may rightly be silent for hours.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Sender = SendRequest<Full<Bytes>>;

/// No connection came about, as opposed to one that failed afterwards.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unreachable(pub(super) io::Error);

pub(super) struct Connector {
    scheme: String,
    pub(super) authority: Authority,
    extra_roots: Vec<CertificateDer<'static>>,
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
        Ok(Self { scheme: scheme.to_owned(), authority, extra_roots, tls: OnceLock::new() })
    }

    fn is_secure(&self) -> bool {
        matches!(&*self.scheme, "https" | "wss")
    }

    fn port_of(&self, authority: &Authority) -> u16 {
        authority.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 })
    }

    pub(super) fn is_at(&self, other: &Authority) -> bool {
        other.host().eq_ignore_ascii_case(self.authority.host())
            && self.port_of(other) == self.port_of(&self.authority)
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
        let (host, port) = (self.authority.host(), self.port_of(&self.authority));
        if !self.is_secure() {
            return speak_http(dial(host, port).await?).await;
        }
        let target: Uri = format!("https://{host}:{port}").parse()?;
        match Matcher::from_env().intercept(&target) {
            None => self.secure(dial(host, port).await?).await,
            Some(proxy) => {
                let tunnel = tunnel(&proxy, target)
                    .await
                    .with_context(|| format!("through the proxy {}", proxy.uri()))?;
                self.secure(tunnel).await
            }
        }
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
        let name = ServerName::try_from(bare(self.authority.host()).to_owned())?;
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

/// Without the brackets that a URL puts around an IPv6 address.
fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

async fn dial(host: &str, port: u16) -> anyhow::Result<TcpStream> {
    let stream = TcpStream::connect((bare(host), port)).await.map_err(Unreachable)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn speak_http(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> anyhow::Result<Sender> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

async fn tunnel(proxy: &Intercept, target: Uri) -> anyhow::Result<TcpStream> {
    ensure!(proxy.uri().scheme_str() == Some("http"), "HTTPS_PROXY must be an http:// URL");
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(tunnel.call(target).await?.into_inner())
}
