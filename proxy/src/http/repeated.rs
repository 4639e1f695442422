//! The headers in which a stateless request repeats what its body says.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{
    HeaderMap,
    header::{HeaderName, HeaderValue},
};
use mcpreel_cassettes::{
    Frame,
    json::{Json, MAX_DEPTH},
    mcp,
};

use super::VERSION;

/// For each tool, the arguments that its schema wants repeated in a header: the header's name, and the
/// keys that lead to the argument.
#[derive(Default)]
pub(crate) struct ParamHeaders(HashMap<String, Vec<(String, Vec<String>)>>);

impl ParamHeaders {
    /// Reads the result of `tools/list`.
    pub(crate) fn learn(&mut self, listing: &Frame) {
        for (name, tool) in listing.listed_tools() {
            if let Some(schema) = tool.get("inputSchema") {
                find_marked(
                    schema,
                    &mut Vec::new(),
                    self.0.entry(name.into()).insert_entry(Vec::new()).into_mut(),
                );
            }
        }
    }
}

fn find_marked(schema: Json, path: &mut Vec<String>, found: &mut Vec<(String, Vec<String>)>) {
    for (key, property) in
        schema.get("properties").filter(|_| path.len() < MAX_DEPTH).into_iter().flat_map(Json::members)
    {
        path.push(key.as_str().unwrap_or_default().into());
        found.extend(
            property
                .get("x-mcp-header")
                .and_then(Json::as_str)
                .map(|name| (format!("mcp-param-{name}"), path.clone())),
        );
        find_marked(property, path, found);
        path.pop();
    }
}

pub(crate) fn mcp_headers(request: &Frame, params: &ParamHeaders) -> HeaderMap {
    let method = request.method();
    let is_named =
        method.starts_with("tasks/") || matches!(&*method, "tools/call" | "prompts/get" | "resources/read");
    let mut fields = vec![
        (
            VERSION.as_str().to_owned(),
            request.meta(mcp::PROTOCOL_VERSION).map(|version| version.plain().into_owned()),
        ),
        ("mcp-method".into(), Some(method.as_bytes().to_vec())),
        ("mcp-name".into(), request.target().filter(|_| is_named).map(|name| name.as_bytes().to_vec())),
    ];
    for (name, keys) in request.tool().and_then(|tool| params.0.get(&*tool)).into_iter().flatten() {
        let argument =
            request.param("arguments").and_then(|all| keys.iter().try_fold(all, |json, key| json.get(key)));
        let scalar = argument.filter(|json| *json != Json::NULL && !json.is_object() && !json.is_array());
        fields.push((
            name.clone(),
            scalar.map(|json| json.text().map_or_else(|| json.canonical(), Into::into)),
        ));
    }
    let header =
        |(name, value): (String, Option<Vec<u8>>)| Some((name.parse().ok()?, header_value(&value?)?));
    fields.into_iter().filter_map(header).collect::<Vec<(HeaderName, _)>>().into_iter().collect()
}

/// Text that a header cannot carry as it is goes in the protocol's base64 wrapper.
fn header_value(text: &[u8]) -> Option<HeaderValue> {
    let is_plain = text.iter().all(|byte| (b' '..=b'~').contains(byte))
        && text.trim_ascii().len() == text.len()
        && !(text.starts_with(b"=?base64?") && text.ends_with(b"?="));
    let wrapped = (!is_plain).then(|| format!("=?base64?{}?=", BASE64_STANDARD.encode(text)));
    HeaderValue::from_bytes(wrapped.as_ref().map_or(text, |wrapped| wrapped.as_bytes())).ok()
}

/// What a header says, inside the wrapper or not: a client may wrap any text.
pub(crate) fn unwrapped(value: &HeaderValue) -> Option<Vec<u8>> {
    match value.as_bytes().strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?=")) {
        Some(base64) => BASE64_STANDARD.decode(base64).ok(),
        None => Some(value.as_bytes().to_vec()),
    }
}
