//! The server's resources.

use rmcp::ErrorData;
use rmcp::model::{ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult};
use serde_json::json;

use super::Result;
use super::wire::{PNG, typed};

pub(super) fn list() -> ListResourcesResult {
    ListResourcesResult::with_all_items(typed(json!([
        {"uri": "test://static-text", "name": "text", "description": "Plain text."},
        {"uri": "test://static-binary", "name": "binary", "description": "An image."},
        {"uri": "test://watched-resource", "name": "watched", "description": "Text to subscribe to."},
    ])))
}

pub(super) fn templates() -> ListResourceTemplatesResult {
    ListResourceTemplatesResult::with_all_items(typed(json!([
        {"uriTemplate": "test://template/{id}/data", "name": "data", "description": "Repeats its id."},
    ])))
}

pub(super) fn read(uri: &str) -> Result<ReadResourceResult> {
    let id = uri.strip_prefix("test://template/").and_then(|rest| rest.strip_suffix("/data"));
    let contents = match (uri, id) {
        ("test://static-text" | "test://watched-resource", _) => {
            json!({"uri": uri, "mimeType": "text/plain", "text": "Some plain text."})
        }
        ("test://static-binary", _) => json!({"uri": uri, "mimeType": "image/png", "blob": PNG}),
        (_, Some(id)) => {
            json!({"uri": uri, "mimeType": "application/json", "text": json!({"id": id}).to_string()})
        }
        _ => {
            return Err(ErrorData::resource_not_found(
                "there is no such resource",
                Some(json!({"uri": uri})),
            ));
        }
    };
    Ok(ReadResourceResult::new(vec![typed(contents)]))
}
