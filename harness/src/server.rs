//! One server under test, from the choice between recording and replay to its verdict.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use anyhow::{anyhow, ensure};
use mcpreel_cassettes::{Appender, Redaction, Staging, Store, is_packed, lock};
use mcpreel_proxy::{Backend, Pipeline, Sharing, State, Tell, Upstream, tell};
use mcpreel_replay::{Faults, Ledger, MODE_MARK, Matching, Stub, Tape, Verdict};

use crate::{
    Action, Mode, Recording, Settings,
    mode::{self, Contents, Facts, Refusal},
    recording, stubs,
};

/// Who opens a server. That decides the wording of its advice, and whether its clients share a position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller<'a> {
    /// `record`, `replay` or `proxy`.
    Command,
    Run,
    Scenario,
    Library,
    Test {
        /// The cassette is named after the test, so its faults are part of what is recorded.
        owns_cassette: bool,
    },
    /// `run`, for one scope.
    Scope {
        /// [`MODE_MARK`] stands for the record mode.
        how_to_record: &'a str,
        /// Where a recording waits for the end of the run.
        draft: &'a Path,
    },
}

impl Caller<'_> {
    /// [`MODE_MARK`] stands for the record mode.
    fn how_to_record(self) -> Option<String> {
        match self {
            Self::Command | Self::Library => None,
            Self::Run => Some(format!("`mcpreel run --record {MODE_MARK} -- TESTS`")),
            Self::Scope { how_to_record, .. } => Some(how_to_record.into()),
            Self::Scenario => Some("play the scenario with --record all".into()),
            Self::Test { .. } => Some("run this test with MCPREEL_RECORD=all".into()),
        }
    }

    fn explain(self, refusal: Refusal, cassette: &Path) -> anyhow::Error {
        const IS_NONE: &str = "the record mode is none, as it is when CI is set; record it with";
        let why = match (refusal, self) {
            (Refusal::NoServer, Self::Test { .. }) => "no server is given to record it from".into(),
            (Refusal::NoServer, _) => return mcpreel_cassettes::Error::Missing(cassette.to_owned()).into(),
            (Refusal::SharedUnderFaults, _) => {
                "one that tests may share is never recorded under faults; record it in a test without them"
                    .into()
            }
            (Refusal::ModeIsNone, Self::Run) => format!("{IS_NONE} `mcpreel run --record once`"),
            (Refusal::ModeIsNone, Self::Scope { how_to_record, .. }) => {
                format!("{IS_NONE} {}", how_to_record.replace(MODE_MARK, "once"))
            }
            (Refusal::ModeIsNone, Self::Test { .. }) => {
                format!("{IS_NONE} MCPREEL_RECORD=once, and commit it")
            }
            (Refusal::ModeIsNone, _) => format!("{IS_NONE} --record once or MCPREEL_RECORD=once"),
        };
        anyhow!("there is no cassette at {}, and {why}", cassette.display())
    }
}

/// One start of a server.
pub struct Start {
    /// `Err` says why the live server cannot be used. A replay does not mind.
    pub upstream: anyhow::Result<Upstream>,
    /// The environment that it was started with, which may hold secrets.
    pub environment: Vec<(String, String)>,
    pub stderr: Option<Tell>,
}

impl From<anyhow::Result<Upstream>> for Start {
    fn from(upstream: anyhow::Result<Upstream>) -> Self {
        Self { upstream, environment: Vec::new(), stderr: None }
    }
}

/// Open it, ask for a [`Self::pipeline`] at each start, and give that to a front. Once every front has
/// returned, read the [`Self::verdict`] and settle the [`Self::recording`]. Opening it writes no cassette.
pub struct Server {
    pub action: Action,
    /// Empty under [`Action::Proxy`].
    pub cassette: PathBuf,
    pub settings: Settings,
    pub state: Arc<State>,
    pub recording: Option<Recording>,
    /// Why it can be neither recorded nor replayed. It then plays an empty tape.
    pub obstacle: Option<String>,
    tape: Option<Arc<Tape>>,
    redaction: Redaction,
    /// Open only while a pipeline is.
    appender: Mutex<Weak<Appender>>,
    was_asked_for: AtomicBool,
    /// What ended sessions, other than their peers. A set, since a client may try many times.
    troubles: Mutex<BTreeSet<String>>,
}

