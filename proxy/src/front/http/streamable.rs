//! The server's side of Streamable HTTP, with sessions and without.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::{
    Method, StatusCode,
    header::{ACCEPT, CACHE_CONTROL, HeaderValue},
};
use mcpreel_cassettes::{Frame, Kind, json::Json, mcp};
use tokio::sync::mpsc;

use super::{
    clients::{Busy, Clients, Key},
    context::RequestContext,
    refusal::{Outcome, Refusal},
    streams::{Accepts, Piece, Streams},
};
use crate::{
    http::{self, EVENT_STREAM, JSON, LAST_EVENT, ParamHeaders, Response, SESSION, VERSION},
    session::Stop,
};

pub(super) const NO_SUCH_SESSION: (StatusCode, &str) =
    (StatusCode::NOT_FOUND, "that session has ended, or never was; initialize a new one");

pub(super) async fn serve(context: RequestContext) -> Outcome {
    let session = || match context.header(SESSION) {
        Some(id) => context.client(&Key::Session(id.to_owned())).ok_or(NO_SUCH_SESSION),
        None => Err((StatusCode::METHOD_NOT_ALLOWED, "without an Mcp-Session-Id, /mcp takes only POST")),
    };
    match context.head.method {
        Method::POST => post(&context).await,
        Method::GET => {
            let client = session()?;
            let (missed, pieces) = client.streams.attach(context.header(LAST_EVENT));
            Ok(event_stream(missed, pieces, client, KeepAlive::On))
        }
        Method::DELETE => {
            let client = session()?;
            client.session.stop(Stop::ClientLeft);
            client.session.ended().await;
            Ok(http::empty(StatusCode::OK))
        }
        _ => Err((StatusCode::METHOD_NOT_ALLOWED, "/mcp takes POST, GET and DELETE").into()),
    }
}

async fn post(context: &RequestContext) -> Outcome {
    let (clients, mut frame) = (&context.site.clients, context.frame()?);
    if let Some(error) = flaw_in(&frame, context) {
        return Ok(http::respond(StatusCode::BAD_REQUEST, JSON, http::whole(error.body())));
    }
    let is_stateless = frame.is_stateless()
        || context.header(VERSION).is_some_and(|it| !mcp::HANDSHAKE_REVISIONS.contains(&it));
    let open = |lane, streams: Streams| clients.open(&context.caller, lane, &streams, streams.outlet());
    let (mut new_id, mut original) = (None, None);
    let client = match context.header(SESSION).filter(|_| !frame.is_stateless()) {
        _ if frame.kind() == Kind::Request && frame.method() == "initialize" => {
            let client = open(context.lane(), Streams::resumable())?;
            clients.name(Key::Session(new_id.insert(Clients::new_id()).clone()), &client);
            client
        }
        Some(_) if is_stateless && context.header(VERSION) != Some(mcp::STATELESS_REVISION) => {
            return Err((
                StatusCode::BAD_REQUEST,
                "that MCP-Protocol-Version is none that a session can have",
            )
                .into());
        }
        Some(id) => context.client(&Key::Session(id.to_owned())).ok_or(NO_SUCH_SESSION)?,
        None if is_stateless => {
            let key = context.lane_key();
            let client = match context.client(&key) {
                Some(client) => client,
                None => open(Some(context.stateless_lane()), Streams::stateless())?,
            };
            clients.name(key, &client);
            client
        }
        None => {
            return Err((
                StatusCode::BAD_REQUEST,
                "Mcp-Session-Id is missing; send initialize first, and echo its id",
            )
                .into());
        }
    };
    // A server on stdio could not say which of two requests with one id it answers.
    if client.streams.collides(&frame) {
        if frame.kind() == Kind::Batch {
            return Err((StatusCode::BAD_REQUEST, "an id in this batch is in use by another request").into());
        }
        let unique = client.streams.make_unique(&frame);
        original = Some(std::mem::replace(&mut frame, unique));
    }
    client.streams.number(&mut frame);
    let pieces = client.streams.begin(&frame, original, accepts(context));
    let exchange = Exchange::new(&client, &frame, is_stateless && new_id.is_none());
    if let Some(id) = frame.cancels() {
        client.streams.cancel(&id.into());
    }
    let writing = client.session.submit(frame);
    let Some(pieces) = pieces else {
        writing.done().await;
        return Ok(http::empty(StatusCode::ACCEPTED));
    };
    let (mut response, is_error) = exchange.respond(pieces).await?;
    match new_id.and_then(|id| id.try_into().ok()) {
        Some(_) if is_error => client.session.stop(Stop::ClientLeft),
        id => response.headers_mut().extend(id.map(|id| (SESSION, id))),
    }
    Ok(response)
}

pub(super) fn accepts(context: &RequestContext) -> Accepts {
    match context.header(ACCEPT) {
        Some(accepted) if accepted.contains(EVENT_STREAM) => Accepts::Events,
        Some(accepted) if !accepted.contains("/*") => Accepts::OnlyJson,
        _ => Accepts::Anything,
    }
}

