//! A project whose server and tests are scripts of `peer`.

use std::{env::consts::EXE_SUFFIX, fs, path::PathBuf, process::Command};

use crate::support::*;

/// The request that `call read` sends.
pub(super) const READ: &str =
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{}}}"#;

pub(super) struct Project(Dir);

impl std::ops::Deref for Project {
    type Target = Dir;

    fn deref(&self) -> &Dir {
        &self.0
    }
}

impl Project {
    /// The server is installed as `srv`.
    pub(super) fn new(servers: Value) -> Self {
        let project = Self(Dir::new());
        project.write(".mcp.json", json!({"mcpServers": servers}).to_string());
        project.write("mcpreel.yaml", "config: .mcp.json\ncassettes: tapes\n");
        fs::create_dir(project.path("tmp")).unwrap();
        project.install("bin/srv", "introduce");
        project
    }

    /// With the servers `a` and `b`, which are `srv a` and `srv b`.
    pub(super) fn of_two() -> Self {
        Self::new(json!({"a": {"command": "srv", "args": ["a"]}, "b": {"command": "srv", "args": ["b"]}}))
    }

    /// The file of an installed program.
    pub(super) fn program_path(&self, name: &str) -> PathBuf {
        self.path(&format!("{name}{EXE_SUFFIX}"))
    }

    /// Another process writes the file: one that this process had open for writing could be inherited by
    /// another test's child, and would then be too busy to be executed.
    pub(super) fn install(&self, name: &str, script: &str) {
        self.write(&format!("{name}.steps"), script);
        if !self.program_path(name).exists() {
            finish(self.program(PEER, &["copy $@", PEER]).arg(self.program_path(name))).exits(0);
        }
    }

    pub(super) fn uninstall(&self) {
        fs::remove_file(self.program_path("bin/srv")).unwrap();
    }

    /// How often the real server has been started.
    pub(super) fn starts(&self) -> usize {
        fs::read_to_string(self.path("started")).unwrap_or_default().lines().count()
    }

    /// The binary, with the project's programs on its PATH and a temporary folder of its own.
    pub(super) fn mcpreel(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("PATH", search_path(&[self.path("bin")]));
        command.env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, self.path("tmp"));
        command
    }

    pub(super) fn with_tests(&self, args: &[&str], script: &str) -> Command {
        self.write("tests.steps", script);
        self.mcpreel(&[args, &["--", "peer", "tests.steps"]].concat())
    }

    /// The same with a script of `sh`, in which `call` and `works` are the steps of those names.
    #[cfg(unix)]
    pub(super) fn with_shell_tests(&self, args: &[&str], script: &str) -> Command {
        let steps = r#"call() { peer 'call $@' "$@"; }; works() { peer 'works $@' "$@"; }"#;
        self.write("tests.sh", format!("{steps}\n{script}"));
        self.mcpreel(&[args, &["--", "sh", "tests.sh"]].concat())
    }

    /// Starts tests that read `MCPREEL_CONFIG`. While they wait, `script` gets its text and says how they go on.
    pub(super) fn start_with_config(
        &self,
        flags: &[&str],
        environment: &[(&str, &str)],
        script: impl FnOnce(&str) -> String,
    ) -> Process {
        let mut command =
            self.with_tests(&[&["run"], flags].concat(), "say $MCPREEL_CONFIG; read; rest.steps");
        let mut run = Process::start(command.envs(environment.iter().copied()));
        self.write("rest.steps", script(&fs::read_to_string(run.text_line()).unwrap()));
        run.write("\n");
        run
    }

    pub(super) fn test(&self, flags: &[&str], script: &str) -> Finished {
        finish(&mut self.with_tests(&[&["run"], flags].concat(), script))
    }
}

pub(super) fn finish(command: &mut Command) -> Finished {
    Process::start(command).finish()
}

/// The texts of the answers that the tests printed.
pub(super) fn answers(done: &Finished) -> Vec<String> {
    let text =
        |answer: Value| answer["result"]["content"][0]["text"].as_str().unwrap_or("an error").to_owned();
    done.messages().into_iter().map(text).collect()
}
