//! A first contract, which the recording that it comes from fulfils.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use mcpreel_cassettes::{Call, Frame, Selector, json::Json};
use serde_json::{Map, Value, json};

use super::{
    contract::{calls_of, json_text, percentile, startup, times_called},
    schemas::final_result,
};
use crate::drift::{Period, Recording, catalog::Catalog};

pub fn draft(recording: &Recording, error_when: &[Selector]) -> String {
    let mut contract = Map::new();
    let all: Vec<_> = recording.real_calls().collect();
    // Another machine is slower, so the budgets are generous.
    let budget = |time: Period, least| {
        format!("{}s", (time.0 * 5).max(Duration::from_secs(least)).as_secs_f64().ceil())
    };
    contract.extend(startup(recording).map(|(time, _)| ("startup".into(), budget(time, 5).into())));
    contract.extend(percentile(&all, 95).map(|time| ("p95".into(), budget(time, 1).into())));

    let catalog = Catalog::of(recording, Frame::clone);
    let listed = catalog.tools().into_iter().flat_map(|listing| listing.items.keys());
    let succeeded = all.iter().filter(|call| final_result(call, error_when).is_some());
    let names: BTreeSet<_> =
        listed.cloned().chain(succeeded.filter_map(|call| Some(call.request.tool()?.into_owned()))).collect();
    let tools = names.into_iter().map(|name| {
        let tool = tool(&calls_of(&name, &all), error_when);
        (name, tool)
    });
    if !catalog.tools().is_some_and(|listing| listing.is_whole) {
        contract.insert("other-tools".into(), true.into());
    }
    contract.insert("tools".into(), tools.collect());
    let mut yaml = "# Drafted by `mcpreel check --init`. Keep what your code relies on.\n".to_owned();
    write_map(&mut yaml, &contract, 0);
    yaml
}

fn tool(calls: &[&Call], error_when: &[Selector]) -> Value {
    if calls.is_empty() {
        return Value::Null;
    }
    let is_polled = calls.iter().map(|call| call.request.key()).collect::<HashSet<_>>().len() < calls.len();
    let mut tool = json!({"calls": if is_polled { json!({"min": 1}) } else { times_called(calls).into() }});
    let results: Vec<_> = calls.iter().filter_map(|call| final_result(call, error_when)).collect();
    let structured =
        results.iter().map(|result| result.get("structuredContent").map(Json::to_value)).collect();
    let texts = results.iter().map(|result| json_text(*result).1).collect();
    for (key, samples) in [("structured", structured), ("text", texts)] {
        let samples: Option<Vec<Value>> = samples;
        if let Some(samples) = samples.filter(|samples| !samples.iter().all(Value::is_string)) {
            tool[key] = infer(&samples.iter().collect::<Vec<_>>(), 0);
        }
    }
    tool
}

/// The closed schema that all the samples fit.
fn infer(samples: &[&Value], depth: usize) -> Value {
    const DEEPEST: usize = 12;
    let mut types: Vec<_> = samples.iter().map(|sample| type_of(sample)).collect();
    types.sort_by_key(|name| (*name == "null", *name));
    types.dedup();
    let mut schema = match types.as_slice() {
        // What was only ever null may be anything when it is set.
        [] | ["null"] => return json!({}),
        [only] => json!({"type": only}),
        several => json!({"type": several}),
    };
    let objects: Vec<_> = samples.iter().filter_map(|sample| sample.as_object()).collect();
    if !objects.is_empty() && depth < DEEPEST {
        let mut properties = Map::new();
        for key in objects.iter().flat_map(|object| object.keys()) {
            let values = || objects.iter().filter_map(|object| object.get(key)).collect::<Vec<_>>();
            properties.entry(key).or_insert_with(|| infer(&values(), depth + 1));
        }
        let required = properties.keys().filter(|key| objects.iter().all(|object| object.contains_key(*key)));
        schema["required"] = required.cloned().collect();
        schema["additionalProperties"] = false.into();
        schema["properties"] = properties.into();
    }
    let items: Vec<_> = samples.iter().filter_map(|sample| sample.as_array()).flatten().collect();
    if !items.is_empty() && depth < DEEPEST {
        schema["items"] = infer(&items, depth + 1);
    }
    schema
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn write_map(yaml: &mut String, map: &Map<String, Value>, depth: usize) {
    for (key, value) in map {
        *yaml += &format!("{}{}:", "  ".repeat(depth), word(key));
        match value {
            Value::Null => yaml.push('\n'),
            Value::Object(inner)
                if inner.len() > 1 || inner.values().any(|it| it.is_object() || it.is_null()) =>
            {
                yaml.push('\n');
                write_map(yaml, inner, depth + 1);
            }
            _ => *yaml += &format!(" {}\n", inline(value)),
        }
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => word(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| format!("{}: {}", word(key), inline(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// In quotes, unless YAML is sure to read it as this text.
fn word(text: &str) -> String {
    const KEYWORDS: [&str; 12] =
        ["null", "true", "false", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !KEYWORDS.contains(&&*text.to_lowercase());
    let is_seconds = text.strip_suffix('s').is_some_and(|number| number.parse::<u64>().is_ok());
    if is_name || is_seconds { text.to_owned() } else { Value::from(text).to_string() }
}