/// What any server would refuse a POST for, before it looked at the request.
fn flaw_in(frame: &Frame, context: &RequestContext) -> Option<Frame> {
    let id = frame.id().unwrap_or(Json::NULL);
    // A cassette knows what its server said to wrong headers; a server on stdio never sees them.
    let checks_headers = frame.is_stateless() && context.site.pipeline.backend.tape().is_none();
    let expected =
        if checks_headers { http::mcp_headers(frame, &ParamHeaders::default()) } else { <_>::default() };
    let wrong = expected.iter().find(|(name, value)| {
        context.head.headers.get(*name).and_then(http::unwrapped) != http::unwrapped(value)
    });
    match (frame.kind(), wrong) {
        (Kind::Junk, _) => {
            Some(Frame::failure(id, mcp::PARSE_ERROR, "Parse error: the body is not valid JSON"))
        }
        (Kind::Stray, _) => {
            Some(Frame::failure(id, mcp::INVALID_REQUEST, "Invalid request: the body is not JSON-RPC"))
        }
        (_, Some((name, _))) => Some(Frame::failure(
            id,
            mcp::HEADER_MISMATCH,
            &format!("The header {name} is missing or contradicts the body"),
        )),
        _ => None,
    }
}

/// A request that waits for its answer. In the stateless era, dropping it before then cancels it.
pub(super) struct Exchange {
    client: Busy,
    number: Option<u64>,
    /// What to tell the session if the client hangs up.
    cancellation: Option<Frame>,
    /// Errors have statuses in the stateless era, but a probe is refused as by a server of the other.
    has_statuses: bool,
    keep_alive: KeepAlive,
}

impl Exchange {
    pub(super) fn new(client: &Busy, request: &Frame, is_stateless: bool) -> Self {
        Self {
            client: client.clone(),
            number: request.exchange,
            cancellation: is_stateless.then(|| request.id().map(cancellation)).flatten(),
            has_statuses: is_stateless && request.method() != "server/discover",
            keep_alive: if request.is_listening() { KeepAlive::On } else { KeepAlive::Off },
        }
    }

    /// The response, begun with its first piece, and whether it is an error.
    pub(super) async fn respond(
        self,
        mut pieces: mpsc::Receiver<Piece>,
    ) -> Result<(Response, bool), Refusal> {
        let keep_alive = self.keep_alive;
        match pieces.recv().await {
            Some(Piece::Answer(frame)) => Ok((answer(&frame, self.has_statuses), frame.error().is_some())),
            Some(Piece::Chunk(first)) => Ok((event_stream(vec![first], pieces, self, keep_alive), false)),
            Some(Piece::Reset) => Err(Refusal::Reset),
            None => Ok((event_stream(Vec::new(), pieces, self, keep_alive), false)),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(cancellation) = self.cancellation.take()
            && self.client.streams.abandon(self.number)
        {
            self.client.session.submit(cancellation);
        }
    }
}

pub(super) fn cancellation(id: Json) -> Frame {
    Frame::new(format!(
        r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#
    ))
}

/// A response of one message, with the status and the headers that it was recorded with.
pub(super) fn answer(frame: &Frame, has_statuses: bool) -> Response {
    let by_code = match frame.error_code().filter(|_| has_statuses) {
        Some(mcp::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code) if mcp::is_negotiation_error(code) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    };
    let status = frame
        .status()
        .filter(|status| *status >= 200)
        .and_then(|status| status.try_into().ok())
        .unwrap_or(by_code);
    let page = frame.http.as_ref().and_then(|http| http.body.clone()).filter(|_| !status.is_success());
    let kept: &[_] = if page.is_some() {
        &["www-authenticate", "retry-after", "content-type"]
    } else {
        &["www-authenticate", "retry-after"]
    };
    let mut response =
        http::respond(status, JSON, http::whole(page.map_or_else(|| frame.to_message(), Bytes::from)));
    for (name, value) in
        frame.http.iter().flat_map(|http| &http.headers).filter(|(name, _)| kept.contains(&name.as_str()))
    {
        http::set(response.headers_mut(), name, value);
    }
    response
}

/// What a stream sends while it has nothing to say.
#[derive(Clone, Copy)]
pub(super) enum KeepAlive {
    /// Nothing: a call that takes long may be meant to run into the client's timeout.
    Off,
    /// Comments, or clients would take an idle stream for a dead one.
    On,
}

/// `held` lives as long as the response does.
pub(super) fn event_stream(
    first: Vec<Bytes>,
    pieces: mpsc::Receiver<Piece>,
    held: impl Send + 'static,
    keep_alive: KeepAlive,
) -> Response {
    const KEEP_ALIVE: Duration = Duration::from_secs(15);
    let rest = stream::unfold((pieces, held, false), move |(mut pieces, held, is_mid_event)| async move {
        let piece = match keep_alive {
            KeepAlive::On if !is_mid_event => tokio::time::timeout(KEEP_ALIVE, pieces.recv())
                .await
                .unwrap_or(Some(Piece::Chunk(Bytes::from_static(b": keep-alive\n\n")))),
            _ => pieces.recv().await,
        };
        let chunk = match piece? {
            Piece::Chunk(chunk) => Ok(chunk),
            Piece::Answer(_) | Piece::Reset => Err(reset().await),
        };
        let is_mid_event = chunk.as_ref().is_ok_and(|chunk| !chunk.ends_with(b"\n\n"));
        Some((chunk, (pieces, held, is_mid_event)))
    });
    let mut response =
        http::respond(StatusCode::OK, EVENT_STREAM, http::streamed(stream::iter(first).map(Ok).chain(rest)));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    // Or nginx holds events back until its buffer is full.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// The error that breaks a response off, once what came before it has been written.
pub(super) async fn reset() -> io::Error {
    tokio::task::yield_now().await;
    io::ErrorKind::ConnectionReset.into()
}
