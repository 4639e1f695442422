//! `mcpreel sweep`

use std::{path::PathBuf, process::ExitCode, time::Duration};

use mcpreel_harness::Settings;

use super::flags::{MatchArgs, ReportArgs, StubArgs, SuiteArgs, time};
use crate::{
    process::block_on,
    sweep::{Column, Shard, Sweep},
};

/// Run a test command offline once for each fault at each call, and show what it survives
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpreel sweep -- pytest
  mcpreel sweep --fault hang --fault exit,first=2 --timeout 30s --require pass -- npm test")]
pub(super) struct Args {
    /// Try this fault; may be repeated
    ///
    /// The default is unavailable, exit, hang, malformed, malformed=text, error, tool-error and status=503.
    #[arg(long, value_name = "FAULT")]
    fault: Vec<Column>,
    /// Count a run as hung after this long [default: a minute more than the clean run took]
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
    /// Exit with 1 if a cell failed, and not only if one hung
    #[arg(long, value_name = "WHAT", value_parser = ["pass"])]
    require: Option<String>,
    /// Run so many cells at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// Run only the I-th of N parts of the cells
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Keep each run's output in DIR
    #[arg(long, value_name = "DIR", default_value = "mcpreel-sweep")]
    output: PathBuf,
    /// The seed for p= and for ranges of delay [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    matching: MatchArgs,
    #[command(flatten)]
    stubs: StubArgs,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.report.clone().reporting_errors("sweep", || sweep(args))
}

fn sweep(args: Args) -> anyhow::Result<ExitCode> {
    let (file, flags) = (args.suite.file.load()?, Settings { seed: args.seed, ..Settings::default() });
    let sweep = Sweep {
        suite: args.suite.suite(file, args.matching.onto(args.stubs.onto(flags)))?,
        faults: if args.fault.is_empty() { Column::defaults()? } else { args.fault },
        timeout: args.timeout,
        jobs: args.jobs.into(),
        shard: args.shard,
        must_pass: args.require.is_some(),
        output: args.output,
    };
    let results = block_on(sweep.run())?;
    args.report.say(format_args!("{results}\n"));
    args.report.finish("sweep", results.ok, &results, results.cases())
}
