//! Pieces of messages in their wire form, which is shorter than rmcp's builders.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// One grey pixel.
pub(super) const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";
/// Two samples of silence.
pub(super) const WAV: &str = "UklGRigAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQQAAAAAAAAA";

/// Turns JSON written in this crate into rmcp's type for it.
#[track_caller]
pub(super) fn typed<T: DeserializeOwned>(wire: Value) -> T {
    serde_json::from_value(wire).expect("a literal has the shape of its type")
}

pub(super) fn text(text: impl Into<String>) -> Value {
    json!({"type": "text", "text": text.into()})
}

pub(super) fn image() -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": PNG})
}

pub(super) fn embedded(uri: &str, text: &str) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": text}})
}

/// A request to fill in a form with these properties.
pub(super) fn form(message: &str, properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": properties});
    json!({"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}})
}

/// A request for one required value.
pub(super) fn question(message: &str, field: &str, kind: &str) -> Value {
    let mut request = form(message, json!({field: {"type": kind}}));
    request["params"]["requestedSchema"]["required"] = json!([field]);
    request
}

pub(super) fn sampling(prompt: &str) -> Value {
    let messages = json!([{"role": "user", "content": text(prompt)}]);
    json!({"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100}})
}

pub(super) fn roots() -> Value {
    json!({"method": "roots/list", "params": {}})
}
