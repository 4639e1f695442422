//! Answers that a test writes itself.

use mcpreel_replay::WrittenStub;
use serde_json::{Value, json};

/// Which requests get an [`Answer`] in place of a recording. It is checked against the cassette.
///
/// ```
/// use mcpreel::{Answer, Stub};
/// use serde_json::json;
///
/// let stub = Stub::tool("quota", Answer::json(json!({"left": 0}))).arguments(json!({"plan": "free"}));
/// ```
#[derive(Clone, Debug)]
#[must_use = "give it to a `Replay` or a `Server`"]
pub struct Stub(Value);

/// What a [`Stub`] answers with. In any string, `{{request:PATH}}` stands for that value of the request.
#[derive(Clone, Debug)]
pub struct Answer(Value);

impl Stub {
    /// For the calls of a tool. `*` and `?` are wildcards.
    pub fn tool(name: &str, answer: Answer) -> Self {
        Self(answer.0).with("tool", name)
    }

    /// For the requests with a method, such as `resources/read`.
    pub fn method(name: &str, answer: Answer) -> Self {
        Self(answer.0).with("method", name)
    }

    /// Only for calls that have at least these arguments.
    pub fn arguments(self, arguments: Value) -> Self {
        self.with("arguments", arguments)
    }

    /// Only for requests in which this JSONPath selects something.
    pub fn when(self, path: &str) -> Self {
        self.with("when", path)
    }

    /// Only for the first so many requests.
    pub fn times(self, count: u64) -> Self {
        self.with("times", count)
    }

    /// Does not check it against the cassette.
    pub fn unchecked(self) -> Self {
        self.with("unchecked", true)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0[key] = value.into();
        self
    }

    pub(super) fn written(self) -> anyhow::Result<WrittenStub> {
        Ok(serde_json::from_value(self.0)?)
    }
}

impl Answer {
    /// A tool's text.
    pub fn text(text: &str) -> Self {
        Self(json!({"text": text}))
    }

    /// A tool's JSON: as text, and as structured content if the tool has an output schema.
    pub fn json(json: Value) -> Self {
        Self(json!({"json": json}))
    }

    /// The whole result.
    pub fn result(result: Value) -> Self {
        Self(json!({"result": result}))
    }

    /// A JSON-RPC error.
    pub fn error(code: i64, message: &str) -> Self {
        Self(json!({"error": {"code": code, "message": message}}))
    }

    /// A tool's result with `isError`.
    pub fn tool_error(text: &str) -> Self {
        Self(json!({"tool-error": text}))
    }

    /// The recording whose arguments are most like the request's.
    pub fn nearest() -> Self {
        Self(json!({"recorded": "nearest"}))
    }

    /// These in turn. The last one repeats.
    pub fn sequence(answers: impl IntoIterator<Item = Self>) -> Self {
        Self(json!({"sequence": Value::from_iter(answers.into_iter().map(|answer| answer.0))}))
    }
}
