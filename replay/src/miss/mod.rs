//! Explains why a request has no answer, and how to mend that.

mod flags;
mod nearest;

use std::sync::Arc;

use mcpreel_cassettes::{
    Error, Frame, Selector,
    json::Json,
    text::{self, excerpt, shell_word},
};

use crate::{
    Action, Difference, Entry, Env, Lane, Ledger, Miss, Nearest, Note, Stub, Tape, tape::Source,
    variables::Variable,
};

/// In the range that JSON-RPC leaves to servers. Revision 2026-07-28 allows no new code there, but tests rely on this one.
pub const MISS_CODE: i64 = -32010;

/// Stands for the record mode in a command that is advised. The rest of that is the user's own text.
pub const MODE_MARK: &str = "@record-mode@";

const MOST_DIFFERENCES: usize = 10;

/// What the player found in place of an answer. The numbers are recordings.
pub(crate) enum Cause {
    NotRecorded,
    UsedUp(u32),
    Unanswered(u32),
    /// Two recordings that differ only in these variables, and in their answers.
    Ambiguous(u32, u32, Vec<Variable>),
    CannotCross(u32, String),
    OtherReply {
        recording: u32,
        asked: String,
        recorded: Source,
        received: Box<Frame>,
    },
    /// The live server would lack the effect of this replayed call.
    TooLateForLive(u32),
}

impl Miss {
    fn to_error(&self, id: Json) -> Frame {
        let error = serde_json::json!({"code": MISS_CODE, "message": format!("mcpreel: {}", self.message), "data": {
            "reason": self.reason, "nearest_line": self.nearest_line, "differences": self.differences,
        }});
        Frame::new(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#))
    }
}

/// Notes a miss and tells it. `awaits_answer` says that the client also gets it, as an error.
pub(crate) fn report(
    tape: &Tape,
    lane: &Lane,
    request: &Frame,
    awaits_answer: bool,
    cause: Cause,
    env: &mut Env,
) -> Result<(), Error> {
    let miss = Explainer { tape, ledger: env.ledger, lane }.explain(request, cause)?;
    tell(miss, request, awaits_answer, env);
    Ok(())
}

/// A stub's answer is to have a value that the request lacks.
pub(crate) fn report_lacking_value(stub: &Stub, path: &Selector, request: &Frame, env: &mut Env) {
    let call = env.ledger.secrets.hide_in_key(request).title();
    let message = format!(
        "no answer for {call}: {stub} puts in `{}`, and the request has nothing there\n  \
         Correct the path, or give the stub `when` with that path.",
        excerpt(&path.to_string(), 200)
    );
    let miss = Miss {
        reason: "stub_lacks_value".into(),
        call,
        nearest_line: None,
        differences: Vec::new(),
        setting: None,
        message,
    };
    tell(miss, request, true, env);
}

/// Notes where a request differs from the recording that it is played, if it does.
pub(crate) fn note_nearest(
    tape: &Tape,
    lane: &Lane,
    request: &Frame,
    index: u32,
    ledger: &mut Ledger,
) -> Result<(), Error> {
    let (call, source) = (ledger.secrets.hide_in_key(request).title(), tape.get(index).request);
    let mut differences = Explainer { tape, ledger, lane }.compare_request(index, request)?;
    differences.truncate(MOST_DIFFERENCES);
    if !differences.is_empty() {
        ledger.enter(Entry::Nearest(Nearest { call, line: source.line, differences }));
    }
    Ok(())
}

fn tell(miss: Miss, request: &Frame, awaits_answer: bool, env: &mut Env) {
    tracing::debug!("{}: a miss, {}", miss.call, miss.reason);
    env.actions.push(Action::Tell(miss.message.clone()));
    if awaits_answer && let Some(id) = request.id() {
        env.actions.push(miss.to_error(id).in_exchange_of(request).into());
    }
    env.ledger.enter(Entry::Miss(miss));
}

struct Explainer<'a> {
    tape: &'a Tape,
    ledger: &'a mut Ledger,
    lane: &'a Lane,
}

