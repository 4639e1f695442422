//! Which entries a person asked for.

use super::{Entry, What};

/// An entry must match one value of each list that is not empty.
#[derive(Clone, Default)]
pub struct Filter {
    pub tools: Vec<String>,
    pub methods: Vec<String>,
    pub sessions: Vec<String>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.methods.is_empty() && self.sessions.is_empty()
    }

    pub fn admits(&self, entry: &Entry) -> bool {
        let allows = |wanted: &[String], value: Option<&str>| {
            wanted.is_empty() || wanted.iter().any(|wanted| Some(wanted.as_str()) == value)
        };
        let names = |method, tool| allows(&self.methods, method) && allows(&self.tools, tool);
        let is_numbered = |wanted: &String| wanted.parse() == Ok(entry.session.number);
        (allows(&self.sessions, Some(&entry.session.id)) || self.sessions.iter().any(is_numbered))
            && match &entry.what {
                What::Request(call, _) | What::Outcome(call, ..) => {
                    names(Some(&call.method), call.tool.as_deref())
                }
                What::Message(_, message) => names(Some(&message.method()), None),
                What::Fault(note) => match note.call.split_once(' ') {
                    Some((method, target)) => names(Some(method), (method == "tools/call").then_some(target)),
                    None => names(Some(&note.call), None),
                },
                What::Start | What::Stderr(_) | What::End(_) => names(None, None),
            }
    }
}
