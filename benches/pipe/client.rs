//! A client that costs next to nothing, and checks every answer while its clock is stopped.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, ClientRequestBuilder, Message, WebSocket};

use crate::payload::Payload;
use crate::{http, tools};

pub(crate) const INITIALIZE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":"#,
    r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"pipe","version":"1"}}}"#,
);
pub(crate) const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

/// Answers pile up to this size before the clock stops and they are checked.
const BATCH_BYTES: usize = 32 * 1024;

pub(crate) struct Client {
    wire: Wire,
    /// The size of each result's text.
    bytes: usize,
    pub(crate) payload: Payload,
    answers: Vec<Vec<u8>>,
    /// How many requests [`Self::request`] has made.
    requests: usize,
}

impl Client {
    pub(crate) fn greet(mut wire: Wire, bytes: usize) -> Result<Self> {
        let mut answer = Vec::new();
        wire.send(INITIALIZE, Some(&mut answer))?;
        ensure!(parse(&answer)?["result"]["serverInfo"]["name"] == "fill", "a wrong greeting");
        wire.send(INITIALIZED, None)?;
        let answers = vec![Vec::new(); (BATCH_BYTES / bytes).max(1)];
        Ok(Self { wire, bytes, payload: Payload::Prose, answers, requests: 0 })
    }

    /// Makes the calls one after another, or as many as `limit` allows. Returns the time for each.
    pub(crate) fn call(
        &mut self,
        calls: impl IntoIterator<Item = usize>,
        limit: Duration,
    ) -> Result<Duration> {
        let calls = Vec::from_iter(calls);
        let (mut spent, mut made) = (Duration::ZERO, 0);
        for batch in calls.chunks(self.answers.len()) {
            let requests: Vec<_> = batch.iter().map(|&n| request(n, self.bytes, self.payload)).collect();
            let clock = Instant::now();
            for (request, answer) in requests.iter().zip(&mut self.answers) {
                self.wire.send(request, Some(answer))?;
            }
            spent += clock.elapsed();
            made += u32::try_from(batch.len())?;
            for (&n, answer) in batch.iter().zip(&self.answers) {
                check(n, self.bytes, self.payload, answer)?;
            }
            if spent > limit {
                break;
            }
        }
        Ok(spent / made.max(1))
    }

    /// Makes call `n`, which was never recorded. Returns the time until the miss was explained.
    pub(crate) fn miss(&mut self, n: usize) -> Result<Duration> {
        let (clock, mut answer) = (Instant::now(), Vec::new());
        self.wire.send(&request(n, self.bytes, self.payload), Some(&mut answer))?;
        let spent = clock.elapsed();
        let answer = parse(&answer)?;
        ensure!(answer["error"].to_string().contains("arguments.n"), "no path explains the miss: {answer}");
        Ok(spent)
    }

    /// Returns the whole response.
    pub(crate) fn request(&mut self, method: &str, params: &Value) -> Result<Value> {
        self.requests += 1;
        let (id, mut answer) = (format!("r{}", self.requests), Vec::new());
        let request = format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"{method}","params":{params}}}"#);
        self.wire.send(&request, Some(&mut answer))?;
        let answer = parse(&answer)?;
        ensure!(answer["id"] == id, "the answer to another request: {:.200}", answer.to_string());
        Ok(answer)
    }

    /// Calls one of the [`tools`], and checks that the result is what the live server would give.
    pub(crate) fn ask(&mut self, tool: &str, arguments: &Value) -> Result<()> {
        let answer = self.request("tools/call", &json!({"name": tool, "arguments": arguments}))?;
        ensure!(
            answer["result"] == tools::result(tool, arguments),
            "a wrong answer from {tool}: {:.300}",
            answer.to_string()
        );
        Ok(())
    }

    pub(crate) fn list(&mut self) -> Result<()> {
        ensure!(self.request("tools/list", &json!({}))?["result"] == tools::listing(), "a wrong listing");
        Ok(())
    }

    /// Ends an HTTP session.
    pub(crate) fn leave(mut self) -> Result<()> {
        if let Wire::Http { stream, start, .. } = &mut self.wire {
            http::write(stream.get_mut(), &start.replacen("POST", "DELETE", 1), b"")?;
            http::read(stream, &mut Vec::new())?;
        }
        Ok(())
    }
}

