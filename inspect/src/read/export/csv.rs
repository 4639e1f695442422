//! The call log as CSV, after RFC 4180.

use mcpreel_cassettes::{Caller, text::printable};
use serde_json::json;

use super::{Logged, escape_controls};
use crate::read::Row;

/// Which columns follow those that every log has.
#[derive(Clone, Copy)]
pub struct Columns {
    of_trail: bool,
    test: bool,
}

impl Columns {
    pub const ALL: Self = Self { of_trail: true, test: true };

    /// Those that some row has a value for.
    pub fn of(rows: &[Row]) -> Self {
        Self {
            of_trail: rows.iter().any(|row| row.session.header.caller.is_some() || row.place.segment > 1),
            test: rows.iter().any(|row| row.session.header.test.is_some()),
        }
    }

    pub fn header(self) -> String {
        let (of_trail, test) = (
            if self.of_trail { ",segment,caller,address,labels" } else { "" },
            if self.test { ",test" } else { "" },
        );
        format!(
            "time,server,session,line,from,method,tool,status,duration_ms,arguments,response{of_trail}{test}\r\n"
        )
    }

    pub fn line(self, call: &Logged) -> String {
        let (name, header) = (|name: &str| cell(&printable(name)), &call.row.session.header);
        let [arguments, response] = [call.arguments(), call.answer()]
            .map(|json| json.map(|json| cell(&escape_controls(&json.to_string()))));
        let mut cells = vec![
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
        if self.of_trail {
            let caller = header.caller.as_ref();
            let labels = caller.map(|caller| &caller.labels).filter(|labels| !labels.is_empty());
            cells.extend([
                Some(call.row.place.segment.to_string()),
                caller.map(|caller| name(&caller.title())),
                caller.and_then(Caller::origin).map(|address| name(address)),
                labels.map(|labels| cell(&escape_controls(&json!(labels).to_string()))),
            ]);
        }
        if self.test {
            cells.push(header.test.as_deref().map(name));
        }
        cells.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(",") + "\r\n"
    }
}

/// Quotes text, and puts an apostrophe before what a spreadsheet would run as a formula.
fn cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
