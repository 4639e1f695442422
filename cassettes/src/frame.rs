//! The original bytes of one message, and its envelope.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    envelope::{Envelope, Kind, Part},
    json::{self, Edit, Json, Location, scan},
};

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

/// What HTTP said beside a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Http {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The headers that matter to MCP, with names in lower case.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// A body that was no answer to the request, such as an error page. The message then stands in
    /// for it on transports that have no status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// The response refuses the recorder's own login, or its lack of one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_login: bool,
    /// The other headers, which may be credentials. Redaction learns from them; they are never stored.
    #[serde(skip)]
    pub private: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Frame {
    bytes: Bytes,
    envelope: Envelope,
    /// The bytes are just what belongs on a line-based stream, line ending and all.
    is_line: bool,
    /// Ties the messages of one HTTP exchange together, where ids alone could not.
    pub exchange: Option<u64>,
    pub http: Option<Arc<Http>>,
}

impl Frame {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let start = scan::skip_space(&bytes, if bytes.starts_with(BOM) { BOM.len() } else { 0 });
        let envelope = Envelope::of(&bytes, start);
        Self { bytes, envelope, is_line: false, exchange: None, http: None }
    }

    /// A frame that stdio passes on exactly as it is, with whatever line ending it has or lacks.
    pub fn from_line(bytes: impl Into<Bytes>) -> Self {
        Self { is_line: true, ..Self::new(bytes) }
    }

    /// A message that lies inside a longer text, which has been scanned already.
    pub(crate) fn within(text: &Bytes, envelope: Envelope) -> Self {
        let whole = envelope.span(Part::Whole);
        let envelope = envelope.moved(|at| at.saturating_sub(whole.start));
        Self { bytes: text.slice(whole), envelope, is_line: false, exchange: None, http: None }
    }

    pub fn success(id: Json, result: impl fmt::Display) -> Self {
        Self::new(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
    }

    pub fn failure(id: Json, code: i64, message: &str) -> Self {
        let error = serde_json::json!({"code": code, "message": message});
        Self::new(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#))
    }

    pub fn batch(messages: &[Frame]) -> Self {
        Self::new(json::array(messages.iter().map(Frame::body)))
    }

    pub fn kind(&self) -> Kind {
        self.envelope.kind
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The message without a byte order mark, a line ending or white space around its JSON.
    pub fn body(&self) -> Bytes {
        if self.kind() != Kind::Junk {
            return self.bytes.slice(self.envelope.span(Part::Whole));
        }
        let line = self.bytes.strip_suffix(b"\n").filter(|_| self.is_line).unwrap_or(&self.bytes);
        self.bytes.slice(..line.len())
    }

    /// The body on a single line. In JSON a raw line break can only be white space, so it is dropped.
    pub fn compact(&self) -> Bytes {
        let body = self.body();
        if self.kind() == Kind::Junk || memchr::memchr2(b'\n', b'\r', &body).is_none() {
            return body;
        }
        body.split(|byte| matches!(byte, b'\n' | b'\r')).flat_map(<[u8]>::trim_ascii).copied().collect()
    }

    /// What to write to a line-based stream. Junk becomes one line too: its lines might each be a call, which
    /// the server would run and the cassette would not show.
    pub fn to_line(&self) -> Bytes {
        if self.is_line {
            return self.bytes.clone();
        }
        let mut line = [&self.compact(), &b"\n"[..]].concat();
        if let (Kind::Junk, [text @ .., _]) = (self.kind(), &mut line[..]) {
            for byte in text.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')) {
                *byte = b' ';
            }
        }
        line.into()
    }

    /// What to send where a message needs no line ending.
    pub fn to_message(&self) -> Bytes {
        if self.is_line { self.body() } else { self.bytes.clone() }
    }

    /// Whether it is standard JSON. A message with a `NaN` in it is not, and yet has a kind.
    pub fn is_json(&self) -> bool {
        self.kind() != Kind::Junk && !self.envelope.has_nan
    }

    /// Whether anything but JSON and white space is there, which most peers would trip on.
    pub fn is_unclean(&self) -> bool {
        !self.is_json() || self.bytes.starts_with(BOM)
    }

    #[inline]
    pub(crate) fn part(&self, part: Part) -> Option<Json<'_>> {
        let span = self.envelope.span(part);
        (!span.is_empty()).then(|| Json(&self.bytes[span]))
    }

    pub fn json(&self) -> Option<Json<'_>> {
        self.part(Part::Whole)
    }

    pub fn id(&self) -> Option<Json<'_>> {
        self.part(Part::Id)
    }

    /// The method, or the empty string for a frame that has none.
    pub fn method(&self) -> Cow<'_, str> {
        match self.part(Part::Method) {
            // Every stage asks, and most requests are this one.
            Some(Json(b"\"tools/call\"")) => "tools/call".into(),
            method => method.and_then(Json::as_str).unwrap_or_default(),
        }
    }

    pub fn params(&self) -> Option<Json<'_>> {
        self.part(Part::Params)
    }

    pub fn result(&self) -> Option<Json<'_>> {
        self.part(Part::Result)
    }

    pub fn error(&self) -> Option<Json<'_>> {
        self.part(Part::Error)
    }

    pub fn status(&self) -> Option<u16> {
        self.http.as_ref()?.status
    }

    /// The messages of a batch, or else this frame alone.
    pub fn messages(&self) -> impl Iterator<Item = Frame> {
        let batch = self.json().filter(|_| self.kind() == Kind::Batch);
        let items = batch.into_iter().flat_map(Json::items);
        let items = items.map(|item| self.with_bytes(self.bytes.slice_ref(item.bytes())));
        batch.is_none().then(|| self.clone()).into_iter().chain(items)
    }

    /// Other bytes, carried in the same way.
    pub fn with_bytes(&self, bytes: impl Into<Bytes>) -> Self {
        Self { exchange: self.exchange, http: self.http.clone(), ..Self::new(bytes) }
    }

    /// This message under another id, ready for stdio. Replay does this to every answer, so the
    /// bytes are copied once and not scanned again.
    pub fn with_id(&self, id: Json) -> Self {
        let (old, whole) = (self.envelope.span(Part::Id), self.envelope.span(Part::Whole));
        if old.is_empty() {
            return self.edit(&Location::of(&["id"]), Edit::Set(id.bytes()));
        }
        if self.is_line && self.id() == Some(id) && whole.start == 0 && self.bytes[whole.end..] == *b"\n" {
            return self.clone();
        }
        let bytes = [&self.bytes[whole.start..old.start], id.bytes(), &self.bytes[old.end..whole.end], b"\n"]
            .concat();
        let envelope = self.envelope.moved(|at| {
            let at = if at >= old.end { at + id.bytes().len() - old.len() } else { at };
            at.saturating_sub(whole.start)
        });
        let is_line = memchr::memchr(b'\n', &bytes) == Some(bytes.len() - 1);
        Self { bytes: bytes.into(), envelope, is_line, exchange: self.exchange, http: self.http.clone() }
    }

    /// This frame with one of its values, which must be borrowed from it, replaced.
    pub fn replace(&self, old: Json, new: Json) -> Self {
        let spliced = json::splice(&self.bytes, vec![(old.span_in(&self.bytes), new.bytes())]);
        self.with_bytes(spliced)
    }

    /// This frame with an edit made, if it has such a place.
    pub fn edit(&self, location: &Location, edit: Edit) -> Self {
        let edited = self.json().and_then(|json| location.edit(json, edit));
        edited.map_or_else(|| self.clone(), |bytes| self.with_bytes(bytes))
    }

    pub fn in_exchange_of(self, other: &Frame) -> Self {
        Self { exchange: other.exchange, ..self }
    }

    /// A copy that does not keep a whole read buffer alive.
    pub fn detached(&self) -> Self {
        Self { bytes: Bytes::copy_from_slice(&self.bytes), ..self.clone() }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} {}", self.kind(), String::from_utf8_lossy(&self.body()))
    }
}
