//! A stub as people write it, and its mistakes.

use std::num::NonZeroU64;

use mcpreel_cassettes::{Selector, SyntaxError, mcp};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::{Answer, Stub, template::Template};

/// A stub, or one answer of its `sequence`. Python and JavaScript spell `tool-error` in their own ways.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a stub, as in {tool: quota, json: {left: 0}}"
)]
pub struct WrittenStub {
    pub(super) server: Option<String>,
    pub(super) tool: Option<String>,
    pub(super) method: Option<String>,
    pub(super) arguments: Option<Map<String, Value>>,
    pub(super) when: Option<Selector>,
    pub(super) times: Option<NonZeroU64>,
    pub(super) unchecked: Option<bool>,
    text: Option<String>,
    #[serde(deserialize_with = "even_if_null")]
    json: Option<Value>,
    result: Option<Map<String, Value>>,
    error: Option<Value>,
    #[serde(alias = "tool_error", alias = "toolError")]
    tool_error: Option<String>,
    recorded: Option<Recorded>,
    sequence: Option<Vec<WrittenStub>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Recorded {
    Nearest,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Stub {
    /// `place` says where it was written, and must be no other stub's.
    pub fn new(written: WrittenStub, place: &str) -> Result<Self, SyntaxError> {
        let refuse = |why: String| SyntaxError(format!("{place}: {why}"));
        let subject = match (&written.tool, written.method.as_deref()) {
            (Some(tool), None | Some("tools/call")) => tool,
            (Some(_), Some(_)) => {
                return Err(refuse("give the stub a `tool` or a `method`, and not both".into()));
            }
            (None, Some(method)) if method.starts_with("notifications/") => {
                return Err(refuse("a notification has no answer, so it cannot have a stub".into()));
            }
            (None, method) => method.ok_or_else(|| refuse("give the stub a `tool` or a `method`".into()))?,
        };
        let is_call = written.tool.is_some() || subject == "tools/call";
        let answers = written.answers(is_call).map_err(refuse)?;
        let arguments =
            written.arguments.clone().map(|arguments| Value::Object(arguments).to_string().into());
        Ok(Self {
            name: format!("{subject} ({place})"),
            glob: WildMatch::new(subject),
            arguments,
            answers,
            written,
        })
    }
}

impl WrittenStub {
    /// With only the keys that were given.
    pub fn to_value(&self) -> Value {
        let mut keys =
            serde_json::to_value(self).ok().and_then(|it| it.as_object().cloned()).unwrap_or_default();
        keys.retain(|key, value| !value.is_null() || (key == "json" && self.json.is_some()));
        keys.extend(
            self.sequence.iter().map(|all| ("sequence".into(), all.iter().map(Self::to_value).collect())),
        );
        keys.into()
    }

    fn answers(&self, is_call: bool) -> Result<Vec<Answer>, String> {
        const ANSWERS: [&str; 7] = ["text", "json", "result", "error", "tool-error", "recorded", "sequence"];
        let keys_of = |written: &Self| {
            Vec::from_iter(written.to_value().as_object().into_iter().flat_map(Map::keys).cloned())
        };
        let given: Vec<_> = keys_of(self).into_iter().filter(|key| ANSWERS.contains(&&**key)).collect();
        match &given[..] {
            [] => return Err(format!("give the stub an answer: one of {}", ANSWERS.join(", "))),
            [one] if !is_call && ["text", "json", "tool-error"].contains(&&**one) => {
                return Err(format!(
                    "`{one}` is the answer of a tool; for another method, give the whole `result`"
                ));
            }
            [_] => {}
            several => {
                return Err(format!("the stub has {}; give one, or a `sequence`", several.join(" and ")));
            }
        }
        let Some(sequence) = &self.sequence else { return Ok(vec![self.answer()?]) };
        if sequence.is_empty() {
            return Err("the `sequence` is empty".into());
        }
        let mut answers = Vec::new();
        for step in sequence {
            if let Some(key) =
                keys_of(step).iter().find(|key| *key == "sequence" || !ANSWERS.contains(&&***key))
            {
                return Err(format!(
                    "an answer in a `sequence` cannot have `{key}`; that belongs to the stub"
                ));
            }
            answers.extend(step.answers(is_call)?);
        }
        Ok(answers)
    }

    fn answer(&self) -> Result<Answer, String> {
        Ok(match self {
            Self { text: Some(text), .. } => Answer::Text(Template::of_text(text)?),
            Self { json: Some(json), .. } => Answer::Json(Template::of_json(json)?),
            Self { result: Some(result), .. } => Answer::Result(Template::of_json(&result.clone().into())?),
            Self { error: Some(error), .. } => Answer::Error(Template::of_json(&whole_error(error)?)?),
            Self { tool_error: Some(text), .. } => Answer::ToolError(Template::of_text(text)?),
            _ => Answer::Nearest,
        })
    }
}

fn whole_error(written: &Value) -> Result<Value, String> {
    let mut error = json!({"code": mcp::INTERNAL_ERROR, "message": "Internal error"});
    let parts = match written {
        Value::Object(parts) => parts.clone(),
        Value::Number(_) => Map::from_iter([("code".into(), written.clone())]),
        _ => Map::from_iter([("message".into(), written.clone())]),
    };
    for (key, value) in parts {
        if !matches!((&*key, &value), ("message", Value::String(_)) | ("data", _))
            && !(key == "code" && value.is_i64())
        {
            return Err(
                "an `error` is a message, a code, or {code: -32602, message: TEXT, data: ANYTHING}".into()
            );
        }
        error[key] = value;
    }
    Ok(error)
}
