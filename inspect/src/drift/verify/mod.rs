//! Decides what of a cassette is sent to the live server, and judges what comes back.
//!
//! The caller does the talking. For each [`Session`] it opens a connection and calls
//! [`Verification::begin`]; then, for each call, [`Verification::prepare`] and [`Verification::judge`].

mod polls;
mod report;
mod session;
mod update;
mod wire;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use mcpreel_cassettes::{
    Call, Event, Frame, Redaction, Side, json::Json, mcp, placeholder::Origin, text::excerpt,
};
use polls::Polls;
use report::Skipped;
pub use report::Verified;
pub use session::Session;
use update::Update;
use wire::Wire;

use super::{
    Cassette,
    catalog::{self, Catalog},
    change::{Change, Impact, Kind},
    compare::{Comparison, Options, complaint},
};

/// What may be sent besides listings, reads, and tools that are marked read-only.
#[derive(Clone, Default)]
pub struct Reach {
    pub all: bool,
    pub tools: Vec<String>,
    /// Globs for the tools that count as marked.
    pub read_only: Vec<String>,
}

pub struct Resend {
    pub request: Frame,
    /// A listing, of which every page is wanted.
    pub is_paged: bool,
    /// How long the recorded client waited before it polled again.
    pub pause: Duration,
    /// How long to keep asking until the answer [is the recorded one](Verification::is_settled).
    pub patience: Duration,
}

/// A cassette's bytes as they were read, and with the live answers in them.
pub struct Updated {
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

pub struct Verification {
    cassette: Cassette,
    bytes: Vec<u8>,
    /// The server's answered requests, by their key.
    questions: HashMap<Vec<u8>, Vec<Call>>,
    comparison: Comparison,
    reach: Reach,
    redaction: Redaction,
    wire: Wire,
    /// What the live server says of its tools now. A recorded promise may no longer hold.
    live_tools: Catalog,
    /// The recorded listings that were asked for again, and the live ones.
    catalogs: [Catalog; 2],
    /// The listings whose latest first page was sent.
    paging: HashSet<String>,
    /// The lines of the server's `list_changed` notifications, by method.
    announcements: HashMap<String, BTreeSet<usize>>,
    polls: Polls,
    /// The line of the first write that was skipped. From there on, the live server's state is not the recorded one.
    behind_since: Option<usize>,
    /// The calls whose latest answer was not the recorded one.
    drifted: HashSet<String>,
    /// The lines of the server's recorded requests whose replies have been given.
    replied: HashSet<usize>,
    /// The tools that were sent, and those of them that gave an answer.
    sent_tools: HashSet<String>,
    answering: HashSet<String>,
    sent: usize,
    by_shape: usize,
    skipped: Vec<Skipped>,
    update: Update,
}

impl Verification {
    pub fn new(mut cassette: Cassette, options: Options, reach: Reach, redaction: Redaction) -> Self {
        let (bytes, mut questions) = (cassette.detach(), HashMap::<_, Vec<_>>::new());
        for entry in cassette.entries.iter().filter(|it| it.side == Side::Server && it.duration().is_some()) {
            let call = cassette.call(entry);
            questions.entry(options.key(&call.request)).or_default().push(call);
        }
        let mut announcements = HashMap::<_, BTreeSet<_>>::new();
        for line in cassette.lines() {
            if let Event::Message(Side::Server, frame) = &line.event
                && frame.method().ends_with("/list_changed")
            {
                announcements.entry(frame.method().into_owned()).or_default().insert(line.number);
            }
        }
        Self {
            comparison: Comparison::new(&cassette, options),
            wire: Wire::new(&bytes, redaction.clone()),
            redaction,
            cassette,
            bytes,
            questions,
            reach,
            live_tools: Catalog::default(),
            catalogs: Default::default(),
            paging: HashSet::new(),
            announcements,
            polls: Polls::default(),
            behind_since: None,
            drifted: HashSet::new(),
            replied: HashSet::new(),
            sent_tools: HashSet::new(),
            answering: HashSet::new(),
            sent: 0,
            by_shape: 0,
            skipped: Vec::new(),
            update: Update::default(),
        }
    }

    /// The sessions that have a real call, oldest first.
    pub fn sessions(&self) -> Vec<Session> {
        Session::all_of(&self.cassette)
    }

