//! Windows, which has neither signals nor process groups as Unix knows them.

use std::{
    any::Any,
    ffi::OsString,
    fs::File,
    io,
    os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle, RawHandle},
    process::ExitStatus,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, JobObjectChild, KillOnDrop};
use tokio::{process::Command, signal::windows};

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

/// A child process and all that it starts, in a job object. What is left of it is killed when this is dropped,
/// or when this process dies.
pub struct Tree(Box<JobObjectChild>);

impl Tree {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let child: Box<dyn Any> = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        child.downcast().map(Self).map_err(|_| io::Error::other("the process is in no job object"))
    }

    /// Waits for the child alone. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// A process cannot be asked to end, so it is ended.
    pub fn signal(&self, signal: Signal) {
        if signal.is_stop() {
            _ = self.0.job_handle().terminate(1);
        }
    }

    /// After the child itself has been waited for, ends the rest.
    pub async fn clear(&mut self) {
        self.signal(Signal::Kill);
    }
}

/// After `/s /c`, `cmd.exe` wants a line in quotes as it is, as Node gives it for `shell: true`.
pub(crate) fn add_args(command: &mut Command, args: &[OsString]) {
    match args {
        [flags @ .., line]
            if flags.ends_with(&["/s".into(), "/c".into()]) && line.as_encoded_bytes().starts_with(b"\"") =>
        {
            command.args(flags).raw_arg(line)
        }
        _ => command.args(args),
    };
}

pub(crate) fn signal_of(_: ExitStatus) -> Option<i32> {
    None
}

pub(crate) fn into_file(pipe: impl Into<OwnedHandle>) -> File {
    pipe.into().into()
}

/// Stdin and stdout without their buffers. Nothing else can write to that stdout afterwards, so
/// dropping it closes it.
#[expect(unsafe_code, reason = "the standard library cannot give its stdout up")]
pub fn take_stdio() -> io::Result<(File, File)> {
    const STD_OUTPUT_HANDLE: u32 = -11_i32 as u32;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn SetStdHandle(which: u32, handle: RawHandle) -> i32;
    }
    let (stdin, own) = (io::stdin().as_handle().try_clone_to_owned()?, io::stdout().lock());
    let (stdout, original) = (own.as_handle().try_clone_to_owned()?, own.as_raw_handle());
    let nowhere = File::options().write(true).open("NUL")?.into_raw_handle();
    // SAFETY: the standard library asks for the handle at each write, and cannot write while it is locked. So
    // nothing uses the original once it has been replaced.
    unsafe {
        if SetStdHandle(STD_OUTPUT_HANDLE, nowhere) == 0 {
            return Err(io::Error::last_os_error());
        }
        drop(OwnedHandle::from_raw_handle(original));
    }
    Ok((stdin.into(), stdout.into()))
}

pub(crate) fn user() -> Option<String> {
    whoami::username().ok()
}
