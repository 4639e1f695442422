//! The client's side of a session.

mod handle;
mod http;
mod memory;
mod stdio;
mod stream;

use bytes::Bytes;
pub use handle::{Deliveries, Handle};
pub use http::{Access, Address, Guard, Listen, Listener, Token};
use mcpreel_cassettes::{End, Frame, json::Json, mcp};
use mcpreel_replay::Delivery;
pub use memory::Connection;
pub use stdio::serve_stdio;
pub use stream::LineReader;

use crate::{Inbox, Pipeline, session::Session};

/// Tells a client on a line-based stream that its input cannot be read, and ends the session.
async fn refuse_input(session: &Session, error: std::io::Error) {
    let error = format!("cannot read from the client: {error}");
    session
        .deliver(Frame::failure(Json::NULL, mcp::INVALID_REQUEST, &format!("mcpreel: {error}")).into())
        .await;
    session.fail(error);
}

/// How a server ends that a fault keeps from starting.
fn unavailable(pipeline: &Pipeline) -> End {
    pipeline.tell("the server is unavailable, as a fault demands");
    End { exit: Some(1), died: true, ..End::default() }
}

/// What a delivery puts on a line-based stream, or `None` if it ends the stream.
fn line_of(delivery: &Delivery) -> Option<Bytes> {
    match delivery {
        Delivery::Message { frame, .. } => Some(frame.to_line()),
        Delivery::Part { frame, is_last } => {
            Some([frame.bytes(), &b"\n"[..usize::from(*is_last)]].concat().into())
        }
        Delivery::Disconnect { .. } | Delivery::Exit(_) => None,
    }
}
