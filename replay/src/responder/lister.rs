//! Learns a live server's tools, and asks for them if a stub needs them before the client has asked.
//!
//! A stub's answer depends on its tool's output schema. And so the recording gets a listing to check stubs against.

use std::time::Duration;

use mcpreel_cassettes::{Frame, Kind, Side, json::Json};

use crate::{Action, Env, Ledger, Time};

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_PAGES: usize = 100;

/// `T` is what waits for the listing.
pub(super) struct Lister<T> {
    /// The last handshake and the last listing that went to the server, until they are answered.
    watched: Vec<Frame>,
    has_tools: bool,
    /// False behind a reverse proxy, which sends only what its client does.
    pub(super) may_ask: bool,
    pages_asked: usize,
    /// Our own request, whose answer the client must not get.
    asked: Option<Frame>,
    held: Vec<T>,
    pub(super) deadline: Option<Time>,
}

impl<T> Lister<T> {
    pub(super) fn new() -> Self {
        Self {
            watched: Vec::new(),
            has_tools: false,
            may_ask: true,
            pages_asked: 0,
            asked: None,
            held: Vec::new(),
            deadline: None,
        }
    }

    /// Show it all that goes to the server and comes from it.
    pub(super) fn watch(&mut self, side: Side, frame: &Frame, ledger: &mut Ledger) {
        if side == Side::Client {
            if frame.kind() == Kind::Request && matches!(&*frame.method(), "initialize" | "tools/list") {
                self.watched.retain(|earlier| earlier.method() != frame.method());
                self.watched.push(frame.detached());
            }
        } else if let Some(request) = self.watched.extract_if(.., |request| frame.answers(request)).next() {
            match &*request.method() {
                "initialize" => {
                    self.has_tools =
                        frame.result().is_some_and(|it| it.at(&["capabilities", "tools"]).is_some())
                }
                _ => ledger.stubs.listing.add_page(frame),
            }
        }
    }

    /// Whether the answer to this call must wait for a listing. It asks for one if none is on its way.
    pub(super) fn asks_before(&mut self, call: &Frame, env: &mut Env) -> bool {
        let is_needed = call.tool().is_some() && !env.ledger.stubs.listing.is_whole;
        if is_needed && self.may_ask && self.pages_asked == 0 && (self.has_tools || call.is_stateless()) {
            self.deadline = Some(env.now + PATIENCE);
            self.ask(call, None, env);
        }
        self.deadline.is_some()
    }

    pub(super) fn hold(&mut self, waiting: T) {
        self.held.push(waiting);
    }

    fn ask(&mut self, like: &Frame, cursor: Option<Json>, env: &mut Env) {
        self.pages_asked += 1;
        let mut request = like.list_tools(&format!("mcpreel-tools-{}", self.pages_asked), cursor);
        request.exchange = None;
        env.actions.push(Action::Forward(self.asked.insert(request).clone()));
    }

    /// If this answers our own request, returns what need wait no longer.
    pub(super) fn take_answer(&mut self, frame: &Frame, env: &mut Env) -> Option<Vec<T>> {
        let request = self.asked.take_if(|request| frame.answers(request))?;
        env.ledger.stubs.listing.add_page(frame);
        let Some(cursor) = frame.next_cursor().filter(|_| self.pages_asked < MOST_PAGES) else {
            return Some(self.release());
        };
        self.ask(&request, Some(cursor), env);
        Some(Vec::new())
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asked.is_some()
    }

    pub(super) fn release(&mut self) -> Vec<T> {
        self.deadline = None;
        std::mem::take(&mut self.held)
    }
}
