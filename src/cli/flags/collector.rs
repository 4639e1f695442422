//! Where `export --endpoint` sends its spans.

use std::{fmt, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use mcpreel_cassettes::{
    json::Json,
    text::{count, excerpt},
};
use mcpreel_harness::Settings;
use mcpreel_inspect::read::export::otlp::Request;
use mcpreel_proxy::Remote;

use super::server;
use crate::process::block_on;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Collector")]
pub(crate) struct CollectorArgs {
    /// With otlp: send the spans to this OTLP/HTTP collector
    #[arg(long, value_name = "URL", conflicts_with = "output")]
    endpoint: Option<String>,
    /// Send this header to it. ${VAR} is read from the environment, so that a token stays out of argv
    #[arg(long, value_name = "NAME: VALUE", requires = "endpoint")]
    header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "endpoint")]
    ca_cert: Option<PathBuf>,
}

pub(crate) struct Collector {
    remote: Remote,
    sent: usize,
}

impl CollectorArgs {
    pub(crate) fn collector(self) -> anyhow::Result<Option<Collector>> {
        let Some(url) = self.endpoint else { return Ok(None) };
        let Some(rest) = url.strip_prefix("http://").or(url.strip_prefix("https://")) else {
            bail!("--endpoint takes the URL of an OTLP/HTTP collector, as in http://localhost:4318");
        };
        let has_path = rest.trim_end_matches('/').contains(['/', '?']);
        let url = if has_path { url } else { format!("{}/v1/traces", url.trim_end_matches('/')) };
        let remote = server::remote(&url, &self.header, self.ca_cert.as_deref(), &mut Settings::default())?;
        Ok(Some(Collector { remote, sent: 0 }))
    }
}

impl Collector {
    pub(crate) fn send(&mut self, request: Request) -> anyhow::Result<()> {
        let spans = request.spans;
        // As text, or a broken pipe to the collector would pass for a reader that has seen enough.
        block_on(self.post(request))
            .map_err(|error| anyhow!("stopped after {}: {error:#}", count(self.sent, "span")))?;
        self.sent += spans;
        Ok(())
    }

    async fn post(&self, Request { json, spans }: Request) -> anyhow::Result<()> {
        let remote = &self.remote;
        let answer = tokio::time::timeout(PATIENCE, remote.post("application/json", json.into())).await;
        let answer = answer.with_context(|| format!("{remote} gave no answer in {PATIENCE:?}"))??;
        let partial = |key| {
            let value =
                Json::parse(&answer)?.at(&["partialSuccess", key]).filter(|value| *value != Json::NULL)?;
            Some(excerpt(&value.plain_string(), 200))
        };
        let (rejected, why) = (partial("rejectedSpans").unwrap_or("0".into()), partial("errorMessage"));
        ensure!(
            rejected == "0",
            "{remote} rejected {rejected} of the next {spans}: {}",
            why.unwrap_or_default()
        );
        Ok(())
    }
}

impl fmt::Display for Collector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sent {} to {}", count(self.sent, "span"), self.remote)
    }
}
