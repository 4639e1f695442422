//! The messages that tests send and expect.

use super::*;

pub(crate) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

/// The params of a tool call.
pub(crate) fn tool(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

/// A tool's result with one text block.
pub(crate) fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

pub(crate) fn result(id: impl Into<Value>, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "result": result})
}

/// The params of `initialize`.
pub(crate) fn hello(capabilities: Value) -> Value {
    let client = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client})
}

/// Its result.
pub(crate) fn welcome(capabilities: Value) -> Value {
    let server = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": server})
}

pub(crate) fn initialized() -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
}
