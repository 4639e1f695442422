//! One event to one line of JSON, and back. `docs/cassette-format.md` is the contract.

use std::{borrow::Cow, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::{
    Event, Frame, Header, Redactor, Repeat, Side,
    envelope::Envelope,
    json::{
        Json, quote,
        scan::{self, Grammar},
        to_json,
    },
};

const VERSION: u64 = 1;

/// How the lines that we write begin. Only those can have been torn.
pub(crate) const BEGINNINGS: [&[u8]; 2] = [b"{\"session\":\"", b"{\"mcpreel\":"];

/// Writes the line for `event`, without its newline. All that a peer or a user said passes through
/// the redactor here, and there is no other way into a cassette.
pub(crate) fn encode(session: &[u8], ms: f64, event: &Event, redactor: &mut Redactor, line: &mut Vec<u8>) {
    if let Event::Start(header) = event {
        line.extend(format!("{{\"mcpreel\":{VERSION},\"session\":").bytes().chain(session.iter().copied()));
        // The command's flags may show a secret that is in the other fields too.
        redactor.hide_flags(&mut header.command.clone());
        let secrets_as =
            header.secrets_as.clone().or_else(|| redactor.names_as(&Json(session).plain_string()));
        for (name, value) in Json(&to_json(&Header { secrets_as, ..(**header).clone() })).members() {
            push_field(line, &name.plain(), &redactor.field(Side::Client, &name.plain(), value));
        }
        return line.push(b'}');
    }
    begin_line(session, ms, line);
    if let Event::Message(side, Frame { http: Some(http), .. }) = event {
        // A secret in the headers may recur in the message, and one in the message in the headers.
        redactor.http(*side, http);
    }
    let mut field = |side: Side, name: &str, value: &[u8]| {
        push_field(line, name.as_bytes(), &redactor.field(side, name.as_bytes(), Json(value)));
    };
    match event {
        Event::Start(_) => {}
        Event::Message(side, frame) => {
            let (body, name) = (frame.compact(), side.name());
            match (str::from_utf8(&body).is_ok(), frame.is_json()) {
                (true, true) => field(*side, name, &body),
                (true, false) => field(*side, &format!("{name}_text"), &quote(&body)),
                (false, _) => field(*side, &format!("{name}_base64"), &quote(BASE64_STANDARD.encode(&body))),
            }
            if let Some(exchange) = frame.exchange {
                push_field(line, b"exchange", itoa::Buffer::new().format(exchange).as_bytes());
            }
            let http = frame.http.as_ref().map(|http| redactor.http(*side, http));
            if let Some(http) = http.filter(|http| **http != *b"{}") {
                push_field(line, b"http", &http);
            }
        }
        Event::Stderr(text) => field(Side::Server, "stderr", &quote(text)),
        Event::Fault(note) => field(Side::Server, "fault", &to_json(note)),
        Event::End(end) => field(Side::Server, "end", &to_json(end)),
    }
    line.push(b'}');
}

/// Writes a line as far as its time.
pub(crate) fn begin_line(session: &[u8], ms: f64, line: &mut Vec<u8>) {
    line.extend_from_slice(b"{\"session\":");
    line.extend_from_slice(session);
    let micros = (ms * 1000.0).round() as u64;
    line.extend_from_slice(b",\"ms\":");
    line.extend_from_slice(itoa::Buffer::new().format(micros / 1000).as_bytes());
    line.push(b'.');
    line.extend([100, 10, 1].map(|unit| b'0' + (micros / unit % 10) as u8));
}

#[inline]
pub(crate) fn push_field(line: &mut Vec<u8>, name: &[u8], json: &[u8]) {
    for part in [b",\"", name, b"\":", json] {
        line.extend_from_slice(part);
    }
}

pub(crate) struct Decoded<'a> {
    pub(crate) session: Option<Cow<'a, str>>,
    pub(crate) ms: Option<f64>,
    /// `None` for a kind of event that this version has no use for.
    pub(crate) event: Option<Event>,
    pub(crate) repeat: Option<Repeat>,
    /// It is the last line of a segment.
    pub(crate) closes: bool,
}

pub(crate) enum Damage {
    CutShort,
    NotJson { column: usize },
    Wrong(String),
}

pub(crate) fn decode(line: &Bytes) -> Result<Decoded<'_>, Damage> {
    let mut fields = Fields::default();
    let scanned = scan::object(line, 0, |key, at| fields.scan(line, key, at));
    match scanned.map(|end| scan::skip_space(line, end)) {
        Ok(end) if end == line.len() => fields.decode(line).map_err(Damage::Wrong),
        Ok(at) | Err(scan::Invalid::At(at)) => Err(Damage::NotJson { column: at + 1 }),
        Err(scan::Invalid::CutShort) => Err(Damage::CutShort),
    }
}