impl Server {
    /// Records or replays, as the record mode says. `has_server` tells whether its starts will have one.
    pub fn open(
        name: &str,
        cassette: &Path,
        has_server: bool,
        settings: Settings,
        caller: Caller,
    ) -> anyhow::Result<Self> {
        // A cassette that is replayed stays one file, whatever the settings say for `record`.
        let settings = Settings { rotate: None, retain: None, ..settings };
        let mut server = Self::new(name, Action::Proxy, cassette, settings, caller)?;
        let (mode, has_faults) = (server.settings.mode(), !server.state.faults().list.is_empty());
        if caller == Caller::Command && mode != Mode::New && (mode == Mode::All || !cassette.exists()) {
            recording::recover(cassette, mode == Mode::Once && has_server)?;
        }
        let is_shared_under_faults = has_faults && caller == Caller::Test { owns_cassette: false };
        let facts = Facts { mode, contents: Contents::of(cassette), has_server, is_shared_under_faults };
        let action = mode::decide(facts).map_err(|refusal| caller.explain(refusal, cassette))?;
        let (action, length) = server.agree_with_others(action, facts)?;
        tracing::debug!(
            "{name}: is {action}: the mode is {mode}, and {} {}",
            cassette.display(),
            facts.contents
        );
        server.action = action;
        if matches!(action, Action::Replay | Action::RecordIfCalled | Action::Extend) {
            server.load(Store::open(cassette)?, length, caller)?;
        }
        if matches!(action, Action::Record | Action::RecordIfCalled) {
            server.stage(state_file(name, "recording", &server.settings), has_faults, caller)?;
        }
        Ok(server)
    }

    /// Has no cassette.
    pub fn proxy(name: &str, settings: Settings, caller: Caller) -> anyhow::Result<Self> {
        Self::new(name, Action::Proxy, Path::new(""), settings, caller)
    }

    /// Has no cassette and no live server, so only its stubs answer.
    pub fn stubbed(name: &str, settings: Settings, caller: Caller) -> anyhow::Result<Self> {
        let mut server = Self::new(name, Action::Replay, Path::new(""), settings, caller)?;
        server.load(Store::in_memory(Path::new("the empty cassette"), Vec::new()), 0, caller)?;
        Ok(server)
    }

    /// Records whatever the record mode is, as `mcpreel record` does.
    pub fn recorder(
        name: &str,
        cassette: &Path,
        overwrites: bool,
        settings: Settings,
    ) -> anyhow::Result<Self> {
        let action = if overwrites { Action::Record } else { Action::Append };
        let mut server = Self::new(name, action, cassette, settings, Caller::Command)?;
        if overwrites {
            server.stage(None, false, Caller::Command)?;
        }
        Ok(server)
    }

    /// Stands for a server that could not be opened, which matters only if a client comes.
    pub fn refused(name: &str, cassette: &Path, why: &anyhow::Error, caller: Caller) -> anyhow::Result<Self> {
        let mut server = Self::new(name, Action::Replay, cassette, Settings::default(), caller)?;
        server.load(Store::in_memory(cassette, Vec::new()), 0, caller)?;
        tracing::debug!("{name}: cannot be served: {why:#}");
        Ok(Self { obstacle: Some(format!("{why:#}")), ..server })
    }

    fn new(
        name: &str,
        action: Action,
        cassette: &Path,
        mut settings: Settings,
        caller: Caller,
    ) -> anyhow::Result<Self> {
        const DEFAULT_MAX_MESSAGE: usize = 64 << 20;
        settings.fault.retain(|fault| fault.is_for(name));
        settings.stubs.retain(|stub| stub.is_for(name));
        settings.state.take_if(|_| caller != Caller::Command);
        // In an audit file, equal names would show that two callers have one password.
        let redaction = Redaction {
            shared_names: (!settings.is_audited()).then(Default::default),
            ..settings.redaction()
        };
        let mut ledger = Ledger::new(redaction.clone());
        ledger.add_stubs(&settings.stubs);
        if settings.report.is_some() {
            ledger.keep_all();
        }
        let sharing = match state_file(name, "state", &settings) {
            Some(path) => Sharing::File(path),
            None if caller == Caller::Command => Sharing::None,
            None => Sharing::Process,
        };
        let faults = Faults { list: settings.fault.clone(), seed: settings.seed.unwrap_or(0) };
        let max_message = settings.max_message.map_or(DEFAULT_MAX_MESSAGE, |size| size.0);
        Ok(Self {
            action,
            cassette: cassette.to_owned(),
            state: Arc::new(State::new(
                name,
                ledger,
                sharing,
                faults,
                settings.strict == Some(true),
                max_message,
                stubs::compile,
            )?),
            settings,
            recording: None,
            obstacle: None,
            tape: None,
            redaction,
            appender: Mutex::default(),
            was_asked_for: AtomicBool::new(false),
            troubles: Mutex::default(),
        })
    }

