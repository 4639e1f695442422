//! What each kind of fault makes of an answer.

use std::{sync::Arc, time::Duration};

use mcpreel_cassettes::{
    End, Frame, Http, Selector,
    json::{self, Edit, Json, Location, Step},
    mcp,
};
use serde_json::json;

use super::{Change, Kind, Malformation, Moment};
use crate::Delivery;

/// What the client gets, each after a pause.
pub(super) type Script = Box<dyn Iterator<Item = (Duration, Delivery)> + Send>;

/// All that the rest of the program asks about a kind of fault.
pub(super) struct Traits {
    pub(super) target: Target,
    pub(super) answer: Answer,
    /// It can go with any other kind on one request.
    pub(super) adds_up: bool,
    /// The client has to wait for the answer, and may give up.
    pub(super) is_slow: bool,
}

/// What a kind of fault can hit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Start,
    AnyRequest,
    ToolCall,
    HttpRequest,
}

/// What becomes of the server's own answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    /// The client can use what it gets, and has no cause to ask again.
    Delivered,
    /// The client gets something that is made from it, and cannot use that.
    Damaged,
    /// The server need not be asked.
    Unused,
}

impl Kind {
    /// No arm may be a wildcard, so that a new kind has to state its traits.
    pub(super) fn traits(&self) -> Traits {
        use Answer::{Damaged, Delivered, Unused};
        use Target::{AnyRequest, HttpRequest, Start, ToolCall};
        let (target, answer, adds_up, is_slow) = match self {
            Self::Delay(range) => (AnyRequest, Delivered, true, !range.end().is_zero()),
            Self::Drip { .. } => (AnyRequest, Delivered, false, true),
            Self::Patch(..) => (AnyRequest, Delivered, true, false),
            Self::Duplicate | Self::Noise(_) => (AnyRequest, Delivered, false, false),
            Self::Exit { at, .. } | Self::Disconnect { at } => match at {
                Moment::Before => (AnyRequest, Unused, false, false),
                Moment::Halfway => (AnyRequest, Damaged, false, false),
                Moment::After => (AnyRequest, Delivered, false, false),
            },
            Self::Malformed(Malformation::Text) => (ToolCall, Damaged, false, false),
            Self::Malformed(_) | Self::WrongId => (AnyRequest, Damaged, false, false),
            Self::Hang | Self::Error { .. } => (AnyRequest, Unused, false, false),
            Self::ToolError(_) => (ToolCall, Unused, false, false),
            Self::Status { .. } => (HttpRequest, Unused, false, false),
            Self::Unavailable => (Start, Unused, false, false),
        };
        Traits { target, answer, adds_up, is_slow }
    }

    /// What a cassette says the client got. A cut may fall inside a secret, which could then no longer
    /// be recognised, so what is cut is described and not quoted.
    pub(super) fn describe(&self, request: &Frame, answer: &Frame) -> Vec<String> {
        let whole = |(_, delivery)| match delivery {
            Delivery::Message { frame, .. } => Some(String::from_utf8_lossy(&frame.body()).into()),
            _ => None,
        };
        match self {
            Self::Malformed(Malformation::Cut)
            | Self::Exit { at: Moment::Halfway, .. }
            | Self::Disconnect { at: Moment::Halfway } => {
                vec![format!("(the first {} bytes of the answer)", first_half(&answer.compact()).len())]
            }
            Self::Malformed(Malformation::Text) => vec!["(a result whose text is broken JSON)".into()],
            Self::Drip { .. } => whole((Duration::ZERO, answer.clone().into())).into_iter().collect(),
            // A part of a message is never quoted, whatever the kind.
            _ => self.script(request, answer.clone()).filter_map(whole).collect(),
        }
    }

    pub(super) fn script(&self, request: &Frame, answer: Frame) -> Script {
        let id = request.id().unwrap_or(Json::NULL);
        let send =
            |frame: Frame, answers| Delivery::Message { frame: frame.in_exchange_of(request), answers };
        let deliveries = match self {
            Self::Delay(_) | Self::Patch(..) | Self::Unavailable => vec![send(answer, 1)],
            Self::Hang => vec![],
            Self::Malformed(way) => vec![send(malformed(*way, request, &answer), 1)],
            Self::Exit { code, at } => cut_off(
                *at,
                answer,
                Delivery::Exit(End { exit: Some((*code).into()), died: true, ..End::default() }),
            ),
            Self::Disconnect { at } => {
                cut_off(*at, answer, Delivery::Disconnect { exchange: request.exchange })
            }
            Self::Error { code, message } => vec![send(Frame::failure(id, *code, message), 1)],
            Self::ToolError(text) => vec![send(tool_result(request, text, true), 1)],
            Self::Status { code, retry_after } => vec![send(status(id, *code, *retry_after), 1)],
            Self::WrongId => vec![send(wrong_id(id, &answer), 1)],
            Self::Duplicate => vec![send(answer.clone(), 0), send(answer, 1)],
            Self::Noise(text) => vec![send(Frame::new(text.clone()), 0), send(answer, 1)],
            Self::Drip { pause, bytes } => return drip(answer, *pause, *bytes),
        };
        Box::new(deliveries.into_iter().map(|delivery| (Duration::ZERO, delivery)))
    }
}

