//! All that differs between operating systems. Only Linux is tested.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{Signals, Tree};
pub(crate) use system::{adopt_orphans, allow_many_files, into_file, signal_of, take_stdio};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Hangup,
    Interrupt,
    Quit,
    Terminate,
    Kill,
    User1,
    User2,
}

impl Signal {
    /// Whether it asks a program to end.
    pub(crate) fn is_stop(self) -> bool {
        !matches!(self, Self::User1 | Self::User2)
    }
}

impl Signals {
    /// Waits for a signal that asks us to end.
    pub async fn stop(&mut self) -> Signal {
        loop {
            let signal = self.next().await;
            if signal.is_stop() {
                return signal;
            }
        }
    }
}
