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

    pub(crate) async fn write(&self, bytes: Bytes) -> io::Result<()> {
        let file = self.0.clone();
        blocking(move || (&*file).write_all(&bytes)).await?
    }
}

/// A thread that reads stdio does such work itself, which is what makes stdio as fast as a pipe. The
/// runtime's thread serves other sessions too, so it hands the work to another.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) => Ok(runtime.spawn_blocking(work).await?),
        Err(_) => Ok(work()),
    }
}

impl Outlet<Frame> for Pipe {
    fn send(&mut self, frame: Frame) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(self.write(frame.to_line()))
    }
}
