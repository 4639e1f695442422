//! Takes a request past the guard, to whatever serves its path.

use std::{io, net::IpAddr, sync::Arc};

use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::Incoming,
    header::{self, HeaderValue},
};
use mcpreel_cassettes::{Caller, Frame, json::Json, mcp};

use super::{
    context::{RequestContext, Site},
    control, legacy, mirror,
    refusal::{Outcome, Refusal, unreadable},
    socket, streamable,
};
use crate::{
    back::remote::Pool,
    http::{self, JSON, Response, read_whole},
};

const NOWHERE: (StatusCode, &str) =
    (StatusCode::NOT_FOUND, "there is nothing here; MCP is at /mcp, and legacy HTTP+SSE at /sse");

pub(super) async fn handle(
    site: Arc<Site>,
    upstream: Option<Pool>,
    peer: IpAddr,
    request: Request<Incoming>,
) -> io::Result<Response> {
    let is_allowed_page = site.guard.is_allowed_page(request.headers());
    let origin = request.headers().get(header::ORIGIN).cloned();
    let mut response = match route(site, upstream, peer, request).await {
        Ok(response) => response,
        Err(Refusal::Reset) => return Err(io::ErrorKind::ConnectionReset.into()),
        Err(Refusal::Status(status, why)) => {
            let error = Frame::failure(Json::NULL, mcp::TRANSPORT_ERROR, &format!("mcpreel: {why}"));
            http::respond(status, JSON, http::whole(error.body()))
        }
    };
    if is_allowed_page && let Some(origin) = origin {
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate, retry-after");
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
        headers.append(header::VARY, HeaderValue::from_static("origin"));
    }
    Ok(response)
}

async fn route(site: Arc<Site>, upstream: Option<Pool>, peer: IpAddr, request: Request<Incoming>) -> Outcome {
    let (mut head, body) = request.into_parts();
    site.guard.check_source(&head.headers)?;
    if head.method == Method::OPTIONS && site.guard.is_allowed_page(&head.headers) {
        return Ok(preflight(&head.headers));
    }
    if head.uri.path() == "/health" {
        return Ok(http::respond(StatusCode::OK, JSON, http::whole(r#"{"status":"ok"}"#)));
    }
    let admitted = site.guard.admit(&head.headers, &head.uri)?;
    // Without a trail to tell them apart in, clients differ only by their names.
    let caller = match site.pipeline.is_audited() {
        true => site.guard.describe(&admitted, peer, &head.headers),
        false => Caller { name: admitted.name, ..Caller::default() },
    };
    if site.guard.is_token_in(&head.headers) {
        head.headers.remove(header::AUTHORIZATION);
    }
    let body = read_whole(body, site.pipeline.state.max_message).await.map_err(unreadable)?;
    let context = RequestContext { site, head, body, caller };
    let is_upgrade = context.header(header::UPGRADE).is_some_and(|to| to.eq_ignore_ascii_case("websocket"));
    match (context.head.uri.path().trim_end_matches('/'), &context.head.method, upstream) {
        ("/mcp", &Method::GET, _) if is_upgrade => socket::open(context),
        ("/mcp", _, Some(pool)) if pool.remote.is_streamable() && !context.site.has_stubs => {
            mirror::exchange(context, pool).await
        }
        ("/mcp", ..) => streamable::serve(context).await,
        ("/sse", &Method::GET, _) => legacy::open(&context),
        // Not JSON-RPC, which a client that is detecting the transport would take for Streamable HTTP.
        ("/sse", ..) => Ok(http::respond(
            StatusCode::METHOD_NOT_ALLOWED,
            "text/plain",
            http::whole("mcpreel: /sse is legacy HTTP+SSE and takes GET; Streamable HTTP is at /mcp"),
        )),
        (legacy::MESSAGES, &Method::POST, _) => legacy::post(&context).await,
        (path, ..) if path.starts_with("/_mcpreel") => {
            match (context.site.guard.has_control, admitted.may_control) {
                (false, _) => {
                    Err((StatusCode::NOT_FOUND, "the control routes are switched off by --no-control").into())
                }
                (_, false) => Err((
                    StatusCode::FORBIDDEN,
                    "the control routes need an administrator's token from --tokens",
                )
                    .into()),
                _ => control::serve(&context),
            }
        }
        // What passes through is not recorded, and could reach another caller's session at the server.
        (path, method, Some(_)) if context.caller.name.is_some() && !is_metadata(path, method) => {
            Err(NOWHERE.into())
        }
        (.., Some(pool)) => mirror::pass_through(context, pool).await,
        _ => Err(NOWHERE.into()),
    }
}

fn is_metadata(path: &str, method: &Method) -> bool {
    method == Method::GET && path.starts_with("/.well-known/") && !path.contains("..") && !path.contains('%')
}

fn preflight(request: &HeaderMap) -> Response {
    let mut response = http::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    headers.extend(asked.map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())));
    response
}
