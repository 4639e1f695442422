//! Assembles the pipeline for one server from the settings, and settles what comes of it.

mod replacement;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use mcpreel_cassettes::{Appender, Redaction, Rule, Staging, Store, text::shell_word};
use mcpreel_proxy::{DEFAULT_MAX_MESSAGE, Pipeline, Plan, Server, State, tell};
use mcpreel_replay::{Faults, Ledger, Matching, Tape, Verdict};
use replacement::Replacement;

use crate::settings::{Mode, Settings};

pub(crate) enum Task {
    /// Serves nobody, and reads the verdict of a state that other processes have written.
    Watch,
    Proxy(Server),
    /// Appends a session.
    Record(PathBuf, Server),
    /// Records, and replaces the cassette if that goes well.
    Overwrite(PathBuf, Server),
    /// With a server, records as the mode says.
    Replay(PathBuf, Option<Server>),
}

impl Task {
    fn server(&self) -> Option<&Server> {
        match self {
            Self::Watch => None,
            Self::Proxy(server) | Self::Record(_, server) | Self::Overwrite(_, server) => Some(server),
            Self::Replay(_, server) => server.as_ref(),
        }
    }
}

pub(crate) struct Job {
    pub(crate) pipeline: Arc<Pipeline>,
    replacement: Option<Replacement>,
}

/// What a task comes to, once the record mode has been applied.
#[derive(Default)]
struct Parts {
    server: Option<Server>,
    tape: Option<Arc<Tape>>,
    appends_to: Option<PathBuf>,
    replacement: Option<Replacement>,
}

impl Parts {
    fn appending(cassette: PathBuf, server: Server) -> Self {
        Self { server: Some(server), appends_to: Some(cassette), ..Self::default() }
    }

    fn replacing(replacement: Replacement, server: Server) -> Self {
        let parts = Self::appending(replacement.path(), server);
        Self { replacement: Some(replacement), ..parts }
    }

    fn replaying(
        name: &str,
        cassette: PathBuf,
        server: Option<Server>,
        settings: &Settings,
        state: &State,
    ) -> anyhow::Result<Self> {
        let mode = if server.is_some() { settings.mode() } else { Mode::None };
        if mode != Mode::New && (mode == Mode::All || !cassette.exists()) {
            recover(&cassette, mode)?;
        }
        // A process that cannot play must not decide for those that come later.
        let store = (mode == Mode::None).then(|| open(&cassette, server.is_some())).transpose()?;
        let (records, length) =
            state.with(|ledger| ledger.open(mode.records(&cassette), length(&cassette)))?;
        let live = match server.filter(|_| mode == Mode::New || (records && mode != Mode::None)) {
            Some(server) if records => {
                let shared = state_file(name, "recording", settings);
                let has_faults = settings.fault.iter().any(|fault| fault.is_for(name));
                return Ok(Self::replacing(Replacement::new(&cassette, shared, has_faults)?, server));
            }
            Some(server) if length == 0 => return Ok(Self::appending(cassette, server)),
            live => live,
        };
        let store = store.map_or_else(|| open(&cassette, false), Ok)?;
        anyhow::ensure!(
            records || length <= self::length(&cassette),
            "{} has been replaced since the --state folder was begun; use a new folder",
            cassette.display()
        );
        let tape = Tape::new(store, if records { u64::MAX } else { length }, matching(settings))?;
        tape.torn().iter().for_each(tell);
        let behind = live.map(|server| Self::appending(cassette, server)).unwrap_or_default();
        Ok(Self { tape: Some(Arc::new(tape)), ..behind })
    }
}

