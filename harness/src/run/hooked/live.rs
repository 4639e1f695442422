//! The live server behind one connection, which the scopes that record share.
//!
//! It starts when the first of them needs it. It gets the handshake once, and then the calls of groups that were
//! replayed, so that it is in the state that the test expects.

use std::{
    collections::{HashSet, VecDeque},
    fmt::{self, Display},
    future::pending,
    sync::{Arc, Mutex, MutexGuard},
};

use futures_util::future::BoxFuture;
use mcpreel_cassettes::{
    End, Frame, Header, Http, Kind, Renames,
    json::{self, Json},
    lock, made_up,
};
use mcpreel_proxy::{Inbox, Link, Transport, platform::Signal};
use mcpreel_replay::Delivery;
use tokio::{
    sync::{SetOnce, mpsc, oneshot, watch},
    task::AbortHandle,
};

pub(super) struct Live {
    transport: Option<Arc<dyn Transport>>,
    client: Arc<dyn Inbox>,
    /// The connection's.
    death: Arc<SetOnce<End>>,
    state: Mutex<State>,
    signals: watch::Sender<Option<Signal>>,
    end: SetOnce<End>,
}

#[derive(Default)]
struct State {
    task: Option<AbortHandle>,
    input: Option<mpsc::Sender<Frame>>,
    /// The client has sent all that it will.
    is_ending: bool,
    /// The session that sent last. It gets what answers no request.
    current: Option<Arc<dyn Inbox>>,
    /// Each request that is under way, and the session that sent it.
    under_way: Vec<(Frame, Arc<dyn Inbox>)>,
    /// The id of each request that it has been sent.
    seen: HashSet<Vec<u8>>,
    initialize_answer: Option<Frame>,
    is_initialized: bool,
    /// The calls that it has yet to get, each with the answer that the client had.
    replayed: VecDeque<(Frame, Frame)>,
    resent: Option<(Frame, oneshot::Sender<Frame>)>,
    /// From the ids in those answers to the ones that it has made up itself, and back.
    to_server: Renames,
    to_client: Renames,
}

/// The live server, as one scope's session sees it.
pub(super) struct View {
    pub(super) live: Arc<Live>,
    pub(super) header: Header,
}

/// What a client sends. While we wait for a server, that may be waiting for the client's reply.
pub(super) struct Input {
    frames: mpsc::Receiver<Frame>,
    held: VecDeque<Frame>,
}

impl Input {
    pub(super) fn new(frames: mpsc::Receiver<Frame>) -> Self {
        Self { frames, held: VecDeque::new() }
    }

    pub(super) async fn next(&mut self) -> Option<Frame> {
        match self.held.pop_front() {
            None => self.frames.recv().await,
            held => held,
        }
    }

    /// Holds back all else for [`Self::next`]. Safe to cancel.
    pub(super) async fn next_reply(&mut self) -> Frame {
        loop {
            match self.frames.recv().await {
                Some(frame) if frame.kind() == Kind::Response => return frame,
                Some(frame) => self.held.push_back(frame),
                None => return pending().await,
            }
        }
    }
}

/// An earlier message under an id of ours, with the credentials that `now` has.
pub(super) fn again(earlier: &Frame, id: &str, now: &Frame) -> Frame {
    let id = json::quote(format!("mcpreel-{id}"));
    let mut frame = Json::parse(&id)
        .filter(|_| earlier.kind() == Kind::Request)
        .map_or_else(|| earlier.clone(), |id| earlier.with_id(id));
    frame.exchange = None;
    if let (Some(own), Some(now)) = (&earlier.http, &now.http) {
        frame.http = Some(Arc::new(Http { private: now.private.clone(), ..(**own).clone() }));
    }
    frame
}

fn renamed(frame: Frame, renames: &Renames) -> Frame {
    let Some(part) = frame.params().or(frame.result()).or(frame.error()) else { return frame };
    let new = renames.apply(part);
    new.as_deref().and_then(Json::parse).map_or_else(|| frame.clone(), |new| frame.replace(part, new))
}

