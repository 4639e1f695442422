//! A client of Streamable HTTP, in both its eras, on behalf of one that speaks something else.

mod general;
mod session;

use std::{
    collections::{HashMap, VecDeque},
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, bail};
use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use general::Cursor;
use hyper::Method;
use mcpreel_cassettes::{Frame, Id, Kind, mcp};
use session::SessionState;
use tokio::{
    sync::{Notify, RwLock, watch},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{
    Owed, Pool, Reply,
    bridge::{Bridge, fail},
    legacy,
};
use crate::{
    Inbox,
    http::{ParamHeaders, SESSION, is_event_stream},
    lock,
};

/// Each waiting request holds a connection, so a client that sends more than this is made to wait.
const MOST_IN_FLIGHT: usize = 256;

struct Client {
    pool: Pool,
    inbox: Arc<dyn Inbox>,
    session: Mutex<SessionState>,
    reopening: tokio::sync::Mutex<()>,
    /// Changes when a new session takes the place of one that has expired.
    reopened: watch::Sender<()>,
    param_headers: Mutex<ParamHeaders>,
    /// The requests that have been neither answered, on any stream, nor cancelled.
    awaited: watch::Sender<Owed>,
    /// Whether the general stream is open, or may be again.
    has_general: watch::Sender<bool>,
    /// Cuts its backoff short.
    needs_general: Notify,
    /// Shared by the frames that are on their way to the client.
    passing: RwLock<()>,
}

type Posting = BoxFuture<'static, anyhow::Result<Reply>>;

enum Begun {
    Posted(Posting),
    /// The server speaks the legacy transport, and has yet to get the frame.
    Legacy(Box<legacy::Stream>),
}

pub(super) async fn run(bridge: &mut Bridge, stop: impl Future) -> anyhow::Result<()> {
    let client = Arc::new(Client {
        pool: bridge.pool.clone(),
        inbox: bridge.inbox.clone(),
        session: Mutex::default(),
        param_headers: Mutex::default(),
        reopening: <_>::default(),
        reopened: <_>::default(),
        awaited: <_>::default(),
        has_general: <_>::default(),
        needs_general: Notify::new(),
        passing: RwLock::default(),
    });
    let outcome = tokio::select! {
        outcome = client.serve(bridge) => outcome,
        _ = stop => Ok(()),
    };
    let headers = lock(&client.session).all_headers();
    if headers.contains_key(SESSION) {
        let ending = client.pool.send(Method::DELETE, client.pool.remote.path(), headers, Bytes::new());
        _ = timeout(Duration::from_millis(800), ending).await;
    }
    outcome
}

impl Client {
    async fn serve(self: &Arc<Self>, bridge: &mut Bridge) -> anyhow::Result<()> {
        self.pool.warm_up().await?;
        // The answers that are owed, and the streams that last as long as the session does.
        let (mut calls, mut streams) = (JoinSet::new(), JoinSet::new());
        let mut general: Option<AbortHandle> = None;
        let mut stateless = HashMap::<Id, AbortHandle>::new();
        let mut held = VecDeque::new();
        while let Some(frame) = if held.is_empty() { bridge.frames.recv().await } else { held.pop_front() } {
            stateless.retain(|_, call| !call.is_finished());
            while calls.try_join_next().or(streams.try_join_next()).is_some() {}
            self.awaited.send_modify(|awaited| awaited.handle_client(&frame));
            lock(&self.session).handle_client(&frame);
            // With no session, closing the response is the only way to cancel.
            if let Some(call) = frame.cancels().and_then(|id| stateless.remove(&id.into())) {
                call.abort();
                continue;
            }
            let reply = match self.begin(&frame).await {
                Ok(Begun::Posted(reply)) => reply,
                Ok(Begun::Legacy(stream)) => return legacy::run(bridge, *stream, frame).await,
                Err(error) => {
                    fail(&*self.inbox, &frame, &error).await;
                    return Err(error);
                }
            };
            let (id, method) = (frame.id().map(Id::from), frame.method().into_owned());
            let (is_stateless, is_listening) = (frame.is_stateless(), frame.is_listening());
            let is_request = matches!(frame.kind(), Kind::Request | Kind::Batch);
            let exchange = self.clone().exchange(frame, reply);
            // What comes after a handshake or a notification may depend on it, so they keep their order.
            if method == "initialize" {
                self.await_handshake(exchange, bridge, &mut held).await;
            } else if !is_request {
                exchange.await;
            } else {
                while calls.len() >= MOST_IN_FLIGHT {
                    calls.join_next().await;
                }
                let call = if is_listening { streams.spawn(exchange) } else { calls.spawn(exchange) };
                stateless.extend(id.filter(|_| is_stateless).map(|id| (id, call)));
            }
            if method == "notifications/initialized" {
                self.has_general.send_replace(true);
                if let Some(earlier) = general.replace(streams.spawn(self.clone().listen())) {
                    earlier.abort();
                }
            }
        }
        while calls.join_next().await.is_some() {}
        // The last answer may have come on the general stream, whose task ends with this one.
        drop(self.passing.write().await);
        Ok(())
    }

    /// Waits for the answer to `initialize`. A server may ping first, so the client's responses go on, and its
    /// other frames are `held`.
    async fn await_handshake(
        self: &Arc<Self>,
        opening: impl Future<Output = ()>,
        bridge: &mut Bridge,
        held: &mut VecDeque<Frame>,
    ) {
        let mut opening = pin!(opening);
        while held.len() < MOST_IN_FLIGHT {
            let frame = tokio::select! {
                () = &mut opening => return,
                Some(frame) = bridge.frames.recv() => frame,
            };
            if frame.kind() == Kind::Response {
                self.clone().exchange(frame.clone(), self.posting(frame)).await;
            } else {
                held.push_back(frame);
            }
        }
        opening.await;
    }

    fn posting(self: &Arc<Self>, frame: Frame) -> Posting {
        let client = self.clone();
        async move { client.post(&frame).await }.boxed()
    }

    /// Posts a frame, and while the server's transport is unknown, waits for the reply that shows it.
    async fn begin(self: &Arc<Self>, frame: &Frame) -> anyhow::Result<Begun> {
        /// A legacy server refuses a POST at once, and a slow call must not hold up its own cancellation.
        const PATIENCE: Duration = Duration::from_secs(1);
        let mut posting = self.posting(frame.clone());
        let found = match self.pool.remote.0.is_legacy.get() {
            Some(false) => return Ok(Begun::Posted(posting)),
            Some(true) => legacy::open(&self.pool, frame, self.limit()).await?,
            None => {
                let patience = if mcp::is_housekeeping(&frame.method()) { Duration::MAX } else { PATIENCE };
                let Ok(reply) = timeout(patience, &mut posting).await else {
                    return Ok(Begun::Posted(posting));
                };
                let mut reply = reply?;
                self.pool.detect_legacy(&mut reply, frame, self.limit()).await.ok_or(reply)
            }
        };
        Ok(match found {
            Ok(stream) => Begun::Legacy(Box::new(stream)),
            Err(reply) => Begun::Posted(async { Ok(reply) }.boxed()),
        })
    }

    fn limit(&self) -> usize {
        self.inbox.max_message()
    }

    async fn exchange(self: Arc<Self>, frame: Frame, reply: Posting) {
        let outcome = self.try_exchange(&frame, reply).await;
        // A server may well end the response to a cancelled request without an answer.
        if let Some(error) = outcome.err()
            && !self.awaited.borrow().has_settled(&frame)
        {
            self.awaited.send_modify(|awaited| awaited.forget(&frame));
            self.inbox.tell(&format_args!("{error:#}"));
            fail(&*self.inbox, &frame, &error).await;
        }
    }

    async fn try_exchange(&self, request: &Frame, reply: Posting) -> anyhow::Result<()> {
        const MOST_FRUITLESS: u32 = 4;
        let (remote, mut reply) = (&self.pool.remote, reply.await?);
        reply.tell_advice(&*self.inbox);
        if !request.messages().any(|message| message.kind() == Kind::Request) {
            // Nothing waits for an answer, and a client could do nothing with an error that has no id.
            if !reply.status.is_success() {
                self.inbox.tell(&format_args!("{remote} refused a message with {}", reply.status));
            }
            return Ok(());
        }
        let mut cursor = Cursor::default();
        let read = loop {
            let read = self.relay(&mut reply, Some(request), &mut cursor).await;
            let is_done = read.as_ref().is_ok_and(|is_answered| *is_answered || request.is_listening());
            if !reply.status.is_success() || is_done || self.awaited.borrow().has_settled(request) {
                return Ok(());
            }
            if cursor.last_event.is_none()
                || request.is_stateless()
                || read.as_ref().is_err_and(is_unreadable)
            {
                break read;
            }
            reply = loop {
                cursor.fruitless += 1;
                if cursor.fruitless > MOST_FRUITLESS {
                    bail!(
                        "{remote} ended its response with no answer to {}, and does not resume it",
                        request.short_title()
                    );
                }
                sleep(cursor.pause()).await;
                match self.get(&mut cursor).await {
                    Ok(resumed) if !resumed.is_temporary_refusal() => break resumed,
                    _ => {}
                }
            };
        };
        if let Some(answer) = reply.misnamed.take().and_then(|answer| answer.about(request)) {
            self.pass_on(answer, None).await;
            return Ok(());
        }
        read.with_context(|| format!("cannot read the answer from {remote}"))?;
        self.wait_for_general(request, &reply).await;
        bail!("{remote} ended its response with no answer to {}", request.short_title())
    }

    /// Some servers only accept a request, and answer it on the general stream.
    async fn wait_for_general(&self, request: &Frame, reply: &Reply) {
        /// A stream that ends early has more likely been cut.
        const GRACE: Duration = Duration::from_secs(2);
        let patience =
            if reply.status == 202 && !is_event_stream(&reply.headers) { Duration::MAX } else { GRACE };
        let (mut awaited, mut has_general) = (self.awaited.subscribe(), self.has_general.subscribe());
        self.needs_general.notify_one();
        tokio::select! {
            _ = awaited.wait_for(|awaited| awaited.has_settled(request)).map(drop) => {}
            _ = has_general.wait_for(|has| !has).map(drop) => {}
            () = sleep(patience) => {}
        }
    }

    /// Passes on a reply's messages until it ends, or `request` has had its last answer. True in that case.
    async fn relay(
        &self,
        reply: &mut Reply,
        request: Option<&Frame>,
        cursor: &mut Cursor,
    ) -> anyhow::Result<bool> {
        while let Some(event) = reply.event().await? {
            if let Some(id) =
                event.id.as_ref().filter(|id| !id.is_empty() && cursor.last_event.as_ref() != Some(id))
            {
                cursor.last_event = Some(id.clone());
                // A server that has us poll for an answer shows by new ids that it is still at work.
                if request.is_some() {
                    cursor.fruitless = 0;
                }
            }
            cursor.retry = event.retry.or(cursor.retry);
            if !cursor.seen.insert(&event) && cursor.is_resumed {
                continue;
            }
            let Some(frame) = reply.frame_of(event, request) else { continue };
            cursor.fruitless = 0;
            match &*request.map(Frame::method).unwrap_or_default() {
                "tools/list" => lock(&self.param_headers).learn(&frame),
                "initialize" => lock(&self.session).learn_version(&frame),
                _ => {}
            }
            // Over HTTP, the TypeScript client takes a list in answer to one request. On stdio no client does.
            let is_list =
                frame.kind() == Kind::Batch && request.is_some_and(|request| request.kind() != Kind::Batch);
            let messages = if is_list { frame.messages().collect() } else { vec![frame] };
            let mut is_answered = false;
            for message in messages {
                let is_answer = matches!(message.kind(), Kind::Response | Kind::Batch);
                reply.misnamed.take_if(|misnamed| self.awaited.borrow().awaits(misnamed));
                is_answered |= self.pass_on(message, request).await && is_answer;
            }
            if is_answered {
                // A stream that is read to its end leaves a connection that can be used again.
                _ = timeout(Duration::from_millis(50), reply.chunk()).await;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether `request` is settled with this frame.
    async fn pass_on(&self, frame: Frame, request: Option<&Frame>) -> bool {
        let _passing = self.passing.read().await;
        // Both come first, since the client may use the id again as soon as it has the answer.
        self.awaited.send_modify(|awaited| awaited.handle_server(&frame));
        let is_settled = request.is_some_and(|request| self.awaited.borrow().has_settled(request));
        self.inbox.handle_server(frame).await;
        is_settled
    }
}

/// Whether we would not take the body, as opposed to the connection breaking.
fn is_unreadable(error: &anyhow::Error) -> bool {
    !error.is::<hyper::Error>()
}
