//! Steps, as they are written and as they are played.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use mcpreel_cassettes::{Period, text::excerpt};
use serde::Deserialize;
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use super::{
    expect::{Expectation, Failure},
    path::Pick,
    place::at,
    sources::Changes,
    variables::{Variables, is_name},
};

type Steps = Spanned<Vec<Spanned<WrittenStep>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WrittenStep {
    call: Option<String>,
    read: Option<String>,
    prompt: Option<String>,
    list: Option<Listing>,
    request: Option<String>,
    restart: Option<String>,
    parallel: Option<Steps>,
    steps: Option<Steps>,
    name: Option<String>,
    server: Option<Spanned<String>>,
    with: Option<Spanned<Value>>,
    timeout: Option<Period>,
    until: Option<BTreeMap<String, Spanned<Value>>>,
    every: Option<Period>,
    backoff: Option<f64>,
    within: Option<Period>,
    error: Option<Spanned<Value>>,
    expect: BTreeMap<String, Spanned<Value>>,
    capture: BTreeMap<String, Spanned<Value>>,
    checksum: BTreeMap<String, Spanned<Value>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Listing {
    Tools,
    Prompts,
    Resources,
    Templates,
}

pub(super) enum Step {
    Single { name: String, line: u64, server: String, action: Action },
    Parallel(Vec<Step>),
    Sequence(Vec<Step>),
}

pub(super) enum Action {
    Ask(Box<Ask>),
    /// With the settings that change.
    Restart(Option<Value>),
}

pub(super) struct Ask {
    pub(super) method: String,
    /// May hold variables.
    pub(super) params: Value,
    /// For a listing, the member of the result that its pages add to.
    pub(super) list: Option<&'static str>,
    pub(super) timeout: Duration,
    pub(super) poll: Option<Poll>,
    pub(super) failure: Failure,
    pub(super) expect: Vec<Expectation>,
    pub(super) capture: Vec<Pick>,
    pub(super) checksum: Vec<Pick>,
}

pub(super) struct Poll {
    pub(super) until: Vec<Expectation>,
    pub(super) every: Duration,
    pub(super) backoff: f64,
    pub(super) within: Duration,
}

/// Reads steps in order, and so knows what each may use.
pub(super) struct Reader<'a> {
    pub(super) file: &'a Path,
    pub(super) folder: &'a Path,
    pub(super) servers: Vec<String>,
    pub(super) timeout: Duration,
    pub(super) known: Variables,
    pub(super) used: Vec<String>,
    pub(super) checksums: Vec<String>,
}

