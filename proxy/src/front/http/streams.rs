//! Sends each message of a session down the one HTTP response where it belongs.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures_util::future::{BoxFuture, FutureExt, join_all};
use mcpreel_cassettes::{
    Frame, Id, Kind,
    json::{self, Json},
    mcp,
};
use mcpreel_replay::Delivery;
use tokio::sync::mpsc::{self, error::TrySendError};

use crate::{
    http::{EVENT_STREAM, VERSION},
    lock,
    outlet::{BACKLOG, Outlet},
};

/// The stream of a GET, for all that belongs to no request. Exchanges are numbered from 1.
const GENERAL: u64 = 0;
/// How much of what was sent, or could not be, is kept for a client that resumes.
const MOST_REMEMBERED: usize = 1 << 20;

/// Part of a response. When the pieces end, so does the response.
pub(super) enum Piece {
    /// The whole of it.
    Answer(Box<Frame>),
    /// Some of an event stream.
    Chunk(Bytes),
    Reset,
}

/// What a request's `Accept` admits.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Accepts {
    Events,
    /// It gets events only where one body cannot hold the response.
    #[default]
    Anything,
    OnlyJson,
}

#[derive(Clone)]
pub(super) struct Streams(Arc<Mutex<Routes>>);

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Streamable HTTP with a session: events have ids, and there may be a general stream.
    Resumable,
    Stateless,
    /// Legacy HTTP+SSE: all but refusals goes down the general stream.
    Single,
}

struct Routes {
    style: Style,
    open: BTreeMap<u64, Stream>,
    last_exchange: u64,
    last_event: u64,
    /// Events by stream and number, and whether a connection took them.
    history: VecDeque<(u64, u64, Bytes, bool)>,
    history_bytes: usize,
}

#[derive(Default)]
struct Stream {
    /// `None` while no connection reads it.
    pieces: Option<mpsc::Sender<Piece>>,
    /// How many answers are still to come.
    owed: usize,
    /// The ids and progress tokens of its requests.
    ids: Vec<Id>,
    tokens: Vec<Id>,
    /// The request as the client sent it, if we had to give it another id.
    original: Option<Frame>,
    is_listening: bool,
    accepts: Accepts,
    /// Its first event is an id alone, so that it can be resumed before any message.
    is_primed: bool,
    has_begun: bool,
    is_mid_event: bool,
}

impl Streams {
    pub(super) fn resumable() -> Self {
        Self::new(Style::Resumable)
    }

    pub(super) fn stateless() -> Self {
        Self::new(Style::Stateless)
    }

    pub(super) fn single() -> Self {
        Self::new(Style::Single)
    }

    fn new(style: Style) -> Self {
        let open = BTreeMap::from([(GENERAL, Stream { has_begun: true, ..Stream::default() })]);
        let routes = Routes {
            style,
            open,
            last_exchange: 0,
            last_event: 0,
            history: VecDeque::new(),
            history_bytes: 0,
        };
        Self(Arc::new(Mutex::new(routes)))
    }

    pub(super) fn outlet(&self) -> impl Outlet<Delivery> + use<> {
        Router(self.clone())
    }

    /// Whether a request in this frame has the id or the progress token of one that is in flight.
    pub(super) fn collides(&self, frame: &Frame) -> bool {
        let routes = lock(&self.0);
        frame.messages().filter(|message| message.kind() == Kind::Request).any(|request| {
            let [id, token] = [request.id(), request.meta("progressToken")].map(|json| json.map(Id::from));
            let is_among = |id: &Option<Id>, taken: &[Id]| id.as_ref().is_some_and(|id| taken.contains(id));
            routes.open.values().any(|stream| is_among(&id, &stream.ids) || is_among(&token, &stream.tokens))
        })
    }

    /// The request under an id and a progress token that no other has.
    pub(super) fn make_unique(&self, request: &Frame) -> Frame {
        let unique = json::quote(format!("mcpreel-{}", lock(&self.0).last_exchange + 1));
        let unique = Json::parse(&unique).unwrap_or(Json::NULL);
        let token = request.meta("progressToken");
        token.map_or_else(|| request.clone(), |token| request.replace(token, unique)).with_id(unique)
    }

    /// Gives a frame an exchange of its own.
    pub(super) fn number(&self, frame: &mut Frame) {
        let routes = &mut *lock(&self.0);
        routes.last_exchange += 1;
        frame.exchange = Some(routes.last_exchange);
    }

