//! What the ledger keeps of each request, for the verdict. `docs/report.md` describes each field.

use std::fmt;

use mcpreel_cassettes::{Frame, SecretArgument, json::Json, text};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Tape, Time};

/// A request that had no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    /// One word for programs; `docs/report.md` lists them.
    pub reason: String,
    /// The method, and its tool, prompt or resource.
    pub call: String,
    /// The line of the nearest recording.
    pub nearest_line: Option<u32>,
    pub differences: Vec<Difference>,
    /// `bind` or `ignore`, if that setting with the paths of the differences would mend it.
    #[serde(skip)]
    pub setting: Option<String>,
    /// The whole explanation, as the client and stderr got it.
    pub message: String,
}

/// The JSON text on each side; `None` where that side has nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub path: String,
    pub recorded: Option<String>,
    pub received: Option<String>,
}

/// A request that the client made, other than housekeeping.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// Milliseconds since the Unix epoch.
    pub time_ms: f64,
    pub method: String,
    pub tool: Option<String>,
    /// Redacted, and without `_meta`.
    pub params: Box<RawValue>,
    /// The line of the recorded request that it matched.
    pub line: Option<u32>,
    /// The name of the stub that it met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stub: Option<String>,
}

/// A recording that `recorded: nearest` played to another request than its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nearest {
    /// The method, and its tool, prompt or resource.
    pub call: String,
    pub line: u32,
    pub differences: Vec<Difference>,
}

/// A request that was answered in some notable way, or a recording that was not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub method: String,
    pub tool: Option<String>,
    /// The line of the recorded request, if there is one.
    pub line: Option<u32>,
    /// For an unused recording, all its lines: the request and what that caused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<u32>,
}

/// One time that a fault fired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fired {
    pub fault: String,
    pub time_ms: f64,
    /// `None` for a fault that kept the server from starting.
    pub method: Option<String>,
    pub tool: Option<String>,
}

pub(crate) fn milliseconds(time: Time) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Call {
    pub(crate) fn secret_arguments(&self) -> Vec<SecretArgument> {
        if !SecretArgument::may_be_in(self.params.get().as_bytes()) {
            return Vec::new();
        }
        let method = serde_json::Value::from(&*self.method);
        SecretArgument::all_in(&Frame::new(format!(
            r#"{{"id":0,"method":{method},"params":{}}}"#,
            self.params
        )))
    }

    pub(crate) fn new(request: &Frame, line: Option<u32>, now: Time) -> Self {
        let params =
            RawValue::from_string(request.params().unwrap_or(Json::NULL).to_standard()).unwrap_or_default();
        let (method, tool) = (request.method().into(), request.tool().map(Into::into));
        Self { time_ms: milliseconds(now), method, tool, params, line, stub: None }
    }
}

impl Note {
    pub(crate) fn of(tape: &Tape, index: u32) -> Self {
        let subject = tape.subject(index).clone();
        Self {
            method: subject.method,
            tool: subject.tool,
            line: Some(tape.get(index).request.line),
            lines: Vec::new(),
        }
    }

    pub(crate) fn unused(tape: &Tape, index: u32) -> Self {
        let recording = tape.get(index);
        let sources = [recording.request].into_iter().chain(recording.steps.iter().map(|step| step.source));
        Self { lines: sources.map(|source| source.line).collect(), ..Self::of(tape, index) }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", text::excerpt(&self.method, 80))?;
        self.tool.iter().try_for_each(|tool| write!(f, " {}", text::excerpt(tool, 80)))?;
        self.line.iter().try_for_each(|line| write!(f, " (line {line})"))
    }
}
