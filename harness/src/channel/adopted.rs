//! A server that its client has started itself, and whose streams now lead through this process.

use std::{
    fmt,
    future::pending,
    sync::{Arc, Mutex},
};

use futures_util::future::BoxFuture;
use mcpreel_cassettes::{End, Header, lock};
use mcpreel_proxy::{Link, Transport};
use tokio::io::{AsyncRead, AsyncWrite};

use super::relayed::{read_frames, write_frames};

/// What one peer writes, and what it reads. Dropping the second ends its input.
pub(crate) struct Streams {
    pub(crate) from: Box<dyn AsyncRead + Send + Unpin>,
    pub(crate) to: Box<dyn AsyncWrite + Send + Unpin>,
}

/// It serves one session. The process stays its client's, so no signal reaches it and its exit status is unknown.
pub(crate) struct Adopted {
    streams: Mutex<Option<Streams>>,
    /// What it wrote to stderr before the first message, which its client may have waited for.
    banner: String,
}

impl Adopted {
    pub(crate) fn new(streams: Streams, banner: String) -> Arc<Self> {
        Arc::new(Self { streams: Mutex::new(Some(streams)), banner })
    }
}

impl Transport for Adopted {
    fn header(&self) -> Header {
        Header::default()
    }

    fn settings(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn serve(self: Arc<Self>, Link { inbox, frames, mut stop }: Link) -> BoxFuture<'static, End> {
        let streams = lock(&self.streams).take();
        Box::pin(async move {
            let Some(Streams { from, to }) = streams else { return End::default() };
            for line in self.banner.lines() {
                inbox.handle_stderr(line.to_owned());
            }
            tokio::select! {
                () = read_frames(from, &*inbox) => {}
                _ = stop.changed() => {}
                never = async { write_frames(frames, to).await; pending().await } => never,
            }
            End::default()
        })
    }
}

impl fmt::Display for Adopted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the server")
    }
}
