//! Processes, signals and stdio on each operating system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

pub use system::{Signals, Tree, adopt_orphans, allow_many_files, take_stdio};
pub(crate) use system::{add_args, into_file, signal_of, user};
use tokio::net::TcpSocket;

/// The extensions that Windows lets a command leave out, in the order in which it tries them.
const PROGRAM_EXTENSIONS: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// `npx` for `npx.cmd` and for `npx.EXE`.
pub fn without_program_extension(name: &str) -> &str {
    let (stem, own) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    if PROGRAM_EXTENSIONS.iter().any(|extension| own.eq_ignore_ascii_case(extension)) { stem } else { name }
}

/// The programs that a command's name can mean, with the one that a shell would start first.
pub fn find_programs(name: &OsStr, path: Option<OsString>, folder: &Path) -> impl Iterator<Item = PathBuf> {
    // The TypeScript SDK and Claude Desktop start servers without PATHEXT, and then `which` tries no extension.
    let lacks_extensions = cfg!(windows) && env::var_os("PATHEXT").is_none_or(|list| list.is_empty());
    let extensions: &[&str] = if lacks_extensions { &PROGRAM_EXTENSIONS } else { &[] };
    let places = path.map_or(vec![None], |path| env::split_paths(&path).map(Some).collect());
    places.into_iter().flat_map(move |place| {
        let find = move |extension: &&str| {
            which::which_in(OsString::from_iter([name, extension.as_ref()]), place.as_ref(), folder).ok()
        };
        [""].iter().chain(extensions).filter_map(find)
    })
}

/// Whether an environment variable is the PATH, which Windows spells `Path`.
pub fn is_path_variable(name: impl AsRef<OsStr>) -> bool {
    if cfg!(windows) { name.as_ref().eq_ignore_ascii_case("PATH") } else { name.as_ref() == "PATH" }
}

/// Makes the port of a bound socket refuse connections, for as long as the result is kept. On macOS such a
/// socket leaves them unanswered, so there the port is given up.
pub fn keep_closed(bound: TcpSocket) -> Option<TcpSocket> {
    Some(bound).filter(|_| !cfg!(target_os = "macos"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Signal {
    Hangup,
    Interrupt,
    Quit,
    Terminate,
    Kill,
    User1,
    User2,
}

impl Signal {
    /// Whether it asks a program to end.
    pub fn is_stop(self) -> bool {
        !matches!(self, Self::User1 | Self::User2)
    }
}

impl Signals {
    /// Waits for a signal that asks us to end.
    pub async fn stop(&mut self) -> Signal {
        loop {
            let signal = self.next().await;
            if signal.is_stop() {
                return signal;
            }
        }
    }
}
