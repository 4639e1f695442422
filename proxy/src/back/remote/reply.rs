//! Reads the messages of one HTTP response.

use std::collections::VecDeque;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{HeaderMap, Response, StatusCode, body::Incoming};
use mcpreel_cassettes::{Frame, Kind, json::Json, mcp, sse::Event};

use crate::{
    Inbox,
    http::{self, Decoder, read_whole},
    login::{Advice, UsedTokens},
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
    /// Chunks that have been read for a look at the first event.
    peeked: VecDeque<anyhow::Result<Bytes>>,
    tokens: Option<UsedTokens>,
    advice: Option<Advice>,
    /// The last response, if it had another id than the request. When no better one follows, it is the answer,
    /// as the Python client has it.
    pub(crate) misnamed: Option<Frame>,
}

impl Reply {
    /// An error's body is read at once, and is one message whatever it holds.
    pub(crate) async fn new(response: Response<Incoming>, limit: usize) -> anyhow::Result<Self> {
        let (mut head, body) = response.into_parts();
        let mut reply = Self {
            decoder: Decoder::new(&head.headers, limit)?,
            status: head.status,
            headers: head.headers,
            body: Some(body),
            ready: VecDeque::new(),
            page: Bytes::new(),
            peeked: VecDeque::new(),
            tokens: head.extensions.remove(),
            advice: head.extensions.remove(),
            misnamed: None,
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

    /// Tells the user what to do about a refusal, if anything is known to help.
    pub(crate) fn tell_advice(&self, inbox: &dyn Inbox) {
        let Some(advice) = &self.advice else { return };
        inbox.tell(&advice.text);
        if advice.is_failure {
            inbox.note_failed_login();
        }
    }

    /// The next chunk as it came. The events that it completes are ready by then.
    pub(crate) async fn chunk(&mut self) -> anyhow::Result<Option<Bytes>> {
        match self.peeked.pop_front() {
            Some(peeked) => peeked.map(Some),
            None => self.read().await,
        }
    }

    /// The first event that has data, which stays to be read. Safe to cancel.
    pub(super) async fn peek(&mut self) -> Option<&Event> {
        const MOST_CHUNKS: usize = 16;
        while self.ready.iter().all(|event| event.data.is_empty())
            && self.peeked.len() < MOST_CHUNKS
            && self.peeked.back().is_none_or(Result::is_ok)
            && let Some(chunk) = self.read().await.transpose()
        {
            self.peeked.push_back(chunk);
        }
        self.ready.iter().find(|event| !event.data.is_empty())
    }

    async fn read(&mut self) -> anyhow::Result<Option<Bytes>> {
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
        self.body.is_none() && self.peeked.is_empty()
    }

    pub(crate) fn take_ready(&mut self) -> Option<Event> {
        self.ready.pop_front()
    }

    pub(super) async fn event(&mut self) -> anyhow::Result<Option<Event>> {
        while self.ready.is_empty() && self.chunk().await?.is_some() {}
        Ok(self.take_ready())
    }

    /// The frame in an event, if it holds one.
    pub(crate) fn frame_of(&mut self, event: Event, request: Option<&Frame>) -> Option<Frame> {
        if !event.is_message() && self.status.is_success() {
            return None;
        }
        // A server that only accepts a message may say so in words, which are no message.
        if self.status == StatusCode::ACCEPTED && Json::parse(&event.data).is_none() {
            return None;
        }
        let advice = self.advice.as_ref().map(|advice| &*advice.text);
        let mut frame = http::answer(request, self.status, &self.headers, event.data, advice);
        if let Some(tokens) = &self.tokens {
            tokens.mark(&mut frame);
        }
        if let Some(request) = request.filter(|request| request.kind() == Kind::Request)
            && frame.kind() == Kind::Response
        {
            self.misnamed = (!frame.answers(request)).then(|| frame.clone());
        }
        Some(frame)
    }

    /// The first response, for a request of our own.
    pub(super) async fn answer(&mut self) -> anyhow::Result<Option<Frame>> {
        while let Some(frame) = self.frame(None).await? {
            if let Some(answer) = frame.messages().find(|message| message.kind() == Kind::Response) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    pub(super) fn is_temporary_refusal(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 408 | 409 | 425 | 429 | 500 | 502..)
    }

    pub(super) async fn frame(&mut self, request: Option<&Frame>) -> anyhow::Result<Option<Frame>> {
        while let Some(event) = self.event().await? {
            if let Some(frame) = self.frame_of(event, request) {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    /// Whether it turns a message away because its session is unknown. Some servers also give 404 for a method,
    /// a tool or a resource that they lack, and then they name the request.
    pub(crate) fn has_lost_session(&self, request: &Frame) -> bool {
        let is_about_the_request = |error: Frame| {
            error.error_code() == Some(mcp::METHOD_NOT_FOUND)
                || (error.answers(request)
                    && !String::from_utf8_lossy(&error.body()).to_lowercase().contains("session"))
        };
        self.status == StatusCode::NOT_FOUND && !self.error().is_some_and(is_about_the_request)
    }

    /// An error's body, which stays to be read.
    fn error(&self) -> Option<Frame> {
        Some(Frame::new(self.ready.front().filter(|_| !self.status.is_success())?.data.clone()))
    }

    pub(super) fn error_code(&self) -> Option<i64> {
        self.error()?.error_code()
    }
}

/// Feeds a session all that comes in reply to a request. It is an error if the answer is not among that.
pub(crate) async fn relay(mut reply: Reply, request: &Frame, inbox: &dyn Inbox) -> anyhow::Result<()> {
    let mut is_answered = false;
    while let Some(frame) = reply.frame(Some(request)).await? {
        is_answered |= frame.messages().any(|message| message.answers(request));
        inbox.handle_server(frame).await;
    }
    if let Some(answer) = reply.misnamed.filter(|_| !is_answered).and_then(|answer| answer.about(request)) {
        inbox.handle_server(answer).await;
        return Ok(());
    }
    anyhow::ensure!(is_answered, "the server ended its response with no answer to {}", request.short_title());
    Ok(())
}
