//! One client's way through the pipeline.
//!
//! Whoever has read a frame, a thread or a task, takes it through the stages and writes out what comes
//! of it. So no frame changes threads, and a reader that cannot write stops reading.

mod lazy;
mod stages;
mod supervise;
mod write;

use std::{
    fmt::Display,
    sync::{Arc, Mutex, atomic::AtomicU64},
};

use futures_util::future::BoxFuture;
use mcpreel_cassettes::{Caller, End, Event, Frame};
use mcpreel_replay::{Delivery, Disposition, Lane};
use stages::{Done, Stages, Step};
use tokio::{
    sync::{Mutex as AsyncMutex, Notify, SetOnce},
    task::JoinHandle,
};

use crate::{Inbox, Pipeline, lock, outlet::Outlet, platform::Signal};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stop {
    /// The client is gone, so closing the server down is left to us.
    ClientLeft,
    Signalled(Signal),
    /// A fault or a recording says that the server dies now.
    Exit(End),
    Failed(String),
}

/// A front gives it the client's frames in order, with [`Self::handle_client`] or [`Self::submit`], and then
/// either [`Self::handle_client_end`] or [`Self::stop`]. The cassette is complete once [`Self::ended`] returns.
/// Any thread may call it, but it must be opened inside a runtime.
pub(crate) struct Session {
    pub(crate) pipeline: Arc<Pipeline>,
    inner: Mutex<Inner>,
    /// Whoever holds an outlet empties its queue, which keeps the order of the frames.
    client: AsyncMutex<Option<Box<dyn Outlet<Delivery>>>>,
    server: AsyncMutex<Option<Box<dyn Outlet<Frame>>>>,
    /// Tells the task that supervises the session to look again.
    changed: Notify,
    /// How many of the stored events are known to be on the disk.
    synced: AtomicU64,
    end: SetOnce<End>,
}

struct Inner {
    stages: Stages,
    has_server: bool,
    /// Left here for the next writer, so that starting a server need not wait for its turn.
    new_server: Option<Box<dyn Outlet<Frame>>>,
    client_has_ended: bool,
    server_is_silent: bool,
    stop: Option<Stop>,
    /// Signals that are for the server alone.
    signals: Vec<Signal>,
}

/// The queues that a step has added to.
#[derive(Clone, Copy, Default)]
struct Work {
    client: bool,
    server: bool,
}

/// What is still being written to a slow peer. That is a task of its own, so dropping this tears no message.
pub(crate) struct Writing(Option<JoinHandle<()>>);

impl Writing {
    pub(crate) async fn done(self) {
        if let Some(task) = self.0 {
            _ = task.await;
        }
    }
}

impl Session {
    /// Opens a session, and starts its server unless the player comes first.
    pub(crate) fn open(
        pipeline: &Arc<Pipeline>,
        client: impl Outlet<Delivery> + 'static,
    ) -> anyhow::Result<Arc<Self>> {
        Self::open_for(pipeline, None, None, client)
    }

    /// The same for a `peer` on the network. With none, the caller is whoever started this process.
    pub(crate) fn open_for(
        pipeline: &Arc<Pipeline>,
        peer: Option<&Caller>,
        lane: Option<Lane>,
        client: impl Outlet<Delivery> + 'static,
    ) -> anyhow::Result<Arc<Self>> {
        let own_lane = if lane.is_none() { Some(pipeline.state.new_lane()) } else { None };
        let session = Self::new(pipeline, peer, lane.or(own_lane.clone()).unwrap_or_default(), client);
        let back = if pipeline.backend.tape().is_none() { session.start_server()? } else { None };
        tokio::spawn(session.clone().supervise(back, own_lane.filter(|lane| !lane.is_empty())));
        Ok(session)
    }

    /// Opens a session for a reverse proxy, which talks to the server itself and only shows us the frames.
    pub(crate) fn open_tap(
        pipeline: &Arc<Pipeline>,
        peer: &Caller,
        client: impl Outlet<Delivery> + 'static,
    ) -> Arc<Self> {
        let session = Self::new(pipeline, Some(peer), Lane::default(), client);
        session.simple_step(|stages, step| stages.start_recording(step));
        tokio::spawn(session.clone().supervise(None, None));
        session
    }