fn request(n: usize, bytes: usize, payload: Payload) -> String {
    let payload =
        if payload == Payload::Prose { String::new() } else { format!(r#","payload":"{payload:?}""#) };
    let params = format!(r#"{{"name":"fill","arguments":{{"n":{n},"bytes":{bytes}{payload}}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":{},"method":"tools/call","params":{params}}}"#, n + 1)
}

fn check(n: usize, bytes: usize, payload: Payload, answer: &[u8]) -> Result<()> {
    let (answer, (start, rest)) = (parse(answer)?, payload.text(n, bytes));
    let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_default();
    let right = answer["id"] == n + 1 && text.strip_prefix(&start) == Some(rest);
    ensure!(right, "a wrong answer to call {n}: {:.200}", answer.to_string());
    Ok(())
}

/// Reads JSON, or the last event of an SSE stream.
fn parse(answer: &[u8]) -> Result<Value> {
    let answer = str::from_utf8(answer)?;
    let data = answer.lines().rev().find_map(|line| line.strip_prefix("data:"));
    serde_json::from_str(data.unwrap_or(answer)).with_context(|| format!("not JSON: {answer:.200}"))
}

pub(crate) enum Wire {
    Stdio { input: ChildStdin, output: BufReader<ChildStdout> },
    Http { address: SocketAddr, stream: BufReader<TcpStream>, start: String },
    Ws(Box<WebSocket<TcpStream>>),
}

impl Wire {
    pub(crate) fn stdio((input, output): (ChildStdin, ChildStdout)) -> Self {
        Self::Stdio { input, output: BufReader::with_capacity(64 * 1024, output) }
    }

    pub(crate) fn http(address: SocketAddr) -> Result<Self> {
        let start = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\n"
        );
        Ok(Self::Http { address, stream: BufReader::new(connect(address)?), start })
    }

    pub(crate) fn ws(address: SocketAddr) -> Result<Self> {
        let request =
            ClientRequestBuilder::new(format!("ws://{address}/mcp").parse()?).with_sub_protocol("mcp");
        let (socket, _) =
            tungstenite::client(request, connect(address)?).map_err(|error| anyhow!("{error}"))?;
        Ok(Self::Ws(Box::new(socket)))
    }

    /// Sends a message, and waits for its answer if there is a place for one.
    fn send(&mut self, message: &str, answer: Option<&mut Vec<u8>>) -> Result<()> {
        match self {
            Self::Stdio { input, output } => {
                input.write_all([message, "\n"].concat().as_bytes())?;
                if let Some(answer) = answer {
                    answer.clear();
                    ensure!(output.read_until(b'\n', answer)? > 0, "the pipe closed");
                }
            }
            Self::Http { address, stream, start } => {
                http::write(stream.get_mut(), start, message.as_bytes())?;
                let head = http::read(stream, answer.unwrap_or(&mut Vec::new()))?;
                ensure!(head.first_line.starts_with("HTTP/1.1 20"), "{}", head.first_line);
                if let (INITIALIZE, Some(session)) = (message, head.session) {
                    *start += &format!("mcp-session-id: {session}\r\nmcp-protocol-version: 2025-11-25\r\n");
                }
                if head.closes {
                    *stream = BufReader::new(connect(*address)?);
                }
            }
            Self::Ws(socket) => {
                socket.send(Message::text(message))?;
                if let Some(answer) = answer {
                    *answer = loop {
                        if let Message::Text(text) = socket.read()? {
                            break text.as_bytes().to_vec();
                        }
                    };
                }
            }
        }
        Ok(())
    }
}

fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
