//! HTTP in front of HTTP: a reverse proxy that shows the session each frame before its bytes go on.

mod rewrite;
mod tap;

use http_body_util::BodyExt;
use hyper::{Method, StatusCode};
use mcpreel_cassettes::{Frame, Kind};
use mcpreel_replay::{Delivery, Disposition};
use rewrite::{inbound, outbound, with_query};
use tap::Tap;
use tokio::sync::mpsc;

use super::{
    clients::{Busy, Key},
    context::RequestContext,
    refusal::{Outcome, Refusal},
    streamable::{self, Exchange, NO_SUCH_SESSION},
    streams::Piece,
};
use crate::{
    Inbox,
    back::remote::{Pool, Reply, relay},
    http::{self, LAST_EVENT, SESSION},
    lock,
    session::Stop,
    tell,
};

/// A path that is not MCP's, such as `/.well-known/…`. It may carry tokens, and none of it is stored.
pub(super) async fn pass_through(context: RequestContext, pool: Pool) -> Outcome {
    let path = with_query(context.head.uri.path(), None, &context)?;
    let response =
        pool.send_once(context.head.method.clone(), path, outbound(&context), context.body.clone()).await?;
    let (head, body) = response.into_parts();
    Ok(inbound(
        head.status,
        head.headers,
        body.map_err(std::io::Error::other).boxed_unsync(),
        &context,
        &pool,
    ))
}

pub(super) async fn exchange(context: RequestContext, pool: Pool) -> Outcome {
    if context.caller.name.is_some()
        && context
            .head
            .headers
            .get_all(SESSION)
            .iter()
            .any(|id| Some(id.as_bytes()) != context.header(SESSION).map(str::as_bytes))
    {
        return Err((StatusCode::BAD_REQUEST, "a request has one Mcp-Session-Id, in ASCII").into());
    }
    let mut request = (context.head.method == Method::POST).then(|| context.frame()).transpose()?;
    let is_opening = request.as_ref().is_some_and(|request| request.method() == "initialize");
    let client = client_for(&context, is_opening)?;
    let mut pieces = None;
    if let Some(request) = &mut request {
        client.streams.number(request);
        let take_over = || pieces = client.streams.begin(request, None, streamable::accepts(&context));
        if client.session.tap_client(request, take_over).ok_or(Refusal::Reset)? == Disposition::Stopped {
            let pieces = pieces.ok_or(Refusal::Reset)?;
            return Ok(Exchange::new(&client, request, request.is_stateless()).respond(pieces).await?.0);
        }
    }
    if !client.session.sync().await {
        return Err(Refusal::Reset);
    }
    if let Some(request) = request.as_ref().filter(|_| pieces.is_none()) {
        lock(&client.awaited).handle_client(request);
    }
    let is_waiting =
        request.as_ref().is_some_and(|request| request.kind() == Kind::Request && request.is_stateless());
    let mut tap = Tap {
        client,
        request,
        is_waiting,
        is_resumed: context.head.headers.contains_key(LAST_EVENT),
        misnamed: None,
    };
    let own = pool.remote.path();
    let sending = async {
        let path = if context.head.uri.query().is_some() {
            with_query(own.path(), own.query(), &context)?
        } else {
            own
        };
        let response =
            pool.send(context.head.method.clone(), path, outbound(&context), context.body.clone()).await?;
        Ok(Reply::new(response, context.limit()).await?)
    };
    let reply: Result<_, Refusal> = tokio::select! {
        biased;
        reply = sending => reply,
        _ = tap.client.session.ended() => Err(Refusal::Reset),
    };
    let mut reply = reply.inspect_err(|refusal| {
        if matches!(refusal, Refusal::Status(..)) {
            context.site.pipeline.note_lost_request();
        }
        tap.give_up(is_opening);
    })?;
    if let Some(request) = &tap.request
        && pool.detect_legacy(&mut reply, request, context.limit()).await.is_some()
    {
        tap.give_up(true);
        return Box::pin(streamable::serve(context)).await;
    }
    if tap.request.is_some() {
        reply.tell_advice(&*tap.client.session);
    }
    let id = http::text_of(&reply.headers, SESSION);
    let is_renamed = id.is_some() && id != context.header(SESSION);
    if (is_opening || is_renamed) && reply.status.is_success() {
        let id = id.map(|id| Key::Session(id.to_owned()));
        context.site.clients.name(id.unwrap_or_else(|| context.lane_key()), &tap.client);
    }
    if let Some(pieces) = pieces
        && let Some(request) = tap.request.take()
    {
        return Box::pin(answer_through_faults(&tap.client, request, reply, pieces)).await;
    }
    let in_session = context.header(SESSION).is_some();
    let is_over = match (&tap.request, &context.head.method) {
        _ if is_opening => !reply.status.is_success(),
        (Some(request), _) => in_session && !request.is_stateless() && reply.has_lost_session(request),
        (None, &Method::DELETE) => {
            in_session && (reply.status.is_success() || reply.status == StatusCode::NOT_FOUND)
        }
        // A 404 to a GET may only mean that the server has no route for it.
        (None, _) => false,
    };
    let (status, client) = (reply.status, tap.client.clone());
    let (headers, body) = tap.pass_on(reply).await?;
    if is_over {
        client.session.stop(Stop::ClientLeft);
        client.session.ended().await;
    }
    Ok(inbound(status, headers, body, &context, &pool))
}

/// A faulted answer is no longer the server's own, so it goes out as any other front's would.
async fn answer_through_faults(
    client: &Busy,
    request: Frame,
    reply: Reply,
    pieces: mpsc::Receiver<Piece>,
) -> Outcome {
    let id = reply.headers.get(SESSION).cloned();
    let (exchange, client) = (Exchange::new(client, &request, request.is_stateless()), client.clone());
    tokio::spawn(async move {
        let relayed = tokio::select! {
            relayed = relay(reply, &request, &*client.session) => relayed,
            _ = client.session.ended() => Ok(()),
        };
        if let Err(error) = relayed {
            tell(format_args!("{error:#}"));
            client.session.deliver(Delivery::Disconnect { exchange: request.exchange }).await;
        }
    });
    let mut response = exchange.respond(pieces).await?.0;
    response.headers_mut().extend(id.map(|id| (SESSION, id)));
    Ok(response)
}

/// The server says which requests make a session; we only follow.
fn client_for(context: &RequestContext, is_opening: bool) -> Result<Busy, Refusal> {
    let clients = &context.site.clients;
    let key = context.header(SESSION).map_or_else(|| context.lane_key(), |id| Key::Session(id.to_owned()));
    let known = context.client(&key);
    // The server may still know a session that we do not, and nothing shows whose that is.
    if known.is_none() && context.caller.name.is_some() && matches!(key, Key::Session(_)) {
        return Err(NO_SUCH_SESSION.into());
    }
    if is_opening {
        return clients.open_tap(&context.caller);
    }
    if let Some(client) = known {
        return Ok(client);
    }
    if clients.was_killed(&key) {
        return Err(NO_SUCH_SESSION.into());
    }
    let client = clients.open_tap(&context.caller)?;
    clients.name(key, &client);
    Ok(client)
}
