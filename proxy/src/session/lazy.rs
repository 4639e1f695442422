//! Repeats the client's handshake to a live server that is started in the middle of a replayed session.

use mcpreel_cassettes::{Frame, Kind};

#[derive(Default)]
pub(super) struct LazyUpstream {
    /// The client's own opening, which the server must be given before anything else.
    initialize: Option<Frame>,
    initialized: Option<Frame>,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    #[default]
    Absent,
    /// What waits for the server's answer to `initialize`.
    Opening(Vec<Frame>),
    Open,
}

impl LazyUpstream {
    /// For a server that is there from the start, and sees the handshake itself.
    pub(super) fn open() -> Self {
        Self { phase: Phase::Open, ..Self::default() }
    }

    pub(super) fn remember(&mut self, message: &Frame) {
        // Their exchanges are long over by the time that they are sent again.
        let again = || {
            let mut frame = message.detached();
            frame.exchange = None;
            Some(frame)
        };
        match &*message.method() {
            "initialize" => self.initialize = again(),
            "notifications/initialized" => self.initialized = again(),
            _ => {}
        }
    }

    /// What to send now for a frame that the player has passed on.
    pub(super) fn handle_client(&mut self, frame: Frame) -> Option<Frame> {
        match &mut self.phase {
            Phase::Open => Some(frame),
            Phase::Opening(held) => {
                held.push(frame);
                None
            }
            Phase::Absent if frame.kind() != Kind::Request => None,
            Phase::Absent if self.initialize.is_none() => {
                self.phase = Phase::Open;
                Some(frame)
            }
            Phase::Absent => {
                self.phase = Phase::Opening(self.initialized.take().into_iter().chain([frame]).collect());
                self.initialize.clone()
            }
        }
    }

    /// For the server's answer to `initialize`, which the client must not get twice, what to send next.
    pub(super) fn handle_server(&mut self, frame: &Frame) -> Option<Vec<Frame>> {
        let Phase::Opening(held) = &mut self.phase else { return None };
        if !frame.answers(self.initialize.as_ref()?) {
            return None;
        }
        let held = std::mem::take(held);
        self.phase = Phase::Open;
        Some(held)
    }

    pub(super) fn is_holding(&self) -> bool {
        matches!(self.phase, Phase::Opening(_))
    }
}
