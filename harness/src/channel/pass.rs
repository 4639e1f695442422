//! A stand-in that was called for something other than a server becomes the real program.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::Context;
use mcpreel_proxy::platform::find_programs;

use super::message::Invocation;
use crate::{folder, platform};

/// The programs that one command line has been handed to already. A shim, such as pyenv's, looks its
/// command up on the PATH again and finds the stand-in, which must not hand it to that shim once more.
const TRIED: &str = "MCPREEL_TRIED";

/// What a shell exits with when it finds no such command.
const NOT_FOUND: u8 = 127;

/// Becomes the program that the name means outside the run.
pub(super) fn pass(root: &Path, name: &str, invocation: &Invocation) -> anyhow::Result<ExitCode> {
    let mut hasher = DefaultHasher::new();
    (name, &invocation.args, &invocation.cwd).hash(&mut hasher);
    let command_line = PathBuf::from(format!("{:x}", hasher.finish()));
    let mut tried = Some(folder::list(TRIED))
        .filter(|tried| tried.first() == Some(&command_line))
        .unwrap_or(vec![command_line]);
    let others = env::join_paths(folder::list("PATH").into_iter().filter(|among| !among.starts_with(root)))?;
    let found = find_programs(name.as_ref(), Some(others), &invocation.cwd);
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