impl Reader<'_> {
    pub(super) fn sequence(&mut self, steps: Steps, in_parallel: bool) -> anyhow::Result<Vec<Step>> {
        self.require(&steps, !steps.value.is_empty(), "there are no steps")?;
        steps.value.into_iter().map(|step| self.step(step, in_parallel)).collect()
    }

    fn require<T>(&self, place: &Spanned<T>, holds: bool, mistake: &str) -> anyhow::Result<()> {
        at(self.file, place, if holds { Ok(()) } else { Err(anyhow!("{mistake}")) })
    }

    fn step(&mut self, mut place: Spanned<WrittenStep>, in_parallel: bool) -> anyhow::Result<Step> {
        let step = std::mem::take(&mut place.value);
        at(self.file, &place, step.check_keys(in_parallel))?;
        if let Some(steps) = step.steps {
            return self.sequence(steps, in_parallel).map(Step::Sequence);
        }
        if let Some(branches) = step.parallel {
            return self.parallel(branches);
        }
        let server = match (&step.restart, &step.server) {
            (None, Some(server)) => at(self.file, server, self.server(Some(&server.value)))?,
            (named, _) => at(self.file, &place, self.server(named.as_ref()))?,
        };
        if let Some(with) = &step.with {
            let check = |filled: Value| match step.restart {
                Some(_) => Changes::new(&filled).map(drop),
                None if filled.is_object()
                    || with.value.as_str().is_some_and(|text| text.starts_with('$')) =>
                {
                    Ok(())
                }
                None => bail!("`with` is a map, such as {{id: 7}}"),
            };
            at(self.file, with, self.known.fill(&with.value).and_then(check))?;
        }
        let (name, line) = (step.name.clone(), place.referenced.line());
        let (title, action) = match step.restart {
            Some(_) => (format!("restart {server}"), Action::Restart(step.with.map(|with| with.value))),
            None => {
                let (title, ask) = self.ask(step, &place)?;
                (
                    if self.servers.len() > 1 { format!("{server}: {title}") } else { title },
                    Action::Ask(ask.into()),
                )
            }
        };
        Ok(Step::Single { name: excerpt(&name.unwrap_or(title), 200), line, server, action })
    }

    /// A branch cannot use what another captures, since that may come later.
    fn parallel(&mut self, branches: Steps) -> anyhow::Result<Step> {
        self.require(&branches, !branches.value.is_empty(), "there are no steps")?;
        let (before, mut after, mut steps) = (self.known.clone(), Variables::default(), Vec::new());
        for branch in branches.value {
            let place = Spanned::new((), branch.referenced, branch.defined);
            steps.push(self.step(branch, true)?);
            for (name, value) in std::mem::replace(&mut self.known, before.clone()).0 {
                let is_twice = !before.0.contains_key(&name) && after.0.contains_key(&name);
                self.require(&place, !is_twice, &format!("two parallel steps capture `{name}`"))?;
                after.0.insert(name, value);
            }
        }
        self.known = after;
        Ok(Step::Parallel(steps))
    }

    fn server(&mut self, named: Option<&String>) -> anyhow::Result<String> {
        let all = self.servers.join(", ");
        let server = match (named, self.servers.as_slice()) {
            (None, [only]) => only,
            (None, _) => bail!("the step needs a `server`: one of {all}"),
            (Some(name), servers) => servers
                .iter()
                .find(|it| *it == name)
                .with_context(|| format!("there is no server `{name}`, only {all}"))?,
        };
        self.used.push(server.clone());
        Ok(server.clone())
    }

    fn ask(&mut self, step: WrittenStep, place: &Spanned<WrittenStep>) -> anyhow::Result<(String, Ask)> {
        let with = step.with.map_or(json!({}), |with| with.value);
        let mut list = None;
        let (title, method, params) = if let Some(tool) = step.call {
            (format!("call {tool}"), "tools/call".into(), json!({"name": tool, "arguments": with}))
        } else if let Some(uri) = step.read {
            (format!("read {uri}"), "resources/read".into(), json!({"uri": uri}))
        } else if let Some(prompt) = step.prompt {
            (format!("prompt {prompt}"), "prompts/get".into(), json!({"name": prompt, "arguments": with}))
        } else if let Some(listing) = step.list {
            let (noun, method, member) = match listing {
                Listing::Tools => ("tools", "tools/list", "tools"),
                Listing::Prompts => ("prompts", "prompts/list", "prompts"),
                Listing::Resources => ("resources", "resources/list", "resources"),
                Listing::Templates => ("templates", "resources/templates/list", "resourceTemplates"),
            };
            list = Some(member);
            (format!("list {noun}"), method.into(), with)
        } else {
            let method = step.request.unwrap_or_default();
            (format!("request {method}"), method, with)
        };
        at(self.file, place, self.known.fill(&params))?;
        let timeout = step.timeout.map_or(self.timeout, |period| period.0);
        let poll = step.until.map(|until| {
            anyhow::Ok(Poll {
                until: self.expectations(until)?,
                every: step.every.map_or(Duration::from_millis(100), |period| period.0),
                backoff: step.backoff.unwrap_or(1.5),
                within: step.within.map_or(timeout, |period| period.0),
            })
        });
        let failure = match step.error {
            Some(error) => at(self.file, &error, Failure::new(error.value.clone()))?,
            None => Failure::None,
        };
        let (poll, expect) = (poll.transpose()?, self.expectations(step.expect)?);
        let picks = |written: &BTreeMap<String, Spanned<Value>>| {
            let pick = |(name, how): (&String, &Spanned<Value>)| {
                at(self.file, how, Pick::new(name, &how.value, &self.known))
            };
            written.iter().map(pick).collect::<anyhow::Result<Vec<_>>>()
        };
        let (capture, checksum) = (picks(&step.capture)?, picks(&step.checksum)?);
        for (name, path) in &step.checksum {
            self.require(
                path,
                !self.checksums.contains(name),
                &format!("there is a checksum `{name}` already"),
            )?;
            self.checksums.push(name.clone());
        }
        for (name, path) in &step.capture {
            self.require(path, is_name(name), "`capture` maps a name of letters, digits and `_` to a path")?;
            self.known.0.insert(name.clone(), "0".into());
        }
        Ok((title, Ask { method, params, list, timeout, poll, failure, expect, capture, checksum }))
    }

    fn expectations(&self, written: BTreeMap<String, Spanned<Value>>) -> anyhow::Result<Vec<Expectation>> {
        let mut written: Vec<_> = written.into_iter().collect();
        written.sort_by_key(|(_, wanted)| (wanted.referenced.line(), wanted.referenced.column()));
        let read = |(path, wanted): &(String, Spanned<Value>)| {
            at(self.file, wanted, Expectation::new(path, wanted.value.clone(), &self.known, self.folder))
        };
        written.iter().map(read).collect()
    }
}

