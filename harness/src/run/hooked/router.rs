//! Gives each message of one connection to the scope that is current when it comes.
//!
//! Each scope has a session of its own for the connection, a *segment*, which starts with the client's handshake
//! and listings. So a test's cassette is whole, whichever test opened the connection.

use std::{
    fmt,
    future::pending,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use anyhow::{anyhow, bail};
use futures_util::future::BoxFuture;
use mcpreel_cassettes::{End, Frame, Header, Kind as Message, lock, mcp};
use mcpreel_proxy::{Deliveries, Handle, Inbox, Link, Pipeline, Tell, Transport, Upstream};
use mcpreel_replay::{Delivery, MISS_CODE};
use tokio::{
    sync::{SetOnce, oneshot},
    task::JoinSet,
};

use super::{
    Origin, Run,
    live::{Input, Live, View, again},
    member::Member,
    scope::{Kind, Scope},
    target::{Target, mentioned},
};
use crate::{Action, Caller, Server, Settings, Start};

pub(super) struct Router {
    run: Arc<Run>,
    origin: Origin,
    target: Target,
    /// `Err` says why the live server cannot be used. A replay does not mind.
    live: Result<Arc<dyn Transport>, String>,
    stderr: Option<Tell>,
}

/// One client's connection.
struct Connection {
    router: Arc<Router>,
    /// The router's, as this connection's first message has shown it.
    target: Option<Target>,
    client: Arc<dyn Inbox>,
    live: Arc<Live>,
    input: Input,
    /// The one that was used last comes last.
    segments: Vec<Arc<Segment>>,
    /// The handshake, and each distinct listing.
    opening: Vec<Frame>,
    /// The temporary folders that groups have told the server of.
    temporary: Vec<String>,
    /// Set when a fault, a recording or the live server has ended the connection.
    death: Arc<SetOnce<End>>,
    readers: JoinSet<()>,
}

struct Segment {
    scope: Arc<Scope>,
    member: Arc<Member>,
    session: Handle,
    /// It has been given the opening.
    is_open: AtomicBool,
    /// A repeated request, whose answer the client must not get again.
    repeated: Mutex<Option<(Frame, oneshot::Sender<Frame>)>>,
    /// The server's requests that the client has yet to answer.
    asked: Mutex<Vec<Frame>>,
    /// A group's calls that have yet to be answered.
    calls: Mutex<Vec<Frame>>,
}

impl Router {
    /// A pipeline that only carries messages between a front and a router.
    pub(super) fn pipeline(
        run: &Arc<Run>,
        origin: Origin,
        target: Target,
        live: anyhow::Result<Arc<dyn Transport>>,
        stderr: Option<Tell>,
    ) -> anyhow::Result<(Arc<Server>, Arc<Pipeline>)> {
        let max_message = run.suite.settings(Some(&target.name)).max_message;
        let server = Server::proxy(
            &target.name,
            Settings { max_message, no_redact: Some(true), ..Settings::default() },
            Caller::Command,
        )?;
        let router = Self {
            run: run.clone(),
            origin,
            target,
            live: live.map_err(|why| format!("{why:#}")),
            stderr: stderr.clone(),
        };
        let pipeline = server.pipeline(Start {
            upstream: Ok(Upstream::Other(Arc::new(router))),
            environment: Vec::new(),
            stderr,
        })?;
        Ok((Arc::new(server), pipeline))
    }
}

impl Transport for Router {
    fn header(&self) -> Header {
        self.target.header.clone()
    }

    fn settings(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn serve(self: Arc<Self>, Link { inbox, frames, mut stop }: Link) -> BoxFuture<'static, End> {
        Box::pin(async move {
            let death = Arc::new(SetOnce::new());
            let mut connection = Connection {
                live: Live::new(self.live.clone().ok(), inbox.clone(), death.clone()),
                router: self,
                target: None,
                client: inbox,
                input: Input::new(frames),
                segments: Vec::new(),
                opening: Vec::new(),
                temporary: Vec::new(),
                death: death.clone(),
                readers: JoinSet::new(),
            };
            tokio::select! {
                () = connection.serve() => {}
                _ = death.wait() => {}
                _ = stop.changed() => {}
            }
            for segment in &connection.segments {
                segment.session.stop(None);
            }
            let end = connection.live.close(stop).await;
            death.get().cloned().unwrap_or(end)
        })
    }
}

impl fmt::Display for Router {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.target.name)
    }
}

