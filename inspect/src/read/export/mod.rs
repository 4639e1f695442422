//! Calls in the formats of other programs.

pub mod csv;
pub mod json;
pub mod otlp;

use std::borrow::Cow;

use mcpreel_cassettes::{
    Frame, Side,
    json::Json,
    text::{escaped, is_control_or_bidi},
};

use super::{Content, Entry, Row, Status, What};

/// One call of the log.
pub struct Logged {
    row: Row,
    side: Side,
    request: Frame,
    response: Option<Frame>,
}

impl Logged {
    /// `None` for a row that is no call.
    pub fn new(row: Row, content: Content) -> Option<Self> {
        let Content::Call { side, request, response } = content else { return None };
        Some(Self { row, side, request, response })
    }

    /// `None` for an entry that is no outcome of a shipping merge.
    pub fn completed(Entry { session, place, ms, what }: Entry) -> Option<Self> {
        let What::Outcome(call, status, response) = what else { return None };
        let row = Row {
            session,
            place: call.place.clone(),
            ms: call.ms,
            is_call: true,
            status: Some(status),
            duration: response.as_ref().map(|_| call.until(ms)),
            faulted: false,
            response: response.as_ref().map(|_| place),
        };
        Some(Self { row, side: call.side, request: call.request.clone()?, response })
    }

    fn time(&self) -> Option<String> {
        self.row.session.time(self.row.ms).map(|time| format!("{time:.6}"))
    }

    fn status(&self) -> Status {
        self.row.status.unwrap_or(Status::Unanswered)
    }

    /// The arguments of a tool, and the params of any other method.
    fn arguments(&self) -> Option<Json<'_>> {
        if self.request.method() == "tools/call" {
            self.request.param("arguments")
        } else {
            self.request.params()
        }
    }

    /// The error or the result.
    fn answer(&self) -> Option<Json<'_>> {
        self.response.as_ref().and_then(|response| response.error().or(response.result()))
    }
}

/// The same JSON, with the control characters that JSON allows in a string spelt as escapes.
fn escape_controls(json: &str) -> Cow<'_, str> {
    let is_raw = |c: char| c > ' ' && is_control_or_bidi(c);
    if !json.contains(is_raw) {
        return Cow::Borrowed(json);
    }
    json.chars().map(|c| if is_raw(c) { escaped(c) } else { c.into() }).collect()
}
