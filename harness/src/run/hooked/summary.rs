//! Commits the recordings of the scopes that passed, and tells what came of the run.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs,
    path::Path,
};

use anyhow::Context;
use mcpreel_cassettes::{
    Commit, Event, Reader, Side, hide_late_secrets, lock, mcp,
    text::{count, printable},
};
use mcpreel_replay::{Fault, fits_glob, never_fired};

use super::{
    Run,
    scope::{Kind, Outcome, ServerOutcome, title},
    stale,
};
use crate::{
    Action, Recording,
    run::{
        Ending, Interrupted, Report,
        report::{Scoped, Verified},
    },
};

/// How many entries of a list the summary shows.
const MOST_SHOWN: usize = 10;
const MOST_TOLD_IN_FULL: usize = 2;

impl Run {
    pub(super) fn report(&self, ending: Ending) -> Report {
        let mut outcomes = std::mem::take(&mut *lock(&self.outcomes));
        fail_groups_of_failed_tests(&mut outcomes);
        outcomes.retain(|it| {
            !it.servers.is_empty()
                || !it.of_fixtures.is_empty()
                || !it.failures.is_empty()
                || !it.hints.is_empty()
        });
        outcomes.sort_by(|a, b| a.id.cmp(&b.id));
        let faults: Vec<_> = [None]
            .into_iter()
            .chain(self.suite.file.servers.keys().map(Some))
            .flat_map(|name| self.suite.settings(name.map(|it| &**it)).fault)
            .collect();
        let mut report = Report::new(ending, lock(&self.troubles).iter().cloned().collect());
        report.seed = faults.iter().any(Fault::is_random).then(|| self.settings.seed.unwrap_or(0));
        report.accounts = accounts(&outcomes, self.settings.verifies);
        report.scopes = outcomes.iter().flat_map(|outcome| scoped(outcome, &outcomes)).collect();
        let failed = outcomes.iter().filter(|outcome| !outcome.failures.is_empty()).count();
        for outcome in &outcomes {
            // A runner has shown each in full, unless it was told to be brief.
            let is_told = outcome.kind == Kind::Test && failed > MOST_TOLD_IN_FULL;
            let told = outcome.failures.iter().map(|failure| {
                if is_told {
                    failure.lines().next().unwrap_or_default().to_owned()
                } else {
                    failure.replace('\n', "\n  ")
                }
            });
            report.failures.extend(told.map(|failure| format!("{}: {failure}", title(&outcome.id))));
            if outcome.kind == Kind::Suite {
                report
                    .servers
                    .extend(outcome.servers.iter().map(|it| (it.name.clone(), it.played.verdict.clone())));
            }
        }
        report.failures.dedup();
        let unfired: BTreeSet<_> = faults
            .iter()
            .filter(|fault| !report.has_fired(fault))
            .map(|fault| never_fired(&fault.to_string()))
            .collect();
        report.failures.extend(unfired);
        self.judge_reach(&mut report);
        self.settle(&outcomes, !faults.is_empty(), &mut report);
        report.notes.extend(suggestions(&outcomes).into_iter().chain(self.warnings(&outcomes)));
        if matches!(ending, Ending::Exited(_)) && self.settings.only.is_empty() && !self.settings.verifies {
            report.stale = self.stale(&outcomes);
            stale::save(&self.project, &report.stale);
            let heading = format!(
                "no test uses {} any more; `mcpreel tidy --prune` removes them",
                count(report.stale.len(), "cassette")
            );
            report.notes.extend(list(&heading, report.stale.iter().map(|path| path.display().to_string())));
        }
        self.judge_stubs(&outcomes, &mut report);
        if let Ending::Interrupted(signal) = ending {
            report.failures.push(Interrupted(signal).to_string());
        }
        report.judge();
        report
    }

