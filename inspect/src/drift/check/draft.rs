//! A first contract, which the recording that it comes from fulfils.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use mcpreel_cassettes::{Frame, Period, Selector, json::Json};
use serde_json::{Map, Value, json};

use super::{
    calls::{calls_of, final_result, json_text, percentile, startup, times_called, tools_seen},
    yaml,
};
use crate::drift::{Cassette, Entry, catalog::Catalog};

pub fn draft(cassette: &Cassette, error_when: &[Selector]) -> String {
    let mut contract = Map::new();
    let all: Vec<_> = cassette.real_entries().collect();
    // Another machine is slower, so the budgets are generous.
    let budget = |time: Period, least| {
        format!("{}s", (time.0 * 5).max(Duration::from_secs(least)).as_secs_f64().ceil())
    };
    contract.extend(startup(cassette).map(|(time, _)| ("startup".into(), budget(time, 5).into())));
    contract.extend(percentile(&all, 95).map(|time| ("p95".into(), budget(time, 1).into())));

    let catalog = Catalog::of(cassette, Frame::clone);
    let tools = tools_seen(&catalog, cassette, error_when).into_iter().map(|name| {
        let tool = tool(cassette, &calls_of(&name, cassette), error_when);
        (name, tool)
    });
    if !catalog.has_all_tools() {
        contract.insert("other-tools".into(), true.into());
    }
    contract.insert("tools".into(), tools.collect());
    let mut text = "# Drafted by `mcpreel check --init`. Keep what your code relies on.\n".to_owned();
    yaml::write_map(&mut text, &contract, 0);
    text
}

fn tool(cassette: &Cassette, calls: &[&Entry], error_when: &[Selector]) -> Value {
    if calls.is_empty() {
        return Value::Null;
    }
    let is_polled =
        calls.iter().map(|call| cassette.request(call).key()).collect::<HashSet<_>>().len() < calls.len();
    let mut tool =
        json!({"calls": if is_polled { json!({"min": 1}) } else { times_called(cassette, calls).into() }});
    let responses: Vec<_> = calls.iter().map(|call| cassette.response(call)).collect();
    let results: Vec<_> = responses.iter().filter_map(|it| final_result(it, error_when)).collect();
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
        let (mut properties, mut values) = (Map::new(), HashMap::<_, Vec<_>>::new());
        for (key, value) in objects.iter().copied().flatten() {
            values.entry(key).or_default().push(value);
        }
        for key in objects.iter().flat_map(|object| object.keys()) {
            properties.entry(key).or_insert_with(|| infer(&values[key], depth + 1));
        }
        let required = properties.keys().filter(|key| values[key].len() == objects.len());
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
