//! Sends the user's browser to the authorization server, and waits on loopback for it to come back.

use std::{
    collections::HashMap,
    convert::Infallible,
    env,
    net::{IpAddr, Ipv4Addr},
    path::Path,
    process::{Command, Stdio},
    sync::OnceLock,
    time::Duration,
};

use anyhow::Context;
use hyper::{Request, StatusCode, Uri, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::SignIn;
use crate::{http, tell};

/// The parameters of a URL's query.
pub(super) type Query = HashMap<String, String>;

pub(super) fn query_of(url: &str) -> Query {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

pub(super) struct Redirect {
    pub(super) uri: String,
    port: TcpListener,
}

impl Redirect {
    /// Listens at the URI that a client was registered with, or else on any free port.
    pub(super) async fn listen(registered: Option<&str>) -> anyhow::Result<Self> {
        let Some(registered) = registered else {
            let port =
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
            return Ok(Self { uri: format!("http://{}/callback", port.local_addr()?), port });
        };
        let uri = registered.parse::<Uri>().ok().filter(http::is_local);
        let uri =
            uri.context("--redirect-uri must be on this machine, as http://localhost:8080/callback is")?;
        let ip = uri.host().and_then(|host| http::bare_host(host).parse::<IpAddr>().ok());
        let port =
            TcpListener::bind((ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), uri.port_u16().unwrap_or(80))).await;
        Ok(Self {
            uri: registered.into(),
            port: port.with_context(|| format!("cannot listen at {registered}"))?,
        })
    }

    /// Has the user visit `url`, and returns what the authorization server sends them back with.
    pub(super) async fn visit(&self, url: &str) -> anyhow::Result<Query> {
        const PATIENCE: Duration = Duration::from_secs(600);
        tell(format_args!("sign in at this address, if no browser opens it:\n{url}"));
        if let Err(error) = open(url) {
            tell(format_args!("{error:#}"));
        }
        // A browser opens spare connections, on which it sends nothing.
        let mut connections = JoinSet::new();
        let waiting = async {
            loop {
                tokio::select! {
                    accepted = self.port.accept() => drop(connections.spawn(answer(accepted?.0))),
                    Some(answered) = connections.join_next() => {
                        if let Ok(Some(query)) = answered {
                            return Ok(query);
                        }
                    }
                }
            }
        };
        let answered = tokio::time::timeout(PATIENCE, waiting).await;
        answered.ok().context("the browser did not come back in ten minutes; try again")?
    }
}

/// The query of this connection's request, if that is the redirect.
async fn answer(connection: TcpStream) -> Option<Query> {
    const PAGE: &str = "You can close this tab. mcpreel tells the outcome in the terminal.\n";
    let found = OnceLock::new();
    let service = service_fn(|request: Request<_>| {
        let query = query_of(&request.uri().to_string());
        let response = if query.contains_key("code") || query.contains_key("error") {
            _ = found.set(query);
            http::respond(StatusCode::OK, "text/plain", http::whole(PAGE))
        } else {
            http::empty(StatusCode::NOT_FOUND)
        };
        std::future::ready(Ok::<_, Infallible>(response))
    });
    _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(connection), service).await;
    found.into_inner()
}

/// No shell sees the address, which the server has had a hand in.
fn open(url: &str) -> anyhow::Result<()> {
    let system = match env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ => "xdg-open",
    };
    let browser = env::var("BROWSER").ok().filter(|line| !line.trim().is_empty()).unwrap_or(system.into());
    let mut words: Vec<_> =
        if Path::new(&browser).is_file() { vec![&*browser] } else { browser.split_whitespace().collect() };
    if !browser.contains("%s") {
        words.push("%s");
    }
    let mut command = Command::new(words[0]);
    command.args(words[1..].iter().map(|word| word.replace("%s", url))).env_remove(SignIn::SECRET_VARIABLE);
    // It may outlive us by days, so it is not waited for and holds none of our pipes.
    let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.map(drop).with_context(|| format!("cannot start the browser `{}`", words[0]))
}
