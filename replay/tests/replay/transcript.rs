//! One notation for cassettes and for what a client sees.
//!
//! | Line | Means |
//! |---|---|
//! | `> …`, `< …` | the client sends, the server sends |
//! | `1 resources/read {…}` | a request with its params |
//! | `1 search {…} with {…}` | a tool call with its arguments, and more params |
//! | `- notifications/message {…}` | a notification |
//! | `1 = {…}`, `1 ! -32603`, `1 miss used_up` | a result, an error, a miss |
//! | `… \| {…}` | with these other fields on the cassette's line |
//! | `@ 500` | the clock goes on to 500 ms |
//! | `{…}` | a line of a cassette, as it is |
//!
//! `~/` is short for `io.modelcontextprotocol/`, and `MODERN` for the stateless era's version in `_meta`.

use std::{path::Path, sync::Arc, time::Duration};

use mcpreel_cassettes::{Event, Frame, Kind, Reader, Redaction, Store, json::Json};
use mcpreel_replay::{
    Action, Batches, Delivery, Disposition, Env, Faults, Injector, Ledger, Matching, Play, Responders, Tape,
    Time, Verdict,
};

const PREFIX: &str = "io.modelcontextprotocol/";

fn message(text: &str) -> String {
    let text = text.replace("MODERN", r#""~/protocolVersion":"2026-07-28""#).replace("~/", PREFIX);
    if let Some(batch) = text.strip_prefix("batch ") {
        return format!("[{}]", batch.split("; ").map(message).collect::<Vec<_>>().join(","));
    }
    let mut words = text.splitn(3, ' ');
    let [id, what, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
    let id = if id == "-" { String::new() } else { format!(r#""id":{id},"#) };
    let members = match what {
        "=" => format!(r#""result":{rest}"#),
        "!" => format!(r#""error":{{"code":{rest},"message":"no"}}"#),
        _ if what.contains('/') || matches!(what, "initialize" | "ping") => match rest {
            "" => format!(r#""method":"{what}""#),
            params => format!(r#""method":"{what}","params":{params}"#),
        },
        _ => {
            let (arguments, more) = rest.split_once("with {").unwrap_or((rest, "}"));
            let arguments =
                if arguments.is_empty() { String::new() } else { format!(r#","arguments":{arguments}"#) };
            let comma = if more == "}" { "" } else { "," };
            format!(r#""method":"tools/call","params":{{"name":"{what}"{arguments}{comma}{more}"#)
        }
    };
    format!(r#"{{"jsonrpc":"2.0",{id}{members}}}"#)
}

fn cassette_line(line: &str, ms: &str) -> String {
    let side = if line.starts_with('>') { "client" } else { "server" };
    let (text, more) = line[2..]
        .split_once(" | {")
        .map_or((&line[2..], "}".into()), |(text, more)| (text, format!(",{more}")));
    format!(r#"{{"ms":{ms},"{side}":{}{more}"#, message(text))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

pub(crate) fn tape(cassette: &str, matching: Matching) -> Arc<Tape> {
    let (mut file, mut ms) = (String::new(), "0");
    for line in lines(cassette) {
        match line.as_bytes()[0] {
            b'@' => ms = &line[2..],
            b'{' => file += &format!("{line}\n"),
            _ => file += &(cassette_line(line, ms) + "\n"),
        }
    }
    Arc::new(Tape::new(Store::in_memory(Path::new("c.jsonl"), file), u64::MAX, matching).unwrap())
}

/// The frame for a line of the notation.
pub(crate) fn frame(line: &str) -> Frame {
    let line = cassette_line(line, "0");
    match Reader::new(Path::new("line"), line.as_bytes()).next().unwrap().unwrap().event {
        Event::Message(_, frame) => frame,
        other => panic!("{other:?}"),
    }
}

fn show(frame: &Frame) -> String {
    let id = frame.id().map_or("-".into(), |id| id.to_string());
    let text = match (frame.kind(), frame.error()) {
        (Kind::Batch, _) => {
            format!("batch {}", frame.messages().map(|it| show(&it)).collect::<Vec<_>>().join("; "))
        }
        (Kind::Junk | Kind::Stray, _) => format!("text {}", String::from_utf8_lossy(&frame.body())),
        (Kind::Response, Some(error)) => match error.at(&["data", "reason"]).and_then(Json::as_str) {
            Some(reason) => format!("{id} miss {reason}"),
            None => format!("{id} ! {}", error.get("code").unwrap()),
        },
        (Kind::Response, None) => format!("{id} = {}", frame.result().unwrap()),
        _ => {
            format!("{id} {} {}", frame.method(), frame.params().map(|it| it.to_string()).unwrap_or_default())
        }
    };
    let status = frame.status().map(|status| format!(" (status {status})")).unwrap_or_default();
    let exchange = frame.exchange.map(|exchange| format!(" (exchange {exchange})")).unwrap_or_default();
    text.trim_end().replace(PREFIX, "~/") + &status + &exchange
}

/// The faults and the player, put together as the pipeline does.
pub(crate) struct Replay {
    tape: Arc<Tape>,
    pub(crate) ledger: Ledger,
    faults: Faults,
    player: Responders,
    injector: Injector,
    batches: Batches,
    now: Time,
    heard: Vec<String>,
}

/// Plays a transcript against a cassette, with no flags.
#[track_caller]
pub(crate) fn play(cassette: &str, transcript: &str) -> Verdict {
    Replay::new(cassette).play(transcript)
}

impl Replay {
    pub(crate) fn new(cassette: &str) -> Self {
        Self::of(tape(cassette, Matching::default()))
    }

    pub(crate) fn of(tape: Arc<Tape>) -> Self {
        let mut ledger = Ledger::new(Redaction::default());
        ledger.keep_all();
        let player = Responders::replaying(tape.clone(), "first".into(), <_>::default(), false);
        let (faults, injector, batches, now, heard) = <_>::default();
        Self { tape, ledger, faults, player, injector, batches, now, heard }
    }

    pub(crate) fn with_faults(self, faults: &[&str], seed: u64) -> Self {
        Self {
            faults: Faults { list: faults.iter().map(|fault| fault.parse().unwrap()).collect(), seed },
            ..self
        }
    }

    /// Another client takes over. What goes to a live server is shown as `< live …`.
    pub(crate) fn connect(&mut self, lane: &str, has_live_server: bool) -> &mut Self {
        self.player = Responders::replaying(self.tape.clone(), lane.into(), <_>::default(), has_live_server);
        self
    }

    /// Does what the transcript's client and clock do, and checks that just its other lines come of it.
    #[track_caller]
    pub(crate) fn play(&mut self, transcript: &str) -> Verdict {
        let mut actual = Vec::new();
        for line in lines(transcript).filter(|line| !line.starts_with('<')) {
            actual.push(line.to_owned());
            actual.extend(self.step(line).iter().map(|heard| format!("< {heard}")));
        }
        assert!(actual.iter().eq(lines(transcript)), "the transcript was:\n{}", actual.join("\n"));
        Verdict::new(&mut self.ledger, Some(&self.tape), &self.faults, true)
    }

    /// What comes of one line of the client or the clock.
    pub(crate) fn step(&mut self, line: &str) -> Vec<String> {
        match line.strip_prefix("@ ") {
            Some(ms) => {
                self.advance(Duration::from_millis(ms.parse().unwrap()));
                std::mem::take(&mut self.heard)
            }
            None => self.send(&frame(line)),
        }
    }

    pub(crate) fn send(&mut self, frame: &Frame) -> Vec<String> {
        let completed = self.batches.handle_client(frame);
        completed.into_iter().for_each(|delivery| self.hear(&delivery));
        for message in frame.messages() {
            let (mut actions, mut disposition) = (Vec::new(), Disposition::Untouched);
            if message.kind() == Kind::Request {
                let matched = self.player.match_for(&message, &mut self.ledger).unwrap();
                self.ledger.requested(&message, matched.line, self.now);
                disposition = self.injector.handle_request(
                    &message,
                    &matched,
                    &self.faults,
                    self.now,
                    &mut self.ledger,
                    &mut actions,
                );
            } else {
                self.injector.handle_notification(&message);
            }
            self.act(std::mem::take(&mut actions));
            let play = match disposition {
                Disposition::Stopped => continue,
                Disposition::Watched(play) => play,
                Disposition::Untouched => Play::Use,
            };
            self.player
                .handle(
                    message,
                    play,
                    &mut Env { now: self.now, ledger: &mut self.ledger, actions: &mut actions },
                )
                .unwrap();
            self.pass_faults(actions);
        }
        self.player.read_ahead();
        std::mem::take(&mut self.heard)
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        self.player.deadline().into_iter().chain(self.injector.deadline()).min()
    }

    fn advance(&mut self, to: Time) {
        while let Some(due) = self.deadline().filter(|due| *due <= to) {
            let (mut played, mut injected) = (Vec::new(), Vec::new());
            self.now = self.now.max(due);
            self.player
                .handle_time(&mut Env { now: self.now, ledger: &mut self.ledger, actions: &mut played })
                .unwrap();
            self.pass_faults(played);
            self.injector.handle_time(self.now, &mut injected);
            self.act(injected);
        }
        self.now = to;
    }

    fn pass_faults(&mut self, played: Vec<Action>) {
        for action in played {
            let mut actions = Vec::new();
            match action {
                Action::Deliver(delivery) => {
                    self.injector.handle_server(delivery, self.now, &mut self.ledger, &mut actions)
                }
                other => actions.push(other),
            }
            self.act(actions);
        }
    }

    fn act(&mut self, actions: Vec<Action>) {
        for action in actions {
            match action {
                Action::Deliver(delivery) => {
                    self.batches.handle_server(delivery).iter().for_each(|it| self.hear(it))
                }
                Action::Forward(frame) => self.heard.push(format!("live {}", show(&frame))),
                Action::Confirm(id) => self.player.confirm(&id, &mut self.ledger),
                Action::Tell(_) | Action::Note(_) => {}
            }
        }
    }

    fn hear(&mut self, delivery: &Delivery) {
        self.heard.push(match delivery {
            Delivery::Message { frame, .. } => show(frame),
            Delivery::Part { frame, .. } => format!("part {}", String::from_utf8_lossy(frame.bytes())),
            Delivery::Disconnect { .. } => "disconnect".into(),
            Delivery::Exit(end) => format!("exit {}", end.exit.unwrap_or(-1)),
        });
    }
}

/// The lines of the recordings that some notes are about.
pub(crate) fn noted(notes: &[mcpreel_replay::Note]) -> Vec<u32> {
    notes.iter().filter_map(|note| note.line).collect()
}

pub(crate) fn paths(paths: &[&str]) -> Vec<mcpreel_cassettes::Selector> {
    paths.iter().map(|path| path.parse().unwrap()).collect()
}