impl Connection {
    /// Returns once the client has sent all, and has all its answers.
    async fn serve(&mut self) {
        while let Some(frame) = self.input.next().await {
            if let Err(why) = self.route(frame.clone()).await {
                for request in frame.messages().filter(|message| message.kind() == Message::Request) {
                    let Some(id) = request.id() else { continue };
                    let failure = Frame::failure(id, MISS_CODE, &format!("mcpreel: {why:#}"));
                    self.client.deliver(failure.in_exchange_of(&frame).into()).await;
                }
            }
        }
        self.live.expect_end();
        // The client has given those calls up, so their answers must not be recorded.
        if self.router.target.stops_reading_at_close && self.live.has_calls_under_way() {
            return;
        }
        for segment in &self.segments {
            segment.session.end_input().await;
        }
        while self.readers.join_next().await.is_some() {}
    }

    async fn route(&mut self, frame: Frame) -> anyhow::Result<()> {
        let Router { run, origin, .. } = &*self.router.clone();
        let origin = lock(&run.tracks).take_claim(&frame).unwrap_or_else(|| origin.clone());
        self.segments.retain(|segment| !segment.scope.state().is_over);
        let (scope, method) = (run.current(&origin), frame.method().into_owned());
        let own = self.segments.iter().position(|segment| Arc::ptr_eq(&segment.scope, &scope));
        if frame.kind() == Message::Response {
            self.reply(frame).await;
            return Ok(());
        }
        // These belong to what came before, which may have been another test.
        if ["notifications/initialized", "notifications/cancelled", "notifications/progress"]
            .contains(&&*method)
        {
            self.remember(&frame);
            if let Some(last) = self.segments.last() {
                last.session.send(frame).await;
            }
            return Ok(());
        }
        // A client's keep-alive must not give a cassette to whichever test it falls into.
        if method == "ping"
            && own.is_none()
            && !self.opening.is_empty()
            && let Some(id) = frame.id()
        {
            self.client.deliver(Frame::success(id, "{}").in_exchange_of(&frame).into()).await;
            return Ok(());
        }
        let segment = match own {
            Some(index) => self.segments.remove(index),
            None => self.open(scope, &frame).await?,
        };
        self.segments.push(segment.clone());
        if !segment.is_open.load(Relaxed)
            && method != "initialize"
            && let Some(refusal) = self.repeat_opening(&segment, &frame).await
        {
            if let Some(id) = frame.id() {
                self.client.deliver(refusal.with_id(id).in_exchange_of(&frame).into()).await;
            }
            return Ok(());
        }
        segment.is_open.store(true, Relaxed);
        let temporary = mentioned(frame.bytes(), &run.temporary_for(&origin));
        segment.member.define_temporary(&temporary)?;
        if segment.scope.kind == Kind::Group {
            self.temporary.extend(temporary);
            if frame.kind() == Message::Request && !mcp::is_housekeeping(&method) && !mcp::is_listing(&method)
            {
                lock(&segment.calls).push(frame.detached());
            }
        }
        self.remember(&frame);
        segment.session.send(frame).await;
        Ok(())
    }

    fn remember(&mut self, frame: &Frame) {
        let method = frame.method();
        if ["initialize", "notifications/initialized", "server/discover"].contains(&&*method)
            || (mcp::is_listing(&method) && method != "tasks/list")
        {
            match self.opening.iter_mut().find(|earlier| earlier.key() == frame.key()) {
                Some(earlier) => *earlier = frame.detached(),
                None => self.opening.push(frame.detached()),
            }
        }
    }

    /// Gives the client's answer to the segment that asked.
    async fn reply(&self, reply: Frame) {
        let has_asked =
            |segment: &&Arc<Segment>| lock(&segment.asked).iter().any(|request| reply.answers(request));
        if let Some(segment) = self.segments.iter().rev().find(has_asked).or(self.segments.last()) {
            lock(&segment.asked).retain(|request| !reply.answers(request));
            segment.session.send(reply).await;
        }
    }