    /// Under `--state` the first process decides for all whether to record, and how many bytes to play.
    fn agree_with_others(&self, own: Action, facts: Facts) -> anyhow::Result<(Action, u64)> {
        // A pipe or a compressed file does not tell its length, and is played to its end.
        let length = fs::metadata(&self.cassette)
            .map_or(0, |it| if it.is_file() && !is_packed(&self.cassette) { it.len() } else { u64::MAX });
        if self.settings.state.is_none() {
            return Ok((own, length));
        }
        let proposal = matches!(own, Action::Record | Action::RecordIfCalled);
        let (records, first_length) = self.state.with(|ledger| ledger.open(proposal, length))?;
        ensure!(
            records || first_length <= length,
            "{} has been replaced since the --state folder was begun; use a new folder",
            self.cassette.display()
        );
        Ok(match own {
            _ if records && facts.has_server && facts.mode != Mode::None => (Action::Record, 0),
            _ if records => (Action::Replay, u64::MAX),
            Action::Append | Action::Extend if first_length == 0 => (Action::Append, 0),
            Action::Append | Action::Extend => (Action::Extend, first_length),
            _ => (Action::Replay, first_length),
        })
    }

    fn load(&mut self, store: Store, length: u64, caller: Caller) -> anyhow::Result<()> {
        let tape = Tape::new(
            store,
            length,
            Matching {
                how_to_record: caller.how_to_record(),
                is_of_scope: matches!(caller, Caller::Scope { .. }),
                ..self.settings.matching()
            },
        )?;
        for torn in tape.torn() {
            tell(torn);
        }
        self.state.resolve_recordings_of_faults(&tape);
        self.tape = Some(Arc::new(tape));
        Ok(())
    }

    fn stage(&mut self, shared: Option<PathBuf>, has_faults: bool, caller: Caller) -> anyhow::Result<()> {
        let staging = Staging::beside(&self.cassette);
        staging.check()?;
        let shared = if let Caller::Scope { draft, .. } = caller { Some(draft.to_owned()) } else { shared };
        let (is_of_test, is_of_suite) = (matches!(caller, Caller::Test { .. }), caller == Caller::Run);
        let (cassette, is_distorted) = (self.cassette.clone(), has_faults && !is_of_test);
        self.recording = Some(Recording { cassette, staging, shared, is_distorted, is_of_suite, is_of_test });
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.state.name
    }

    /// Fails if the live server is needed and cannot be used, or the cassette cannot be written.
    pub fn pipeline(&self, Start { upstream, environment, stderr }: Start) -> anyhow::Result<Arc<Pipeline>> {
        let given = [upstream.as_ref().map(Upstream::settings).unwrap_or_default(), environment].concat();
        self.state.with(|ledger| ledger.learn_settings(&given))?;
        let mut redaction = self.redaction.clone();
        redaction.settings.splice(..0, given);
        let backend = match self.tape.clone() {
            Some(tape) => {
                let own = upstream.as_ref().map(|it| tape.starts_like(&it.header())).unwrap_or_default();
                match (self.action, upstream) {
                    (Action::Replay, _) | (Action::RecordIfCalled, Err(_)) => Backend::Replay(tape, own),
                    // The server may never be needed, and so need not be there.
                    (_, upstream) => Backend::Extend(tape, own, upstream?, self.appender()?),
                }
            }
            None => {
                let upstream = upstream?;
                upstream.check()?;
                match self.action {
                    Action::Proxy => Backend::Live(upstream),
                    _ => Backend::Record(upstream, self.appender()?),
                }
            }
        };
        let labels = self.settings.label.iter().map(|label| (label.0.clone(), label.1.clone())).collect();
        Ok(Pipeline::new(self.state.clone(), backend, redaction, stderr, labels))
    }

