//! The command line: one thin file a command.

mod adopt;
mod demo;
mod drift;
pub(crate) mod flags;
mod proxy;
mod read;
mod record;
mod replay;
mod reporting;
pub(crate) mod serve;
mod suite;

use std::{io, process::ExitCode};

use clap::{
    Arg, Args, CommandFactory, FromArgMatches, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

/// A check failed: a miss, drift, a budget, a broken chain.
pub(crate) const CHECK_FAILED: u8 = 1;
/// The command line was wrong, or something could not be read or written.
pub(crate) const TROUBLE: u8 = 2;

/// Record Model Context Protocol sessions, replay them offline, and break them on purpose
#[derive(Parser)]
#[command(
    name = "mcpreel",
    version,
    after_help = "Start with `mcpreel demo`. Each command's --help has an example."
)]
enum Command {
    Demo(demo::Args),
    Record(record::Args),
    Replay(replay::Args),
    Proxy(proxy::Args),
    #[command(flatten)]
    Suite(suite::Command),
    #[command(flatten)]
    Drift(drift::Command),
    #[command(flatten)]
    Read(read::Command),
    #[command(flatten)]
    Adopt(adopt::Command),
}

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    // CI templates set variables to nothing, and mean by it that they are not set.
    let is_empty = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
    let unset_if_empty = |arg: Arg| if arg.get_env().is_some_and(is_empty) { arg.env(None) } else { arg };
    let mut parser = parser();
    if ["MCPREEL_RECORD", "MCPREEL_SETTINGS"].iter().any(|name| is_empty(name.as_ref())) {
        parser = parser.mut_subcommands(|command| command.mut_args(unset_if_empty));
    }
    let mut matches = parser.try_get_matches().unwrap_or_else(|error| with_tip(error).exit());
    match Command::from_arg_matches_mut(&mut matches)? {
        Command::Demo(args) => demo::run(args),
        Command::Record(args) => record::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Proxy(args) => proxy::run(args),
        Command::Suite(command) => command.run(),
        Command::Drift(command) => command.run(),
        Command::Read(command) => command.run(),
        Command::Adopt(command) => command.run(),
    }
}

/// Clients may start `record` or `replay` for every call, so those two do not wait for the others' flags.
fn parser() -> clap::Command {
    let only =
        |name, flags: fn(_) -> _| clap::Command::new("mcpreel").subcommand(flags(clap::Command::new(name)));
    match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        Some("record") => only("record", record::Args::augment_args),
        Some("replay") => only("replay", replay::Args::augment_args),
        _ => Command::command(),
    }
}

/// The commonest slip is a command without its `--`.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let text = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let word = text(ContextKind::InvalidArg);
    if error.kind() == ErrorKind::UnknownArgument
        && !word.starts_with('-')
        && text(ContextKind::Usage).contains("-- <")
    {
        let tip = format!("if it is the command to start, put `--` before it: -- {word}");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// The exit status of a command that checks something.
pub(crate) fn status(passed: bool) -> ExitCode {
    ExitCode::from(if passed { 0 } else { CHECK_FAILED })
}

/// Reports an error. A reader that has seen enough, as in `mcpreel show … | head`, is none.
pub(crate) fn fail(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    mcpreel_proxy::tell(format_args!("{error:#}"));
    ExitCode::from(TROUBLE)
}

/// Runs a command's asynchronous part, on this thread alone.
pub(crate) fn block_on<T>(task: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(task);
    // A write to a peer that has stopped reading may never return.
    runtime.shutdown_background();
    outcome
}
