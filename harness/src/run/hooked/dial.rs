//! Decides where a request to a URL goes: to its server as without us, or to a listener of ours.

use std::{
    collections::{BTreeMap, HashSet},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock},
};

use mcpreel_cassettes::{Appender, End, Event, Frame, Reader, Recorder, Redactor, lock, mcp};
use mcpreel_proxy::Transport;
use mcpreel_proxy::platform::keep_closed;
use regex::Regex;
use serde::Deserialize;
use tokio::net::{TcpSocket, TcpStream};

use super::{Origin, Run, router::Router, scope::Scope, target::Target, tracks::lineage};
use crate::{
    config::Configured,
    platform::listening_ports,
    run::configured::in_transport_of,
    spec::{Remote, Spec},
};

/// A URL's host and port.
static AUTHORITY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\w+)://(?:[^/?#]*@)?(\[[^\]]*\]|[^:/?#]*)(?::([0-9]+))?").expect("the pattern is valid")
});
/// Where a listener of ours has told a client of HTTP+SSE to post, and which listener that is.
static MESSAGES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/sse/messages\?.*&mcpreel=([0-9]+)$").expect("the pattern is valid"));

/// A request that may be MCP.
#[derive(Deserialize)]
pub(super) struct Dial {
    url: String,
    /// An HTTP method, or `WS`.
    method: String,
    /// The body, if it may be JSON-RPC.
    message: Option<String>,
    /// An MCP library is sending it.
    is_sdk: bool,
    /// The client's environment, whose secrets it may send.
    own_env: BTreeMap<String, String>,
}

pub(super) struct Ports {
    listeners: Vec<Port>,
    /// Those of this machine's ports that the tests cannot have opened.
    open_before: HashSet<u16>,
    /// Bound and not listening, so it refuses every connection.
    closed: Option<(SocketAddr, Option<TcpSocket>)>,
}

struct Port {
    origin: Origin,
    url: String,
    is_legacy: bool,
    /// Ours, ending in `/mcp`.
    local: String,
}

impl Ports {
    pub(super) fn new() -> Self {
        Self { listeners: Vec::new(), open_before: listening_ports().into_iter().collect(), closed: None }
    }

    fn closed_url(&mut self, dial: &Dial) -> anyhow::Result<String> {
        let (address, _) = match &self.closed {
            Some(closed) => closed,
            None => {
                let socket = TcpSocket::new_v4()?;
                socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
                self.closed.insert((socket.local_addr()?, keep_closed(socket)))
            }
        };
        Ok(format!("{}://{address}/", if dial.method == "WS" { "ws" } else { "http" }))
    }

    fn url_of(&self, index: usize) -> String {
        let Port { url, is_legacy, local, .. } = &self.listeners[index];
        match is_legacy {
            true => local.replace("/mcp", &format!("/sse?mcpreel={index}")),
            false => {
                // Only its scheme counts: the client has not asked for HTTP+SSE, whatever the path.
                let scheme = url.split(':').next().unwrap_or_default().to_owned();
                in_transport_of(&Remote { url: scheme, ..Remote::default() }, local.clone())
            }
        }
    }
}

impl Run {
    /// The local address of a configured server, for a client that has no hook.
    pub(super) async fn listen_for(
        self: &Arc<Self>,
        configured: &Configured,
        remote: &Remote,
    ) -> anyhow::Result<String> {
        let (target, live) = self.remote(&remote.url, Some(configured), false);
        let local = self.listen(Origin::default(), target, live.map(|live| Arc::new(live) as _)).await?;
        let url = in_transport_of(remote, local.clone());
        lock(&self.addresses).insert(url.clone(), configured.name.clone());
        Ok(url)
    }

    pub(super) async fn dial(self: &Arc<Self>, origin: Origin, dial: Dial) -> anyhow::Result<Option<String>> {
        let message = dial.message.clone().map(Frame::new);
        let is_opening = message
            .as_ref()
            .is_some_and(|message| message.method() == "initialize" || message.is_stateless());
        if let Some(url) = self.known_url(&origin, &dial, is_opening).await {
            return Ok(Some(url));
        }
        let is_legacy = dial.method == "GET" && dial.is_sdk;
        let is_mcp = is_legacy || dial.method == "WS" || message.as_ref().is_some_and(mcp::is_first_message);
        if !is_mcp || !AUTHORITY.is_match(&dial.url) {
            return Ok(None);
        }
        let own_name = lock(&self.addresses).get(&dial.url).cloned();
        let is_it = |server: &&Configured| {
            Some(&server.name) == own_name.as_ref()
                || matches!(&server.spec, Spec::Remote(remote) if remote.url == dial.url)
        };
        let configured = self.suite.servers().iter().find(is_it);
        let (mut target, live) = self.remote(&dial.url, configured, is_legacy);
        target.settings.extend(dial.own_env.clone());
        let scope = self.current(&origin);
        let choice = self.choose(&scope, &target);
        if configured.is_none() {
            if let Some((address, port)) = loopback(&dial.url)
                && !self.ports.lock().await.open_before.contains(&port)
                && (!choice.replays() || TcpStream::connect((address, port)).await.is_ok())
            {
                tracing::debug!(
                    "{}: port {port} was closed when the run began, so it is the tests' own",
                    scope.title()
                );
                if choice.cassette.exists() {
                    let hint = format!(
                        "nothing listened on port {port} when the run began, so it was taken for the tests' own"
                    );
                    scope.state().hints.insert(hint);
                }
                return Ok(None);
            }
            let was_unreachable = choice.replays() && was_unreachable(&choice.cassette);
            if was_unreachable && !choice.may_go_live() {
                self.member(&scope, &target)?;
                return self.ports.lock().await.closed_url(&dial).map(Some);
            }
            if choice.may_go_live()
                && (was_unreachable || !choice.replays())
                && let Ok(live) = &live
                && !live.is_reachable().await
            {
                self.record_unreachable(&scope, &target)?;
                return Ok(None);
            }
        }
        tracing::debug!("{}: {} is a server", scope.title(), target.name);
        let local = self.listen(origin.clone(), target, live.map(|live| Arc::new(live) as _)).await?;
        let mut ports = self.ports.lock().await;
        ports.listeners.push(Port { origin: origin.clone(), url: dial.url.clone(), is_legacy, local });
        // Another request may have opened one meanwhile, and a session must stay with its listener.
        let first = ports
            .listeners
            .iter()
            .position(|port| port.origin == origin && port.url == dial.url && port.is_legacy == is_legacy);
        Ok(first.map(|index| ports.url_of(index)))
    }

