//! All that differs between operating systems. Only Linux is tested.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{Signals, Tree, adopt_orphans, allow_many_files, take_stdio};
pub(crate) use system::{into_file, signal_of, user};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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
    pub fn is_stop(self) -> bool {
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
