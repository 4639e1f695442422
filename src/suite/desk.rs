//! The run's side of the channel: gives each stand-in its order, and keeps track of those at work.

use std::{cell::RefCell, collections::BTreeSet, convert::Infallible, io, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::watch,
    time::timeout,
};

use super::channel::{self, Invocation, Order, Trouble};
use crate::platform::{Listener, Stream};

/// How long a stand-in has to end by itself once the tests have, and then to obey.
const PATIENCE: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

#[derive(Default)]
pub(super) struct Desk {
    at_work: watch::Sender<usize>,
    is_closing: watch::Sender<bool>,
    /// What went wrong in stand-ins. A set, since a wrapper may try many times.
    pub(super) troubles: RefCell<BTreeSet<String>>,
}

impl Desk {
    pub(super) async fn open(
        &self,
        mut listener: Listener,
        order: impl Fn(Invocation) -> Order,
    ) -> io::Result<Infallible> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                stream = listener.accept() => visits.push(self.attend(stream?, &order)),
                Some(()) = visits.next() => {}
            }
        }
    }

    /// Returns once every stand-in has ended, so that nothing more is written. [`Self::open`] must go on meanwhile.
    pub(super) async fn close(&self) {
        let mut at_work = self.at_work.subscribe();
        for patience in PATIENCE {
            if timeout(patience, at_work.wait_for(|count| *count == 0)).await.is_ok() {
                return;
            }
            self.is_closing.send_replace(true);
        }
        self.troubles.borrow_mut().insert("a session did not end when it was told to".into());
    }

    async fn attend(&self, stream: Stream, order: impl Fn(Invocation) -> Order) {
        self.at_work.send_modify(|count| *count += 1);
        // A stand-in that is killed at any point has left its part in the state and the cassette.
        _ = self.converse(stream, order).await;
        self.at_work.send_modify(|count| *count -= 1);
    }

    async fn converse(&self, stream: Stream, order: impl Fn(Invocation) -> Order) -> io::Result<()> {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut lines = BufReader::new(reader).lines();
        let order = order(serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?);
        if let Order::Refuse(why) = &order {
            self.troubles.borrow_mut().insert(why.clone());
        }
        writer.write_all(&channel::line(&order)?).await?;
        let mut is_closing = self.is_closing.subscribe();
        let dismiss = async {
            _ = is_closing.wait_for(|is_closing| *is_closing).await;
            _ = writer.write_all(b"\n").await;
            std::future::pending().await
        };
        let listen = async {
            while let Some(line) = lines.next_line().await? {
                self.troubles.borrow_mut().insert(serde_json::from_str::<Trouble>(&line)?.0);
            }
            Ok(())
        };
        tokio::select! {
            ended = listen => ended,
            never = dismiss => never,
        }
    }
}