    /// Opens a stream for the answers to a numbered frame, if it asks for any.
    pub(super) fn begin(
        &self,
        frame: &Frame,
        original: Option<Frame>,
        accepts: Accepts,
    ) -> Option<mpsc::Receiver<Piece>> {
        let routes = &mut *lock(&self.0);
        let version = frame.http.as_ref().and_then(|http| http.headers.get(VERSION.as_str()));
        // Older clients take an empty event for a broken message.
        let is_primed =
            routes.style == Style::Resumable && version.is_some_and(|version| version == "2025-11-25");
        let mut stream = Stream { original, accepts, is_primed, ..Stream::default() };
        for request in frame.messages().filter(|message| message.kind() == Kind::Request) {
            stream.ids.extend(request.id().map(Id::from));
            stream.tokens.extend(request.meta("progressToken").map(Id::from));
            stream.is_listening |= request.is_listening();
        }
        stream.owed = stream.ids.len();
        let (sender, receiver) = (stream.owed > 0).then(|| mpsc::channel(BACKLOG))?;
        routes.open.insert(frame.exchange?, Stream { pieces: Some(sender), ..stream });
        Some(receiver)
    }

    /// Forgets an exchange, and says whether it was still owed an answer.
    pub(super) fn abandon(&self, exchange: Option<u64>) -> bool {
        exchange.and_then(|exchange| lock(&self.0).open.remove(&exchange)).is_some()
    }

    /// A cancelled request gets no answer, so its response may end.
    pub(super) fn cancel(&self, id: &Id) {
        lock(&self.0).open.retain(|_, stream| {
            stream.owed -= usize::from(stream.owed > 0 && stream.ids.contains(id));
            stream.owed > 0 || stream.ids.is_empty()
        });
    }

    /// Serves a GET: the general stream, or the rest of the stream that had this event. Returns what
    /// was missed, and what is to come. A newer connection takes over from an older.
    pub(super) fn attach(&self, last_event: Option<&str>) -> (Vec<Bytes>, mpsc::Receiver<Piece>) {
        let routes = &mut *lock(&self.0);
        let place = last_event.and_then(|id| id.split_once('-'));
        let place =
            place.and_then(|(stream, event)| stream.parse::<u64>().ok().zip(event.parse::<u64>().ok()));
        let wanted = place.map_or(GENERAL, |(stream, _)| stream);
        let mut missed = Vec::new();
        for (stream, event, bytes, was_taken) in &mut routes.history {
            if *stream == wanted && place.map_or(!*was_taken, |(_, last)| *event > last) {
                missed.push(bytes.clone());
                *was_taken = true;
            }
        }
        let (sender, receiver) = mpsc::channel(BACKLOG);
        if let Some(stream) = routes.open.get_mut(&wanted) {
            stream.pieces = Some(sender.clone());
        }
        (missed, receiver)
    }
}

type Parcel = (mpsc::Sender<Piece>, Piece);

impl Routes {
    fn route(&mut self, delivery: Delivery) -> Vec<Parcel> {
        match delivery {
            Delivery::Message { frame, answers } => self.send(frame, answers).into_iter().collect(),
            Delivery::Part { frame, is_last } => self.send_part(&frame, is_last).into_iter().collect(),
            Delivery::Disconnect { exchange: Some(exchange) } if self.style != Style::Single => {
                self.open.remove(&exchange);
                Vec::new()
            }
            Delivery::Disconnect { .. } => {
                self.open.clear();
                Vec::new()
            }
            Delivery::Exit(_) => std::mem::take(&mut self.open)
                .into_values()
                .filter_map(|stream| Some((stream.pieces?, Piece::Reset)))
                .collect(),
        }
    }

    /// The exchange that a frame belongs to. A server on stdio does not say, so its ids must.
    fn exchange_of(&self, frame: &Frame) -> Option<u64> {
        if let Some(exchange) = frame.exchange.filter(|exchange| self.open.contains_key(exchange)) {
            return Some(exchange);
        }
        let newest = |is_it: &dyn Fn(&Stream) -> bool| {
            self.open.iter().rfind(|(_, stream)| is_it(stream)).map(|(exchange, _)| *exchange)
        };
        let message = frame.messages().next()?;
        let answered = message.id().filter(|_| message.kind() == Kind::Response);
        match (answered.or_else(|| message.meta(mcp::SUBSCRIPTION_ID)), message.progress_of()) {
            (Some(id), _) => Id::meant_by(id).find_map(|id| newest(&|stream| stream.ids.contains(&id))),
            (_, Some(token)) => {
                Id::meant_by(token).find_map(|token| newest(&|stream| stream.tokens.contains(&token)))
            }
            _ if message.kind() == Kind::Request || message.method() == "notifications/message" => {
                newest(&|stream| {
                    stream.accepts == Accepts::Events
                        && !stream.is_listening
                        && stream.pieces.as_ref().is_some_and(|it| !it.is_closed())
                })
            }
            _ => None,
        }
    }

