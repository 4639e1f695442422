//! One port for Streamable HTTP and WebSocket at `/mcp`, and legacy HTTP+SSE at `/sse`.

mod address;
mod clients;
mod context;
mod control;
mod guard;
mod legacy;
mod mirror;
mod refusal;
mod routes;
mod socket;
mod streamable;
mod streams;
mod tokens;

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

pub use address::Address;
use anyhow::{Context, anyhow};
use clients::Clients;
use context::Site;
pub use guard::{Access, Guard};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
pub use tokens::Token;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

use crate::{Backend, Pipeline, Upstream, back::remote::Pool, platform, tell};

/// How long a silent connection may hold one of our descriptors.
const BEFORE_FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Longer than clients keep an idle connection, so that it is they who close it.
const BETWEEN_REQUESTS: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Listen {
    pub address: Address,
    pub access: Access,
    /// A session with no request under way and no stream open ends after this long.
    pub idle_timeout: Duration,
    pub max_sessions: usize,
}

impl Default for Listen {
    fn default() -> Self {
        Self {
            address: Address::default(),
            access: Access::default(),
            idle_timeout: Duration::from_secs(30 * 60),
            max_sessions: 1000,
        }
    }
}

pub struct Listener {
    /// `Err` if a fault wants connections to be refused.
    port: Result<TcpListener, Option<TcpSocket>>,
    address: SocketAddr,
    site: Arc<Site>,
}

impl Listener {
    /// Once this returns, clients can connect.
    pub async fn bind(listen: &Listen, pipeline: &Arc<Pipeline>) -> anyhow::Result<Self> {
        let guard = Guard::new(listen.address, &listen.access)?;
        let refuses = pipeline.state.faults().list.iter().any(|fault| fault.is_always_unavailable())
            && pipeline.state.is_unavailable()?;
        let open = || {
            let socket = if listen.address.0.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // On Windows this option would let two listeners share the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(listen.address.0)?;
            let address = socket.local_addr()?;
            io::Result::Ok((
                if refuses { Err(platform::keep_closed(socket)) } else { Ok(socket.listen(1024)?) },
                address,
            ))
        };
        let (port, address) = open()
            .map_err(|error| match error.kind() {
                io::ErrorKind::AddrInUse => {
                    anyhow!("the port is in use; choose another, or 0 for any that is free")
                }
                _ => error.into(),
            })
            .with_context(|| format!("cannot listen on {}", listen.address))?;
        platform::allow_many_files();
        if guard.has_control {
            pipeline.state.with(|ledger| ledger.keep_calls())?;
        }
        let has_stubs = pipeline.state.with(|ledger| !ledger.stubs().is_empty())?;
        let clients = Arc::new(Clients::new(pipeline, listen));
        Ok(Self {
            port,
            address,
            site: Arc::new(Site { pipeline: pipeline.clone(), guard, clients, has_stubs }),
        })
    }

    /// Where a client on this machine finds us.
    pub fn url(&self) -> String {
        match self.address.ip().is_unspecified() {
            true => format!("http://localhost:{}/mcp", self.address.port()),
            false => format!("http://{}/mcp", self.address),
        }
    }

    /// Serves until `stop`, or until a message cannot be stored. Every session has ended by the return.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { port, site, .. } = self;
        let mut tasks = JoinSet::new();
        if let Some(pool) = site.upstream() {
            // The server may yet come up, so this is a warning now and a 502 for each request.
            tasks.spawn(async move {
                pool.warm_up().await.unwrap_or_else(|error| tell(format_args!("{error:#}")))
            });
        }
        let accept = async {
            let Ok(port) = &port else { return std::future::pending().await };
            loop {
                while tasks.try_join_next().is_some() {}
                match port.accept().await {
                    Ok((stream, peer)) => _ = tasks.spawn(site.clone().serve(stream, peer.ip())),
                    // Most likely there are no descriptors left, until some client leaves.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
            _ = site.pipeline.state.failure.wait() => {}
        }
        drop(port);
        site.clients.close_all().await;
        site.pipeline.state.failure.get().map_or(Ok(()), |failure| Err(anyhow!("{failure}")))
    }
}

impl Site {
    /// Fresh connections to a live server at a URL, unless the player comes before it.
    fn upstream(&self) -> Option<Pool> {
        match &self.pipeline.backend {
            Backend::Live(Upstream::Remote(remote)) | Backend::Record(Upstream::Remote(remote), _) => {
                Some(Pool::new(remote))
            }
            _ => None,
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        _ = stream.set_nodelay(true);
        self.pipeline.state.was_dialled.store(true, Relaxed);
        // A client's connection has its own to the server, which is faster than sharing a pool.
        let upstream = self.upstream();
        let has_asked = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_asked.store(true, Relaxed);
            Box::pin(routes::handle(self.clone(), upstream.clone(), peer, request))
        });
        let mut connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(BETWEEN_REQUESTS)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let served = match tokio::time::timeout(BEFORE_FIRST_REQUEST, &mut connection).await {
            Ok(served) => served,
            Err(_) if has_asked.load(Relaxed) => (&mut connection).await,
            Err(_) => return,
        };
        if served.is_err_and(|error| error.is_user())
            && let Some(parts) = connection.into_parts()
        {
            _ = parts.io.inner().set_zero_linger();
        }
    }
}
