//! Starts the test command, and waits for it.

use std::{
    fmt,
    io::{self, IsTerminal},
    process::Command,
    time::Duration,
};

use anyhow::Context;
use mcpreel_proxy::platform::{Signal, Signals, Tree};
use tokio::sync::SetOnce;

use crate::platform;

/// A signal has ended the command before its work was done.
#[derive(Debug)]
pub struct Interrupted(pub Signal);

impl Interrupted {
    /// As a shell would give it.
    pub fn status(&self) -> u8 {
        match self.0 {
            Signal::Hangup => 129,
            Signal::Interrupt => 130,
            Signal::Quit => 131,
            _ => 143,
        }
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// How the tests ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    Interrupted(Signal),
    TimedOut,
}

impl Ending {
    /// As a shell, or `timeout`, would give it.
    pub fn status(self) -> u8 {
        match self {
            Self::Exited(status) => status,
            Self::Interrupted(signal) => Interrupted(signal).status(),
            Self::TimedOut => 124,
        }
    }
}

/// The tests share our terminal and process group, so that a debugger works in them.
pub async fn in_foreground(command: Command, signals: &mut Signals) -> anyhow::Result<Ending> {
    let failure = cannot_start(&command);
    let mut tests = tokio::process::Command::from(command).kill_on_drop(true).spawn().context(failure)?;
    let has_terminal = io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    let mut interruption = None;
    loop {
        let signal = tokio::select! {
            // Ctrl-C may end the tests before we have heard of it.
            biased;
            signal = signals.stop() => signal,
            status = tests.wait() => return Ok(interruption.unwrap_or(Ending::Exited(platform::exit_code(status?)))),
        };
        // A terminal has sent these to the tests already, and another would cut their teardown short.
        let is_sent = has_terminal && matches!(signal, Signal::Interrupt | Signal::Quit);
        match (interruption.replace(Ending::Interrupted(signal)), tests.id()) {
            (Some(_), _) => _ = tests.start_kill(),
            (None, Some(id)) if !is_sent => platform::ask_to_stop(id, signal),
            _ => {}
        }
    }
}

/// The tests get a group of their own, and nothing of it is left afterwards.
pub async fn in_background(
    command: Command,
    timeout: Duration,
    interruption: &SetOnce<Signal>,
) -> anyhow::Result<Ending> {
    const TO_SAY_WHERE: Duration = Duration::from_secs(2);
    let failure = cannot_start(&command);
    let mut tests = Tree::spawn(command.into()).context(failure)?;
    let ending = tokio::select! {
        status = tests.wait() => Ending::Exited(platform::exit_code(status?)),
        () = tokio::time::sleep(timeout) => Ending::TimedOut,
        signal = interruption.wait() => Ending::Interrupted(*signal),
    };
    if !matches!(ending, Ending::Exited(_)) {
        // On this signal most test runners print where they were.
        tests.signal(Signal::Interrupt);
        if tokio::time::timeout(TO_SAY_WHERE, tests.wait()).await.is_err() {
            tests.signal(Signal::Kill);
            tests.wait().await?;
        }
    }
    tests.clear().await;
    Ok(ending)
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start `{}`", command.get_program().display())
}
