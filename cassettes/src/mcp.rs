//! What MCP says about messages.

use std::borrow::Cow;

use crate::{Frame, Id, Kind, Selector, envelope::Part, json::Json, text::excerpt};

/// The revisions that open with a handshake, oldest first.
pub const HANDSHAKE_REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
pub const STATELESS_REVISION: &str = "2026-07-28";

pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
/// What the SDKs report for a closed connection or a refusal by HTTP.
pub const TRANSPORT_ERROR: i64 = -32000;
/// A header is missing, or contradicts the body.
pub const HEADER_MISMATCH: i64 = -32020;
/// The stateless revision has dropped this code.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// And this one, with nothing in its place that an error could become.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;

/// Whether an error code refuses the way that a request was sent: its headers, capabilities or revision.
pub fn is_negotiation_error(code: i64) -> bool {
    matches!(code, -32022..=HEADER_MISMATCH)
}

/// Whether a method only opens or tends the connection, and is no call that a program meant to make.
pub fn is_housekeeping(method: &str) -> bool {
    matches!(method, "initialize" | "server/discover" | "ping" | "logging/setLevel")
        || method.starts_with("notifications/")
}

/// Whether the first thing that a client sends shows it to speak MCP, and not some other JSON-RPC.
pub fn is_first_message(frame: &Frame) -> bool {
    const AREAS: [&str; 6] = [
        "tools/",
        "resources/",
        "prompts/",
        "completion/complete",
        "subscriptions/listen",
        "server/discover",
    ];
    frame.messages().next().is_some_and(|message| match &*message.method() {
        // Language servers have an `initialize` with a `processId`, and agents one whose version is a number.
        "initialize" => {
            message.param("processId").is_none()
                && message.param("protocolVersion").is_none_or(Json::is_string)
        }
        "notifications/initialized" => true,
        method => message.is_stateless() || AREAS.iter().any(|area| method.starts_with(area)),
    })
}

/// Whether the stateless revision wants `ttlMs` and `cacheScope` in its result.
pub fn is_cacheable(method: &str) -> bool {
    const LISTINGS: [&str; 4] = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"];
    LISTINGS.contains(&method) || matches!(method, "resources/read" | "server/discover")
}

/// Whether a result is the answer itself, and no request for more input.
pub fn is_complete(result: Json) -> bool {
    result.get("resultType").is_none_or(|kind| kind.is("complete"))
}

pub fn is_subscription(method: &str) -> bool {
    method.contains("subscri")
}

pub fn is_listing(method: &str) -> bool {
    method.ends_with("/list")
}

/// Whether a method changes nothing on any server. A tool call depends on its tool.
pub fn is_read(method: &str) -> bool {
    is_listing(method)
        || matches!(
            method,
            "resources/read" | "prompts/get" | "completion/complete" | "tasks/get" | "tasks/result"
        )
}

