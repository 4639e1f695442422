//! Tells the formats apart, and reads each.

use std::{collections::HashMap, path::Path, sync::Arc};

use jiff::Timestamp;

use super::{Foreign, Message};
use crate::{Error, Frame, Header, Http, Id, Kind, Side, json::Json, mcp, text::excerpt};

const UNKNOWN: &str = "is in no format that can be imported. The formats are:
  mcp-cassette (PyPI)  one JSON document with `messages`
  mcp-cassette (npm)   JSON Lines that start with a `header`
  mcp-recorder         one JSON document with `interactions`
  mcp-rec              JSON Lines with `ts`, `dir` and `msg`";

pub(super) fn read(path: &Path, bytes: &[u8]) -> Result<Foreign, Error> {
    let source = Source { path, bytes };
    let first = source.lines().next().and_then(Json::parse).unwrap_or(Json::NULL);
    let has = |json: Json, keys: &[&str]| keys.iter().all(|key| json.get(key).is_some());
    if has(first, &["type", "cassetteVersion"]) {
        return source.npm_cassette(first);
    } else if has(first, &["ts", "dir", "msg"]) {
        return source.rec(first);
    } else if has(first, &["mcpreel"]) {
        return Err(source.refused("is a cassette of mcpreel already, and needs no import".into()));
    }
    match Json::parse(bytes) {
        Some(document) if has(document, &["messages", "recorded_at"]) => source.pypi_cassette(document),
        Some(document) if has(document, &["interactions", "metadata"]) => source.recorder(document),
        None if first == Json::NULL && bytes.trim_ascii_start().starts_with(b"{") => {
            let why = serde_json::from_slice::<serde::de::IgnoredAny>(bytes).err().map(|why| why.to_string());
            Err(source.refused(format!("is damaged JSON ({}), or {UNKNOWN}", why.unwrap_or_default())))
        }
        _ => Err(source.refused(UNKNOWN.into())),
    }
}

struct Source<'a> {
    path: &'a Path,
    bytes: &'a [u8],
}

impl<'a> Source<'a> {
    fn pypi_cassette(&self, document: Json<'a>) -> Result<Foreign, Error> {
        self.check_version(document, "format_version", 3)?;
        let mut foreign = Foreign::new("mcp-cassette (PyPI)", header(document, "recorded_at", "server_url"));
        for entry in self.need(document, "messages")?.items() {
            let side = self.side(entry, "sender", ["client", "server"])?;
            let mut frame = frame(self.need(entry, "payload")?);
            frame.exchange = number(entry, "exchange").filter(|_| !says(entry, "channel", "get"));
            foreign.messages.push(Message { ms: number(entry, "t_offset_ms").unwrap_or(0.0), side, frame });
        }
        Ok(foreign)
    }

    fn npm_cassette(&self, first: Json<'a>) -> Result<Foreign, Error> {
        self.check_version(first, "cassetteVersion", 2)?;
        let mut foreign = Foreign::new("mcp-cassette (npm)", header(first, "startedAt", "url"));
        let (mut requests, mut has_streams) = (HashMap::new(), false);
        // Calls that were added during a replay have a clock of their own, and belong at the end.
        let mut first_added = None;
        for entry in self.entries(&mut foreign.warnings)?.into_iter().skip(1) {
            let kind = self.need(entry, "type")?.as_str().unwrap_or_default();
            let (parts, key) = match &*kind {
                "frame" => (vec![entry], "frame"),
                "raw" => (vec![entry], "data"),
                "chunks" => (self.need(entry, "chunks")?.items().collect(), "frame"),
                other => {
                    let (line, kind) = (self.line_of(entry.bytes()), excerpt(other, 40));
                    foreign.warnings.push(format!("line {line} is left out: its type `{kind}` is unknown"));
                    continue;
                }
            };
            let (side, messages) = (self.side(entry, "dir", ["c2s", "s2c"])?, &mut foreign.messages);
            first_added = first_added.or(says(entry, "origin", "live").then_some(messages.len()));
            has_streams |= kind == "chunks";
            let asker: Option<usize> = entry.get("id").and_then(|id| requests.get(&Id::from(id)).copied());
            let exchange = asker.map(|index| *messages[index].frame.exchange.insert(index as u64));
            for part in parts {
                let mut frame = frame(self.need(part, key)?);
                frame.exchange = exchange;
                frame.http = refusal(entry.get("http").and_then(|http| number(http, "status")), None);
                let id = frame.id().filter(|_| side == Side::Client && frame.kind() == Kind::Request);
                requests.extend(id.map(|id| (Id::from(id), messages.len())));
                messages.push(Message { ms: number(part, "t").unwrap_or(0.0), side, frame });
            }
        }
        if has_streams {
            let added = foreign.messages.split_off(first_added.unwrap_or(foreign.messages.len()));
            foreign.messages =
                [foreign.messages, added].into_iter().flat_map(super::sessions::by_time).collect();
        }
        Ok(foreign)
    }

