//! The few things that a reverse proxy must change. `docs/transports.md` lists them.

use hyper::{
    HeaderMap, StatusCode,
    header::{self, HeaderName, HeaderValue},
    http::uri::PathAndQuery,
};

use super::{Refusal, RequestContext};
use crate::{
    back::remote::Pool,
    http::{self, Body, Response},
};

/// A path with the server's own query and the client's, less what was meant for us.
pub(super) fn with_query(
    path: &str,
    own: Option<&str>,
    context: &RequestContext,
) -> Result<PathAndQuery, Refusal> {
    let is_ours = |pair: &str| {
        let is_token = |token: &str| {
            context.site.guard.is_token(&percent_encoding::percent_decode_str(token).decode_utf8_lossy())
        };
        pair.starts_with("lane=") || pair.strip_prefix("token=").is_some_and(is_token)
    };
    let theirs =
        context.head.uri.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !is_ours(pair));
    let query = own.into_iter().chain(theirs).collect::<Vec<_>>().join("&");
    let target = if query.is_empty() { path.parse() } else { format!("{path}?{query}").parse() };
    target.map_err(|_| (StatusCode::BAD_REQUEST, "the path is not valid").into())
}

pub(super) fn outbound(context: &RequestContext) -> HeaderMap {
    // We have judged the origin, and the server would take ours for a foreign one.
    let mut headers = end_to_end(context.head.headers.clone(), &[header::ORIGIN, header::EXPECT]);
    // What is compressed in a way that we cannot read could be neither stored nor redacted.
    if let Some(offered) = context.header(header::ACCEPT_ENCODING) {
        let is_known = |offer: &&str| {
            ["gzip", "deflate", "br", "identity"].iter().any(|known| offer.trim_start().starts_with(known))
        };
        let known = offered.split(',').filter(is_known).collect::<Vec<_>>().join(",");
        http::set(&mut headers, header::ACCEPT_ENCODING, known.trim_start());
    }
    headers
}

pub(super) fn inbound(
    status: StatusCode,
    headers: HeaderMap,
    body: Body,
    context: &RequestContext,
    pool: &Pool,
) -> Response {
    // A page gets what --allow-origin gives it, whatever the server would allow.
    let mut headers = end_to_end(headers, &[header::ACCESS_CONTROL_ALLOW_ORIGIN]);
    let is_mcp = context.head.uri.path().trim_end_matches('/') == "/mcp";
    let asked =
        context.head.uri.path_and_query().filter(|_| !is_mcp).cloned().unwrap_or_else(|| pool.remote.path());
    if let header::Entry::Occupied(mut cookies) = headers.entry(header::SET_COOKIE) {
        for cookie in cookies.iter_mut() {
            *cookie = for_our_address(cookie).unwrap_or_else(|| cookie.clone());
        }
    }
    if let Some(path) =
        http::text_of(&headers, header::LOCATION).and_then(|location| pool.remote.own_path(&asked, location))
    {
        let path = if path.path() == pool.remote.path().path() { "/mcp" } else { path.as_str() };
        let ours = format!("http://{}{path}", context.header(header::HOST).unwrap_or("localhost"));
        http::set(&mut headers, header::LOCATION, &ours);
    }
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// A cookie that is tied to the server's domain, its path or TLS would never come back to us.
fn for_our_address(cookie: &HeaderValue) -> Option<HeaderValue> {
    let (pair, attributes) = cookie.to_str().ok()?.split_once(';')?;
    let ours = |attribute| match &*str::split(attribute, '=').next()?.trim().to_ascii_lowercase() {
        "domain" | "secure" => None,
        "path" => Some(" Path=/"),
        _ => Some(attribute),
    };
    let parts: Vec<_> = [pair].into_iter().chain(attributes.split(';').filter_map(ours)).collect();
    parts.join(";").parse().ok()
}

/// Without the headers that describe one connection, and without `others`.
fn end_to_end(mut headers: HeaderMap, others: &[HeaderName]) -> HeaderMap {
    static ALWAYS: [HeaderName; 6] = [
        header::CONNECTION,
        HeaderName::from_static("keep-alive"),
        header::PROXY_AUTHORIZATION,
        header::TE,
        header::TRANSFER_ENCODING,
        header::UPGRADE,
    ];
    let named = headers.get_all(header::CONNECTION);
    let is_dropped = |name: &&HeaderName| {
        let is_among = |names: &str| names.split(',').any(|it| it.trim().eq_ignore_ascii_case(name.as_str()));
        ALWAYS.contains(name)
            || others.contains(name)
            || named.iter().flat_map(|names| names.to_str()).any(is_among)
    };
    let dropped: Vec<_> = headers.keys().filter(is_dropped).cloned().collect();
    for name in dropped {
        headers.remove(name);
    }
    headers
}
