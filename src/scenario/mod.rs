//! Our own client: scripted scenarios, and recorded requests sent again.

mod calling;
mod client;
mod expect;
mod file;
mod path;
mod place;
mod play;
mod report;
mod resend;
mod sources;
mod steps;
mod target;
mod variables;

use std::path::PathBuf;

pub(crate) use file::Scenario;
use mcpreel_harness::{Settings, run::Interrupted};
use mcpreel_proxy::{Upstream, platform::Signals};
pub(crate) use play::play;
pub(crate) use report::Status;
pub(crate) use resend::resend;
use tokio::task::LocalSet;

/// What the command line adds to a scenario.
pub(crate) struct Options {
    pub(crate) file: Settings,
    pub(crate) flags: Settings,
    /// Takes the place of the scenario's one server.
    pub(crate) server: Option<Upstream>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) cassettes: Option<PathBuf>,
    pub(crate) repeat: usize,
}

/// Runs `work` until it ends or a signal comes, and then waits until its clients' servers are gone.
async fn with_clients<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let (mut signals, clients) = (Signals::new()?, LocalSet::new());
    let outcome = tokio::select! {
        outcome = clients.run_until(work) => outcome,
        signal = signals.stop() => Err(Interrupted(signal).into()),
    };
    clients.await;
    outcome
}
