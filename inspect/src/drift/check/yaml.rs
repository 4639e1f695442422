//! Writes YAML for a person to edit: short values on one line, and quotes only where they are needed.

use serde_json::{Map, Value};

pub(super) fn write_map(yaml: &mut String, map: &Map<String, Value>, depth: usize) {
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
