//! The server's other tools, whose answers need not be quick.

use serde_json::{Value, json};

use crate::payload::scramble;

/// Looks like a key that a machine made, and differs for each `n`.
pub(crate) fn secret(n: usize) -> String {
    format!("Zq{:016x}Vk{:016X}", scramble(n), scramble(n + (1 << 40)))
}

pub(crate) fn uuid(n: usize) -> String {
    format!("{:08x}-0000-4000-8000-{n:012x}", scramble(n) as u32)
}

pub(crate) fn listing() -> Value {
    let others = (1..=6).map(|n| format!("report_{n}"));
    let names =
        ["fill", "echo", "status", "login", "issue", "rows"].map(String::from).into_iter().chain(others);
    let tool = |name: String| {
        let argument = json!({"type": "integer", "description": "Which record it is about, counted from 0."});
        json!({"name": name, "description": "Looks a record up, and says what it holds. ".repeat(6),
               "inputSchema": {"type": "object", "properties": {"n": argument, "filter": {"type": "object"}}},
               "annotations": {"readOnlyHint": name == "status"}})
    };
    json!({"tools": names.map(tool).collect::<Value>()})
}

/// The result of a call. A tool that is not named here says its arguments back.
pub(crate) fn result(tool: &str, arguments: &Value) -> Value {
    let n = arguments["n"].as_u64().unwrap_or(0) as usize;
    let text = match tool {
        "login" => "welcome".to_owned(),
        "issue" => json!({"access_token": secret(n)}).to_string(),
        "rows" => {
            let row = |n| json!({"id": n, "email": format!("customer{n}@example.com"), "city": "Lisbon"});
            json!({"rows": (0..n).map(row).collect::<Value>()}).to_string()
        }
        _ => arguments.to_string(),
    };
    json!({"content": [{"type": "text", "text": text}]})
}
