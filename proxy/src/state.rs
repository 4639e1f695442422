//! What all the sessions of one server have in common.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime},
};

use mcpreel_cassettes::{End, Var};
use mcpreel_replay::{
    Compile, Entry, Evidence, Fault, Faults, Finding, Flaw, Injector, Lane, Ledger, Served, Stub, Tape, Time,
    Verdict, WrittenStub, check_stubs,
};
use tokio::sync::SetOnce;

use crate::{journal::Journal, lock};

/// Who goes on in the tape where another client stopped.
pub enum Sharing {
    /// Only clients that name the same lane.
    None,
    /// All clients of this process.
    Process,
    /// All clients of every process that names this file.
    File(PathBuf),
}

/// The ledger, the faults in force, and how sessions have ended. Any thread may use it.
pub struct State {
    /// The server's name in the client's configuration.
    pub name: String,
    pub(crate) max_message: usize,
    /// For checking stubs.
    compile: Compile,
    /// What the server's other cassettes show of it.
    pub other_evidence: OnceLock<Evidence>,
    strict: bool,
    ledger: Mutex<(Ledger, Option<Journal>)>,
    has_one_position: bool,
    faults: Mutex<Arc<Faults>>,
    /// Every fault that has been set: clearing one that never fired does not excuse it.
    every_fault: Mutex<Faults>,
    /// Variables that were defined after the server was opened.
    pub(crate) vars: Mutex<Vec<Var>>,
    started: (Instant, Time),
    clients: AtomicU64,
    pub(crate) was_dialled: AtomicBool,
    pub(crate) was_used: AtomicBool,
    pub(crate) has_lost_a_request: AtomicBool,
    pub(crate) has_failed_to_sign_in: AtomicBool,
    pub(crate) trouble: OnceLock<(End, String)>,
    /// Set when a message could not be stored. Nothing may be forwarded after that.
    pub(crate) failure: SetOnce<String>,
}

