//! A server with a URL, which the run itself serves at a local address.

use std::net::Ipv4Addr;

use anyhow::Context;
use mcpreel_cassettes::text::printable;
use tokio::{net::TcpListener, sync::SetOnce};

use super::{desk::Desk, member::Member};
use crate::clients::Remote;

pub(super) struct Door<'a> {
    member: &'a Member<'a>,
    listener: TcpListener,
}

impl<'a> Door<'a> {
    pub(super) async fn open(member: &'a Member<'a>) -> anyhow::Result<Self> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
        Ok(Self { member, listener })
    }

    /// Where it speaks the transport that the configuration names.
    pub(super) fn url(&self, remote: &Remote) -> String {
        let port = self.listener.local_addr().map_or(0, |address| address.port());
        let scheme = if remote.url.starts_with("ws") { "ws" } else { "http" };
        let is_sse = remote.is_sse || remote.url.split('?').next().is_some_and(|url| url.ends_with("/sse"));
        format!("{scheme}://127.0.0.1:{port}/{}", if is_sse { "sse" } else { "mcp" })
    }

    pub(super) async fn serve(self, desk: &Desk, is_over: &SetOnce<()>) -> anyhow::Result<()> {
        self.refuse("this build cannot serve a URL", desk, is_over).await
    }

    /// A server that cannot be served fails the run only if the tests want it.
    async fn refuse(&self, why: &str, desk: &Desk, is_over: &SetOnce<()>) -> anyhow::Result<()> {
        loop {
            tokio::select! {
                connection = self.listener.accept() => drop(connection?),
                () = is_over.wait() => return Ok(()),
            }
            self.member.is_reached.set(true);
            desk.troubles.borrow_mut().insert(format!("{}: {why}", printable(&self.member.server.name)));
        }
    }
}
