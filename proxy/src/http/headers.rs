//! Between headers and frames.

use std::sync::Arc;

use bytes::Bytes;
use hyper::{
    HeaderMap, StatusCode,
    header::{AsHeaderName, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE},
};
use mcpreel_cassettes::{Frame, Http, Kind, json::Json, mcp, text::excerpt};

use super::EVENT_STREAM;

pub(crate) const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub(crate) fn text_of(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Replaces a header, unless the text cannot be one.
pub(crate) fn set(headers: &mut HeaderMap, name: impl TryInto<HeaderName>, text: &str) {
    if let (Ok(name), Ok(value)) = (name.try_into(), text.parse()) {
        headers.insert(name, value);
    }
}

/// Every `WWW-Authenticate`, as one value.
pub(crate) fn challenges(headers: &HeaderMap) -> String {
    headers.get_all(WWW_AUTHENTICATE).iter().flat_map(HeaderValue::to_str).collect::<Vec<_>>().join(", ")
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    text_of(headers, CONTENT_TYPE).is_some_and(|kind| {
        kind.get(..EVENT_STREAM.len()).is_some_and(|it| it.eq_ignore_ascii_case(EVENT_STREAM))
    })
}

/// Sorts headers into those that a cassette keeps, those that may be credentials, and the rest.
pub(crate) fn essentials(headers: &HeaderMap) -> Http {
    const OF_THE_CONNECTION: [&str; 12] = [
        "host",
        "origin",
        "connection",
        "keep-alive",
        "transfer-encoding",
        "te",
        "upgrade",
        "expect",
        "date",
        "server",
        "last-event-id",
        "mcp-session-id",
    ];
    let mut http = Http::default();
    for (name, value) in headers {
        let (name, value) = (name.as_str(), || String::from_utf8_lossy(value.as_bytes()).into_owned());
        if OF_THE_CONNECTION.contains(&name) || name.starts_with("accept") || name.starts_with("content-") {
            continue;
        }
        if name == WWW_AUTHENTICATE {
            http.headers.insert(name.to_owned(), challenges(headers));
            continue;
        }
        if name.starts_with("mcp-") || name == "retry-after" {
            http.headers.insert(name.to_owned(), value());
            continue;
        }
        if name == "authorization" {
            // That there were credentials decides between a recorded 401 and the answer after it.
            let scheme = ["Bearer", "Basic"].into_iter().find(|scheme| value().starts_with(scheme));
            http.headers.insert(name.to_owned(), scheme.unwrap_or("other").to_owned());
        }
        http.private.push((name.to_owned(), value()));
    }
    http
}

/// The frame for something that came in the response to `request`. An HTTP error that does not answer
/// the request becomes a JSON-RPC error that does, and keeps what the server really said beside it.
pub(crate) fn answer(
    request: Option<&Frame>,
    status: StatusCode,
    headers: &HeaderMap,
    body: Bytes,
    advice: Option<&str>,
) -> Frame {
    const LONGEST_ERROR_PAGE: usize = 64 * 1024;
    let mut frame = Frame::new(body.clone());
    let mut http = essentials(headers);
    let mut keep_type = || {
        http.headers
            .extend(text_of(headers, CONTENT_TYPE).map(|kind| (CONTENT_TYPE.to_string(), kind.into())))
    };
    let id = request.and_then(Frame::id);
    if status.is_success() {
        if is_event_stream(headers) && frame.kind() == Kind::Response {
            keep_type();
        }
        // An error that names no request is about the one that it came in response to.
        if let Some(id) = id
            && frame.error().is_some()
            && frame.id().is_none_or(|own| own == Json::NULL)
        {
            frame = frame.with_id(id);
        }
    } else if !request
        .filter(|_| id.is_some())
        .map_or(frame.kind() == Kind::Response && frame.id().is_none(), |request| frame.answers(request))
    {
        keep_type();
        let page = String::from_utf8_lossy(&body[..body.len().min(LONGEST_ERROR_PAGE)]);
        let id = id.unwrap_or(Json::NULL);
        frame = match frame.error().and_then(|error| error.get("code")) {
            Some(code) if code.is_number() => frame.with_id(id),
            _ => {
                let said = format!("HTTP {status}: {}", excerpt(page.trim(), 200));
                // Many clients show a server's errors, and not its stderr.
                let advice = advice.map(|advice| format!(" (mcpreel: {advice})")).unwrap_or_default();
                Frame::failure(
                    id,
                    mcp::TRANSPORT_ERROR,
                    &[said.trim_end_matches([':', ' ']), &advice].concat(),
                )
            }
        };
        http.body = Some(page.into());
    }
    http.needs_login = advice.is_some();
    http.status = (status != StatusCode::OK).then_some(status.as_u16());
    frame.http = (http != Http::default()).then(|| Arc::new(http));
    frame.exchange = request.and_then(|request| request.exchange);
    frame
}
