//! What the tests share: a scratch folder in which the binary runs, and ways to talk to it.

mod interrupt;
mod messages;
mod process;
pub(crate) mod wire;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

pub(crate) use messages::*;
pub(crate) use process::{Finished, Process};
pub(crate) use serde_json::{Value, json};

pub(crate) const MCPREEL: &str = env!("CARGO_BIN_EXE_mcpreel");

/// The tests' server and client. It is also on the PATH of all that a test starts, as `peer`.
pub(crate) const PEER: &str = env!("CARGO_BIN_EXE_peer");

/// No test waits this long unless it has failed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// For a state of another process that no event announces.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub(crate) struct Dir {
    /// Spelt as a process that works in it finds it: with no link and no short name.
    root: PathBuf,
    _owner: tempfile::TempDir,
}

impl Dir {
    pub(crate) fn new() -> Self {
        // Below macOS's own temporary folder, the path of a run's socket would be too long.
        // Wine's is on another drive than the binary, whose path names none.
        let is_wine = cfg!(windows) && MCPREEL.starts_with('/');
        let parent = if cfg!(target_os = "macos") || is_wine { "/tmp".into() } else { env::temp_dir() };
        let owner = tempfile::tempdir_in(parent).unwrap();
        let root = owner.path().canonicalize().unwrap();
        Self { root: root.to_str().unwrap().trim_start_matches(r"\\?\").into(), _owner: owner }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(native(name))
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The value of one field on each line of a cassette that has it.
    pub(crate) fn events(&self, cassette: &str, field: &str) -> Vec<Value> {
        let parse = |line| serde_json::from_str::<Value>(line).unwrap();
        self.read(cassette).lines().filter_map(|line| parse(line).get(field).cloned()).collect()
    }

    /// The names in a folder, sorted.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Fails if any file in a folder, or below it, holds `text`. It passes over a run's socket and stand-ins.
    #[track_caller]
    pub(crate) fn assert_nowhere_in(&self, folder: &str, text: &str) {
        assert!(self.path(folder).exists(), "there is no {folder}");
        let mut paths = vec![self.path(folder)];
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path.is_file() && !path.is_symlink() {
                let bytes = fs::read(&path).unwrap();
                // On Windows a stand-in is a copy of the binary.
                if !bytes.starts_with(b"MZ") {
                    let content = String::from_utf8_lossy(&bytes);
                    assert!(!content.contains(text), "{}: {content}", path.display());
                }
            }
        }
    }

    /// Writes a cassette in which each request, given as a method and params, gets its result.
    pub(crate) fn cassette(&self, name: &str, calls: &[(&str, Value, Value)]) {
        let mut lines = vec![json!({"mcpreel": 1, "session": "s1", "transport": "stdio"})];
        for (id, (method, params, answer)) in calls.iter().enumerate() {
            lines.push(json!({"client": request(id, method, params.clone())}));
            lines.push(json!({"server": result(id, answer.clone())}));
        }
        self.write(name, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    }

    /// A program in this folder, with none of the settings of whoever runs the tests.
    pub(crate) fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.root).env_clear().env("PATH", search_path(&[]));
        // Without these, Windows opens no socket and has no temporary folder that a user may write to.
        for name in ["SystemRoot", "TEMP"].into_iter().filter(|_| cfg!(windows)) {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        self.program(MCPREEL, args)
    }

    /// Starts the binary in a shell that has first run `setup`, such as a `ulimit`.
    #[cfg(unix)]
    pub(crate) fn start_after(&self, setup: &str, args: &[&str]) -> Process {
        Process::start(
            self.program("sh", &["-c", &format!(r#"{setup}; exec "$0" "$@""#), MCPREEL]).args(args),
        )
    }

    /// Runs a command line as a user would paste it, with the binary on the PATH.
    #[cfg(unix)]
    pub(crate) fn shell(&self, line: &str, input: impl AsRef<[u8]>) -> Finished {
        let mut process = Process::start(&mut self.program("sh", &["-c", line]));
        process.write(input);
        process.finish()
    }

    pub(crate) fn start(&self, args: &[&str]) -> Process {
        Process::start(&mut self.command(args))
    }

    pub(crate) fn run(&self, args: &[&str]) -> Finished {
        self.start(args).finish()
    }

    /// Runs the binary with all of `input` piped in at once.
    pub(crate) fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Finished {
        let mut process = self.start(args);
        process.write(input);
        process.finish()
    }
}

/// A PATH of these folders, then that of the binary and `peer`, then those of whoever runs the tests.
pub(crate) fn search_path(first: &[PathBuf]) -> std::ffi::OsString {
    let (built, outer) = (Path::new(PEER).parent().unwrap(), env::var_os("PATH").unwrap());
    env::join_paths(first.iter().cloned().chain([built.into()]).chain(env::split_paths(&outer))).unwrap()
}

/// A path that is written with `/`, as this system shows it.
pub(crate) fn native(path: &str) -> String {
    path.replace('/', std::path::MAIN_SEPARATOR_STR)
}

/// A command line in which no word holds a space.
pub(crate) fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().map(|word| if word == "MCPREEL" { MCPREEL } else { word }).collect()
}
