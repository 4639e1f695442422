//! This program under another name: a server's recorder or player, or else the way to the real program.

use std::{
    env,
    ffi::OsString,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, anyhow};
use mcpreel_cassettes::text::printable;

use super::{
    channel::{self, Called, Invocation, Order, Trouble},
    folder::{self, COMMANDS, SERVERS},
};
use crate::platform;

/// The programs that one command line has been handed to already. A shim, such as pyenv's, looks its
/// command up on the PATH again and finds the stand-in, which must not hand it to that shim once more.
const TRIED: &str = "MCPREEL_TRIED";

/// What a shell exits with when it finds no such command.
const NOT_FOUND: u8 = 127;

/// Acts as a server's command, if this process was started under that command's name.
///
/// Every start of the program comes by here. Outside a run, this makes no system call.
pub(crate) fn stand_in() -> Option<anyhow::Result<ExitCode>> {
    let called_as = PathBuf::from(env::args_os().next()?);
    let name = platform::program_name(&called_as)?;
    let among = match called_as.parent().filter(|parent| !parent.as_os_str().is_empty()) {
        Some(parent) => parent.to_owned(),
        None => folder::list("PATH").into_iter().find(|among| {
            folder::run_of(among).is_some_and(|root| folder::stand_in(root, COMMANDS, name).exists())
        })?,
    };
    let called = match among.file_name()?.to_str()? {
        COMMANDS => Called::Command(name.to_owned()),
        SERVERS => Called::Server(name.to_owned()),
        _ => return None,
    };
    Some(act(folder::run_of(&among)?, name, called))
}

fn act(root: &Path, name: &str, called: Called) -> anyhow::Result<ExitCode> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let invocation = Invocation {
        called,
        args: env::args_os().skip(1).map(text).collect(),
        cwd: text(env::current_dir().unwrap_or_default().into()).into(),
        env: env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
    };
    let ask = || {
        let mut run = BufReader::new(platform::connect(root)?);
        run.get_mut().write_all(&channel::line(&invocation)?)?;
        let mut reply = String::new();
        run.read_line(&mut reply)?;
        anyhow::Ok((serde_json::from_str(&reply)?, run.into_inner()))
    };
    let (order, mut run) = ask().with_context(|| {
        format!("`{name}` is a stand-in of an `mcpreel run` that cannot be reached or has ended")
    })?;
    match order {
        Order::Pass => {
            drop(run);
            pass(root, name, &invocation)
        }
        Order::Refuse(why) => Err(anyhow!(why)),
        Order::Serve(order) => {
            let (assignment, program) = *order;
            platform::stop_when_dismissed(&run)?;
            assignment.serve_stdio(&program, root).inspect_err(|error| {
                let trouble = Trouble(format!("{}: {error:#}", printable(&assignment.name)));
                _ = run.write_all(&channel::line(&trouble).unwrap_or_default());
            })
        }
    }
}

/// Becomes the program that the name means outside the run.
fn pass(root: &Path, name: &str, invocation: &Invocation) -> anyhow::Result<ExitCode> {
    let mut hasher = DefaultHasher::new();
    (name, &invocation.args, &invocation.cwd).hash(&mut hasher);
    let command_line = PathBuf::from(format!("{:x}", hasher.finish()));
    let mut tried = Some(folder::list(TRIED))
        .filter(|tried| tried.first() == Some(&command_line))
        .unwrap_or(vec![command_line]);
    let others = env::join_paths(folder::list("PATH").into_iter().filter(|among| !among.starts_with(root)))?;
    let found = which::which_in_all(name, Some(others), &invocation.cwd).into_iter().flatten();
    let Some(real) = found.map(|real| invocation.cwd.join(real)).find(|real| !tried.contains(real)) else {
        mcpreel_proxy::tell(format_args!(
            "{name}: command not found; it is stood in for only with the arguments of a configured server"
        ));
        return Ok(ExitCode::from(NOT_FOUND));
    };
    let mut command = Command::new(&real);
    tried.push(real.clone());
    command.args(env::args_os().skip(1)).env(TRIED, env::join_paths(tried)?);
    platform::become_program(&mut command).with_context(|| format!("cannot start {}", real.display()))
}
