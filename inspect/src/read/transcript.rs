//! Entries as lines for a terminal, in the order in which they happened.

use std::{
    io::{self, Write},
    sync::Arc,
};

use mcpreel_cassettes::{
    Frame, Side,
    text::{excerpt, printable},
};

use super::{Call, Entry, Session, What, gist, units};

#[derive(Default)]
pub struct Transcript {
    /// Whole messages, in place of their gists.
    full: bool,
    /// The session and the request of the line before.
    session: Option<Arc<Session>>,
    request: Option<Arc<Call>>,
    date: Option<String>,
}

impl Transcript {
    pub fn new(full: bool) -> Self {
        Self { full, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.session.is_none()
    }

    pub fn write(&mut self, entry: &Entry, out: &mut impl Write) -> io::Result<()> {
        let session = &entry.session;
        let before = self.request.take();
        let (label, title, body) = match &entry.what {
            What::Start { continues } => (
                "·".into(),
                if *continues { "continues" } else { "start" }.into(),
                gist::of_header(&session.header),
            ),
            What::Request(call, request) => {
                self.request = Some(call.clone());
                (label(call, call.side), call.title.clone(), self.body(request))
            }
            What::Outcome(call, status, response) => {
                let mut title = status.name().to_owned();
                if response.is_some() {
                    title += &format!(" in {}", units::duration(call.until(entry.ms)));
                }
                // Where other lines came between, an answer names its call again.
                if !before.is_some_and(|before| Arc::ptr_eq(&before, call)) {
                    title += &format!(" ({})", call.title);
                }
                let body = response.as_ref().map(|response| self.body(response));
                (label(call, call.side.other()), title, body.unwrap_or_default())
            }
            What::Message(side, message) => (arrow(*side).into(), gist::title(message), self.body(message)),
            What::Stderr(text) if self.full => ("!".into(), "stderr".into(), printable(text).into_owned()),
            What::Stderr(text) => ("!".into(), "stderr".into(), gist::of_text(text.as_bytes())),
            What::Fault(note) => ("!".into(), "fault".into(), gist::of_fault(note)),
            What::End(end) => ("·".into(), "end".into(), gist::of_end(end)),
        };
        self.line(session, entry.ms, &[&label, &title, &body], out)
    }

    fn body(&self, message: &Frame) -> String {
        if self.full {
            printable(&String::from_utf8_lossy(&message.body())).into_owned()
        } else {
            gist::of(message)
        }
    }

    fn line(
        &mut self,
        session: &Arc<Session>,
        ms: f64,
        [label, title, body]: &[&str; 3],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let time = session.time(ms).map(|time| format!("{time:.3}"));
        let (date, clock) =
            time.as_deref().and_then(|time| time.trim_end_matches('Z').split_once('T')).unzip();
        let before = self.session.replace(session.clone());
        if !before.as_ref().is_some_and(|before| Arc::ptr_eq(before, session)) || self.date.as_deref() != date
        {
            self.date = date.map(Into::into);
            let gap = if before.is_some() { "\n" } else { "" };
            let name =
                if session.id.is_empty() { String::new() } else { format!(", session {}", session.id) };
            let caller = session.header.caller.as_ref().map(|caller| format!(", by {caller}"));
            let test = session.header.test.as_ref().map(|test| format!(", test {test}"));
            let name = name + &caller.unwrap_or_default() + &test.unwrap_or_default();
            let date = date.map(|date| format!(", {date} UTC")).unwrap_or_default();
            writeln!(out, "{gap}{}{}{date}", printable(&session.server), printable(&name))?;
        }
        let clock = clock.map_or_else(|| format!("+{:.3}s", ms / 1000.0), str::to_owned);
        let gap = if body.is_empty() { "" } else { "  " };
        writeln!(out, "  {clock} {label} {title}{gap}{body}")
    }
}

fn label(call: &Call, sender: Side) -> String {
    format!("{} #{}", arrow(sender), excerpt(&call.id, 40))
}

fn arrow(sender: Side) -> &'static str {
    match sender {
        Side::Client => "→",
        Side::Server => "←",
    }
}
