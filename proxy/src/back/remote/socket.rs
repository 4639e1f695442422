//! A server on a WebSocket.

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use anyhow::ensure;
use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use hyper::{HeaderMap, Method, StatusCode, header};
use mcpreel_cassettes::Frame;
use tokio_tungstenite::tungstenite::{
    Message,
    handshake::{client::generate_key, derive_accept_key},
    protocol::{CloseFrame, Role},
};

use super::{Pool, Remote, bridge::Bridge, duplex};
use crate::{
    Inbox,
    http::{Received, SUBPROTOCOL, Socket, open_socket, read_socket, socket_message, text_of},
    lock,
    login::Advice,
};

/// How the server has closed each session's socket, for a client that is on a WebSocket too.
pub(super) type CloseFrames = Mutex<Vec<(Weak<dyn Inbox>, CloseFrame)>>;

impl Remote {
    pub(crate) fn close_frame(&self, session: &Arc<impl Inbox>) -> Option<CloseFrame> {
        let close_frames = lock(&self.0.close_frames);
        let found =
            close_frames.iter().find(|(its, _)| std::ptr::addr_eq(its.as_ptr(), Arc::as_ptr(session)));
        Some(found?.1.clone())
    }
}

pub(super) async fn run(bridge: &mut Bridge, stop: impl Future) -> anyhow::Result<()> {
    let opening =
        tokio::time::timeout(Duration::from_secs(10), open(&bridge.pool, bridge.inbox.max_message()));
    let silent = || anyhow::anyhow!("{} did not answer the WebSocket handshake", bridge.pool.remote);
    let (mut writer, reader) = opening.await.map_err(|_| silent())??.split();
    let reader = Reader { socket: reader, remote: bridge.pool.remote.clone(), inbox: bridge.inbox.clone() };
    let outcome = tokio::select! {
        outcome = duplex::run(bridge, None, &mut writer, reader) => outcome,
        _ = stop => Ok(()),
    };
    _ = tokio::time::timeout(Duration::from_millis(200), writer.close()).await;
    outcome
}

impl duplex::Writer for &mut SplitSink<Socket, Message> {
    async fn write(&mut self, frame: &Frame) -> anyhow::Result<Option<Frame>> {
        self.send(socket_message(frame.to_message(), true, true)).await?;
        Ok(None)
    }
}

struct Reader {
    socket: SplitStream<Socket>,
    remote: Remote,
    inbox: Arc<dyn Inbox>,
}

impl duplex::Reader for Reader {
    async fn read(&mut self) -> anyhow::Result<Option<Frame>> {
        match read_socket(&mut self.socket).await? {
            Received::Message(mut frame) => {
                self.remote.0.login.used.mark(&mut frame);
                Ok(Some(frame))
            }
            Received::Closed(close) => {
                let mut close_frames = lock(&self.remote.0.close_frames);
                close_frames.retain(|(session, _)| session.strong_count() > 0);
                close_frames.extend(close.map(|close| (Arc::downgrade(&self.inbox), close)));
                Ok(None)
            }
        }
    }
}

/// By hand, because the library's handshake insists that a server echo the subprotocol.
async fn open(pool: &Pool, limit: usize) -> anyhow::Result<Socket> {
    let key = generate_key();
    let fields = [
        (header::CONNECTION, "Upgrade"),
        (header::UPGRADE, "websocket"),
        (header::SEC_WEBSOCKET_VERSION, "13"),
        (header::SEC_WEBSOCKET_KEY, &key),
        (header::SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL),
    ];
    let headers: HeaderMap =
        fields.into_iter().filter_map(|(name, value)| Some((name, value.parse().ok()?))).collect();
    let response = pool.send(Method::GET, pool.remote.path(), headers, Bytes::new()).await?;
    if let Some(advice) = response.extensions().get::<Advice>() {
        anyhow::bail!("{} refused a WebSocket with {}; {}", pool.remote, response.status(), advice.text);
    }
    let is_accepted =
        text_of(response.headers(), header::SEC_WEBSOCKET_ACCEPT) == Some(&derive_accept_key(key.as_bytes()));
    ensure!(
        response.status() == StatusCode::SWITCHING_PROTOCOLS && is_accepted,
        "{} refused a WebSocket with {}",
        pool.remote,
        response.status()
    );
    Ok(open_socket(hyper::upgrade::on(response).await?, Role::Client, limit).await)
}
