//! The serving end of the channel, and the ports of servers that clients dial.

use std::{
    collections::HashMap,
    convert::Infallible,
    future::pending,
    io,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{End, lock};
use mcpreel_proxy::{
    Listen, Listener, Pipeline,
    platform::{self, Signal},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::{SetOnce, mpsc, watch},
    task::JoinSet,
    time::timeout,
};

use super::{
    Adopted, Invocation, Relay, Streams,
    message::{self, News, Order, Pipe, Request},
    relayed::Connection,
};
use crate::Server;

/// The exit status of a stand-in that could not serve.
const TROUBLE: u8 = 2;

/// What becomes of one start of a stand-in.
pub(crate) enum Plan {
    Pass,
    Refuse(String),
    Serve(Arc<Server>, anyhow::Result<Arc<Pipeline>>),
}

/// Knows which server a stand-in is for. Only a host with hooks needs more than [`Self::plan`].
pub(crate) trait Host: Send + Sync + 'static {
    fn plan(self: &Arc<Self>, invocation: Invocation, relay: &Arc<Relay>) -> Plan;

    /// Answers a hook.
    fn answer(self: &Arc<Self>, _request: Value) -> impl Future<Output = Value> + Send {
        async { json!({"error": "this run has no hooks"}) }
    }

    /// Whether the client of the program with this number reads its stderr.
    #[cfg_attr(windows, expect(dead_code, reason = "programs are watched only on Unix"))]
    fn reads_stderr(&self, _number: u64) -> bool {
        false
    }

    /// The program with this number has ended, and was no server.
    fn forget(&self, _number: u64) {}

    /// What to put between the program with this number, which has turned out to be a server, and its client.
    fn adopt(self: &Arc<Self>, _number: u64, _server: Arc<Adopted>) -> Option<Arc<Pipeline>> {
        None
    }
}

/// [`Self::accept`] must run from before the tests start until [`Self::close`] has returned.
#[derive(Default)]
pub(crate) struct Service {
    relays: Mutex<HashMap<u64, Arc<Relay>>>,
    last_number: AtomicU64,
    /// Each stand-in that is being served holds a receiver.
    at_work: watch::Sender<()>,
    ports: Mutex<JoinSet<()>>,
    is_closing: SetOnce<()>,
}

impl Service {
    /// Once this returns, stand-ins can connect through `folder`.
    pub(crate) fn accept<H: Host>(
        self: &Arc<Self>,
        folder: &Path,
        host: Arc<H>,
    ) -> anyhow::Result<impl Future<Output = anyhow::Result<Infallible>> + use<H>> {
        const FAILURE: &str = "cannot listen for stand-ins";
        platform::allow_many_files();
        let (service, mut listener) =
            (self.clone(), crate::platform::Listener::bind(folder).context(FAILURE)?);
        Ok(async move {
            loop {
                let connection = BufReader::new(listener.accept().await.context(FAILURE)?);
                tokio::spawn(service.clone().handle(connection, host.clone()));
            }
        })
    }

    /// Serves HTTP and WebSocket on a free port of loopback, and returns the URL.
    pub(crate) async fn listen(
        self: &Arc<Self>,
        server: &Arc<Server>,
        pipeline: &Arc<Pipeline>,
    ) -> anyhow::Result<String> {
        // Tests seldom end their sessions, and there is no flag here to raise the limit.
        let listener =
            Listener::bind(&Listen { max_sessions: usize::MAX, ..Listen::default() }, pipeline).await?;
        let (url, service, server) = (listener.url(), self.clone(), server.clone());
        lock(&self.ports).spawn(async move {
            if let Err(error) = listener.serve(async { _ = service.is_closing.wait().await }).await {
                server.note_trouble(format!("{error:#}"));
            }
        });
        Ok(url)
    }

    /// Returns the number under which a hook is to open the four pipes of the program that `host` knows by `start`.
    pub(crate) fn adopt(self: &Arc<Self>, host: Arc<impl Host>, start: u64, banner: String) -> u64 {
        let (number, relay) =
            (self.last_number.fetch_add(1, Relaxed), Relay::new(mpsc::unbounded_channel().0));
        let pipes = [Pipe::FromClient, Pipe::ToClient, Pipe::FromServer, Pipe::ToServer]
            .map(|pipe| relay.expect(pipe));
        lock(&self.relays).insert(number, relay);
        let service = self.clone();
        tokio::spawn(async move {
            let [from_client, to_client, from_server, to_server] = pipes;
            let client = Streams { from: Box::new(from_client.await), to: Box::new(to_client.await) };
            let server = Streams { from: Box::new(from_server.await), to: Box::new(to_server.await) };
            lock(&service.relays).remove(&number);
            service.serve_adopted(client, host.adopt(start, Adopted::new(server, banner))).await;
        });
        number
    }

    async fn serve_adopted(&self, client: Streams, pipeline: Option<Arc<Pipeline>>) {
        let Some(pipeline) = pipeline else { return };
        let _at_work = self.at_work.subscribe();
        let stop = async {
            self.is_closing.wait().await;
            None
        };
        _ = pipeline.serve_stream(client.from, client.to, stop).await;
    }

