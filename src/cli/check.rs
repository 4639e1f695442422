//! `mcpreel check`

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use mcpreel_cassettes::Period;
use mcpreel_cassettes::text::shell_word;
use mcpreel_harness::{
    Settings,
    files::{read_yaml, server_name},
    stubs::{check_servers, compile, evidence_in, sentences},
};
use mcpreel_inspect::drift::{Cassette, Check, Checks, Contract, draft};
use mcpreel_replay::{Finding, Served, check_stubs};
use serde_json::json;

use super::flags::{ErrorArgs, RedactArgs, ReportArgs, SettingsArgs, StubArgs};
use crate::{
    input::{FolderArgs, read_cassette},
    junit::{case, outcome},
    output,
};

/// Check cassettes offline: the protocol, the tools' schemas, secrets, age, and your contract and stubs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel check git.jsonl --init        # drafts git.contract.yaml
  mcpreel check cassettes/ --max-age 90d")]
pub(super) struct Args {
    /// Cassettes, or folders of them
    #[arg(value_name = "CASSETTE", required = true)]
    paths: Vec<PathBuf>,
    /// The contract [default: NAME.contract.yaml or .yml beside NAME.jsonl, if there is one]
    #[arg(long, value_name = "FILE")]
    contract: Option<PathBuf>,
    /// Draft the contract from the cassette, and check nothing
    #[arg(long, conflicts_with_all = ["max_age", "skip", "json", "report", "junit"])]
    init: bool,
    /// Fail if a cassette is older than this, as in 90d
    #[arg(long, value_name = "TIME")]
    max_age: Option<Period>,
    /// Leave out a check: protocol, arguments, results, secrets, age, contract or stubs
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    skip: Vec<Check>,
    #[command(flatten)]
    stubs: StubArgs,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    errors: ErrorArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    redaction: RedactArgs,
    #[command(flatten)]
    report: ReportArgs,
}

/// Where a cassette's own contract is, or would be.
fn beside(cassette: &Path) -> anyhow::Result<PathBuf> {
    let [yaml, yml] = ["contract.yaml", "contract.yml"].map(|ending| cassette.with_extension(ending));
    ensure!(
        !(yaml.exists() && yml.exists()),
        "both {} and {} exist; keep one",
        yaml.display(),
        yml.display()
    );
    Ok(if yml.exists() { yml } else { yaml })
}

fn examine<T>(path: &Path, look: impl FnOnce(&Cassette) -> T) -> anyhow::Result<T> {
    let cassette = read_cassette(path)?;
    let found = look(&cassette);
    cassette.ensure_unchanged()?;
    Ok(found)
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.report.clone().reporting_errors("check", || check(args))
}

fn check(args: Args) -> anyhow::Result<ExitCode> {
    let mut tidy_flags = args.redaction.rules_as_flags();
    if let Some(file) = &args.settings.settings {
        tidy_flags += &format!(" --settings {}", shell_word(&file.to_string_lossy()));
    }
    let (file, flags) =
        (args.settings.load()?, args.redaction.onto(args.errors.onto(args.stubs.onto(Settings::default()))));
    let settings = |cassette: &Path| file.resolve(Some(&server_name(cassette)), &flags);
    let cassettes = args.folders.some_cassettes(&args.paths)?;
    let places = cassettes.iter().map(|cassette| args.contract.clone().map_or_else(|| beside(cassette), Ok));
    let places = places.collect::<anyhow::Result<Vec<_>>>()?;
    if args.init {
        ensure!(
            args.contract.is_none() || cassettes.len() == 1,
            "--init writes one contract for each cassette; leave out --contract"
        );
        for path in &places {
            ensure!(!path.exists(), "{} exists already; delete it to draft it again", path.display());
        }
        for (cassette, place) in cassettes.iter().zip(&places) {
            let contract = examine(cassette, |read| draft(read, &settings(cassette).error_when))?;
            output::write(place, contract.as_bytes())?;
            args.report.say(format_args!("wrote {}\n", place.display()));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let contracts = places.iter().map(|path| {
        let read =
            || read_yaml::<Option<Contract>>(path)?.with_context(|| format!("{} is empty", path.display()));
        (args.contract.is_some() || path.exists()).then(read).transpose()
    });
    let contracts = contracts.collect::<anyhow::Result<Vec<_>>>()?;

    let names: BTreeSet<_> = cassettes.iter().map(|cassette| server_name(cassette)).collect();
    check_servers(&flags.stubs, &Vec::from_iter(names))?;
    let mut stubs = findings_of_stubs(&cassettes, &settings);
    let (mut all, mut cases, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
    for (cassette, contract) in cassettes.iter().zip(&contracts) {
        let settings = settings(cassette);
        let checks = Checks {
            skip: &args.skip,
            redaction: settings.redaction(),
            tidy_flags: &tidy_flags,
            error_when: &settings.error_when,
            max_age: args.max_age,
            now: jiff::Timestamp::now(),
            contract: contract.as_ref(),
            stubs: stubs.remove(&server_name(cassette)).map(|findings| {
                let (problems, notes) = sentences(&findings);
                (problems.iter().map(|problem| problem.replace("\n ", "")).collect(), notes)
            }),
        };
        let checked = match examine(cassette, |read| checks.run(read)) {
            Ok(checked) => checked,
            Err(error) => {
                unreadable.push(format!("{error:#}"));
                continue;
            }
        };
        ensure!(!checked.checks.is_empty(), "--skip leaves no check to make");
        args.report.say(&checked);
        cases.extend(checked.checks.iter().map(|&check| {
            case(cassette, check, outcome(checked.findings.iter().filter(|finding| finding.check == check)))
        }));
        all.push(checked);
    }
    ensure!(unreadable.is_empty(), unreadable.join("\nmcpreel: "));
    let passed = all.iter().all(|checked| checked.ok);
    args.report.finish("check", passed, json!({"cassettes": serde_json::to_value(all)?}), cases)
}

/// For each server that has stubs. They are checked against all its cassettes together.
fn findings_of_stubs(
    cassettes: &[PathBuf],
    settings: &impl Fn(&Path) -> Settings,
) -> BTreeMap<String, Vec<Finding>> {
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for cassette in cassettes {
        by_server.entry(server_name(cassette)).or_default().push(cassette);
    }
    let mut servers = Vec::new();
    for (name, cassettes) in &by_server {
        let mut stubs = settings(cassettes[0]).stubs;
        stubs.retain(|stub| stub.is_for(name));
        if !stubs.is_empty() {
            servers.push((name, evidence_in(cassettes, Some(&stubs)), stubs));
        }
    }
    let served =
        Vec::from_iter(servers.iter().map(|(name, evidence, stubs)| Served { name, stubs, evidence }));
    let mut findings: BTreeMap<_, _> =
        served.iter().map(|server| (server.name.to_owned(), Vec::new())).collect();
    for finding in check_stubs(&served, compile) {
        findings.entry(finding.server.clone()).or_default().push(finding);
    }
    findings
}
