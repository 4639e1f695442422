//! The call log as CSV, after RFC 4180.

use std::io::{self, Write};

use mcpreel_cassettes::text::printable;

use super::{Logged, inert};

pub const HEADER: &str =
    "time,server,session,line,from,method,tool,status,duration_ms,arguments,response\r\n";

pub fn write(call: &Logged, out: &mut dyn Write) -> io::Result<()> {
    let name = |name: &str| cell(&printable(name));
    let [arguments, response] =
        [call.arguments(), call.answer()].map(|json| json.map(|json| cell(&inert(&json.to_string()))));
    let cells = [
        call.time(),
        Some(name(&call.row.session.server)),
        Some(name(&call.row.session.id)),
        Some(call.row.place.line.to_string()),
        Some(call.side.name().into()),
        Some(name(&call.request.method())),
        call.request.tool().map(|tool| name(&tool)),
        Some(call.status().name().into()),
        call.row.duration.map(|ms| ms.to_string()),
        arguments,
        response,
    ];
    write!(out, "{}\r\n", cells.map(Option::unwrap_or_default).join(","))
}

/// Quotes text, and puts an apostrophe before what a spreadsheet would run as a formula.
fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
