//! Which entries a person asked for.

use jiff::Timestamp;
use mcpreel_cassettes::Frame;

use super::{Entry, Pattern, Session, Status, What};

/// An entry must match one value of each list that is not empty.
#[derive(Clone, Default)]
pub struct Filter {
    pub tools: Vec<String>,
    pub methods: Vec<String>,
    pub sessions: Vec<String>,
    pub callers: Vec<String>,
    /// Parts of the names of tests.
    pub tests: Vec<String>,
    pub texts: Vec<Pattern>,
    pub only_errors: bool,
    /// A call's time is that of its request.
    pub since: Option<Timestamp>,
    /// The first moment that is left out.
    pub until: Option<Timestamp>,
}

impl Filter {
    /// Whether no filter is set, apart from `only_errors`.
    pub fn is_empty(&self) -> bool {
        [&self.tools, &self.methods, &self.sessions, &self.callers, &self.tests]
            .iter()
            .all(|list| list.is_empty())
            && self.texts.is_empty()
            && self.since.or(self.until).is_none()
    }

    /// Whether a call can be judged only by its outcome, so that its request must be kept until then.
    pub(super) fn needs_outcomes(&self) -> bool {
        self.only_errors || !self.texts.is_empty()
    }

    /// What is to be shown of an entry. If calls are judged by their outcomes, a request comes with its outcome.
    pub fn apply(&self, entry: Entry) -> impl Iterator<Item = Entry> + use<> {
        if !self.admits(&entry) {
            return None.into_iter().chain(None);
        }
        let request = match &entry.what {
            What::Outcome(call, ..) if self.needs_outcomes() => call.request.clone().map(|request| Entry {
                session: entry.session.clone(),
                place: call.place.clone(),
                ms: call.ms,
                what: What::Request(call.clone(), request),
            }),
            _ => None,
        };
        request.into_iter().chain(Some(entry))
    }

    fn admits(&self, entry: &Entry) -> bool {
        self.admits_session(&entry.session)
            && self.admits_time(entry)
            && self.admits_name(entry)
            && self.admits_content(entry)
    }

    fn admits_session(&self, session: &Session) -> bool {
        let header = &session.header;
        any(&self.sessions, |wanted| **wanted == *session.id || wanted.parse() == Ok(session.number))
            && any(&self.callers, |wanted| header.caller.as_ref().is_some_and(|caller| caller.is(wanted)))
            && any(&self.tests, |wanted| header.test.as_ref().is_some_and(|test| test.contains(wanted)))
    }

    fn admits_time(&self, entry: &Entry) -> bool {
        let time =
            || entry.session.time(if let What::Outcome(call, ..) = &entry.what { call.ms } else { entry.ms });
        self.since.is_none_or(|since| time().is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time().is_some_and(|time| time < until))
    }

    fn admits_name(&self, entry: &Entry) -> bool {
        let allows =
            |wanted: &[String], value: Option<&str>| any(wanted, |wanted| Some(wanted.as_str()) == value);
        let names = |method, tool| allows(&self.methods, method) && allows(&self.tools, tool);
        match &entry.what {
            What::Request(call, _) | What::Outcome(call, ..) => {
                names(Some(&call.method), call.tool.as_deref())
            }
            What::Message(_, message) => names(Some(&message.method()), None),
            What::Fault(note) => match note.call.split_once(' ') {
                Some((method, target)) => names(Some(method), (method == "tools/call").then_some(target)),
                None => names(Some(&note.call), None),
            },
            What::Start { .. } | What::Stderr(_) | What::End(_) => names(None, None),
        }
    }

    fn admits_content(&self, entry: &Entry) -> bool {
        let has = |text: &[u8]| any(&self.texts, |pattern| pattern.is_in(text));
        let is_in = |message: &Frame| has(message.bytes());
        match &entry.what {
            _ if !self.needs_outcomes() => true,
            What::Outcome(call, status, response) => {
                (!self.only_errors || matches!(status, Status::Error | Status::Unanswered))
                    && call.request.iter().chain(response).any(is_in)
            }
            _ if self.only_errors => false,
            What::Message(_, message) => is_in(message),
            What::Stderr(text) => has(text.as_bytes()),
            What::Fault(note) => has(note.spec.as_bytes()),
            What::Request(..) | What::Start { .. } | What::End(_) => false,
        }
    }
}

/// True also of an empty list.
fn any<T>(wanted: &[T], holds: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(holds)
}