    /// Takes the live server's answer to the opening, and the pages of its tools.
    pub fn begin(&mut self, session: &Session, live_opening: &Frame, tools: &[Frame]) {
        if self.sent + self.skipped.len() == 0
            && let Some(recorded) = self.cassette.opening()
        {
            let before = self.comparison.changes.changes.len();
            self.comparison.capabilities(&recorded, live_opening);
            if self.comparison.changes.changes.len() > before {
                self.update.capabilities(&self.cassette, &self.wire.hide(&self.wire.store(live_opening)));
            }
        }
        self.live_tools = Catalog::default();
        for page in tools {
            self.live_tools.add(catalog::Kind::TOOLS, page);
        }
        self.polls = Polls::of(&session.calls, |request| self.is_read(request));
    }

    fn is_marked(&self, request: &Frame, hint: &str) -> bool {
        request
            .tool()
            .and_then(|name| self.live_tools.tool(&name))
            .is_some_and(|tool| tool["annotations"][hint] == true)
    }

    fn is_read(&self, request: &Frame) -> bool {
        let is_named = |tool: &str| {
            self.reach.read_only.iter().any(|glob| wildmatch::WildMatch::new(glob).matches(tool))
        };
        mcp::is_read(&request.method())
            || self.is_marked(request, "readOnlyHint")
            || request.tool().is_some_and(|tool| is_named(&tool))
    }

    /// The request to send, or `None` to go on. The error names a value that the user must give.
    pub fn prepare(&mut self, call: &Call) -> Result<Option<Resend>, String> {
        let (request, method) = (&call.request, call.request.method());
        let listing = catalog::Kind::listed_by(&method);
        if let Some(kind) = listing
            && request.param("cursor").is_some_and(Json::is_string)
        {
            if let Some(page) = call.response.as_ref()
                && self.paging.contains(&*method)
            {
                self.catalogs[0].add(kind, &self.comparison.options.without_ignored(page));
                self.update.later_page(call);
            }
            return Ok(None);
        }
        if let Some(reason) = self.reason_to_skip(call) {
            self.skip(call, reason);
            return Ok(None);
        }
        let (pause, patience) = self.polls.timing(call);
        let may_repeat = self.behind_since.is_none()
            && (self.is_read(request) || self.is_marked(request, "idempotentHint"));
        let request = self.wire.reveal(&self.comparison.links.forward(request)).map_err(|missing| {
            let name = missing.name;
            let or_else =
                if missing.origin == Origin::Secret { ", or set it in the environment" } else { "" };
            format!(
                "{}, line {}: {} needs the value of {name}; give --var {name}=VALUE{or_else}",
                self.cassette.path.display(),
                call.line,
                request.title()
            )
        })?;
        self.sent += 1;
        self.sent_tools.extend(call.request.tool().map(Into::into));
        let patience = if may_repeat { patience } else { Duration::ZERO };
        Ok(Some(Resend { request, is_paged: listing.is_some(), pause, patience }))
    }

    pub fn skip(&mut self, call: &Call, reason: String) {
        self.note_not_applied(call);
        self.update.mark_stale(call);
        self.skipped.push(Skipped { subject: call.request.title(), line: call.line, message: reason });
    }

    /// For a request that the live server did not get, or did not answer.
    fn note_not_applied(&mut self, call: &Call) {
        let request = &call.request;
        if !self.is_read(request) && !mcp::is_subscription(&request.method()) {
            self.behind_since.get_or_insert(call.line);
        }
        self.paging.remove(&*request.method());
    }

    /// Whether the recorded server had announced a change to this listing since a write that the live one lacks.
    fn follows_a_change(&self, call: &Call) -> bool {
        let method = call.request.method();
        let announced = method
            .strip_suffix("/list")
            .and_then(|area| self.announcements.get(&format!("notifications/{area}/list_changed")));
        announced
            .zip(self.behind_since)
            .is_some_and(|(lines, since)| lines.range(since..call.line.max(since)).next().is_some())
    }

