//! What came of a run: the cassettes that it commits, one summary, and the report.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    path::PathBuf,
    sync::Arc,
};

use mcpreel_cassettes::text::{count, excerpt, printable};
use mcpreel_replay::{Fault, Verdict, never_fired, never_used};
use serde::Serialize;

use super::{
    Played,
    supervise::{Ending, Interrupted},
    usage::Usage,
};
use crate::{Recording, Server, config::Configured, fleet::Fleet, folder::Folder, stubs};

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub ok: bool,
    tests_status: u8,
    /// Those of the suite's scope that were reached and could be served.
    pub servers: BTreeMap<String, Verdict>,
    /// Under hooks, each scope that used a server.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Scoped>,
    not_reached: Vec<String>,
    /// Those that the tests also started for real, with more arguments.
    bypassed: Vec<String>,
    /// The cassettes that no test uses any more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) stale: Vec<PathBuf>,
    /// Why the run fails, apart from the tests.
    pub failures: Vec<String>,
    #[serde(skip)]
    pub ending: Ending,
    #[serde(skip)]
    pub verified: Vec<Verified>,
    /// Each server's name, and its part of the summary.
    #[serde(skip)]
    pub(super) accounts: Vec<(String, String)>,
    /// Further paragraphs of the summary.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// The seed, if it mattered.
    #[serde(skip)]
    pub(super) seed: Option<u64>,
}

/// What came of one scope.
#[derive(Serialize)]
pub struct Scoped {
    /// Empty for the suite.
    pub id: String,
    /// What its runner said of it, if anything.
    pub passed: Option<bool>,
    pub failures: Vec<String>,
    pub servers: BTreeMap<String, Verdict>,
    /// The tests to run so that it comes about. Empty means all.
    #[serde(skip)]
    pub tests: Vec<String>,
    /// The servers on HTTP.
    #[serde(skip)]
    pub on_http: BTreeSet<String>,
    /// For a server and a line of its cassette, what `recording=` selects that request by.
    #[serde(skip)]
    pub digests: HashMap<(String, u32), String>,
}

/// A cassette, and what the live server has said in its place under `--verify`.
pub struct Verified {
    pub test: String,
    pub server: String,
    pub cassette: PathBuf,
    pub live: PathBuf,
    /// Holds that file.
    pub(super) _folder: Arc<Folder>,
}

impl Scoped {
    pub(super) fn new(
        id: String,
        tests: Vec<String>,
        passed: Option<bool>,
        failures: Vec<String>,
        played: BTreeMap<String, Played>,
    ) -> Self {
        let mut scoped = Self {
            id,
            passed,
            failures,
            servers: BTreeMap::new(),
            tests,
            on_http: BTreeSet::new(),
            digests: HashMap::new(),
        };
        for (name, Played { verdict, is_http, digests }) in played {
            scoped.digests.extend(digests.into_iter().map(|(line, digest)| ((name.clone(), line), digest)));
            scoped.on_http.extend(is_http.then(|| name.clone()));
            scoped.servers.insert(name, verdict);
        }
        scoped
    }
}

impl Report {
    pub(super) fn new(ending: Ending, failures: Vec<String>) -> Self {
        Self {
            version: 1,
            ok: false,
            tests_status: ending.status(),
            servers: BTreeMap::new(),
            scopes: Vec::new(),
            not_reached: Vec::new(),
            bypassed: Vec::new(),
            stale: Vec::new(),
            failures,
            ending,
            verified: Vec::new(),
            accounts: Vec::new(),
            notes: Vec::new(),
            seed: None,
        }
    }

    /// Sets `ok` from the other fields.
    pub fn judge(&mut self) {
        self.ok = self.tests_status == 0 && self.failures.is_empty();
    }

    /// Every verdict, with its server's name.
    pub fn verdicts(&self) -> impl Iterator<Item = (&String, &Verdict)> {
        let without_hooks = self.servers.iter().filter(|_| self.scopes.is_empty());
        without_hooks.chain(self.scopes.iter().flat_map(|scope| &scope.servers))
    }

