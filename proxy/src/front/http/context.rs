//! What every handler of a request is given.

use std::sync::Arc;

use bytes::Bytes;
use hyper::{header, http::request::Parts};
use mcpreel_cassettes::{Caller, Frame};
use mcpreel_replay::Lane;

use super::{
    Guard,
    clients::{Busy, Clients, Key},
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
    pub(super) caller: Caller,
}

impl RequestContext {
    pub(super) fn limit(&self) -> usize {
        self.site.pipeline.state.max_message
    }

    pub(super) fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        http::text_of(&self.head.headers, name)
    }

    /// The position that the client asks to share. Each caller has lanes of its own.
    pub(super) fn lane(&self) -> Option<Lane> {
        query(&self.head.uri, "lane").map(|name| format!("{}lane {name}", self.own_lane()).into())
    }

    /// The position of a client with no session.
    pub(super) fn stateless_lane(&self) -> Lane {
        self.lane().unwrap_or_else(|| self.own_lane())
    }

    fn own_lane(&self) -> Lane {
        self.caller.name.as_ref().map(|name| format!("{name:?} ").into()).unwrap_or_default()
    }

    /// Under which a client with no session is kept.
    pub(super) fn lane_key(&self) -> Key {
        Key::Lane(self.stateless_lane(), Box::new(self.caller.clone()))
    }

    /// The client with this key, unless it is another caller's.
    pub(super) fn client(&self, key: &Key) -> Option<Busy> {
        self.site.clients.get(key, &self.caller)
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
