//! HTTP in front of HTTP: a reverse proxy that shows the session each frame before its bytes go on.

use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use hyper::{
    HeaderMap, Method, StatusCode,
    header::{self, HeaderName},
    http::uri::PathAndQuery,
};
use mcpreel_cassettes::{Event, Frame, Kind, Side};
use mcpreel_replay::{Delivery, Passage};

use super::{
    clients::{Busy, Key},
    routes::{Outcome, Refusal, Visit},
    streamable::{self, Exchange, NO_SUCH_SESSION, reset},
};
use crate::{
    back::remote::{Pool, Reply, relay},
    http::{self, Body, LAST_EVENT, Response, SESSION},
    lock,
    session::Stop,
    tell,
};

/// A path that is not MCP's, such as `/.well-known/…`. It may carry tokens, and none of it is stored.
pub(super) async fn pass_through(visit: Visit, pool: Pool) -> Outcome {
    let path = with_query(visit.head.uri.path(), None, &visit)?;
    let response =
        pool.send_once(visit.head.method.clone(), path, outbound(&visit), visit.body.clone()).await?;
    let (head, body) = response.into_parts();
    Ok(inbound(head.status, head.headers, body.map_err(std::io::Error::other).boxed_unsync(), &visit, &pool))
}

pub(super) async fn exchange(visit: Visit, pool: Pool) -> Outcome {
    let mut request = (visit.head.method == Method::POST).then(|| visit.frame()).transpose()?;
    let is_opening = request.as_ref().is_some_and(|request| request.method() == "initialize");
    let client = client_for(&visit, is_opening)?;
    let mut pieces = None;
    if let Some(request) = &mut request {
        client.streams.number(request);
        let take_over = || pieces = client.streams.begin(request, None, streamable::takes_events(&visit));
        if client.session.tap_client(request, take_over).ok_or(Refusal::Reset)? == Passage::Stopped {
            let pieces = pieces.ok_or(Refusal::Reset)?;
            return Ok(Exchange::new(&client, request, request.is_stateless()).respond(pieces).await?.0);
        }
    }
    let is_waiting =
        request.as_ref().is_some_and(|request| request.kind() == Kind::Request && request.is_stateless());
    let mut tap =
        Tap { client, request, is_waiting, is_resumed: visit.head.headers.contains_key(LAST_EVENT) };
    let own = pool.remote.path();
    let sending = async {
        let path =
            if visit.head.uri.query().is_some() { with_query(own.path(), own.query(), &visit)? } else { own };
        let response =
            pool.send(visit.head.method.clone(), path, || outbound(&visit), visit.body.clone()).await?;
        Ok(Reply::new(response, visit.limit()).await?)
    };
    let reply: Result<_, Refusal> = tokio::select! {
        biased;
        reply = sending => reply,
        _ = tap.client.session.ended() => Err(Refusal::Reset),
    };
    let reply = reply.inspect_err(|refusal| {
        if matches!(refusal, Refusal::Status(..)) {
            visit.site.pipeline.note_lost_request();
        }
        tap.give_up(is_opening);
    })?;
    if let Some(request) = &tap.request
        && pool.detect_legacy(&reply, request, visit.limit()).await.is_some()
    {
        tap.give_up(true);
        return Box::pin(streamable::serve(visit)).await;
    }
    if is_opening && reply.status.is_success() {
        let id = http::text_of(&reply.headers, SESSION).map(|id| Key::Session(id.to_owned()));
        visit
            .site
            .clients
            .name(id.unwrap_or_else(|| Key::Lane(visit.lane().unwrap_or_default())), &tap.client);
    }
    // A faulted answer is no longer the server's own, so it goes out as any other front's would.
    if let Some(pieces) = pieces
        && let Some(request) = tap.request.clone()
    {
        let id = reply.headers.get(SESSION).cloned();
        tap.is_waiting = false;
        let (client, exchange) =
            (tap.client.clone(), Exchange::new(&tap.client, &request, request.is_stateless()));
        tokio::spawn(async move {
            let relayed = tokio::select! {
                relayed = relay(reply, &request, &client.session) => relayed,
                _ = client.session.ended() => Ok(()),
            };
            if let Err(error) = relayed {
                tell(format_args!("{error:#}"));
                client.session.interject(Delivery::Disconnect { exchange: request.exchange }).await;
            }
        });
        let mut response = exchange.respond(pieces).await?.0;
        response.headers_mut().extend(id.map(|id| (SESSION, id)));
        return Ok(response);
    }
    let is_over = match visit.head.method {
        _ if is_opening => !reply.status.is_success(),
        Method::DELETE if reply.status.is_success() => visit.header(SESSION).is_some(),
        _ => {
            reply.status == StatusCode::NOT_FOUND
                && visit.header(SESSION).is_some()
                && !tap.request.as_ref().is_some_and(Frame::is_stateless)
        }
    };
    let (status, client) = (reply.status, tap.client.clone());
    let (headers, body) = tap.pass_on(reply).await?;
    if is_over {
        client.session.stop(Stop::ClientLeft);
        client.session.ended().await;
    }
    Ok(inbound(status, headers, body, &visit, &pool))
}

/// The server says which requests make a session; we only follow.
fn client_for(visit: &Visit, is_opening: bool) -> Result<Busy, Refusal> {
    let clients = &visit.site.clients;
    let key = visit
        .header(SESSION)
        .map_or_else(|| Key::Lane(visit.lane().unwrap_or_default()), |id| Key::Session(id.to_owned()));
    if is_opening {
        return clients.open_tap();
    }
    if let Some(client) = clients.get(&key) {
        return Ok(client);
    }
    if clients.was_killed(&key) {
        return Err(NO_SUCH_SESSION.into());
    }
    clients.open_tap().inspect(|client| clients.name(key, client))
}

