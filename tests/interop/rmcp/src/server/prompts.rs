//! The server's prompts.

use std::ops::ControlFlow::{Break, Continue};

use rmcp::ErrorData;
use rmcp::model::{GetPromptRequestParams, GetPromptResponse, ListPromptsResult};
use serde_json::{Value, json};

use super::Result;
use super::rounds::gather;
use super::wire::{embedded, image, question, text, typed};

pub(super) fn list() -> ListPromptsResult {
    let prompt = |name: &str, description: &str, arguments: &[&str]| {
        let arguments: Value = arguments.iter().map(|name| json!({"name": name, "required": true})).collect();
        typed(json!({"name": name, "description": description, "arguments": arguments}))
    };
    ListPromptsResult::with_all_items(vec![
        prompt("test_simple_prompt", "Plain text.", &[]),
        prompt("test_prompt_with_arguments", "Repeats its arguments.", &["arg1", "arg2"]),
        prompt("test_prompt_with_embedded_resource", "Holds a resource.", &["resourceUri"]),
        prompt("test_prompt_with_image", "Holds an image.", &[]),
        prompt("test_input_required_result_prompt", "Asks for its context first.", &[]),
    ])
}

pub(super) fn get(request: GetPromptRequestParams) -> Result<GetPromptResponse> {
    let argument = |name: &str| {
        let value = request.arguments.as_ref().and_then(|arguments| arguments.get(name)?.as_str());
        value.ok_or_else(|| ErrorData::invalid_params(format!("{name} is missing"), None))
    };
    let blocks = match request.name.as_str() {
        "test_simple_prompt" => vec![text("A plain prompt.")],
        "test_prompt_with_arguments" => {
            vec![text(format!("{} and {}", argument("arg1")?, argument("arg2")?))]
        }
        "test_prompt_with_embedded_resource" => {
            vec![embedded(argument("resourceUri")?, "Text in a resource."), text("Read this.")]
        }
        "test_prompt_with_image" => vec![image(), text("Look at this.")],
        "test_input_required_result_prompt" => {
            let wanted = json!({"user_context": question("What is it about?", "context", "string")});
            match gather(wanted, request.input_responses) {
                Continue(replies) => vec![text(replies.to_string())],
                Break(asking) => return Ok(asking.into()),
            }
        }
        other => return Err(ErrorData::invalid_params(format!("there is no prompt {other}"), None)),
    };
    let messages: Value = blocks.iter().map(|block| json!({"role": "user", "content": block})).collect();
    Ok(GetPromptResponse::Complete(typed(json!({"messages": messages}))))
}
