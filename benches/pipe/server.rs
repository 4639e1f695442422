//! A server that costs next to nothing, so that what stands in front of it is all that shows.
//! Its one tool, `fill`, answers call `n` with `bytes` bytes of text that start with `n`.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::LazyLock;
use std::thread;

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_tungstenite::tungstenite::handshake::server::Response;
use tokio_tungstenite::tungstenite::http::HeaderValue;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::{Transport, http};

const GREETING: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"fill","version":"1"}}"#;

/// The text of the answer to call `n`, in two parts. It is prose, as a scan for secrets would meet.
pub(crate) fn text(n: usize, bytes: usize) -> (String, &'static str) {
    static PROSE: LazyLock<String> =
        LazyLock::new(|| "The quick brown fox jumps over the lazy dog, and asks for more. ".repeat(32));
    static LONG: LazyLock<String> = LazyLock::new(|| PROSE.repeat(512));
    let start = format!("{n}: ");
    let rest = bytes - start.len();
    (start, PROSE.get(..rest).unwrap_or_else(|| &LONG[..rest]))
}

pub(crate) fn serve(transport: Transport) -> Result<()> {
    let talk = match transport {
        Transport::Stdio => return talk_stdio(),
        Transport::Http => talk_http,
        Transport::Ws => talk_ws,
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    println!("http://{}/mcp", listener.local_addr()?);
    for stream in listener.incoming() {
        let stream = stream?;
        stream.set_nodelay(true)?;
        // A conversation ends in an error when its client leaves.
        thread::spawn(move || talk(stream));
    }
    Ok(())
}

fn talk_stdio() -> Result<()> {
    let (mut input, mut output) = (std::io::stdin().lock(), std::io::stdout().lock());
    let (mut request, mut response) = (Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut request)? > 0 {
        if answer(&request, &mut response)?.is_some() {
            response.push(b'\n');
            output.write_all(&response)?;
        }
        request.clear();
    }
    Ok(())
}

fn talk_http(stream: TcpStream) -> Result<()> {
    let mut stream = BufReader::new(stream);
    let (mut request, mut response) = (Vec::new(), Vec::new());
    loop {
        let head = http::read(&mut stream, &mut request)?;
        response.clear();
        let start = if !head.first_line.starts_with("POST") {
            "HTTP/1.1 405 Method Not Allowed\r\n".to_owned()
        } else {
            let ok = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";
            match answer(&request, &mut response)? {
                None => "HTTP/1.1 202 Accepted\r\n".to_owned(),
                Some("initialize") => {
                    format!("{ok}mcp-session-id: port-{}\r\n", stream.get_ref().peer_addr()?.port())
                }
                Some(_) => ok.to_owned(),
            }
        };
        http::write(stream.get_mut(), &start, &response)?;
    }
}

fn talk_ws(stream: TcpStream) -> Result<()> {
    let agree = |_: &_, mut response: Response| {
        response.headers_mut().insert("sec-websocket-protocol", HeaderValue::from_static("mcp"));
        Ok(response)
    };
    let mut socket = tungstenite::accept_hdr(stream, agree).map_err(|error| anyhow::anyhow!("{error}"))?;
    loop {
        let mut response = Vec::new();
        if let Message::Text(request) = socket.read()?
            && answer(request.as_bytes(), &mut response)?.is_some()
        {
            socket.send(Message::text(String::from_utf8(response)?))?;
        }
    }
}

/// Puts the answer in `response` and returns the method, unless `request` is a notification.
fn answer<'a>(request: &'a [u8], response: &mut Vec<u8>) -> Result<Option<&'a str>> {
    #[derive(Deserialize)]
    struct Request<'a> {
        #[serde(borrow)]
        id: Option<&'a RawValue>,
        method: &'a str,
        params: Option<Params>,
    }
    #[derive(Deserialize)]
    struct Params {
        arguments: Option<Fill>,
    }
    #[derive(Deserialize)]
    struct Fill {
        n: usize,
        bytes: usize,
    }

    let Request { id: Some(id), method, params } = serde_json::from_slice(request)? else { return Ok(None) };
    response.clear();
    write!(response, r#"{{"jsonrpc":"2.0","id":{id},"result":"#)?;
    match params.and_then(|params| params.arguments) {
        Some(Fill { n, bytes }) => {
            let (start, rest) = text(n, bytes);
            write!(response, r#"{{"content":[{{"type":"text","text":"{start}{rest}"}}]}}}}"#)?;
        }
        None => write!(response, "{GREETING}}}")?,
    }
    Ok(Some(method))
}
