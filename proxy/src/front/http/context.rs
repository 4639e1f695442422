//! What every handler of a request is given.

use std::sync::Arc;

use bytes::Bytes;
use hyper::{header, http::request::Parts};
use mcpreel_cassettes::Frame;
use mcpreel_replay::Lane;

use super::{
    Guard,
    clients::Clients,
    refusal::{Refusal, unreadable},
};
use crate::{
    Pipeline,
    http::{self, Decoder, query},
};

/// What every request can reach.
pub(super) struct Site {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) guard: Guard,
    pub(super) clients: Arc<Clients>,
    /// Stubs were set at the start. They may need a listing that no client asks for, which a reverse proxy cannot get.
    pub(super) has_stubs: bool,
}

/// A request that has passed the guard, with all of its body.
pub(super) struct RequestContext {
    pub(super) site: Arc<Site>,
    pub(super) head: Parts,
    pub(super) body: Bytes,
}

impl RequestContext {
    pub(super) fn limit(&self) -> usize {
        self.site.pipeline.state.max_message
    }

    pub(super) fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        http::text_of(&self.head.headers, name)
    }

    /// The position that the client asks to share.
    pub(super) fn lane(&self) -> Option<Lane> {
        query(&self.head.uri, "lane").map(|name| format!("lane {name}").into())
    }

    /// The message in the body, in an exchange of its own.
    pub(super) fn frame(&self) -> Result<Frame, Refusal> {
        let mut frame =
            Frame::new(Decoder::plain(&self.head.headers, &self.body, self.limit()).map_err(unreadable)?);
        let mut http = http::essentials(&self.head.headers);
        // Under a name that no header can have: redaction reads it, and it goes no further.
        http.private.extend(
            self.head.uri.query().map(|query| ("(url)".to_owned(), format!("http://mcpreel/?{query}"))),
        );
        frame.http = Some(Arc::new(http));
        Ok(frame)
    }
}
