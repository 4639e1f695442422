//! What differs between operating systems in a run.

pub(crate) use imp::*;

#[cfg(unix)]
mod imp {
    use std::{
        fs::{File, Metadata, Permissions},
        io::{self, Read},
        os::unix::{
            fs::{MetadataExt, PermissionsExt, fchown, symlink},
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
        path::{Path, PathBuf},
        process::{Command, ExitCode, ExitStatus},
    };

    use mcpreel_proxy::platform::Signal;
    use rustix::process::{Pid, Signal as Raw, kill_process};
    use tempfile::{Builder, TempDir};

    pub(crate) type Stream = tokio::net::UnixStream;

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

    /// Has this process get SIGTERM once the run says anything more, or goes away.
    pub(crate) fn stop_when_dismissed(run: &UnixStream) -> io::Result<()> {
        let mut run = run.try_clone()?;
        let wait = move || {
            _ = run.read_exact(&mut [0]);
            ask_to_stop(std::process::id(), Signal::Terminate);
        };
        std::thread::Builder::new().spawn(wait).map(drop)
    }

    /// `process` is this one, or a child that has not been waited for.
    pub(crate) fn ask_to_stop(process: u32, signal: Signal) {
        let signal = match signal {
            Signal::Hangup => Raw::HUP,
            Signal::Interrupt => Raw::INT,
            Signal::Quit => Raw::QUIT,
            _ => Raw::TERM,
        };
        Pid::from_raw(process as i32).into_iter().for_each(|pid| _ = kill_process(pid, signal));
    }

    /// Becomes the command, with its full path as argv[0], by which Python finds its environment.
    pub(crate) fn become_program(command: &mut Command) -> io::Result<ExitCode> {
        Err(command.exec())
    }

    /// The status as a shell would give it.
    pub(crate) fn exit_code(status: ExitStatus) -> u8 {
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }

    /// Gives a new file the permissions of an old one, and its owner if we may.
    pub(crate) fn give_like(file: &File, like: &Metadata) -> io::Result<()> {
        _ = fchown(file, Some(like.uid()), Some(like.gid()));
        file.set_permissions(like.permissions())
    }
}

#[cfg(windows)]
mod imp {
    use std::{
        fs::{self, File, Metadata},
        io,
        path::{Path, PathBuf},
        process::{Command, ExitCode, ExitStatus},
        thread,
        time::Duration,
    };

    use mcpreel_proxy::platform::Signal;
    use tempfile::{Builder, TempDir};
    use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};

    pub(crate) type Stream = NamedPipeServer;

    /// The temporary folder lies in the user's profile, which others cannot enter.
    pub(crate) fn private_folder(prefix: &str) -> io::Result<TempDir> {
        Builder::new().prefix(prefix).tempdir()
    }

    /// A symbolic link would need a privilege.
    pub(crate) fn link_program(program: &Path, link: &Path) -> io::Result<()> {
        fs::hard_link(program, link).or_else(|_| fs::copy(program, link).map(drop))
    }

    /// `npx`, `npx.cmd` and `NPX.EXE` are one command.
    pub(crate) fn program_name(command: &Path) -> Option<&str> {
        let is_implied =
            |own: &str| ["exe", "cmd", "bat", "com"].iter().any(|it| own.eq_ignore_ascii_case(it));
        match command.extension().and_then(|extension| extension.to_str()) {
            Some(extension) if is_implied(extension) => command.file_stem()?.to_str(),
            _ => command.file_name()?.to_str(),
        }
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

    /// A read that waits on a pipe would hold up a write to it, so here a stand-in ends only with its input.
    pub(crate) fn stop_when_dismissed(_: &File) -> io::Result<()> {
        Ok(())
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

    pub(crate) fn give_like(file: &File, like: &Metadata) -> io::Result<()> {
        file.set_permissions(like.permissions())
    }
}
