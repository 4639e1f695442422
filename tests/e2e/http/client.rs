//! A client that is used in the same way on each transport of a listener.

use std::{
    io,
    net::{Shutdown, TcpStream},
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use tokio_tungstenite::tungstenite::{self, Message, WebSocket, client::IntoClientRequest};

use super::{
    initialize, initialized,
    wire::{Reply, begin, send},
};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Transport {
    Http,
    Sse,
    WebSocket,
}

impl Transport {
    pub(crate) const ALL: [Self; 3] = [Self::Http, Self::Sse, Self::WebSocket];

    pub(crate) fn url(self, address: &str) -> String {
        match self {
            Self::Http => format!("http://{address}/mcp"),
            Self::Sse => format!("http://{address}/sse"),
            Self::WebSocket => format!("ws://{address}/mcp"),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Heard {
    Data(Vec<u8>),
    Status(u16),
    /// The stream that an answer was due on has ended properly, with none.
    Closed,
    Broken,
}

pub(crate) struct Client {
    address: String,
    link: Link,
    heard: (Sender<Heard>, Receiver<Heard>),
}

enum Link {
    Http { session: String },
    Sse { endpoint: String, stream: TcpStream },
    WebSocket(Box<WebSocket<TcpStream>>),
}

impl Client {
    /// Connects, and goes through the handshake.
    pub(crate) fn open(transport: Transport, address: &str) -> io::Result<Self> {
        let heard = channel();
        let link = match transport {
            Transport::Http => {
                let reply = send(address, "POST", "/mcp", &[], initialize().to_string().as_bytes())?;
                Link::Http { session: reply.header("mcp-session-id").expect("no session").into() }
            }
            Transport::Sse => {
                let mut reply = send(address, "GET", "/sse", &[], b"")?;
                let (endpoint, stream) = (String::from_utf8(reply.data()?.unwrap()).unwrap(), reply.handle());
                listen(move || Ok(reply), heard.0.clone(), true);
                Link::Sse { endpoint, stream }
            }
            Transport::WebSocket => {
                let mut request = transport.url(address).into_client_request().unwrap();
                request.headers_mut().insert("sec-websocket-protocol", "mcp".parse().unwrap());
                let stream = TcpStream::connect(address)?;
                stream.set_read_timeout(Some(PATIENCE))?;
                stream.set_nodelay(true)?;
                let connected = tungstenite::client(request, stream)
                    .map_err(|error| io::Error::other(error.to_string()))?;
                Link::WebSocket(Box::new(connected.0))
            }
        };
        let mut client = Self { address: address.into(), link, heard };
        if transport != Transport::Http {
            assert!(client.ask(&initialize())["result"].is_object());
        }
        client.send(&initialized());
        Ok(client)
    }

    pub(crate) fn send(&mut self, message: &Value) {
        let (body, is_request) =
            (message.to_string(), message.get("method").is_some() && message.get("id").is_some());
        let posted = match &mut self.link {
            Link::Http { session } => {
                begin(&self.address, "POST", "/mcp", &[("mcp-session-id", session)], body.as_bytes())
            }
            Link::Sse { endpoint, .. } => begin(&self.address, "POST", endpoint, &[], body.as_bytes()),
            Link::WebSocket(socket) => return socket.send(Message::text(body)).unwrap(),
        };
        let reply = move || Reply::read(posted?);
        if is_request && matches!(self.link, Link::Http { .. }) {
            listen(reply, self.heard.0.clone(), false);
        } else if let Some(status) = reply().ok().map(|reply| reply.status).filter(|status| *status != 202) {
            self.heard.0.send(Heard::Status(status)).unwrap();
        }
    }

    pub(crate) fn hear(&mut self) -> Heard {
        let Link::WebSocket(socket) = &mut self.link else {
            return self.heard.1.recv_timeout(PATIENCE).expect("nothing came");
        };
        match socket.read() {
            Ok(Message::Close(_)) => Heard::Closed,
            Ok(message) => Heard::Data(message.into_data().into()),
            Err(tungstenite::Error::Io(error))
                if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) =>
            {
                panic!("nothing came")
            }
            Err(_) => Heard::Broken,
        }
    }

    pub(crate) fn receive(&mut self) -> Value {
        match self.hear() {
            Heard::Data(data) => serde_json::from_slice(&data).unwrap(),
            other => panic!("no message but {other:?}"),
        }
    }

    /// The calls that the listener has had from all its clients.
    pub(crate) fn calls(&self) -> Vec<Value> {
        let mut reply = send(&self.address, "GET", "/_mcpreel/calls", &[], b"").unwrap();
        serde_json::from_value(reply.message()["calls"].take()).unwrap()
    }

    pub(crate) fn ask(&mut self, request: &Value) -> Value {
        self.send(request);
        self.receive()
    }
}

/// Ends the session, as a well-behaved client does.
impl Drop for Client {
    fn drop(&mut self) {
        match &mut self.link {
            Link::Http { session } => {
                _ = send(&self.address, "DELETE", "/mcp", &[("mcp-session-id", session)], b"")
            }
            Link::Sse { stream, .. } => _ = stream.shutdown(Shutdown::Both),
            Link::WebSocket(socket) => _ = socket.close(None),
        }
    }
}

fn listen(
    reply: impl FnOnce() -> io::Result<Reply> + Send + 'static,
    heard: Sender<Heard>,
    mut is_owed: bool,
) {
    thread::spawn(move || {
        let (is_lasting, read) = (std::mem::replace(&mut is_owed, true), reply());
        let last = read.and_then(|mut reply| {
            if reply.status != 200 {
                return Ok(Some(Heard::Status(reply.status)));
            }
            while let Some(data) = reply.data()? {
                is_owed = is_lasting;
                _ = heard.send(Heard::Data(data));
            }
            Ok(is_owed.then_some(Heard::Closed))
        });
        last.unwrap_or(Some(Heard::Broken)).map(|last| heard.send(last))
    });
}
