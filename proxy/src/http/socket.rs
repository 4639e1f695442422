//! WebSocket, which is the same from either end once it is open.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream::SplitStream};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use mcpreel_cassettes::{Frame, TooLong};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        error::CapacityError,
        protocol::{
            CloseFrame, Role, WebSocketConfig,
            frame::{
                self,
                coding::{Data, OpCode},
            },
        },
    },
};

pub(crate) const SUBPROTOCOL: &str = "mcp";

pub(crate) type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub(crate) async fn open_socket(connection: Upgraded, role: Role, limit: usize) -> Socket {
    // The read buffer is cleared for every read, so a large one is slow.
    let config = WebSocketConfig::default().read_buffer_size(16 * 1024);
    let config = config.max_message_size(Some(limit)).max_frame_size(Some(limit));
    WebSocketStream::from_raw_socket(TokioIo::new(connection), role, Some(config)).await
}

/// A text message or a fragment of one, sent as it is even if it is not UTF-8.
pub(crate) fn socket_message(bytes: Bytes, is_first: bool, is_last: bool) -> Message {
    let kind = if is_first { Data::Text } else { Data::Continue };
    Message::Frame(frame::Frame::message(bytes, OpCode::Data(kind), is_last))
}

pub(crate) enum Received {
    Message(Frame),
    /// The peer has gone, with a code and a reason or without.
    Closed(Option<CloseFrame>),
}

/// Pings are answered on the way.
pub(crate) async fn read_socket(socket: &mut SplitStream<Socket>) -> Result<Received, TooLong> {
    loop {
        match socket.next().await {
            Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                return Ok(Received::Message(Frame::new(message.into_data())));
            }
            Some(Ok(Message::Close(close))) => {
                // Reading on sends our half of the closing handshake.
                _ = tokio::time::timeout(Duration::from_millis(200), socket.next()).await;
                return Ok(Received::Closed(close));
            }
            Some(Ok(_)) => {}
            Some(Err(Error::Capacity(CapacityError::MessageTooLong { max_size, .. }))) => {
                return Err(TooLong(max_size));
            }
            Some(Err(_)) | None => return Ok(Received::Closed(None)),
        }
    }
}
