//! A session's timers, and its end.

use std::{future::pending, sync::Arc, time::Duration};

use mcpreel_cassettes::{End, Event};
use mcpreel_replay::{Delivery, Lane};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Session, Stop, Work};
use crate::{back::Back, lock, platform::Signal};

/// As the SDKs do, a server gets this long to heed the end of its input before it is signalled.
const AFTER_EOF: Duration = Duration::from_secs(2);
/// Well inside the two seconds that a client waits between its own SIGTERM and SIGKILL.
const AFTER_SIGNAL: Duration = Duration::from_secs(1);
/// For the last output of a killed server to reach a client that may not be reading.
const AFTER_KILL: Duration = Duration::from_millis(250);
/// For a server that has closed its output to exit, before the client is disconnected.
const AFTER_STDOUT_CLOSED: Duration = Duration::from_millis(250);

impl Session {
    pub(super) fn start_server(self: &Arc<Self>) -> anyhow::Result<Option<Back>> {
        let Some(upstream) = self.pipeline.backend.upstream() else { return Ok(None) };
        // The server starts first, and so gets ready while the recorder does.
        let start_recording = || _ = self.simple_step(|stages, step| stages.start_recording(step));
        let (outlet, back) = upstream.start(self.clone(), start_recording)?;
        let mut inner = lock(&self.inner);
        (inner.has_server, inner.new_server) = (true, Some(outlet));
        Ok(Some(back))
    }

    pub(super) async fn supervise(self: Arc<Self>, mut back: Option<Back>, own_lane: Option<Lane>) {
        let mut end = self.serve(&mut back).await;
        if end.is_none()
            && let Some(running) = &mut back
        {
            end = Some(self.close_down(running).await);
        }
        let mut end = end.unwrap_or_default();
        let stop = lock(&self.inner).stop.clone();
        if let Some(Stop::Failed(error)) = &stop {
            end.error = Some(error.clone());
        }
        self.simple_step(|stages, step| {
            if let Some(lane) = &own_lane {
                step.ledger.forget(lane);
            }
            stages.record(Event::End(end.clone()), step);
        });
        self.sync().await;
        end.error = end.error.or(self.pipeline.state.failure.get().cloned());
        self.pipeline.note_end(&end);
        if let Ok(mut client) = self.client.try_lock()
            && let Some(mut outlet) = client.take()
            && (end.died || end.error.is_some())
        {
            _ = timeout(AFTER_KILL, outlet.send(Delivery::Exit(end.clone()))).await;
        }
        _ = self.end.set(if let Some(Stop::Exit(exit)) = stop { exit } else { end });
    }

    /// Runs until all is answered or the session is stopped. Returns the server's end if it has come.
    async fn serve(self: &Arc<Self>, back: &mut Option<Back>) -> Option<End> {
        let (mut end, mut hang_up) = (None, None);
        loop {
            let (deadline, is_done, needs_server, signals) = {
                let mut inner = lock(&self.inner);
                if inner.stop.is_some() {
                    return end;
                }
                if std::mem::take(&mut inner.server_is_silent) {
                    hang_up = Some(Instant::now() + AFTER_STDOUT_CLOSED);
                }
                let needs_server = back.is_none() && !inner.stages.to_server.is_empty();
                let is_over = end.is_some() || (back.is_none() && inner.client_has_ended && !needs_server);
                (
                    inner.stages.deadline(),
                    is_over && !inner.stages.is_busy(),
                    needs_server,
                    std::mem::take(&mut inner.signals),
                )
            };
            if let Some(back) = back {
                for signal in signals {
                    back.signal(signal);
                }
            }
            if needs_server {
                match self.start_server() {
                    Ok(started) => *back = started,
                    Err(error) => self.stop(Stop::Failed(format!("{error:#}"))),
                }
                self.write_out_or_spawn(Work { client: false, server: true });
                continue;
            }
            let running = if end.is_none() { back.as_mut() } else { None };
            tokio::select! {
                () = self.changed.notified() => {}
                // Whoever filled the queue is emptying it, and holds the outlet until that is done.
                _ = self.client.lock(), if is_done => match lock(&self.inner).stages.to_client.is_empty() {
                    true => return end,
                    false => self.changed.notify_one(),
                },
                () = when(deadline.map(|deadline| sleep(deadline.saturating_sub(self.pipeline.state.now())))) => {
                    self.write_out_or_spawn(self.step(|stages, step| stages.handle_time(step)));
                }
                () = when(hang_up.map(sleep_until)), if end.is_none() => {
                    hang_up = None;
                    self.write_out_or_spawn(self.simple_step(|stages, step| stages.deliver(Delivery::Disconnect { exchange: None }, step)));
                }
                own = when(running.map(Back::ended)) => {
                    // After the client's end, only a failure shows that the server did not simply finish.
                    let died = !lock(&self.inner).client_has_ended || own.exit.is_some_and(|code| code != 0) || own.signal.is_some();
                    end = Some(End { died: died && own.error.is_none(), ..own });
                }
            }
        }
    }

    /// Ends the server's input, then signals it, then kills it, as far as each is needed.
    async fn close_down(self: &Arc<Self>, back: &mut Back) -> End {
        let session = self.clone();
        tokio::spawn(async move { session.handle_client_end().await });
        let patience = Instant::now() + AFTER_EOF;
        let signal = loop {
            let stop = lock(&self.inner).stop.clone();
            match stop {
                Some(Stop::Signalled(signal)) => break signal,
                Some(Stop::Exit(_)) => break Signal::Kill,
                Some(Stop::Failed(_)) => break Signal::Terminate,
                _ => tokio::select! {
                    end = back.ended() => return end,
                    () = self.changed.notified() => {}
                    () = sleep_until(patience) => break Signal::Terminate,
                },
            }
        };
        for (signal, patience) in [(signal, AFTER_SIGNAL), (Signal::Kill, AFTER_KILL)] {
            back.signal(signal);
            if let Ok(end) = timeout(patience, back.ended()).await {
                return end;
            }
        }
        back.end_so_far()
    }
}

async fn when<T>(event: Option<impl Future<Output = T>>) -> T {
    match event {
        Some(event) => event.await,
        None => pending().await,
    }
}
