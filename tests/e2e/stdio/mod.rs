//! Recording, replaying and faults over stdio.

mod advice;
mod bad_input;
mod bytes;
mod fault_kinds;
mod fault_rules;
mod files;
mod ids;
mod modes;
mod odd_peers;
mod processes;
mod property;
mod recording;
mod replaying;
mod samples;
mod secrets;
mod settings;
mod signals;
mod stubs;
mod variables;

use crate::support::*;

/// A folder for the server `peer echo`, with the files that it adds to.
fn folder() -> Dir {
    let dir = Dir::new();
    dir.write("starts", "");
    dir.write("seen", "");
    dir
}

fn call(id: impl Into<Value>, name: &str, arguments: Value) -> Value {
    request(id, "tools/call", tool(name, arguments))
}

fn lines(messages: &[Value]) -> String {
    messages.iter().map(|message| format!("{message}\n")).collect()
}

/// A call of each tool with no arguments, with ids from 1.
fn calls(tools: &str) -> String {
    lines(&tools.split_whitespace().zip(1..).map(|(name, id)| call(id, name, json!({}))).collect::<Vec<_>>())
}

fn opening() -> [Value; 2] {
    [request(0, "initialize", hello(json!({}))), initialized()]
}

fn cancel(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.into()}})
}

/// A folder in which `c.jsonl` holds these requests, as the echo server answered them.
fn recorded(requests: impl AsRef<[u8]>) -> Dir {
    let dir = folder();
    dir.pipe(&words("record c.jsonl -- peer echo"), requests).exits(0);
    dir.write("starts", "");
    dir.write("seen", "");
    dir
}

/// What a JSON Pointer finds in each message, as an array.
fn each(messages: &[Value], pointer: &str) -> Value {
    messages.iter().map(|message| message.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn staging_files(dir: &Dir) -> Vec<String> {
    dir.list("").into_iter().filter(|name| name.ends_with(".staging")).collect()
}
