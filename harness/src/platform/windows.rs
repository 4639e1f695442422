//! Windows.

use std::{
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, ExitStatus},
    thread,
    time::Duration,
};

use mcpreel_proxy::platform::{Signal, without_program_extension};
use tempfile::{Builder, TempDir};
use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};

pub(crate) type Stream = NamedPipeServer;
pub(crate) type BlockingStream = File;

/// The temporary folder lies in the user's profile, which others cannot enter.
pub(crate) fn private_folder(prefix: &str) -> io::Result<TempDir> {
    Builder::new().prefix(prefix).tempdir()
}

/// A symbolic link would need a privilege, and a hard link to the running program could not be removed. So the
/// links of one folder lead to a copy.
pub(crate) fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    let copy = link.with_file_name(".program");
    if !copy.exists() {
        fs::copy(program, &copy)?;
    }
    fs::hard_link(&copy, link).or_else(|_| fs::copy(program, link).map(drop))
}

/// `npx`, `npx.cmd` and `NPX.EXE` are one command.
pub(crate) fn program_name(command: &Path) -> Option<&str> {
    command.file_name()?.to_str().map(without_program_extension)
}

/// By default only its creator's user may write to a named pipe, and it answers nobody who does not.
pub(crate) struct Listener {
    name: PathBuf,
    next: NamedPipeServer,
}

impl Listener {
    pub(crate) fn bind(folder: &Path) -> io::Result<Self> {
        let name = pipe_name(folder);
        Ok(Self { next: ServerOptions::new().first_pipe_instance(true).create(&name)?, name })
    }

    pub(crate) async fn accept(&mut self) -> io::Result<Stream> {
        self.next.connect().await?;
        Ok(std::mem::replace(&mut self.next, ServerOptions::new().create(&self.name)?))
    }
}

pub(crate) fn connect(folder: &Path) -> io::Result<File> {
    const ERROR_PIPE_BUSY: i32 = 231;
    loop {
        match File::options().read(true).write(true).open(pipe_name(folder)) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY) => {
                thread::sleep(Duration::from_millis(5))
            }
            opened => return opened,
        }
    }
}

/// The console tells every process on it.
pub(crate) fn ask_to_stop(_: u32, _: Signal) {}

fn pipe_name(folder: &Path) -> PathBuf {
    Path::new(r"\\.\pipe").join(folder.file_name().unwrap_or_default())
}

pub(crate) fn become_program(command: &mut Command) -> io::Result<ExitCode> {
    std::process::exit(command.status()?.code().unwrap_or(1))
}

pub(crate) fn exit_code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}

pub(crate) fn create_like(path: &Path, like: &Metadata) -> io::Result<File> {
    let file = File::create_new(path)?;
    file.set_permissions(like.permissions()).map(|()| file)
}
