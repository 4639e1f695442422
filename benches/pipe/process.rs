//! A contestant's process, which cannot outlive its turn or make it hang.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

/// A process is killed at this age, which ends any read that waits on it.
const LIFETIME: Duration = Duration::from_secs(120);
/// How long a process may take to start listening.
const START_UP: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(1);

pub(crate) struct Process {
    pid: Pid,
    log: PathBuf,
    pipes: Option<(ChildStdin, ChildStdout)>,
    listens: bool,
    /// Dropping the sender tells the thread that the process has been asked to end.
    keeper: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Process {
    /// Starts a process that talks on stdio, and ends when its stdin closes.
    pub(crate) fn piped(mut command: Command, log: &Path) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(log)?);
        Self::start(command, log)
    }

    /// Starts a process that listens on a port, and ends on SIGTERM. A background job would ignore SIGINT.
    pub(crate) fn listening(mut command: Command, log: &Path) -> Result<Self> {
        let file = File::create(log)?;
        command.stdout(file.try_clone()?).stderr(file);
        Self::start(command, log)
    }

    fn start(mut command: Command, log: &Path) -> Result<Self> {
        let mut child =
            command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let (pid, pipes) = (Pid::from_child(&child), child.stdin.take().zip(child.stdout.take()));
        let (sender, ending) = mpsc::channel();
        let keeper = Some((sender, thread::spawn(move || keep(child, &ending))));
        Ok(Self { pid, log: log.to_owned(), listens: pipes.is_none(), pipes, keeper })
    }

    pub(crate) fn pipes(&mut self) -> Result<(ChildStdin, ChildStdout)> {
        self.pipes.take().context("stdio takes one client")
    }

    /// Waits until the process has printed the URL that it listens on.
    pub(crate) fn address(&self) -> Result<SocketAddr> {
        let clock = Instant::now();
        while clock.elapsed() < START_UP {
            let log = fs::read_to_string(&self.log)?;
            if let Some((address, _)) = log.split_once("http://").and_then(|(_, url)| url.split_once("/mcp"))
            {
                return Ok(address.parse()?);
            }
            // Fails at once if the process has exited.
            self.peak_memory()?;
            thread::sleep(POLL);
        }
        bail!("it printed no URL")
    }

    /// The most memory that the process has had resident, in bytes.
    pub(crate) fn peak_memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid.as_raw_pid()))?;
        let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("it has exited")?;
        Ok(field.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
    }
}

/// Waits for the end, so that the cassette is whole and the next turn has the machine to itself.
impl Drop for Process {
    fn drop(&mut self) {
        self.pipes = None;
        let Some((sender, keeper)) = self.keeper.take() else { return };
        // Until the keeper has finished, the process is not reaped and the pid is still its own.
        if self.listens && !keeper.is_finished() {
            let _ = kill_process(self.pid, Signal::TERM);
        }
        drop(sender);
        let _ = keeper.join();
    }
}

fn keep(mut child: Child, ending: &mpsc::Receiver<()>) {
    let born = Instant::now();
    let _ = ending.recv_timeout(LIFETIME);
    while matches!(child.try_wait(), Ok(None)) {
        if born.elapsed() > LIFETIME {
            let _ = child.kill();
        }
        thread::sleep(POLL);
    }
}