    /// Where a request goes if its server has a listener already.
    async fn known_url(&self, origin: &Origin, dial: &Dial, is_opening: bool) -> Option<String> {
        let ports = self.ports.lock().await;
        let (index, url) = match MESSAGES.captures(&dial.url) {
            Some(found) => {
                let index = found[1].parse().ok()?;
                (index, ports.listeners.get::<usize>(index)?.local.replace("/mcp", &found[0]))
            }
            None => {
                let find = |origin: &Origin| {
                    let own = || {
                        ports
                            .listeners
                            .iter()
                            .enumerate()
                            .filter(|(_, port)| port.url == dial.url && port.origin == *origin)
                    };
                    own()
                        .find(|(_, port)| !port.is_legacy)
                        .or_else(|| own().find(|_| dial.method == "GET"))
                        .map(|(index, _)| index)
                };
                // A session may have been opened in the track around this one, or under another name.
                let mut others = lineage(&origin.track).flat_map(|track| {
                    ports.listeners.iter().rev().filter(move |port| port.origin.track == track)
                });
                let index = find(origin)
                    .or_else(|| others.find_map(|port| find(&port.origin)).filter(|_| !is_opening))?;
                (index, ports.url_of(index))
            }
        };
        if ports.listeners[index].origin != *origin
            && let Some(message) = &dial.message
        {
            lock(&self.tracks).claim(message.clone(), origin.clone());
        }
        Some(url)
    }

    fn remote(
        &self,
        url: &str,
        configured: Option<&Configured>,
        is_legacy: bool,
    ) -> (Target, anyhow::Result<mcpreel_proxy::Remote>) {
        let (url, headers) = match configured.map(|server| &server.spec) {
            Some(Spec::Remote(remote)) => (&*remote.url, &remote.headers[..]),
            _ => (url, &[][..]),
        };
        let host = if loopback(url).is_some() {
            "localhost"
        } else {
            AUTHORITY.captures(url).and_then(|found| found.get(2)).map_or("", |host| host.as_str())
        };
        let transport = if url.starts_with("ws") { "websocket" } else { "http" };
        let header = mcpreel_cassettes::Header {
            transport: transport.into(),
            url: Some(url.into()),
            ..Default::default()
        };
        let target = configured
            .into_iter()
            .fold(Target::of_url(header, host, vec![("url".into(), url.into())]), Target::named_by);
        let live = || {
            configured.map(Configured::live).transpose()?;
            let live = mcpreel_proxy::Remote::new(
                url,
                headers,
                self.suite.settings(Some(&target.name)).ca_cert.as_deref(),
            )?;
            if is_legacy {
                live.assume_legacy();
            }
            Ok(live)
        };
        let live = live();
        (target, live)
    }

    async fn listen(
        self: &Arc<Self>,
        origin: Origin,
        target: Target,
        live: anyhow::Result<Arc<dyn Transport>>,
    ) -> anyhow::Result<String> {
        let (server, pipeline) = Router::pipeline(self, origin, target, live, None)?;
        self.service.listen(&server, &pipeline).await
    }

    /// A test may be about a server that cannot be reached. Its cassette lets that be so offline too.
    fn record_unreachable(&self, scope: &Scope, target: &Target) -> anyhow::Result<()> {
        let member = self.member(scope, target)?;
        scope.state().hints.insert(format!("{} could not be reached", target.name));
        let Some(recording) =
            member.server.recording.as_ref().filter(|it| !it.path().exists() && !it.cassette.exists())
        else {
            return Ok(());
        };
        let mut recorder = Recorder::new(
            Appender::open(recording.path())?.into(),
            Redactor::new(member.server.settings.redaction()),
        );
        recorder.write(0.0, &Event::Start(Box::new(scope.header(target))))?;
        Ok(recorder.write(0.0, &Event::End(End { error: Some(UNREACHABLE.into()), ..End::default() }))?)
    }
}

const UNREACHABLE: &str = "the server could not be reached";

fn was_unreachable(cassette: &std::path::Path) -> bool {
    let second = Reader::open(cassette).ok().and_then(|mut lines| lines.nth(1)?.ok());
    second.is_some_and(
        |line| matches!(line.event, Event::End(end) if end.error.as_deref() == Some(UNREACHABLE)),
    )
}

/// The address and the port of a URL on this machine.
fn loopback(url: &str) -> Option<(IpAddr, u16)> {
    let found = AUTHORITY.captures(url)?;
    let address = match found[2].trim_matches(['[', ']']) {
        host if host == "localhost" || host.ends_with(".localhost") || host == "0.0.0.0" => {
            Ipv4Addr::LOCALHOST.into()
        }
        host => host.parse().ok().filter(IpAddr::is_loopback)?,
    };
    let usual = if ["https", "wss"].contains(&&found[1]) { 443 } else { 80 };
    Some((address, found.get(3).map_or(Some(usual), |port| port.as_str().parse().ok())?))
}
