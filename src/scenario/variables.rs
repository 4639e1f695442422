//! `$name` for a whole value, `${name}` inside text, and `${env:NAME}`.

use std::{collections::BTreeMap, mem::discriminant};

use anyhow::{Context, bail, ensure};
use mcpreel_cassettes::Var;
use serde_json::Value;

#[derive(Clone, Default)]
pub(super) struct Variables(pub(super) BTreeMap<String, Value>);

/// What variables may still add to a text or a value. Those that name others can multiply without end.
pub(super) struct Allowance(usize);

impl Default for Allowance {
    fn default() -> Self {
        Self(64 << 20)
    }
}

impl Allowance {
    fn spend(&mut self, value: &Value) -> anyhow::Result<()> {
        let own = size_of::<Value>() + value.as_str().map_or(0, str::len);
        let keys: usize = value.as_object().into_iter().flatten().map(|(key, _)| key.len()).sum();
        ensure!(own + keys <= self.0, "the variables come to over 64 MiB; check those that repeat others");
        self.0 -= own + keys;
        let members = value.as_object().into_iter().flat_map(|members| members.values());
        members.chain(value.as_array().into_iter().flatten()).try_for_each(|child| self.spend(child))
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A string as it is, and anything else as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Whether a scenario's text has `$name` or `${name}`.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let is_whole = |after: &str| !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let text = text.replace("$$", "");
    text.contains(&format!("${{{name}}}")) || text.split(&format!("${name}")).skip(1).any(is_whole)
}

/// The value of a `--var`, with the type of the default that it overrides.
pub(super) fn typed(Var { name, value }: &Var, default: &Value) -> anyhow::Result<Value> {
    let kind = match default {
        Value::Null | Value::String(_) => return Ok(value.as_str().into()),
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::Array(_) => "a list in JSON",
        Value::Object(_) => "an object in JSON",
    };
    let parsed = serde_json::from_str::<Value>(value).ok();
    parsed
        .filter(|parsed| discriminant(parsed) == discriminant(default))
        .with_context(|| format!("--var {name} must be {kind}, as its default is"))
}

impl Variables {
    fn get(&self, name: &str, allowance: &mut Allowance) -> anyhow::Result<Value> {
        if let Some(name) = name.strip_prefix("env:") {
            return Ok(std::env::var(name)
                .ok()
                .with_context(|| format!("{name} is not set in the environment"))?
                .into());
        }
        let value = self.0.get(name).with_context(|| {
            let known: Vec<_> = self.0.keys().map(String::as_str).collect();
            format!(
                "there is no variable `{name}` here, only {}; write $$ for a dollar sign",
                known.join(", ")
            )
        })?;
        allowance.spend(value)?;
        Ok(value.clone())
    }

    /// A string that is one variable and nothing else becomes that value, of whatever type.
    pub(super) fn fill(&self, template: &Value) -> anyhow::Result<Value> {
        self.fill_within(template, &mut Allowance::default())
    }

    pub(super) fn fill_within(&self, template: &Value, allowance: &mut Allowance) -> anyhow::Result<Value> {
        Ok(match template {
            Value::String(text) => match text
                .strip_prefix('$')
                .map(|rest| rest.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(rest))
            {
                Some(name) if is_name(name) => self.get(name, allowance)?,
                Some(rest) if rest.strip_prefix('$').is_some_and(is_name) => rest.into(),
                _ => self.fill_text_within(text, allowance)?.into(),
            },
            Value::Array(items) => {
                items.iter().map(|item| self.fill_within(item, allowance)).collect::<anyhow::Result<_>>()?
            }
            Value::Object(members) => {
                let filled =
                    members.iter().map(|(key, value)| Ok((key.clone(), self.fill_within(value, allowance)?)));
                filled.collect::<anyhow::Result<_>>()?
            }
            other => other.clone(),
        })
    }

    pub(super) fn fill_text(&self, text: &str) -> anyhow::Result<String> {
        self.fill_text_within(text, &mut Allowance::default())
    }

    fn fill_text_within(&self, mut rest: &str, allowance: &mut Allowance) -> anyhow::Result<String> {
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            filled += before;
            if before.ends_with('$') {
                filled.push('{');
                rest = after;
                continue;
            }
            let Some((name, after)) = after.split_once('}') else { bail!("`${{` lacks its `}}`") };
            filled += &plain(&self.get(name, allowance)?);
            rest = after;
        }
        Ok(filled + rest)
    }
}
