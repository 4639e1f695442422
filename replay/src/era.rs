//! Carries an answer across protocol revisions, where that can be done truthfully.

use mcpreel_cassettes::{
    Error, Frame,
    json::{Edit, Json, Location, Step},
    mcp,
    text::excerpt,
};

use crate::{
    Tape,
    tape::{Context, Handshake, Role},
};

/// Why this recording cannot be played to this client, if it cannot.
pub(crate) fn obstacle(
    tape: &Tape,
    index: u32,
    context: Context,
    client: &Handshake,
) -> Result<Option<String>, Error> {
    let recording = tape.get(index);
    for step in recording.steps.iter().take_while(|step| step.role != Role::Response) {
        let Role::Reply(number) = step.role else { continue };
        let Some(asked) = recording.steps.iter().find(|step| step.role == Role::Ask(number)) else {
            continue;
        };
        let ask = tape.load(asked.source)?;
        if ask.method() != "ping" && !can_take(tape, index, &ask, context, client) {
            let why = match context.is_stateless {
                true => "which the stateless protocol of this client has no way to do",
                false => "and this client did not declare that capability",
            };
            return Ok(Some(format!("the server asks the client for {}, {why}", excerpt(&ask.method(), 80))));
        }
    }
    if recording.context.is_stateless
        && !context.is_stateless
        && let Some(response) = tape.response(index)?
        && let Some(kind) =
            response.result().and_then(|result| result.get("resultType")).filter(|kind| !kind.is("complete"))
    {
        let kind = excerpt(&kind.to_string(), 80);
        return Ok(Some(format!(
            "the result is of type {kind}, which the handshake protocol of this client lacks"
        )));
    }
    if context.is_stateless
        && !recording.context.is_stateless
        && tape
            .response(index)?
            .is_some_and(|response| response.error_code() == Some(mcp::URL_ELICITATION_REQUIRED))
    {
        return Ok(Some(format!(
            "the error {} sends the user to a URL, which the stateless protocol of this client forbids",
            mcp::URL_ELICITATION_REQUIRED
        )));
    }
    Ok(None)
}

/// Whether the client can be sent this request of a recording's server: it lacks nothing for that which
/// the recorded client had.
pub(crate) fn can_take(tape: &Tape, index: u32, ask: &Frame, context: Context, client: &Handshake) -> bool {
    let (method, recording) = (ask.method(), tape.get(index));
    let recorded = &tape.sessions[recording.session as usize].handshake;
    let needed =
        ["sampling", "elicitation", "roots"].into_iter().find(|capability| method.starts_with(capability));
    (!context.is_stateless || recording.context.is_stateless)
        && needed.is_none_or(|capability| client.allows(capability) || !recorded.allows(capability))
}

/// Whether a notification of no subscription may go to the client that made this request.
pub(crate) fn wants(notification: &Frame, request: &Frame, recorded: Context, context: Context) -> bool {
    const LEVELS: [&str; 8] =
        ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
    let rank = |level: Option<Json>| LEVELS.iter().position(|name| level.is_some_and(|level| level.is(name)));
    if !context.is_stateless || recorded == context {
        return true;
    }
    match &*notification.method() {
        "notifications/message" => rank(request.meta(mcp::LOG_LEVEL))
            .is_some_and(|least| rank(notification.param("level")) >= Some(least)),
        _ => recorded.is_stateless,
    }
}

/// Gives a response the envelope that the client's era expects.
pub(crate) fn adjust(response: Frame, request: &Frame, was_stateless: bool) -> Frame {
    let method = request.method();
    let has_result = response.result().is_some_and(Json::is_object);
    let edit = |frame: Frame, key: &str, edit: Edit| frame.edit(&Location::of(&["result", key]), edit);
    match (was_stateless, request.is_stateless()) {
        (true, false) => ["resultType", "ttlMs", "cacheScope"]
            .iter()
            .fold(with_only_objects_structured(response, &method), |frame, key| {
                edit(frame, key, Edit::Remove)
            }),
        (false, true) if has_result => {
            // Never cached, so that every call still reaches us.
            let members = [("resultType", r#""complete""#), ("ttlMs", "0"), ("cacheScope", r#""private""#)];
            let members = members.iter().take(if mcp::is_cacheable(&method) { 3 } else { 1 });
            members.fold(response, |frame, (key, json)| edit(frame, key, Edit::Set(json.as_bytes())))
        }
        (false, true) if response.error_code() == Some(mcp::RESOURCE_NOT_FOUND) => response
            .edit(&Location::of(&["error", "code"]), Edit::Set(mcp::INVALID_PARAMS.to_string().as_bytes())),
        _ => response,
    }
}

/// Before the stateless era a tool's structured output had to be an object, and clients reject any other. It
/// is optional, and the tool's `content` says the same.
fn with_only_objects_structured(mut response: Frame, method: &str) -> Frame {
    let mut places = Vec::new();
    let structured = response.result().and_then(|result| result.get("structuredContent"));
    if method == "tools/call" && structured.is_some_and(|content| !content.is_object()) {
        places.push(Location::of(&["result", "structuredContent"]));
    }
    let tools = response.result().and_then(|result| result.get("tools")).filter(|_| method == "tools/list");
    for (at, tool) in tools.into_iter().flat_map(Json::items).enumerate() {
        if tool
            .get("outputSchema")
            .is_some_and(|schema| !schema.get("type").is_some_and(|it| it.is("object")))
        {
            places.push(
                Location::of(&["result", "tools"])
                    .join(Step::Index(at))
                    .join(Step::Key("outputSchema".into())),
            );
        }
    }
    for place in places {
        response = response.edit(&place, Edit::Remove);
    }
    response
}

/// A client rejects a revision newer than the one it asked for, so it is offered its own.
pub(crate) fn negotiate(response: Frame, initialize: &Frame) -> Frame {
    let age = |version: Json| mcp::HANDSHAKE_REVISIONS.iter().position(|known| version.is(known));
    match (
        initialize.param("protocolVersion"),
        response.result().and_then(|result| result.get("protocolVersion")),
    ) {
        (Some(asked), Some(recorded)) if age(asked).is_some() && age(asked) < age(recorded) => {
            response.replace(recorded, asked)
        }
        _ => response,
    }
}
