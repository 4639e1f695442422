//! The requests that have been neither answered nor cancelled.

use std::collections::HashSet;

use mcpreel_cassettes::{Frame, Id, Kind};

#[derive(Default)]
pub(crate) struct Owed(HashSet<Id>);

impl Owed {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn handle_client(&mut self, frame: &Frame) {
        for message in frame.messages() {
            if let Some(id) = message.cancels() {
                self.0.remove(&id.into());
            } else if message.kind() == Kind::Request && !message.is_listening() {
                self.0.extend(message.id().map(Id::from));
            }
        }
    }

    fn of(frame: &Frame) -> Self {
        let mut own = Self::default();
        own.handle_client(frame);
        own
    }

    /// Whether a frame has requests, and each has been answered or cancelled.
    pub(super) fn has_settled(&self, frame: &Frame) -> bool {
        let own = Self::of(frame).0;
        !own.is_empty() && own.is_disjoint(&self.0)
    }

    pub(crate) fn forget(&mut self, frame: &Frame) {
        for id in Self::of(frame).0 {
            self.0.remove(&id);
        }
    }

    /// Whether a response is for one of them.
    pub(crate) fn awaits(&self, response: &Frame) -> bool {
        response.id().into_iter().flat_map(Id::meant_by).any(|id| self.0.contains(&id))
    }

    pub(crate) fn handle_server(&mut self, frame: &Frame) {
        for response in frame.messages().filter(|message| message.kind() == Kind::Response) {
            if let Some(id) = response.id().into_iter().flat_map(Id::meant_by).find(|id| self.0.contains(id))
            {
                self.0.remove(&id);
            }
        }
    }
}
