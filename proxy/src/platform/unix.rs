//! Linux and macOS.

use std::{
    ffi::OsString,
    fs::File,
    future::poll_fn,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::ExitStatusExt,
    },
    process::ExitStatus,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::Poll,
    time::Duration,
};

use rustix::process::{self, Pid, WaitOptions};
use tokio::{
    process::{Child, Command},
    signal::unix::{self, SignalKind},
    task::AbortHandle,
    time::{Instant, sleep},
};

use super::Signal;

impl Signal {
    fn raw(self) -> process::Signal {
        match self {
            Self::Hangup => process::Signal::HUP,
            Self::Interrupt => process::Signal::INT,
            Self::Quit => process::Signal::QUIT,
            Self::Terminate => process::Signal::TERM,
            Self::Kill => process::Signal::KILL,
            Self::User1 => process::Signal::USR1,
            Self::User2 => process::Signal::USR2,
        }
    }

    fn listen(raw: process::Signal) -> io::Result<unix::Signal> {
        unix::signal(SignalKind::from_raw(raw.as_raw()))
    }
}

/// The signals that this process gets, from the moment this is made.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn new() -> io::Result<Self> {
        use Signal::{Hangup, Interrupt, Quit, Terminate, User1, User2};
        // Once this is handled, a file that outgrows its limit gives an error that we can explain.
        _ = Signal::listen(process::Signal::XFSZ)?;
        let all = [Hangup, Interrupt, Quit, Terminate, User1, User2].into_iter();
        all.map(|signal| Ok((signal, Signal::listen(signal.raw())?))).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            let arrived = self
                .0
                .iter_mut()
                .find_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

static ADOPTS_ORPHANS: AtomicBool = AtomicBool::new(false);

/// Makes the orphans of our one child ours, so that even a process which has left the child's group
/// can be found. Only Linux can do that.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    ADOPTS_ORPHANS.store(process::set_child_subreaper(Some(process::getpid())).is_ok(), Relaxed);
}

/// Reaps the adopted processes that have ended, and returns the others.
fn orphans(child: Pid) -> Vec<Pid> {
    let own = process::getpid().as_raw_nonzero();
    let children = ADOPTS_ORPHANS
        .load(Relaxed)
        .then(|| std::fs::read_to_string(format!("/proc/{own}/task/{own}/children")));
    let children = children.and_then(Result::ok).unwrap_or_default();
    let pids = children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
    pids.filter(|&pid| pid != child && matches!(process::waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)))
        .collect()
}

/// A child process and all that it starts. What is left of it is killed when this is dropped.
pub struct Tree {
    child: Child,
    group: Pid,
    /// Once the group is empty, its number may go to strangers.
    is_gone: bool,
    reaper: Option<AbortHandle>,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let child = command.process_group(0).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        let reap = async move {
            let Ok(mut deaths) = Signal::listen(process::Signal::CHILD) else { return };
            while deaths.recv().await.is_some() {
                orphans(group);
            }
        };
        let reaper = ADOPTS_ORPHANS.load(Relaxed).then(|| tokio::spawn(reap).abort_handle());
        Ok(Self { child, group, is_gone: false, reaper })
    }

    /// Waits for the child alone. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub fn signal(&self, signal: Signal) {
        self.reach(signal);
    }

    /// Sends the signal, and says whether anyone was there to get it.
    fn reach(&self, signal: Signal) -> bool {
        if self.is_gone {
            return false;
        }
        let strays = orphans(self.group);
        let outside = strays.iter().filter(|&&pid| process::getpgid(Some(pid)) != Ok(self.group));
        for &pid in outside {
            _ = process::kill_process(pid, signal.raw());
        }
        process::kill_process_group(self.group, signal.raw()).is_ok() || !strays.is_empty()
    }

    /// After the child itself has been waited for, ends the rest: politely, and then not.
    pub async fn clear(&mut self) {
        const GRACE: Duration = Duration::from_millis(200);
        let start = Instant::now();
        let mut is_left = self.reach(Signal::Terminate);
        // Nothing announces that a group has emptied, and a zombie that is not ours never leaves it.
        while is_left && start.elapsed() < 2 * GRACE {
            sleep(Duration::from_millis(5)).await;
            is_left = match start.elapsed() < GRACE {
                true => {
                    !orphans(self.group).is_empty() || process::test_kill_process_group(self.group).is_ok()
                }
                false => self.reach(Signal::Kill),
            };
        }
        self.is_gone = true;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.reach(Signal::Kill);
        if let Some(task) = &self.reaper {
            AbortHandle::abort(task);
        }
    }
}

/// The usual soft limit of 1,024 open files, or 256 on macOS, is too few for a listener's sessions.
pub fn allow_many_files() {
    const ENOUGH: u64 = 10_240;
    let limit = process::getrlimit(process::Resource::Nofile);
    let current = limit.current.map(|current| current.max(limit.maximum.unwrap_or(ENOUGH).min(ENOUGH)));
    _ = process::setrlimit(process::Resource::Nofile, process::Rlimit { current, ..limit });
}

pub(crate) fn add_args(command: &mut Command, args: &[OsString]) {
    command.args(args);
}

pub(crate) fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub(crate) fn into_file(pipe: impl Into<OwnedFd>) -> File {
    pipe.into().into()
}

/// Stdin and stdout without their buffers. Nothing else can write to that stdout afterwards, so
/// dropping it closes it.
pub fn take_stdio() -> io::Result<(File, File)> {
    let (stdin, stdout) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?;
    Ok((stdin.into(), stdout.into()))
}

/// Whom this process runs as. In a container that is often a number with no name.
pub(crate) fn user() -> Option<String> {
    Some(whoami::username().unwrap_or_else(|_| process::geteuid().as_raw().to_string()))
}
