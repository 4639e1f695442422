//! Tools that answer at once, with each kind of content and schema.

use std::sync::Arc;

use rmcp::model::{CallToolResult, JsonObject};
use rmcp::{tool, tool_router};
use serde_json::{Value, json};

use super::Server;
use super::wire::{WAV, embedded, image, text, typed};

#[tool_router(router = content_tools, vis = "pub(super)")]
impl Server {
    /// Says what this server is. The suite calls whichever tool is listed first, with no arguments.
    #[tool(annotations(read_only_hint = true))]
    fn about(&self) -> String {
        "A server for the conformance suite.".into()
    }

    /// Answers with text.
    #[tool(annotations(read_only_hint = true))]
    fn test_simple_text(&self) -> String {
        "Some plain text.".into()
    }

    /// Answers with an image.
    #[tool(annotations(read_only_hint = true))]
    fn test_image_content(&self) -> CallToolResult {
        blocks([image()])
    }

    /// Answers with a sound.
    #[tool(annotations(read_only_hint = true))]
    fn test_audio_content(&self) -> CallToolResult {
        blocks([json!({"type": "audio", "mimeType": "audio/wav", "data": WAV})])
    }

    /// Answers with a resource.
    #[tool(annotations(read_only_hint = true))]
    fn test_embedded_resource(&self) -> CallToolResult {
        blocks([embedded("test://embedded-resource", "Text in a resource.")])
    }

    /// Answers with text, an image and a resource.
    #[tool(annotations(read_only_hint = true))]
    fn test_multiple_content_types(&self) -> CallToolResult {
        blocks([text("Three blocks."), image(), embedded("test://mixed-content-resource", "The third.")])
    }

    /// Always fails.
    #[tool(annotations(read_only_hint = true))]
    fn test_error_handling(&self) -> Result<String, String> {
        Err("This tool always fails.".into())
    }

    /// Answers on the stream that it was called on: rmcp gives a tool no way to close that early.
    #[tool(annotations(read_only_hint = true))]
    fn test_reconnection(&self) -> String {
        "Still connected.".into()
    }

    /// Echoes its arguments. Over stateless HTTP, `region` must also come in a header.
    #[tool(input_schema = mirrored_schema(), annotations(read_only_hint = true))]
    fn test_mirrored_header(&self, arguments: JsonObject) -> String {
        json!(arguments).to_string()
    }

    /// Echoes its arguments. Its schema has the keywords that careless SDKs drop.
    #[tool(input_schema = rich_schema(), annotations(read_only_hint = true))]
    fn json_schema_2020_12_tool(&self, arguments: JsonObject) -> String {
        json!(arguments).to_string()
    }
}

fn blocks<const N: usize>(blocks: [Value; N]) -> CallToolResult {
    CallToolResult::success(blocks.map(typed).into())
}

fn mirrored_schema() -> Arc<JsonObject> {
    typed(json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}))
}

fn rich_schema() -> Arc<JsonObject> {
    let string = json!({"type": "string"});
    typed(json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": string}}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": string, "email": string},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    }))
}
