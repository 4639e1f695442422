//! Turns the marks that other tools leave in place of secrets into placeholders, which match any value.

use super::Message;
use crate::{
    Redaction,
    json::{self, Json},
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
        // It was a parameter's schema, and clients refuse a string there.
        _ if is_tool_list => Some("{}".into()),
        // Two secrets must not become one variable.
        _ => Some(json::quote(format!("[REDACTED:{}]", key.replace(|c: char| !c.is_alphanumeric(), "_")))),
    }
}
