//! The call log as JSON, a call a line.

use mcpreel_cassettes::json::Json;
use serde_json::json;

use super::{Logged, escape_controls};

pub const OPENING: &str = "{\"version\":1,\"calls\":[";
pub const CLOSING: &str = "\n]}\n";

/// Without a newline.
pub fn line(call: &Logged) -> String {
    let mut head = json!({
        "time": call.time(),
        "server": call.row.session.server,
        "session": call.row.session.id,
        "line": call.row.place.line,
        "from": call.side.name(),
        "method": call.request.method(),
        "tool": call.request.tool(),
        "status": call.status().name(),
        "duration_ms": call.row.duration,
    });
    let header = &call.row.session.header;
    if let Some(caller) = &header.caller {
        (head["segment"], head["caller"]) = (call.row.place.segment.into(), json!(caller));
    } else if call.row.place.segment > 1 {
        head["segment"] = call.row.place.segment.into();
    }
    if let Some(test) = &header.test {
        head["test"] = test.as_str().into();
    }
    let head = head.to_string();
    // Payloads are copied, not parsed, so that every digit stays.
    let [arguments, response] =
        [call.arguments(), call.answer()].map(|json| json.unwrap_or(Json::NULL).to_standard());
    let line = format!("{},\"arguments\":{arguments},\"response\":{response}}}", &head[..head.len() - 1]);
    escape_controls(&line).into_owned()
}
