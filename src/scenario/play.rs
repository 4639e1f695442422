//! Plays a scenario's steps.

use std::{cell::RefCell, collections::BTreeMap, fmt::Display, fs};

use anyhow::Context;
use futures_util::future::join_all;
use mcpreel_cassettes::{Frame, Side, json::Json, text::hex};
use mcpreel_harness::stubs;
use mcpreel_inspect::drift::{contrast, first_difference};
use mcpreel_proxy::tell;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::{
    Options, Scenario,
    calling::Caller,
    path::Pick,
    report::{Played, PlayedStep, Status, milliseconds},
    steps::{Action, Step},
    target::Target,
    variables::Variables,
    with_clients,
};

/// Plays the scenario as often as it is to be repeated, each time with fresh servers, until a run fails.
pub(crate) async fn play(
    scenario: &Scenario,
    options: &Options,
    say: &dyn Fn(&dyn Display),
) -> anyhow::Result<Played> {
    let targets = scenario.servers.iter().map(|(name, source)| Target::new(name, source, scenario, options));
    let targets: Vec<_> = targets.collect::<anyhow::Result<_>>()?;
    for note in
        stubs::refuse_any(&stubs::check_before(&Vec::from_iter(targets.iter().map(|target| &target.server))))?
    {
        tell(note);
    }
    let played = RefCell::new(Played { scenario: scenario.path.display().to_string(), ..Played::default() });
    let (first_values, tmp) = (RefCell::default(), scenario.scratch.path().join("tmp"));
    // The targets go in and come out, so that an interruption drops their clients.
    let targets = with_clients(async {
        let targets = targets;
        for number in 1..=options.repeat {
            _ = fs::remove_dir_all(&tmp);
            fs::create_dir(&tmp).with_context(|| format!("cannot empty {}", tmp.display()))?;
            if options.repeat > 1 {
                say(&format_args!("run {number} of {}\n", options.repeat));
            }
            let variables = scenario.variables.clone().into();
            Run {
                scenario,
                targets: &targets,
                number,
                variables,
                first_values: &first_values,
                played: &played,
                say,
            }
            .play()
            .await;
            if !played.borrow().passed() {
                break;
            }
        }
        Ok(targets)
    })
    .await?;
    let mut played = played.into_inner();
    let passed = played.passed();
    let mut verdicts =
        targets.iter().map(|target| target.server.verdict()).collect::<anyhow::Result<Vec<_>>>()?;
    stubs::share_use(&mut verdicts);
    for (target, verdict) in targets.into_iter().zip(verdicts) {
        played.failures.extend(target.finish(passed, verdict)?);
    }
    Ok(played)
}

struct Run<'a> {
    scenario: &'a Scenario,
    targets: &'a [Target<'a>],
    number: usize,
    variables: RefCell<Variables>,
    /// What each checksum was made of in the first run.
    first_values: &'a RefCell<BTreeMap<String, Summed>>,
    played: &'a RefCell<Played>,
    say: &'a dyn Fn(&dyn Display),
}

/// The JSON that a checksum names.
#[derive(Clone)]
struct Summed {
    /// Without secrets, so that no report has their hash, and with `${tmp}` the same everywhere.
    hidden: Vec<u8>,
    /// As the server sent it. It is compared, and never shown.
    raw: Option<Vec<u8>>,
}

