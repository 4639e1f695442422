//! What the transports to a remote server share.

use std::sync::Arc;

use hyper::{
    HeaderMap, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
};
use mcpreel_cassettes::{Frame, Http, Kind, json::Json, mcp};
use tokio::sync::mpsc;

use super::Pool;
use crate::{Inbox, http::JSON};

/// What a transport's task works with.
pub(super) struct Bridge {
    pub(super) pool: Pool,
    pub(super) inbox: Arc<dyn Inbox>,
    /// Closes when the client will send no more.
    pub(super) frames: mpsc::Receiver<Frame>,
}

/// The credentials and other headers of a client that came over HTTP itself.
pub(super) fn client_headers(http: Option<&Http>) -> HeaderMap {
    let parse = |(name, value): &(String, String)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    };
    let all = http.iter().flat_map(|http| &http.private).filter_map(parse);
    all.filter(|(name, _)| name != hyper::header::PROXY_AUTHORIZATION).collect()
}

pub(super) fn post_headers(frame: &Frame) -> HeaderMap {
    let mut headers = client_headers(frame.http.as_deref());
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    headers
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
