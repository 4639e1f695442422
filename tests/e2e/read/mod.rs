//! The commands that read cassettes.

mod audit;
mod collector;
mod export;
mod ship;
mod show;
mod stats;
mod trail;
mod view;

use crate::support::{Value, json, request, text, tool};

/// Writes a session line by line, with the times that a test needs.
#[derive(Default)]
struct Tape {
    text: String,
    session: String,
}

impl Tape {
    /// Starts a session at that many seconds after 10:00.
    fn start(mut self, session: &str, second: u32) -> Self {
        let started = format!("2026-03-04T10:00:{second:02}Z");
        let header = json!({"mcpreel": 1, "session": session, "started": started, "transport": "stdio", "command": ["srv"]});
        self.text += &format!("{header}\n");
        Self { session: session.into(), ..self }
    }

    fn event(mut self, ms: f64, kind: &str, value: Value) -> Self {
        self.text += &format!("{}\n", json!({"session": self.session, "ms": ms, kind: value}));
        self
    }

    fn ask(self, ms: f64, id: u32, name: &str, arguments: Value) -> Self {
        self.event(ms, "client", request(id, "tools/call", tool(name, arguments)))
    }

    fn answer(self, ms: f64, id: u32, result: Value) -> Self {
        self.event(ms, "server", json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    fn call(self, ms: f64, took: f64, name: &str, answer: &str) -> Self {
        self.ask(ms, 1, name, json!({})).answer(ms + took, 1, text(answer))
    }
}

impl AsRef<[u8]> for Tape {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

/// Overlapping calls with every kind of outcome, and every other kind of event.
fn busy() -> Tape {
    Tape::default()
        .start("s1", 0)
        .ask(1.0, 1, "slow", json!({"n": 1}))
        .ask(2.0, 2, "quick", json!({}))
        .answer(4.5, 2, text("done\n  at once"))
        .event(5.0, "stderr", json!("warming up"))
        .event(6.0, "server_text", json!("booting"))
        .event(
            1501.0,
            "server",
            json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "broke"}}),
        )
        .event(1502.0, "fault", json!({"spec": "delay=1s", "id": 1, "call": "tools/call slow"}))
        .ask(1600.0, 3, "dropped", json!({}))
        .ask(1601.0, 4, "lost", json!({}))
        .event(1700.0, "client", json!({"method": "notifications/cancelled", "params": {"requestId": 3}}))
        .event(1800.0, "end", json!({"exit": 3, "died": true}))
}