impl Run<'_> {
    async fn play(&self) {
        self.played.borrow_mut().runs = self.number;
        let starts = join_all(self.targets.iter().map(Target::start_afresh)).await;
        let failures: Vec<_> = starts
            .iter()
            .zip(self.targets)
            .filter_map(|(start, target)| Some(target.explain(start.as_ref().err()?)))
            .collect();
        self.sequence(&self.scenario.steps, failures.is_empty()).await;
        self.played.borrow_mut().failures.extend(failures);
        join_all(self.targets.iter().map(Target::stop)).await;
    }

    /// Steps are played while all is `fine`, and only noted after that.
    async fn sequence(&self, steps: &[Step], mut fine: bool) -> bool {
        for step in steps {
            fine = Box::pin(self.step(step, fine)).await;
        }
        fine
    }

    async fn step(&self, step: &Step, fine: bool) -> bool {
        let (name, line, server, action) = match step {
            Step::Sequence(steps) => return self.sequence(steps, fine).await,
            Step::Parallel(steps) => {
                let branches = steps.iter().map(|step| self.sequence(std::slice::from_ref(step), fine));
                return !join_all(branches).await.contains(&false);
            }
            Step::Single { name, line, server, action } => (name, *line, server, action),
        };
        let began = Instant::now();
        let target = self.targets.iter().find(|target| target.name == server);
        let name = target.map_or(name.clone(), |target| target.explain(name));
        let (status, message) = match target.filter(|_| fine) {
            None => (Status::NotReached, Some("it was not reached".into())),
            Some(target) => match self.act(target, action, line).await {
                Ok(()) => (Status::Passed, None),
                Err(error) => (Status::Failed, Some(target.explain(error))),
            },
        };
        let step =
            PlayedStep { run: self.number, name, line, status, duration_ms: milliseconds(began), message };
        (self.say)(&step);
        self.played.borrow_mut().steps.push(step);
        status == Status::Passed
    }

    async fn act(&self, target: &Target<'_>, action: &Action, line: u64) -> anyhow::Result<()> {
        // Parallel steps may capture meanwhile, but nothing that this one uses.
        let variables = self.variables.borrow().clone();
        let ask = match action {
            Action::Restart(changes) => {
                return target.restart(changes.as_ref().map(|it| variables.fill(it)).transpose()?).await;
            }
            Action::Ask(ask) => ask,
        };
        let call = Caller {
            scenario: self.scenario,
            run: self.number,
            played: self.played,
            target,
            ask,
            line,
            params: variables.fill(&ask.params)?,
        };
        let answer = match &ask.poll {
            Some(poll) => call.poll(poll, &variables).await?,
            None => call.once(ask.timeout).await?,
        };
        let hide = |json: &[u8]| target.hide(Side::Server, json);
        ask.failure.check(&answer, &target.settings().error_when, &hide)?;
        ask.expect.iter().try_for_each(|it| it.check(&answer, &variables, &self.scenario.folder, &hide))?;
        for pick in &ask.capture {
            let value = Json::parse(&pick.take(&answer, &variables, &hide)?).map(Json::to_value);
            self.variables.borrow_mut().0.insert(pick.name.clone(), value.unwrap_or_default());
        }
        let hidden = Frame::new(hide(&answer.body()));
        for pick in &ask.checksum {
            let raw = pick.take(&answer, &variables, &|_: &[u8]| Vec::new()).ok();
            self.checksum(pick, &Summed { hidden: pick.take(&hidden, &variables, &hide)?, raw });
        }
        Ok(())
    }

    fn checksum(&self, Pick { name, path, .. }: &Pick, now: &Summed) {
        let summed = |value: &[u8]| {
            Json::parse(value)
                .map(|json| json.text().map_or_else(|| json.canonical(), Into::into))
                .unwrap_or_default()
        };
        let (mut played, mut first_values) = (self.played.borrow_mut(), self.first_values.borrow_mut());
        let sum = hex(&Sha256::digest(summed(&now.hidden)));
        played.checksums.entry(name.to_owned()).or_default().push(sum);
        let first = first_values.entry(name.to_owned()).or_insert_with(|| now.clone());
        let run = self.number;
        if summed(&first.hidden) != summed(&now.hidden) {
            let (first, value) = (&first.hidden, &now.hidden);
            let (within, old, new) = first_difference(first, value).unwrap_or_else(|| {
                let (old, new) = contrast(&String::from_utf8_lossy(first), &String::from_utf8_lossy(value));
                (String::new(), old, new)
            });
            played.failures.push(format!(
                "{name} is not deterministic: {path}{within} is {old} in run 1, and {new} in run {run}"
            ));
        } else if first.raw.as_deref().map(summed) != now.raw.as_deref().map(summed) {
            played.failures.push(format!(
                "{name} is not deterministic: a redacted value in {path} differs between run 1 and run {run}"
            ));
        }
    }
}
