//! Where a session breaks JSON-RPC or MCP.

use std::collections::{HashMap, HashSet};

use mcpreel_cassettes::{Event, Frame, Id, Kind, Pending, Side, json::Json, mcp, text::excerpt};

use super::{Check, Finding};
use crate::drift::{Cassette, catalog};

const ONLY_REVISION_WITH_BATCHES: &str = "2025-03-26";

pub(super) fn check(cassette: &Cassette) -> Vec<Finding> {
    let mut sessions = HashMap::<_, Session>::new();
    let mut findings = Vec::new();
    for line in cassette.lines() {
        let session = sessions.entry(line.session.clone()).or_default();
        let mut report = |message| findings.push(Finding::new(Check::Protocol, line.number, message));
        match &line.event {
            Event::Message(side, frame) => {
                session.frame(*side, frame, &mut |what| report(format!("the {} {what}", side.name())));
            }
            Event::End(end) if end.died => {
                let is_wanted =
                    |request: &Frame| request.id().is_none_or(|id| !session.cancelled.contains(&id.into()));
                let left = session.pending[Side::Client as usize].drain().filter(is_wanted);
                let mut left: Vec<_> = left.map(|request| request.title()).collect();
                left.sort();
                for title in &left {
                    report(format!("the server went away without answering {title}"));
                }
            }
            _ => {}
        }
    }
    findings
}

#[derive(Default)]
struct Session {
    /// The client's, then the server's.
    pending: [Pending<Frame>; 2],
    used_ids: [HashSet<Id>; 2],
    /// The client's requests that need no answer any more. One may still come.
    cancelled: HashSet<Id>,
    /// The latest progress under each token in use.
    progress: HashMap<(Side, Id), f64>,
    /// What the handshake agreed on.
    revision: Option<String>,
    is_stateless: bool,
    /// A request that needed the handshake, if that is still to come.
    early: Option<String>,
}

