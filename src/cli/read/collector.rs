//! Where `export --endpoint` sends its spans.

use std::fmt;

use anyhow::{Context, ensure};
use mcpreel_cassettes::text::count;
use mcpreel_inspect::read::export::otlp::Request;
use mcpreel_proxy::Remote;

use crate::cli::block_on;

pub(super) struct Collector {
    remote: Remote,
    sent: usize,
}

impl Collector {
    pub(super) fn new(url: &str, headers: &[String]) -> anyhow::Result<Self> {
        let rest = url.strip_prefix("http://").or(url.strip_prefix("https://"));
        ensure!(
            rest.is_some(),
            "--endpoint takes the URL of an OTLP/HTTP collector, as in http://localhost:4318"
        );
        let has_path = rest.is_some_and(|rest| rest.trim_end_matches('/').contains(['/', '?']));
        let url = if has_path { url.to_owned() } else { format!("{}/v1/traces", url.trim_end_matches('/')) };
        let header = |header: &String| {
            let (name, value) =
                header.split_once(':').context("a --header has no colon; write 'Name: value'")?;
            Ok((name.trim().to_owned(), value.trim().to_owned()))
        };
        let headers = headers.iter().map(header).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Self { remote: Remote::new(&url, &headers, None)?, sent: 0 })
    }

    pub(super) fn send(&mut self, request: Request) -> anyhow::Result<()> {
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
        let post = async {
            let answer =
                tokio::time::timeout(PATIENCE, self.remote.post("application/json", request.json.into()));
            answer.await.with_context(|| format!("{} gave no answer in {PATIENCE:?}", self.remote))?
        };
        // As text, or a broken pipe to the collector would pass for a reader that has seen enough.
        block_on(post)
            .map_err(|error| anyhow::anyhow!("stopped after {}: {error:#}", count(self.sent, "span")))?;
        self.sent += request.spans;
        Ok(())
    }
}

impl fmt::Display for Collector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sent {} to {}", count(self.sent, "span"), self.remote)
    }
}
