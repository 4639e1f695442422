//! The server's side of HTTP+SSE, the transport of 2024-11-05. A session lasts as long as its stream.

use hyper::StatusCode;
use mcpreel_replay::Fault;

use super::{
    clients::{Busy, Clients, Key},
    context::RequestContext,
    refusal::{Outcome, Refusal},
    streamable::{KeepAlive, NO_SUCH_SESSION, answer, event_stream},
    streams::{Accepts, Piece, Streams},
};
use crate::{
    http::{self, query},
    session::Stop,
};

pub(super) const MESSAGES: &str = "/sse/messages";

/// Ends the session when the stream that holds it closes.
struct Lease(Busy);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.session.stop(Stop::ClientLeft);
    }
}

pub(super) fn open(context: &RequestContext) -> Outcome {
    let (streams, id) = (Streams::single(), Clients::new_id());
    let (_, pieces) = streams.attach(None);
    let client = context.site.clients.open(&context.caller, context.lane(), &streams, streams.outlet())?;
    context.site.clients.name(Key::Legacy(id.clone()), &client);
    // The query may hold the token, which the client must send with its messages too.
    let rest = context.head.uri.query().map(|query| format!("&{query}")).unwrap_or_default();
    let endpoint = format!("event: endpoint\ndata: {MESSAGES}?session_id={id}{rest}\n\n");
    Ok(event_stream(vec![endpoint.into()], pieces, Lease(client), KeepAlive::On))
}

pub(super) async fn post(context: &RequestContext) -> Outcome {
    let id = query(&context.head.uri, "session_id").unwrap_or_default();
    let client = context.client(&Key::Legacy(id)).ok_or(NO_SUCH_SESSION)?;
    let mut frame = context.frame()?;
    client.streams.number(&mut frame);
    let (exchange, is_opening) = (frame.exchange, frame.method() == "initialize");
    // A status can go only in this response, and clients give up the whole session at one. The opening waits
    // for one, since a 401 is what starts OAuth. Any other request gets only a fault's, which is there at once.
    let takes_status = is_opening || context.site.pipeline.state.faults().list.iter().any(Fault::needs_http);
    let pieces = if takes_status { client.streams.begin(&frame, None, Accepts::Events) } else { None };
    client.session.submit(frame).done().await;
    let refusal = match pieces {
        Some(mut pieces) if is_opening => pieces.recv().await,
        Some(mut pieces) => pieces.try_recv().ok(),
        None => None,
    };
    client.streams.abandon(exchange);
    match refusal {
        Some(Piece::Answer(frame)) => Ok(answer(&frame, false)),
        Some(Piece::Reset) => Err(Refusal::Reset),
        _ => Ok(http::respond(StatusCode::ACCEPTED, "text/plain", http::whole("Accepted"))),
    }
}
