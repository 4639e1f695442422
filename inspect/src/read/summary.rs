//! A row as the viewer's page wants it.

use mcpreel_cassettes::{Event, Frame, Kind, Side, text::printable};
use serde::Serialize;

use super::{Content, Pattern, Row, gist};

/// One line of the list.
#[derive(Serialize)]
pub struct Summary {
    number: usize,
    source: usize,
    segment: u64,
    line: usize,
    /// Which message of a batch.
    item: usize,
    /// The segment and the line of the response.
    answered: Option<(u64, usize)>,
    /// Its title, and all that is known of it.
    caller: Option<(String, String)>,
    test: Option<String>,
    server: String,
    session: String,
    /// Milliseconds since 1970.
    at: f64,
    dated: bool,
    kind: &'static str,
    from: Option<&'static str>,
    method: Option<String>,
    target: Option<String>,
    gist: String,
    answer: Option<String>,
    status: Option<&'static str>,
    took: Option<f64>,
    faulted: bool,
}

/// All that a row says. Messages stay text, so that the page loses no digit of a number.
#[derive(Serialize)]
pub struct Detail {
    first: String,
    response: Option<String>,
}

impl Summary {
    pub fn new(number: usize, row: &Row, content: &Content) -> Self {
        let (kind, message, gist) = match content {
            Content::Call { side, request, .. } => ("call", Some((side, request)), gist::of(request)),
            Content::Other(Event::Message(side, message)) => {
                let kind = if message.kind() == Kind::Notification { "notification" } else { "stray" };
                (kind, Some((side, message)), gist::of(message))
            }
            Content::Other(Event::Start(header)) => ("start", None, gist::of_header(header)),
            Content::Other(Event::Stderr(text)) => ("stderr", None, gist::of_text(text.as_bytes())),
            Content::Other(Event::Fault(note)) => ("fault", None, gist::of_fault(note)),
            Content::Other(Event::End(end)) => {
                (if end.is_clean() { "end" } else { "crash" }, None, gist::of_end(end))
            }
        };
        let (from, message) = message.unzip();
        let short = |text: &str| gist::of_text(text.as_bytes());
        Self {
            number,
            source: row.session.source,
            segment: row.place.segment,
            line: row.place.line,
            item: row.place.item,
            answered: row.response.as_ref().map(|place| (place.segment, place.line)),
            caller: row.session.header.caller.as_ref().map(|it| (short(&it.title()), short(&it.to_string()))),
            test: row.session.header.test.as_ref().map(|test| printable(test).into()),
            server: printable(&row.session.server).into(),
            session: printable(&row.session.id).into(),
            at: row.session.micros(row.ms) as f64 / 1000.0,
            dated: row.session.header.started.is_some(),
            kind,
            from: from.copied().map(Side::name),
            method: message.map(|it| if kind == "stray" { gist::title(it) } else { short(&it.method()) }),
            target: message.and_then(Frame::target).map(|target| short(&target)),
            gist,
            answer: content.response().map(gist::of),
            status: row.is_call.then(|| row.status.map_or("waiting", |status| status.name())),
            took: row.duration,
            faulted: row.faulted,
        }
    }
}

impl Detail {
    pub fn new(content: &Content) -> Self {
        let text = |message: &Frame| String::from_utf8_lossy(&message.body()).into_owned();
        let first = match content {
            Content::Call { request: message, .. } | Content::Other(Event::Message(_, message)) => {
                Ok(text(message))
            }
            Content::Other(Event::Stderr(text)) => Ok(text.clone()),
            Content::Other(Event::Start(header)) => serde_json::to_string(header),
            Content::Other(Event::Fault(note)) => serde_json::to_string(note),
            Content::Other(Event::End(end)) => serde_json::to_string(end),
        };
        Self { first: first.unwrap_or_default(), response: content.response().map(text) }
    }

    pub fn mentions(&self, pattern: &Pattern) -> bool {
        [Some(&self.first), self.response.as_ref()]
            .into_iter()
            .flatten()
            .any(|text| pattern.is_in(text.as_bytes()))
    }
}

impl Content {
    fn response(&self) -> Option<&Frame> {
        if let Self::Call { response, .. } = self { response.as_ref() } else { None }
    }
}
