//! A recorded session, with how its client introduced itself.

use std::collections::HashMap;

use mcpreel_cassettes::{Call, mcp};

use crate::drift::Cassette;

#[derive(Default)]
pub struct Session {
    pub is_stateless: bool,
    pub revision: Option<String>,
    pub capabilities: Option<String>,
    pub calls: Vec<Call>,
}

impl Session {
    pub(super) fn all_of(cassette: &Cassette) -> Vec<Self> {
        let (mut sessions, mut by_name) = (Vec::new(), HashMap::new());
        for call in cassette.client_entries() {
            let index = *by_name.entry(&call.session).or_insert(sessions.len());
            sessions.resize_with(by_name.len(), Self::default);
            sessions[index].add(&cassette.call(call));
        }
        sessions.retain(|session| !session.calls.is_empty());
        sessions
    }

    fn add(&mut self, call: &Call) {
        let request = &call.request;
        let introduction = match request.is_stateless() {
            true => request.meta(mcp::PROTOCOL_VERSION).zip(request.meta(mcp::CLIENT_CAPABILITIES)),
            false if request.method() == "initialize" => {
                request.param("protocolVersion").zip(request.param("capabilities"))
            }
            false => None,
        };
        if let Some((revision, capabilities)) = introduction {
            self.is_stateless = request.is_stateless();
            self.revision = revision.as_str().map(Into::into);
            self.capabilities = Some(capabilities.to_string());
        }
        if !mcp::is_housekeeping(&request.method()) {
            self.calls.push(call.clone());
        }
    }
}