    fn reason_to_skip(&self, call: &Call) -> Option<String> {
        let request = &call.request;
        let is_named = request.tool().is_some_and(|name| self.reach.tools.iter().any(|tool| *tool == name));
        let reason = if call.response.is_none() || request.is_listening() {
            "no answer to it was recorded"
        } else if !(self.reach.all || is_named || self.is_read(request)) {
            return Some(match request.tool() {
                Some(name) if self.live_tools.tool(&name).is_none() => {
                    "the server does not list this tool".into()
                }
                Some(_) => "not marked read-only; --tool or --all sends it".into(),
                None => "it may have effects; --all sends it".into(),
            });
        } else if let Some(value) = self.comparison.links.lacking(request) {
            return Some(format!("it needs {}, which no live answer gave", excerpt(&value, 40)));
        } else if request.param("inputResponses").is_some() && self.drifted.contains(&request.title()) {
            "it answers a question that the server no longer asks"
        } else if self.behind_since.is_some()
            && (request.method() == "resources/list" || self.follows_a_change(call))
        {
            "it follows a skipped write"
        } else {
            return None;
        };
        Some(reason.into())
    }

    /// A live message as the cassette would hold it: with the recorded ids, and without secrets.
    fn as_recorded(&mut self, live: &Frame, answers: Option<&Call>) -> Frame {
        let stored = self.wire.store(live);
        // Shown before a link hides it, a secret is known wherever else it turns up.
        self.wire.hide(&stored);
        if let Some(call) = answers {
            self.comparison.links.learn(call, &stored);
        }
        self.wire.hide(&self.comparison.links.back(&stored))
    }

    /// Whether the last poll of a series has the answer that the recorded one had.
    pub fn is_settled(&mut self, call: &Call, answer: &Frame) -> bool {
        let answer = self.as_recorded(answer, Some(call));
        call.response
            .iter()
            .all(|recorded| self.comparison.between(recorded, &answer, false).changes.is_empty())
    }

    /// Takes the live answer: one message, or the pages of a listing.
    pub fn judge(&mut self, call: &Call, pages: &[Frame]) {
        let listing = catalog::Kind::listed_by(&call.request.method());
        let answers = Some(call).filter(|_| listing.is_none());
        let live = pages.last();
        let pages: Vec<_> = pages.iter().map(|page| self.as_recorded(page, answers)).collect();
        let Some((recorded, answer)) = call.response.as_ref().zip(pages.last()) else { return };
        let options = &self.comparison.options;
        self.paging.remove(&*call.request.method());
        if let Some(kind) = listing
            && !recorded.is_failure()
            && !answer.is_failure()
        {
            self.paging.insert(kind.method.into());
            self.catalogs[0].add(kind, &options.without_ignored(recorded));
            for page in &pages {
                self.catalogs[1].add(kind, &options.without_ignored(page));
            }
            return self.update.listing(call, kind, &pages);
        }
        let [failed, fails] = [recorded, answer].map(|answer| answer.is_error(&options.error_when));
        if !answer.is_failure() {
            self.answering.extend(call.request.tool().map(Into::into));
        }
        let is_unsure = self.behind_since.is_some() && listing.is_none();
        if is_unsure && failed != fails {
            self.sent -= 1;
            return self.skip(call, format!("it follows a skipped write, and says: {}", complaint(answer)));
        }
        self.by_shape += usize::from(is_unsure && !options.shape);
        // Before the last poll, the live server may be at any stage that the recorded one went through.
        let stages =
            self.polls.stages(call).into_iter().map(|stage| self.comparison.between(stage, answer, true));
        let closest = stages.min_by_key(|found| found.changes.len());
        let found = closest.unwrap_or_else(|| self.comparison.between(recorded, answer, is_unsure));
        if found.changes.is_empty() {
            self.drifted.remove(&call.request.title());
        } else {
            self.drifted.insert(call.request.title());
            if is_unsure {
                self.update.cannot_mend(call, "it follows a skipped write; --all sends that too");
            } else if fails && !failed {
                self.update.cannot_mend(call, "the call fails now; if it should, record the cassette again");
            } else if recorded.status().is_some_and(|status| status >= 400) {
                self.update
                    .cannot_mend(call, "it was recorded with an HTTP error; record the cassette again");
            } else if live.is_some_and(|live| !self.wire.hides_as_much(recorded, live)) {
                self.update.cannot_mend(
                    call,
                    "it hides more than today's rules do; give its --redact, or record it again",
                );
            } else if !recorded.is_json() || !answer.is_json() {
                self.update.cannot_mend(call, "it holds NaN or Infinity; record the cassette again");
            } else {
                self.update.answer(call, answer);
            }
        }
        self.comparison.report(call, found);
    }