struct Explanation {
    reason: &'static str,
    nearest: Option<u32>,
    what: String,
    differences: Vec<Difference>,
    remedy: String,
    setting: Option<&'static str>,
}

impl Explainer<'_> {
    fn explain(mut self, request: &Frame, cause: Cause) -> Result<Miss, Error> {
        // First, since it shows which of the request's values must not be noted.
        let nearest = if matches!(cause, Cause::NotRecorded) { self.nearest(request)? } else { None };
        self.ledger.note_calls();
        let shown = self.ledger.secrets.hide_in_key(request);
        let Explanation { reason, nearest, what, mut differences, remedy, setting } =
            self.diagnose(request, &shown, cause, nearest)?;
        let call = shown.title();
        let mut message = format!("no recorded answer for {call}: {what}");
        let more = differences.len().saturating_sub(MOST_DIFFERENCES);
        differences.truncate(MOST_DIFFERENCES);
        for Difference { path, recorded, received } in &differences {
            let [recorded, received] = [recorded, received].map(|side| side.as_deref().unwrap_or("nothing"));
            message += &format!("\n  {}: recorded {recorded}, received {received}", excerpt(path, 200));
        }
        if more > 0 {
            message += &format!("\n  and {more} more");
        }
        let is_about_it = |stub: &&Arc<Stub>| stub.is_about(&request.method(), request.tool().as_deref());
        if let Some(stub) = self.ledger.stubs().iter().find(is_about_it) {
            message += &format!("\n  Nor did {stub} answer; check its selectors.");
        }
        message += &format!("\n  {remedy}");
        let nearest_line = nearest.map(|index| self.tape.get(index).request.line);
        Ok(Miss {
            reason: reason.into(),
            call,
            nearest_line,
            differences,
            setting: setting.map(str::to_owned),
            message,
        })
    }

    fn diagnose(
        &mut self,
        request: &Frame,
        shown: &Frame,
        cause: Cause,
        nearest: Option<u32>,
    ) -> Result<Explanation, Error> {
        let tape = self.tape;
        let at =
            |index: u32| format!("{}, line {}", text::printable(&tape.name()), tape.get(index).request.line);
        // `new` cannot take a call to a live server that lacks the effect of a replayed one.
        let adding = if self.ledger.replayed_write(self.lane, tape).is_some() { "all" } else { "new" };
        let again = |mode: &str| match &tape.matching.how_to_record {
            Some(advice) => advice.replace(MODE_MARK, mode),
            None => format!("`mcpreel replay {} --record {mode} -- SERVER`", shell_word(&tape.name())),
        };
        let status =
            |index: u32| Ok::<_, Error>(tape.response(index)?.and_then(|response| response.status()));
        let plain = |reason, nearest, what: String, remedy: String| Explanation {
            reason,
            nearest,
            what,
            differences: Vec::new(),
            setting: None,
            remedy,
        };
        Ok(match cause {
            Cause::NotRecorded => match nearest {
                Some(index) => {
                    let differences = self.compare_request(index, request)?;
                    let (advice, setting) = match (differences.is_empty(), status(index)?) {
                        (true, Some(status)) => {
                            let advice = format!(
                                "It was answered with HTTP {status}, which is played only to a request that is sent in \
                                 the same way: with the same transport, protocol version, capabilities and headers.\n  "
                            );
                            (advice, None)
                        }
                        _ => flags::suggest(&differences, &self.bound(request)),
                    };
                    // `new` would leave the old call in a test's cassette, where nothing plays it again.
                    let mode = if tape.matching.is_of_scope { "all" } else { adding };
                    Explanation {
                        reason: "different_params",
                        nearest: Some(index),
                        what: format!("the nearest recording ({}) differs", at(index)),
                        remedy: format!("{advice}If the change is meant, record it: {}.", again(mode)),
                        differences,
                        setting,
                    }
                }
                None => {
                    let (reason, what) = self.unknown(shown);
                    plain(reason, None, what, format!("If the name is right, record it: {}.", again(adding)))
                }
            },
            Cause::UsedUp(index) => plain(
                "used_up",
                Some(index),
                format!("it was recorded once ({}), and that answer has been played", at(index)),
                format!(
                    "A second call may be a double write. If it is meant, use --reuse, or record it: {}.",
                    again("all")
                ),
            ),
            Cause::Unanswered(index) if let Some(status) = status(index)? => plain(
                "unanswered",
                Some(index),
                format!(
                    "in the recording ({}) HTTP turned it away with {status}, as it does a dead session or a foreign Host",
                    at(index)
                ),
                format!("Record it again: {}.", again("all")),
            ),
            Cause::Unanswered(index) => plain(
                "unanswered",
                Some(index),
                format!("the server never answered it in the recording ({})", at(index)),
                format!(
                    "If the client is meant to time out, use --fault hang,line={}.\n  Otherwise record it again, and let the call finish: {}.",
                    tape.get(index).request.line,
                    again("all")
                ),
            ),
            Cause::Ambiguous(index, other, variables) => {
                let is_secret = variables.iter().any(|variable| variable.is_secret);
                let (reason, noun) = if is_secret {
                    ("ambiguous_secret", "secret")
                } else {
                    ("ambiguous_variable", "variable")
                };
                let other_line = tape.get(other).request.line;
                let what = format!(
                    "two recordings ({} and {other_line}) differ only in a {noun}, and so do their answers",
                    at(index)
                );
                plain(reason, Some(index), what, flags::disambiguate(&variables))
            }
            Cause::CannotCross(index, why) => plain(
                "cannot_cross",
                Some(index),
                format!("in the recording ({}) {why}", at(index)),
                format!("Record this call with a client like this one: {}.", again("all")),
            ),
            Cause::OtherReply { recording, asked, recorded, received: received_frame } => {
                let [recorded, received] =
                    [&tape.load(recorded)?, &received_frame].map(|reply| tape.matching.outcome(reply));
                let differences = self.compare(recording, &recorded, &received);
                let (advice, setting) = flags::suggest(&differences, &self.bound(&received_frame));
                Explanation {
                    setting,
                    reason: "different_reply",
                    nearest: Some(recording),
                    what: format!(
                        "the client's reply to {asked} is not the one in the recording ({})",
                        at(recording)
                    ),
                    remedy: format!("{advice}If the change is meant, record it: {}.", again("all")),
                    differences,
                }
            }
            Cause::TooLateForLive(index) => plain(
                "live_server_behind",
                None,
                format!(
                    "it cannot go to the live server, which never saw the replayed {}",
                    Note::of(tape, index)
                ),
                format!("Record the whole session again: {}.", again("all")),
            ),
        })
    }

    /// The paths in a message that `--bind` selects.
    fn bound(&self, message: &Frame) -> Vec<String> {
        let select = |json| self.tape.matching.bind.iter().flat_map(move |path| path.select(json));
        message.json().into_iter().flat_map(select).map(|location| location.to_string()).collect()
    }

    fn unknown(&self, request: &Frame) -> (&'static str, String) {
        let name = text::printable(&self.tape.name()).into_owned();
        let (method, is_call) = (request.method(), request.tool().is_some());
        let mut known: Vec<_> = (self.tape.subjects.iter())
            .filter_map(|subject| if is_call { subject.tool.as_deref() } else { Some(&*subject.method) })
            .filter(|known| !known.starts_with("notifications/"))
            .collect();
        known.sort_unstable();
        known.dedup();
        let listed = |what: &str| match known.is_empty() {
            true => String::new(),
            false => format!("; {what}: {}", excerpt(&known.join(", "), 400)),
        };
        match is_call {
            true => (
                "unknown_tool",
                format!("{name} has no call of that tool{}", listed("the tools called there are")),
            ),
            false => (
                "unknown_method",
                format!("{name} has no {} request{}", excerpt(&method, 80), listed("its methods are")),
            ),
        }
    }
}