impl WrittenStep {
    /// A key that would be passed over in silence is a mistake.
    fn check_keys(&self, in_parallel: bool) -> anyhow::Result<()> {
        let asks = [
            self.call.is_some(),
            self.read.is_some(),
            self.prompt.is_some(),
            self.list.is_some(),
            self.request.is_some(),
        ];
        let is_group = self.parallel.is_some() || self.steps.is_some();
        let others = [self.restart.is_some(), self.parallel.is_some(), self.steps.is_some()];
        let kinds = asks.into_iter().chain(others).filter(|is| *is).count();
        ensure!(
            kinds == 1,
            "a step has exactly one of call, read, prompt, list, request, restart, parallel and steps"
        );
        let is_ask = asks.contains(&true);
        let keys = [
            ("with", self.with.is_some(), !is_group && self.read.is_none()),
            ("server", self.server.is_some(), is_ask),
            ("timeout", self.timeout.is_some(), is_ask),
            ("until", self.until.is_some(), is_ask),
            ("error", self.error.is_some(), is_ask),
            ("expect", !self.expect.is_empty(), is_ask),
            ("capture", !self.capture.is_empty(), is_ask),
            ("checksum", !self.checksum.is_empty(), is_ask),
        ];
        if let Some((key, ..)) = keys.into_iter().find(|(_, is_there, fits)| *is_there && !fits) {
            bail!("`{key}` means nothing in this kind of step");
        }
        let paces = self.every.is_some() || self.backoff.is_some() || self.within.is_some();
        ensure!(self.until.is_some() || !paces, "`every`, `backoff` and `within` need an `until`");
        ensure!(
            self.until.as_ref().is_none_or(|until| !until.is_empty()),
            "`until` needs a condition, such as {{state: done}}"
        );
        ensure!(self.every.is_none_or(|every| !every.0.is_zero()), "`every` must be more than 0");
        ensure!(
            self.backoff.is_none_or(|factor| (1.0..=100.0).contains(&factor)),
            "`backoff` is a factor from 1 to 100"
        );
        ensure!(self.restart.is_none() || !in_parallel, "a server cannot be restarted among parallel steps");
        Ok(())
    }
}
