//! What one pass over a message finds: its kind, and where the parts lie that every stage asks for.

use std::ops::Range;

use crate::json::{
    Json,
    scan::{self, Grammar},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
    Batch,
    /// JSON, but not JSON-RPC.
    Stray,
    /// Not JSON.
    #[default]
    Junk,
}

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Whole,
    Id,
    Method,
    Params,
    Result,
    Error,
    // Within the params.
    Meta,
    Name,
    Task,
}

impl Part {
    #[inline]
    pub(crate) fn of_params(key: &[u8]) -> Option<Self> {
        match key {
            b"_meta" => Some(Self::Meta),
            b"name" => Some(Self::Name),
            b"task" => Some(Self::Task),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Envelope {
    pub(crate) kind: Kind,
    /// It holds `NaN` or `Infinity`, and so is no standard JSON.
    pub(crate) has_nan: bool,
    /// The start and end of each part; equal for one that is absent. Small, since frames move a lot.
    spans: [[u32; 2]; Part::Task as usize + 1],
}

impl Envelope {
    /// The envelope of the message that runs from `start` to the end of `bytes`.
    pub(crate) fn of(bytes: &[u8], start: usize) -> Self {
        for grammar in [Grammar::Standard, Grammar::WithNan] {
            let mut envelope = Self { has_nan: grammar == Grammar::WithNan, ..Self::default() };
            if envelope
                .scan(grammar, bytes, start)
                .is_ok_and(|end| scan::skip_space(bytes, end) == bytes.len())
            {
                return envelope;
            }
        }
        Self::default()
    }

    /// Scans the message at `start`, and returns where it ends.
    pub(crate) fn scan(&mut self, grammar: Grammar, bytes: &[u8], start: usize) -> scan::Scanned {
        // No limit lets a message come near this length.
        let bytes = &bytes[..bytes.len().min(u32::MAX as usize)];
        let end = match bytes.get(start) {
            Some(b'{') => scan::object(bytes, start, |key, at| {
                let part = match (&*Json(key).plain(), bytes.get(at)) {
                    (b"id", _) => Part::Id,
                    (b"method", Some(b'"')) => Part::Method,
                    (b"params", _) => return self.scan_params(grammar, bytes, at),
                    (b"result", _) => Part::Result,
                    (b"error", first) if first != Some(&b'n') => Part::Error,
                    _ => return scan::value_in(grammar, bytes, at),
                };
                let end = scan::value_in(grammar, bytes, at)?;
                self.set(part, at..end);
                Ok(end)
            }),
            _ => scan::value_in(grammar, bytes, start),
        }?;
        self.set(Part::Whole, start..end);
        self.kind = match bytes[start] {
            b'[' if bytes[scan::skip_space(bytes, start + 1)] == b'{' => Kind::Batch,
            _ if self.has(Part::Method) && !self.has(Part::Id) => Kind::Notification,
            // Some servers write every member, set or not, and the Python client accepts that.
            _ if bytes[self.span(Part::Id)] == *b"null"
                && bytes[self.span(Part::Method)].starts_with(b"\"notifications/") =>
            {
                self.set(Part::Id, 0..0);
                Kind::Notification
            }
            _ if self.has(Part::Method) => Kind::Request,
            _ if self.has(Part::Result) => Kind::Response,
            // A line of a log may have an `id` and an `error` too.
            _ if self.has(Part::Error)
                && (bytes[self.span(Part::Error)].starts_with(b"{")
                    || Json(&bytes[start..end]).get("jsonrpc").is_some()) =>
            {
                Kind::Response
            }
            _ => Kind::Stray,
        };
        Ok(end)
    }

    fn scan_params(&mut self, grammar: Grammar, bytes: &[u8], start: usize) -> scan::Scanned {
        // The message may have had other params before these.
        self.spans[Part::Meta as usize..].fill([0, 0]);
        let end = match bytes.get(start) {
            Some(b'{') => scan::object(bytes, start, |key, at| {
                let part = Part::of_params(&Json(key).plain()).filter(|&part| !self.has(part));
                let end = scan::value_in(grammar, bytes, at)?;
                if let Some(part) = part {
                    self.set(part, at..end);
                }
                Ok(end)
            }),
            _ => scan::value_in(grammar, bytes, start),
        }?;
        self.set(Part::Params, start..end);
        Ok(end)
    }

    fn set(&mut self, part: Part, span: Range<usize>) {
        self.spans[part as usize] = [span.start as u32, span.end as u32];
    }

    fn has(&self, part: Part) -> bool {
        !self.span(part).is_empty()
    }

    #[inline]
    pub(crate) fn span(&self, part: Part) -> Range<usize> {
        let [start, end] = self.spans[part as usize];
        start as usize..end as usize
    }

    /// The same parts, after the bytes around them have changed.
    pub(crate) fn moved(mut self, new_place: impl Fn(usize) -> usize) -> Self {
        for at in self.spans.as_flattened_mut() {
            *at = new_place(*at as usize) as u32;
        }
        self
    }
}
