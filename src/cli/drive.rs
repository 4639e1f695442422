//! `mcpreel drive`

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::ensure;
use mcpreel_harness::Settings;

use super::flags::{
    ErrorArgs, FaultArgs, LimitArgs, RedactArgs, ReplayArgs, ReportArgs, ServerArgs, SettingsArgs,
};
use crate::{
    junit::{Case, Outcome, case, outcome},
    process::block_on,
    scenario::{self, Options, Scenario, Status},
};

/// Play a YAML scenario as the client: call, expect, capture, poll
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel drive scenario.yaml
  mcpreel drive scenario.yaml --cassettes cassettes --repeat 2

A scenario:
  servers:
    demo: [mcpreel, demo, --serve]
  steps:
    - call: enqueue
      with: {title: Resize photos}
      capture: {task: task_id}
    - call: status
      with: {task_id: $task}
      expect: {state: queued}")]
pub(super) struct Args {
    /// The scenario's file
    scenario: PathBuf,
    /// Take servers from this client configuration, such as .mcp.json
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Replay each server from DIR/SERVER.jsonl, or record it there, as --record says
    #[arg(long, value_name = "DIR")]
    cassettes: Option<PathBuf>,
    /// Play it N times, and fail unless its checksums are the same each time
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    #[command(flatten)]
    errors: ErrorArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    faults: FaultArgs,
    #[command(flatten)]
    redaction: RedactArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.report.clone().reporting_errors("drive", || drive(args))
}

fn drive(args: Args) -> anyhow::Result<ExitCode> {
    let file = args.settings.load()?;
    let flags = args.redaction.onto(args.faults.onto(args.replay.onto(Settings::default())));
    let mut flags = args.limits.onto(args.errors.onto(flags));
    ensure!(
        args.cassettes.is_some() || flags.typed_mode().is_none(),
        "--record needs --cassettes DIR; without that, a scenario is played against its live servers"
    );
    if args.server.is_given() {
        flags.ca_cert = file.ca_cert.clone();
    }
    let server = if args.server.is_given() { Some(args.server.upstream(&mut flags)?) } else { None };
    let options = Options {
        file,
        flags,
        server,
        config: args.config,
        cassettes: args.cassettes,
        repeat: args.repeat.get(),
    };
    let scenario = Scenario::read(&args.scenario, &options)?;
    let played = block_on(scenario::play(&scenario, &options, &|line| args.report.say(line)))?;
    args.report.say(&played);

    let steps = played.steps.iter().map(|step| {
        let why = step.message.clone().unwrap_or_default();
        let outcome = match step.status {
            Status::Passed => Outcome::Passed,
            Status::Failed => Outcome::Failed(why),
            Status::NotReached => Outcome::Skipped(why),
        };
        let run = if options.repeat > 1 { format!(", run {}", step.run) } else { String::new() };
        let name = format!("{} (line {}{run})", step.name, step.line);
        Case {
            time: Some(Duration::from_secs_f64(step.duration_ms / 1000.0)),
            ..case(&args.scenario, name, outcome)
        }
    });
    let whole = case(&args.scenario, "the scenario as a whole", outcome(played.failures.iter()));
    args.report.finish("drive", played.passed(), &played, steps.chain([whole]))
}