impl Frame {
    #[inline]
    pub fn param(&self, key: &str) -> Option<Json<'_>> {
        Part::of_params(key.as_bytes()).map_or_else(|| self.params()?.get(key), |part| self.part(part))
    }

    pub fn meta(&self, key: &str) -> Option<Json<'_>> {
        self.param("_meta")?.get(key)
    }

    /// Whether a request is of the stateless era. The shape tells; the version string does not.
    pub fn is_stateless(&self) -> bool {
        self.meta(PROTOCOL_VERSION).is_some() && self.method() != "initialize"
    }

    /// Whether a request opens a subscription, and so may never be answered.
    pub fn is_listening(&self) -> bool {
        self.method() == "subscriptions/listen"
    }

    /// The tool that a request calls.
    pub fn tool(&self) -> Option<Cow<'_, str>> {
        self.param("name").filter(|_| self.method() == "tools/call")?.as_str()
    }

    /// The tool, prompt, resource or task that a request is about.
    pub fn target(&self) -> Option<Cow<'_, str>> {
        let key = match self.method().split_once('/')? {
            ("tools", "call") | ("prompts", "get") => "name",
            ("resources", _) => "uri",
            ("tasks", _) => "taskId",
            _ => return None,
        };
        self.param(key)?.as_str()
    }

    /// A short, printable name for a request: `tools/call search`.
    pub fn title(&self) -> String {
        let method = excerpt(&self.method(), 80);
        self.target().map_or(method.clone(), |target| format!("{method} {}", excerpt(&target, 80)))
    }

    /// The title without a URI, for text that is redacted later: a secret that has been cut is not recognised.
    pub fn short_title(&self) -> String {
        if self.tool().is_some() { self.title() } else { excerpt(&self.method(), 80) }
    }

    /// The id of the request that a cancellation names.
    pub fn cancels(&self) -> Option<Json<'_>> {
        (self.method() == "notifications/cancelled").then(|| self.param("requestId"))?
    }

    /// The token that a progress notification reports on.
    pub fn progress_of(&self) -> Option<Json<'_>> {
        (self.method() == "notifications/progress").then(|| self.param("progressToken"))?
    }

    /// Whether this is a response with that request's id.
    pub fn answers(&self, request: &Frame) -> bool {
        let ids = self.id().zip(request.id()).filter(|_| self.kind() == Kind::Response);
        ids.is_some_and(|(own, its)| Id::meant_by(own).any(|id| id == its.into()))
    }

    /// This request as a server sees it that takes each id and progress token for a string.
    pub fn with_quoted_ids(&self) -> Frame {
        let quote = |frame: &Frame, id: Option<Json>| match id {
            Some(id) => frame.replace(id, Json(&Id::quoted(id))),
            None => frame.clone(),
        };
        let request = quote(self, self.id());
        quote(&request, request.meta("progressToken"))
    }

    /// This response, progress or event of a subscription, made to name `request`. `None` if that has no
    /// id or token to be named by.
    pub fn about(&self, request: &Frame) -> Option<Frame> {
        if let Some(token) = self.progress_of() {
            return Some(self.replace(token, request.meta("progressToken")?));
        }
        let id = request.id()?;
        let in_result = self.result().and_then(|result| result.at(&["_meta", SUBSCRIPTION_ID]));
        let named = self
            .meta(SUBSCRIPTION_ID)
            .or(in_result)
            .map_or_else(|| self.clone(), |old| self.replace(old, id));
        Some(match named.cancels() {
            Some(old) => named.replace(old, id),
            None if named.kind() == Kind::Response => named.with_id(id),
            None => named,
        })
    }

    /// The tools in an answer to `tools/list`, each with its name.
    pub fn listed_tools(&self) -> impl Iterator<Item = (Cow<'_, str>, Json<'_>)> {
        let tools = self.result().and_then(|result| result.get("tools")).into_iter().flat_map(Json::items);
        tools.filter_map(|tool| Some((tool.get("name")?.as_str()?, tool)))
    }

    /// In a page of a listing, what asks for the next.
    pub fn next_cursor(&self) -> Option<Json<'_>> {
        self.result()?.get("nextCursor").filter(|cursor| cursor.is_string())
    }

    /// A `tools/list` that is sent in the same way as this request.
    pub fn list_tools(&self, id: &str, cursor: Option<Json>) -> Frame {
        let mut params = serde_json::json!({});
        for key in [PROTOCOL_VERSION, CLIENT_CAPABILITIES, "io.modelcontextprotocol/clientInfo"] {
            if let Some(value) = self.meta(key) {
                params["_meta"][key] = value.to_value();
            }
        }
        if let Some(cursor) = cursor {
            params["cursor"] = cursor.to_value();
        }
        self.with_bytes(
            serde_json::json!({"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params})
                .to_string(),
        )
    }

    pub fn error_code(&self) -> Option<i64> {
        self.error()?.get("code")?.as_number()
    }

    /// Whether a response is an error, or the result of a tool that failed.
    pub fn is_failure(&self) -> bool {
        self.error().is_some()
            || self.result().and_then(|result| result.get("isError")).is_some_and(Json::is_true)
    }

    /// Whether a response is a failure, or one of the user's paths selects something in it.
    pub fn is_error(&self, error_when: &[Selector]) -> bool {
        let selects = |path: &Selector| self.json().is_some_and(|json| !path.select(json).is_empty());
        self.is_failure() || error_when.iter().any(selects)
    }

    /// What makes two requests the same request: the method and the params, in canonical form and
    /// without `_meta`. Absent and empty are the same for `params` and `arguments`, and nowhere
    /// deeper. The params of `initialize` do not count, and of `task` only its presence. The key is
    /// itself a message.
    pub fn key(&self) -> Vec<u8> {
        let method = self.method();
        let mut key = Vec::with_capacity(self.bytes().len() + 32);
        key.extend(b"{\"method\":");
        self.part(Part::Method).unwrap_or(Json(b"\"\"")).write_canonical(&mut key, 1);
        key.extend(b",\"params\":");
        let is_empty =
            |json: Json| json == Json::NULL || (json.is_object() && json.bytes()[1..].trim_ascii() == b"}");
        match self.params().filter(|params| !is_empty(*params) && method != "initialize") {
            Some(params) if params.is_object() => {
                let counting = params.members().filter_map(|(name, value)| match &*name.plain() {
                    b"_meta" => None,
                    b"arguments" if is_empty(value) => None,
                    // SDKs differ in the lifetime that they wish a task, and one repeats it in each poll.
                    b"task" if value.is_object() => {
                        (!method.starts_with("tasks/")).then_some((name, Json(b"{}")))
                    }
                    _ => Some((name, value)),
                });
                Json::write_canonical_members(counting, &mut key, 1);
            }
            Some(params) => params.write_canonical(&mut key, 1),
            None => key.extend(b"{}"),
        }
        key.push(b'}');
        key
    }

    /// What makes two responses the same answer: the result or the error, in canonical form and
    /// without the result's `_meta`. It is itself a message.
    pub fn outcome(&self) -> Vec<u8> {
        let mut outcome = Vec::from(if self.error().is_some() { "{\"error\":" } else { "{\"result\":" });
        match self.error().or(self.result()).unwrap_or(Json::NULL) {
            object if object.is_object() => {
                Json::write_canonical_members(
                    object.members().filter(|(key, _)| !key.is("_meta")),
                    &mut outcome,
                    1,
                );
            }
            other => other.write_canonical(&mut outcome, 1),
        }
        outcome.push(b'}');
        outcome
    }
}
