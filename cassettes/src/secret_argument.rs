//! The arguments that no longer count in replay, because they are stored as secrets.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Frame, Kind,
    json::{Json, Location, MAX_DEPTH, Step},
    placeholder::{self, Origin},
    text::{excerpt, shell_word},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SecretArgument {
    /// The method, and its tool or prompt.
    pub call: String,
    pub path: String,
    /// What `--keep` takes to store the value as it is.
    pub keep: String,
}

impl SecretArgument {
    pub fn may_be_in(stored: &[u8]) -> bool {
        placeholder::openings(stored).any(|(_, origin)| origin == Origin::Secret)
    }

    /// Those of a request as it is stored.
    pub fn all_in(request: &Frame) -> Vec<Self> {
        let mut found = Vec::new();
        if request.kind() == Kind::Request && request.method() != "initialize" {
            let call = request.short_title();
            let members = request.params().into_iter().flat_map(Json::members);
            for (key, value) in members.filter(|(key, _)| !key.is("_meta")) {
                collect(&call, value, Location::of(&["params", &key.plain_string()]), &mut found);
            }
        }
        found
    }
}

fn collect(call: &str, json: Json, at: Location, found: &mut Vec<SecretArgument>) {
    if !SecretArgument::may_be_in(json.bytes()) {
        return;
    }
    let text = json.plain();
    match Json::parse_embedded(&text).filter(|_| at.0.len() < MAX_DEPTH) {
        Some(container) => {
            for (step, _, child) in
                container.children().filter(|(step, ..)| !matches!(step, Step::Index(20..)))
            {
                collect(call, child, at.join(step), found);
            }
        }
        None => {
            found.extend(placeholder::all(&text).filter(|it| it.origin == Origin::Secret).map(|secret| {
                SecretArgument {
                    call: call.into(),
                    path: excerpt(&at.to_string(), 200),
                    keep: secret.source().into(),
                }
            }))
        }
    }
}

impl fmt::Display for SecretArgument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { call, path, keep } = self;
        write!(
            f,
            "{call}: {path} is stored as a secret, so in replay any value matches it; if it is no secret, record with --keep {}",
            shell_word(keep)
        )
    }
}