    async fn open(&mut self, scope: Arc<Scope>, first: &Frame) -> anyhow::Result<Arc<Segment>> {
        let Router { run, target, live, stderr, .. } = &*self.router;
        let target = &*self.target.get_or_insert_with(|| target.clone().opened_by(first));
        let member = run.member(&scope, target).inspect_err(|error| _ = run.note_trouble(error))?;
        let server = &member.server;
        if let Some(obstacle) = &server.obstacle {
            bail!("{obstacle}");
        }
        if self.opening.is_empty() && server.state.is_unavailable()? {
            self.client.tell(&"the server is unavailable, as a fault demands");
            let end = End { exit: Some(1), died: true, ..End::default() };
            self.client.deliver(Delivery::Exit(end.clone())).await;
            _ = self.death.set(end);
            return pending().await;
        }
        member.define_temporary(&self.temporary)?;
        let view = View { live: self.live.clone(), header: scope.header(target) };
        let upstream = live.as_ref().map(|_| Upstream::Other(Arc::new(view))).map_err(|why| anyhow!("{why}"));
        let opened = server
            .pipeline(Start { upstream, environment: target.settings.clone(), stderr: stderr.clone() })
            .and_then(|it| it.open());
        let (session, deliveries) = opened.inspect_err(|error| server.note_trouble(format!("{error:#}")))?;
        scope.state().sessions.push(session.clone());
        let segment = Arc::new(Segment {
            scope,
            member,
            session,
            is_open: AtomicBool::new(false),
            repeated: Mutex::default(),
            asked: Mutex::default(),
            calls: Mutex::default(),
        });
        while self.readers.try_join_next().is_some() {}
        self.readers.spawn(segment.clone().read(
            deliveries,
            self.client.clone(),
            self.live.clone(),
            self.death.clone(),
        ));
        Ok(segment)
    }

    /// Returns the server's answer if it refuses the handshake, as it does when the client has yet to sign in.
    async fn repeat_opening(&mut self, segment: &Segment, next: &Frame) -> Option<Frame> {
        // Run alone, this test may ask for a listing that another has asked for now.
        let is_recorded = matches!(segment.member.server.action, Action::Record | Action::Append);
        for (index, earlier) in self.opening.clone().into_iter().enumerate() {
            let is_handshake = earlier.method().contains("initialize");
            if !is_handshake && (!is_recorded || earlier.key() == next.key()) {
                continue;
            }
            let frame = again(&earlier, &format!("opening-{index}"), next);
            let (sender, mut answer) = oneshot::channel();
            let is_request = frame.kind() == Message::Request;
            *lock(&segment.repeated) = is_request.then(|| (frame.clone(), sender));
            segment.session.repeat(frame).await;
            let answer = loop {
                tokio::select! {
                    answer = &mut answer => break answer.ok(),
                    reply = self.input.next_reply() => segment.session.send(reply).await,
                }
            };
            if let Some(answer) = answer
                && is_handshake
                && answer.error().is_some()
            {
                return Some(answer);
            }
        }
        None
    }
}

impl Segment {
    async fn read(
        self: Arc<Self>,
        mut deliveries: Deliveries,
        client: Arc<dyn Inbox>,
        live: Arc<Live>,
        death: Arc<SetOnce<End>>,
    ) {
        while let Some(delivery) = deliveries.next().await {
            if let Delivery::Message { frame, .. } = &delivery {
                if let Some((_, waiting)) =
                    lock(&self.repeated).take_if(|(request, _)| frame.answers(request))
                {
                    _ = waiting.send(frame.clone());
                    continue;
                }
                self.note(frame, &live);
            }
            let end = if let Delivery::Exit(end) = &delivery { Some(end.clone()) } else { None };
            client.deliver(delivery).await;
            if let Some(end) = end {
                _ = death.set(end);
            }
        }
        lock(&self.repeated).take();
        let end = self.session.ended().await;
        if let Some(error) = &end.error {
            self.member.server.note_trouble(error.clone());
        }
        if end.died || end.error.is_some() {
            _ = death.set(end);
        }
    }

    fn note(&self, from_server: &Frame, live: &Live) {
        if from_server.kind() == Message::Request {
            lock(&self.asked).push(from_server.detached());
        }
        let answered: Vec<_> =
            lock(&self.calls).extract_if(.., |request| from_server.answers(request)).collect();
        for request in answered {
            self.scope.note_ids(&request, from_server);
            if !live.has_seen(&request) {
                live.note_replayed(request, from_server.detached());
            }
        }
    }
}
