//! JSON with `{{request:PATH}}` in its strings. A value goes in as data, so it cannot change the structure.

use mcpreel_cassettes::{
    Selector,
    json::{Json, quote},
    text::excerpt,
};
use serde_json::Value;

const OPENING: &str = "{{request:";

#[derive(Debug, Default)]
pub(crate) struct Template(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Fixed(Vec<u8>),
    /// A value of any type, in place of a whole string.
    Value(Selector),
    /// A value as a part of a string.
    Text(Selector),
    /// A string that holds JSON.
    Embedded(Template),
}

impl Template {
    pub(super) fn of_json(value: &Value) -> Result<Self, String> {
        let mut template = Self::default();
        template.push_value(value, false).map(|()| template)
    }

    /// It gives a JSON string.
    pub(super) fn of_text(text: &str) -> Result<Self, String> {
        let mut template = Self::default();
        template.push_text(text).map(|()| template)
    }

    fn push(&mut self, bytes: impl AsRef<[u8]>) {
        match self.0.last_mut() {
            Some(Piece::Fixed(fixed)) => fixed.extend(bytes.as_ref()),
            _ => self.0.push(Piece::Fixed(bytes.as_ref().to_vec())),
        }
    }

    fn push_value(&mut self, value: &Value, stays_text: bool) -> Result<(), String> {
        match value {
            Value::String(text) => match split(text)? {
                Some(("", path, "")) if !stays_text => self.0.push(Piece::Value(path)),
                _ => self.push_text(text)?,
            },
            Value::Array(items) => {
                self.push("[");
                for (index, item) in items.iter().enumerate() {
                    self.push(if index > 0 { "," } else { "" });
                    self.push_value(item, false)?;
                }
                self.push("]");
            }
            Value::Object(members) => {
                // MCP demands a string for the text of a block, and for the message of an error.
                let is_text = |key: &str| match key {
                    "text" => value["type"] == "text" || members.contains_key("uri"),
                    _ => key == "message" && value["code"].is_i64(),
                };
                self.push("{");
                for (index, (key, member)) in members.iter().enumerate() {
                    self.push(if index > 0 { "," } else { "" });
                    self.push_text(key)?;
                    self.push(":");
                    self.push_value(member, is_text(key))?;
                }
                self.push("}");
            }
            scalar => self.push(scalar.to_string()),
        }
        Ok(())
    }

    fn push_text(&mut self, mut text: &str) -> Result<(), String> {
        if let Some(embedded) = Json::parse_embedded(text.as_bytes()).filter(|_| text.contains(OPENING)) {
            self.0.push(Piece::Embedded(Self::of_json(&embedded.to_value())?));
            return Ok(());
        }
        self.push("\"");
        while let Some((before, path, after)) = split(text)? {
            self.push(escaped(before));
            self.0.push(Piece::Text(path));
            text = after;
        }
        self.push(escaped(text));
        self.push("\"");
        Ok(())
    }

    /// `value_at` gives the JSON at a path. Fails with the path at which there is none.
    pub(super) fn fill(&self, value_at: &dyn Fn(&Selector) -> Option<Vec<u8>>) -> Result<Vec<u8>, &Selector> {
        let mut filled = Vec::new();
        for piece in &self.0 {
            match piece {
                Piece::Fixed(bytes) => filled.extend(bytes),
                Piece::Value(path) => filled.extend(value_at(path).ok_or(path)?),
                Piece::Text(path) => {
                    let value = value_at(path).ok_or(path)?;
                    filled.extend(escaped(Json::parse(&value).ok_or(path)?.plain()));
                }
                Piece::Embedded(inner) => filled.extend(quote(inner.fill(value_at)?)),
            }
        }
        Ok(filled)
    }
}

/// The first path in a text, with what comes before and after it.
fn split(text: &str) -> Result<Option<(&str, Selector, &str)>, String> {
    if text.contains("{{ request:") {
        return Err(format!("write `{OPENING}PATH}}}}` with no space after the braces"));
    }
    let Some((before, rest)) = text.split_once(OPENING) else { return Ok(None) };
    let unclosed = || format!("`{OPENING}{}` lacks its closing `}}}}`", excerpt(rest, 40));
    let (path, after) = rest.split_once("}}").ok_or_else(unclosed)?;
    Ok(Some((before, path.trim().parse::<Selector>().map_err(|why| why.0)?, after)))
}

/// A text as it stands between the quotes of a JSON string.
fn escaped(text: impl AsRef<[u8]>) -> Vec<u8> {
    let quoted = quote(text);
    quoted[1..quoted.len() - 1].to_vec()
}
