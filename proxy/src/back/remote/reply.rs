//! Reads the messages of one HTTP response.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{HeaderMap, Response, StatusCode, body::Incoming};
use mcpreel_cassettes::{Frame, sse::Event};

use crate::{
    Inbox,
    http::{self, Decoder, read_whole},
};

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    /// `None` once it has ended.
    body: Option<Incoming>,
    decoder: Decoder,
    ready: VecDeque<Event>,
    /// For an error, the body as it came.
    pub(crate) page: Bytes,
    /// What the server has said of resuming this stream.
    pub(super) last_event: Option<String>,
    pub(super) retry: Option<Duration>,
}

impl Reply {
    /// An error's body is read at once, and is one message whatever it holds.
    pub(crate) async fn new(response: Response<Incoming>, limit: usize) -> anyhow::Result<Self> {
        let (head, body) = response.into_parts();
        let mut reply = Self {
            decoder: Decoder::new(&head.headers, limit)?,
            status: head.status,
            headers: head.headers,
            body: Some(body),
            ready: VecDeque::new(),
            page: Bytes::new(),
            last_event: None,
            retry: None,
        };
        if let Some(body) = reply.body.take_if(|_| !reply.status.is_success()) {
            reply.page = read_whole(body, limit).await?;
            let events =
                http::is_event_stream(&reply.headers).then(|| reply.decoder.push(&reply.page)).transpose()?;
            let event = events.into_iter().flatten().find(Event::is_message);
            let data = event
                .map_or_else(|| Decoder::plain(&reply.headers, &reply.page, limit), |event| Ok(event.data))?;
            reply.ready.push_back(Event { data, ..Event::default() });
        }
        Ok(reply)
    }

    /// The next chunk as it came. The events that it completes are ready by then.
    pub(crate) async fn chunk(&mut self) -> anyhow::Result<Option<Bytes>> {
        let Some(body) = &mut self.body else { return Ok(None) };
        let chunk = body.frame().await.transpose()?.map(|frame| frame.into_data().unwrap_or_default());
        self.ready
            .extend(chunk.as_ref().map(|chunk| self.decoder.push(chunk)).transpose()?.unwrap_or_default());
        if hyper::body::Body::is_end_stream(body) || chunk.is_none() {
            self.ready.extend(self.decoder.finish());
            self.body = None;
        }
        Ok(chunk)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.body.is_none()
    }

    pub(crate) fn take_ready(&mut self) -> Option<Event> {
        let event = self.ready.pop_front()?;
        self.last_event = event.id.clone().or(self.last_event.take());
        self.retry = event.retry.or(self.retry);
        Some(event)
    }

    pub(super) async fn event(&mut self) -> anyhow::Result<Option<Event>> {
        while self.ready.is_empty() && self.chunk().await?.is_some() {}
        Ok(self.take_ready())
    }

    /// The frame in an event, if it holds one.
    pub(crate) fn frame_of(&self, event: Event, request: Option<&Frame>) -> Option<Frame> {
        (event.is_message() || !self.status.is_success())
            .then(|| http::answer(request, self.status, &self.headers, event.data))
    }

    pub(super) async fn frame(&mut self, request: Option<&Frame>) -> anyhow::Result<Option<Frame>> {
        while let Some(event) = self.event().await? {
            if let Some(frame) = self.frame_of(event, request) {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    /// The JSON-RPC code in an error's body, which stays to be read.
    pub(super) fn error_code(&self) -> Option<i64> {
        Frame::new(self.ready.front().filter(|_| !self.status.is_success())?.data.clone()).error_code()
    }
}

/// Feeds a session all that comes in reply to a request.
pub(crate) async fn relay(mut reply: Reply, request: &Frame, inbox: &dyn Inbox) -> anyhow::Result<()> {
    while let Some(frame) = reply.frame(Some(request)).await? {
        inbox.handle_server(frame).await;
    }
    Ok(())
}
