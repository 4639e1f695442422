//! The command line: one thin file a command, and the `flags` that they share.

mod audit;
mod check;
mod completions;
mod demo;
mod diff;
mod drive;
mod export;
mod fixture;
mod flags;
mod import;
mod login;
mod proxy;
mod record;
mod replay;
mod run;
mod show;
mod stats;
mod sweep;
mod tidy;
mod verify;
mod view;
mod wrap;

use std::process::ExitCode;

use clap::{
    Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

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
    Login(login::Args),
    Run(run::Args),
    Sweep(sweep::Args),
    Wrap(wrap::Args),
    Tidy(tidy::Args),
    Drive(drive::Args),
    Verify(verify::Args),
    Diff(diff::Args),
    Check(check::Args),
    Show(show::Args),
    Stats(stats::Args),
    View(view::Args),
    Export(export::Args),
    #[command(subcommand)]
    Audit(audit::Command),
    Import(import::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Fixture(fixture::Args),
}

pub(crate) fn run() -> anyhow::Result<ExitCode> {
    // CI templates set variables to nothing, and mean by it that they are not set.
    let is_empty = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
    let unset_if_empty = |arg: Arg| if arg.get_env().is_some_and(is_empty) { arg.env(None) } else { arg };
    let verbose =
        Arg::new("verbose").long("verbose").global(true).action(ArgAction::SetTrue).display_order(usize::MAX);
    let mut parser =
        parser().arg(verbose.help("Tell each decision on stderr, or in the file that MCPREEL_LOG names"));
    if ["MCPREEL_RECORD", "MCPREEL_SETTINGS"].iter().any(|name| is_empty(name.as_ref())) {
        parser = parser.mut_subcommands(|command| command.mut_args(unset_if_empty));
    }
    let mut matches = parser.try_get_matches().unwrap_or_else(|error| with_tip(error).exit());
    crate::log::start(matches.get_flag("verbose"))?;
    match Command::from_arg_matches_mut(&mut matches)? {
        Command::Demo(args) => demo::run(args),
        Command::Record(args) => record::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Proxy(args) => proxy::run(args),
        Command::Login(args) => login::run(args),
        Command::Run(args) => run::run(args),
        Command::Sweep(args) => sweep::run(args),
        Command::Wrap(args) => wrap::run(args),
        Command::Tidy(args) => tidy::run(args),
        Command::Drive(args) => drive::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(args),
        Command::Show(args) => show::run(args),
        Command::Stats(args) => stats::run(args),
        Command::View(args) => view::run(args),
        Command::Export(args) => export::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Import(args) => import::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Fixture(args) => fixture::run(args),
    }
}

/// Clients may start `record` or `replay` for every call, so those two do not wait for the others' flags.
fn parser() -> clap::Command {
    let only =
        |name, flags: fn(_) -> _| clap::Command::new("mcpreel").subcommand(flags(clap::Command::new(name)));
    match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        Some("record") => only("record", record::Args::augment_args),
        Some("replay") => only("replay", replay::Args::augment_args),
        _ => grouped(Command::command()),
    }
}

const JOBS: [(&str, &[&str]); 6] = [
    ("Test offline", &["run", "sweep", "tidy"]),
    ("Stand in for one server", &["record", "replay", "proxy", "login"]),
    ("Check a server", &["drive", "verify", "diff", "check"]),
    ("Keep everyday sessions", &["wrap", "audit"]),
    ("Read cassettes", &["show", "stats", "view", "export", "import"]),
    ("Get started", &["demo", "completions"]),
];

/// clap lists all commands under one heading.
fn grouped(command: clap::Command) -> clap::Command {
    let (heading, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (job, names) in JOBS {
        template += &format!("\n{heading}{job}:{heading:#}\n");
        for own in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = own.get_about().unwrap_or_default();
            template += &format!("  {literal}{:13}{literal:#}{about}\n", own.get_name());
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(template)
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
