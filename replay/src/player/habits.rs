//! Answers to what clients ask out of habit, which must never be misses.

use mcpreel_cassettes::{Error, Frame, json::Json, mcp};
use serde_json::{Map, Value, json};

use super::era;
use crate::{Tape, tape::Ending};

pub(super) struct Habit {
    pub(super) response: Frame,
    /// It says something about the server that the cassette does not.
    pub(super) is_synthesised: bool,
}

/// The answer to an unrecorded request, if it is a habit. `has_called` tells whether this client has
/// called a tool: the Python client then lists tools to find that tool's schema.
pub(super) fn answer(tape: &Tape, request: &Frame, has_called: bool) -> Result<Option<Habit>, Error> {
    let id = request.id().unwrap_or(Json::NULL);
    let is_stateless =
        |index: u32| tape.get(index).context.is_stateless && tape.get(index).ending == Ending::Answered;
    let method = request.method();
    let result = match &*method {
        "ping" | "logging/setLevel" => json!({}),
        "initialize" => {
            let Server { capabilities, info, instructions } = Server::of(tape)?;
            let newest = mcp::HANDSHAKE_REVISIONS[mcp::HANDSHAKE_REVISIONS.len() - 1];
            let result = json!({"protocolVersion": newest, "capabilities": capabilities, "serverInfo": info});
            with_instructions(result, instructions)
        }
        "server/discover"
            if tape.indices().any(|index| is_stateless(index) && tape.subject(index).method != method) =>
        {
            let Server { capabilities, info, instructions } = Server::of(tape)?;
            let result = json!({"supportedVersions": [mcp::STATELESS_REVISION], "capabilities": capabilities,
                                "_meta": {mcp::SERVER_INFO: info}});
            with_instructions(result, instructions)
        }
        "server/discover" => {
            let response = Frame::failure(id, mcp::METHOD_NOT_FOUND, "Method not found");
            return Ok(Some(Habit { response, is_synthesised: false }));
        }
        "tools/list" if has_called && request.param("cursor").is_none() => {
            let names = tape.subjects.iter().filter_map(|subject| subject.tool.as_ref());
            json!({"tools": names.map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect::<Vec<_>>()})
        }
        _ => return Ok(None),
    };
    let response = era::negotiate(era::adjust(Frame::success(id, result), request, false), request);
    Ok(Some(Habit { response, is_synthesised: !matches!(&*method, "ping" | "logging/setLevel") }))
}

fn with_instructions(mut result: Value, instructions: Option<Value>) -> Value {
    if let Some(instructions) = instructions {
        result["instructions"] = instructions;
    }
    result
}

/// What a cassette tells of its server, in whichever era it was recorded.
struct Server {
    capabilities: Value,
    info: Value,
    instructions: Option<Value>,
}

impl Server {
    fn of(tape: &Tape) -> Result<Self, Error> {
        let openings = tape.with_method("server/discover").chain(tape.with_method("initialize"));
        let mut opening = Value::Null;
        for index in openings.chain(tape.indices().take(1)) {
            if let Some(result) = tape.response(index)?.as_ref().and_then(Frame::result) {
                opening = result.to_value();
                break;
            }
        }
        let seen = || {
            let features = [
                ("tools", "tools"),
                ("resources", "resources"),
                ("prompts", "prompts"),
                ("completion", "completions"),
            ];
            let is_used =
                |prefix: &str| tape.subjects.iter().any(|subject| subject.method.starts_with(prefix));
            let used = features.iter().filter(|(prefix, _)| is_used(prefix));
            Value::Object(
                used.map(|(_, capability)| ((*capability).to_owned(), json!({}))).collect::<Map<_, _>>(),
            )
        };
        let info = opening.get("serverInfo").or(opening["_meta"].get(mcp::SERVER_INFO)).cloned();
        Ok(Self {
            capabilities: opening.get("capabilities").cloned().unwrap_or_else(seen),
            info: info.unwrap_or_else(|| json!({"name": "mcpreel", "version": env!("CARGO_PKG_VERSION")})),
            instructions: opening.get("instructions").cloned(),
        })
    }
}
