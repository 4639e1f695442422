//! One server's part in one run.

mod advice;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    env, fs, path,
    path::{Path, PathBuf},
};

use anyhow::Context;
use mcpreel_cassettes::{Calls, Reader, Side, Staging};
use mcpreel_replay::{Entry, Verdict};

use super::{
    assignment::{Assignment, Role},
    folder::Folder,
};
use crate::{
    clients::Configured,
    job::Job,
    settings::{Mode, Settings},
};

pub(super) struct Member<'a> {
    pub(super) server: &'a Configured,
    pub(super) assignment: Assignment,
    pub(super) cassette: PathBuf,
    /// Where every process records, if the cassette is to be replaced.
    pub(super) staging: Option<Staging>,
    /// Reads the verdict from the state that the processes share. `Err` says why none can serve.
    judge: Result<Job, String>,
    pub(super) is_reached: Cell<bool>,
    /// Sessions were opened, and none had a message.
    was_silent: Cell<bool>,
    /// Command lines that had all its arguments, and went to the real program.
    bypasses: RefCell<BTreeSet<Vec<String>>>,
    /// Of the other uses of its command, the one that had most of its arguments, and how many.
    nearest_use: RefCell<Option<(usize, Vec<String>)>>,
}

impl<'a> Member<'a> {
    /// Decides, once for all processes, whether the server is recorded. A damaged cassette is an error now.
    pub(super) fn new(
        server: &'a Configured,
        mut settings: Settings,
        folder: &Folder,
    ) -> anyhow::Result<Self> {
        let cassettes = settings.cassettes.as_deref();
        let cassettes =
            cassettes.context("say where the cassettes are, with --cassettes DIR or in mcpreel.yaml")?;
        let (cassette, mode) = (from_here(&server.cassette(cassettes)), settings.mode());
        let is_missing = Mode::Once.records(&cassette);
        let staging = mode.records(&cassette).then(|| Staging::beside(&cassette));
        staging.iter().try_for_each(Staging::check)?;
        let role = match &staging {
            Some(staging) => Role::Record(path::absolute(staging.path())?),
            None if is_missing && mode == Mode::New => Role::Record(path::absolute(&cassette)?),
            None => Role::Replay(path::absolute(&cassette)?),
        };

        let is_http = server.launch.is_http();
        settings.fault.retain(|fault| fault.is_for(&server.name) && (is_http || !fault.needs_http()));
        settings.record = Some(if mode == Mode::New { mode } else { Mode::None });
        (settings.state, settings.report) = (Some(folder.state().join(server.stem())), None);
        (settings.config, settings.cassettes) = (None, None);
        for file in [&mut settings.key, &mut settings.ca_cert].into_iter().flatten() {
            *file = path::absolute(&file)?;
        }
        let environment = [server.settings(), settings.redaction().settings].concat();
        let assignment = Assignment { name: server.name.clone(), role, settings, environment };
        let judge = match is_missing && mode == Mode::None {
            true => Err(format!(
                "there is no cassette at {}, and the record mode is none, as it is when CI is set; \
                 record it with `mcpreel run --record once`",
                cassette.display()
            )),
            false => Ok(assignment.job(None)?),
        };
        Ok(Self {
            server,
            assignment,
            cassette,
            staging,
            judge,
            is_reached: Cell::new(false),
            was_silent: Cell::new(false),
            bypasses: RefCell::default(),
            nearest_use: None.into(),
        })
    }

    pub(super) fn obstacle(&self) -> Option<&str> {
        self.judge.as_ref().err().map(String::as_str)
    }

    pub(super) fn verdict(&self) -> anyhow::Result<Option<Verdict>> {
        let judge = self.judge.as_ref().ok().filter(|_| self.is_reached.get());
        judge.map(|job| job.pipeline.verdict()).transpose()
    }

    /// Once all sessions have ended: being started is not being reached.
    pub(super) fn discount_silence(&self) {
        if self.is_reached.get() && !self.has_used_state() && !self.has_recorded_request() {
            self.is_reached.set(false);
            self.was_silent.set(true);
        }
    }

    /// Whether any process has played or noted anything, or has met a fault.
    fn has_used_state(&self) -> bool {
        let files = self.assignment.settings.state.iter().flat_map(fs::read_dir).flatten().flatten();
        let is_use = |line: &str| !matches!(serde_json::from_str(line), Ok(Entry::Opened { .. }));
        files.flat_map(|file| fs::read_to_string(file.path())).any(|entries| entries.lines().any(is_use))
    }

    /// A handshake with a live server leaves no trace in the state.
    fn has_recorded_request(&self) -> bool {
        let Role::Record(file) = &self.assignment.role else { return false };
        Reader::open(file)
            .is_ok_and(|reader| Calls::new(reader).flatten().any(|call| call.side == Side::Client))
    }

    /// Whether calls went to the live server, and it answered none of them.
    pub(super) fn was_never_answered(&self) -> bool {
        let Some(reader) = self.staging.as_ref().and_then(|staging| Reader::open(staging.path()).ok()) else {
            return false;
        };
        let mut calls = Calls::new(reader).flatten().filter(|call| call.side == Side::Client).peekable();
        calls.peek().is_some() && calls.all(|call| call.response.is_none())
    }
}

/// The shorter way to name a file below the working folder.
fn from_here(path: &Path) -> PathBuf {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).to_owned()
}