    /// Gives stand-ins `grace` to end by themselves, and then ends every session. Afterwards nothing more is written.
    pub(crate) async fn close(&self, grace: Duration) {
        _ = timeout(grace, self.at_work.closed()).await;
        _ = self.is_closing.set(());
        self.at_work.closed().await;
        let ports = std::mem::take(&mut *lock(&self.ports));
        ports.join_all().await;
    }

    /// A stand-in may be killed at any point, so a broken connection is no error of ours.
    async fn handle(self: Arc<Self>, mut connection: Connection, host: Arc<impl Host>) -> io::Result<()> {
        let mut line = String::new();
        connection.read_line(&mut line).await?;
        match serde_json::from_str(&line)? {
            Request::Start(invocation) => return self.attend(connection, invocation, &host).await,
            Request::Hook(request) => {
                connection.write_all(&message::line(&host.answer(request).await)).await?
            }
            #[cfg(unix)]
            Request::Watch(number) => {
                if let Ok(Some((client, server))) =
                    super::watch::watch(connection, host.reads_stderr(number)).await
                {
                    self.serve_adopted(client, host.adopt(number, server)).await;
                }
                host.forget(number);
            }
            #[cfg(not(unix))]
            Request::Watch(number) => host.forget(number),
            Request::Pipe(number, pipe) => {
                if let Some(relay) = lock(&self.relays).get(&number) {
                    relay.accept(pipe, connection);
                }
            }
        }
        Ok(())
    }

    async fn attend(
        &self,
        connection: Connection,
        invocation: Invocation,
        host: &Arc<impl Host>,
    ) -> io::Result<()> {
        let ((mut reader, mut writer), (sender, mut orders)) =
            (tokio::io::split(connection), mpsc::unbounded_channel());
        let (relay, has_gone) = (Relay::new(sender), SetOnce::new());
        let serve = async {
            let _at_work = self.at_work.subscribe();
            let outcome = match host.plan(invocation, &relay) {
                Plan::Pass => return relay.order(Order::Pass),
                Plan::Refuse(why) => Err(anyhow!(why)),
                Plan::Serve(server, pipeline) => {
                    let outcome = async { self.serve(&relay, &pipeline?, &has_gone).await }.await;
                    if let Err(error) = &outcome {
                        server.note_trouble(format!("{error:#}"));
                    }
                    outcome
                }
            };
            if let Err(error) = &outcome {
                relay.order(Order::Tell(format!("{error:#}")));
            }
            relay.order(Order::Exit(outcome.unwrap_or(TROUBLE)));
        };
        let write = async {
            while let Some(order) = orders.recv().await {
                _ = writer.write_all(&message::line(&order)).await;
                if matches!(order, Order::Pass | Order::Exit(_)) {
                    break;
                }
            }
        };
        let watch = async {
            _ = reader.read(&mut [0]).await;
            _ = has_gone.set(());
            pending().await
        };
        tokio::select! {
            biased;
            _ = async { tokio::join!(serve, write) } => Ok(()),
            never = watch => never,
        }
    }

    /// Returns the status that the stand-in is to end with.
    async fn serve(
        &self,
        relay: &Arc<Relay>,
        pipeline: &Arc<Pipeline>,
        has_gone: &SetOnce<()>,
    ) -> anyhow::Result<u8> {
        let number = self.last_number.fetch_add(1, Relaxed);
        let [input, output, news] =
            [Pipe::FromClient, Pipe::ToClient, Pipe::News].map(|pipe| relay.expect(pipe));
        lock(&self.relays).insert(number, relay.clone());
        relay.order(Order::Serve(number));
        let signalled = SetOnce::new();
        let stop = async {
            tokio::select! {
                signal = signalled.wait() => Some(*signal),
                () = has_gone.wait() => {
                    // It was killed, and took the live server's pipes with it.
                    _ = relay.server_end.set(End::default());
                    Some(Signal::Kill)
                }
                () = self.is_closing.wait() => None,
            }
        };
        let session = async {
            let (input, output) = tokio::select! {
                pipes = async { tokio::join!(input, output) } => pipes,
                () = has_gone.wait() => return Ok(End::default()),
            };
            pipeline.serve_stream(input, output, stop).await
        };
        let end = tokio::select! {
            end = session => end,
            never = read_news(news, relay, &signalled) => match never {},
        };
        lock(&self.relays).remove(&number);
        lock(&relay.inbox).take();
        match end? {
            End { error: Some(error), .. } => Err(anyhow!(error)),
            end => Ok(end.status()),
        }
    }
}

async fn read_news(
    news: impl Future<Output = Connection>,
    relay: &Relay,
    signalled: &SetOnce<Signal>,
) -> Infallible {
    let mut lines = news.await.lines();
    while let Ok(Some(line)) = lines.next_line().await
        && let Ok(news) = serde_json::from_str(&line)
    {
        match news {
            News::Signalled(signal) => _ = signalled.set(signal),
            News::Ended(end) => _ = relay.server_end.set(end),
            News::Stderr(line) => {
                if let Some(inbox) = &*lock(&relay.inbox) {
                    inbox.handle_stderr(line);
                }
            }
        }
    }
    pending().await
}
