//! Runs a command under caps on time and memory, and notes what it and its children used.
//!
//! It is a process of its own, because a child's peak memory counts its parent's at the start.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::process::ExitCode;
use std::time::Duration;
use std::{ffi::OsString, path::Path};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

const FILE: &str = "costs";
const LONGEST: Duration = Duration::from_secs(100);
const MOST_MEMORY: u64 = 2 << 30;

#[derive(Deserialize, Serialize)]
pub(crate) struct Cost {
    /// In seconds, in user space and in the kernel.
    pub(crate) cpu: f64,
    /// The peak of the largest process, in bytes.
    pub(crate) memory: f64,
    /// `None` if a signal ended it.
    pub(crate) status: Option<i32>,
}

/// What each command cost that has been metered in this folder.
pub(crate) fn costs(folder: &Path) -> Result<Vec<Cost>> {
    fs::read_to_string(folder.join(FILE))?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(command: &[OsString]) -> Result<ExitCode> {
    setrlimit(Resource::Data, Rlimit { current: Some(MOST_MEMORY), maximum: Some(MOST_MEMORY) })?;
    let mut terminations = signal(SignalKind::terminate())?;
    let mut child = tokio::process::Command::new(&command[0]).args(&command[1..]).spawn()?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("it has no id")?;
    let status = loop {
        tokio::select! {
            status = child.wait() => break status?.code(),
            _ = terminations.recv() => kill_process(pid, Signal::TERM)?,
            () = tokio::time::sleep(LONGEST) => child.start_kill()?,
        }
    };
    let used = used_by_children()?;
    let cpu = [used.ru_utime, used.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    let cost = Cost { cpu: cpu.iter().sum(), memory: used.ru_maxrss as f64 * 1024.0, status };
    writeln!(File::options().append(true).create(true).open(FILE)?, "{}", serde_json::to_string(&cost)?)?;
    Ok(ExitCode::SUCCESS)
}

#[allow(unsafe_code)]
fn used_by_children() -> io::Result<libc::rusage> {
    let mut used = MaybeUninit::uninit();
    // SAFETY: the pointer is to a whole `rusage`, which the call has filled if it returns 0.
    unsafe {
        match libc::getrusage(libc::RUSAGE_CHILDREN, used.as_mut_ptr()) {
            0 => Ok(used.assume_init()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
