//! A cassette while it is served.

use std::{fmt, sync::Arc, thread};

use mcpreel_proxy::{Listen, Listener, Pipeline};
use tokio::{
    io::{DuplexStream, duplex, split},
    sync::SetOnce,
};

use super::{Call, Error, Stub, Verdict};

/// A cassette that is being served. All its clients share one position in it.
///
/// # Panics
///
/// When it is dropped with a verdict that fails, so that a miss fails the test even if the client swallows
/// the error. To judge for yourself, call [`finish`](Self::finish).
pub struct Server {
    shared: Arc<Shared>,
    is_judged: bool,
}

struct Shared {
    pipeline: Arc<Pipeline>,
    server: mcpreel_harness::Server,
    is_over: SetOnce<()>,
}

impl Server {
    pub(super) fn new(pipeline: Arc<Pipeline>, server: mcpreel_harness::Server) -> Self {
        let shared = Shared { pipeline, server, is_over: SetOnce::new() };
        Self { shared: Arc::new(shared), is_judged: false }
    }

    /// Opens a session in memory. The stream carries what stdio would, and rmcp takes it as a transport.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn connect(&self) -> DuplexStream {
        const PIPE_SIZE: usize = 64 * 1024;
        let (theirs, ours) = duplex(PIPE_SIZE);
        let ((input, output), shared) = (split(ours), self.shared.clone());
        tokio::spawn(async move {
            let stop = async {
                shared.is_over.wait().await;
                None
            };
            let end = shared.pipeline.serve_stream(input, output, stop).await;
            if let Some(trouble) = end.map_or_else(|error| Some(format!("{error:#}")), |end| end.error) {
                shared.server.note_trouble(trouble);
            }
        });
        theirs
    }

    /// Listens on a free port of loopback, and returns the URL, such as `http://127.0.0.1:41231/mcp`.
    ///
    /// It speaks Streamable HTTP and WebSocket there, and legacy HTTP+SSE at `/sse`.
    pub async fn listen(&self) -> Result<String, Error> {
        let listener = Listener::bind(&Listen::default(), &self.shared.pipeline).await.map_err(Error)?;
        let (url, shared) = (listener.url(), self.shared.clone());
        tokio::spawn(async move {
            if let Err(error) = listener.serve(async { _ = shared.is_over.wait().await }).await {
                shared.server.note_trouble(format!("{error:#}"));
            }
        });
        Ok(url)
    }

    /// Adds a stub ahead of all others, for every client. Fails if it does not fit the cassette.
    pub fn stub(&self, stub: Stub) -> Result<(), Error> {
        let server = &self.shared.server;
        if let Some(note) =
            stub.written().and_then(|stub| server.state.add_stub(stub, server.tape())).map_err(Error)?
        {
            mcpreel_proxy::tell(note);
        }
        Ok(())
    }

    /// The calls so far.
    pub fn calls(&self) -> Vec<Call> {
        self.verdict().calls
    }

    /// Ends every session and returns the verdict, whatever it is.
    pub fn finish(mut self) -> Verdict {
        self.is_judged = true;
        self.verdict()
    }

    fn verdict(&self) -> Verdict {
        Verdict::new(self.shared.server.verdict(), self.shared.server.troubles())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.shared.is_over.set(());
        // A second panic would abort the tests. The misses have gone to stderr in any case.
        if !self.is_judged && !thread::panicking() {
            let verdict = self.verdict();
            assert!(verdict.is_ok(), "mcpreel: {verdict}");
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
