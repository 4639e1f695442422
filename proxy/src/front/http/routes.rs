//! Takes a request past the guard, to whatever serves its path.

use std::{io, sync::Arc};

use bytes::Bytes;
use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::Incoming,
    header::{self, HeaderValue},
    http::request::Parts,
};
use mcpreel_cassettes::{Frame, TooLong, json::Json, mcp};
use mcpreel_replay::Lane;

use super::{Site, control, legacy, mirror, query, socket, streamable};
use crate::{
    back::remote::Pool,
    http::{self, Decoder, JSON, Response, read_whole},
    tell,
};

/// Why a request is not served.
pub(super) enum Refusal {
    Status(StatusCode, String),
    /// No response at all, as from a server that has died.
    Reset,
}

pub(super) type Outcome = Result<Response, Refusal>;

impl From<(StatusCode, &str)> for Refusal {
    fn from((status, why): (StatusCode, &str)) -> Self {
        Self::Status(status, why.to_owned())
    }
}

/// Trouble between us and the server, which whoever runs us should hear of too.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        tell(format_args!("{error:#}"));
        Self::Status(StatusCode::BAD_GATEWAY, format!("{error:#}"))
    }
}

/// A request that has passed the guard, with all of its body.
pub(super) struct Visit {
    pub(super) site: Arc<Site>,
    pub(super) head: Parts,
    pub(super) body: Bytes,
}

impl Visit {
    pub(super) fn limit(&self) -> usize {
        self.site.pipeline.plan.max_message
    }

    pub(super) fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        http::text_of(&self.head.headers, name)
    }

    /// The position that the client asks to share.
    pub(super) fn lane(&self) -> Option<Lane> {
        query(&self.head.uri, "lane").map(|name| format!("lane {name}").into())
    }

    /// The message in the body, in an exchange of its own.
    pub(super) fn frame(&self) -> Result<Frame, Refusal> {
        let mut frame =
            Frame::new(Decoder::plain(&self.head.headers, &self.body, self.limit()).map_err(unreadable)?);
        let mut http = http::essentials(&self.head.headers);
        // Under a name that no header can have: redaction reads it, and it goes no further.
        http.private.extend(
            self.head.uri.query().map(|query| ("(url)".to_owned(), format!("http://mcpreel/?{query}"))),
        );
        frame.http = Some(Arc::new(http));
        Ok(frame)
    }
}

pub(super) async fn handle(
    site: Arc<Site>,
    upstream: Option<Pool>,
    request: Request<Incoming>,
) -> io::Result<Response> {
    let page = request
        .headers()
        .get(header::ORIGIN)
        .filter(|_| site.guard.is_allowed_page(request.headers()))
        .cloned();
    let mut response = match route(site, upstream, request).await {
        Ok(response) => response,
        Err(Refusal::Reset) => return Err(io::ErrorKind::ConnectionReset.into()),
        Err(Refusal::Status(status, why)) => {
            let error = Frame::failure(Json::NULL, mcp::TRANSPORT_ERROR, &format!("mcpreel: {why}"));
            http::respond(status, JSON, http::whole(error.body()))
        }
    };
    if let Some(origin) = page {
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate, retry-after");
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
        headers.append(header::VARY, HeaderValue::from_static("origin"));
    }
    Ok(response)
}

async fn route(site: Arc<Site>, upstream: Option<Pool>, request: Request<Incoming>) -> Outcome {
    let (mut head, body) = request.into_parts();
    site.guard.check_source(&head.headers)?;
    if head.method == Method::OPTIONS && site.guard.is_allowed_page(&head.headers) {
        return Ok(preflight(&head.headers));
    }
    if head.uri.path() == "/health" {
        return Ok(http::respond(StatusCode::OK, JSON, http::whole(r#"{"status":"ok"}"#)));
    }
    site.guard.check_token(&head.headers, &head.uri)?;
    if site.guard.is_token_in(&head.headers) {
        head.headers.remove(header::AUTHORIZATION);
    }
    let body = read_whole(body, site.pipeline.plan.max_message).await.map_err(unreadable)?;
    let visit = Visit { site, head, body };
    let is_upgrade = visit.header(header::UPGRADE).is_some_and(|to| to.eq_ignore_ascii_case("websocket"));
    match (visit.head.uri.path().trim_end_matches('/'), &visit.head.method, upstream) {
        ("/mcp", &Method::GET, _) if is_upgrade => socket::open(visit),
        ("/mcp", _, Some(pool)) if pool.remote.is_streamable() => mirror::exchange(visit, pool).await,
        ("/mcp", ..) => streamable::serve(visit).await,
        ("/sse", &Method::GET, _) => legacy::open(&visit),
        ("/sse", ..) => Err((
            StatusCode::METHOD_NOT_ALLOWED,
            "/sse is legacy HTTP+SSE and takes GET; Streamable HTTP is at /mcp",
        )
            .into()),
        (legacy::MESSAGES, &Method::POST, _) => legacy::post(&visit).await,
        (path, ..) if path.starts_with("/_mcpreel") => control::serve(&visit),
        (.., Some(pool)) => mirror::pass_through(visit, pool).await,
        _ => {
            Err((StatusCode::NOT_FOUND, "there is nothing here; MCP is at /mcp, and legacy HTTP+SSE at /sse")
                .into())
        }
    }
}

fn unreadable(error: anyhow::Error) -> Refusal {
    let status = if error.is::<TooLong>() { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
    Refusal::Status(status, format!("{error:#}"))
}

fn preflight(request: &HeaderMap) -> Response {
    let mut response = http::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    headers.extend(asked.map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())));
    response
}
