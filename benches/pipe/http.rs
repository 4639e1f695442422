//! As much blocking HTTP/1.1 as the client and the server need. A library's own cost would hide
//! the proxy's.

use std::io::{BufRead, Read, Write};

use anyhow::{Result, ensure};

#[derive(Default)]
pub(crate) struct Head {
    pub(crate) first_line: String,
    pub(crate) session: Option<String>,
    pub(crate) closes: bool,
}

/// Sends a message in one write. `start` is its first line and headers.
pub(crate) fn write(stream: &mut impl Write, start: &str, body: &[u8]) -> Result<()> {
    let mut message = Vec::with_capacity(start.len() + 32 + body.len());
    write!(message, "{start}content-length: {}\r\n\r\n", body.len())?;
    message.extend_from_slice(body);
    Ok(stream.write_all(&message)?)
}

/// Reads a request or a response, and puts its body in `body`.
pub(crate) fn read(stream: &mut impl BufRead, body: &mut Vec<u8>) -> Result<Head> {
    let mut line = String::new();
    let mut head = Head { first_line: next_line(stream, &mut line)?.to_owned(), ..Head::default() };
    let (mut length, mut chunked) = (None, false);
    while let Some((name, value)) = next_line(stream, &mut line)?.split_once(':') {
        let (is, value) = (|other| name.eq_ignore_ascii_case(other), value.trim());
        if is("content-length") {
            length = Some(value.parse()?);
        } else if is("mcp-session-id") {
            head.session = Some(value.to_owned());
        }
        chunked |= is("transfer-encoding");
        head.closes |= is("connection") && value.eq_ignore_ascii_case("close");
    }

    body.clear();
    if !chunked {
        stream.take(length.unwrap_or(if head.closes { u64::MAX } else { 0 })).read_to_end(body)?;
        return Ok(head);
    }
    loop {
        let size = u64::from_str_radix(next_line(stream, &mut line)?, 16)?;
        stream.take(size).read_to_end(body)?;
        next_line(stream, &mut line)?;
        if size == 0 {
            return Ok(head);
        }
    }
}

fn next_line<'a>(stream: &mut impl BufRead, line: &'a mut String) -> Result<&'a str> {
    line.clear();
    ensure!(stream.read_line(line)? > 0, "the connection closed");
    Ok(line.trim_end())
}