impl Job {
    /// `name` is the server's: it picks faults, and the file in the state folder.
    pub(crate) fn new(name: &str, task: Task, settings: &Settings) -> anyhow::Result<Self> {
        let mut redaction = settings.redaction();
        redaction.settings.splice(..0, task.server().map(Server::settings).unwrap_or_default());
        let start = task.server().map(Server::header).or(settings.start.clone());
        let state = state(name, settings, &redaction)?;
        // In an audit file, equal names would show that two callers have one password.
        redaction.shared_names = (!settings.is_audited()).then(Default::default);
        let list = settings.fault.iter().filter(|fault| fault.is_for(name)).cloned().collect();
        let faults = Faults { list, seed: settings.seed.unwrap_or(0) };
        let Parts { server, tape, appends_to, replacement } = match task {
            Task::Watch => Parts::default(),
            Task::Proxy(server) => Parts { server: Some(server), ..Parts::default() },
            Task::Record(cassette, server) => Parts::appending(cassette, server),
            Task::Overwrite(cassette, server) => {
                Parts::replacing(Replacement::new(&cassette, None, false)?, server)
            }
            Task::Replay(cassette, server) => Parts::replaying(name, cassette, server, settings, &state)?,
        };
        anyhow::ensure!(
            replacement.is_none() || !settings.is_audited(),
            "an audit file is only ever added to, so --audit does not go with --overwrite, or with the record \
             modes once and all"
        );
        // Behind a player the server may never be needed, and so need not be there.
        server.iter().filter(|_| tape.is_none()).try_for_each(Server::check)?;
        let pipeline = Pipeline::new(Plan {
            name: name.to_owned(),
            server,
            cassette: appends_to.map(|path| append_to(&path, settings).map(Arc::new)).transpose()?,
            own_starts: tape
                .as_ref()
                .zip(start)
                .map(|(tape, start)| tape.starts_like(&start))
                .unwrap_or_default(),
            tape,
            redaction,
            faults,
            strict: settings.strict.unwrap_or(false),
            max_message: settings.max_message.map_or(DEFAULT_MAX_MESSAGE, |size| size.0),
            state,
        });
        Ok(Self { pipeline, replacement })
    }

    /// Whether a recording that was to replace a cassette has gone wrong.
    pub(crate) fn has_lost_its_recording(&self) -> bool {
        self.replacement.as_ref().is_some_and(|it| !it.is_spoilt_by_faults)
            && self.pipeline.trouble().is_some()
    }

    /// After the last session: commits a replacement, or abandons it if there was trouble, the caller's included.
    pub(crate) fn finish(self, trouble: Option<String>) -> anyhow::Result<Verdict> {
        if let Some(replacement) = &self.replacement {
            replacement.settle(trouble.or(self.pipeline.trouble()))?;
        }
        self.pipeline.verdict()
    }
}

/// Some clients kill each server, so that its recording is never committed.
fn recover(cassette: &Path, mode: Mode) -> anyhow::Result<()> {
    let Some(left) = Staging::left_by_kill(cassette) else { return Ok(()) };
    let [cassette_name, left_name] =
        [cassette, left.path()].map(|path| shell_word(&path.to_string_lossy()).into_owned());
    if mode == Mode::Once {
        tell(format_args!("{cassette_name} {}, from what a killed recorder left", left.commit()?));
    } else {
        tell(format_args!(
            "a recorder was killed, as some clients do; keep what it recorded with `mv {left_name} {cassette_name}`"
        ));
    }
    Ok(())
}

fn state_file(name: &str, kind: &str, settings: &Settings) -> Option<PathBuf> {
    let name: String = name
        .chars()
        .map(|c| if c.is_alphanumeric() || "-_.".contains(c) { c.into() } else { format!("%{:x}", c as u32) })
        .collect();
    Some(settings.state.as_ref()?.join(format!("{name}.{kind}.jsonl")))
}

fn state(name: &str, settings: &Settings, redaction: &Redaction) -> anyhow::Result<State> {
    let mut ledger = Ledger::new(redaction.clone());
    if settings.report.is_some() {
        ledger.keep_all();
    }
    match state_file(name, "state", settings) {
        Some(path) => State::shared(ledger, &path),
        None => Ok(State::private(ledger)),
    }
}

/// A pipe has no length, and is played to its end.
fn length(cassette: &Path) -> u64 {
    fs::metadata(cassette).map_or(0, |file| if file.is_file() { file.len() } else { u64::MAX })
}

fn open(cassette: &Path, could_record: bool) -> anyhow::Result<Store> {
    let advice = "has not been recorded, and the record mode is none, as it is by default when CI is set; \
                  record it with --record once or MCPREEL_RECORD=once";
    anyhow::ensure!(!could_record || cassette.exists(), "{} {advice}", cassette.display());
    Ok(Store::open(cassette)?)
}

fn append_to(path: &Path, settings: &Settings) -> anyhow::Result<Appender> {
    Ok(match settings.is_audited() {
        true => Appender::open_audit(path, settings.key.as_deref(), settings.sync == Some(true))?,
        false => Appender::open(path)?,
    })
}

fn matching(settings: &Settings) -> Matching {
    Matching {
        ignore: settings.ignore.clone(),
        bind: settings.bind.clone(),
        vars: settings.var.clone(),
        redact: settings.redact.iter().filter_map(Rule::path).cloned().collect(),
        reuse: settings.reuse.unwrap_or(false),
        pace: settings.pace.map(|pace| pace.0),
        session: settings.session.clone(),
        how_to_record: settings.how_to_record,
    }
}
