//! A server that is a child process, on stdio.

use std::{
    ffi::OsString,
    io::{self, PipeReader, Read, Write},
    path::PathBuf,
    process::Stdio,
    sync::Arc,
    thread,
};

use anyhow::{Context, anyhow};
use futures_executor::block_on;
use mcpreel_cassettes::{End, Event, Frame, Lines, settings_in};
use tokio::{process::Command, sync::mpsc};

use crate::{
    outlet::Pipe,
    platform::{self, Tree},
    session::{Session, Stop},
};

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The program as it was written, then its arguments.
    pub command: Vec<OsString>,
    /// Changes to our own environment; `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub cwd: Option<PathBuf>,
}

impl Program {
    /// The program's full path. Links stay unresolved, or Python would lose its virtual environment.
    pub(super) fn locate(&self) -> anyhow::Result<PathBuf> {
        let name = self.command.first().context("the server's command is empty")?;
        let changed = self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| value.clone());
        let folder = std::path::absolute(self.cwd.as_deref().unwrap_or(".".as_ref()))?;
        anyhow::ensure!(
            folder.is_dir(),
            "cannot start {} in {}: there is no such folder",
            name.display(),
            folder.display()
        );
        which::which_in(name, changed.unwrap_or_else(|| std::env::var_os("PATH")), &folder).map_err(|_| {
            let why = match name.to_string_lossy() {
                _ if folder.join(name).is_file() => "it is not executable, or lacks its ./",
                text if text.contains(' ') => {
                    "there is no such command; give its arguments as separate words"
                }
                text if text.contains(['/', '\\']) => "there is no such file",
                _ => "there is no such command on PATH",
            };
            anyhow!("cannot start `{}`: {why}", name.display())
        })
    }

    /// Its environment, and each argument under the name that `NAME=` or the flag before it gives it.
    pub(super) fn settings(&self) -> Vec<(String, String)> {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let env = self.env.iter().filter_map(|(name, value)| Some((text(name), text(value.as_ref()?))));
        let words: Vec<_> = self.command.iter().map(text).collect();
        env.chain(settings_in(&words).map(|(name, value)| (name.into(), value.into()))).collect()
    }

    pub(super) fn start(&self) -> anyhow::Result<(Pipe, Child)> {
        let path = self.locate()?;
        let spawn = || {
            let [(their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)] =
                [io::pipe()?, io::pipe()?, io::pipe()?];
            let mut command = Command::new(&path);
            command
                .args(&self.command[1..])
                .stdin(Stdio::from(their_stdin))
                .stdout(their_stdout)
                .stderr(their_stderr);
            for (name, value) in &self.env {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            self.cwd.iter().for_each(|folder| _ = command.current_dir(folder));
            let (process, tree) = Tree::spawn(&mut command)?;
            let (reading, drained) = mpsc::channel(1);
            let child = Child { process, tree, outputs: Some((stdout, stderr, reading)), drained, end: None };
            io::Result::Ok((Pipe::new(platform::into_file(stdin)), child))
        };
        spawn().with_context(|| format!("cannot start `{}`", path.display()))
    }
}

pub(crate) struct Child {
    process: tokio::process::Child,
    pub(super) tree: Tree,
    outputs: Option<(PipeReader, PipeReader, mpsc::Sender<()>)>,
    /// Closes when both readers have dropped their senders.
    drained: mpsc::Receiver<()>,
    pub(super) end: Option<End>,
}

impl Child {
    pub(super) fn attach(&mut self, session: &Arc<Session>) -> anyhow::Result<()> {
        let Some((stdout, stderr, reading)) = self.outputs.take() else { return Ok(()) };
        for (read, output) in [(read_messages as fn(_, &_), stdout), (read_log, stderr)] {
            let (session, reading) = (session.clone(), reading.clone());
            let reader = move || {
                read(output, &session);
                drop(reading);
            };
            thread::Builder::new().spawn(reader).context("cannot start a thread to read the server")?;
        }
        Ok(())
    }

    pub(super) async fn ended(&mut self) -> End {
        if self.end.is_none() {
            self.end = Some(match self.process.wait().await {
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
        self.end.clone().unwrap_or_default()
    }
}

fn read_messages(mut stdout: PipeReader, session: &Session) {
    let mut lines = Lines::new(session.pipeline.plan.max_message);
    loop {
        match lines.read(&mut stdout) {
            Ok(Some(line)) => block_on(session.handle_server(Frame::from_line(line))),
            Ok(None) => return session.handle_server_end(),
            Err(error) => return session.stop(Stop::Failed(format!("cannot read from the server: {error}"))),
        }
    }
}

/// Passes stderr on as it comes, and stores it by the line.
fn read_log(mut stderr: PipeReader, session: &Session) {
    const LONGEST_LINE: usize = 1 << 20;
    let (mut lines, mut block) = (Lines::new(LONGEST_LINE), [0; 8192]);
    let record = |line: bytes::Bytes| {
        session
            .record(&Event::Stderr(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned()));
    };
    while let Ok(count @ 1..) = stderr.read(&mut block) {
        lines.push(&block[..count]);
        while let Some(line) = lines.pop().unwrap_or_else(|_| lines.rest()) {
            record(line);
        }
        _ = io::stderr().write_all(&block[..count]);
    }
    lines.rest().into_iter().for_each(record);
}
