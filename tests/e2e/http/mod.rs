//! Streamable HTTP, legacy HTTP+SSE and WebSocket.

mod bridging;
mod callers;
pub(crate) mod client;
mod eras;
mod faults;
mod guard;
mod listener;
mod login;
mod mirror;
mod mirror_failures;
mod network;
mod pairs;
mod recovery;
mod secrets;
mod sessions;
mod stubs;
mod tls;

use crate::support::{
    wire::{Reply, send},
    *,
};

/// The binary, listening on a port of its choice.
pub(crate) struct Listening {
    pub(crate) process: Process,
    /// `127.0.0.1:PORT`
    pub(crate) address: String,
}

impl Listening {
    /// `line` is a command line in which no word holds a space.
    pub(crate) fn start(dir: &Dir, line: &str) -> Self {
        let mut words = words(line);
        words.splice(1..1, ["--listen", "0"]);
        Self::of(dir.start(&words))
    }

    fn of(mut process: Process) -> Self {
        let url = process.url();
        let address = url.strip_prefix("http://").and_then(|url| url.strip_suffix("/mcp")).unwrap().into();
        Self { process, address }
    }

    fn get(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        send(&self.address, "GET", path, headers, b"").unwrap()
    }

    fn post(&self, path: &str, headers: &[(&str, &str)], message: &Value) -> Reply {
        send(&self.address, "POST", path, headers, message.to_string().as_bytes()).unwrap()
    }

    /// Opens a session, and returns its id.
    fn session(&self) -> String {
        self.post("/mcp", &[], &initialize()).header("mcp-session-id").unwrap().into()
    }

    pub(crate) fn stop(self) -> Finished {
        self.process.interrupt();
        self.process.wait()
    }
}

fn initialize() -> Value {
    request(0, "initialize", hello(json!({"roots": {}})))
}

pub(crate) fn call(id: impl Into<Value>, name: &str) -> Value {
    request(id, "tools/call", tool(name, json!({})))
}

/// The same request in the stateless era.
fn stateless(mut request: Value) -> Value {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    request
}

fn stateless_headers(tool: &str) -> [(&str, &str); 3] {
    [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", tool)]
}
