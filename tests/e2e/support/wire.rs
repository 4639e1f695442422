//! HTTP by hand, at both ends, so that a test sees and chooses every byte.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::mpsc::{Receiver, channel},
    thread,
};

use super::*;

/// The head of a request or a response.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub(crate) line: String,
    headers: Vec<(String, String)>,
}

impl Head {
    fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = stream.lines();
        let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let headers = lines.map_while(|line| {
            line.ok()?.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()))
        });
        Ok(Self { line, headers: headers.collect() })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn length(&self) -> Option<usize> {
        self.header("content-length").map(|length| length.parse().unwrap())
    }
}

/// Sends a request on a connection of its own, and does not wait for the response.
pub(crate) fn begin(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> io::Result<TcpStream> {
    let length = body.len().to_string();
    let usual = [
        ("host", address),
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
        ("content-length", &length),
    ];
    let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
    let head: String = usual.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&[format!("{method} {path} HTTP/1.1\r\n{head}\r\n").as_bytes(), body].concat())?;
    Ok(stream)
}

pub(crate) fn send(
    address: &str,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> io::Result<Reply> {
    Reply::read(begin(address, method, path, headers, body)?)
}

pub(crate) struct Reply {
    head: Head,
    pub(crate) status: u16,
    stream: BufReader<TcpStream>,
    has_ended: bool,
    unread: Vec<u8>,
}

impl Reply {
    pub(crate) fn read(stream: TcpStream) -> io::Result<Self> {
        let mut stream = BufReader::new(stream);
        let head = Head::read(&mut stream)?;
        let status = head.line.split(' ').nth(1).unwrap().parse().unwrap();
        Ok(Self { head, status, stream, has_ended: matches!(status, 101 | 204), unread: Vec::new() })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.header("content-type") == Some("text/event-stream")
    }

    /// An error if the connection breaks before the body's proper end.
    pub(crate) fn chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.has_ended {
            return Ok(None);
        }
        let (length, tail) = match self.head.length() {
            Some(length) => (length, 0),
            None => {
                let line = self.stream.by_ref().lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
                (usize::from_str_radix(&line, 16).unwrap(), 2)
            }
        };
        let mut chunk = vec![0; length + tail];
        self.stream.read_exact(&mut chunk)?;
        chunk.truncate(length);
        self.has_ended = tail == 0 || length == 0;
        Ok((length > 0).then_some(chunk))
    }

    pub(crate) fn bytes(&mut self) -> Vec<u8> {
        std::iter::from_fn(|| self.chunk().unwrap()).flatten().collect()
    }

    pub(crate) fn text(&mut self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    /// The next event, whole, or the start of one that the stream broke off in.
    pub(crate) fn event(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                return Ok(Some(self.unread.drain(..end + 2).collect()));
            }
            match self.chunk() {
                Ok(Some(chunk)) => self.unread.extend(chunk),
                _ if !self.unread.is_empty() => return Ok(Some(std::mem::take(&mut self.unread))),
                end => return end,
            }
        }
    }

    /// The next message, whether the body is JSON or a stream.
    pub(crate) fn data(&mut self) -> io::Result<Option<Vec<u8>>> {
        if !self.is_stream() {
            return self.chunk();
        }
        Ok(self.event()?.map(|event| field(&event, "data")))
    }

    pub(crate) fn message(&mut self) -> Value {
        serde_json::from_slice(&self.data().unwrap().expect("the response ended")).unwrap()
    }

    /// Lets another thread close the connection.
    pub(crate) fn handle(&self) -> TcpStream {
        self.stream.get_ref().try_clone().unwrap()
    }
}

pub(crate) fn field(event: &[u8], name: &str) -> Vec<u8> {
    let prefix = format!("{name}: ");
    event
        .split(|&byte| byte == b'\n')
        .find_map(|line| line.strip_prefix(prefix.as_bytes()))
        .unwrap_or_default()
        .into()
}

/// A server that the test answers for.
pub(crate) struct Mock {
    pub(crate) address: String,
    calls: Receiver<Call>,
}

impl Mock {
    pub(crate) fn start() -> Self {
        let (listener, (sender, calls)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let (sender, mut stream) = (sender.clone(), BufReader::new(stream));
                thread::spawn(move || {
                    let head = Head::read(&mut stream).ok()?;
                    let mut body = vec![0; head.length().unwrap_or(0)];
                    stream.read_exact(&mut body).ok()?;
                    stream.get_ref().set_nodelay(true).ok()?;
                    stream.get_ref().set_read_timeout(Some(PATIENCE)).ok()?;
                    sender.send(Call { head, body, stream: stream.into_inner() }).ok()
                });
            }
        });
        Self { address, calls }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/api", self.address)
    }

    pub(crate) fn next(&self) -> Call {
        self.calls.recv_timeout(PATIENCE).expect("no request came")
    }
}

/// One request to a mock. Its response ends, and its connection closes, when this is dropped.
pub(crate) struct Call {
    pub(crate) head: Head,
    pub(crate) body: Vec<u8>,
    pub(crate) stream: TcpStream,
}

impl Call {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub(crate) fn begin(mut self, status: u16, headers: &[(&str, &str)]) -> Self {
        let head: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.write(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{head}\r\n"));
        self
    }

    pub(crate) fn begin_stream(self) -> Self {
        self.begin(200, &[("content-type", "text/event-stream")])
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        _ = self.stream.write_all(bytes.as_ref());
    }

    pub(crate) fn reply(self, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        let length = body.as_ref().len().to_string();
        self.begin(status, &[headers, &[("content-length", &length)]].concat()).write(body);
    }

    /// Answers the JSON-RPC request with this result.
    pub(crate) fn answer(self, headers: &[(&str, &str)], result: Value) {
        let response = super::result(self.json()["id"].clone(), result);
        self.reply(200, &[headers, &[("content-type", "application/json")]].concat(), response.to_string());
    }

    /// Waits until the other end hangs up.
    pub(crate) fn closed(mut self) {
        assert!(!matches!(
            self.stream.read(&mut [0]).map_err(|error| error.kind()),
            Ok(1) | Err(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
        ));
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        _ = self.stream.shutdown(Shutdown::Both);
    }
}

/// A port that refuses connections for as long as the socket is kept.
pub(crate) fn unused_address() -> (Option<tokio::net::TcpSocket>, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (mcpreel_proxy::platform::keep_closed(socket), address)
}