#[derive(Default)]
struct Fields<'a> {
    session: Option<Json<'a>>,
    ms: Option<Json<'a>>,
    exchange: Option<Json<'a>>,
    http: Option<Json<'a>>,
    message: Option<(Side, Envelope)>,
    /// The name and value of any other event.
    other: Option<(&'a [u8], Json<'a>)>,
    events: usize,
    repeat: Option<Repeat>,
    closes: bool,
}

impl<'a> Fields<'a> {
    fn scan(&mut self, line: &'a [u8], key: &'a [u8], at: usize) -> scan::Scanned {
        let name = &key[1..key.len() - 1];
        if let b"client" | b"server" = name {
            self.events += 1;
            return self.message.insert((side_of(name), Envelope::default())).1.scan(
                Grammar::Standard,
                line,
                at,
            );
        }
        let end = scan::value(line, at)?;
        let value = Json(&line[at..end]);
        match name {
            b"session" => self.session = Some(value),
            b"ms" => self.ms = Some(value),
            b"exchange" => self.exchange = Some(value),
            b"http" => self.http = Some(value),
            b"continues" if value.is_true() => self.repeat = Some(Repeat::Header),
            b"handshake" if value.is_true() => self.repeat = Some(Repeat::Handshake),
            b"asked_in" => self.repeat = value.as_number().map(Repeat::Request),
            b"closed" => self.closes = self.session.is_some_and(|session| session.is("")),
            b"mcpreel" | b"stderr" | b"fault" | b"end" | b"client_text" | b"server_text"
            | b"client_base64" | b"server_base64" => {
                self.events += 1;
                self.other = Some((name, value));
            }
            _ => {}
        }
        Ok(end)
    }

    fn decode(self, line: &Bytes) -> Result<Decoded<'a>, String> {
        let string = |name: &str, json: Json<'a>| json.as_str().ok_or(format!("\"{name}\" must be a string"));
        let message = |side: Side, mut frame: Frame| {
            frame.exchange = self.exchange.and_then(Json::as_number);
            frame.http = self.http.map(|http| from_json("\"http\"", http.0).map(Arc::new)).transpose()?;
            Ok::<_, String>(Event::Message(side, frame))
        };
        let event = match (self.message, self.other) {
            (_, Some((b"mcpreel", version))) if version.as_number() != Some(VERSION) => {
                return Err(match version.as_number::<u64>() {
                    Some(newer @ 2..) => format!(
                        "this cassette has format {newer}, and this mcpreel reads only format {VERSION}; upgrade mcpreel"
                    ),
                    _ => format!("\"mcpreel\" must be the format's version, {VERSION}"),
                });
            }
            _ if self.events > 1 => {
                return Err("it holds more than one event; give each a line of its own".into());
            }
            (Some((side, envelope)), _) => Some(message(side, Frame::within(line, envelope))?),
            (_, Some((b"mcpreel", _))) => Some(Event::Start(from_json("the header", line)?)),
            (_, Some((b"stderr", text))) => Some(Event::Stderr(string("stderr", text)?.into())),
            (_, Some((b"fault", note))) => Some(Event::Fault(from_json("\"fault\"", note.0)?)),
            (_, Some((b"end", end))) => Some(Event::End(from_json("\"end\"", end.0)?)),
            (_, Some((name, value))) => {
                let mut bytes = string(&String::from_utf8_lossy(name), value)?.into_owned().into_bytes();
                if name.ends_with(b"_base64") {
                    bytes = BASE64_STANDARD
                        .decode(bytes)
                        .map_err(|error| format!("its base64 is wrong: {error}"))?;
                }
                Some(message(side_of(name), Frame::new(bytes))?)
            }
            (None, None) if self.session.is_some() => None,
            (None, None) => {
                return Err("it has no \"client\", \"server\" or other event; \
                            if another tool wrote this file, convert it with `mcpreel import`"
                    .into());
            }
        };
        let session = self.session.map(|session| session.as_str().ok_or("\"session\" must be a string"));
        let ms = self.ms.map(|ms| {
            let is_time = |ms: &f64| (0.0..1e15).contains(ms);
            ms.as_number().filter(is_time).ok_or("\"ms\" must be a number of milliseconds, not below 0")
        });
        Ok(Decoded {
            session: session.transpose()?,
            ms: ms.transpose()?,
            event,
            repeat: self.repeat,
            closes: self.closes,
        })
    }
}

fn side_of(name: &[u8]) -> Side {
    if name.starts_with(b"client") { Side::Client } else { Side::Server }
}

fn from_json<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| {
        let error = error.to_string();
        format!("{what} is wrong: {}", error.rsplit_once(" at line ").map_or(&*error, |(why, _)| why))
    })
}