    /// What may have made the run pass for the wrong reason.
    fn warnings(&self, outcomes: &[Outcome]) -> Vec<String> {
        let all = || {
            outcomes.iter().flat_map(|outcome| outcome.servers.iter().map(move |served| (outcome, served)))
        };
        let idle = self
            .suite
            .flags
            .live
            .iter()
            .filter(|glob| !all().any(|(_, served)| fits_glob(glob, &served.name)));
        let idle = idle.map(|glob| format!("--live {} names no server that the tests used", printable(glob)));
        let left_calls = |served: &ServerOutcome| {
            served.played.verdict.unused.iter().any(|note| !mcp::is_listing(&note.method))
        };
        let partial = all().filter(|(outcome, served)| {
            outcome.failures.is_empty() && self.settings.fault.is_empty() && left_calls(served)
        });
        let partial: Vec<_> = partial.map(|(_, served)| served.cassette.display().to_string()).collect();
        let heading = "some recorded calls were not made, so later answers may be those of another state or another test; \
                       --strict fails on this, and --record all records them again";
        idle.chain(list(heading, partial.into_iter())).collect()
    }

    fn judge_reach(&self, report: &mut Report) {
        let collected = lock(&self.collected);
        if !collected.ids.is_empty() && !collected.ids.iter().any(|id| self.is_selected(id)) {
            report.failures.push(
                "--only selects no test; give one as FILE::NAME, with FILE from the project's folder".into(),
            );
        }
        if report.accounts.is_empty() && report.ending == Ending::Exited(0) && !self.suite.tests.is_empty() {
            let why = "no server was reached, so nothing was recorded or replayed. Servers in the tests' own process, and on \
                       ports that the tests open, are left alone. Languages other than Python and JavaScript need --config";
            // A few tests of a suite may well use none.
            if collected.has_runner { &mut report.notes } else { &mut report.failures }.push(why.into());
        }
    }

    fn settle(&self, outcomes: &[Outcome], has_faults: bool, report: &mut Report) {
        let (mut written, mut unchanged, mut lost, mut settled) =
            (Vec::new(), 0, BTreeSet::new(), HashSet::new());
        let has_passed = |outcome: &Outcome| {
            outcome.passed.unwrap_or(report.ending == Ending::Exited(0)) && outcome.failures.is_empty()
        };
        let (passed, failed): (Vec<_>, Vec<_>) = outcomes.iter().partition(|outcome| has_passed(outcome));
        let hints = failed
            .iter()
            .flat_map(|outcome| outcome.hints.iter().map(|hint| format!("{}: {hint}", title(&outcome.id))));
        report.notes.extend(hints.take(MOST_SHOWN));
        // Of a test that was tried again, or a fixture that each worker set up, the last that passed counts.
        let ordered =
            passed.into_iter().rev().map(|it| (it, true)).chain(failed.into_iter().map(|it| (it, false)));
        for (outcome, has_passed) in ordered {
            for served in &outcome.servers {
                let is_recorded = |recording: &&Recording| {
                    served.action == Some(Action::Record) && recording.path().exists()
                };
                let Some(recording) = served.recording.as_ref().filter(is_recorded) else { continue };
                if !settled.insert(&served.cassette) {
                    continue;
                }
                if outcome.has_signed_in
                    && let Err(error) = drop_challenges(recording.path())
                {
                    report.failures.push(format!("{error:#}"));
                }
                if self.settings.verifies {
                    // The differences are printed, so the draft must be as clean as a cassette.
                    if let Err(error) = hide_late_secrets(recording.path()) {
                        report.failures.push(error.to_string());
                        continue;
                    }
                    report.verified.push(Verified {
                        test: title(&outcome.id),
                        server: served.name.clone(),
                        cassette: served.cassette.clone(),
                        live: recording.path().to_owned(),
                        _folder: self.folder.clone(),
                    });
                    continue;
                }
                let is_skipped = outcome.was_skipped && outcome.failures.is_empty();
                let why = [
                    (has_faults, "faults were set"),
                    (!has_passed && !is_skipped, "it did not pass"),
                    // It may have been skipped because its server is down.
                    (
                        is_skipped && served.cassette.exists() && !served.is_outdated,
                        "it was skipped; delete its cassette to record that",
                    ),
                    (served.has_lost_a_request, "a request did not reach its server"),
                ];
                match why
                    .iter()
                    .find(|(holds, _)| *holds)
                    .map_or_else(|| Ok(recording.keep(served.is_outdated)), |(_, why)| Err(why))
                {
                    Err(why) => _ = lost.insert(format!("{}: {why}", title(&outcome.id))),
                    Ok(Err(error)) => report.failures.push(format!("{error:#}")),
                    Ok(Ok(commit @ Commit::Replaced { .. })) => {
                        let has_lost_calls = commit != (Commit::Replaced { dropped: Vec::new() });
                        if has_lost_calls && !outcome.kind.is_replaced_whole() {
                            report.notes.push(format!("{} {commit}", served.cassette.display()));
                        } else if has_lost_calls && outcome.kind == Kind::Group {
                            report.notes.push(format!("the calls of {} have changed; if you left out tests that use it, record them again too", title(&outcome.id)));
                        }
                        written.push(served.cassette.display().to_string());
                    }
                    Ok(Ok(_)) => unchanged += 1,
                }
            }
        }
        written.sort();
        report
            .notes
            .extend(list(&format!("wrote {}", count(written.len(), "cassette")), written.into_iter()));
        if unchanged > 0 {
            report.notes.push(format!(
                "left {} unchanged: only times and ids differed",
                count(unchanged, "cassette")
            ));
        }
        report.notes.extend(list("kept no recording of", lost.into_iter()));
    }
}

