//! The call log as one JSON document, a call a line.

use std::io::{self, Write};

use mcpreel_cassettes::json::Json;
use serde_json::json;

use super::{Logged, inert};

pub const OPENING: &str = "{\"version\":1,\"calls\":[";
pub const CLOSING: &str = "\n]}\n";

pub fn write(call: &Logged, is_first: bool, out: &mut dyn Write) -> io::Result<()> {
    let head = json!({
        "time": call.time(),
        "server": call.row.session.server,
        "session": call.row.session.id,
        "line": call.row.place.line,
        "from": call.side.name(),
        "method": call.request.method(),
        "tool": call.request.tool(),
        "status": call.status().name(),
        "duration_ms": call.row.duration,
    })
    .to_string();
    // Payloads are copied, not parsed, so that every digit stays.
    let [arguments, response] =
        [call.arguments(), call.answer()].map(|json| json.unwrap_or(Json::NULL).to_standard());
    let line = format!("{},\"arguments\":{arguments},\"response\":{response}}}", &head[..head.len() - 1]);
    write!(out, "{}\n{}", if is_first { "" } else { "," }, inert(&line))
}
