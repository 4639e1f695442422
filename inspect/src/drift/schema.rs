//! JSON Schemas, which never fetch anything.

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use mcpreel_cassettes::{
    json::{Location, Step},
    placeholder,
    text::{are_similar_names, excerpt},
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Schema(Validator);

impl TryFrom<Value> for Schema {
    type Error = String;

    fn try_from(schema: Value) -> Result<Self, String> {
        jsonschema::options().offline().build(&schema).map(Self).map_err(|error| {
            let (place, why) = (error.instance_path().as_str(), excerpt(&error.to_string(), 200));
            match error.kind() {
                ValidationErrorKind::Referencing(_) => {
                    format!("a reference does not lead into the schema itself, and nothing is fetched: {why}")
                }
                _ if place.is_empty() => format!("this is no valid JSON Schema: {why}"),
                _ => format!("this is no valid JSON Schema: at {}, {why}", excerpt(place, 200)),
            }
        })
    }
}

impl Schema {
    /// What is wrong with a value, each with its path below `root`.
    pub fn violations(&self, value: &Value, root: &str) -> Vec<(String, String)> {
        const MOST: usize = 1000;
        let (mut found, mut missing, mut extra) = (Vec::new(), Vec::new(), Vec::new());
        // Nobody knows what a placeholder stands for.
        let is_hidden = |error: &ValidationError| {
            error.instance().as_str().is_some_and(|text| placeholder::marks(text.as_bytes()).next().is_some())
        };
        for error in self.0.iter_errors(value).filter(|error| !is_hidden(error)).take(MOST) {
            let place = locate(value, error.instance_path().as_str());
            match error.kind() {
                ValidationErrorKind::Required { property: Value::String(name) } => {
                    missing.push((place, name.clone()))
                }
                ValidationErrorKind::AdditionalProperties { unexpected } => {
                    extra.extend(unexpected.iter().map(|name| (place.clone(), name.clone())));
                }
                _ => {
                    let shown = excerpt(&error.instance().to_string(), 60);
                    found.push((place, excerpt(&error.masked_with(shown).to_string(), 200)));
                }
            }
        }
        for (place, name) in missing {
            let renamed =
                extra.iter().position(|(other, new)| *other == place && are_similar_names(&name, new));
            let message = match renamed {
                Some(renamed) => {
                    format!("missing; it seems to be renamed to {}", excerpt(&extra.remove(renamed).1, 60))
                }
                None => "missing".into(),
            };
            found.push((place.join(Step::Key(name)), message));
        }
        found.extend(
            extra.into_iter().map(|(place, name)| (place.join(Step::Key(name)), "not expected".into())),
        );
        found.into_iter().map(|(place, message)| (place.below(root), message)).collect()
    }
}

/// Only the value shows whether a step of a JSON pointer is an index or a key.
fn locate(mut value: &Value, pointer: &str) -> Location {
    let steps = pointer.split('/').skip(1).map(|token| match token.parse::<usize>() {
        Ok(index) if value.is_array() => {
            value = &value[index];
            Step::Index(index)
        }
        _ => {
            let key = token.replace("~1", "/").replace("~0", "~");
            value = &value[&key];
            Step::Key(key)
        }
    });
    Location(steps.collect())
}
