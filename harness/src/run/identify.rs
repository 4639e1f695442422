//! Tells which server, if any, a command line stands for, and how the real server is started.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
};

use mcpreel_cassettes::text::printable;

use crate::{
    channel::{Called, Invocation},
    config::Configured,
    platform::program_name,
    spec::{Program, Spec},
};

/// One start of a stand-in.
pub(super) struct Use<'a> {
    pub(super) invocation: &'a Invocation,
    /// The run's working folder.
    pub(super) project: &'a Path,
    /// It is the test command, which is a server only if the configuration spells it out.
    pub(super) is_tests: bool,
}

/// A server on stdio: its command, and the same as its file has it.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) server: &'a Configured,
    pub(super) program: &'a Program,
    written: &'a Program,
}

impl<'a> Candidate<'a> {
    pub(super) fn of(server: &'a Configured) -> Option<Self> {
        match (&server.spec, &server.written) {
            (Spec::Program(program), Spec::Program(written)) => Some(Self { server, program, written }),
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
            Called::Server(_) | Called::Hook(_) => (program.command.clone(), program.cwd.clone()),
        };
        Program { command, args: call.args.iter().map(restore).collect(), env: env.collect(), cwd }
    }

    /// The arguments that lack a variable, and so stand for many.
    pub(super) fn open_args(self) -> impl Iterator<Item = &'a String> {
        self.program.args.iter().filter(move |arg| self.server.lacks_variable_in(arg))
    }

    /// Whether its arguments say enough to tell it from other uses of its command, whatever the variables
    /// that they lack. `sh ${SCRIPT}` and `python3 -m ${MODULE}` would fit the tests as well.
    pub(super) fn is_anchored(self) -> bool {
        const OF_LAUNCHERS: [&str; 6] = ["run", "exec", "dlx", "tool", "x", "--yes"];
        let is_telling = |word: &str| {
            let is_short_flag = word.starts_with('-') && !word.starts_with("--");
            // A leading dot is an extension's.
            let is_common = is_short_flag || word.starts_with('.') || OF_LAUNCHERS.contains(&word);
            !is_common && word.contains(char::is_alphanumeric)
        };
        let literals = self.program.args.iter().flat_map(|arg| self.server.literals_of(arg));
        literals.flat_map(|literal| literal.split(['/', '\\'])).any(is_telling)
    }

    /// Whether `given` is its argument at `index`, in any spelling.
    fn is_arg(self, index: usize, given: &str, call: &Use) -> bool {
        let (own, home) =
            (&self.program.args[index], self.program.cwd.as_deref().map_or(call.project, Path::new));
        let is_path = given.contains(['/', '\\']) || own.contains(['/', '\\']);
        given == own
            || self.written.args.get(index).is_some_and(|written| given == written)
            || (!call.is_tests && self.is_anchored() && fits(&self.server.literals_of(own), given))
            || (is_path && resolve(&home.join(own)) == resolve(&call.invocation.cwd.join(given)))
    }

    fn has_args(self, call: &Use) -> bool {
        let given = &call.invocation.args;
        self.program.args.len() == given.len()
            && given.iter().enumerate().all(|(index, given)| self.is_arg(index, given, call))
    }

    fn has_args_among(self, call: &Use) -> bool {
        (0..self.program.args.len())
            .all(|index| call.invocation.args.iter().any(|given| self.is_arg(index, given, call)))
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
pub(super) fn identify<'a>(servers: &'a [Configured], used: &Use) -> Vec<Candidate<'a>> {
    let call = used.invocation;
    let mut fitting: Vec<_> = (servers.iter().filter_map(Candidate::of))
        .filter(|it| match &call.called {
            Called::Command(name) => it.command_name() == Some(name) && it.has_args(used),
            Called::Server(stem) => it.server.stem() == *stem,
            Called::Hook(_) => false,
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

/// What to say when several servers fit.
pub(super) fn ambiguity(several: &[Candidate]) -> String {
    let names: Vec<_> = several.iter().map(|it| format!("`{}`", printable(&it.server.name))).collect();
    format!(
        "a command could be {}; start each with its own cwd or env, or have the code read MCPREEL_CONFIG",
        names.join(" or ")
    )
}

/// The servers that another use of `command` most likely starts for real: it has all their arguments.
pub(super) fn bypassed<'a>(servers: &'a [Configured], command: &str, used: &Use) -> Vec<Candidate<'a>> {
    let is_inquiry = used.invocation.args.iter().any(|arg| arg == "--help" || arg == "--version");
    let mut likely: Vec<_> = (servers.iter().filter_map(Candidate::of))
        .filter(|it| !is_inquiry && it.command_name() == Some(command) && it.has_args_among(used))
        .collect();
    let most = likely.iter().map(|it| it.program.args.len()).max();
    likely.retain(|it| Some(it.program.args.len()) == most);
    likely
}

/// Whether `given` is these literals, with any text between them.
pub(super) fn fits(literals: &[&str], given: &str) -> bool {
    let [first, middle @ .., last] = literals else { return false };
    let inner = given.strip_prefix(*first).and_then(|rest| rest.strip_suffix(*last));
    inner
        .and_then(|inner| middle.iter().try_fold(inner, |rest, literal| Some(rest.split_once(*literal)?.1)))
        .is_some()
}

/// One spelling of a path, which in replay need not exist.
fn resolve(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| {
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
