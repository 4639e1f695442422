//! A stand-in as the serving process sees it, and a live server that is reached through one.

use std::{
    collections::HashMap,
    fmt,
    future::pending,
    sync::{Arc, Mutex},
};

use futures_util::future::BoxFuture;
use mcpreel_cassettes::{End, Frame, Header, lock};
use mcpreel_proxy::{Inbox, LineReader, Link, Tell, Transport};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    sync::{SetOnce, mpsc, oneshot},
};

use super::message::{Order, Pipe};
use crate::{platform::Stream, spec::Program};

pub(super) type Connection = BufReader<Stream>;

pub(crate) struct Relay {
    orders: mpsc::UnboundedSender<Order>,
    expected: Mutex<HashMap<Pipe, oneshot::Sender<Connection>>>,
    /// Gets the live server's stderr, while there is a live server.
    pub(super) inbox: Mutex<Option<Arc<dyn Inbox>>>,
    pub(super) server_end: SetOnce<End>,
}

impl Relay {
    pub(super) fn new(orders: mpsc::UnboundedSender<Order>) -> Arc<Self> {
        Arc::new(Self {
            orders,
            expected: Mutex::default(),
            inbox: Mutex::default(),
            server_end: SetOnce::new(),
        })
    }

    /// A stand-in that has gone needs no orders.
    pub(super) fn order(&self, order: Order) {
        _ = self.orders.send(order);
    }

    /// Call it before the order that opens the pipe. The future is never ready if the stand-in goes first.
    pub(super) fn expect(&self, pipe: Pipe) -> impl Future<Output = Connection> + use<> {
        let (sender, receiver) = oneshot::channel();
        lock(&self.expected).insert(pipe, sender);
        async {
            let Ok(connection) = receiver.await else { return pending().await };
            connection
        }
    }

    pub(super) fn accept(&self, pipe: Pipe, connection: Connection) {
        if let Some(waiting) = lock(&self.expected).remove(&pipe) {
            _ = waiting.send(connection);
        }
    }

    pub(crate) fn stderr(self: &Arc<Self>) -> Tell {
        let relay = self.clone();
        Arc::new(move |message| relay.order(Order::Tell(message.to_string())))
    }

    pub(crate) fn write_stderr(&self, line: String) {
        self.order(Order::Stderr(line));
    }

    /// The live server, which the stand-in starts if it is needed.
    pub(crate) fn transport(self: &Arc<Self>, program: Program) -> Arc<dyn Transport> {
        Arc::new(Relayed { relay: self.clone(), local: (&program).into(), program })
    }
}

struct Relayed {
    relay: Arc<Relay>,
    program: Program,
    /// The same, only to describe it.
    local: mcpreel_proxy::Program,
}

impl Transport for Relayed {
    fn header(&self) -> Header {
        self.local.header()
    }

    fn settings(&self) -> Vec<(String, String)> {
        self.local.settings()
    }

    fn serve(self: Arc<Self>, Link { inbox, frames, mut stop }: Link) -> BoxFuture<'static, End> {
        Box::pin(async move {
            let relay = &self.relay;
            let (stdin, stdout) = (relay.expect(Pipe::ToServer), relay.expect(Pipe::FromServer));
            *lock(&relay.inbox) = Some(inbox.clone());
            relay.order(Order::Spawn(self.program.clone()));
            let write = async { write_frames(frames, stdin.await).await };
            let signal = async {
                while stop.changed().await.is_ok() {
                    if let Some(signal) = *stop.borrow() {
                        relay.order(Order::Signal(signal));
                    }
                }
            };
            let read = async {
                read_frames(stdout.await, &*inbox).await;
                relay.server_end.wait().await.clone()
            };
            tokio::select! {
                end = read => end,
                never = async { tokio::join!(write, signal); pending().await } => never,
            }
        })
    }
}

impl fmt::Display for Relayed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.local.fmt(f)
    }
}

pub(super) async fn write_frames(mut frames: mpsc::Receiver<Frame>, mut stdin: impl AsyncWrite + Unpin) {
    while let Some(frame) = frames.recv().await {
        // A server that no longer reads is about to end the session in its own way.
        _ = stdin.write_all(&frame.to_line()).await;
    }
}

pub(super) async fn read_frames(stdout: impl AsyncRead + Unpin, inbox: &dyn Inbox) {
    let mut lines = LineReader::new(stdout, inbox.max_message());
    loop {
        match lines.next().await {
            Ok(Some(line)) => inbox.handle_server(Frame::from_line(line)).await,
            Ok(None) => return inbox.handle_server_end(),
            Err(error) => return inbox.fail(format!("cannot read from the server: {error}")),
        }
    }
}