impl Live {
    pub(super) fn new(
        transport: Option<Arc<dyn Transport>>,
        client: Arc<dyn Inbox>,
        death: Arc<SetOnce<End>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            transport,
            client,
            death,
            state: Mutex::default(),
            signals: watch::Sender::new(None),
            end: SetOnce::new(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn has_seen(&self, request: &Frame) -> bool {
        request.id().is_some_and(|id| self.state().seen.contains(id.bytes()))
    }

    pub(super) fn has_calls_under_way(&self) -> bool {
        !self.state().under_way.is_empty()
    }

    pub(super) fn note_replayed(&self, request: Frame, answer: Frame) {
        self.state().replayed.push_back((request, answer));
    }

    pub(super) fn expect_end(&self) {
        self.state().is_ending = true;
    }

    /// Ends the server's input, passes on the signals for it, and says how it ended.
    pub(super) async fn close(&self, mut stop: watch::Receiver<Option<Signal>>) -> End {
        let task = {
            let mut state = self.state();
            (state.is_ending, state.input) = (true, None);
            state.task.take()
        };
        let Some(task) = task else { return End::default() };
        let _abort = AbortOnDrop(task);
        let pass_on = async {
            // A connection that has died gives its server no time.
            self.signals.send_replace(stop.borrow().or(self.death.get().map(|_| Signal::Kill)));
            while stop.changed().await.is_ok() {
                self.signals.send_replace(*stop.borrow());
            }
            pending().await
        };
        tokio::select! {
            biased;
            end = self.end.wait() => end.clone(),
            never = pass_on => never,
        }
    }

    /// Starts the server if it has not been.
    async fn send(self: &Arc<Self>, frame: Frame) {
        let input = {
            let mut state = self.state();
            if state.task.is_none()
                && !self.end.initialized()
                && let Some(transport) = self.transport.clone()
            {
                let ((input, frames), live) = (mpsc::channel(1), self.clone());
                let serving =
                    transport.serve(Link { inbox: self.clone(), frames, stop: self.signals.subscribe() });
                state.input = Some(input);
                state.task = Some(tokio::spawn(async move { live.note_end(serving.await) }).abort_handle());
            }
            state.input.clone()
        };
        if let Some(input) = input {
            _ = input.send(frame).await;
        }
    }

    /// Between two tests no session is there to tell the client.
    fn note_end(&self, end: End) {
        _ = self.end.set(end.clone());
        let mut state = self.state();
        state.resent = None;
        if state.current.is_none() && !state.is_ending {
            _ = self.death.set(End { died: end.error.is_none(), ..end });
        }
    }

    /// Sends it the calls that were replayed, and learns which of its ids stand for theirs.
    async fn catch_up(self: &Arc<Self>, input: &mut Input, next: &Frame) {
        loop {
            let Some((request, replayed)) = self.state().replayed.pop_front() else { return };
            let id = format!("setup-{}", request.id().map(Json::plain_string).unwrap_or_default());
            let request = renamed(again(&request, &id, next), &self.state().to_server);
            let (sender, mut answer) = oneshot::channel();
            self.state().resent = Some((request.clone(), sender));
            self.send(request).await;
            let answer = loop {
                tokio::select! {
                    answer = &mut answer => break answer,
                    reply = input.next_reply() => self.send(reply).await,
                }
            };
            let Ok(answer) = answer else { return };
            let [old, new] =
                [&replayed, &answer].map(|answer| answer.result().map(made_up).unwrap_or_default());
            let mut state = self.state();
            for (old, new) in
                old.into_iter().zip(new).filter(|(old, new)| old.key == new.key && old.text != new.text)
            {
                state.to_server.0.insert(old.text.clone(), new.text.clone());
                state.to_client.0.insert(new.text, old.text);
            }
        }
    }

    async fn forward(self: &Arc<Self>, frame: Frame, session: &Arc<dyn Inbox>, input: &mut Input) {
        self.state().current = Some(session.clone());
        let cached = self.state().initialize_answer.clone();
        match (&*frame.method(), cached.zip(frame.id())) {
            ("initialize", Some((answer, id))) => {
                return session.handle_server(answer.with_id(id).in_exchange_of(&frame)).await;
            }
            ("initialize" | "server/discover", _) => {}
            ("notifications/initialized", _) if std::mem::replace(&mut self.state().is_initialized, true) => {
                return;
            }
            _ if frame.kind() == Kind::Request => self.catch_up(input, &frame).await,
            _ => {}
        }
        let frame = {
            let mut state = self.state();
            for request in frame.messages().filter(|message| message.kind() == Kind::Request) {
                state.seen.extend(request.id().map(|id| id.bytes().to_vec()));
                state.under_way.push((request.detached(), session.clone()));
            }
            renamed(frame, &state.to_server)
        };
        self.send(frame).await;
    }

    /// The session that a message from the server is for.
    fn receiver_of(&self, frame: &Frame) -> Option<Arc<dyn Inbox>> {
        let mut state = self.state();
        let is_answered = |(request, _): &mut (Frame, _)| {
            frame.messages().any(|message| message.answers(request))
                && (frame.exchange.is_none()
                    || request.exchange.is_none()
                    || frame.exchange == request.exchange)
        };
        match state.under_way.extract_if(.., is_answered).last() {
            Some((request, session)) => {
                if request.method() == "initialize" && frame.result().is_some() {
                    state.initialize_answer = Some(frame.detached());
                }
                Some(session)
            }
            None => {
                let about = |(request, _): &&(Frame, _)| {
                    frame.progress_of().is_some_and(|token| request.meta("progressToken") == Some(token))
                };
                state
                    .under_way
                    .iter()
                    .find(about)
                    .map(|(_, session)| session.clone())
                    .or(state.current.clone())
            }
        }
    }

    fn current(&self) -> Arc<dyn Inbox> {
        self.state().current.clone().unwrap_or(self.client.clone())
    }
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Inbox for Live {
    fn handle_server(&self, frame: Frame) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let (resent, is_catching_up) = {
                let mut state = self.state();
                (state.resent.take_if(|(request, _)| frame.answers(request)), state.resent.is_some())
            };
            if let Some((_, waiting)) = resent {
                _ = waiting.send(frame);
                return;
            }
            // The client has had the progress and the logs of a call that is sent again.
            if is_catching_up && frame.kind() == Kind::Notification {
                return;
            }
            let frame = renamed(frame, &self.state().to_client);
            match self.receiver_of(&frame) {
                Some(session) => session.handle_server(frame).await,
                None => self.client.deliver(frame.into()).await,
            }
        })
    }

