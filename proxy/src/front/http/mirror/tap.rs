//! Watches one response go by, and has each message stored before its bytes go on.

use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::{HeaderMap, header};
use mcpreel_cassettes::{Event, Frame, Kind, Side};

use super::{
    Busy, Refusal,
    streamable::{self, reset},
};
use crate::{
    Inbox,
    back::remote::Reply,
    http::{self, Body},
    lock,
    session::Stop,
};

pub(super) struct Tap {
    pub(super) client: Busy,
    pub(super) request: Option<Frame>,
    /// A stateless request that has had no answer. Its client cancels it by hanging up.
    pub(super) is_waiting: bool,
    pub(super) is_resumed: bool,
    /// See [`Reply::misnamed`]. The client may hang up as soon as it has it.
    pub(super) misnamed: Option<Frame>,
}

impl Tap {
    pub(super) fn give_up(&mut self, ends_session: bool) {
        self.is_waiting = false;
        self.client.streams.abandon(self.request.as_ref().and_then(|request| request.exchange));
        if ends_session {
            self.client.session.stop(Stop::ClientLeft);
        }
    }

    pub(super) async fn pass_on(mut self, mut reply: Reply) -> Result<(HeaderMap, Body), Refusal> {
        const SMALL: u64 = 256 * 1024;
        if !reply.status.is_success() {
            self.store(&mut reply).await?;
            return Ok((reply.headers, http::whole(reply.page)));
        }
        // A short body of known length is no stream, and goes out faster in one write with its head.
        let length = http::text_of(&reply.headers, header::CONTENT_LENGTH)
            .and_then(|length| length.parse::<u64>().ok());
        let mut first = Vec::new();
        if length.is_some_and(|length| length <= SMALL) && !http::is_event_stream(&reply.headers) {
            first.extend(self.chunk(&mut reply).await?);
            if reply.has_ended() {
                return Ok((reply.headers, http::whole(first.pop().unwrap_or_default())));
            }
        }
        let headers = reply.headers.clone();
        let rest = stream::try_unfold((self, reply), async |(mut tap, mut reply)| {
            Ok::<_, Refusal>(tap.chunk(&mut reply).await?.map(|chunk| (chunk, (tap, reply))))
        });
        let rest = rest.or_else(async |_| Err(reset().await));
        Ok((headers, http::streamed(stream::iter(first).map(Ok).chain(rest))))
    }

    /// The next chunk as it came, once every message that it completes is stored.
    async fn chunk(&mut self, reply: &mut Reply) -> Result<Option<bytes::Bytes>, Refusal> {
        let chunk = tokio::select! {
            biased;
            chunk = reply.chunk() => chunk.map_err(|error| error.context("cannot read the server's response")),
            end = self.client.session.ended() => return if end.died { Err(Refusal::Reset) } else { Ok(None) },
        };
        self.is_waiting &= matches!(chunk, Ok(Some(_)));
        // A client may still resume an event stream.
        if chunk.is_err() && self.request.is_some() && !http::is_event_stream(&reply.headers) {
            self.client.session.note_lost_request();
        }
        self.store(reply).await?;
        Ok(chunk?)
    }

    async fn store(&mut self, reply: &mut Reply) -> Result<(), Refusal> {
        while let Some(event) = reply.take_ready() {
            let is_new = lock(&self.client.events).insert(&event) || !self.is_resumed;
            // The refusal of a GET or a DELETE answers no message.
            let counts = is_new && (self.request.is_some() || reply.status.is_success());
            let Some(frame) = reply.frame_of(event, self.request.as_ref()).filter(|_| counts) else {
                continue;
            };
            self.is_waiting &= frame.kind() != Kind::Response;
            let awaited = &mut *lock(&self.client.awaited);
            reply.misnamed.take_if(|misnamed| awaited.awaits(misnamed));
            awaited.handle_server(&frame);
            self.misnamed.clone_from(&reply.misnamed);
            if !self.client.session.record(Event::Message(Side::Server, frame)) {
                return Err(Refusal::Reset);
            }
        }
        if self.client.session.sync().await { Ok(()) } else { Err(Refusal::Reset) }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some(answer) =
            self.misnamed.as_ref().zip(self.request.as_ref()).and_then(|(it, request)| it.about(request))
        {
            lock(&self.client.awaited).handle_server(&answer);
            self.client.session.record(Event::Message(Side::Server, answer));
        }
        if self.is_waiting
            && let Some(request) = &self.request
            && let Some(id) = request.id()
        {
            self.client.streams.abandon(request.exchange);
            lock(&self.client.awaited).forget(request);
            self.client.session.tap_client(&streamable::cancellation(id).in_exchange_of(request), || {});
        }
    }
}
