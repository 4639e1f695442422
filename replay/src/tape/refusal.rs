//! Tells the kinds of refusal apart, since each suits other requests in replay.

use mcpreel_cassettes::{Frame, mcp};

use super::Context;

/// A 4xx answer, or its twin on a transport without statuses. An unknown method is unknown to all.
pub(super) fn is_refusal(response: &Frame) -> bool {
    match response.error_code() {
        Some(mcp::METHOD_NOT_FOUND) => false,
        code => code.is_some_and(mcp::is_negotiation_error) || matches!(response.status(), Some(400..500)),
    }
}

/// A refusal by the transport, which says nothing of the request: a foreign Host, a dead session.
pub(super) fn is_turned_away(response: &Frame, context: Context) -> bool {
    let Some(http) = &response.http else { return false };
    let Some(body) = &http.body else { return false };
    match http.status {
        Some(400) => !context.is_stateless && body.to_ascii_lowercase().contains("session"),
        Some(403) => !http.headers.contains_key("www-authenticate"),
        Some(404) => response.error_code() != Some(mcp::METHOD_NOT_FOUND),
        status => matches!(status, Some(405 | 406 | 415 | 421)),
    }
}

/// A rate limit, or the server's own word that it cannot take these params.
pub(super) fn is_last_resort(response: &Frame) -> bool {
    response.http.as_ref().is_some_and(|http| match http.status {
        Some(400) => http.body.is_none() && !response.error_code().is_some_and(mcp::is_negotiation_error),
        status => status == Some(429),
    })
}
