//! The parts of the benchmark, and the choice among them.

pub(crate) mod arena;
pub(crate) mod client;
pub(crate) mod contest;
pub(crate) mod growth;
pub(crate) mod http;
pub(crate) mod jobs;
pub(crate) mod meter;
pub(crate) mod nginx;
pub(crate) mod payload;
pub(crate) mod process;
pub(crate) mod scale;
pub(crate) mod server;
pub(crate) mod starts;
pub(crate) mod suite;
pub(crate) mod table;
pub(crate) mod tools;
pub(crate) mod trail;

use std::ffi::OsString;
use std::num::NonZero;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use arena::Arena;

#[derive(Parser)]
struct Args {
    /// Run only the parts whose names contain one of these, such as `suite`, `record-http` or `growth`
    filters: Vec<String>,
    /// Turns for each contestant in a short job; a long job takes an eighth as many
    #[arg(long, default_value = "25")]
    rounds: NonZero<usize>,
    /// Divide the number of calls and tests in the long parts by this, for a quick look
    #[arg(long, default_value = "1")]
    shrink: NonZero<usize>,
    /// Leave the peers out
    #[arg(long)]
    no_peers: bool,
    /// Be the server that is measured against
    #[arg(long, hide = true)]
    serve: Option<Transport>,
    /// Be a test suite that starts so many servers
    #[arg(long, hide = true)]
    starts: Option<usize>,
    /// Time the command of these words
    #[arg(long, hide = true)]
    time: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Transport {
    Stdio,
    Http,
    Ws,
}

impl Transport {
    /// As `--serve` and a URL spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Ws => "ws",
        }
    }
}

pub(crate) fn main() -> anyhow::Result<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [first, command @ ..] = &words[..]
        && first == "--meter"
    {
        return meter::run(command);
    }
    let args = Args::parse();
    if let Some(transport) = args.serve {
        server::serve(transport)?;
    } else if let Some(count) = args.starts {
        starts::start_servers(count)?;
    } else if !args.time.is_empty() {
        starts::start_programs(&args.time, args.rounds.get())?;
    } else if !measure(&args)? {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns whether every answer was right.
fn measure(args: &Args) -> anyhow::Result<bool> {
    const SUITES: [&str; 3] = ["suite-pytest", "suite-servers", "suite-hooks"];
    let (rounds, shrink) = (args.rounds.get(), args.shrink.get());
    let wanted = |name: &str| args.filters.is_empty() || args.filters.iter().any(|part| name.contains(part));
    let mut jobs = jobs::all(rounds, shrink);
    let names = SUITES.into_iter().chain(jobs.iter().map(|job| job.name)).chain([scale::NAME, trail::NAME]);
    let names: Vec<_> = names.chain(growth::names()).collect();
    anyhow::ensure!(names.iter().any(|name| wanted(name)), "no part matches; they are {}", names.join(", "));
    jobs.retain(|job| wanted(job.name));

    let arena = Arena::new(!args.no_peers)?;
    print!("{}", arena.describe());
    let suites: [&dyn Fn() -> _; 3] =
        [&|| suite::figures(&arena, shrink), &|| starts::of_servers(&arena, rounds, shrink), &|| {
            starts::of_programs(&arena, rounds)
        }];
    let suites = SUITES.into_iter().zip(suites).filter(|(name, _)| wanted(name));
    let mut is_sound = table::print_suites(suites.map(|(name, figures)| (name, figures())));

    let contests: Vec<_> = jobs.iter().map(|job| contest::hold(job, &arena)).collect::<Result<_, _>>()?;
    if !contests.is_empty() {
        table::print(&contests, &arena);
    }
    is_sound &= contests.iter().all(|contest| contest.is_sound());
    if wanted(scale::NAME) {
        scale::print(&arena, shrink)?;
    }
    if wanted(trail::NAME) {
        trail::print(arena.mcpreel(), arena.folder()?.path(), shrink)?;
    }
    Ok(growth::print(&arena, wanted, shrink) && is_sound)
}