    fn recorder(&self, document: Json<'a>) -> Result<Foreign, Error> {
        self.check_version(document, "version", 1)?;
        let header = header(self.need(document, "metadata")?, "recorded_at", "server_url");
        let (mut foreign, mut ms) = (Foreign::new("mcp-recorder", header), 0.0);
        for entry in self.need(document, "interactions")?.items() {
            let part = |key| entry.get(key).filter(|json| json.is_object()).map(frame);
            // Opening a stream and ending a session carry no message.
            let Some(request) = part("request") else { continue };
            let status = number(entry, "response_status").filter(|status| *status >= 400);
            let id = request.id().filter(|_| request.kind() == Kind::Request);
            let response = id.and_then(|id| match (part("response"), status) {
                (Some(mut answer), _) if status.is_none() || answer.id().map(Id::from) == Some(id.into()) => {
                    answer.http = refusal(status, None);
                    Some(answer)
                }
                (body, _) => {
                    let mut stand_in = Frame::failure(id, mcp::TRANSPORT_ERROR, &format!("HTTP {}", status?));
                    let body = body.map(|body| String::from_utf8_lossy(&body.compact()).into_owned());
                    stand_in.http = refusal(status, Some(body.unwrap_or_default()));
                    Some(stand_in)
                }
            });
            foreign.messages.push(Message { ms, side: Side::Client, frame: request });
            ms += number(entry, "latency_ms").unwrap_or(0.0);
            foreign.messages.extend(response.map(|frame| Message { ms, side: Side::Server, frame }));
        }
        Ok(foreign)
    }

    fn rec(&self, first: Json<'a>) -> Result<Foreign, Error> {
        let start: f64 = number(first, "ts").unwrap_or(0.0);
        let started = Timestamp::from_millisecond((start * 1000.0) as i64).ok();
        let mut foreign =
            Foreign::new("mcp-rec", Header { started, transport: "stdio".into(), ..<_>::default() });
        for entry in self.entries(&mut foreign.warnings)? {
            let side = self.side(entry, "dir", ["client->server", "server->client"])?;
            let message = self.need(entry, "msg")?;
            let frame = frame(message.get("_unparsed").and(message.get("_raw")).unwrap_or(message));
            let ms = (number(entry, "ts").unwrap_or(start) - start) * 1000.0;
            foreign.messages.push(Message { ms, side, frame });
        }
        Ok(foreign)
    }

    fn lines(&self) -> impl Iterator<Item = &'a [u8]> {
        self.bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty())
    }

    /// Each line as JSON. Only the last may be unfinished, as a killed recorder leaves it.
    fn entries(&self, warnings: &mut Vec<String>) -> Result<Vec<Json<'a>>, Error> {
        let mut entries = Vec::new();
        for line in self.lines() {
            match Json::parse(line) {
                Some(entry) => entries.push(entry),
                None if line.ends_with(b"\n") => return Err(self.damaged(line, "this is not JSON".into())),
                None => warnings.push(format!("line {} is left out: it is unfinished", self.line_of(line))),
            }
        }
        Ok(entries)
    }

    fn need(&self, entry: Json<'a>, key: &str) -> Result<Json<'a>, Error> {
        entry.get(key).ok_or_else(|| self.damaged(entry.bytes(), format!("this entry lacks `{key}`")))
    }

    fn side(&self, entry: Json<'a>, key: &str, [client, server]: [&str; 2]) -> Result<Side, Error> {
        match self.need(entry, key)? {
            name if name.is(client) => Ok(Side::Client),
            name if name.is(server) => Ok(Side::Server),
            name => Err(self.damaged(name.bytes(), format!("`{key}` must be `{client}` or `{server}`"))),
        }
    }

    fn check_version(&self, json: Json, key: &str, newest: u32) -> Result<(), Error> {
        let Some(version) = json.get(key).map(Json::plain) else { return Ok(()) };
        let version = excerpt(&String::from_utf8_lossy(&version), 20);
        match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
            Some(major) if major <= newest => Ok(()),
            _ => Err(self.refused(format!("has `{key}` {version}, and this mcpreel reads up to {newest}"))),
        }
    }

    /// `part` is borrowed from the file's bytes.
    fn line_of(&self, part: &[u8]) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.bytes[..Json(part).span_in(self.bytes).start]).count()
    }

    fn damaged(&self, part: &[u8], why: String) -> Error {
        Error::Damaged { path: self.path.to_owned(), line: self.line_of(part), why }
    }

    fn refused(&self, why: String) -> Error {
        Error::Refused { path: self.path.to_owned(), why }
    }
}

impl Foreign {
    fn new(format: &'static str, header: Header) -> Self {
        Self { format, header, messages: Vec::new(), warnings: Vec::new() }
    }
}

/// The tools differ only in their keys for the time and the URL.
fn header(json: Json, started: &str, url: &str) -> Header {
    let text = |key| json.get(key).and_then(Json::as_str);
    let url = text(url).filter(|url| url.starts_with("http")).map(String::from);
    let command = json.get("command").into_iter().flat_map(Json::items).filter_map(Json::as_str);
    Header {
        started: text(started).and_then(|time| time.parse().ok()),
        transport: if url.is_some() || says(json, "transport", "http") { "http" } else { "stdio" }.into(),
        command: command.map(String::from).collect(),
        url,
        ..Header::default()
    }
}

/// Each tool keeps what it could not parse as a string. The white space in the rest is the tool's own.
fn frame(json: Json) -> Frame {
    if json.is_string() {
        return Frame::new(json.plain().into_owned());
    }
    let (mut is_quoted, mut is_escaped) = (false, false);
    let counts = |byte: &u8| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        is_quoted || !byte.is_ascii_whitespace()
    };
    Frame::new(json.bytes().iter().copied().filter(counts).collect::<Vec<_>>())
}

fn refusal(status: Option<u16>, body: Option<String>) -> Option<Arc<Http>> {
    status.map(|status| Arc::new(Http { status: Some(status), body, ..Http::default() }))
}

fn number<T: std::str::FromStr>(json: Json, key: &str) -> Option<T> {
    json.get(key)?.as_number()
}

fn says(json: Json, key: &str, text: &str) -> bool {
    json.get(key).is_some_and(|value| value.is(text))
}
