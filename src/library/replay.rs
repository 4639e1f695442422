//! A cassette and its settings, before it is served.

use std::{path::PathBuf, str::FromStr, sync::Arc};

use anyhow::{anyhow, ensure};
use mcpreel_harness::{Caller, Pace, Settings, stubs};

use super::{Error, Server, Stub};

/// A cassette, and how to play it.
///
/// Each method means the same as the flag of `mcpreel replay` with its name, and those that take text may
/// be repeated. A mistake in that text is reported by [`start`](Self::start). `mcpreel.yaml` is not read.
#[derive(Clone, Debug)]
#[must_use = "nothing is served until `start` is called"]
pub struct Replay {
    cassette: Option<PathBuf>,
    stubs: Vec<Stub>,
    read_only: Vec<String>,
    faults: Vec<String>,
    seed: u64,
    ignore: Vec<String>,
    bind: Vec<String>,
    vars: Vec<String>,
    reuse: bool,
    strict: bool,
    pace: Option<f64>,
}

impl Replay {
    /// Under `cargo test`, a relative path starts at the package's folder.
    pub fn new(cassette: impl Into<PathBuf>) -> Self {
        Self { cassette: Some(cassette.into()), ..Self::without_cassette() }
    }

    /// A server that has only stubs. It lists their tools, and nothing checks them.
    pub fn without_cassette() -> Self {
        Self {
            cassette: None,
            stubs: Vec::new(),
            read_only: Vec::new(),
            faults: Vec::new(),
            seed: 0,
            ignore: Vec::new(),
            bind: Vec::new(),
            vars: Vec::new(),
            reuse: false,
            strict: false,
            pace: None,
        }
    }

    /// Injects a fault, such as `delay=2s,tool=search` or `exit,first=2`. One that never fires fails the verdict.
    pub fn fault(mut self, fault: impl Into<String>) -> Self {
        self.faults.push(fault.into());
        self
    }

    /// Adds a stub. The first that fits a request wins, ahead of any recording. One that is never used fails the verdict.
    pub fn stub(mut self, stub: Stub) -> Self {
        self.stubs.push(stub);
        self
    }

    /// Takes the tools with this name for read-only, so that their answers may repeat. `*` and `?` are wildcards.
    pub fn read_only(mut self, glob: impl Into<String>) -> Self {
        self.read_only.push(glob.into());
        self
    }

    /// Sets the seed for faults with `p=` and for ranges of delay. It is 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Leaves what a JSONPath selects, such as `$.params.arguments.timestamp`, out of matching.
    pub fn ignore(mut self, path: impl Into<String>) -> Self {
        self.ignore.push(path.into());
        self
    }

    /// Lets what a JSONPath selects, such as a fresh UUID, take any value, and echoes that in answers.
    pub fn bind(mut self, path: impl Into<String>) -> Self {
        self.bind.push(path.into());
        self
    }

    /// Gives this run's value of a variable that was recorded with `--var`, or of a secret.
    pub fn var(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.vars.push(format!("{name}={}", value.as_ref()));
        self
    }

    /// Lets any answer repeat, and not only those that are safe to.
    pub fn reuse(self) -> Self {
        Self { reuse: true, ..self }
    }

    /// Also fails the verdict on repeats, synthesised answers, unused recordings and answers out of order.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Takes as long as the recording did, times `factor`. By default answers come at once.
    pub fn pace(self, factor: f64) -> Self {
        Self { pace: Some(factor), ..self }
    }

    /// Reads the cassette and the settings.
    pub fn start(self) -> Result<Server, Error> {
        self.assemble().map_err(Error)
    }

    fn assemble(self) -> anyhow::Result<Server> {
        let Self { cassette, stubs, read_only, faults, seed, ignore, bind, vars, reuse, strict, pace } = self;
        ensure!(
            pace.is_none_or(|pace| pace.is_finite() && pace >= 0.0),
            "the pace must be a factor from 0 up"
        );
        let stubs = stubs.into_iter().zip(1..).map(|(stub, number)| {
            Ok(Arc::new(mcpreel_replay::Stub::new(stub.written()?, &format!("stub {number}"))?))
        });
        let settings = Settings {
            stubs: stubs.collect::<anyhow::Result<_>>()?,
            read_only,
            fault: parse(&faults)?,
            seed: Some(seed),
            ignore: parse(&ignore)?,
            bind: parse(&bind)?,
            var: parse(&vars)?,
            reuse: Some(reuse),
            strict: Some(strict),
            pace: pace.map(Pace),
            ..Settings::default()
        };
        let name = cassette
            .as_ref()
            .map_or("server".into(), |path| path.file_stem().unwrap_or_default().to_string_lossy());
        // Here, since the server leaves out the faults that name another.
        for fault in &settings.fault {
            fault.check_server(&name)?;
        }
        let server = match &cassette {
            Some(cassette) => {
                mcpreel_harness::Server::open(&name, cassette, false, settings, Caller::Library)?
            }
            None => mcpreel_harness::Server::stubbed(&name, settings, Caller::Library)?,
        };
        for note in stubs::refuse_any(&stubs::check_before(&[&server]))? {
            mcpreel_proxy::tell(note);
        }
        Ok(Server::new(server.pipeline(Err(anyhow!("there is no live server")).into())?, server))
    }
}

fn parse<T: FromStr<Err: std::fmt::Display>>(texts: &[String]) -> anyhow::Result<Vec<T>> {
    texts.iter().map(|text| text.parse().map_err(|error| anyhow!("{error}"))).collect()
}
