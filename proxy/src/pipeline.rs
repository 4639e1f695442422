//! What lies between a client and its answers.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
    time::SystemTime,
};

use mcpreel_cassettes::{Appender, Caller, End, Header, Recorder, Redaction, Redactor, SyntaxError};
use mcpreel_replay::{Fault, OwnStarts, Tape, Time};

use crate::{State, Upstream, platform};

/// What is behind a session.
pub enum Backend {
    Live(Upstream),
    Record(Upstream, Arc<Appender>),
    Replay(Arc<Tape>, OwnStarts),
    /// Replays, and starts the server and records only for what the tape lacks.
    Extend(Arc<Tape>, OwnStarts, Upstream, Arc<Appender>),
}

impl Backend {
    pub(crate) fn upstream(&self) -> Option<&Upstream> {
        match self {
            Self::Live(upstream) | Self::Record(upstream, _) | Self::Extend(_, _, upstream, _) => {
                Some(upstream)
            }
            Self::Replay(..) => None,
        }
    }

    pub(crate) fn tape(&self) -> Option<&Tape> {
        match self {
            Self::Replay(tape, _) | Self::Extend(tape, ..) => Some(tape),
            Self::Live(_) | Self::Record(..) => None,
        }
    }

    pub(crate) fn cassette(&self) -> Option<&Arc<Appender>> {
        match self {
            Self::Record(_, cassette) | Self::Extend(.., cassette) => Some(cassette),
            Self::Live(_) | Self::Replay(..) => None,
        }
    }
}

/// Takes a sentence for the user to the stderr that a client's server would have had.
pub type Tell = Arc<dyn Fn(&dyn Display) + Send + Sync>;

/// One way to start or reach a server. Give it to a front, which opens a session for each client.
///
/// Several pipelines may share a [`State`], as the starts of one server do. Read the verdict from that
/// once every front has returned.
pub struct Pipeline {
    pub(crate) state: Arc<State>,
    pub(crate) backend: Backend,
    redaction: Redaction,
    /// Each session's redactor starts as a copy of this.
    redactor: OnceLock<Redactor>,
    stderr: Option<Tell>,
    /// What an audit trail notes with each caller.
    labels: BTreeMap<String, String>,
}

impl Pipeline {
    /// Without `stderr`, misses and warnings go to this process's own.
    pub fn new(
        state: Arc<State>,
        backend: Backend,
        redaction: Redaction,
        stderr: Option<Tell>,
        labels: BTreeMap<String, String>,
    ) -> Arc<Self> {
        Arc::new(Self { state, backend, redaction, redactor: OnceLock::new(), stderr, labels })
    }

    pub(crate) fn tell(&self, message: impl Display) {
        match &self.stderr {
            Some(tell) => tell(&message),
            None => crate::tell(message),
        }
    }

    /// What became of the live server, in a session that did not end well.
    pub(crate) fn describe(&self, end: &End) -> String {
        let server = self.backend.upstream().map(Upstream::to_string).unwrap_or_default();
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
            _ = self.state.trouble.set((end.clone(), self.describe(end)));
        }
    }

    pub(crate) fn note_lost_request(&self) {
        self.state.has_lost_a_request.store(true, Relaxed);
        self.note_end(&End { died: true, ..End::default() });
    }

    pub(crate) fn note_failed_login(&self) {
        self.state.has_failed_to_sign_in.store(true, Relaxed);
        self.note_lost_request();
    }

    /// Refuses the faults in force if one of them can never fire.
    pub fn check_faults(&self) -> Result<(), SyntaxError> {
        self.state.faults().list.iter().try_for_each(|fault| self.check(fault))
    }

    pub(crate) fn check(&self, fault: &Fault) -> Result<(), SyntaxError> {
        if fault.needs_cassette() && self.backend.tape().is_none() {
            let why = "line= needs a cassette that is being replayed";
            return Err(SyntaxError(format!("the fault `{fault}` can never fire: {why}")));
        }
        fault.check_server(&self.state.name)
    }

    pub(crate) fn is_audited(&self) -> bool {
        self.backend.cassette().is_some_and(|cassette| cassette.is_audit())
    }

    /// Whom an audit trail names for a session: the `peer` of a listener, or else this process's user.
    pub(crate) fn caller(&self, peer: Option<&Caller>) -> Option<Caller> {
        if !self.is_audited() {
            return None;
        }
        let local = || Caller { user: platform::user(), host: whoami::hostname().ok(), ..Caller::default() };
        Some(Caller { labels: self.labels.clone(), ..peer.cloned().unwrap_or_else(local) })
    }

    /// The steady clock stands still while a machine sleeps, and an audit trail must have the time of day.
    pub(crate) fn recorded_time(&self, steady: Time) -> Time {
        if self.is_audited() { SystemTime::UNIX_EPOCH.elapsed().unwrap_or(steady) } else { steady }
    }

    /// The first line of a session that is to be recorded.
    pub(crate) fn header(&self, caller: Option<Caller>) -> Option<Header> {
        let now = self.recorded_time(self.state.now());
        let started = jiff::Timestamp::from_millisecond(now.as_millis() as i64).ok();
        self.backend.cassette()?;
        Some(Header {
            started,
            caller,
            name: Some(self.state.name.clone()),
            ..self.backend.upstream()?.header()
        })
    }

    pub(crate) fn recorder(&self) -> Option<Recorder> {
        let cassette = self.backend.cassette()?.clone();
        Some(Recorder::new(
            cassette,
            self.redactor.get_or_init(|| Redactor::new(self.redaction.clone())).clone(),
        ))
    }
}
