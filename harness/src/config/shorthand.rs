//! Keys that only one client has, turned into those that all have.

use serde_json::{Map, Value, json};

/// `target` is a whole command line, or a URL. One that cannot be split stays, and its entry is passed over.
pub(super) fn of_fast_agent(entry: &mut Map<String, Value>) {
    move_token_to_headers(entry, "access_token");
    let Some(target) = entry.get("target").and_then(Value::as_str) else { return };
    // On Windows a backslash belongs to a path, and escapes nothing.
    let target = if cfg!(windows) { target.replace('\\', r"\\") } else { target.to_owned() };
    let words = shlex::split(&target).unwrap_or_default();
    let spelt_out = match &words[..] {
        [url] if url.starts_with("http://") || url.starts_with("https://") => {
            vec![("url", endpoint(url).into())]
        }
        // A variable alone could be either.
        [variable] if variable.starts_with("${") && variable.ends_with('}') => return,
        [package, ..] if package.starts_with('@') => vec![("command", "npx".into()), ("args", json!(words))],
        [command, args @ ..] => vec![("command", json!(command)), ("args", json!(args))],
        [] => return,
    };
    entry.shift_remove("target");
    for (key, value) in spelt_out {
        entry.entry(key).or_insert(value);
    }
}

/// fast-agent adds `/mcp` to a target that names no endpoint.
fn endpoint(url: &str) -> String {
    let bare = url.trim_end_matches('/');
    let is_whole = url.contains('?') || bare.ends_with("/mcp") || bare.ends_with("/sse");
    if is_whole { url.to_owned() } else { format!("{bare}/mcp") }
}

pub(super) fn of_continue(entry: &mut Map<String, Value>) {
    let options = entry.get_mut("requestOptions").and_then(Value::as_object_mut);
    if let Some(headers) = options.and_then(|options| options.shift_remove("headers")) {
        entry.insert("headers".into(), headers);
    }
    move_token_to_headers(entry, "apiKey");
}

fn move_token_to_headers(entry: &mut Map<String, Value>, key: &str) {
    if let Some(Value::String(token)) = entry.shift_remove(key)
        && let Some(headers) = entry.entry("headers").or_insert(json!({})).as_object_mut()
    {
        let token = token.trim_start_matches("Bearer ");
        headers.entry("Authorization").or_insert(format!("Bearer {token}").into());
    }
}
