//! What came of a run: the cassettes that it commits, one summary, and the report.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use mcpreel_cassettes::text::{count, excerpt, printable};
use mcpreel_replay::{Fault, Verdict, never_fired};
use serde::Serialize;

use super::{assignment::Role, member::Member, supervise::Ending};
use crate::{
    process::{CHECK_FAILED, Interrupted},
    settings::{Mode, Settings},
};

#[derive(Serialize)]
pub(crate) struct Report {
    version: u32,
    pub(super) ok: bool,
    tests_status: u8,
    /// Only those that were reached and could be served.
    pub(super) servers: BTreeMap<String, Verdict>,
    not_reached: Vec<String>,
    /// Those that the tests also started for real, with more arguments.
    bypassed: Vec<String>,
    /// Why the run fails, apart from the tests.
    pub(super) failures: Vec<String>,
    #[serde(skip)]
    pub(super) ending: Ending,
    /// Each server's name, and its part of the summary.
    #[serde(skip)]
    accounts: Vec<(String, String)>,
    /// The seed, if it mattered.
    #[serde(skip)]
    seed: Option<u64>,
}

impl Report {
    /// Judges the run, and commits its recordings if nothing can have distorted them.
    pub(super) fn settle(
        members: &[Member],
        ending: Ending,
        mut troubles: BTreeSet<String>,
        settings: &Settings,
    ) -> anyhow::Result<Self> {
        let mut servers = BTreeMap::new();
        for member in members {
            servers.extend(member.verdict()?.map(|verdict| (member.server.name.clone(), verdict)));
        }
        let faults: Vec<_> = members.iter().flat_map(|member| &member.assignment.settings.fault).collect();
        for member in members.iter().filter(|member| faults.is_empty() && member.was_never_answered()) {
            troubles.insert(format!(
                "{}: the live server answered nothing; check that it works",
                printable(&member.server.name)
            ));
        }
        let has_misses = servers.values().any(|verdict| !verdict.misses.is_empty());
        let is_sound = ending == Ending::Exited(0) && faults.is_empty() && troubles.is_empty() && !has_misses;
        let not_reached = members.iter().filter(|member| !member.is_reached.get());
        let bypassed = members.iter().filter(|member| member.was_bypassed());
        let mut report = Self {
            version: 1,
            ok: false,
            tests_status: ending.status(),
            servers,
            not_reached: not_reached.map(|member| member.server.name.clone()).collect(),
            bypassed: bypassed.map(|member| member.server.name.clone()).collect(),
            failures: troubles.into_iter().collect(),
            ending,
            accounts: Vec::new(),
            seed: faults.iter().any(|fault| fault.is_random()).then(|| settings.seed.unwrap_or(0)),
        };
        report.judge_servers(&faults);
        report.judge_reach(members);
        for member in members {
            let mut account = report.account(member);
            if let Some(staging) = member.staging.as_ref().filter(|_| member.is_reached.get()) {
                match is_sound.then(|| staging.commit()) {
                    Some(Ok(commit)) => account += &format!("; {} {commit}", member.cassette.display()),
                    Some(Err(error)) => report.failures.push(format!("{error}; {}", staging.abandon())),
                    None if faults.is_empty() => {
                        account += &format!("; the run failed, so {}", staging.abandon())
                    }
                    None => account += &format!("; faults were set, so {}", staging.abandon()),
                }
            }
            report
                .accounts
                .push((member.server.name.clone(), account + &member.warnings() + &report.misses(member)));
        }
        if let Ending::Interrupted(signal) = ending {
            report.failures.push(Interrupted(signal).to_string());
        }
        report.ok = report.tests_status == 0 && report.failures.is_empty();
        Ok(report)
    }

    pub(crate) fn status(&self) -> u8 {
        if self.tests_status == 0 && !self.ok { CHECK_FAILED } else { self.tests_status }
    }

    pub(super) fn has_fired(&self, fault: &Fault) -> bool {
        let spec = fault.to_string();
        self.servers.values().flat_map(|verdict| &verdict.faults).any(|fired| fired.fault == spec)
    }

