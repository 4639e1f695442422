//! Linux and macOS.

use std::{
    fs::{File, Metadata, Permissions},
    io,
    os::unix::{
        fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink},
        net::UnixStream,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Command, ExitCode, ExitStatus},
};

use mcpreel_proxy::platform::Signal;
use rustix::process::{Pid, Signal as Raw, kill_process};
use tempfile::{Builder, TempDir};

/// The two ends of a connection: the listener's, and a stand-in's.
pub(crate) type Stream = tokio::net::UnixStream;
pub(crate) type BlockingStream = UnixStream;

/// A new temporary folder that only this user can enter.
pub(crate) fn private_folder(prefix: &str) -> io::Result<TempDir> {
    // A socket's whole path must fit in about 100 bytes, and a PATH cannot hold a colon.
    let is_fit =
        |parent: &PathBuf| parent.to_str().is_some_and(|text| text.len() <= 68 && !text.contains(':'));
    let parent = std::path::absolute(std::env::temp_dir()).ok().filter(is_fit).unwrap_or("/tmp".into());
    Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// Makes `link` another name of `program`.
pub(crate) fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    symlink(program, link)
}

/// The name by which a command is found.
pub(crate) fn program_name(command: &Path) -> Option<&str> {
    command.file_name()?.to_str()
}

/// Takes connections from this user's processes.
pub(crate) struct Listener(tokio::net::UnixListener);

impl Listener {
    pub(crate) fn bind(folder: &Path) -> io::Result<Self> {
        tokio::net::UnixListener::bind(folder.join("socket")).map(Self)
    }

    pub(crate) async fn accept(&mut self) -> io::Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}

pub(crate) fn connect(folder: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(folder.join("socket"))
}

/// `process` is a child that has not been waited for.
pub(crate) fn ask_to_stop(process: u32, signal: Signal) {
    let signal = match signal {
        Signal::Hangup => Raw::HUP,
        Signal::Interrupt => Raw::INT,
        Signal::Quit => Raw::QUIT,
        _ => Raw::TERM,
    };
    if let Some(pid) = Pid::from_raw(process as i32) {
        _ = kill_process(pid, signal);
    }
}

/// Becomes the command, with its full path as argv[0], by which Python finds its environment.
pub(crate) fn become_program(command: &mut Command) -> io::Result<ExitCode> {
    Err(command.exec())
}

/// The status as a shell would give it.
pub(crate) fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// A new file with the permissions of an old one, and its owner if we may.
pub(crate) fn create_like(path: &Path, like: &Metadata) -> io::Result<File> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    _ = fchown(&file, Some(like.uid()), Some(like.gid()));
    file.set_permissions(like.permissions()).map(|()| file)
}

/// The TCP ports on which something listens now.
#[cfg(target_os = "linux")]
pub(crate) fn listening_ports() -> Vec<u16> {
    const LISTEN: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|table| std::fs::read_to_string(table).unwrap_or_default())
        .concat();
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, _, LISTEN, ..] => u16::from_str_radix(address.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tables.lines().filter_map(port).collect()
}
