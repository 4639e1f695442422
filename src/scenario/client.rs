//! A small MCP client, for both protocol eras and whatever lies behind a pipeline.

use std::{cell::Cell, collections::HashSet, rc::Rc, sync::Arc, time::Duration};

use anyhow::{anyhow, bail, ensure};
use mcpreel_cassettes::{
    End, Frame, Kind, Pending, Period,
    json::{self, Json},
    mcp,
};
use mcpreel_inspect::drift::complaint;
use mcpreel_proxy::{Connection, Pipeline};
use serde_json::{Value, json};
use tokio::{
    sync::{SetOnce, mpsc, oneshot},
    time::timeout,
};

const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";

/// Gives the reply, under any id, to a request of the server.
pub(super) type Replies = Rc<dyn Fn(&Frame) -> Option<Frame>>;

/// How the client introduces itself.
pub(super) struct Handshake {
    /// The era to try first.
    pub(super) is_stateless: bool,
    pub(super) revision: Option<String>,
    /// The other era will not do.
    pub(super) insists: bool,
    pub(super) capabilities: Value,
}

/// Dropping it ends the session. It must live in a `LocalSet`.
pub(super) struct Client {
    outbox: mpsc::UnboundedSender<(Frame, Option<oneshot::Sender<Frame>>)>,
    end: Rc<SetOnce<End>>,
    last_id: Cell<u64>,
    /// What every request of a stateless session carries in `_meta`.
    introduction: Option<Value>,
    /// The server's answer to `initialize` or `server/discover`.
    pub(super) opening: Frame,
}

impl Client {
    pub(super) async fn open(
        pipeline: &Arc<Pipeline>,
        handshake: &Handshake,
        replies: Replies,
        patience: Duration,
    ) -> anyhow::Result<Self> {
        let (outbox, inbox) = mpsc::unbounded_channel();
        let end = Rc::new(SetOnce::new());
        tokio::task::spawn_local(exchange(pipeline.connect()?, inbox, replies, end.clone()));
        let mut client =
            Self { outbox, end, last_id: Cell::new(0), introduction: None, opening: Frame::new("") };
        let mut refusal = None;
        for is_stateless in [handshake.is_stateless, !handshake.is_stateless]
            .into_iter()
            .take(if handshake.insists { 1 } else { 2 })
        {
            client.opening = match (client.shake_hands(handshake, is_stateless, patience).await, &refusal) {
                (Ok(opening), _) => opening,
                (Err(error), None) => return Err(error),
                (Err(_), Some(_)) => break,
            };
            if client.opening.result().is_some() {
                if !is_stateless {
                    client.notify("notifications/initialized", json!({}));
                }
                return Ok(client);
            }
            refusal.get_or_insert(complaint(&client.opening));
        }
        // The pipeline signs the errors that it makes itself, and so will whoever prints this one.
        bail!("{}", refusal.unwrap_or_default().trim_start_matches("mcpreel: "))
    }