    /// Takes the reason why no answer came.
    pub fn unanswered(&mut self, call: &Call, why: &str) {
        let change = Change::new(Kind::Outcome, Impact::Breaking, self.wire.hide_text(why));
        self.comparison.changes.add(&call.request.title(), Some(call.line), change);
        self.note_not_applied(call);
        self.update.cannot_mend(call, "no answer came");
    }

    /// The recorded reply to a request of the server. A question that was never asked gets none.
    pub fn reply(&mut self, request: &Frame, during: Option<&Call>) -> Option<Frame> {
        let request = self.as_recorded(request, None);
        let same = self.questions.get(&self.comparison.options.key(&request)).into_iter().flatten();
        // The same question may have had another reply in another call.
        let is_in =
            |call: &Call| during.is_some_and(|own| own.session == call.session && own.line <= call.line);
        let recorded = same.min_by_key(|call| (!is_in(call), self.replied.contains(&call.line)));
        self.replied.extend(recorded.map(|call| call.line));
        let recorded = recorded.and_then(|call| call.response.as_ref());
        let reply = recorded.and_then(|reply| self.wire.reveal(&self.comparison.links.forward(reply)).ok());
        if let Some(call) = during
            && reply.is_none()
            && request.method() != "roots/list"
        {
            let params = excerpt(&request.params().unwrap_or(Json::NULL).to_string(), 120);
            let message =
                format!("the server asks {} {params}, to which the cassette has no reply", request.title());
            let change = Change::new(Kind::Added, Impact::Breaking, message);
            self.comparison.changes.add(&call.request.title(), Some(call.line), change);
            self.update.cannot_mend(call, "the server asks something new; record the cassette again");
        }
        reply
    }

    /// Hides the secrets in a message about the server.
    pub fn hide(&self, text: &str) -> String {
        self.wire.hide_text(text)
    }

    /// The report, and the cassette with the live answers in it, if any differ or its age does.
    pub fn finish(mut self, now: jiff::Timestamp) -> (Verified, Option<Updated>) {
        let changes = &mut self.comparison.changes;
        let before = changes.changes.len();
        self.catalogs[0].compare(&self.catalogs[1], self.comparison.options.shape, changes);
        if changes.changes.len() == before {
            self.update.discard_live_listings();
        }
        let tools: Vec<_> = self
            .cassette
            .real_entries()
            .filter(|it| it.tool().is_some())
            .map(|it| self.cassette.call(it))
            .collect();
        if self.catalogs[0].tools().is_none() && !tools.is_empty() {
            changes.note("new tools and changed schemas cannot be seen: the cassette has no tools/list");
            // A server need not list all its tools.
            let is_listed = |name: &str| {
                self.answering.contains(name)
                    || self.live_tools.tools().is_none_or(|tools| tools.items.contains_key(name))
            };
            let mut named = HashSet::new();
            for call in tools.iter().filter(|call| call.response.as_ref().is_some_and(|it| !it.is_failure()))
            {
                if let Some(name) =
                    call.request.tool().filter(|name| !is_listed(name) && named.insert(name.clone()))
                {
                    if !self.sent_tools.contains(&*name) {
                        changes.note(&format!(
                            "the tool {name} is not listed, and may be gone or only hidden; --tool sends it"
                        ));
                        continue;
                    }
                    changes.add(
                        &format!("tool {name}"),
                        None,
                        Change::new(Kind::Removed, Impact::Breaking, "removed"),
                    );
                    self.update.cannot_mend(call, "the tool is gone; record the cassette again");
                }
            }
        }
        self.comparison.changes.hide_secrets_of(&self.cassette, &self.redaction);
        let verified = Verified {
            cassette: self.cassette.path.clone(),
            ok: false,
            updated: false,
            sent: self.sent,
            has_skipped_all_tools: !tools.is_empty() && self.sent_tools.is_empty(),
            by_shape: self.by_shape,
            skipped: self.skipped,
            unmendable: self.update.unmendable(),
            found: self.comparison.changes,
        };
        let after = self.update.apply(&self.cassette, &self.bytes, now);
        (verified, after.map(|after| Updated { before: self.bytes, after }))
    }
}
