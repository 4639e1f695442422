//! What both ends need of HTTP: bodies, and the headers that MCP gives a meaning to.

mod decode;
mod headers;
mod repeated;
mod seen;
mod socket;

use std::io;

use bytes::Bytes;
pub(crate) use decode::{Decoder, read_whole};
pub(crate) use headers::{LAST_EVENT, SESSION, VERSION, answer, essentials, is_event_stream, set, text_of};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{StatusCode, header::CONTENT_TYPE};
pub(crate) use repeated::{ParamHeaders, mcp_headers, unwrapped};
pub(crate) use seen::Seen;
pub(crate) use socket::{Heard, SUBPROTOCOL, Socket, open_socket, read_socket, socket_message};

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

/// One parameter of a URL's query.
pub(crate) fn query(uri: &hyper::Uri, name: &str) -> Option<String> {
    let value = uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned())
}
