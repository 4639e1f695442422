//! What the scripted client is asked to do. The clients on the other SDKs read the same JSON.

use std::collections::HashMap;

use rmcp::model::{
    CallToolRequestParams, CreateMessageResult, ElicitResult, GetPromptRequestParams, ListRootsResult,
    ProtocolVersion, ReadResourceRequestParams, SetLevelRequestParams,
};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Job {
    #[serde(flatten)]
    pub(super) transport: Transport,
    pub(super) mode: Mode,
    /// The version to offer in `initialize`.
    pub(super) protocol_version: Option<ProtocolVersion>,
    #[serde(default)]
    pub(super) answers: Answers,
    pub(super) steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(tag = "transport", rename_all = "snake_case")]
pub(super) enum Transport {
    Stdio {
        command: Vec<String>,
        #[serde(default)]
        env: HashMap<String, String>,
    },
    Http {
        url: String,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    Handshake,
    /// Probe with `server/discover`, and fall back to the handshake.
    Negotiate,
}

/// What to say when the server asks. Each one present declares that capability.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answers {
    pub(super) sampling: Option<CreateMessageResult>,
    pub(super) elicitation: Option<ElicitResult>,
    pub(super) roots: Option<ListRootsResult>,
}

#[derive(Deserialize)]
#[serde(tag = "method")]
pub(super) enum Step {
    #[serde(rename = "ping")]
    Ping,
    #[serde(rename = "logging/setLevel")]
    SetLevel { params: SetLevelRequestParams },
    #[serde(rename = "tools/list")]
    ListTools,
    #[serde(rename = "tools/call")]
    CallTool {
        params: CallToolRequestParams,
        /// Cancel the call at its first progress notification.
        #[serde(default)]
        cancel: bool,
    },
    #[serde(rename = "prompts/list")]
    ListPrompts,
    #[serde(rename = "prompts/get")]
    GetPrompt { params: GetPromptRequestParams },
    #[serde(rename = "resources/list")]
    ListResources,
    #[serde(rename = "resources/read")]
    ReadResource { params: ReadResourceRequestParams },
}
