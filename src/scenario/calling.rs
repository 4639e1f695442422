//! Makes one step's request: once, in rounds, or until a condition holds.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, anyhow, bail};
use mcpreel_cassettes::{Frame, Period, Side, json::Json, text::count};
use mcpreel_inspect::drift::joined;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Scenario,
    client::{Unanswered, request},
    report::{LoggedCall, Played, milliseconds},
    steps::{Ask, Poll},
    target::Target,
    variables::Variables,
};

/// A step's request, ready to be sent.
pub(super) struct Caller<'a> {
    pub(super) scenario: &'a Scenario,
    /// Which repetition this is, counted from 1.
    pub(super) run: usize,
    pub(super) played: &'a RefCell<Played>,
    pub(super) target: &'a Target<'a>,
    pub(super) ask: &'a Ask,
    pub(super) line: u64,
    pub(super) params: Value,
}

impl Caller<'_> {
    pub(super) async fn poll(&self, poll: &Poll, variables: &Variables) -> anyhow::Result<Frame> {
        const LONGEST_PAUSE: Duration = Duration::from_secs(5);
        let hide = |json: &[u8]| self.target.hide(Side::Server, json);
        let (began, mut pause, mut polls, mut unmet) = (Instant::now(), poll.every, 0, None);
        // A replay does not sleep, but its deadline comes as if it had.
        let mut unslept = Duration::ZERO;
        let left = |unslept| poll.within.saturating_sub(began.elapsed() + unslept);
        loop {
            let patience =
                if polls == 0 { poll.within } else { poll.within.saturating_sub(began.elapsed()).max(pause) };
            let answer = match self.once(self.ask.timeout.min(patience)).await {
                Err(error) if error.is::<Unanswered>() && unmet.is_some() && left(unslept).is_zero() => break,
                answer => answer?,
            };
            polls += 1;
            let met = poll
                .until
                .iter()
                .try_for_each(|it| it.check(&answer, variables, &self.scenario.folder, &hide));
            // A tool may fail because it is not there yet. A JSON-RPC error will not pass.
            if met.is_ok() || answer.error().is_some() {
                return met
                    .map(|()| answer.clone())
                    .or_else(|why| self.ask.failure.check(&answer, &[], &hide).and(Err(why)));
            }
            unmet = met.err();
            let nap = pause.min(left(unslept));
            match self.target.is_replayed() && self.target.settings().pace.is_none() {
                _ if nap.is_zero() => break,
                true => unslept += nap,
                false => sleep(nap).await,
            }
            pause = pause.mul_f64(poll.backoff).min(LONGEST_PAUSE.max(poll.every));
        }
        bail!(
            "timed out after {} and {}: {:#}",
            Period(poll.within),
            count(polls, "poll"),
            unmet.unwrap_or(anyhow!("no answer"))
        )
    }

    /// One call, with all its pages, or all the rounds in which the server asks for input.
    pub(super) async fn once(&self, timeout: Duration) -> anyhow::Result<Frame> {
        const MOST_ROUNDS: usize = 10;
        let mut params = self.params.clone();
        for _ in 0..MOST_ROUNDS {
            let answer = self.send(&request(&self.ask.method, &params), timeout).await?;
            let result = answer
                .result()
                .filter(|result| result.get("resultType").is_some_and(|it| it.is("input_required")));
            let Some(result) = result.filter(|_| self.params.is_object()) else { return Ok(answer) };
            let mut responses = Map::new();
            for (key, asked) in result.get("inputRequests").into_iter().flat_map(Json::members) {
                let asked = Frame::new(asked.bytes().to_vec());
                let reply = (self.target.replies)(&asked).with_context(|| {
                    format!("the server asks {}, and the scenario has no `replies` to that", asked.title())
                })?;
                responses.insert(
                    key.as_str().unwrap_or_default().into(),
                    reply.result().map(Json::to_value).into(),
                );
            }
            params = self.params.clone();
            if !responses.is_empty() {
                params["inputResponses"] = responses.into();
            }
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.to_value();
            }
        }
        bail!("the server still asks for input after {MOST_ROUNDS} rounds")
    }

    async fn send(&self, request: &Frame, timeout: Duration) -> anyhow::Result<Frame> {
        let (client, time, began) = (self.target.client()?, jiff::Timestamp::now(), Instant::now());
        let hidden = Frame::new(self.target.hide(Side::Client, &request.body()));
        let answer = match self.ask.list {
            Some(list) => client.ask_pages(request, timeout).await.map(|pages| {
                let http = pages.last().and_then(|page| page.http.clone());
                let mut whole = joined(&pages, list);
                whole.http = http;
                whole
            }),
            None => client.ask(request, timeout).await,
        };
        if let Ok(answer) = &answer {
            self.target.learn_from(answer);
        }
        let response =
            answer.as_ref().ok().map(|answer| Frame::new(self.target.hide(Side::Server, &answer.body())));
        self.played.borrow_mut().calls.push(LoggedCall {
            run: self.run,
            line: self.line,
            time: format!("{time:.3}"),
            duration_ms: milliseconds(began),
            server: self.target.name.to_owned(),
            method: self.ask.method.clone(),
            tool: hidden.tool().map(Into::into),
            arguments: hidden.param("arguments").or(hidden.params()).map_or(json!({}), Json::to_value),
            response: response.and_then(|it| it.error().or(it.result()).map(Json::to_value)).into(),
            status: match &answer {
                Ok(answer) if answer.is_error(&self.target.settings().error_when) => "error",
                Ok(_) => "ok",
                Err(_) => "unanswered",
            },
        });
        answer
    }
}