    async fn shake_hands(
        &mut self,
        handshake: &Handshake,
        is_stateless: bool,
        patience: Duration,
    ) -> anyhow::Result<Frame> {
        let newest = if is_stateless { mcp::STATELESS_REVISION } else { mcp::HANDSHAKE_REVISIONS[3] };
        let revision = handshake
            .revision
            .as_deref()
            .filter(|_| is_stateless == handshake.is_stateless)
            .unwrap_or(newest);
        let (info, capabilities) =
            (json!({"name": "mcpreel", "version": env!("CARGO_PKG_VERSION")}), &handshake.capabilities);
        self.introduction = is_stateless.then(|| {
            json!({mcp::PROTOCOL_VERSION: revision, mcp::CLIENT_CAPABILITIES: capabilities, CLIENT_INFO: info})
        });
        let opening = match is_stateless {
            true => request("server/discover", &json!({})),
            false => request(
                "initialize",
                &json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info}),
            ),
        };
        self.ask(&opening, patience).await
    }

    pub(super) fn has_tools(&self) -> bool {
        self.opening
            .result()
            .and_then(|result| result.at(&["capabilities", "tools"]))
            .is_some_and(Json::is_object)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.initialized()
    }

    /// Sends a request's method and params, in this session's era and under an id of ours.
    pub(super) async fn ask(&self, request: &Frame, patience: Duration) -> anyhow::Result<Frame> {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let (sender, answer) = oneshot::channel();
        _ = self.outbox.send((self.with_envelope(request, id), Some(sender)));
        match timeout(patience, answer).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(_)) => Err(anyhow!(describe(self.end.wait().await))),
            Err(_) => {
                if !mcp::is_housekeeping(&request.method()) {
                    self.notify("notifications/cancelled", json!({"requestId": id, "reason": "timeout"}));
                }
                Err(Unanswered(patience).into())
            }
        }
    }

    /// Asks for every page of a listing. The last page is the one that failed, if any did.
    pub(super) async fn ask_pages(&self, first: &Frame, patience: Duration) -> anyhow::Result<Vec<Frame>> {
        const MOST_PAGES: usize = 1000;
        let (mut pages, mut cursors) = (vec![self.ask(first, patience).await?], HashSet::new());
        while let Some(cursor) = pages.last().and_then(|page| page.next_cursor()?.as_str()) {
            ensure!(cursors.insert(cursor.to_string()), "the server gave the same cursor twice");
            ensure!(pages.len() < MOST_PAGES, "the listing has more than {MOST_PAGES} pages");
            let mut params =
                first.params().filter(|params| params.is_object()).map_or(json!({}), Json::to_value);
            params["cursor"] = json!(cursor);
            let next = request(&first.method(), &params);
            pages.push(self.ask(&next, patience).await?);
        }
        Ok(pages)
    }

    fn notify(&self, method: &str, params: Value) {
        _ = self.outbox.send((request(method, &params), None));
    }

    fn with_envelope(&self, request: &Frame, id: u64) -> Frame {
        let introduction = self.introduction.as_ref().map(Value::to_string).unwrap_or_default();
        let is_ours = |key: Json| {
            [mcp::PROTOCOL_VERSION, mcp::CLIENT_CAPABILITIES, CLIENT_INFO].iter().any(|it| key.is(it))
        };
        let kept =
            request.param("_meta").into_iter().flat_map(Json::members).filter(|(key, _)| !is_ours(*key));
        let ours = Json::parse(introduction.as_bytes()).into_iter().flat_map(Json::members);
        let meta = json::object(kept.chain(ours));
        let meta = Json::parse(b"\"_meta\"").zip(Json::parse(&meta)).filter(|_| meta != b"{}");
        let params = request.params().into_iter().flat_map(Json::members).filter(|(key, _)| !key.is("_meta"));
        let params = json::object(params.chain(meta));
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"#);
        Frame::new(
            [head.as_bytes(), &json::quote(&*request.method()), b",\"params\":", &params, b"}"].concat(),
        )
    }

    /// Ends the session, and waits until the server is gone.
    pub(super) async fn close(self) -> End {
        drop(self.outbox);
        self.end.wait().await.clone()
    }
}

/// A request that still lacks its id.
pub(super) fn request(method: &str, params: &Value) -> Frame {
    Frame::new(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string())
}

#[derive(Debug)]
pub(super) struct Unanswered(Duration);

impl std::fmt::Display for Unanswered {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "no answer within {}", Period(self.0))
    }
}

impl std::error::Error for Unanswered {}

fn describe(end: &End) -> String {
    match end {
        End { error: Some(error), .. } => error.clone(),
        End { died: true, exit: Some(status), .. } => format!("the server exited with status {status}"),
        End { died: true, signal: Some(signal), .. } => format!("the server was killed by signal {signal}"),
        _ => "the server closed the connection".into(),
    }
}

/// Sends what the client hands it, and deals with what comes back, also between calls.
async fn exchange(
    mut connection: Connection,
    mut inbox: mpsc::UnboundedReceiver<(Frame, Option<oneshot::Sender<Frame>>)>,
    replies: Replies,
    end: Rc<SetOnce<End>>,
) {
    let mut pending = Pending::default();
    loop {
        tokio::select! {
            outgoing = inbox.recv() => {
                let Some((frame, waiter)) = outgoing else { break };
                if let Some(waiter) = waiter {
                    pending.open(&frame, waiter);
                }
                connection.send(frame);
            }
            incoming = connection.recv() => {
                let Some(frame) = incoming else { break };
                for message in frame.messages() {
                    match message.kind() {
                        Kind::Response if let Some(waiter) = pending.close(&message) => _ = waiter.send(message),
                        Kind::Request => connection.send(reply(&message, &replies)),
                        _ => {}
                    }
                }
            }
        }
    }
    _ = end.set(connection.close().await);
}

fn reply(request: &Frame, replies: &Replies) -> Frame {
    let id = request.id().unwrap_or(Json::NULL);
    if request.method() == "ping" {
        return Frame::success(id, "{}");
    }
    let refusal = || Frame::failure(id, mcp::METHOD_NOT_FOUND, "mcpreel has no reply to this request");
    replies(request).map_or_else(refusal, |reply| reply.with_id(id))
}
