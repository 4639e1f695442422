//! Empties a session's queues into its outlets.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use futures_util::FutureExt;
use mcpreel_replay::Delivery;
use tokio::task::JoinHandle;

use super::{Session, Stop, Work};
use crate::{lock, outlet::blocking};

impl Session {
    /// Under `--sync`, waits until all that this session has stored is on the disk. False if it cannot be.
    pub(crate) async fn sync(&self) -> bool {
        let Some(cassette) = self.pipeline.backend.cassette().filter(|it| it.wants_sync()) else {
            return true;
        };
        let (cassette, stored) = (cassette.clone(), lock(&self.inner).stages.stored);
        if self.synced.load(Relaxed) < stored {
            let synced = blocking(move || anyhow::Ok(cassette.sync()?)).await;
            if let Err(error) = synced.unwrap_or_else(|error| Err(error.into())) {
                self.fail_to_store(&error);
                return false;
            }
            self.synced.fetch_max(stored, Relaxed);
        }
        true
    }

    pub(super) async fn write_out(&self, work: Work) {
        // Only what this step made: waiting for the other direction's outlet could deadlock.
        if work.client {
            self.write_to_client().await;
        }
        if work.server {
            self.write_to_server().await;
        }
    }

    /// Writes out at once what can be, and leaves the rest to a task.
    pub(super) fn write_out_or_spawn(self: &Arc<Self>, work: Work) -> Option<JoinHandle<()>> {
        if !work.client && !work.server {
            return None;
        }
        let session = self.clone();
        let mut writing = Box::pin(async move { session.write_out(work).await });
        match (&mut writing).now_or_never() {
            Some(()) => None,
            None => Some(tokio::spawn(writing)),
        }
    }

    async fn write_to_client(&self) {
        let mut outlet = self.client.lock().await;
        while let Some(delivery) = self.next_for_client() {
            let exit = if let Delivery::Exit(end) = &delivery { Some(end.clone()) } else { None };
            let Some(open) = &mut *outlet else { continue };
            if !self.sync().await {
                return;
            }
            let sent = open.send(delivery).await;
            if let Some(stop) = exit.map(Stop::Exit).or(sent.err().map(|_| Stop::ClientLeft)) {
                *outlet = None;
                self.stop(stop);
            }
        }
    }

    fn next_for_client(&self) -> Option<Delivery> {
        lock(&self.inner).stages.to_client.pop_front()
    }

    pub(super) async fn write_to_server(&self) {
        let mut outlet = self.server.lock().await;
        loop {
            let frame = {
                let mut inner = lock(&self.inner);
                *outlet = inner.new_server.take().or(outlet.take());
                let frame = if inner.has_server { inner.stages.to_server.pop_front() } else { None };
                if frame.is_none() && inner.has_server && inner.client_has_ended && !inner.stages.is_holding()
                {
                    *outlet = None;
                }
                frame
            };
            let Some(frame) = frame else { return };
            if !self.sync().await {
                return;
            }
            // A server that no longer reads is about to end the session in its own way.
            if let Some(open) = &mut *outlet
                && open.send(frame).await.is_err()
            {
                *outlet = None;
            }
        }
    }
}
