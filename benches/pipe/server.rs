//! A server that costs next to nothing, so that what stands in front of it is all that shows.
//! Its tool `fill` answers call `n` with `bytes` bytes of text that start with `n`.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio_tungstenite::tungstenite::handshake::server::Response;
use tokio_tungstenite::tungstenite::http::HeaderValue;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::payload::Payload;
use crate::{Transport, http, tools};

pub(crate) const GREETING: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"fill","version":"1"}}"#;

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
        let start = if head.first_line.starts_with("DELETE") {
            "HTTP/1.1 200 OK\r\n".to_owned()
        } else if !head.first_line.starts_with("POST") {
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
        #[serde(borrow)]
        params: Option<Params<'a>>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        name: Option<&'a str>,
        #[serde(borrow)]
        arguments: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Fill {
        n: usize,
        bytes: usize,
        #[serde(default)]
        payload: Payload,
    }

    let Request { id: Some(id), method, params } = serde_json::from_slice(request)? else { return Ok(None) };
    response.clear();
    write!(response, r#"{{"jsonrpc":"2.0","id":{id},"result":"#)?;
    match params.and_then(|params| params.name.zip(params.arguments)) {
        Some(("fill", arguments)) => {
            let Fill { n, bytes, payload } = serde_json::from_str(arguments.get())?;
            let (start, rest) = payload.escaped(n, bytes);
            write!(response, r#"{{"content":[{{"type":"text","text":"{start}{rest}"}}]}}}}"#)?;
        }
        Some((tool, arguments)) => {
            write!(response, "{}}}", tools::result(tool, &serde_json::from_str::<Value>(arguments.get())?))?
        }
        None if method == "tools/list" => write!(response, "{}}}", tools::listing())?,
        None if method == "initialize" => write!(response, "{GREETING}}}")?,
        None => {
            response.truncate(response.len() - r#""result":"#.len());
            write!(response, r#""error":{{"code":-32601,"message":"Method not found"}}}}"#)?
        }
    }
    Ok(Some(method))
}