    fn send(&mut self, mut frame: Frame, answers: usize) -> Option<Parcel> {
        // A JSON body holds the answer alone.
        let fits = |stream: &Stream| stream.accepts != Accepts::OnlyJson || frame.method().is_empty();
        let exchange = self.exchange_of(&frame).filter(|exchange| self.open.get(exchange).is_some_and(fits));
        let Some(stream) = exchange.and_then(|exchange| self.open.get_mut(&exchange)) else {
            // The general stream is not for responses, nor for whatever else a server prints on stdout.
            let has_place =
                self.style == Style::Single || (self.style == Style::Resumable && !frame.method().is_empty());
            return has_place.then(|| self.send_event(GENERAL, &frame))?;
        };
        stream.owed = stream.owed.saturating_sub(answers);
        if let Some(original) = &stream.original {
            frame = frame.about(original).unwrap_or(frame);
        }
        let came_as_event = frame
            .http
            .as_ref()
            .and_then(|http| http.headers.get("content-type"))
            .is_some_and(|kind| kind.starts_with(EVENT_STREAM));
        let is_refusal = frame.status().is_some_and(|status| status >= 300);
        let is_whole = match self.style {
            Style::Single => is_refusal,
            _ => {
                stream.owed == 0
                    && !stream.has_begun
                    && (frame.error().is_some() || !came_as_event || stream.accepts != Accepts::Events)
            }
        };
        let (exchange, is_over) = (exchange?, stream.owed == 0 || self.style == Style::Single);
        let parcel = match self.style {
            _ if is_whole => stream.pieces.clone().map(|pieces| (pieces, Piece::Answer(Box::new(frame)))),
            Style::Single => self.send_event(GENERAL, &frame),
            _ => self.send_event(exchange, &frame),
        };
        if is_over {
            self.open.remove(&exchange);
        }
        parcel
    }

    fn send_event(&mut self, exchange: u64, frame: &Frame) -> Option<Parcel> {
        let stream = self.open.get_mut(&exchange)?;
        let is_first = !std::mem::replace(&mut stream.has_begun, true);
        let mut event = Vec::new();
        if is_first && stream.is_primed {
            event.extend(format!("id: {exchange}-0\nretry: 1000\ndata: \n\n").bytes());
        }
        let primed = event.len();
        self.last_event += 1;
        event.extend(b"event: message\n");
        if self.style == Style::Resumable {
            event.extend(format!("id: {exchange}-{}\n", self.last_event).bytes());
        }
        let body = frame.compact();
        let mut rest = &body[..];
        while let Some(at) = memchr::memchr2(b'\n', b'\r', rest) {
            event.extend([b"data: ", &rest[..at], b"\n"].concat());
            rest = &rest[at + 1..];
        }
        let event = Bytes::from([&*event, b"data: ", rest, b"\n\n"].concat());
        let pieces = stream.pieces.clone().filter(|pieces| !pieces.is_closed());
        if self.style == Style::Resumable {
            while self.history_bytes > MOST_REMEMBERED
                && let Some((_, _, oldest, _)) = self.history.pop_front()
            {
                self.history_bytes -= oldest.len();
            }
            self.history_bytes += event.len() - primed;
            self.history.push_back((exchange, self.last_event, event.slice(primed..), pieces.is_some()));
        }
        Some((pieces?, Piece::Chunk(event)))
    }

    fn send_part(&mut self, part: &Frame, is_last: bool) -> Option<Parcel> {
        let own = part.exchange?;
        let stream = self.open.get_mut(if self.style == Style::Single { &GENERAL } else { &own })?;
        let opening: &[u8] = if std::mem::replace(&mut stream.is_mid_event, !is_last) {
            b""
        } else {
            b"event: message\ndata: "
        };
        let chunk = [opening, part.bytes(), if is_last { b"\n\n" } else { b"" }].concat();
        let pieces = stream.pieces.clone();
        if is_last || self.style == Style::Single {
            self.open.remove(&own);
        }
        Some((pieces?, Piece::Chunk(chunk.into())))
    }
}

struct Router(Streams);

impl Outlet<Delivery> for Router {
    fn send(&mut self, delivery: Delivery) -> BoxFuture<'_, io::Result<()>> {
        let parcels = lock(&self.0.0).route(delivery);
        // A connection that has gone is not the end of the session: the client may come back.
        let slow = parcels.into_iter().filter_map(|(pieces, piece)| match pieces.try_send(piece) {
            Err(TrySendError::Full(piece)) => Some(async move { pieces.send(piece).await }),
            _ => None,
        });
        Box::pin(join_all(slow).map(|_| Ok(())))
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        lock(&self.0.0).open.clear();
    }
}
