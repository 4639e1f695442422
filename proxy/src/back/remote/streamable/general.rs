//! GET streams: the general one, for what the server says unasked, and the rest of one that broke.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use hyper::{
    Method,
    header::{ACCEPT, HeaderValue},
};

use super::{Client, Reply, is_unreadable};
use crate::{
    http::{EVENT_STREAM, LAST_EVENT, Seen, is_event_stream},
    lock,
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How far a stream has come, over all its connections.
#[derive(Default)]
pub(super) struct Cursor {
    pub(super) last_event: Option<String>,
    /// How long the server wants us to wait before we connect again.
    pub(super) retry: Option<Duration>,
    pub(super) seen: Seen,
    pub(super) is_resumed: bool,
    /// How many connections in a row have brought no message.
    pub(super) fruitless: u32,
}

impl Cursor {
    pub(super) fn pause(&self) -> Duration {
        self.retry.unwrap_or(FIRST_PAUSE).min(LONGEST_PAUSE)
    }

    fn backoff(&self) -> Duration {
        (FIRST_PAUSE * 2u32.pow(self.fruitless.saturating_sub(1).min(6))).min(LONGEST_PAUSE)
    }
}

impl Client {
    pub(super) async fn get(&self, cursor: &mut Cursor) -> anyhow::Result<Reply> {
        let mut headers = lock(&self.session).all_headers();
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        headers.extend(cursor.last_event.as_ref().and_then(|id| Some((LAST_EVENT, id.parse().ok()?))));
        cursor.is_resumed = cursor.last_event.is_some();
        let response = self.pool.send(Method::GET, self.pool.remote.path(), headers, Bytes::new()).await?;
        Reply::new(response, self.limit()).await
    }

    /// Keeps the general stream open in each session whose server offers one.
    pub(super) async fn listen(self: Arc<Self>) {
        let mut reopened = self.reopened.subscribe();
        loop {
            let listening = async {
                self.has_general.send_replace(true);
                self.listen_in_session().await;
                self.has_general.send_replace(false);
                std::future::pending().await
            };
            tokio::select! {
                () = listening => {}
                _ = reopened.changed() => {}
            }
        }
    }

    async fn listen_in_session(&self) {
        /// A stream that has lasted this long was sound, though it may have been silent.
        const STEADY: Duration = Duration::from_secs(5);
        const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
        let mut cursor = Cursor::default();
        loop {
            let began = Instant::now();
            cursor.fruitless += 1;
            let pause = match self.get(&mut cursor).await {
                Ok(mut reply) if reply.status.is_success() && is_event_stream(&reply.headers) => {
                    if let Err(error) = self.relay(&mut reply, None, &mut cursor).await
                        && is_unreadable(&error)
                    {
                        return self
                            .inbox
                            .tell(&format_args!("stopped listening to {}: {error:#}", self.pool.remote));
                    }
                    if began.elapsed() > STEADY {
                        cursor.fruitless = 0;
                    }
                    if cursor.retry.is_some() { cursor.pause().max(SHORTEST_PAUSE) } else { cursor.backoff() }
                }
                Ok(reply) if !reply.is_temporary_refusal() => return,
                _ => cursor.backoff(),
            };
            tracing::debug!("the GET stream of {} is opened again in {pause:?}", self.pool.remote);
            // A call that waits for its answer on this stream cuts the backoff short, but not the usual pause.
            let shortest = pause.min(cursor.pause());
            tokio::time::sleep(shortest).await;
            _ = tokio::time::timeout(pause - shortest, self.needs_general.notified()).await;
        }
    }
}
