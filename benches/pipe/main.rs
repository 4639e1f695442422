//! What a call costs through mcpreel, beside the floors (no proxy, `tee`, nginx) and the peers.
//!
//! `cargo bench --profile dist` prints Markdown tables. `benches/peers` installs nginx and the peers. `MCPREEL_BIN`
//! names another mcpreel binary to measure. Linux only: memory is read from `/proc`.

mod arena;
mod client;
mod contest;
mod http;
mod jobs;
mod nginx;
mod process;
mod scale;
mod server;
mod table;
mod trail;

use std::num::NonZero;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use arena::Arena;

#[derive(Parser)]
struct Args {
    /// Run only the jobs whose names contain one of these, such as `record-http` or `million`
    filters: Vec<String>,
    /// Turns for each contestant in a short job; a long job takes an eighth as many
    #[arg(long, default_value = "25")]
    rounds: NonZero<usize>,
    /// Divide the number of calls in the long jobs by this, for a quick look
    #[arg(long, default_value = "1")]
    shrink: NonZero<usize>,
    /// Leave the peers out
    #[arg(long)]
    no_peers: bool,
    /// Be the server that is measured against
    #[arg(long, hide = true)]
    serve: Option<Transport>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Transport {
    Stdio,
    Http,
    Ws,
}

impl Transport {
    /// As `--serve` and a URL spell it.
    fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Ws => "ws",
        }
    }
}

fn main() -> anyhow::Result<ExitCode> {
    let args = Args::parse();
    if let Some(transport) = args.serve {
        return server::serve(transport).map(|()| ExitCode::SUCCESS);
    }
    let wanted = |name: &str| args.filters.is_empty() || args.filters.iter().any(|part| name.contains(part));
    let (jobs, others): (Vec<_>, Vec<_>) =
        jobs::all(args.rounds.get(), args.shrink.get()).into_iter().partition(|job| wanted(job.name));
    if jobs.is_empty() && !wanted(scale::NAME) && !wanted(trail::NAME) {
        let names: Vec<_> = others.iter().map(|job| job.name).chain([scale::NAME, trail::NAME]).collect();
        anyhow::bail!("no job matches; the jobs are {}", names.join(", "));
    }

    let arena = Arena::new(!args.no_peers)?;
    println!("{}", arena.describe());
    let contests: Vec<_> = jobs.iter().map(|job| contest::hold(job, &arena)).collect::<Result<_, _>>()?;
    if !contests.is_empty() {
        table::print(&contests, &arena);
    }
    if wanted(scale::NAME) {
        scale::print(&arena, args.shrink.get())?;
    }
    if wanted(trail::NAME) {
        trail::print(&arena.mcpreel, arena.folder()?.path(), args.shrink.get())?;
    }
    Ok(if contests.iter().all(|contest| contest.is_sound()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
