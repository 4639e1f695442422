//! What a test learns of a replay.

use std::fmt;

use mcpreel_cassettes::{json::Json, text::count};
use serde_json::Value;

/// How a replay went. `Display` gives the failures, or else the number of calls.
#[derive(Clone, Debug)]
#[must_use = "a miss fails the test only if the verdict is checked"]
#[non_exhaustive]
pub struct Verdict {
    /// What the clients asked, in order, without handshakes and pings.
    pub calls: Vec<Call>,
    /// Why the replay fails, a paragraph for each reason. That of a miss shows the difference.
    pub failures: Vec<String>,
    /// Everything, as `mcpreel replay --report` writes it.
    pub report: Value,
}

/// A request that a client made.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// Such as `tools/call`.
    pub method: String,
    /// The tool's name, if it called one.
    pub tool: Option<String>,
    /// With secrets hidden, and without `_meta`.
    pub params: Value,
    /// When it came, in milliseconds since the Unix epoch.
    pub time_ms: f64,
    /// The name of the stub that it met, such as `quota (stub 1)`.
    pub stub: Option<String>,
}

impl Verdict {
    pub(super) fn new(verdict: anyhow::Result<mcpreel_replay::Verdict>, troubles: Vec<String>) -> Self {
        let verdict = match verdict {
            Ok(verdict) => verdict,
            Err(error) => {
                return Self { calls: Vec::new(), failures: vec![format!("{error:#}")], report: Value::Null };
            }
        };
        // A peer's JSON may be more than a `Value` can hold, and this conversion never fails.
        let value = |json: &str| Json::parse(json.as_bytes()).map_or(Value::Null, Json::to_value);
        let calls = verdict.calls.iter().map(|call| Call {
            method: call.method.clone(),
            tool: call.tool.clone(),
            params: value(call.params.get()),
            time_ms: call.time_ms,
            stub: call.stub.clone(),
        });
        Self {
            calls: calls.collect(),
            failures: verdict.explanations().chain(troubles).collect(),
            report: value(&serde_json::to_string(&verdict).unwrap_or_default()),
        }
    }

    /// Whether there are no [`failures`](Self::failures).
    pub fn is_ok(&self) -> bool {
        self.failures.is_empty()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.is_ok() {
            true => write!(f, "replayed {}", count(self.calls.len(), "call")),
            false => f.write_str(&self.failures.join("\n")),
        }
    }
}