    /// A fault that several servers have need fire on only one of them.
    fn judge_servers(&mut self, faults: &[&Fault]) {
        let unfired: BTreeSet<_> =
            faults.iter().filter(|fault| !self.has_fired(fault)).map(ToString::to_string).collect();
        for (name, verdict) in &mut self.servers {
            let own = std::mem::take(&mut verdict.unfired);
            verdict.judge();
            self.failures
                .extend(verdict.failures.iter().map(|failure| format!("{}: {failure}", printable(name))));
            verdict.unfired = own.into_iter().filter(|fault| unfired.contains(fault)).collect();
            verdict.judge();
        }
        self.failures.extend(unfired.iter().map(|fault| never_fired(fault)));
    }

    fn judge_reach(&mut self, members: &[Member]) {
        let is_strict = |member: &&Member| member.assignment.settings.strict == Some(true);
        let left_out = members.iter().filter(is_strict).filter(|member| !member.is_reached.get());
        let left_out: Vec<_> = left_out.map(|member| printable(&member.server.name)).collect();
        if self.not_reached.len() == members.len() {
            self.failures.push("no server was reached, so nothing was recorded or replayed".into());
        } else if !left_out.is_empty() {
            let number = count(left_out.len(), "server");
            self.failures.push(format!("{number} not reached under --strict: {}", left_out.join(", ")));
        }
        for member in members.iter().filter(is_strict).filter(|member| member.was_bypassed()) {
            let name = printable(&member.server.name);
            self.failures.push(format!("{name}: bypassed under --strict, by a command with more arguments"));
        }
    }

    fn account(&self, member: &Member) -> String {
        let Some(verdict) = self.servers.get(&member.server.name) else {
            return match member.is_reached.get() {
                true => "has no cassette".into(),
                false => format!("not reached: {}", member.remedy()),
            };
        };
        let verb = match (&member.assignment.role, member.assignment.settings.record) {
            (Role::Record(_), _) => "recorded",
            (_, Some(Mode::New)) => "replayed or recorded",
            _ => "replayed",
        };
        let notes = [
            (verdict.misses.len(), "miss"),
            (verdict.faults.len(), "fault"),
            (verdict.unused.len(), "unused recording"),
            (verdict.out_of_order.len(), "out-of-order answer"),
        ];
        let notes = notes.into_iter().filter(|(number, _)| *number > 0);
        let notes: String = notes.map(|(number, noun)| format!(", {}", count(number, noun))).collect();
        format!("{verb} {}{notes}", count(verdict.calls.len(), "call"))
    }

    /// Test runners keep their servers' stderr to themselves, so the misses are told again.
    fn misses(&self, member: &Member) -> String {
        const MOST_TOLD: usize = 3;
        let (Some(verdict), Role::Replay(cassette)) =
            (self.servers.get(&member.server.name), &member.assignment.role)
        else {
            return String::new();
        };
        let (cassette, mut seen) = (cassette.to_string_lossy(), BTreeSet::new());
        let distinct = verdict.misses.iter().filter(|miss| seen.insert(&miss.message)).take(MOST_TOLD);
        let told: String = distinct.map(|miss| format!("\n{}", miss.message)).collect();
        told.replace(&*cassette, &member.cassette.to_string_lossy())
    }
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
        match self.ending {
            Ending::Exited(0) if self.ok => return Ok(()),
            Ending::Exited(0) => f.write_str("\nmcpreel: the tests passed, but the run fails:")?,
            Ending::Exited(status) => write!(f, "\nmcpreel: the tests failed, with status {status}")?,
            Ending::Interrupted(_) => return f.write_str("\nmcpreel: the tests were interrupted"),
            Ending::TimedOut => f.write_str("\nmcpreel: the tests were still running at the timeout")?,
        }
        self.failures.iter().try_for_each(|failure| write!(f, "\n  {failure}"))
    }
}