    fn appender(&self) -> anyhow::Result<Arc<Appender>> {
        let mut open = lock(&self.appender);
        if let Some(appender) = open.upgrade() {
            return Ok(appender);
        }
        let path = self.recording.as_ref().map_or(&*self.cassette, Recording::path);
        let appender = Arc::new(match self.settings.is_audited() {
            true => Appender::open_audit(path, self.settings.audit_policy()?)?,
            false => Appender::open(path)?,
        });
        *open = Arc::downgrade(&appender);
        Ok(appender)
    }

    pub fn verdict(&self) -> anyhow::Result<Verdict> {
        let mut verdict = self.state.verdict(self.tape())?;
        if self.settings.excuses_stubs {
            verdict.unused_stubs.clear();
            verdict.judge();
        }
        Ok(verdict)
    }

    /// What it replays, if anything.
    pub fn tape(&self) -> Option<&Tape> {
        self.tape.as_deref()
    }

    /// The stubs that its clients have met.
    pub(crate) fn used_stubs(&self) -> anyhow::Result<Vec<Arc<Stub>>> {
        self.state.with(|ledger| ledger.used_stubs())
    }

    /// For the line of each recorded request, what `recording=` selects it by.
    #[cfg(feature = "suites")]
    pub(crate) fn request_digests(&self) -> std::collections::BTreeMap<u32, String> {
        self.tape.iter().flat_map(|tape| tape.request_digests()).collect()
    }

    /// Notes why a client could not be served, or what ended its session other than it or the server.
    pub fn note_trouble(&self, trouble: String) {
        self.was_asked_for.store(true, Relaxed);
        lock(&self.troubles).insert(trouble);
    }

    /// Whether any client has come, served or not.
    pub(crate) fn was_reached(&self) -> bool {
        self.state.was_reached() || self.was_asked_for.load(Relaxed)
    }

    /// What ended its sessions other than their peers.
    pub(crate) fn noted_troubles(&self) -> Vec<String> {
        lock(&self.troubles).iter().cloned().collect()
    }

    /// Its action, with what had been left open decided.
    pub(crate) fn action_taken(&self) -> Action {
        match (self.action, &self.recording) {
            (Action::RecordIfCalled, Some(recording))
                if Contents::of(recording.path()) == Contents::Calls =>
            {
                Action::Record
            }
            (Action::RecordIfCalled, _) => Action::Replay,
            (action, _) => action,
        }
    }

    /// What fails a test or a run that used this server, apart from its verdict.
    pub fn troubles(&self) -> Vec<String> {
        if let Some(obstacle) = &self.obstacle {
            return Vec::from_iter(
                (self.was_reached() || self.state.was_dialled()).then(|| obstacle.clone()),
            );
        }
        let noted = self.noted_troubles();
        let is_recorded = matches!(self.action, Action::Record | Action::RecordIfCalled | Action::Append);
        match self.state.unclean_end() {
            Some(end) if noted.is_empty() && is_recorded && !self.is_distorted() => vec![match end.exit {
                Some(code) => format!(
                    "the live server ended by itself with status {code}; what it printed is in the recording"
                ),
                None => "the live server could not be reached, or went away; the recording says how".into(),
            }],
            _ => noted,
        }
    }

    /// Whether its recording is abandoned in any case, because of faults.
    pub fn is_distorted(&self) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.is_distorted)
    }

    /// Commits or abandons its recording, if it has one, and says which. `trouble` is the caller's own.
    pub fn settle(&self, trouble: Option<&str>) -> anyhow::Result<Option<String>> {
        let appender = lock(&self.appender).upgrade();
        for warning in appender.iter().flat_map(|appender| appender.finish()) {
            tell(warning);
        }
        let Some(recording) = &self.recording else { return Ok(None) };
        if self.action_taken() == Action::Replay || !self.was_reached() {
            recording.discard();
            return Ok(None);
        }
        recording.settle(trouble.or(self.state.trouble())).map(Some)
    }
}

fn state_file(name: &str, kind: &str, settings: &Settings) -> Option<PathBuf> {
    let name: String = name
        .chars()
        .map(|c| if c.is_alphanumeric() || "-_.".contains(c) { c.into() } else { format!("%{:x}", c as u32) })
        .collect();
    Some(settings.state.as_ref()?.join(format!("{name}.{kind}.jsonl")))
}
