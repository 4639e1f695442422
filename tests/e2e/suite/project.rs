//! A project whose server and tests are shell scripts.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::support::*;

/// Answers every request with how it was started, and with how often `write` has been called.
const SERVER: &str = r#"
echo "$*" >> "$(dirname "$0")/../started"
while read -r line; do
  case $line in *'"write"'*) echo x >> writes;; esac
  text="args=$* env=$FLAVOUR cwd=${PWD##*/} writes=$(cat writes 2>/dev/null | wc -l | tr -d ' ')"
  echo '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"'"$text"'"}]}}'
done
"#;

/// `call TOOL COMMAND…` starts a server as the SDKs do, with little more than the PATH, and prints its answer.
const CLIENT: &str = r#"
request() { echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'"$1"'","arguments":{'"$ARGUMENTS"'}}}'; }
call() { tool=$1; shift; request "$tool" | env -i PATH="$PATH" "$@" 2>/dev/null; }
command_of() { grep -o "/[^\"]*/servers/$1\"" "$MCPREEL_CONFIG" | tr -d '"'; }
"#;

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
        project.install("bin/srv", SERVER);
        project
    }

    /// With the servers `a` and `b`, which are `srv a` and `srv b`.
    pub(super) fn of_two() -> Self {
        Self::new(json!({"a": {"command": "srv", "args": ["a"]}, "b": {"command": "srv", "args": ["b"]}}))
    }

    /// Another process writes the file: one that this process had open for writing could be inherited by
    /// another test's child, and would then be too busy to be executed.
    pub(super) fn install(&self, name: &str, script: &str) {
        let source = format!("{name}.source");
        self.write(&source, format!("#!/bin/sh\n{script}"));
        assert!(Command::new("cp").args([self.path(&source), self.path(name)]).status().unwrap().success());
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(super) fn uninstall(&self) {
        fs::remove_file(self.path("bin/srv")).unwrap();
    }

    /// How often the real server has been started.
    pub(super) fn starts(&self) -> usize {
        fs::read_to_string(self.path("started")).unwrap_or_default().lines().count()
    }

    /// The binary, with the project's programs on its PATH and a temporary folder of its own.
    pub(super) fn mcpreel(&self, args: &[&str]) -> Command {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = self.command(args);
        command.env("PATH", path).env("TMPDIR", self.path("tmp"));
        command
    }

    pub(super) fn with_tests(&self, args: &[&str], script: &str) -> Command {
        self.write("tests.sh", [CLIENT, script].concat());
        self.mcpreel(&[args, &["--", "sh", "tests.sh"]].concat())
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
