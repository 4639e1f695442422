//! Collects what a test command prints.

use std::{
    collections::VecDeque,
    io::{self, Read},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tokio::sync::oneshot;

/// Tests that retry for ever may print for ever. The end tells most.
const MOST_KEPT: usize = 1 << 20;

pub(super) struct Output {
    tail: Arc<Mutex<VecDeque<u8>>>,
    ended: oneshot::Receiver<()>,
}

impl Output {
    /// Takes both of the command's streams, and gives it no input.
    pub(super) fn of(command: &mut Command) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let (tail, (end, ended)) = (Arc::<Mutex<VecDeque<u8>>>::default(), oneshot::channel());
        let shared = tail.clone();
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && let Ok(mut tail) = shared.lock()
            {
                tail.extend(&buffer[..count]);
                let excess = tail.len().saturating_sub(MOST_KEPT);
                tail.drain(..excess);
            }
            end.send(())
        })?;
        Ok(Self { tail, ended })
    }

    pub(super) async fn finish(self) -> Vec<u8> {
        // A daemon that the tests started may keep the pipe open.
        _ = tokio::time::timeout(Duration::from_secs(2), self.ended).await;
        let mut tail: Vec<u8> =
            self.tail.lock().map(|mut tail| std::mem::take(&mut *tail).into()).unwrap_or_default();
        if tail.len() == MOST_KEPT {
            // Half a line might hold half a secret, which nothing would recognise.
            let cut = tail.iter().position(|&byte| byte == b'\n').unwrap_or(tail.len());
            tail.splice(..cut, *b"[earlier output was dropped]");
        }
        tail
    }
}