    /// Judges the run, and commits its recordings if nothing can have distorted them.
    pub(super) fn settle(
        configured: &[Configured],
        fleet: &Fleet,
        mut usage: HashMap<String, Usage>,
        ending: Ending,
        mut troubles: BTreeSet<String>,
    ) -> anyhow::Result<Self> {
        let (all, mut servers) = (fleet.servers(), fleet.verdicts()?);
        let faults: Vec<_> = all.iter().flat_map(|server| &server.settings.fault).collect();
        let unused_stubs = servers.values().flat_map(|verdict| &verdict.unused_stubs);
        let unused_stubs: BTreeSet<_> = unused_stubs.map(|stub| never_used(stub)).collect();
        let (stale_stubs, notes) = stubs::sentences(&fleet.check_stubs_after()?);
        for server in &all {
            let mut own = server.troubles();
            if own.is_empty()
                && faults.is_empty()
                && server.recording.as_ref().is_some_and(Recording::was_never_answered)
            {
                own.push("the live server answered nothing; check that it works".into());
            }
            troubles.extend(own.iter().map(|trouble| format!("{}: {trouble}", printable(server.name()))));
            if !is_used(server) || server.obstacle.is_some() {
                servers.remove(server.name());
            }
        }
        let has_misses = servers.values().any(|verdict| !verdict.misses.is_empty());
        let is_sound = ending == Ending::Exited(0) && troubles.is_empty() && !has_misses;
        let trouble =
            if faults.is_empty() { (!is_sound).then_some("the run failed") } else { Some("faults were set") };
        let random = all.iter().find(|server| server.settings.fault.iter().any(Fault::is_random));
        let seed = random.map(|server| server.settings.seed.unwrap_or(0));
        let mut report = Self { servers, seed, notes, ..Self::new(ending, troubles.into_iter().collect()) };
        report.judge_servers(&faults, unused_stubs);
        report.failures.extend(stale_stubs);
        for (configured, server) in configured.iter().zip(&all) {
            let usage = usage.remove(server.name()).unwrap_or_default();
            let account = match is_used(server) {
                true => report.settle_server(server, trouble),
                false => {
                    report.not_reached.push(configured.name.clone());
                    if let Some(recording) = &server.recording {
                        recording.discard();
                    }
                    format!("not reached: {}", usage.remedy(configured, server))
                }
            };
            if !usage.bypasses.is_empty() {
                report.bypassed.push(configured.name.clone());
            }
            let misses = report.servers.get(server.name()).map(misses).unwrap_or_default();
            report.accounts.push((configured.name.clone(), account + &usage.warnings(server) + &misses));
        }
        report.judge_reach(fleet);
        if let Ending::Interrupted(signal) = ending {
            report.failures.push(Interrupted(signal).to_string());
        }
        if report.servers.values().any(|verdict| !verdict.out_of_order.is_empty()) {
            report.notes.push("answers were played out of order, so a test may have had another's; --scope test gives each its own cassettes".into());
        }
        report.judge();
        Ok(report)
    }

    /// That of the tests, or 1 if they passed and the run did not.
    pub fn status(&self) -> u8 {
        if self.tests_status == 0 { u8::from(!self.ok) } else { self.tests_status }
    }

    pub fn has_fired(&self, fault: &Fault) -> bool {
        let spec = fault.to_string();
        self.verdicts().flat_map(|(_, verdict)| &verdict.faults).any(|fired| fired.fault == spec)
    }

    /// A fault that never fired is told once, and not for each server that had it. So are those in `told_once`.
    fn judge_servers(&mut self, faults: &[&Fault], mut told_once: BTreeSet<String>) {
        let unfired = faults.iter().filter(|fault| !self.has_fired(fault));
        told_once.extend(unfired.map(|fault| never_fired(&fault.to_string())));
        for (name, verdict) in &self.servers {
            let own = verdict.failures.iter().filter(|failure| !told_once.contains(*failure));
            self.failures.extend(own.map(|failure| format!("{}: {failure}", printable(name))));
        }
        self.failures.extend(told_once);
    }

