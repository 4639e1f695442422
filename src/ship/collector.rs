//! Posts spans to an OTLP/HTTP collector, and tries again as the OTLP specification says.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    io::Write,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;
use mcpreel_cassettes::{
    Period,
    json::Json,
    text::{count, excerpt},
};
use mcpreel_inspect::read::export::otlp::Request;
use mcpreel_proxy::{Remote, tell};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An export that is to end gives up on a request after this many tries.
const TRIES: u32 = 5;

pub(crate) struct Collector {
    pub(crate) remote: Remote,
    pub(crate) timeout: Duration,
    /// The remote has the header that says so.
    pub(crate) gzips: bool,
    pub(crate) sent: usize,
}

enum Answer {
    /// With what the collector said of the spans that it has rejected, which are not to be sent again.
    Taken(Option<String>),
    /// With the pause that the collector has asked for.
    Busy(anyhow::Error, Option<Duration>),
}

impl Collector {
    /// For an export that stops at the first span that is lost.
    pub(crate) async fn send_once(&mut self, request: &Request) -> anyhow::Result<()> {
        let sent = self.sent;
        match self.send(request, false).await? {
            Some(rejected) => bail!("stopped after {}: {rejected}", count(sent, "span")),
            None => Ok(()),
        }
    }

    /// Returns what the collector said if it rejected some spans. `persists` is whether to try for ever.
    pub(super) async fn send(&mut self, request: &Request, persists: bool) -> anyhow::Result<Option<String>> {
        // As text, or a broken pipe to the collector would pass for a reader that has seen enough.
        let stopped = |error| anyhow!("stopped after {}: {error:#}", count(self.sent, "span"));
        let (mut tries, mut backoff) = (1, FIRST_PAUSE);
        let rejected = loop {
            let (error, asked) = match self.post(request).await.map_err(stopped)? {
                Answer::Taken(rejected) => break rejected,
                Answer::Busy(error, asked) => (error, asked),
            };
            if !persists && (tries == TRIES || asked > Some(LONGEST_PAUSE)) {
                return Err(stopped(error));
            }
            // At random, so that the exporters of many machines do not come back at once.
            let jitter = (RandomState::new().hash_one(tries) % 1000) as f64 / 2000.0;
            let pause = asked.unwrap_or_default().max(backoff.mul_f64(0.5 + jitter));
            if tries == 1 {
                tell(format_args!("{error:#}; trying again in {}, and then less often", Period(pause)));
            }
            tokio::time::sleep(pause).await;
            (tries, backoff) = (tries.saturating_add(1), LONGEST_PAUSE.min(backoff * 2));
        };
        if tries > 1 {
            tell(format_args!("{} takes spans again", self.remote));
        }
        self.sent += request.spans;
        Ok(rejected)
    }

    async fn post(&self, Request { json, spans }: &Request) -> anyhow::Result<Answer> {
        let (remote, mut body) = (&self.remote, json.as_bytes().to_vec());
        if self.gzips {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
        }
        let posted = tokio::time::timeout(self.timeout, remote.post("application/json", body)).await;
        let response =
            match posted.with_context(|| format!("{remote} gave no answer in {}", Period(self.timeout))) {
                Ok(Ok(response)) => response,
                Ok(Err(error)) | Err(error) => return Ok(Answer::Busy(error, None)),
            };
        let (status, page) = (response.status(), response.body());
        if !status.is_success() {
            let error =
                anyhow!("{remote} answered {status}: {}", excerpt(&String::from_utf8_lossy(page), 200));
            let asked =
                response.headers().get("retry-after").and_then(|value| pause_in(value.to_str().ok()?));
            return if matches!(status.as_u16(), 429 | 502..=504) {
                Ok(Answer::Busy(error, asked))
            } else {
                Err(error)
            };
        }
        let partial = |key| {
            let value =
                Json::parse(page)?.at(&["partialSuccess", key]).filter(|value| *value != Json::NULL)?;
            Some(excerpt(&value.plain_string(), 200))
        };
        let why = partial("errorMessage").unwrap_or_default();
        let rejected = partial("rejectedSpans").filter(|rejected| rejected != "0");
        Ok(Answer::Taken(
            rejected.map(|rejected| format!("{remote} rejected {rejected} of the next {spans}: {why}")),
        ))
    }
}

/// `Retry-After` has seconds or a date.
fn pause_in(header: &str) -> Option<Duration> {
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok();
    let seconds = header.trim().parse().ok().map(Duration::from_secs);
    let pause = seconds.or_else(|| Timestamp::now().duration_until(until()?).try_into().ok())?;
    Some(pause.min(Duration::from_hours(1)))
}

impl fmt::Display for Collector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sent {} to {}", count(self.sent, "span"), self.remote)
    }
}
