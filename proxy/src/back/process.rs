//! A running server that is a child of this process.

use std::{
    fs::File,
    io::{self, PipeReader, Read, Write},
    process::Stdio,
    thread,
};

use anyhow::Context;
use mcpreel_cassettes::{End, Lines};
use tokio::{process::Command, sync::mpsc};

use super::Program;
use crate::platform::{self, Signal, Tree};

/// Call [`Self::read`] once, and then await [`Self::ended`]. Dropping it kills all that the server started.
pub struct Process {
    tree: Tree,
    outputs: Option<(PipeReader, PipeReader, mpsc::Sender<()>)>,
    /// Closes when both readers have dropped their senders.
    drained: mpsc::Receiver<()>,
    end: Option<End>,
}

impl Process {
    /// Also returns the server's stdin.
    pub fn spawn(program: &Program) -> anyhow::Result<(Self, File)> {
        let path = program.locate()?;
        let spawn = || {
            let [(their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)] =
                [io::pipe()?, io::pipe()?, io::pipe()?];
            let mut command = Command::new(&path);
            platform::add_args(&mut command, &program.command[1..]);
            command.stdin(Stdio::from(their_stdin)).stdout(their_stdout).stderr(their_stderr);
            for (name, value) in &program.env {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            if let Some(folder) = &program.cwd {
                command.current_dir(folder);
            }
            let tree = Tree::spawn(command)?;
            let (reading, drained) = mpsc::channel(1);
            let process = Self { tree, outputs: Some((stdout, stderr, reading)), drained, end: None };
            io::Result::Ok((process, platform::into_file(stdin)))
        };
        tracing::debug!("starts {}", path.display());
        spawn().with_context(|| format!("cannot start `{}`", path.display()))
    }

    /// Starts a thread for each output. Stderr is passed on to our own as it comes, and to `log` by the line.
    pub fn read(
        &mut self,
        read_stdout: impl FnOnce(PipeReader) + Send + 'static,
        log: impl Fn(String) + Send + 'static,
    ) -> anyhow::Result<()> {
        let Some((stdout, stderr, reading)) = self.outputs.take() else { return Ok(()) };
        let readers: [Box<dyn FnOnce() + Send>; 2] =
            [Box::new(|| read_stdout(stdout)), Box::new(|| read_log(stderr, log))];
        for read in readers {
            let reading = reading.clone();
            let reader = move || {
                read();
                drop(reading);
            };
            thread::Builder::new().spawn(reader).context("cannot start a thread to read the server")?;
        }
        Ok(())
    }

    /// Waits until the server is gone and both readers have returned. Safe to cancel.
    pub async fn ended(&mut self) -> End {
        if self.end.is_none() {
            self.end = Some(match self.tree.wait().await {
                Ok(status) => {
                    End { exit: status.code(), signal: platform::signal_of(status), ..End::default() }
                }
                Err(error) => {
                    End { error: Some(format!("cannot wait for the server: {error}")), ..End::default() }
                }
            });
        }
        // What the server left running would hold its pipes open for ever.
        self.tree.clear().await;
        self.drained.recv().await;
        self.end_so_far()
    }

    pub(super) fn end_so_far(&self) -> End {
        self.end.clone().unwrap_or_default()
    }

    pub fn signal(&self, signal: Signal) {
        self.tree.signal(signal);
    }
}

fn read_log(mut stderr: PipeReader, log: impl Fn(String)) {
    const LONGEST_LINE: usize = 1 << 20;
    let (mut lines, mut block) = (Lines::new(LONGEST_LINE), [0; 8192]);
    let log = |line: &[u8]| log(String::from_utf8_lossy(line).trim_end_matches(['\r', '\n']).to_owned());
    while let Ok(count @ 1..) = stderr.read(&mut block) {
        lines.push(&block[..count]);
        while let Some(line) = lines.pop().unwrap_or_else(|_| lines.rest()) {
            log(&line);
        }
        _ = io::stderr().write_all(&block[..count]);
    }
    if let Some(line) = lines.rest() {
        log(&line);
    }
}
