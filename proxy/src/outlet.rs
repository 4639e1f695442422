//! Where a session puts what it has for one of its peers.

use std::{
    fs::File,
    io::{self, Write},
    sync::Arc,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use mcpreel_cassettes::Frame;
use tokio::sync::mpsc;

/// How many messages may wait in a channel. Few, so that a slow reader soon slows the writer.
pub(crate) const BACKLOG: usize = 4;

/// Sending waits while the peer is not reading. Dropping the outlet tells the peer that no more will come.
pub(crate) trait Outlet<T>: Send {
    fn send(&mut self, item: T) -> BoxFuture<'_, io::Result<()>>;
}

impl<T: Send> Outlet<T> for mpsc::Sender<T> {
    fn send(&mut self, item: T) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { Self::send(self, item).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) })
    }
}

/// The writing end of stdio.
pub(crate) struct Pipe(Arc<File>);

impl Pipe {
    pub(crate) fn new(file: File) -> Self {
        Self(Arc::new(file))
    }

    /// A thread that reads stdio writes for itself, which is what makes stdio as fast as a pipe. The
    /// runtime's thread serves others too, so it must not block.
    pub(crate) async fn write(&self, bytes: Bytes) -> io::Result<()> {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return (&*self.0).write_all(&bytes) };
        let file = self.0.clone();
        runtime.spawn_blocking(move || (&*file).write_all(&bytes)).await?
    }
}

impl Outlet<Frame> for Pipe {
    fn send(&mut self, frame: Frame) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(self.write(frame.to_line()))
    }
}
