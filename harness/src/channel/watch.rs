//! Finds out whether a child process is a server, from the first thing that its parent writes to it.
//!
//! A stand-in hands its streams to the process that serves, and becomes the program with new ones. So the
//! parent still has the real process, with its id, its signals and its exit status.

use std::{
    env,
    future::pending,
    io::{self, Cursor, IoSlice, IoSliceMut, Read},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Context;
use mcpreel_cassettes::{Frame, lock, mcp};
use rustix::{
    fs::fstat,
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
        SendFlags, recvmsg, sendmsg,
    },
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::unix::pipe::{Receiver, Sender},
    sync::SetOnce,
    time::timeout,
};

use super::{Adopted, Streams, relayed::Connection};

const SPACE: usize = rustix::cmsg_space!(ScmRights(6));

/// The stand-in's part. Its arguments are a number, the program, and the program's whole `argv`.
pub(super) fn hand_over(mut connection: UnixStream) -> anyhow::Error {
    let mut hand_over = || {
        let mut words = env::args_os().skip(2);
        let mut command = Command::new(words.next().context("no program is given")?);
        command.arg0(words.next().unwrap_or_default()).args(words);
        let mut wants_stderr = [0];
        connection.read_exact(&mut wants_stderr)?;
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let [(its_stdin, to_stdin), (from_stdout, its_stdout), (from_stderr, its_stderr)] =
            [io::pipe()?, io::pipe()?, io::pipe()?];
        let mut ends = vec![stdin.as_fd(), to_stdin.as_fd(), from_stdout.as_fd(), stdout.as_fd()];
        let [own_out, own_err] = [fstat(&stdout)?, fstat(&stderr)?].map(|it| (it.st_dev, it.st_ino));
        if own_out == own_err {
            command.stderr(its_stdout.try_clone()?);
        } else if wants_stderr == [1] {
            ends.extend([from_stderr.as_fd(), stderr.as_fd()]);
            command.stderr(its_stderr);
        }
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&ends));
        sendmsg(&connection, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        let error = command.stdin(its_stdin).stdout(its_stdout).exec();
        anyhow::Ok(
            anyhow::Error::from(error).context(format!("cannot start {}", command.get_program().display())),
        )
    };
    hand_over().unwrap_or_else(|error| error)
}

/// Returns the client's streams and the server, or else copies everything until the program has gone.
pub(super) async fn watch(
    mut connection: Connection,
    wants_stderr: bool,
) -> io::Result<Option<(Streams, Arc<Adopted>)>> {
    connection.write_all(&[wants_stderr.into()]).await?;
    let mut ends = receive(&connection).await?.into_iter();
    let mut next_stream = || {
        let (from, to) = (ends.next()?, ends.next()?);
        let both = || {
            // Any of them may be a socket, which the checked constructors refuse.
            rustix::io::ioctl_fionbio(&from, true).and(rustix::io::ioctl_fionbio(&to, true))?;
            io::Result::Ok((Receiver::from_owned_fd_unchecked(from)?, Sender::from_owned_fd_unchecked(to)?))
        };
        both().ok()
    };
    let (Some((mut from_client, mut to_server)), Some((mut from_server, mut to_client))) =
        (next_stream(), next_stream())
    else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let banner = Arc::new(Mutex::new(Vec::new()));
    if let Some((from, to)) = next_stream() {
        tokio::spawn(copy_stderr(from, to, banner.clone()));
    }
    let (first_message, mut block) = (SetOnce::new(), vec![0; 64 * 1024]);
    let first_message = &first_message;
    let input = async move {
        let first = tokio::select! {
            first = read_first(&mut from_client) => first,
            () = closed(&to_server) => return None,
        };
        let line = first.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if mcp::is_first_message(&Frame::new(line.to_vec())) {
            _ = first_message.set(());
            return Some((AsyncReadExt::chain(Cursor::new(first), from_client), to_server));
        }
        let mut chunk = first;
        while !chunk.is_empty() && to_server.write_all(&chunk).await.is_ok() {
            chunk.clear();
            chunk.reserve(64 * 1024);
            tokio::select! {
                _ = from_client.read_buf(&mut chunk) => {}
                () = closed(&to_server) => {}
            }
        }
        None
    };
    let output = async move {
        loop {
            let count = tokio::select! {
                biased;
                () = first_message.wait() => return Some((from_server, to_client)),
                count = from_server.read(&mut block) => count.unwrap_or(0),
            };
            if count == 0 || to_client.write_all(&block[..count]).await.is_err() {
                drop((from_server, to_client));
                return None;
            }
        }
    };
    // Each half closes its own two ends when it is over, whatever the other still does.
    let (Some((from_client, to_server)), Some((from_server, to_client))) = tokio::join!(input, output) else {
        return Ok(None);
    };
    let banner = String::from_utf8_lossy(&lock(&banner)).into_owned();
    let server = Adopted::new(Streams { from: Box::new(from_server), to: Box::new(to_server) }, banner);
    Ok(Some((Streams { from: Box::new(from_client), to: Box::new(to_client) }, server)))
}

async fn receive(connection: &Connection) -> io::Result<Vec<OwnedFd>> {
    let socket = connection.get_ref();
    let receive = || {
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
        let mut ends = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(received) = message {
                ends.extend(received);
            }
        }
        for end in &ends {
            fcntl_setfd(end, FdFlags::CLOEXEC)?;
        }
        Ok(ends)
    };
    socket.async_io(Interest::READABLE, receive).await
}

/// The first write, and the rest of its line if it looks like JSON and that follows at once.
async fn read_first(from_client: &mut Receiver) -> Vec<u8> {
    const PATIENCE: Duration = Duration::from_millis(100);
    const LONGEST: usize = 1 << 20;
    let mut first = Vec::with_capacity(64 * 1024);
    let mut has_more = from_client.read_buf(&mut first).await.is_ok_and(|count| count > 0);
    while has_more && first.starts_with(b"{") && first.len() < LONGEST && !first.contains(&b'\n') {
        has_more = matches!(timeout(PATIENCE, from_client.read_buf(&mut first)).await, Ok(Ok(1..)));
    }
    first
}

/// Ready when nothing reads the pipe any more.
async fn closed(pipe: &Sender) {
    if pipe.ready(Interest::ERROR).await.is_err() {
        pending().await
    }
}

async fn copy_stderr(mut from: Receiver, mut to: Sender, start: Arc<Mutex<Vec<u8>>>) {
    let mut block = [0; 8192];
    while let Ok(count @ 1..) = from.read(&mut block).await {
        if lock(&start).len() < block.len() {
            lock(&start).extend(&block[..count]);
        }
        if to.write_all(&block[..count]).await.is_err() {
            return;
        }
    }
}
