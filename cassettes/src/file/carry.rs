//! What a session repeats in a new segment, so that the segment can be read alone.

use std::sync::Arc;

use crate::{Event, Frame, Kind, Pending, Side, audit::Composer, format::line::push_field};

/// All that it holds has been redacted.
#[derive(Default)]
pub(super) struct Carry {
    header: Vec<u8>,
    handshake: Vec<Vec<u8>>,
    /// The segment that has the session's latest line.
    segment: Option<u64>,
    /// The requests of the client and of the server that wait for a response.
    waiting: [Pending<Asked>; 2],
}

struct Asked {
    segment: u64,
    /// A batch's requests share theirs.
    line: Arc<[u8]>,
    is_opening: bool,
}

impl Carry {
    /// Adds the line for `event`, after whatever it needs that is only in an earlier segment.
    pub(super) fn compose(&mut self, composer: &mut Composer, new: NewLine) {
        let NewLine { session, ms, event, line, is_last } = new;
        let segment = composer.segment;
        let mut repeat = |line: &[u8], fields: &[(&str, &str)]| {
            let mut copy = line.strip_suffix(b"}").unwrap_or(line).to_vec();
            for (name, value) in fields {
                push_field(&mut copy, name.as_bytes(), value.as_bytes());
            }
            copy.push(b'}');
            composer.line(session, &copy, false);
        };
        if self.segment.replace(segment).is_some_and(|last| last != segment) && !self.header.is_empty() {
            repeat(&self.header, &[("ms", &format!("{ms:.3}")), ("continues", "true")]);
            for line in &self.handshake {
                repeat(line, &[("handshake", "true")]);
            }
        }
        match event {
            Event::Start(_) => self.header = line.to_vec(),
            Event::Message(side, frame) => {
                for asked in self.take(*side, frame, line, segment) {
                    repeat(&asked.line, &[("asked_in", &asked.segment.to_string())]);
                }
            }
            _ => {}
        }
        composer.line(session, line, is_last);
    }

    /// Returns the lines of earlier segments that this one answers.
    fn take(&mut self, side: Side, frame: &Frame, line: &[u8], segment: u64) -> Vec<Asked> {
        let (mut shared, mut earlier) = (None::<Arc<[u8]>>, Vec::<Asked>::new());
        for message in frame.messages() {
            if message.kind() == Kind::Request {
                let line = shared.get_or_insert_with(|| line.into()).clone();
                let is_opening = matches!(&*message.method(), "initialize" | "server/discover");
                self.waiting[side as usize].open(&message, Asked { segment, line, is_opening });
            } else if message.kind() == Kind::Response
                && let Some(asked) = self.waiting[side.other() as usize].close(&message)
            {
                if asked.is_opening && message.result().is_some() {
                    self.handshake = vec![asked.line.to_vec(), line.to_vec()];
                }
                if asked.segment != segment && !earlier.iter().any(|it| Arc::ptr_eq(&it.line, &asked.line)) {
                    earlier.push(asked);
                }
            } else if let Some(id) = message.cancels() {
                // Most cancelled requests are never answered, and would be held for good.
                self.waiting[side as usize].close(&Frame::success(id, "{}"));
            } else if self.handshake.len() == 2 && message.method() == "notifications/initialized" {
                self.handshake.push(line.to_vec());
            }
        }
        earlier
    }
}

pub(super) struct NewLine<'a> {
    /// As a JSON string.
    pub(super) session: &'a [u8],
    pub(super) ms: f64,
    pub(super) event: &'a Event,
    pub(super) line: &'a [u8],
    pub(super) is_last: bool,
}
