//! One go at a shape: a folder, and mcpreel under the meter.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::arena::Arena;
use crate::client::{Client, INITIALIZE, INITIALIZED, Wire};
use crate::contest::with_log;
use crate::meter::{self, Cost};
use crate::process::Process;
use crate::{server, tools};

/// The cassette of the server `fill`.
pub(super) const CASSETTE: &str = "fill.jsonl";

/// A request's method and params, and its result.
pub(super) type Call = (&'static str, Value, Value);

/// A call of one of the [`tools`], with the live server's result.
pub(super) fn call(tool: &str, arguments: Value) -> Call {
    ("tools/call", json!({"name": tool, "arguments": arguments}), tools::result(tool, &arguments))
}

pub(super) fn listing() -> Call {
    ("tools/list", json!({}), tools::listing())
}

pub(super) struct Trial<'a> {
    pub(super) arena: &'a Arena,
    folder: TempDir,
}

impl Trial<'_> {
    /// The CPU time of all that `work` meters, and the most memory of any one process.
    pub(super) fn measure(arena: &Arena, work: impl FnOnce(&Trial) -> Result<()>) -> Result<Cost> {
        let trial = Trial { arena, folder: arena.folder()? };
        with_log(work(&trial), trial.folder.path())?;
        let add =
            |sum: Cost, it: Cost| Cost { cpu: sum.cpu + it.cpu, memory: sum.memory.max(it.memory), ..it };
        meter::costs(trial.folder.path())?.into_iter().reduce(add).context("nothing was metered")
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn read(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.path(name)).with_context(|| format!("there is no {name}"))
    }

    pub(super) fn write(&self, name: &str, text: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.path(name), text)?)
    }

    /// Checks that a file has this text so many times.
    pub(super) fn holds(&self, name: &str, text: &str, times: usize) -> Result<()> {
        let found = self.read(name)?.matches(text).count();
        ensure!(found == times, "{name} has `{text}` {found} times, and not {times}");
        Ok(())
    }

    /// Writes a cassette of these sessions, each after a handshake.
    pub(super) fn cassette(
        &self,
        name: &str,
        sessions: impl IntoIterator<Item: IntoIterator<Item = Call>>,
    ) -> Result<()> {
        let mut file = BufWriter::new(File::create(self.path(name))?);
        for (session, calls) in sessions.into_iter().enumerate() {
            writeln!(file, r#"{{"mcpreel":1,"session":"s{session}","transport":"stdio"}}"#)?;
            let mut line = |side: &str, ms: usize, message: &str| {
                writeln!(file, r#"{{"session":"s{session}","ms":{ms},"{side}":{message}}}"#)
            };
            line("client", 0, INITIALIZE)?;
            line("server", 0, &format!(r#"{{"jsonrpc":"2.0","id":0,"result":{}}}"#, server::GREETING))?;
            line("client", 0, INITIALIZED)?;
            for ((method, params, result), id) in calls.into_iter().zip(1..) {
                let start = format!(r#"{{"jsonrpc":"2.0","id":{id}"#);
                line("client", id, &format!(r#"{start},"method":"{method}","params":{params}}}"#))?;
                line("server", id, &format!(r#"{start},"result":{result}}}"#))?;
            }
        }
        Ok(file.flush()?)
    }

    fn metered(&self, args: &[&str]) -> Result<Command> {
        let mut command = self.arena.in_project(self.folder.path(), self.arena.own())?;
        command.arg("--meter").arg(self.arena.mcpreel()).args(args);
        Ok(command)
    }

    fn ended_with(&self, status: i32) -> Result<()> {
        let last = meter::costs(self.folder.path())?.pop().context("nothing was metered")?.status;
        ensure!(last == Some(status), "the status is {last:?}, and not {status}");
        Ok(())
    }

    /// Runs a command to its end. What it prints is in the files `out` and `log`.
    pub(super) fn run(&self, args: &[&str], status: i32) -> Result<()> {
        let (out, log) = (File::create(self.path("out"))?, File::create(self.path("log"))?);
        self.metered(args)?.stdin(std::process::Stdio::null()).stdout(out).stderr(log).status()?;
        self.ended_with(status)
    }

    /// Has one session with a command that serves on stdio.
    pub(super) fn talk(
        &self,
        args: &[&str],
        status: i32,
        talk: impl FnOnce(&mut Client) -> Result<()>,
    ) -> Result<()> {
        let mut process = Process::piped(self.metered(args)?, &self.path("log"))?;
        talk(&mut Client::greet(Wire::stdio(process.pipes()?), 256)?)?;
        drop(process);
        self.ended_with(status)
    }

    /// Has so many sessions, one after another, with a listener that records the bare server.
    pub(super) fn listen(
        &self,
        sessions: usize,
        talk: impl Fn(&mut Client, usize) -> Result<()>,
    ) -> Result<()> {
        let mut bare = Command::new(self.arena.own());
        bare.args(["--serve", "http"]);
        let server = Process::listening(bare, &self.path("server.log"))?;
        let url = format!("http://{}/mcp", server.address()?);
        let command = self.metered(&["record", CASSETTE, "--listen", "0", "--url", &url])?;
        let listener = Process::listening(command, &self.path("log"))?;
        let address = listener.address()?;
        for session in 0..sessions {
            let mut client = Client::greet(Wire::http(address)?, 256)?;
            talk(&mut client, session)?;
            client.leave()?;
        }
        Ok(())
    }
}
