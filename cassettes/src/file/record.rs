//! Writes one session.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader},
    sync::Arc,
};

use super::{Appender, Error, format};
use crate::{
    Event, Redactor,
    json::{self, Json, Location, Step},
    text,
};

pub struct Recorder {
    appender: Arc<Appender>,
    redactor: Redactor,
    /// As a JSON string.
    session: Vec<u8>,
    line: Vec<u8>,
    written: usize,
    /// How many lines had been written when the newest secret was learnt.
    written_unaware: usize,
    /// In an audit file the end is followed by a closing seal, and so is any straggler after it.
    has_ended: bool,
}

impl Recorder {
    /// A recorder for a new session, whose first event must be [`Event::Start`].
    pub fn new(appender: Arc<Appender>, redactor: Redactor) -> Self {
        Self::for_session(&text::random_id::<5>(), appender, redactor)
    }

    /// A recorder that writes a known session again.
    pub fn for_session(session: &str, appender: Arc<Appender>, redactor: Redactor) -> Self {
        Self {
            appender,
            redactor,
            session: json::quote(session),
            line: Vec::new(),
            written: 0,
            written_unaware: 0,
            has_ended: false,
        }
    }

    /// Once this returns, the event survives the death of this process.
    pub fn write(&mut self, ms: f64, event: &Event) -> Result<(), Error> {
        let known = self.redactor.known();
        self.line.clear();
        format::encode(&self.session, ms, event, &mut self.redactor, &mut self.line);
        if self.redactor.known() > known {
            self.written_unaware = self.written;
        }
        self.written += 1;
        self.has_ended |= matches!(event, Event::End(_));
        self.appender.append(&self.session, &mut self.line, self.has_ended)
    }

    pub fn known_secrets(&self) -> usize {
        self.redactor.known()
    }

    /// A warning that names the lines written before a value in them proved to be a secret.
    pub fn late_secrets(&mut self) -> Option<String> {
        let path = self.appender.path();
        let file = (self.written_unaware > 0 && path.is_file()).then(|| File::open(path).ok())??;
        let mark = [b"\"session\":", &*self.session].concat();
        let is_ours =
            |line: &[u8]| memchr::memmem::find(&line[..line.len().min(mark.len() + 16)], &mark).is_some();
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok).zip(1usize..);
        let seal = [b"{", &*mark, b",\"seal\":"].concat();
        let ours =
            lines.filter(|(line, _)| is_ours(line) && !line.starts_with(&seal)).take(self.written_unaware);
        let leaks =
            ours.filter(|(line, _)| Json::parse(line).is_some_and(|line| self.redactor.finds_known(line)));
        let (mut numbers, mut places) = (Vec::new(), BTreeSet::new());
        for (line, number) in leaks {
            numbers.push(number.to_string());
            let message = Json::parse(&line).and_then(|line| line.get("client").or(line.get("server")));
            let place = message.filter(|json| json.is_object() && self.holds_secret(*json));
            // Outside a message no path reaches, but a pattern for the value does.
            places.insert(
                place.map_or("(VALUE)".into(), |json| self.locate(json, Location::default()).to_string()),
            );
        }
        let path = path.to_string_lossy();
        let remedy = if self.appender.is_audit() {
            "an audit file is never rewritten, so treat that secret as exposed".into()
        } else {
            let flags =
                places.iter().map(|place| format!(" --redact {}", text::shell_word(&text::printable(place))));
            format!(
                "remove it with `mcpreel tidy {}{}`",
                text::shell_word(&path),
                flags.take(8).collect::<String>()
            )
        };
        (!numbers.is_empty()).then(|| {
            format!(
                "{path}, line{} {}: a value there proved to be a secret only later; {remedy}",
                if numbers.len() == 1 { "" } else { "s" },
                numbers.join(", "),
            )
        })
    }

    fn holds_secret(&self, json: Json) -> bool {
        Json::parse(&[b"{\"\":", json.bytes(), b"}"].concat())
            .is_some_and(|line| self.redactor.finds_known(line))
    }

    /// The first value within `json`, which is `at`, that holds a secret.
    fn locate(&self, json: Json, at: Location) -> Location {
        let text = json.text();
        let json = text.as_deref().and_then(Json::parse_embedded).unwrap_or(json);
        let members =
            json.members().map(|(key, value)| (Step::Key(key.as_str().unwrap_or_default().into()), value));
        let children =
            members.chain(json.items().enumerate().map(|(index, item)| (Step::Index(index), item)));
        match children.filter(|_| at.0.len() < json::MAX_DEPTH).find(|(_, child)| self.holds_secret(*child)) {
            Some((step, child)) => self.locate(child, at.join(step)),
            None => at,
        }
    }
}