    fn judge_reach(&mut self, fleet: &Fleet) {
        let strict = |names: &[String]| -> Vec<_> {
            let is_strict =
                |name: &&String| fleet.get(name).is_some_and(|it| it.settings.strict == Some(true));
            names.iter().filter(is_strict).map(|name| printable(name).into_owned()).collect()
        };
        let left_out = strict(&self.not_reached);
        if self.not_reached.len() == self.accounts.len() {
            self.failures.push("no server was reached, so nothing was recorded or replayed".into());
        } else if !left_out.is_empty() {
            let number = count(left_out.len(), "server");
            self.failures.push(format!("{number} not reached under --strict: {}", left_out.join(", ")));
        }
        for name in strict(&self.bypassed) {
            self.failures.push(format!("{name}: bypassed under --strict, by a command with more arguments"));
        }
    }

    /// Returns its part of the summary.
    fn settle_server(&mut self, server: &Server, trouble: Option<&str>) -> String {
        let Some(verdict) = self.servers.get(server.name()) else {
            return if server.cassette.exists() { "could not be served" } else { "has no cassette" }.into();
        };
        let notes = [
            (verdict.stubs.len(), "stub"),
            (verdict.nearest.len(), "nearest recording"),
            (verdict.misses.len(), "miss"),
            (verdict.faults.len(), "fault"),
            (verdict.unused.len(), "unused recording"),
            (verdict.out_of_order.len(), "out-of-order answer"),
        ];
        let notes = notes.into_iter().filter(|(number, _)| *number > 0);
        let notes: String = notes.map(|(number, noun)| format!(", {}", count(number, noun))).collect();
        let account = format!("{} {}{notes}", server.action, count(verdict.calls.len(), "call"));
        match server.settle(trouble) {
            Ok(Some(fate)) => return format!("{account}; {fate}"),
            Ok(None) => {}
            Err(error) => self.failures.push(format!("{error:#}")),
        }
        account
    }
}

/// A session in which no message came does not count, unless something went wrong in it.
fn is_used(server: &Server) -> bool {
    server.state.was_used() || !server.troubles().is_empty()
}

/// Test runners keep their servers' stderr to themselves, so the misses are told again.
fn misses(verdict: &Verdict) -> String {
    const MOST_TOLD: usize = 3;
    let mut seen = BTreeSet::new();
    let distinct = verdict.misses.iter().filter(|miss| seen.insert(&miss.message)).take(MOST_TOLD);
    distinct.map(|miss| format!("\n{}", miss.message)).collect()
}

/// The summary.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", count(self.accounts.len(), "server"))?;
        self.seed.iter().try_for_each(|seed| write!(f, ", with faults drawn by --seed {seed}"))?;
        let names: Vec<_> = self.accounts.iter().map(|(name, _)| excerpt(name, 40)).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        for (name, (_, account)) in names.iter().zip(&self.accounts) {
            write!(f, "\n  {name:width$}  {}", account.replace('\n', &format!("\n  {:width$}  ", "")))?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\nmcpreel: {note}"))?;
        match self.ending {
            Ending::Exited(0) if self.ok => return Ok(()),
            Ending::Exited(0) => f.write_str("\nmcpreel: the tests passed, but the run fails:")?,
            Ending::Exited(status) => write!(f, "\nmcpreel: the tests failed, with status {status}")?,
            Ending::Interrupted(_) => return f.write_str("\nmcpreel: the tests were interrupted"),
            Ending::TimedOut => f.write_str("\nmcpreel: the tests were still running at the timeout")?,
        }
        const MOST_TOLD: usize = 20;
        self.failures.iter().take(MOST_TOLD).try_for_each(|failure| write!(f, "\n  {failure}"))?;
        match self.failures.len().saturating_sub(MOST_TOLD) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more, which --report lists"),
        }
    }
}
