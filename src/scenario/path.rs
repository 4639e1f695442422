//! Paths into an answer: a whole JSONPath, or a short one that starts at what the answer says.

use anyhow::{Context, anyhow};
use mcpreel_cassettes::{
    Frame, Selector,
    json::{self, Json},
    text::excerpt,
};
use mcpreel_inspect::drift::complaint;
use regex::Regex;
use serde_json::{Map, Value};

use super::variables::Variables;

/// Makes a live value fit to be shown. An excerpt of a secret could no longer be recognised.
pub(super) type Hide<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

pub(super) fn nothing_at(path: &str, answer: &Frame, hide: Hide) -> String {
    format!("there is nothing at {path} in {}", complaint(&Frame::new(hide(&answer.body()))))
}

/// The first text of a tool's result, a resource and a prompt.
const TEXTS: [&str; 3] = [
    "$.result.content[?@.type=='text'].text",
    "$.result.contents[*].text",
    "$.result.messages[*].content.text",
];

pub(super) struct Path {
    pub(super) source: String,
    form: Form,
}

enum Form {
    Whole(Selector),
    Text,
    /// Rooted at the first text, or else at the structured content, the result or the error.
    Short(Selector),
}

impl Path {
    pub(super) fn new(template: &str, variables: &Variables) -> anyhow::Result<Self> {
        Self::parse(variables.fill_text(template)?)
    }

    fn parse(source: String) -> anyhow::Result<Self> {
        let form = match source.as_str() {
            "text" => Form::Text,
            whole if whole.starts_with('$') => Form::Whole(whole.parse()?),
            short => {
                let is_key =
                    !short.is_empty() && short.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
                let whole = match short.starts_with('[') {
                    _ if is_key => format!("$['{short}']"),
                    true => format!("${short}"),
                    false => format!("$.{short}"),
                };
                Form::Short(Selector::with_any_root(&whole).map_err(|_| {
                    anyhow!("`{short}` is not a path; write one like state, items[0].id or $.result.isError")
                })?)
            }
        };
        Ok(Self { source, form })
    }

    /// The JSON that the path selects. That is a list if there are several values, or `[*]` asks for one.
    pub(super) fn find(&self, answer: &Frame) -> Option<Vec<u8>> {
        let message = answer.json()?;
        let text = || {
            TEXTS.iter().find_map(|path| path.parse::<Selector>().ok()?.values(message).into_iter().next())
        };
        let mut values = match &self.form {
            Form::Whole(selector) => selector.values(message),
            Form::Text => return text().or_else(|| Some(answer.error()?.get("message")?.bytes().to_vec())),
            Form::Short(selector) => {
                let (text, result) = (text(), answer.result());
                let text = text.as_deref().and_then(Json::parse);
                let roots =
                    [text, result.and_then(|result| result.get("structuredContent")), result, answer.error()];
                let mut found = roots.into_iter().flatten().map(|root| selector.values(root));
                found.find(|values| !values.is_empty()).unwrap_or_default()
            }
        };
        let list = self.source.split_once("[*]").map(|(list, _)| list);
        if let Some(list) = list.filter(|list| values.is_empty() && !list.is_empty()) {
            // A misspelt path must not pass for an empty list.
            let found = Self::parse(list.to_owned()).ok()?.find(answer)?;
            Json::parse(&found).filter(|list| list.items().next().is_none())?;
        }
        match values.len() > 1 || list.is_some() {
            true => Some(json::array(values)),
            false => values.pop(),
        }
    }
}

/// A named value to take from an answer: all that a path selects, or the part that a pattern finds there.
pub(super) struct Pick {
    pub(super) name: String,
    pub(super) path: String,
    pattern: Option<Regex>,
}

impl Pick {
    pub(super) fn new(name: &str, written: &Value, known: &Variables) -> anyhow::Result<Self> {
        let (path, pattern) = match (written, written.as_object().map(Map::len), &written["matches"]) {
            (Value::String(path), ..) => (Some(path.as_str()), None),
            (_, Some(2), Value::String(pattern)) => (written["from"].as_str(), Some(pattern.parse()?)),
            _ => (None, None),
        };
        let path =
            path.with_context(|| format!("`{name}` takes a path, or {{from: PATH, matches: PATTERN}}"))?;
        Path::new(path, known)?;
        Ok(Self { name: name.to_owned(), path: path.to_owned(), pattern })
    }

    /// The JSON of the value. Of a pattern, the first group counts if it has one.
    pub(super) fn take(&self, answer: &Frame, variables: &Variables, hide: Hide) -> anyhow::Result<Vec<u8>> {
        let path = Path::new(&self.path, variables)?;
        let found = path.find(answer).with_context(|| nothing_at(&path.source, answer, hide))?;
        let Some(pattern) = &self.pattern else { return Ok(found) };
        let text = Json::parse(&found).map(Json::plain_string).unwrap_or_default();
        let part = pattern.captures(&text).and_then(|groups| groups.get(1).or(groups.get(0)));
        part.map(|part| json::quote(part.as_str())).with_context(|| {
            let shown = excerpt(&String::from_utf8_lossy(&hide(&found)), 200);
            format!("{} is {shown}, which does not match {pattern}", path.source)
        })
    }
}