    fn deliver(&self, delivery: Delivery) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let mut session = None;
            if let Delivery::Message { frame, .. } = &delivery {
                if let Some((_, waiting)) = self.state().resent.take_if(|(request, _)| frame.answers(request))
                {
                    _ = waiting.send(frame.clone());
                    return;
                }
                session = self.receiver_of(frame);
            }
            session.unwrap_or_else(|| self.current()).deliver(delivery).await;
        })
    }

    fn handle_stderr(&self, line: String) {
        self.current().handle_stderr(line);
    }

    fn handle_server_end(&self) {
        self.current().handle_server_end();
    }

    fn fail(&self, why: String) {
        self.current().fail(why);
    }

    fn note_failed_login(&self) {
        self.current().note_failed_login();
    }

    fn note_lost_request(&self) {
        self.current().note_lost_request();
    }

    fn tell(&self, message: &dyn Display) {
        self.client.tell(message);
    }

    fn max_message(&self) -> usize {
        self.client.max_message()
    }
}

impl Transport for View {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn settings(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn serve(self: Arc<Self>, Link { inbox, frames, mut stop }: Link) -> BoxFuture<'static, End> {
        Box::pin(async move {
            let (live, mut input) = (&self.live, Input::new(frames));
            let is_own = |session: &Arc<dyn Inbox>| Arc::ptr_eq(session, &inbox);
            let forward = async {
                while let Some(frame) = input.next().await {
                    live.forward(frame, &inbox, &mut input).await;
                }
                // The last session of a client that has ended gets all that the server still says.
                let is_last = {
                    let mut state = live.state();
                    let is_last =
                        state.is_ending && state.task.is_some() && state.current.as_ref().is_some_and(is_own);
                    state.input.take_if(|_| is_last);
                    is_last
                };
                if is_last {
                    pending::<()>().await;
                }
            };
            // The server's death is part of one recording only.
            let died = async {
                let end = live.end.wait().await;
                let is_current = live.state().current.as_ref().is_some_and(is_own);
                if is_current { end.clone() } else { pending().await }
            };
            let end = tokio::select! {
                () = forward => End::default(),
                end = died => end,
                _ = stop.changed() => End::default(),
            };
            let mut state = live.state();
            state.current.take_if(|current| is_own(current));
            state.under_way.retain(|(_, session)| !is_own(session));
            end
        })
    }
}

impl Display for View {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.live.transport.iter().try_for_each(|transport| transport.fmt(f))
    }
}