impl State {
    pub fn new(
        name: &str,
        mut ledger: Ledger,
        sharing: Sharing,
        faults: Faults,
        strict: bool,
        max_message: usize,
        compile: Compile,
    ) -> anyhow::Result<Self> {
        let mut journal = None;
        match &sharing {
            Sharing::None => {}
            Sharing::Process => ledger.keep_all(),
            Sharing::File(path) => {
                journal = Some(Journal::open(path)?);
                ledger.share();
            }
        }
        Ok(Self {
            name: name.to_owned(),
            max_message,
            compile,
            other_evidence: OnceLock::new(),
            strict,
            ledger: Mutex::new((ledger, journal)),
            has_one_position: !matches!(sharing, Sharing::None),
            faults: Mutex::new(Arc::new(faults.clone())),
            every_fault: Mutex::new(faults),
            vars: Mutex::default(),
            started: (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
            clients: AtomicU64::new(0),
            was_dialled: AtomicBool::new(false),
            was_used: AtomicBool::new(false),
            has_lost_a_request: AtomicBool::new(false),
            has_failed_to_sign_in: AtomicBool::new(false),
            trouble: OnceLock::new(),
            failure: SetOnce::new(),
        })
    }

    /// Runs `work` on a ledger that no other thread or process can change meanwhile. Every session of the
    /// server waits for it, so it must not write a cassette.
    pub fn with<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> anyhow::Result<T> {
        match &mut *lock(&self.ledger) {
            (ledger, Some(journal)) => journal.with(ledger, work),
            (ledger, None) => Ok(work(ledger)),
        }
    }

    pub fn verdict(&self, tape: Option<&Tape>) -> anyhow::Result<Verdict> {
        self.with(|ledger| Verdict::new(ledger, tape, &lock(&self.every_fault), self.strict))
    }

    /// Whether any client has come.
    pub fn was_reached(&self) -> bool {
        self.clients.load(Relaxed) > 0
    }

    /// Whether a client has asked for something, or has met a fault. A replayed ping does not count.
    pub fn was_used(&self) -> bool {
        self.was_used.load(Relaxed)
    }

    /// What has gone wrong in any session so far, such that its recording must not replace another.
    pub fn trouble(&self) -> Option<&str> {
        self.trouble.get().map(|(_, description)| &**description)
    }

    /// The end that [`Self::trouble`] describes.
    pub fn unclean_end(&self) -> Option<&End> {
        self.trouble.get().map(|(end, _)| end)
    }

    /// Whether anything has connected to a listener, even if no session came of it.
    pub fn was_dialled(&self) -> bool {
        self.was_dialled.load(Relaxed)
    }

    /// Whether a request did not reach the server, or its answer could not be read, though its session went on.
    pub fn has_lost_a_request(&self) -> bool {
        self.has_lost_a_request.load(Relaxed)
    }

    /// Whether a server refused a request because the stored login had failed.
    pub fn has_failed_to_sign_in(&self) -> bool {
        self.has_failed_to_sign_in.load(Relaxed)
    }

    /// From now on a recorder stores this value as a variable, and a player gives the variable this value.
    pub fn define(&self, var: Var) -> anyhow::Result<()> {
        lock(&self.vars).push(var.clone());
        self.with(|ledger| ledger.define(Lane::default(), var))
    }

    pub fn faults(&self) -> Arc<Faults> {
        lock(&self.faults).clone()
    }

    /// Sets a fault for every session, in place of any that is spelt the same. It counts from now.
    pub fn add_fault(&self, mut fault: Fault, tape: Option<&Tape>) -> anyhow::Result<()> {
        if let Some(tape) = tape {
            fault.resolve_recording(tape);
        }
        self.with(|ledger| ledger.enter(Entry::Recounted(fault.to_string())))?;
        for faults in [Arc::make_mut(&mut lock(&self.faults)), &mut lock(&self.every_fault)] {
            faults.list.retain(|own| *own != fault);
            faults.list.push(fault.clone());
        }
        Ok(())
    }

    /// What there is to check these stubs against.
    pub fn evidence(&self, tape: &Tape, stubs: &[Arc<Stub>]) -> Evidence {
        let mut evidence = self.other_evidence.get().cloned().unwrap_or_default();
        evidence.add(tape, Some(stubs));
        evidence
    }

    /// Sets a stub ahead of the others, unless it does not fit the tape. Says so if there is nothing to check it against.
    pub fn add_stub(&self, written: WrittenStub, tape: Option<&Tape>) -> anyhow::Result<Option<String>> {
        let number = self.with(|ledger| ledger.all_stubs().len() + 1)?;
        let stubs = [Arc::new(Stub::new(written, &format!("stub {number}"))?)];
        anyhow::ensure!(
            stubs[0].is_for(&self.name),
            "{} can never be used: this server is named `{}`",
            stubs[0],
            self.name
        );
        let mut findings = Vec::new();
        if let Some(tape) = tape {
            let evidence = self.evidence(tape, &stubs);
            findings =
                check_stubs(&[Served { name: &self.name, stubs: &stubs, evidence: &evidence }], self.compile);
        }
        if let Some(finding) = findings.iter().find(|finding| finding.flaw != Flaw::Unchecked) {
            anyhow::bail!("{finding}");
        }
        self.with(|ledger| ledger.add_stubs(&stubs))?;
        Ok(findings.first().map(Finding::to_string))
    }

    /// Lets the faults that name a recording find it.
    pub fn resolve_recordings_of_faults(&self, tape: &Tape) {
        for fault in &mut Arc::make_mut(&mut lock(&self.faults)).list {
            fault.resolve_recording(tape);
        }
    }

    pub(crate) fn clear_faults(&self) {
        Arc::make_mut(&mut lock(&self.faults)).list.clear();
    }

    /// Counts a new client, and says whether a fault keeps its server from starting.
    pub fn is_unavailable(&self) -> anyhow::Result<bool> {
        self.clients.fetch_add(1, Relaxed);
        let faults = self.faults();
        let is_hit = !faults.list.is_empty()
            && self.with(|ledger| Injector::is_unavailable(&faults, self.now(), ledger))?;
        self.was_used.fetch_or(is_hit, Relaxed);
        Ok(is_hit)
    }

    /// The lane of a client that names none.
    pub(crate) fn new_lane(&self) -> Lane {
        if self.has_one_position {
            "".into()
        } else {
            format!("#{}", self.clients.fetch_add(1, Relaxed)).into()
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.started.1 + self.started.0.elapsed()
    }
}
