//! Tells which server, if any, a command line stands for, and what that server's real launch is.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
};

use super::{
    channel::{Called, Invocation},
    platform::program_name,
};
use crate::clients::{Configured, Launch, Program};

/// A server on stdio: its launch, and that launch as its file has it.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) server: &'a Configured,
    pub(super) program: &'a Program,
    written: &'a Program,
}

impl<'a> Candidate<'a> {
    pub(super) fn of(server: &'a Configured) -> Option<Self> {
        match (&server.launch, &server.written) {
            (Launch::Program(program), Launch::Program(written)) => Some(Self { server, program, written }),
            _ => None,
        }
    }

    /// The name of its stand-in on the PATH.
    pub(super) fn command_name(self) -> Option<&'a str> {
        program_name(Path::new(&self.program.command))
    }

    /// How the real server is started: as it was called, with what the configuration adds. `hidden` has
    /// the values that the rewritten configuration leaves out.
    pub(super) fn launch(self, call: &Invocation, hidden: &HashMap<String, String>) -> Program {
        let Self { program, written, .. } = self;
        let spelt = written.args.iter().zip(&program.args);
        let spelt =
            spelt.chain(written.env.iter().filter_map(|(name, value)| Some((value, program.env.get(name)?))));
        let expansions: HashMap<_, _> = spelt.collect();
        let restore = |value: &String| {
            let value = hidden.get(value).unwrap_or(value);
            expansions.get(value).copied().unwrap_or(value).clone()
        };
        let env = program.env.iter().filter_map(|(name, configured)| match call.env.get(name) {
            Some(given) => Some((name.clone(), restore(given))).filter(|(_, value)| value != given),
            None if self.server.lacks_variable_in(configured) => None,
            None => Some((name.clone(), configured.clone())),
        });
        let (command, cwd) = match &call.called {
            Called::Command(name) => (name.clone(), None),
            Called::Server(_) => (program.command.clone(), program.cwd.clone()),
        };
        Program { command, args: call.args.iter().map(restore).collect(), env: env.collect(), cwd }
    }

    fn has_args(self, call: &Invocation, project: &Path) -> bool {
        let home = self.program.cwd.as_deref().map_or(project, Path::new);
        let agrees = |((own, written), given): ((&String, &String), &String)| {
            let is_path = given.contains(['/', '\\']) || own.contains(['/', '\\']);
            given == own
                || given == written
                || (self.server.lacks_variable_in(own) && fits(own, given))
                || (is_path && resolve(&home.join(own)) == resolve(&call.cwd.join(given)))
        };
        self.program.args.len() == call.args.len()
            && self.program.args.iter().zip(&self.written.args).zip(&call.args).all(agrees)
    }

    fn has_cwd(self, call: &Invocation) -> bool {
        self.program.cwd.as_ref().is_some_and(|cwd| resolve(Path::new(cwd)) == resolve(&call.cwd))
    }

    fn has_env(self, call: &Invocation) -> bool {
        self.program.env.iter().all(|(name, own)| {
            call.env.get(name).is_some_and(|given| given == own || Some(given) == self.written.env.get(name))
        })
    }
}

/// The servers that fit best: none for another use of the command, several if nothing tells them apart.
pub(super) fn identify<'a>(
    servers: &'a [Configured],
    call: &Invocation,
    project: &Path,
) -> Vec<Candidate<'a>> {
    let mut fitting: Vec<_> = (servers.iter().filter_map(Candidate::of))
        .filter(|it| match &call.called {
            Called::Command(name) => it.command_name() == Some(name) && it.has_args(call, project),
            Called::Server(stem) => it.server.stem() == *stem,
        })
        .collect();
    let preferences: [&dyn Fn(&Candidate) -> bool; 5] = [
        &|it| it.has_cwd(call),
        &|it| it.program.cwd.is_none(),
        &|it| it.program.args == call.args,
        &|it| it.has_env(call) && !it.program.env.is_empty(),
        &|it| it.program.env.is_empty(),
    ];
    for is_preferred in preferences {
        if fitting.iter().any(is_preferred) {
            fitting.retain(is_preferred);
        }
    }
    fitting
}

/// Whether `given` is `pattern` with any text in the place of its variables.
fn fits(pattern: &str, given: &str) -> bool {
    let Some((start, variable)) = pattern.split_once('$') else { return pattern == given };
    let end = variable.rsplit_once('}').map_or("", |(_, end)| end);
    given.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
}

/// One spelling of a path, which in replay need not exist.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        path.components().fold(PathBuf::new(), |mut path, part| {
            if part == Component::ParentDir {
                _ = path.pop()
            } else {
                path.push(part)
            }
            path
        })
    })
}
