//! Windows, which has neither signals nor process groups as Unix knows them.

use std::{
    fs::File,
    io,
    os::windows::io::{AsHandle, OwnedHandle},
    process::{ExitStatus, Stdio},
};

use tokio::{
    process::{Child, Command},
    signal::windows,
};

use super::Signal;

/// The console's events, from the moment this is made.
pub struct Signals(windows::CtrlC, windows::CtrlBreak, windows::CtrlClose);

impl Signals {
    pub fn new() -> io::Result<Self> {
        Ok(Self(windows::ctrl_c()?, windows::ctrl_break()?, windows::ctrl_close()?))
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.0.recv() => Signal::Interrupt,
            _ = self.1.recv() => Signal::Quit,
            _ = self.2.recv() => Signal::Terminate,
        }
    }
}

pub fn adopt_orphans() {}

pub fn allow_many_files() {}

/// A child process and all that it starts. What is left of it is killed when this is dropped.
pub struct Tree {
    /// `None` once the child has ended, because its number may go to a stranger.
    root: Option<u32>,
}

impl Tree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.spawn()?;
        let root = child.id();
        Ok((child, Self { root }))
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(root) = self.root
            && signal.is_stop()
        {
            let mut kill = std::process::Command::new("taskkill");
            _ = kill
                .args(["/T", "/F", "/PID", &root.to_string()])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status();
        }
    }

    /// Windows finds a tree only from a root that still runs, so what outlives the child is left.
    pub async fn clear(&mut self) {
        self.root = None;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.signal(Signal::Kill);
    }
}

pub(crate) fn signal_of(_: ExitStatus) -> Option<i32> {
    None
}

pub(crate) fn into_file(pipe: impl Into<OwnedHandle>) -> File {
    pipe.into().into()
}

/// Stdin and stdout without their buffers. The process keeps its own stdout open until it exits.
pub fn take_stdio() -> io::Result<(File, File)> {
    Ok((
        io::stdin().as_handle().try_clone_to_owned()?.into(),
        io::stdout().as_handle().try_clone_to_owned()?.into(),
    ))
}

pub(crate) fn user() -> Option<String> {
    whoami::username().ok()
}