fn malformed(way: Malformation, request: &Frame, answer: &Frame) -> Frame {
    let body = answer.compact();
    match way {
        Malformation::Cut => Frame::new(first_half(&body).to_vec()),
        Malformation::Garbage => Frame::new("<<< this is not JSON >>>"),
        Malformation::Utf8 => Frame::new([&body[..body.len() - 1], b",\"\xFF\xFE\":0}"].concat()),
        Malformation::Shape => Frame::success(request.id().unwrap_or(Json::NULL), r#""not an object""#),
        Malformation::Text => {
            broken_text(answer).unwrap_or_else(|| tool_result(request, r#"{"result": "cut o"#, false))
        }
    }
}

/// Cuts the JSON of the first text block, or makes its text the start of some.
fn broken_text(answer: &Frame) -> Option<Frame> {
    let mut blocks = answer.result()?.get("content")?.items().enumerate();
    let (index, text) = blocks.find_map(|(index, block)| Some((index, block.get("text")?.text()?)))?;
    let broken = if Json::parse_embedded(&text).is_some() {
        first_half(&text).to_vec()
    } else {
        [b"{\"", &*text].concat()
    };
    let location =
        Location::of(&["result", "content"]).join(Step::Index(index)).join(Step::Key("text".into()));
    Some(answer.edit(&location, Edit::Set(&json::quote(broken))))
}

/// Ends between two characters, so that what is wrong is the JSON and not the encoding.
fn first_half(bytes: &[u8]) -> &[u8] {
    let is_start = |at: &usize| bytes.get(*at).is_none_or(|byte| byte & 0xC0 != 0x80);
    &bytes[..(0..=bytes.len() / 2).rfind(is_start).unwrap_or(0)]
}

fn cut_off(at: Moment, answer: Frame, ending: Delivery) -> Vec<Delivery> {
    match at {
        Moment::Before => vec![ending],
        Moment::Halfway => vec![
            Delivery::Part { frame: part(&answer, first_half(&answer.compact())), is_last: false },
            ending,
        ],
        Moment::After => vec![answer.into(), ending],
    }
}

fn part(answer: &Frame, bytes: &[u8]) -> Frame {
    Frame::new(bytes.to_vec()).in_exchange_of(answer)
}

fn tool_result(request: &Frame, text: &str, is_error: bool) -> Frame {
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": is_error});
    if request.is_stateless() {
        result["resultType"] = "complete".into();
    }
    Frame::success(request.id().unwrap_or(Json::NULL), result)
}

fn status(id: Json, code: u16, retry_after: Option<u64>) -> Frame {
    let message = format!("HTTP {code}, injected by mcpreel");
    let headers = [
        Some(("content-type", "text/plain".to_owned())),
        retry_after.map(|seconds| ("retry-after", seconds.to_string())),
        (code == 401).then(|| ("www-authenticate", r#"Bearer error="invalid_token""#.to_owned())),
    ];
    let headers = headers.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect();
    let mut frame = Frame::failure(id, mcp::TRANSPORT_ERROR, &message);
    frame.http = Some(Arc::new(Http { status: Some(code), headers, body: Some(message), ..Http::default() }));
    frame
}

/// An id of the same type that no client is likely to reach.
fn wrong_id(id: Json, answer: &Frame) -> Frame {
    let other = match id.as_number::<u32>() {
        Some(number) => (u64::from(number) + 1_000_000).to_string().into_bytes(),
        None => json::quote([b"not-", &*id.plain()].concat()),
    };
    answer.with_id(Json::parse(&other).unwrap_or(Json::NULL))
}

fn drip(answer: Frame, pause: Duration, size: usize) -> Script {
    let body = answer.compact();
    Box::new((0..body.len()).step_by(size).map(move |start| {
        let end = body.len().min(start.saturating_add(size));
        let delivery = Delivery::Part { frame: part(&answer, &body[start..end]), is_last: end == body.len() };
        (if start == 0 { Duration::ZERO } else { pause }, delivery)
    }))
}

impl Change {
    /// The changed answer, or `None` if the path selects nothing in it.
    pub(super) fn apply(&self, path: &Selector, answer: &Frame) -> Option<Frame> {
        let edit = match self {
            Self::Set(json) => Edit::Set(json.as_bytes()),
            Self::Remove => Edit::Remove,
            Self::Rename(name) => Edit::Rename(name),
        };
        Some(answer.with_bytes(path.edit(answer.json()?, edit)?))
    }
}
