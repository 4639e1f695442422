//! Pairs responses with the requests that they answer.

use std::{
    collections::{VecDeque, hash_map::Entry},
    io::Read,
    sync::Arc,
};

use foldhash::HashMap;

use crate::{Error, Event, Frame, Id, Kind, Reader, Side};

/// The requests of one side of one session that still wait for a response.
pub struct Pending<T> {
    waiting: HashMap<Id, VecDeque<(Option<u64>, T)>>,
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self { waiting: HashMap::default() }
    }
}

impl<T> Pending<T> {
    pub fn open(&mut self, request: &Frame, value: T) {
        if let Some(id) = request.id() {
            self.waiting.entry(id.into()).or_default().push_back((request.exchange, value));
        }
    }

    /// Takes out the request that `response` answers. Stateless HTTP clients share ids, so the
    /// exchange decides between equals, and then age.
    pub fn close(&mut self, response: &Frame) -> Option<T> {
        let id = Id::meant_by(response.id()?).find(|id| self.waiting.contains_key(id))?;
        let Entry::Occupied(mut equals) = self.waiting.entry(id) else { return None };
        let index = equals.get().iter().position(|(exchange, _)| *exchange == response.exchange);
        let closed = equals.get_mut().remove(index.unwrap_or(0));
        if equals.get().is_empty() {
            equals.remove();
        }
        closed.map(|(_, value)| value)
    }

    /// The newest request with this id.
    pub fn get_mut(&mut self, id: &Id) -> Option<&mut T> {
        self.waiting.get_mut(id)?.back_mut().map(|(_, value)| value)
    }

    /// Takes out every request, in no particular order.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.waiting.drain().flat_map(|(_, equals)| equals).map(|(_, value)| value)
    }
}

/// A request, and its response if one came.
#[derive(Clone, Debug)]
pub struct Call {
    pub session: Arc<str>,
    /// Who asked.
    pub side: Side,
    /// The request's line.
    pub line: usize,
    pub ms: f64,
    pub request: Frame,
    pub response: Option<Frame>,
    /// Milliseconds until the response.
    pub duration: Option<f64>,
}

impl Call {
    /// Whether a program meant to make it.
    pub(crate) fn is_real(&self) -> bool {
        self.side == Side::Client && !crate::mcp::is_housekeeping(&self.request.method())
    }
}

/// The calls of a cassette, each as soon as it is answered or its session ends. Only requests that
/// are waiting stay in memory.
pub struct Calls<R> {
    reader: Reader<R>,
    pending: HashMap<(Arc<str>, Side), Pending<Call>>,
    ready: VecDeque<Call>,
}

impl<R: Read> Calls<R> {
    pub fn new(reader: Reader<R>) -> Self {
        Self { reader, pending: HashMap::default(), ready: VecDeque::new() }
    }

    fn give_up(&mut self, session: Option<&str>) {
        let ended = self.pending.extract_if(|(own, _), _| session.is_none_or(|session| **own == *session));
        let mut unanswered: Vec<_> =
            ended.flat_map(|(_, mut calls)| calls.drain().collect::<Vec<_>>()).collect();
        unanswered.sort_by_key(|call| call.line);
        self.ready.extend(unanswered);
    }
}

impl<R: Read> Iterator for Calls<R> {
    type Item = Result<Call, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let line = match self.reader.next() {
                Some(Ok(line)) => line,
                Some(Err(error)) => return Some(Err(error)),
                None => {
                    self.give_up(None);
                    break;
                }
            };
            let (side, frame) = match line.event {
                Event::Message(side, frame) => (side, frame),
                Event::End(_) => {
                    self.give_up(Some(&line.session));
                    continue;
                }
                _ => continue,
            };
            for message in frame.messages() {
                let session = line.session.clone();
                if message.kind() == Kind::Request {
                    let pending = self.pending.entry((session.clone(), side)).or_default();
                    let (request, ms) = (message.detached(), line.ms);
                    let call = Call {
                        session,
                        side,
                        line: line.number,
                        ms,
                        request,
                        response: None,
                        duration: None,
                    };
                    pending.open(&message, call);
                } else if message.kind() == Kind::Response
                    && let Some(pending) = self.pending.get_mut(&(session, side.other()))
                    && let Some(call) = pending.close(&message)
                {
                    self.ready.push_back(Call {
                        response: Some(message),
                        duration: Some(line.ms - call.ms),
                        ..call
                    });
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
