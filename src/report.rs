//! What every report says of a command that could not do its work. Without it, the report of an earlier run
//! would stay, and pass for this one's.

use std::path::Path;

use mcpreel_cassettes::{Redactor, Side};
use mcpreel_harness::Settings;
use serde_json::{Value, json};

use crate::output;

/// An error may quote a line of a file, and a report is passed around more than a terminal is.
pub(crate) fn reason(error: &anyhow::Error) -> String {
    Redactor::new(Settings::default().redaction()).string(Side::Client, &format!("{error:#}"))
}

pub(crate) fn failure(error: &anyhow::Error) -> Value {
    json!({"version": 1, "ok": false, "failures": [reason(error)]})
}

/// If this fails too, the first error is still the one to tell.
pub(crate) fn write_failure(path: Option<&Path>, error: &anyhow::Error) {
    if let Some(path) = path {
        _ = output::write_json(path, &failure(error));
    }
}
