//! A client on a WebSocket. One socket is one session.

use futures_util::{SinkExt, StreamExt};
use hyper::{
    Request, StatusCode,
    header::{self, HeaderValue},
    upgrade::OnUpgrade,
};
use mcpreel_replay::Delivery;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::{
    Message,
    handshake::derive_accept_key,
    protocol::{CloseFrame, Role, frame::coding::CloseCode},
};

use super::{clients::Busy, context::RequestContext, refusal::Outcome, streams::Streams};
use crate::{
    Upstream,
    http::{self, Received, SUBPROTOCOL, open_socket, read_socket, socket_message},
    outlet::BACKLOG,
    session::Stop,
    tell,
};

pub(super) fn open(context: RequestContext) -> Outcome {
    let key = context
        .head
        .headers
        .get(header::SEC_WEBSOCKET_KEY)
        .ok_or((StatusCode::BAD_REQUEST, "Sec-WebSocket-Key is missing"))?;
    let mut response = http::empty(StatusCode::SWITCHING_PROTOCOLS);
    let headers = response.headers_mut();
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    http::set(headers, header::SEC_WEBSOCKET_ACCEPT, &derive_accept_key(key.as_bytes()));
    if context
        .header(header::SEC_WEBSOCKET_PROTOCOL)
        .is_some_and(|offered| offered.split(',').any(|it| it.trim() == SUBPROTOCOL))
    {
        headers.insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    let (outlet, deliveries) = mpsc::channel(BACKLOG);
    let client = context.site.clients.open(&context.caller, context.lane(), &Streams::stateless(), outlet)?;
    let (limit, upgrade) = (context.limit(), hyper::upgrade::on(Request::from_parts(context.head, ())));
    tokio::spawn(async move {
        serve(upgrade, &client, deliveries, limit).await;
        client.session.stop(Stop::ClientLeft);
    });
    Ok(response)
}

async fn serve(upgrade: OnUpgrade, client: &Busy, mut deliveries: mpsc::Receiver<Delivery>, limit: usize) {
    let Ok(connection) = upgrade.await else { return };
    let (mut writer, mut reader) = open_socket(connection, Role::Server, limit).await.split();
    // Each gives the code to close with; a server that has died says no goodbye.
    let reading = async {
        loop {
            match read_socket(&mut reader).await {
                Ok(Received::Message(frame)) => client.session.submit(frame).done().await,
                Ok(Received::Closed(_)) => return None,
                Err(too_long) => {
                    tell(too_long);
                    return Some(CloseCode::Size);
                }
            }
        }
    };
    let writing = async {
        let mut is_first = true;
        loop {
            let (bytes, is_last) = match deliveries.recv().await {
                Some(Delivery::Message { frame, .. }) => (frame.to_message(), true),
                Some(Delivery::Part { frame, is_last }) => (frame.bytes().clone(), is_last),
                Some(Delivery::Exit(_)) => return None,
                Some(Delivery::Disconnect { .. }) | None => return Some(CloseCode::Away),
            };
            writer
                .send(socket_message(bytes, std::mem::replace(&mut is_first, is_last), is_last))
                .await
                .ok()?;
        }
    };
    let code = tokio::select! {
        biased;
        code = reading => code,
        code = writing => code,
    };
    let servers_own = match client.session.pipeline.backend.upstream() {
        Some(Upstream::Remote(remote)) => remote.close_frame(&client.session),
        _ => None,
    };
    if let Some(close) = servers_own.or(code.map(|code| CloseFrame { code, reason: "".into() })) {
        let goodbye = writer.send(Message::Close(Some(close)));
        _ = tokio::time::timeout(std::time::Duration::from_secs(1), goodbye).await;
    }
}