impl Session {
    fn frame(&mut self, side: Side, frame: &Frame, report: &mut dyn FnMut(String)) {
        let shown = || excerpt(&String::from_utf8_lossy(&frame.body()), 60);
        match frame.kind() {
            Kind::Junk if frame.body().trim_ascii().is_empty() => return,
            Kind::Junk => return report(format!("sent something that is not JSON: {}", shown())),
            _ if !frame.is_json() => report(format!("sent NaN or Infinity, which is not JSON: {}", shown())),
            Kind::Batch
                if self.is_stateless
                    || self.revision.as_ref().is_some_and(|it| it != ONLY_REVISION_WITH_BATCHES) =>
            {
                report(format!("sent a batch, which only {ONLY_REVISION_WITH_BATCHES} allows"));
            }
            _ if frame.is_unclean() => report("sent a byte order mark".into()),
            _ => {}
        }
        for message in frame.messages() {
            let version = message.json().and_then(|json| json.get("jsonrpc"));
            match message.kind() {
                Kind::Request => self.request(side, &message, report),
                Kind::Response => self.response(side, &message, report),
                Kind::Notification => self.notification(side, &message, report),
                _ => {
                    return report(format!(
                        "sent JSON that is no request, notification or response: {}",
                        shown()
                    ));
                }
            }
            if !version.is_some_and(|version| version.is("2.0")) {
                report(r#"sent a message without "jsonrpc":"2.0""#.into());
            }
            if message.params().is_some_and(|params| !params.is_object()) {
                report(format!("sent {} with params that are no object", message.title()));
            }
        }
    }

    fn request(&mut self, side: Side, request: &Frame, report: &mut dyn FnMut(String)) {
        let (own, title) = (side as usize, request.title());
        let id = request.id().unwrap_or(Json::NULL);
        let shown = excerpt(&id.to_string(), 60);
        if !id.is_string() && Json::parse(&id.canonical()).and_then(Json::as_number::<i128>).is_none() {
            report(format!("sent {title} with the id {shown}, which is neither a string nor an integer"));
        }
        // Over HTTP, clients without a session share ids.
        let is_reused = !self.used_ids[own].insert(id.into()) && request.exchange.is_none();
        let is_waiting = self.pending[own].get_mut(&id.into()).is_some();
        if is_reused && (is_waiting || !request.is_stateless()) {
            report(format!("used the id {shown} again, for {title}"));
        }
        match (side, &*request.method()) {
            (Side::Server, _) if self.is_stateless => {
                report(format!("sent the request {title} in a stateless session"))
            }
            (Side::Server, _) | (_, "ping" | "server/discover") => {}
            (_, "initialize") => {
                self.is_stateless = false;
                if let Some(early) = self.early.take() {
                    report(format!("sent {early} before initialize"));
                }
            }
            _ if request.is_stateless() => self.is_stateless = self.revision.is_none(),
            _ if self.revision.is_none() => _ = self.early.get_or_insert(title),
            _ => {}
        }
        if let Some(token) = request.meta("progressToken") {
            self.progress.insert((side, token.into()), f64::NEG_INFINITY);
        }
        self.pending[own].open(request, request.detached());
    }

    fn notification(&mut self, side: Side, message: &Frame, report: &mut dyn FnMut(String)) {
        self.cancelled.extend(message.cancels().filter(|_| side == Side::Client).map(Id::from));
        let Some(token) = message.progress_of() else { return };
        let value = message.param("progress").and_then(Json::as_number::<f64>);
        match (self.progress.get_mut(&(side.other(), token.into())), value) {
            (None, _) => report("reported progress for no request that is waiting".into()),
            (_, None) => report("reported progress without a number".into()),
            (Some(last), Some(value)) if value <= *last && message.exchange.is_none() => {
                report("reported progress that does not rise".into());
            }
            (Some(last), Some(value)) => *last = value,
        }
    }

    fn response(&mut self, side: Side, response: &Frame, report: &mut dyn FnMut(String)) {
        if let Some(error) = response.error() {
            if response.error_code().is_none() || !error.get("message").is_some_and(Json::is_string) {
                report("sent an error without an integer code and a message".into());
            }
            if response.result().is_some() {
                report("sent a response with both a result and an error".into());
            }
        }
        let id = response.id().unwrap_or(Json::NULL);
        let Some(request) = self.pending[side.other() as usize].close(response) else {
            // Whoever cannot read a request cannot name it, and nor can HTTP when it refuses one.
            if !(response.error().is_some() && (id == Json::NULL || response.status() >= Some(400))) {
                report(format!(
                    "answered the id {}, for which no request was waiting",
                    excerpt(&id.to_string(), 60)
                ));
            }
            return;
        };
        if request.id().map(Id::from) != Some(id.into()) {
            report(format!("answered {} with its id as a string", request.title()));
        }
        // A server of the handshake era may take the stateless form for its own.
        if request.is_stateless() && self.revision.is_none() {
            for flaw in stateless_flaws(&request, response) {
                report(format!("answered {} {flaw}", request.title()));
            }
        }
        let Some(result) = response.result() else { return };
        let is_task = result.get("task").is_some() || result.get("taskId").is_some();
        if let Some(token) = request.meta("progressToken")
            && !is_task
            && request.exchange.is_none()
        {
            self.progress.remove(&(side.other(), token.into()));
        }
        let mut lacks = |what: &str| report(format!("answered {} without {what}", request.title()));
        if !result.is_object() {
            return lacks("an object as its result");
        }
        if is_task || !mcp::is_complete(result) {
            return;
        }
        let method = request.method();
        if method == "initialize" {
            self.revision = result.get("protocolVersion").and_then(Json::as_str).map(Into::into);
        }
        let listing = catalog::Kind::listed_by(&method);
        let needed: &[&str] = match &*method {
            "initialize" => &["protocolVersion", "capabilities", "serverInfo"],
            "server/discover" => &["supportedVersions", "capabilities"],
            _ => &[],
        };
        for key in needed.iter().filter(|key| result.get(key).is_none()) {
            lacks(key);
        }
        let list = match &*method {
            "tools/call" => Some(("content", "type")),
            "resources/read" => Some(("contents", "uri")),
            "prompts/get" => Some(("messages", "role")),
            _ => listing.map(|kind| (kind.list, kind.key)),
        };
        let Some((list, key)) = list else { return };
        let Some(items) = result.get(list).filter(|items| items.is_array()) else {
            return lacks(&format!("a list of {list}"));
        };
        if items.items().any(|item| !item.get(key).is_some_and(Json::is_string)) {
            lacks(&format!("a {key} in each item of {list}"));
        }
        let is_typed = |tool: Json| tool.at(&["inputSchema", "type"]).is_some_and(|kind| kind.is("object"));
        if method == "tools/list" && !items.items().all(is_typed) {
            lacks("an inputSchema of type object for each tool");
        }
        let mut names = HashSet::new();
        for name in items.items().filter(|_| listing.is_some()).filter_map(|item| item.get(key)?.as_str()) {
            if !names.insert(name.clone()) {
                report(format!("listed {} twice in {method}", excerpt(&name, 60)));
            }
        }
    }
}

/// What only the stateless revision demands of a response, each as the end of a sentence.
fn stateless_flaws(request: &Frame, response: &Frame) -> Vec<String> {
    if let Some(code @ (mcp::RESOURCE_NOT_FOUND | mcp::URL_ELICITATION_REQUIRED)) = response.error_code() {
        return vec![format!("with the error {code}, which {} has dropped", mcp::STATELESS_REVISION)];
    }
    let Some(result) = response.result().filter(|result| result.is_object()) else { return Vec::new() };
    let Some(kind) = result.get("resultType") else { return vec!["without resultType".into()] };
    let method = request.method();
    let asks = result.get("inputRequests").is_some_and(|requests| requests.members().next().is_some());
    match &*kind.as_str().unwrap_or_default() {
        "complete" if mcp::is_cacheable(&method) => {
            let missing = ["ttlMs", "cacheScope"].into_iter().filter(|key| result.get(key).is_none());
            missing.map(|key| format!("without {key}")).collect()
        }
        "input_required" if !asks && result.get("requestState").is_none() => {
            vec!["with input_required, and neither inputRequests nor requestState".into()]
        }
        "complete" | "input_required" | "task" => Vec::new(),
        _ => vec![format!("with the unknown resultType {}", excerpt(&kind.to_string(), 60))],
    }
}
