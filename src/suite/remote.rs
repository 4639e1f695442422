//! A server with a URL, which the run itself serves at a local address.

use std::net::Ipv4Addr;

use anyhow::Context;
use mcpreel_cassettes::text::printable;
use mcpreel_proxy::{Listen, Listener};
use tokio::{net::TcpListener, sync::SetOnce};

use super::{desk::Desk, member::Member};
use crate::{clients::Remote, job::Job};

pub(super) struct Door<'a> {
    member: &'a Member<'a>,
    way: Way,
}

enum Way {
    Open(Box<(Job, Listener)>),
    /// Why the server cannot be served. That fails the run only if the tests want it.
    Shut(TcpListener, String),
}

impl<'a> Door<'a> {
    pub(super) async fn open(member: &'a Member<'a>) -> anyhow::Result<Self> {
        let way = match Self::job(member) {
            Ok(job) => {
                let listener = Listener::bind(&Listen::default(), &job.pipeline).await?;
                Way::Open(Box::new((job, listener)))
            }
            Err(why) => {
                let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
                Way::Shut(port.context("cannot listen on loopback")?, format!("{why:#}"))
            }
        };
        Ok(Self { member, way })
    }

    fn job(member: &Member) -> anyhow::Result<Job> {
        let assignment = &member.assignment;
        if let Some(why) = member.obstacle() {
            anyhow::bail!("{why}");
        }
        // Replay needs none of the variables that the real URL and its headers do.
        let server =
            assignment.may_record().then(|| member.server.server(assignment.settings.ca_cert.as_deref()));
        assignment.job(server.transpose()?)
    }

    /// Where it speaks the transport that the configuration names.
    pub(super) fn url(&self, remote: &Remote) -> anyhow::Result<String> {
        let url = match &self.way {
            Way::Open(open) => open.1.url(),
            Way::Shut(port, _) => format!("http://{}/mcp", port.local_addr()?),
        };
        Ok(if remote.is_websocket() {
            url.replacen("http", "ws", 1)
        } else if remote.is_sse || remote.url.split('?').next().is_some_and(|url| url.ends_with("/sse")) {
            url.replace("/mcp", "/sse")
        } else {
            url
        })
    }

    pub(super) async fn serve(self, desk: &Desk, is_over: &SetOnce<()>) {
        let Self { member, way } = self;
        let note = |trouble: String| {
            desk.troubles.borrow_mut().insert(format!("{}: {trouble}", printable(&member.server.name)));
        };
        match way {
            Way::Open(open) => {
                let (job, listener) = *open;
                let served = listener.serve(async { _ = is_over.wait().await }).await;
                member.is_reached.set(job.pipeline.was_reached());
                match served {
                    Err(error) => note(format!("{error:#}")),
                    Ok(()) if member.assignment.has_failed(&job) => {
                        note(
                            "the live server could not be reached, or went away; the recording says how"
                                .into(),
                        );
                    }
                    Ok(()) => {}
                }
            }
            Way::Shut(port, why) => loop {
                tokio::select! {
                    _ = port.accept() => member.is_reached.set(true),
                    () = is_over.wait() => break,
                }
                note(why.clone());
            },
        }
    }
}
