//! What an entry says, on one printable line.

use mcpreel_cassettes::{
    End, FaultNote, Frame, Header, Kind,
    json::{self, Json},
    text::{count, excerpt, printable, shell_word},
};

use super::units;

const MOST_LETTERS: usize = 160;

/// The part of a message that a person looks at first.
pub(super) fn of(message: &Frame) -> String {
    let gist = match (message.kind(), message.error(), message.result()) {
        (Kind::Request | Kind::Notification, ..) => of_params(message),
        (Kind::Response, Some(error), _) => match (error.get("code"), error.get("message")) {
            (Some(code), Some(text)) => [code.bytes(), b" ", &text.plain()].concat(),
            _ => error.bytes().to_vec(),
        },
        (Kind::Response, _, Some(result)) => of_result(result),
        _ => return of_text(&message.body()),
    };
    of_text(&gist)
}

pub(super) fn of_text(text: &[u8]) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(MOST_LETTERS * 16)]);
    let line = excerpt(&start.split_ascii_whitespace().collect::<Vec<_>>().join(" "), MOST_LETTERS);
    if text.len() > MOST_LETTERS * 16 && !line.ends_with('…') { line + "…" } else { line }
}

fn of_params(message: &Frame) -> Vec<u8> {
    match message.params() {
        Some(params) if message.method() == "initialize" => of_greeting(params, "clientInfo"),
        Some(_) if matches!(&*message.method(), "tools/call" | "prompts/get") => {
            message.param("arguments").map(without_meta).unwrap_or_default()
        }
        Some(params) => without_meta(params),
        None => Vec::new(),
    }
}

fn of_result(result: Json) -> Vec<u8> {
    for (key, value) in result.members() {
        match &*key.plain() {
            b"serverInfo" => return of_greeting(result, "serverInfo"),
            b"content" | b"contents" if value.items().next().is_some() => {
                return value.items().take(MOST_LETTERS).map(of_block).collect::<Vec<_>>().join(&b' ');
            }
            listed @ (b"tools" | b"prompts" | b"resources") if value.is_array() => {
                let names: Vec<_> = value.items().filter_map(|item| item.get("name")?.as_str()).collect();
                let amount = count(names.len(), &String::from_utf8_lossy(&listed[..listed.len() - 1]));
                return if names.is_empty() { amount } else { format!("{amount}: {}", names.join(", ")) }
                    .into();
            }
            _ => {}
        }
    }
    without_meta(result)
}

fn of_block(block: Json) -> Vec<u8> {
    let block = block.get("resource").unwrap_or(block);
    if let Some(text) = block.get("text") {
        return text.plain().into_owned();
    }
    let Some(base64) = block.get("data").or(block.get("blob")) else { return block.bytes().to_vec() };
    let kind = block.get("mimeType").and_then(Json::as_str).unwrap_or("data".into());
    format!("[{kind}, {}]", units::size(base64.bytes().len().saturating_sub(2) as u64 * 3 / 4)).into()
}

fn of_greeting(greeting: Json, peer: &str) -> Vec<u8> {
    let word = |keys: &[&str]| greeting.at(keys).and_then(Json::as_str);
    let revision = word(&["protocolVersion"]).map(|revision| format!("(protocol {revision})").into());
    let words = [word(&[peer, "name"]), word(&[peer, "version"]), revision];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ").into()
}

fn without_meta(json: Json) -> Vec<u8> {
    if !json.is_object() {
        return json.bytes().to_vec();
    }
    let mut members = json.members().filter(|(key, _)| !key.is("_meta")).take(MOST_LETTERS).peekable();
    if members.peek().is_some() { json::object(members) } else { Vec::new() }
}

/// What to call a message that is no part of a call.
pub(super) fn title(message: &Frame) -> String {
    match message.kind() {
        Kind::Notification => message.title(),
        Kind::Response => "response to no request".into(),
        Kind::Junk => "not JSON".into(),
        _ => "not JSON-RPC".into(),
    }
}

pub(super) fn of_header(header: &Header) -> String {
    let command = header.command.iter().map(|word| shell_word(word));
    let words: Vec<_> = command.chain(header.url.as_deref().map(Into::into)).collect();
    let parts = [header.transport.clone(), words.join(" ")];
    printable(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")).into_owned()
}

pub(super) fn of_fault(note: &FaultNote) -> String {
    of_text(format!("{} at {}", note.spec, note.call).as_bytes())
}

pub(super) fn of_end(end: &End) -> String {
    let parts = [
        end.died.then(|| "the server went away".to_owned()),
        end.exit.map(|status| format!("exit status {status}")),
        end.signal.map(|signal| format!("signal {signal}")),
        end.error.as_ref().map(|error| printable(error).into_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
