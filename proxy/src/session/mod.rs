//! One client's way through the pipeline.
//!
//! Whoever has read a frame, a thread or a task, takes it through the stages and writes out what comes
//! of it. So no frame changes threads, and a reader that cannot write stops reading.

mod latecomer;
mod life;
mod stages;

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
pub(crate) use life::Stop;
use mcpreel_cassettes::{End, Event, Frame};
use mcpreel_replay::{Delivery, Lane, Passage};
use stages::{Stages, Step};
use tokio::{
    sync::{Mutex as Turnstile, Notify, SetOnce},
    task::JoinHandle,
};

use crate::{Pipeline, lock, outlet::Outlet, platform::Signal};

pub(crate) struct Session {
    pub(crate) pipeline: Arc<Pipeline>,
    inner: Mutex<Inner>,
    /// Whoever holds an outlet empties its queue, which keeps the order of the frames.
    client: Turnstile<Option<Box<dyn Outlet<Delivery>>>>,
    server: Turnstile<Option<Box<dyn Outlet<Frame>>>>,
    /// Tells the task that watches over the session to look again.
    changed: Notify,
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
        lane: Option<Lane>,
        client: impl Outlet<Delivery> + 'static,
    ) -> anyhow::Result<Arc<Self>> {
        let own_lane = lane.is_none().then(|| pipeline.new_lane());
        let session = Self::new(pipeline, lane.or(own_lane.clone()).unwrap_or_default(), client);
        let back = pipeline.plan.tape.is_none().then(|| session.start_server()).transpose()?.flatten();
        tokio::spawn(session.clone().watch_over(back, own_lane.filter(|lane| !lane.is_empty())));
        Ok(session)
    }

    /// Opens a session for a reverse proxy, which talks to the server itself and only shows us the frames.
    pub(crate) fn open_tap(pipeline: &Arc<Pipeline>, client: impl Outlet<Delivery> + 'static) -> Arc<Self> {
        let session = Self::new(pipeline, Lane::default(), client);
        session.step(|stages, step| stages.start_recording(step));
        tokio::spawn(session.clone().watch_over(None, None));
        session
    }

    fn new(pipeline: &Arc<Pipeline>, lane: Lane, client: impl Outlet<Delivery> + 'static) -> Arc<Self> {
        Arc::new(Self {
            pipeline: pipeline.clone(),
            inner: Mutex::new(Inner {
                stages: Stages::new(pipeline, lane),
                has_server: false,
                new_server: None,
                client_has_ended: false,
                server_is_silent: false,
                stop: None,
                signals: Vec::new(),
            }),
            client: Turnstile::new(Some(Box::new(client))),
            server: Turnstile::new(None),
            changed: Notify::new(),
            end: SetOnce::new(),
        })
    }

    pub(crate) async fn handle_client(&self, frame: Frame) {
        self.write_out(self.step(|stages, step| stages.handle_client(frame, step))).await;
        self.read_ahead();
    }

    fn read_ahead(&self) {
        if self.pipeline.plan.tape.is_some() {
            lock(&self.inner).stages.read_ahead();
        }
    }

    /// Like [`Self::handle_client`], for a caller that is itself the reader of what may come of it.
    pub(crate) fn submit(self: &Arc<Self>, frame: Frame) -> Writing {
        let writing = self.write_out_aside(self.step(|stages, step| stages.handle_client(frame, step)));
        if self.pipeline.plan.tape.is_some() {
            // The caller has yet to put the answer on the wire.
            let session = self.clone();
            tokio::spawn(async move { session.read_ahead() });
        }
        Writing(writing)
    }

    /// Shows a tapped session what its client sent. `None` if that could not be stored. If a fault takes
    /// over the answer, `on_fault` is called before any of it goes out.
    pub(crate) fn tap_client(self: &Arc<Self>, frame: &Frame, on_fault: impl FnOnce()) -> Option<Passage> {
        let mut passage = None;
        let work =
            self.step(|stages, step| stages.tap_client(frame, step).map(|tapped| passage = Some(tapped)));
        if passage.is_some_and(|passage| passage != Passage::Clear) {
            on_fault();
        }
        self.write_out_aside(work);
        passage
    }

    pub(crate) async fn handle_server(&self, frame: Frame) {
        self.write_out(self.step(|stages, step| stages.handle_server(frame, step))).await;
    }

    /// Gives the client something of our own, which the server never said and the cassette never gets.
    pub(crate) async fn interject(&self, delivery: Delivery) {
        self.write_out(self.step(|stages, step| stages.deliver(delivery, step))).await;
    }

    /// Stores an event that goes to neither peer through this session. False if that failed.
    pub(crate) fn record(&self, event: &Event) -> bool {
        self.step(|stages, step| stages.record(event, step));
        !self.pipeline.failure.initialized()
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

    /// The server has closed its output. It has most likely exited, which ends the session; if it
    /// lives on, the client must still learn that nothing more will come.
    pub(crate) fn handle_server_end(&self) {
        lock(&self.inner).server_is_silent = true;
        self.changed.notify_one();
    }

    /// Ends the session without waiting for answers. The first reason stands, unless haste follows it.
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

    fn step(
        &self,
        work: impl FnOnce(&mut Stages, &mut Step) -> Result<(), mcpreel_cassettes::Error>,
    ) -> Work {
        let (pipeline, mut inner) = (&*self.pipeline, lock(&self.inner));
        let stages = &mut inner.stages;
        let before = (stages.to_client.len(), stages.to_server.len(), stages.deadline());
        let outcome = match pipeline.failure.get() {
            Some(failure) => Err(anyhow::Error::msg(failure.clone())),
            None => {
                let outcome = pipeline
                    .plan
                    .state
                    .with(|ledger| work(stages, &mut Step { pipeline, ledger, now: pipeline.now() }));
                outcome.and_then(|outcome| Ok(outcome?))
            }
        };
        if let Err(error) = outcome {
            stages.to_client.truncate(before.0);
            stages.to_server.truncate(before.1);
            drop(inner);
            _ = pipeline.failure.set(format!("{error:#}"));
            self.stop(Stop::Failed(format!("{error:#}")));
            return Work::default();
        }
        let work =
            Work { client: stages.to_client.len() > before.0, server: stages.to_server.len() > before.1 };
        if stages.deadline() != before.2 || (work.server && !inner.has_server) {
            self.changed.notify_one();
        }
        work
    }

    async fn write_out(&self, work: Work) {
        // Only what this step made: waiting for the other direction's outlet could deadlock.
        if work.client {
            self.write_to_client().await;
        }
        if work.server {
            self.write_to_server().await;
        }
    }

    /// Writes out at once what can be, and leaves the rest to a task.
    fn write_out_aside(self: &Arc<Self>, work: Work) -> Option<JoinHandle<()>> {
        let session = (work.client || work.server).then(|| self.clone())?;
        let mut writing = Box::pin(async move { session.write_out(work).await });
        (&mut writing).now_or_never().is_none().then(|| tokio::spawn(writing))
    }

    async fn write_to_client(&self) {
        let mut outlet = self.client.lock().await;
        while let Some(delivery) = self.next_for_client() {
            let exit = if let Delivery::Exit(end) = &delivery { Some(end.clone()) } else { None };
            let Some(open) = &mut *outlet else { continue };
            let sent = open.send(delivery).await;
            if let Some(stop) = exit.map(Stop::Exit).or(sent.err().map(|_| Stop::ClientLeft)) {
                *outlet = None;
                self.stop(stop);
            }
        }
    }

    fn next_for_client(&self) -> Option<Delivery> {
        lock(&self.inner).stages.to_client.pop_front()
    }

    async fn write_to_server(&self) {
        let mut outlet = self.server.lock().await;
        loop {
            let frame = {
                let mut inner = lock(&self.inner);
                *outlet = inner.new_server.take().or(outlet.take());
                let frame = inner.has_server.then(|| inner.stages.to_server.pop_front()).flatten();
                if frame.is_none() && inner.has_server && inner.client_has_ended && !inner.stages.is_holding()
                {
                    *outlet = None;
                }
                frame
            };
            let Some(frame) = frame else { return };
            // A server that no longer reads is about to end the session in its own way.
            if let Some(open) = &mut *outlet
                && open.send(frame).await.is_err()
            {
                *outlet = None;
            }
        }
    }
}
