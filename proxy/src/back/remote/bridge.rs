//! What the transports to a remote server share.

use std::sync::Arc;

use hyper::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
};
use mcpreel_cassettes::{Frame, Http, Kind, json::Json, mcp};
use tokio::sync::mpsc;

use super::{Pool, Reply};
use crate::{Inbox, http::JSON};

/// What a transport's task works with.
pub(super) struct Bridge {
    pub(super) pool: Pool,
    pub(super) inbox: Arc<dyn Inbox>,
    /// Closes when the client will send no more.
    pub(super) frames: mpsc::Receiver<Frame>,
}

/// What every POST has, and the credentials of a client that came over HTTP itself.
pub(super) fn post_headers(frame: &Frame) -> HeaderMap {
    let own = frame.http.iter().flat_map(|http| &http.private);
    let own = own.filter_map(|(name, value)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    });
    let fixed = [(ACCEPT, "application/json, text/event-stream"), (CONTENT_TYPE, JSON)];
    own.chain(fixed.map(|(name, value)| (name, HeaderValue::from_static(value)))).collect()
}

/// Tells the user what to do about a refusal, if anything is known to help.
pub(crate) fn heed(reply: &Reply, inbox: &dyn Inbox) {
    let Some(advice) = &reply.advice else { return };
    inbox.tell(&advice.text);
    if advice.is_failure {
        inbox.note_lost_request();
    }
}

/// Answers a request that could not be carried, with an error of our own.
pub(super) async fn fail(inbox: &dyn Inbox, request: &Frame, error: &anyhow::Error) {
    inbox.note_lost_request();
    for request in request.messages().filter(|message| message.kind() == Kind::Request) {
        let mut frame = Frame::failure(
            request.id().unwrap_or(Json::NULL),
            mcp::TRANSPORT_ERROR,
            &format!("mcpreel: {error:#}"),
        );
        frame.http =
            Some(Arc::new(Http { status: Some(StatusCode::BAD_GATEWAY.as_u16()), ..Http::default() }));
        inbox.deliver(frame.in_exchange_of(&request).into()).await;
    }
}