/// A fixture may get a bad answer and raise nothing. Then only its tests show that.
fn fail_groups_of_failed_tests(outcomes: &mut [Outcome]) {
    let mut has_good_test = HashMap::<_, bool>::new();
    for test in outcomes.iter().filter(|it| it.kind == Kind::Test && !it.was_skipped) {
        for group in &test.groups {
            *has_good_test.entry(group.clone()).or_default() |= test.passed == Some(true);
        }
    }
    for group in outcomes.iter_mut().filter(|it| has_good_test.get(&it.id) == Some(&false)) {
        group.passed = Some(false);
    }
}

/// One entry, and a further one whenever fixtures have used a server's name again.
fn scoped(outcome: &Outcome, all: &[Outcome]) -> Vec<Scoped> {
    let own = outcome
        .servers
        .iter()
        .filter(|it| it.action.is_some())
        .map(|it| (it.name.clone(), it.played.clone()));
    let tests = match outcome.kind {
        Kind::Suite => Vec::new(),
        Kind::Group => all
            .iter()
            .filter(|it| it.kind == Kind::Test && it.groups.contains(&outcome.id))
            .map(|it| it.id.clone())
            .collect(),
        Kind::Test | Kind::File | Kind::Named => vec![outcome.id.clone()],
    };
    let mut entries = vec![BTreeMap::from_iter(own)];
    for servers in &outcome.of_fixtures {
        match entries.last_mut().filter(|last| servers.keys().all(|name| !last.contains_key(name))) {
            Some(last) => last.extend(servers.clone()),
            None => entries.push(servers.clone()),
        }
    }
    let mut failures = outcome.failures.clone();
    let entry = |servers| {
        Scoped::new(outcome.id.clone(), tests.clone(), outcome.passed, std::mem::take(&mut failures), servers)
    };
    entries.into_iter().map(entry).collect()
}

