//! The steps that start a program. Each returns its status, or 127 if there is no such program.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Stdio},
};

use crate::{script::State, steps::send};

const NOT_FOUND: i32 = 127;

impl State {
    /// Runs a program on our own input and output.
    pub(crate) fn execute(&self, command: &[&str]) -> io::Result<i32> {
        let Some(mut child) = start(&mut self.command(command))? else { return Ok(NOT_FOUND) };
        child.wait().map(code)
    }

    /// Runs a program with `text` and a line end as all its input.
    pub(crate) fn feed(&self, text: &str, command: &[&str]) -> io::Result<i32> {
        let Some(mut child) = start(self.command(command).stdin(Stdio::piped()))? else {
            return Ok(NOT_FOUND);
        };
        tell(&mut child, text);
        child.wait().map(code)
    }

    /// Calls a tool with `$ARGUMENTS`, and prints the answer. `NAME=VALUE` may stand before the command.
    pub(crate) fn call(&self, tool: &str, command: &[&str]) -> io::Result<i32> {
        let (answer, status) = self.ask(tool, command)?;
        send(&answer)?;
        Ok(status)
    }

    /// Makes the same call, and succeeds if a whole answer comes from `introduce` with the command's arguments.
    pub(crate) fn works(&self, tool: &str, command: &[&str]) -> io::Result<i32> {
        let answer: serde_json::Value =
            serde_json::from_slice(&self.ask(tool, command)?.0).unwrap_or_default();
        let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_default();
        Ok((!text.contains(&format!("args={} ", command[1..].join(" ")))).into())
    }

    /// Starts the server as the SDKs do, with little more than the PATH.
    fn ask(&self, tool: &str, words: &[&str]) -> io::Result<(Vec<u8>, i32)> {
        let given: Vec<_> = words.iter().map_while(|word| word.split_once('=')).collect();
        let mut command = self.command(&words[given.len()..]);
        command.env_clear().env("PATH", self.variable("PATH")).envs(given);
        // Windows opens no socket without it.
        command.envs(env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let Some(mut child) = start(&mut command)? else { return Ok((Vec::new(), NOT_FOUND)) };
        let params = format!(r#"{{"name":"{tool}","arguments":{{{}}}}}"#, self.variable("ARGUMENTS"));
        tell(&mut child, &format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#));
        child.wait_with_output().map(|output| (output.stdout, code(output.status)))
    }

    /// Sends each request that is not empty once the last has been answered. Fails without a last result.
    pub(crate) fn converse(&self, requests: [&str; 2], command: &[&str]) -> io::Result<i32> {
        let mut child = self.command(command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut answers, mut last) = (BufReader::new(child.stdout.take().unwrap()).lines(), String::new());
        for request in requests.into_iter().filter(|request| !request.is_empty()) {
            tell(&mut child, request);
            last = answers.next().transpose()?.unwrap_or_default();
        }
        let status = code(child.wait()?);
        Ok(if status == 0 && !last.contains(r#""result""#) { 1 } else { status })
    }

    /// Starts a server on our own input, prints its first line, and leaves it running.
    pub(crate) fn leave(&self, command: &[&str]) -> io::Result<()> {
        let child = self.command(command).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut line = Vec::new();
        BufReader::new(child.stdout.unwrap()).read_until(b'\n', &mut line)?;
        send(&line)
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        // Unless it is given a PATH, Windows looks beside this program first.
        command.args(&words[1..]).env("PATH", self.variable("PATH"));
        command
    }
}

fn start(command: &mut Command) -> io::Result<Option<Child>> {
    match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            eprintln!("peer: there is no step or program {}", command.get_program().display());
            Ok(None)
        }
        started => started.map(Some),
    }
}

/// A program that has already gone is no error here: its output and status tell.
fn tell(child: &mut Child, line: &str) {
    _ = child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes());
}

fn code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128)
}
