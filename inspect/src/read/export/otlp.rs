//! Calls as spans, in OTLP's JSON encoding and OpenTelemetry's conventions for MCP.

use std::collections::BTreeMap;

use mcpreel_cassettes::{
    Caller, Frame,
    json::Json,
    mcp,
    text::{excerpt, hex},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Logged, escape_controls};
use crate::read::Status;

const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

/// Collects spans into export requests of a size that collectors take.
#[derive(Default)]
pub struct Spans {
    with_payloads: bool,
    /// As JSON, by server.
    spans: BTreeMap<String, Vec<String>>,
    count: usize,
    bytes: usize,
}

/// An `ExportTraceServiceRequest`.
pub struct Request {
    pub json: String,
    pub spans: usize,
}

impl Spans {
    pub fn new(with_payloads: bool) -> Self {
        Self { with_payloads, ..Self::default() }
    }

    pub fn add(&mut self, call: &Logged) {
        let span = self.span(call).to_string();
        (self.count, self.bytes) = (self.count + 1, self.bytes + span.len());
        self.spans.entry(call.row.session.server.clone()).or_default().push(span);
    }

    pub fn is_full(&self) -> bool {
        self.count >= 512 || self.bytes >= 1 << 20
    }

    /// The spans since the last request, if there are any.
    pub fn take(&mut self) -> Option<Request> {
        let spans = self.count;
        (self.count, self.bytes) = (0, 0);
        let scope = json!({"name": "mcpreel", "version": env!("CARGO_PKG_VERSION")});
        let resources = std::mem::take(&mut self.spans).into_iter().map(|(server, spans)| {
            let resource = json!({"attributes": [attribute("service.name", &server)]});
            format!(
                r#"{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":[{}]}}]}}"#,
                spans.join(",")
            )
        });
        let resources = resources.collect::<Vec<_>>().join(",");
        (spans > 0).then(|| Request {
            json: format!(r#"{{"resourceSpans":[{}]}}"#, escape_controls(&resources)),
            spans,
        })
    }

    fn span(&self, call: &Logged) -> Value {
        let Logged { row, request, .. } = call;
        let start = i128::from(row.session.micros(row.ms).max(0)) * 1000;
        let end = start + (row.duration.unwrap_or(0.0) * 1000.0).round() as i128 * 1000;
        let nanos = |time: i128| u64::try_from(time).unwrap_or(u64::MAX).to_string();
        // Ids follow from the call, so that a second export repeats the spans and does not add to them.
        // In a trail a request may be repeated in the next segment, so there its line cannot count.
        let identity = match row.session.header.caller {
            Some(_) => json!([
                row.session.server,
                row.session.id,
                nanos(start),
                call.side.name(),
                request.id().map(|id| id.to_string()),
                request.exchange
            ]),
            None => json!([row.session.server, row.session.id, nanos(start), row.place.line, row.place.item]),
        };
        let ids = hex(&Sha256::digest(identity.to_string()));
        let named = matches!(&*request.method(), "tools/call" | "prompts/get");
        let mut span = json!({
            "traceId": ids[..32],
            "spanId": ids[32..48],
            "name": if named { request.title() } else { excerpt(&request.method(), 80) },
            "kind": KIND_CLIENT,
            "startTimeUnixNano": nanos(start),
            "endTimeUnixNano": nanos(end),
            "attributes": self.attributes(call),
        });
        let context = |field| request.meta(field).and_then(Json::as_str);
        if let Some((trace, parent)) = context("traceparent").as_deref().and_then(parse_traceparent) {
            (span["traceId"], span["parentSpanId"]) = (trace.into(), parent.into());
            if let Some(state) = context("tracestate") {
                span["traceState"] = state.into();
            }
        }
        if call.status() != Status::Ok {
            let message =
                call.response.as_ref().and_then(|response| response.error()?.get("message")?.as_str());
            span["status"] =
                json!({"code": STATUS_ERROR, "message": excerpt(&message.unwrap_or_default(), 500)});
        }
        span
    }

    fn attributes(&self, call: &Logged) -> Vec<Value> {
        let Logged { row, request, response, .. } = call;
        let (session, method) = (&row.session, request.method());
        let text = |json: Option<Json>| json.map(Json::plain_string);
        let only = |holds: bool, value: Option<String>| value.filter(|_| holds);
        let (revision, caller) = (session.revision.get().cloned(), session.header.caller.as_ref());
        let code = text(response.as_ref().and_then(|response| response.error()?.get("code")));
        let error = match call.status() {
            Status::Ok => None,
            Status::Error => code.clone().or(Some("tool_error".into())),
            unanswered => Some(unanswered.name().into()),
        };
        let (transport, protocol) = match &*session.header.transport {
            "stdio" => (Some("pipe"), None),
            "http" | "sse" => (Some("tcp"), Some("http")),
            "websocket" => (Some("tcp"), Some("websocket")),
            _ => (None, None),
        };
        let (is_tool, target) = (method == "tools/call", request.target().map(String::from));
        let payload = |json: Option<Json>| Some(json.filter(|_| is_tool && self.with_payloads)?.to_string());
        let (host, port) = session.header.url.as_deref().and_then(address).unzip();
        let attributes = [
            ("mcp.method.name", Some(method.to_string())),
            ("mcp.session.id", only(!session.id.is_empty(), Some(session.id.to_string()))),
            ("mcp.protocol.version", text(request.meta(mcp::PROTOCOL_VERSION)).or(revision)),
            ("mcp.resource.uri", only(method.starts_with("resources/"), target.clone())),
            ("jsonrpc.request.id", text(request.id())),
            ("gen_ai.operation.name", only(is_tool, Some("execute_tool".into()))),
            ("gen_ai.tool.name", only(is_tool, target.clone())),
            ("gen_ai.prompt.name", only(method == "prompts/get", target)),
            ("gen_ai.tool.call.arguments", payload(call.arguments())),
            ("gen_ai.tool.call.result", payload(response.as_ref().and_then(Frame::result))),
            ("error.type", error),
            // The conventions are renaming this one, and SDKs still send the first name.
            ("rpc.response.status_code", code.clone()),
            ("rpc.status_code", code),
            ("network.transport", transport.map(Into::into)),
            ("network.protocol.name", protocol.map(Into::into)),
            ("server.address", host.map(Into::into)),
            ("enduser.id", caller.map(Caller::title)),
            ("user.name", caller.and_then(|caller| caller.user.clone())),
            ("host.name", caller.and_then(|caller| caller.host.clone())),
            ("client.address", caller.and_then(Caller::origin).cloned()),
            ("test.case.name", session.header.test.clone()),
        ];
        let port = port.map(|port| json!({"key": "server.port", "value": {"intValue": port.to_string()}}));
        let labels = caller.into_iter().flat_map(|caller| &caller.labels);
        let labels = labels.map(|(key, value)| attribute(&format!("mcpreel.label.{key}"), value));
        attributes
            .into_iter()
            .filter_map(|(key, value)| Some(attribute(key, &value?)))
            .chain(labels)
            .chain(port)
            .collect()
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

/// The ids of the trace and of the parent span. An invalid field is ignored, as W3C asks.
fn parse_traceparent(field: &str) -> Option<(&str, &str)> {
    let [version, trace, parent, flags, rest @ ..] = &field.splitn(5, '-').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_hex = |digits: &str, length| {
        digits.len() == length && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |digits: &str, length| is_hex(digits, length) && digits.bytes().any(|digit| digit != b'0');
    let is_known = is_hex(version, 2) && *version != "ff" && (*version != "00" || rest.is_empty());
    (is_known && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2)).then_some((trace, parent))
}

/// The host and port of a recorded URL, which may hold placeholders that a strict parser would refuse.
fn address(url: &str) -> Option<(&str, u16)> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let given = authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = given.unwrap_or((authority, if matches!(scheme, "https" | "wss") { 443 } else { 80 }));
    Some((host.trim_matches(['[', ']']), port))
}
