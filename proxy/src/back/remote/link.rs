//! One session with a remote server, for a client on some other transport.

use std::{sync::Arc, time::Duration};

use hyper::StatusCode;
use mcpreel_cassettes::{End, Frame, Http, Kind, json::Json, mcp};
use tokio::{
    sync::{SetOnce, mpsc},
    task::JoinHandle,
};

use super::{Pool, Remote, socket, streamable};
use crate::session::Session;

pub(crate) struct Link {
    unstarted: Option<(Remote, mpsc::Receiver<Frame>)>,
    task: Option<JoinHandle<anyhow::Result<()>>>,
    stop: Arc<SetOnce<()>>,
    end: End,
}

/// What a transport's task works with.
pub(super) struct Bridge {
    pub(super) pool: Pool,
    pub(super) session: Arc<Session>,
    /// Closes when the client will send no more.
    pub(super) frames: mpsc::Receiver<Frame>,
    pub(super) stop: Arc<SetOnce<()>>,
}

impl Link {
    pub(in crate::back) fn new(remote: &Remote, frames: mpsc::Receiver<Frame>) -> Self {
        Self {
            unstarted: Some((remote.clone(), frames)),
            task: None,
            stop: Arc::default(),
            end: End::default(),
        }
    }

    pub(in crate::back) fn attach(&mut self, session: &Arc<Session>) {
        if let Some((remote, frames)) = self.unstarted.take() {
            let bridge = Bridge {
                pool: Pool::new(&remote),
                session: session.clone(),
                frames,
                stop: self.stop.clone(),
            };
            self.task = Some(tokio::spawn(bridge.run()));
        }
    }

    pub(in crate::back) async fn ended(&mut self) -> End {
        if let Some(task) = &mut self.task {
            self.end.error = task.await.ok().and_then(Result::err).map(|error| format!("{error:#}"));
            self.task = None;
        }
        self.end.clone()
    }

    pub(in crate::back) fn stop(&self) {
        _ = self.stop.set(());
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

impl Bridge {
    async fn run(mut self) -> anyhow::Result<()> {
        let outcome = if self.pool.remote.0.is_websocket {
            socket::run(&mut self).await
        } else {
            streamable::run(&mut self).await
        };
        // A client that shows no stderr should still learn why its first request failed.
        if let Err(error) = &outcome
            && let Ok(Some(request)) =
                tokio::time::timeout(Duration::from_millis(200), self.frames.recv()).await
        {
            fail(&self.session, &request, error).await;
        }
        outcome
    }
}

/// Answers a request that could not be carried, with an error of our own.
pub(super) async fn fail(session: &Session, request: &Frame, error: &anyhow::Error) {
    session.pipeline.note_lost_request();
    for request in request.messages().filter(|message| message.kind() == Kind::Request) {
        let mut frame = Frame::failure(
            request.id().unwrap_or(Json::NULL),
            mcp::TRANSPORT_ERROR,
            &format!("mcpreel: {error:#}"),
        );
        frame.http =
            Some(Arc::new(Http { status: Some(StatusCode::BAD_GATEWAY.as_u16()), ..Http::default() }));
        session.interject(frame.in_exchange_of(&request).into()).await;
    }
}
