//! Counts, latencies and sizes, for each server and tool.

mod change;
mod table;
mod tally;
mod tokens;

pub use change::Comparison;
use serde::Serialize;
pub use tally::Tally;

#[derive(Serialize)]
pub struct Stats {
    servers: Vec<Account>,
}

/// One server's figures.
#[derive(Default, Serialize)]
struct Account {
    server: String,
    sessions: usize,
    /// The median time from a session's start to the server's first response.
    startup_ms: Option<f64>,
    listed_tools: usize,
    total: Figures,
    /// Tools by name, then other methods.
    rows: Vec<Row>,
    /// The busiest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    callers: Vec<Share>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tests: Vec<Share>,
}

/// The calls of one caller or one test.
#[derive(Serialize)]
struct Share {
    name: String,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Row {
    method: String,
    tool: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Clone, Default, Serialize)]
struct Figures {
    calls: i64,
    errors: i64,
    unanswered: i64,
    p50_ms: Option<f64>,
    p95_ms: Option<f64>,
    p99_ms: Option<f64>,
    max_ms: Option<f64>,
    request_bytes: i64,
    response_bytes: i64,
    estimated_result_tokens: i64,
    estimated_definition_tokens: i64,
}

impl Row {
    fn key(&self) -> (bool, &str, Option<&str>) {
        (self.tool.is_none(), &self.method, self.tool.as_deref())
    }
}
