//! Assembles the pipeline for one server from the settings, and settles what comes of it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use mcpreel_cassettes::{Appender, Staging, Store};
use mcpreel_proxy::{DEFAULT_MAX_MESSAGE, Pipeline, Plan, Server, State, tell};
use mcpreel_replay::{Faults, Ledger, Matching, Tape, Verdict};

use crate::{
    report,
    settings::{Mode, Settings},
};

pub(crate) enum Task {
    Proxy(Server),
    /// Appends a session.
    Record(PathBuf, Server),
    /// Records, and replaces the cassette if that goes well.
    Overwrite(PathBuf, Server),
    /// With a server, records as the mode says.
    Replay(PathBuf, Option<Server>),
}

pub(crate) struct Job {
    pub(crate) pipeline: Arc<Pipeline>,
    replacement: Option<Replacement>,
    report: Option<PathBuf>,
}

/// A recording that may replace a cassette.
struct Replacement {
    cassette: PathBuf,
    staging: Staging,
    /// Under `--state` every process records into this one file, and each clean end commits a copy.
    shared: Option<PathBuf>,
    is_spoilt_by_faults: bool,
}

impl Job {
    /// `name` is the server's: it picks faults, and the file in the state folder.
    pub(crate) fn new(name: &str, task: Task, settings: &Settings) -> anyhow::Result<Self> {
        let state = state(name, settings)?;
        let list = settings.fault.iter().filter(|fault| fault.is_for(name)).cloned().collect();
        let faults = Faults { list, seed: settings.seed.unwrap_or(0) };
        let (mut replacement, mut tape) = (None, None);
        let (server, appends_to) = match task {
            Task::Proxy(server) => (Some(server), None),
            Task::Record(cassette, server) => (Some(server), Some(cassette)),
            Task::Overwrite(cassette, server) => {
                (Some(server), Some(replacement.insert(Replacement::new(&cassette, None, false)?).path()))
            }
            Task::Replay(cassette, server) => {
                let mode = if server.is_some() { settings.mode() } else { Mode::None };
                let length = fs::metadata(&cassette)
                    .ok()
                    .map(|file| if file.is_file() { file.len() } else { u64::MAX });
                let proposal = (mode.records(&cassette), length.unwrap_or(0));
                // A process that cannot play must not decide for those that come later.
                let store = (mode == Mode::None).then(|| open(&cassette, server.is_some())).transpose()?;
                let (records, length) = state.with(|ledger| ledger.open(proposal.0, proposal.1))?;
                if records && mode != Mode::None {
                    let shared = state_file(name, "recording", settings);
                    (
                        server,
                        Some(
                            replacement
                                .insert(Replacement::new(&cassette, shared, !faults.list.is_empty())?)
                                .path(),
                        ),
                    )
                } else if mode == Mode::New && length == 0 {
                    (server, Some(cassette))
                } else {
                    let store = store.map_or_else(|| open(&cassette, false), Ok)?;
                    let length = if records { proposal.1 } else { length };
                    let indexed = tape.insert(Arc::new(Tape::new(store, length, matching(settings))?));
                    indexed.torn().iter().for_each(tell);
                    (server.filter(|_| mode == Mode::New), (mode == Mode::New).then_some(cassette))
                }
            }
        };
        anyhow::ensure!(
            replacement.is_none() || !settings.is_audited(),
            "an audit file is only ever added to, so --audit does not go with --overwrite, or with the record \
             modes once and all"
        );
        // Behind a player the server may never be needed, and so need not be there.
        server.iter().filter(|_| tape.is_none()).try_for_each(Server::check)?;
        let pipeline = Pipeline::new(Plan {
            name: Some(name.to_owned()),
            server,
            cassette: appends_to.map(|path| append_to(&path, settings).map(Arc::new)).transpose()?,
            tape,
            redaction: settings.redaction(),
            faults,
            strict: settings.strict.unwrap_or(false),
            max_message: settings.max_message.map_or(DEFAULT_MAX_MESSAGE, |size| size.0),
            state,
        });
        Ok(Self { pipeline, replacement, report: settings.report.clone() })
    }

    /// After the last session: commits or abandons a replacement, and writes the report.
    pub(crate) fn finish(self) -> anyhow::Result<Verdict> {
        if let Some(replacement) = &self.replacement {
            replacement.settle(self.pipeline.is_clean())?;
        }
        let verdict = self.pipeline.verdict()?;
        self.report.iter().try_for_each(|path| report::write_json(path, &verdict))?;
        Ok(verdict)
    }
}

impl Replacement {
    fn new(cassette: &Path, shared: Option<PathBuf>, is_spoilt_by_faults: bool) -> anyhow::Result<Self> {
        let staging = Staging::beside(cassette);
        staging.check()?;
        Ok(Self { cassette: cassette.to_owned(), staging, shared, is_spoilt_by_faults })
    }

    fn path(&self) -> PathBuf {
        self.shared.clone().unwrap_or_else(|| self.staging.path().to_owned())
    }

    fn settle(&self, is_clean: bool) -> anyhow::Result<()> {
        if let Some(shared) = &self.shared {
            let copy = || {
                self.staging.path().parent().map(fs::create_dir_all).transpose()?;
                fs::copy(shared, self.staging.path())
            };
            copy().with_context(|| format!("cannot write {}", self.staging.path().display()))?;
        }
        match (is_clean, self.is_spoilt_by_faults) {
            (false, _) => {
                tell(format_args!("the session did not end cleanly, so {}", self.staging.abandoned()))
            }
            (_, true) => tell(format_args!("faults were set, so {}", self.staging.abandoned())),
            _ => tell(format_args!("{} {}", self.cassette.display(), self.staging.commit()?)),
        }
        Ok(())
    }
}

fn state_file(name: &str, kind: &str, settings: &Settings) -> Option<PathBuf> {
    let name: String = name
        .chars()
        .map(|c| if c.is_alphanumeric() || "-_.".contains(c) { c.into() } else { format!("%{:x}", c as u32) })
        .collect();
    Some(settings.state.as_ref()?.join(format!("{name}.{kind}.jsonl")))
}

fn state(name: &str, settings: &Settings) -> anyhow::Result<State> {
    let mut ledger = Ledger::new(settings.redaction());
    if settings.report.is_some() {
        ledger.keep_all();
    }
    match state_file(name, "state", settings) {
        Some(path) => State::shared(ledger, &path),
        None => Ok(State::private(ledger)),
    }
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
        reuse: settings.reuse.unwrap_or(false),
        pace: settings.pace.map(|pace| pace.0),
        session: settings.session.clone(),
    }
}
