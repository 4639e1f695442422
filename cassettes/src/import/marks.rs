//! Turns the marks that other tools leave in place of secrets into placeholders, which match any value.

use std::{collections::BTreeSet, path::Path};

use super::Message;
use crate::{
    Error, Event, Reader, Redaction,
    json::{self, Json},
    redact::is_secret_name,
    text::excerpt,
};

/// A mark of either mcp-cassette. Those that end in a hash of the value are worth losing in any case.
const MARK: &str = r"\[REDACTED:[\w.:-]+\]|<[A-Z][A-Z0-9_]*>_[0-9a-f]{12}";

pub(super) fn adopt(messages: &mut [Message], redaction: &mut Redaction) {
    if redaction.off {
        return;
    }
    redaction.redact.push(MARK.parse().expect("the pattern is valid"));
    for Message { frame, .. } in messages {
        let is_tool_list = frame.result().is_some_and(|result| result.get("tools").is_some());
        let mend = |json| json::rewrite(json, &mut |key, value| mend_bare_mark(key?, value, is_tool_list));
        if let Some(mended) = frame.json().and_then(mend) {
            *frame = frame.with_bytes(mended);
        }
    }
}

/// One tool writes `REDACTED` under any key with a secret's name, whatever stood there.
fn mend_bare_mark(key: Json, value: Json, is_tool_list: bool) -> Option<Vec<u8>> {
    let key = key.as_str().filter(|_| value.is("REDACTED"))?;
    match &*key {
        "progressToken" | "name" | "title" | "description" | "default" | "const" | "text" => None,
        // Clients refuse a request for sampling without a number there.
        "maxTokens" => Some("4096".into()),
        // It was a parameter's schema, and clients refuse a string there.
        _ if is_tool_list => Some("{}".into()),
        // Two secrets must not become one variable.
        _ => Some(json::quote(format!("[REDACTED:{}]", key.replace(|c: char| !c.is_alphanumeric(), "_")))),
    }
}

/// The other tools take any key with such a word in it for a secret's, as `total_tokens`.
fn is_mistaken_for_secret(key: &str) -> bool {
    ["token", "secret", "password", "auth"].iter().any(|word| key.to_lowercase().contains(word))
        && !is_secret_name(key)
}

/// A warning for each key that is no secret's, and whose value the other tool has lost all the same.
pub(super) fn lost_values(cassette: &Path) -> Result<Vec<String>, Error> {
    let (mut keys, mut warnings) = (BTreeSet::new(), Vec::new());
    for line in Reader::open(cassette)? {
        let line = line?;
        let Event::Message(_, frame) = &line.event else { continue };
        json::rewrite(frame.json().unwrap_or(Json::NULL), &mut |key, value| {
            let is_mark =
                |text: &str| ["{{issued:pattern", "{{secret:pattern"].iter().any(|it| text.starts_with(it));
            let key = key?.as_str().filter(|key| is_mistaken_for_secret(key))?;
            if is_mark(&value.as_str()?) && keys.insert(key.to_string()) {
                warnings.push(format!(
                    "the other tool hid the value of `{}`, which is no secret; put it back on line {} of the cassette",
                    excerpt(&key, 40),
                    line.number
                ));
            }
            None
        });
    }
    Ok(warnings)
}