/// For each server, in how many scopes it was used in which way.
fn accounts(outcomes: &[Outcome], verifies: bool) -> Vec<(String, String)> {
    let mut by_name = BTreeMap::<&str, Vec<(&Outcome, &ServerOutcome)>>::new();
    for outcome in outcomes {
        for served in &outcome.servers {
            by_name.entry(&served.name).or_default().push((outcome, served));
        }
    }
    let account = |uses: &[(&Outcome, &ServerOutcome)]| {
        let mut ways = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for (outcome, served) in uses {
            let way = match served.action {
                None => "refused".into(),
                Some(Action::Proxy) => "live".into(),
                Some(_) if verifies => "live".into(),
                Some(_) if served.is_outdated => "recorded again, since it has changed,".into(),
                Some(action) => action.to_string(),
            };
            let noun = match outcome.kind {
                Kind::Suite => "suite",
                Kind::File => "file",
                Kind::Group => "shared setup",
                Kind::Test | Kind::Named => "test",
            };
            ways.entry(way).or_default().entry(noun).or_default().insert(&outcome.id);
        }
        let scopes = |(noun, ids): (&&str, &BTreeSet<_>)| {
            if *noun == "suite" { "the suite".into() } else { count(ids.len(), noun) }
        };
        let ways = ways.iter().map(|(way, kinds)| {
            format!("{way} in {}", kinds.iter().rev().map(scopes).collect::<Vec<_>>().join(" and "))
        });
        let total =
            |of: fn(&ServerOutcome) -> usize| uses.iter().map(|(_, served)| of(served)).sum::<usize>();
        let counts = [
            (total(|it| it.played.verdict.calls.len()), "call"),
            (
                total(|it| it.played.verdict.calls.iter().filter(|call| call.stub.is_some()).count()),
                "stubbed call",
            ),
            (total(|it| it.played.verdict.nearest.len()), "nearest recording"),
            (total(|it| it.played.verdict.misses.len()), "miss"),
            (total(|it| it.played.verdict.faults.len()), "fault"),
        ];
        let counts =
            counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun));
        let is_own_code =
            uses.iter().any(|(_, served)| served.is_own_code && served.action != Some(Action::Proxy));
        ways.chain(counts).collect::<Vec<_>>().join(", ")
            + if is_own_code {
                "\nthe project's own code: replay does not run it, and --live does"
            } else {
                ""
            }
    };
    let mut accounts: Vec<_> =
        by_name.iter().map(|(name, uses)| ((*name).to_owned(), account(uses))).collect();
    let of_fixtures = outcomes.iter().filter(|outcome| !outcome.of_fixtures.is_empty()).count();
    accounts.extend(
        (of_fixtures > 0).then(|| ("(fixtures)".into(), format!("used in {}", count(of_fixtures, "test")))),
    );
    accounts
}

/// The settings that would mend the misses, as they go into `mcpreel.yaml`.
fn suggestions(outcomes: &[Outcome]) -> Option<String> {
    let mut servers = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    for served in outcomes.iter().flat_map(|outcome| &outcome.servers) {
        for miss in &served.played.verdict.misses {
            if let Some(setting) = &miss.setting {
                servers
                    .entry(&served.name)
                    .or_default()
                    .entry(setting)
                    .or_default()
                    .extend(miss.differences.iter().map(|it| &it.path));
            }
        }
    }
    let mut block = String::from("if these values differ on every run, add this to mcpreel.yaml:\nservers:");
    for (name, settings) in &servers {
        block += &format!("\n  {}:", serde_json::Value::from(&***name));
        for (setting, paths) in settings {
            block += &format!("\n    {setting}:");
            block.extend(paths.iter().map(|path| format!("\n      - {}", serde_json::Value::from(&***path))));
        }
    }
    (!servers.is_empty()).then_some(block)
}

fn list(heading: &str, entries: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let (is_empty, more) = (entries.len() == 0, entries.len().saturating_sub(MOST_SHOWN));
    let lines = entries
        .take(MOST_SHOWN)
        .map(|entry| format!("\n  {}", printable(&entry)))
        .chain((more > 0).then(|| format!("\n  and {more} more")));
    (!is_empty).then(|| format!("{heading}:{}", lines.collect::<String>()))
}

/// Removes the exchanges that ended with 401, so that in replay the client need not sign in.
fn drop_challenges(draft: &Path) -> anyhow::Result<()> {
    let lines: Vec<_> = Reader::open(draft)?.collect::<Result<_, _>>()?;
    let mut dropped = HashSet::new();
    for (index, line) in lines.iter().enumerate() {
        let Event::Message(Side::Server, answer) = &line.event else { continue };
        if answer.status() == Some(401) {
            let is_request = |other: &mcpreel_cassettes::Line| {
                other.session == line.session
                    && matches!(&other.event, Event::Message(Side::Client, request) if answer.answers(request))
            };
            dropped.extend(lines[..index].iter().rposition(is_request).into_iter().chain([index]));
        }
    }
    let content = fs::read(draft)?;
    let kept = lines.iter().enumerate().filter(|(index, _)| !dropped.contains(index));
    let kept = kept.flat_map(|(_, line)| {
        content[line.span.start as usize..line.span.end as usize].trim_ascii_end().iter().chain(b"\n")
    });
    fs::write(draft, kept.copied().collect::<Vec<_>>())
        .with_context(|| format!("cannot write {}", draft.display()))
}
