//! The sessions that a listener has open, and their expiry.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use hyper::StatusCode;
use mcpreel_cassettes::{Caller, text::random_id};
use mcpreel_replay::{Delivery, Lane};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Listen, refusal::Refusal, streams::Streams};
use crate::{
    Pipeline,
    back::remote::Owed,
    http::Seen,
    lock,
    outlet::Outlet,
    platform::Signal,
    session::{Session, Stop},
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// An `Mcp-Session-Id`, ours or the server's.
    Session(String),
    /// Shared by all the clients of one caller and lane that have no session.
    Lane(Lane, Box<Caller>),
    Legacy(String),
}

pub(super) struct Client {
    pub(super) session: Arc<Session>,
    pub(super) streams: Streams,
    /// The name of the only caller who may use it.
    owner: Option<String>,
    /// How many requests and streams are open, and when the last closed.
    activity: Mutex<(usize, Instant)>,
    /// The events that a reverse proxy has stored, which a resumed stream may bring again.
    pub(super) events: Mutex<Seen>,
    /// The requests that a reverse proxy has passed on, and has seen no answer to.
    pub(super) awaited: Mutex<Owed>,
}

/// Keeps a client from expiring.
pub(super) struct Busy(Arc<Client>);

impl Busy {
    fn new(client: &Arc<Client>) -> Self {
        lock(&client.activity).0 += 1;
        Self(client.clone())
    }
}

impl Clone for Busy {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl std::ops::Deref for Busy {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut activity = lock(&self.activity);
        *activity = (activity.0 - 1, Instant::now());
    }
}

pub(super) struct Clients {
    pipeline: Arc<Pipeline>,
    idle_timeout: Duration,
    max_sessions: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    all: Vec<Arc<Client>>,
    by_key: HashMap<Key, Arc<Client>>,
    /// Sessions that a fault has killed, though the server behind us may still know them.
    killed: HashSet<Key>,
    is_closing: bool,
}

impl Clients {
    pub(super) fn new(pipeline: &Arc<Pipeline>, listen: &Listen) -> Self {
        let Listen { idle_timeout, max_sessions, .. } = *listen;
        Self { pipeline: pipeline.clone(), idle_timeout, max_sessions, table: Mutex::default() }
    }

    pub(super) fn new_id() -> String {
        random_id::<16>()
    }

    pub(super) fn get(&self, key: &Key, caller: &Caller) -> Option<Busy> {
        let is_usable = |client: &&Arc<Client>| client.owner == caller.name && !client.session.is_ending();
        lock(&self.table).by_key.get(key).filter(is_usable).map(Busy::new)
    }

    pub(super) fn was_killed(&self, key: &Key) -> bool {
        lock(&self.table).killed.contains(key)
    }

    /// Whoever had the key before lives on without one, until it expires.
    pub(super) fn name(&self, key: Key, client: &Busy) {
        if !client.session.has_ended() {
            lock(&self.table).by_key.insert(key, client.0.clone());
        }
    }

    /// Opens a session whose messages go to `outlet`.
    pub(super) fn open(
        self: &Arc<Self>,
        caller: &Caller,
        lane: Option<Lane>,
        streams: &Streams,
        outlet: impl Outlet<Delivery> + 'static,
    ) -> Result<Busy, Refusal> {
        self.make_room()?;
        Ok(self.add(Session::open_for(&self.pipeline, Some(caller), lane, outlet)?, caller, streams))
    }

    pub(super) fn open_tap(self: &Arc<Self>, caller: &Caller) -> Result<Busy, Refusal> {
        self.make_room()?;
        let streams = Streams::stateless();
        Ok(self.add(Session::open_tap(&self.pipeline, caller, streams.outlet()), caller, &streams))
    }

    fn make_room(&self) -> Result<(), Refusal> {
        let table = lock(&self.table);
        if table.all.len() >= self.max_sessions {
            let why =
                format!("there are {} sessions already; end one, or raise --max-sessions", table.all.len());
            return Err(Refusal::Status(StatusCode::SERVICE_UNAVAILABLE, why));
        }
        if table.is_closing || self.pipeline.state.is_unavailable()? { Err(Refusal::Reset) } else { Ok(()) }
    }

    fn add(self: &Arc<Self>, session: Arc<Session>, caller: &Caller, streams: &Streams) -> Busy {
        let activity = Mutex::new((0, Instant::now()));
        let client = Arc::new(Client {
            session,
            streams: streams.clone(),
            owner: caller.name.clone(),
            activity,
            events: Mutex::default(),
            awaited: Mutex::default(),
        });
        lock(&self.table).all.push(client.clone());
        tokio::spawn(self.clone().watch(client.clone()));
        Busy::new(&client)
    }

    async fn watch(self: Arc<Self>, client: Arc<Client>) {
        let expire = async {
            loop {
                let (open, since) = *lock(&client.activity);
                let due = if open == 0 { since } else { Instant::now() } + self.idle_timeout;
                if due <= Instant::now() {
                    return client.session.stop(Stop::ClientLeft);
                }
                sleep_until(due).await;
            }
        };
        tokio::select! {
            _ = client.session.ended() => {}
            () = expire => {}
        }
        let end = client.session.ended().await;
        if let Some(error) = &end.error
            && !self.pipeline.state.failure.initialized()
        {
            self.pipeline.tell(error);
        }
        if end.died && self.pipeline.backend.tape().is_none() {
            self.pipeline.tell(self.pipeline.describe(&end));
        }
        let table = &mut *lock(&self.table);
        table.all.retain(|other| !Arc::ptr_eq(other, &client));
        let keys = table.by_key.extract_if(|_, other| Arc::ptr_eq(other, &client)).map(|(key, _)| key);
        table.killed.extend(keys.filter(|key| end.died && matches!(key, Key::Session(_))));
    }

    pub(super) async fn close_all(&self) {
        /// Long enough for a server to heed the end of its input; short enough for whoever stops us.
        const GRACE: Duration = Duration::from_millis(500);
        let all = {
            let mut table = lock(&self.table);
            table.is_closing = true;
            table.all.clone()
        };
        let ended = || join_all(all.iter().map(|client| client.session.ended()));
        for client in &all {
            client.session.stop(Stop::ClientLeft);
        }
        _ = timeout(GRACE, ended()).await;
        for client in &all {
            client.session.stop(Stop::Signalled(Signal::Terminate));
        }
        ended().await;
    }
}
