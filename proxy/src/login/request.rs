//! One request of the OAuth protocol, over the connections that MCP uses: the same roots and proxies.

use std::time::Duration;

use anyhow::{Context, ensure};
use hyper::{HeaderMap, Request, Response, Uri};
use mcpreel_cassettes::text::excerpt;

use crate::{
    Remote,
    back::remote::Pool,
    http::{Decoder, is_event_stream, is_local, read_whole},
};

/// Follows no redirect, and carries nothing of `server` but its trust in certificates.
pub(super) async fn send(server: &Remote, request: Request<Vec<u8>>) -> anyhow::Result<Response<Vec<u8>>> {
    const PATIENCE: Duration = Duration::from_secs(30);
    const LONGEST: usize = 1 << 20;
    let (head, body) = request.into_parts();
    let remote = server.elsewhere(&head.uri.to_string(), HeaderMap::new())?;
    let exchange = async {
        let pool = Pool::new(&remote);
        let (head, body) =
            pool.send_once(head.method, remote.path(), head.headers, body.into()).await?.into_parts();
        // Discovery asks the MCP endpoint too, whose stream never ends.
        let body =
            if is_event_stream(&head.headers) { <_>::default() } else { read_whole(body, LONGEST).await? };
        let body = Decoder::plain(&head.headers, &body, LONGEST)?;
        Ok(Response::from_parts(head, body.into()))
    };
    let answered = tokio::time::timeout(PATIENCE, exchange).await;
    answered.ok().with_context(|| format!("{remote} gave no answer in {} seconds", PATIENCE.as_secs()))?
}

/// Refuses an endpoint that the network could listen in on, or that is no web address at all.
pub(super) fn check_endpoint(url: &str) -> anyhow::Result<()> {
    let is_safe = url.parse::<Uri>().is_ok_and(|uri| uri.scheme_str() == Some("https") || is_local(&uri));
    ensure!(
        is_safe,
        "the authorization server names the endpoint {}, and OAuth needs https://",
        excerpt(url, 200)
    );
    Ok(())
}
