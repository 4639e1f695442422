//! What all the sessions of one server have in common.

use std::{
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime},
};

use mcpreel_cassettes::{Appender, End, Event, Header, Recorder, Redaction, Redactor, SyntaxError};
use mcpreel_replay::{Entry, Fault, Faults, Injector, Lane, Tape, Time, Verdict};
use tokio::sync::SetOnce;

use crate::{Server, State, lock};

pub const DEFAULT_MAX_MESSAGE: usize = 64 << 20;

/// `proxy` has a server. `record` has a server and a cassette. `replay` has a tape, and with the other
/// two as well it records what the tape lacks.
pub struct Plan {
    /// The server's name in the client's configuration.
    pub name: String,
    pub server: Option<Server>,
    pub cassette: Option<Arc<Appender>>,
    pub tape: Option<Arc<Tape>>,
    pub own_starts: mcpreel_replay::OwnStarts,
    pub redaction: Redaction,
    pub faults: Faults,
    pub strict: bool,
    pub max_message: usize,
    pub state: State,
}

pub struct Pipeline {
    pub(crate) plan: Plan,
    /// The plan's faults, until the control routes change them.
    faults: Mutex<Arc<Faults>>,
    /// Every fault that has been set: clearing one that never fired does not excuse it.
    every_fault: Mutex<Faults>,
    /// Each session's redactor starts as a copy of this.
    redactor: OnceLock<Redactor>,
    started: (Instant, Time),
    sessions: AtomicU64,
    unclean_end: OnceLock<End>,
    has_lost_a_request: AtomicBool,
    /// Set when a message could not be stored. Nothing may be forwarded after that.
    pub(crate) failure: SetOnce<String>,
}

impl Pipeline {
    pub fn new(plan: Plan) -> Arc<Self> {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Arc::new(Self {
            faults: Mutex::new(Arc::new(plan.faults.clone())),
            every_fault: Mutex::new(plan.faults.clone()),
            plan,
            redactor: OnceLock::new(),
            started: (Instant::now(), since_epoch),
            sessions: AtomicU64::new(0),
            unclean_end: OnceLock::new(),
            has_lost_a_request: AtomicBool::new(false),
            failure: SetOnce::new(),
        })
    }

    pub fn verdict(&self) -> anyhow::Result<Verdict> {
        let Plan { tape, strict, state, .. } = &self.plan;
        state.with(|ledger| Verdict::new(ledger, tape.as_deref(), &lock(&self.every_fault), *strict))
    }

    /// Whether sessions go to the end of a cassette that had some already.
    pub fn is_appending(&self) -> bool {
        self.plan.cassette.as_ref().is_some_and(|cassette| cassette.had_content())
    }

    /// Whether any client has come.
    pub fn was_reached(&self) -> bool {
        self.sessions.load(Relaxed) > 0
    }

    /// What has gone wrong in any session so far, such that its recording must not replace another.
    pub fn trouble(&self) -> Option<String> {
        let failed = self.failure.initialized().then(End::default);
        self.unclean_end.get().or(failed.as_ref()).map(|end| self.describe(end))
    }

    /// What became of the live server, in a session that did not end well.
    pub(crate) fn describe(&self, end: &End) -> String {
        let server = self.plan.server.as_ref().map(Server::to_string).unwrap_or_default();
        match end {
            End { error: None, exit: Some(code), .. } => format!("{server} exited with status {code}"),
            End { error: None, signal: Some(signal), .. } => {
                format!("{server} was killed by signal {signal}")
            }
            _ => format!("the session with {server} broke off"),
        }
    }

    pub(crate) fn note_end(&self, end: &End) {
        if !end.is_clean() {
            _ = self.unclean_end.set(end.clone());
        }
    }

    /// Whether a request did not reach the server, or its answer could not be read, though its session went on.
    pub fn has_lost_a_request(&self) -> bool {
        self.has_lost_a_request.load(Relaxed)
    }

    pub(crate) fn note_lost_request(&self) {
        self.has_lost_a_request.store(true, Relaxed);
        self.note_end(&End { died: true, ..End::default() });
    }

    pub(crate) fn faults(&self) -> Arc<Faults> {
        lock(&self.faults).clone()
    }

    /// Refuses the plan's faults if one of them can never fire.
    pub fn check_faults(&self) -> Result<(), SyntaxError> {
        self.plan.faults.list.iter().try_for_each(|fault| self.check(fault))
    }

    pub(crate) fn check(&self, fault: &Fault) -> Result<(), SyntaxError> {
        if fault.needs_cassette() && self.plan.tape.is_none() {
            let why = "line= needs a cassette that is being replayed";
            return Err(SyntaxError(format!("the fault `{fault}` can never fire: {why}")));
        }
        fault.check_server(&self.plan.name)
    }

    /// Sets a fault for every session, in place of any that is spelt the same. It counts from now.
    pub(crate) fn add_fault(&self, fault: Fault) -> anyhow::Result<()> {
        self.plan.state.with(|ledger| ledger.enter(Entry::Recounted(fault.to_string())))?;
        let add = |faults: &mut Faults| {
            faults.list.retain(|own| *own != fault);
            faults.list.push(fault.clone());
        };
        add(Arc::make_mut(&mut lock(&self.faults)));
        add(&mut lock(&self.every_fault));
        Ok(())
    }

    pub(crate) fn clear_faults(&self) {
        Arc::make_mut(&mut lock(&self.faults)).list.clear();
    }

    /// Counts a client's coming, and says whether a fault turns it away.
    pub(crate) fn turns_away(&self) -> anyhow::Result<bool> {
        self.sessions.fetch_add(1, Relaxed);
        let faults = self.faults();
        if faults.list.is_empty() {
            return Ok(false);
        }
        self.plan.state.with(|ledger| Injector::is_unavailable(&faults, self.now(), ledger))
    }

    /// The lane of a client that names none: its own, unless state is shared.
    pub(crate) fn new_lane(&self) -> Lane {
        if self.plan.state.is_shared() {
            "".into()
        } else {
            format!("#{}", self.sessions.fetch_add(1, Relaxed)).into()
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.started.1 + self.started.0.elapsed()
    }

    /// Opens a session in the cassette, if there is one.
    pub(crate) fn recorder(&self) -> Result<Option<Recorder>, mcpreel_cassettes::Error> {
        let (Some(cassette), Some(server)) = (&self.plan.cassette, &self.plan.server) else {
            return Ok(None);
        };
        let redactor = self.redactor.get_or_init(|| Redactor::new(self.plan.redaction.clone()));
        let mut recorder = Recorder::new(cassette.clone(), redactor.clone());
        let started = jiff::Timestamp::from_millisecond(self.now().as_millis() as i64).ok();
        recorder.write(
            0.0,
            &Event::Start(Box::new(Header {
                started,
                name: Some(self.plan.name.clone()),
                ..server.header()
            })),
        )?;
        Ok(Some(recorder))
    }
}
