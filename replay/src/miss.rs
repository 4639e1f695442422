//! Explains why a request has no answer, and how to mend that.

use mcpreel_cassettes::{
    Error, Frame,
    json::{self, Edit, Json, Location},
    placeholder::{self, Mark, Origin},
    text::{self, excerpt, shell_word},
};
use serde::{Deserialize, Serialize};

use crate::{
    Lane, Ledger, Tape,
    tape::{Sketch, Source},
    variables::Fresh,
};

/// In the range that JSON-RPC leaves to servers, and that neither MCP nor its SDKs use.
const MISS_CODE: i64 = -32010;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    /// One word for programs; `docs/report.md` lists them.
    pub reason: String,
    /// The method, and its tool, prompt or resource.
    pub call: String,
    /// The line of the nearest recording.
    pub nearest_line: Option<u32>,
    pub differences: Vec<Difference>,
    /// The whole explanation, as the client and stderr got it.
    pub message: String,
}

/// The JSON text on each side; `None` where that side has nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub path: String,
    pub recorded: Option<String>,
    pub received: Option<String>,
}

/// What the player found in place of an answer. The numbers are recordings.
pub(crate) enum Cause {
    NotRecorded,
    UsedUp(u32),
    Unanswered(u32),
    /// Two recordings that differ only in a secret, and the names of its variables.
    Ambiguous(u32, u32, Vec<String>),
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
    pub(crate) fn to_error(&self, id: Json) -> Frame {
        let error = serde_json::json!({"code": MISS_CODE, "message": format!("mcpreel: {}", self.message), "data": {
            "reason": self.reason, "nearest_line": self.nearest_line, "differences": self.differences,
        }});
        Frame::new(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#))
    }
}

pub(crate) struct Explainer<'a> {
    pub(crate) tape: &'a Tape,
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) lane: &'a Lane,
}

struct Explanation {
    reason: &'static str,
    nearest: Option<u32>,
    what: String,
    differences: Vec<Difference>,
    remedy: String,
}