/// Watches one response go by.
struct Tap {
    client: Busy,
    request: Option<Frame>,
    /// A stateless request that has had no answer. Its client cancels it by hanging up.
    is_waiting: bool,
    is_resumed: bool,
}

impl Tap {
    fn give_up(&mut self, ends_session: bool) {
        self.is_waiting = false;
        self.client.streams.abandon(self.request.as_ref().and_then(|request| request.exchange));
        if ends_session {
            self.client.session.stop(Stop::ClientLeft);
        }
    }

    async fn pass_on(mut self, mut reply: Reply) -> Result<(HeaderMap, Body), Refusal> {
        const SMALL: u64 = 256 * 1024;
        if !reply.status.is_success() {
            self.store(&mut reply)?;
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
        self.store(reply)?;
        Ok(chunk?)
    }

    fn store(&mut self, reply: &mut Reply) -> Result<(), Refusal> {
        const MOST_REMEMBERED: usize = 1000;
        while let Some(event) = reply.take_ready() {
            let is_new = event.id.clone().is_none_or(|id| {
                let mut seen = lock(&self.client.events);
                if seen.len() >= MOST_REMEMBERED {
                    seen.clear();
                }
                seen.insert(id) || !self.is_resumed
            });
            // The refusal of a GET or a DELETE answers no message.
            let counts = is_new && (self.request.is_some() || reply.status.is_success());
            let Some(frame) = reply.frame_of(event, self.request.as_ref()).filter(|_| counts) else {
                continue;
            };
            self.is_waiting &= frame.kind() != Kind::Response;
            if !self.client.session.record(&Event::Message(Side::Server, frame)) {
                return Err(Refusal::Reset);
            }
        }
        Ok(())
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some(request) = self.request.as_ref().filter(|_| self.is_waiting) {
            self.client.streams.abandon(request.exchange);
            request.id().map(|id| {
                self.client.session.tap_client(&streamable::cancellation(id).in_exchange_of(request), || {})
            });
        }
    }
}

/// A path with the server's own query and the client's, less what was meant for us.
fn with_query(path: &str, own: Option<&str>, visit: &Visit) -> Result<PathAndQuery, Refusal> {
    let is_ours = |pair: &str| {
        let is_token = |token: &str| {
            visit.site.guard.is_token(&percent_encoding::percent_decode_str(token).decode_utf8_lossy())
        };
        pair.starts_with("lane=") || pair.strip_prefix("token=").is_some_and(is_token)
    };
    let theirs =
        visit.head.uri.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !is_ours(pair));
    let query = own.into_iter().chain(theirs).collect::<Vec<_>>().join("&");
    let target = if query.is_empty() { path.parse() } else { format!("{path}?{query}").parse() };
    target.map_err(|_| (StatusCode::BAD_REQUEST, "the path is not valid").into())
}

fn outbound(visit: &Visit) -> HeaderMap {
    // We have judged the origin, and the server would take ours for a foreign one.
    let mut headers = end_to_end(visit.head.headers.clone(), &[header::ORIGIN, header::EXPECT]);
    // What is compressed in a way that we cannot read could be neither stored nor redacted.
    if let Some(offered) = visit.header(header::ACCEPT_ENCODING) {
        let is_known = |offer: &&str| {
            ["gzip", "deflate", "br", "identity"].iter().any(|known| offer.trim_start().starts_with(known))
        };
        let known = offered.split(',').filter(is_known).collect::<Vec<_>>().join(",");
        http::set(&mut headers, header::ACCEPT_ENCODING, known.trim_start());
    }
    headers
}

fn inbound(status: StatusCode, headers: HeaderMap, body: Body, visit: &Visit, pool: &Pool) -> Response {
    // A page gets what --allow-origin gives it, whatever the server would allow.
    let mut headers = end_to_end(headers, &[header::ACCESS_CONTROL_ALLOW_ORIGIN]);
    if let Some(path) =
        http::text_of(&headers, header::LOCATION).and_then(|location| pool.remote.own_path(location))
    {
        let path = if path.path() == pool.remote.path().path() { "/mcp" } else { path.as_str() };
        let ours = format!("http://{}{path}", visit.header(header::HOST).unwrap_or("localhost"));
        http::set(&mut headers, header::LOCATION, &ours);
    }
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// Without the headers that describe one connection, and without `others`.
fn end_to_end(mut headers: HeaderMap, others: &[HeaderName]) -> HeaderMap {
    static ALWAYS: [HeaderName; 6] = [
        header::CONNECTION,
        HeaderName::from_static("keep-alive"),
        header::PROXY_AUTHORIZATION,
        header::TE,
        header::TRANSFER_ENCODING,
        header::UPGRADE,
    ];
    let named = headers.get_all(header::CONNECTION);
    let is_dropped = |name: &&HeaderName| {
        let is_among = |names: &str| names.split(',').any(|it| it.trim().eq_ignore_ascii_case(name.as_str()));
        ALWAYS.contains(name)
            || others.contains(name)
            || named.iter().flat_map(|names| names.to_str()).any(is_among)
    };
    let dropped: Vec<_> = headers.keys().filter(is_dropped).cloned().collect();
    dropped.into_iter().for_each(|name| _ = headers.remove(name));
    headers
}
