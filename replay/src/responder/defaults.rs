//! Answers to what clients ask whatever the server, which must never be misses.

use std::{collections::BTreeSet, sync::Arc};

use mcpreel_cassettes::{Error, Frame, json::Json, mcp};
use serde_json::{Map, Value, json};

use super::{Request, Responder};
use crate::{Entry, Env, Note, Stub, Tape, era};

pub(super) struct DefaultAnswers {
    tape: Arc<Tape>,
    /// After a call, the Python client lists the tools to find that tool's schema.
    has_called: bool,
}

impl DefaultAnswers {
    pub(super) fn new(tape: Arc<Tape>) -> Self {
        Self { tape, has_called: false }
    }

    /// Call it for every request, whoever answers it.
    pub(super) fn note(&mut self, request: &Frame) {
        self.has_called |= request.method() == "tools/call";
    }
}

impl Responder for DefaultAnswers {
    fn respond(
        &mut self,
        Request { frame: request, .. }: &mut Request,
        env: &mut Env,
    ) -> Result<bool, Error> {
        let Some(response) = answer(&self.tape, env.ledger.stubs(), request, self.has_called)? else {
            return Ok(false);
        };
        let method = request.method();
        tracing::debug!("{}: lacks {method}, which gets the default answer", self.tape.name());
        // Any other result says something about the server that the cassette does not.
        if response.error().is_none() && !matches!(&*method, "ping" | "logging/setLevel") {
            let note = Note { method: method.into(), tool: None, line: None, lines: Vec::new() };
            env.ledger.enter(Entry::Synthesised(note));
        }
        env.actions.push(response.in_exchange_of(request).into());
        Ok(true)
    }
}

fn answer(
    tape: &Tape,
    stubs: &[Arc<Stub>],
    request: &Frame,
    has_called: bool,
) -> Result<Option<Frame>, Error> {
    let id = request.id().unwrap_or(Json::NULL);
    let method = request.method();
    let result = match &*method {
        "ping" | "logging/setLevel" => json!({}),
        "initialize" => {
            let Server { capabilities, info, instructions } = Server::of(tape, stubs)?;
            let newest = mcp::HANDSHAKE_REVISIONS[mcp::HANDSHAKE_REVISIONS.len() - 1];
            let result = json!({"protocolVersion": newest, "capabilities": capabilities, "serverInfo": info});
            with_instructions(result, instructions)
        }
        "server/discover"
            if tape.has_stateless_answer() || (tape.recordings.is_empty() && !stubs.is_empty()) =>
        {
            let Server { capabilities, info, instructions } = Server::of(tape, stubs)?;
            let result = json!({"supportedVersions": [mcp::STATELESS_REVISION], "capabilities": capabilities,
                                "_meta": {mcp::SERVER_INFO: info}});
            with_instructions(result, instructions)
        }
        "server/discover" => return Ok(Some(Frame::failure(id, mcp::METHOD_NOT_FOUND, "Method not found"))),
        "tools/list" if (has_called || !stubs.is_empty()) && request.param("cursor").is_none() => {
            let (recorded, mut listed) =
                (tape.subjects.iter().filter_map(|subject| subject.tool.as_deref()), BTreeSet::new());
            let names = recorded
                .chain(stubs.iter().filter_map(|stub| stub.tool()))
                .filter(|name| listed.insert(*name));
            json!({"tools": names.map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect::<Vec<_>>()})
        }
        _ => return Ok(None),
    };
    Ok(Some(era::negotiate(era::adjust(Frame::success(id, result), request, false), request)))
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
    fn of(tape: &Tape, stubs: &[Arc<Stub>]) -> Result<Self, Error> {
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
            let is_used = |prefix: &str| {
                let recorded = tape.subjects.iter().map(|subject| &*subject.method);
                recorded
                    .chain(stubs.iter().map(|stub| stub.method()))
                    .any(|method| method.starts_with(prefix))
            };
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