    fn new(
        pipeline: &Arc<Pipeline>,
        peer: Option<&Caller>,
        lane: Lane,
        client: impl Outlet<Delivery> + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            pipeline: pipeline.clone(),
            inner: Mutex::new(Inner {
                stages: Stages::new(&pipeline.backend, pipeline.caller(peer), lane),
                has_server: false,
                new_server: None,
                client_has_ended: false,
                server_is_silent: false,
                stop: None,
                signals: Vec::new(),
            }),
            client: AsyncMutex::new(Some(Box::new(client))),
            server: AsyncMutex::new(None),
            changed: Notify::new(),
            synced: AtomicU64::new(0),
            end: SetOnce::new(),
        })
    }

    pub(crate) async fn handle_client(&self, frame: Frame) {
        self.write_out(self.step(|stages, step| stages.handle_client(frame, step))).await;
        self.read_ahead();
    }

    fn read_ahead(&self) {
        if self.pipeline.backend.tape().is_some() {
            lock(&self.inner).stages.read_ahead();
        }
    }

    /// Like [`Self::handle_client`], for a caller that is itself the reader of what may come of it.
    pub(crate) fn submit(self: &Arc<Self>, frame: Frame) -> Writing {
        let writing = self.write_out_or_spawn(self.step(|stages, step| stages.handle_client(frame, step)));
        if self.pipeline.backend.tape().is_some() {
            // The caller has yet to put the answer on the wire.
            let session = self.clone();
            tokio::spawn(async move { session.read_ahead() });
        }
        Writing(writing)
    }

    /// Like [`Self::submit`], for a message that the client sent earlier, to another session.
    pub(crate) fn repeat(self: &Arc<Self>, message: Frame) -> Writing {
        Writing(self.write_out_or_spawn(self.step(|stages, step| stages.handle_repeated(message, step))))
    }

    /// Shows a tapped session what its client sent. `None` if that could not be stored. If a fault takes
    /// over the answer, `on_fault` is called before any of it goes out.
    pub(crate) fn tap_client(
        self: &Arc<Self>,
        frame: &Frame,
        on_fault: impl FnOnce(),
    ) -> Option<Disposition> {
        let mut disposition = None;
        let work = self.step(|stages, step| {
            disposition = Some(stages.tap_client(frame, step)?);
            Ok(())
        });
        if self.pipeline.state.failure.initialized() {
            return None;
        }
        if disposition.is_some_and(|disposition| disposition != Disposition::Untouched) {
            on_fault();
        }
        self.write_out_or_spawn(work);
        disposition
    }

    /// Stores an event that goes to neither peer through this session. False if that failed.
    pub(crate) fn record(&self, event: Event) -> bool {
        self.simple_step(|stages, step| stages.record(event, step));
        !self.pipeline.state.failure.initialized()
    }

    /// The client will send no more. What it has asked for is still answered.
    pub(crate) async fn handle_client_end(&self) {
        {
            let mut inner = lock(&self.inner);
            inner.client_has_ended = true;
            inner.stages.handle_client_end();
        }
        self.changed.notify_one();
        self.write_to_server().await;
    }

    /// Ends the session without waiting for answers. Keeps the first reason, except that any other replaces `ClientLeft`.
    pub(crate) fn stop(&self, stop: Stop) {
        let mut inner = lock(&self.inner);
        if inner.stop.as_ref().is_none_or(|earlier| *earlier == Stop::ClientLeft) {
            inner.stop = Some(stop);
        }
        self.changed.notify_one();
    }

    pub(crate) fn pass_on(&self, signal: Signal) {
        lock(&self.inner).signals.push(signal);
        self.changed.notify_one();
    }

    /// Waits until the server is gone and the cassette is complete.
    pub(crate) async fn ended(&self) -> End {
        self.end.wait().await.clone()
    }

    /// Whether it has ended or has been told to, and so takes no more requests.
    pub(crate) fn is_ending(&self) -> bool {
        self.has_ended() || lock(&self.inner).stop.is_some()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.end.initialized()
    }

    /// Runs `work` with the ledger, then stores what it recorded. If either fails, nothing of it goes out.
    fn step(&self, work: impl FnOnce(&mut Stages, &mut Step) -> Done) -> Work {
        let (pipeline, mut inner) = (&*self.pipeline, lock(&self.inner));
        let (stages, now) = (&mut inner.stages, pipeline.state.now());
        let before = (stages.to_client.len(), stages.to_server.len(), stages.deadline());
        let attempt = || {
            if let Some(failure) = pipeline.state.failure.get() {
                anyhow::bail!("{failure}");
            }
            pipeline.state.with(|ledger| work(stages, &mut Step { pipeline, ledger, now }))??;
            stages.store(pipeline, now)
        };
        if let Err(error) = attempt() {
            stages.to_client.truncate(before.0);
            stages.to_server.truncate(before.1);
            drop(inner);
            self.fail_to_store(&error);
            return Work::default();
        }
        let work =
            Work { client: stages.to_client.len() > before.0, server: stages.to_server.len() > before.1 };
        if stages.deadline() != before.2 || (work.server && !inner.has_server) {
            self.changed.notify_one();
        }
        work
    }

    /// A step that does not read the tape.
    fn simple_step(&self, work: impl FnOnce(&mut Stages, &mut Step)) -> Work {
        self.step(|stages, step| {
            work(stages, step);
            Ok(())
        })
    }

    fn fail_to_store(&self, error: &anyhow::Error) {
        _ = self.pipeline.state.failure.set(format!("{error:#}"));
        self.fail(format!("{error:#}"));
    }
}

impl Inbox for Session {
    fn handle_server(&self, frame: Frame) -> BoxFuture<'_, ()> {
        Box::pin(self.write_out(self.simple_step(|stages, step| stages.handle_server(frame, step))))
    }

    fn deliver(&self, delivery: Delivery) -> BoxFuture<'_, ()> {
        Box::pin(self.write_out(self.simple_step(|stages, step| stages.deliver(delivery, step))))
    }

    fn handle_stderr(&self, line: String) {
        self.record(Event::Stderr(line));
    }

    fn handle_server_end(&self) {
        lock(&self.inner).server_is_silent = true;
        self.changed.notify_one();
    }

    fn fail(&self, why: String) {
        self.stop(Stop::Failed(why));
    }

    fn note_failed_login(&self) {
        self.pipeline.note_failed_login();
    }

    fn note_lost_request(&self) {
        self.pipeline.note_lost_request();
    }

    fn tell(&self, message: &dyn Display) {
        self.pipeline.tell(message);
    }

    fn max_message(&self) -> usize {
        self.pipeline.state.max_message
    }
}