impl Explainer<'_> {
    pub(crate) fn explain(mut self, request: &Frame, cause: Cause) -> Result<Miss, Error> {
        const MOST_DIFFERENCES: usize = 10;
        self.ledger.note_calls();
        let shown = self.ledger.redacted_key(request);
        let Explanation { reason, nearest, what, mut differences, remedy } =
            self.diagnose(request, &shown, cause)?;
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
        message += &format!("\n  {remedy}");
        let nearest_line = nearest.map(|index| self.tape.get(index).request.line);
        Ok(Miss { reason: reason.into(), call, nearest_line, differences, message })
    }

    fn diagnose(&mut self, request: &Frame, shown: &Frame, cause: Cause) -> Result<Explanation, Error> {
        let tape = self.tape;
        let at =
            |index: u32| format!("{}, line {}", text::printable(&tape.name()), tape.get(index).request.line);
        let again =
            |mode: &str| format!("`mcpreel replay {} --record {mode} -- SERVER`", shell_word(&tape.name()));
        let status =
            |index: u32| Ok::<_, Error>(tape.response(index)?.and_then(|response| response.status()));
        let plain = |reason, nearest, what: String, remedy: String| Explanation {
            reason,
            nearest,
            what,
            differences: Vec::new(),
            remedy,
        };
        Ok(match cause {
            Cause::NotRecorded => match self.nearest(request)? {
                Some((index, differences)) => Explanation {
                    reason: "different_params",
                    nearest: Some(index),
                    what: format!("the nearest recording ({}) differs", at(index)),
                    remedy: format!(
                        "{}If the change is meant, record it: {}.",
                        match (differences.is_empty(), status(index)?) {
                            (true, Some(status)) => format!(
                                "It was answered with HTTP {status}, which is played only to a request that is sent in \
                                 the same way: with the same transport, protocol version, capabilities and headers.\n  "
                            ),
                            _ => suggest_flags(&differences, &self.bound(request)),
                        },
                        again("new")
                    ),
                    differences,
                },
                None => {
                    let (reason, what) = self.unknown(shown);
                    plain(reason, None, what, format!("If the name is right, record it: {}.", again("new")))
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
            Cause::Ambiguous(index, other, names) => plain(
                "ambiguous_secret",
                Some(index),
                format!(
                    "two recordings ({} and {}) differ only in a secret, and so do their answers",
                    at(index),
                    tape.get(other).request.line
                ),
                format!(
                    "Say which value is which with {}, or record again with --keep PATH if these are test values.",
                    names.iter().map(|name| format!("--var {name}=VALUE")).collect::<Vec<_>>().join(" "),
                ),
            ),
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
                Explanation {
                    reason: "different_reply",
                    nearest: Some(recording),
                    what: format!(
                        "the client's reply to {asked} is not the one in the recording ({})",
                        at(recording)
                    ),
                    remedy: format!(
                        "{}If the change is meant, record it: {}.",
                        suggest_flags(&differences, &self.bound(&received_frame)),
                        again("all")
                    ),
                    differences,
                }
            }
            Cause::TooLateForLive(index) => plain(
                "live_server_behind",
                None,
                format!(
                    "it cannot go to the live server, which never saw the replayed {}",
                    crate::Note::of(tape, index)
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
        let known = if known.is_empty() { "none".into() } else { excerpt(&known.join(", "), 400) };
        match is_call {
            true => (
                "unknown_tool",
                format!("{name} has no call of that tool; the tools called there are: {known}"),
            ),
            false => (
                "unknown_method",
                format!("{name} has no {} request; its methods are: {known}", excerpt(&method, 80)),
            ),
        }
    }

    /// Among the recordings of the same method and tool, the one that differs least.
    fn nearest(&mut self, request: &Frame) -> Result<Option<(u32, Vec<Difference>)>, Error> {
        const MOST_READ: usize = 32;
        let (tape, key) = (self.tape, self.tape.matching.key(request));
        let (method, tool, sketch) = (request.method(), request.tool(), Sketch::of(&key));
        let subject =
            tape.subjects.iter().position(|it| it.method == method && it.tool.as_deref() == tool.as_deref());
        let played = &self.ledger.position(self.lane).played;
        let alike = tape.indices().filter(|&index| Some(tape.get(index).subject as usize) == subject);
        let mut ranked: Vec<_> =
            alike.map(|index| (tape.get(index).sketch.distance(sketch), played.has(index), index)).collect();
        if ranked.len() > MOST_READ {
            ranked.select_nth_unstable(MOST_READ);
            ranked.truncate(MOST_READ);
        }
        let mut best = None;
        for (_, is_played, index) in ranked {
            let recorded = tape.matching.key(&tape.load(tape.get(index).request)?);
            // Of equals, the next that is due is the one that the client most likely meant.
            let rank = (self.differing(index, &recorded, &key).1.len(), is_played, index);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, recorded));
            }
        }
        Ok(best.map(|((.., index), recorded)| (index, self.compare(index, &recorded, &key))))
    }

    /// The recording with today's values in it, and where the live message departs from it.
    fn differing(&mut self, index: u32, recorded: &[u8], live: &[u8]) -> (Vec<u8>, Vec<Location>) {
        let (Some(stored), Some(live)) = (Json::parse(recorded), Json::parse(live)) else {
            return <_>::default();
        };
        let (variables, session) = (&self.tape.variables, self.tape.get(index).session);
        let bindings = &self.ledger.position(self.lane).bindings;
        let mut fitting = variables.holes(stored, session);
        let mut fresh = Fresh::new();
        fitting.retain(|hole| variables.fit(hole, live, bindings, &mut fresh).is_some());
        let filled =
            variables.fill(stored, session, bindings, &Fresh::new()).unwrap_or_else(|| recorded.to_vec());
        let sides = [Json::parse(&filled).unwrap_or(stored), live].map(with_arguments);
        let [Some(old), Some(new)] = sides.each_ref().map(|side| Json::parse(side)) else {
            return <_>::default();
        };
        let differences = json::differences(old, new);
        let locations = differences.into_iter().map(|difference| difference.location);
        let locations =
            locations.filter(|location| !fitting.iter().any(|hole| hole.location == *location)).collect();
        (filled, locations)
    }

    fn compare(&mut self, index: u32, recorded: &[u8], live: &[u8]) -> Vec<Difference> {
        let (filled, locations) = self.differing(index, recorded, live);
        let sides = [&*filled, live].map(|side| self.ledger.redacted(side));
        let show = |location: Location| {
            let [recorded, received] = sides.each_ref().map(|side| location.get(side.json()?));
            let [recorded, received] = around_first_difference([recorded, received]);
            // A key may be a secret too.
            let path = self.ledger.redacted(&json::quote(location.to_string()));
            Difference {
                path: path.json().and_then(Json::as_str).unwrap_or_default().into(),
                recorded,
                received,
            }
        };
        locations.into_iter().take(1000).map(show).collect()
    }
}

/// A key leaves empty arguments out, but a miss should name each argument that only one side has.
fn with_arguments(key: Json) -> Vec<u8> {
    let location = Location::of(&["params", "arguments"]);
    let added = location.get(key).is_none().then(|| location.edit(key, Edit::Set(b"{}")));
    added.flatten().unwrap_or_else(|| key.bytes().to_vec())
}

/// Shortens long values, and keeps the part where they begin to differ.
fn around_first_difference(sides: [Option<Vec<u8>>; 2]) -> [Option<String>; 2] {
    const MOST: usize = 120;
    let sides = sides.map(|side| side.map(|json| String::from_utf8_lossy(&json).into_owned()));
    let same = match &sides {
        [Some(left), Some(right)] => {
            left.chars().zip(right.chars()).take_while(|(left, right)| left == right).count()
        }
        _ => 0,
    };
    let skip = if same > MOST - 20 { same - 20 } else { 0 };
    let shorten = |text: String| {
        let rest: String = text.chars().skip(skip).take(MOST + 1).collect();
        format!("{}{}", if skip > 0 { "…" } else { "" }, excerpt(&rest, MOST))
    };
    sides.map(|side| side.map(shorten))
}

fn suggest_flags(differences: &[Difference], bound: &[String]) -> String {
    let flags = |flag: &str| {
        let each =
            differences.iter().take(3).map(|it| format!("{flag} {}", shell_word(&excerpt(&it.path, 200))));
        each.collect::<Vec<_>>().join(" ")
    };
    let is_scalar = |side: &Option<String>| side.as_ref().is_some_and(|json| !json.starts_with(['{', '[']));
    let secret = differences.iter().filter_map(|it| it.recorded.as_ref()).find_map(|json| {
        placeholder::marks(json.as_bytes()).find_map(|(_, mark)| match mark {
            Mark::Placeholder(it) if it.origin != Origin::Var => Some(it),
            _ => None,
        })
    });
    if differences.is_empty() {
        "It differs only in how it was sent: its protocol version, capabilities or headers.\n  ".into()
    } else if let Some(secret) = secret {
        let rule = match secret.origin {
            Origin::Issued => "A secret that the server issued matches only its placeholder",
            _ => "A secret must keep one value through a session, and two secrets need two values",
        };
        // Further values from one source are numbered.
        let numbered = secret.name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok());
        let name = numbered.map_or(&*secret.name, |(name, _)| name);
        format!("{rule}. If it is no secret, record again with --keep {name}.\n  ")
    } else if differences.iter().any(|it| bound.contains(&it.path)) {
        format!(
            "Under --bind, values that were equal must be equal again, and values that differed must differ. \
             If these need not, use {}.\n  ",
            flags("--ignore")
        )
    } else if differences.iter().all(|it| is_scalar(&it.recorded) && is_scalar(&it.received)) {
        format!(
            "If it is new on every run, use {} (the answer echoes it) or {}.\n  ",
            flags("--bind"),
            flags("--ignore")
        )
    } else {
        format!("If it does not matter, use {}.\n  ", flags("--ignore"))
    }
}
