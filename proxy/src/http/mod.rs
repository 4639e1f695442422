//! What both ends need of HTTP: bodies, and the headers that MCP gives a meaning to.

mod decode;
mod headers;
mod repeated;
mod seen;
mod socket;

use std::{io, net::IpAddr};

use bytes::Bytes;
pub(crate) use decode::{Decoder, read_whole};
pub(crate) use headers::{
    LAST_EVENT, SESSION, VERSION, answer, challenges, essentials, is_event_stream, set, text_of,
};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{StatusCode, header::CONTENT_TYPE};
pub(crate) use repeated::{ParamHeaders, mcp_headers, unwrapped};
pub(crate) use seen::Seen;
pub(crate) use socket::{Received, SUBPROTOCOL, Socket, open_socket, read_socket, socket_message};

pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";

/// An error in it resets the connection.
pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;
pub(crate) type Response = hyper::Response<Body>;

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn streamed(chunks: impl futures_util::Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(futures_util::TryStreamExt::map_ok(chunks, hyper::body::Frame::data)).boxed_unsync()
}

pub(crate) fn respond(status: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, hyper::header::HeaderValue::from_static(content_type));
    response
}

pub(crate) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// A host without the brackets that a URL puts around an IPv6 address.
pub(crate) fn bare_host(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

/// Whether it is plain HTTP to this machine.
pub(crate) fn is_local(uri: &hyper::Uri) -> bool {
    let host = bare_host(uri.host().unwrap_or_default());
    uri.scheme_str() == Some("http")
        && (host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
}

/// One parameter of a URL's query.
pub(crate) fn query(uri: &hyper::Uri, name: &str) -> Option<String> {
    let value = uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned())
}
