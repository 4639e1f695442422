//! Runs a whole test command with every configured server recorded or replayed.
//!
//! A [`Suite`] is a configuration, settings and a test command. Each run of it makes a temporary
//! `folder` of stand-ins. A `stand_in` that the tests start asks the run's `desk`, over the `channel`,
//! whether it is a server, and if so carries out an `assignment` in its own process. Servers at a URL
//! are served by the run itself. What the processes did is read back into a [`Report`].

mod assignment;
mod channel;
mod desk;
mod folder;
mod identify;
mod member;
mod remote;
mod report;
mod run;
mod stand_in;
mod supervise;
pub(crate) mod sweep;

use std::ffi::OsString;

use anyhow::{Context, bail};
use mcpreel_cassettes::{Redaction, text::printable};

use report::Report;
pub(crate) use stand_in::stand_in;
pub(crate) use supervise::in_foreground;

use crate::{
    clients::{Config, Configured},
    settings::Settings,
};

pub(crate) struct Suite {
    config: Config,
    /// From `mcpreel.yaml`.
    file: Settings,
    flags: Settings,
    tests: Vec<OsString>,
}

impl Suite {
    pub(crate) fn new(file: Settings, flags: Settings, tests: Vec<OsString>) -> anyhow::Result<Self> {
        let config = file.resolve(None, &flags).config;
        let config =
            config.context("say which servers there are, with --config FILE or `config` in mcpreel.yaml")?;
        let suite = Self { config: Config::read(&config)?, file, flags, tests };
        suite.config.check_cassette_names()?;
        for name in suite.file.servers.keys().filter(|name| !suite.config.has_disabled(name)) {
            suite.config.server(name).context("the settings name a server that is not configured")?;
        }
        suite.check_faults()?;
        Ok(suite)
    }

    /// What holds for the run as a whole, or for one server.
    pub(crate) fn settings(&self, server: Option<&str>) -> Settings {
        self.file.resolve(server, &self.flags)
    }

    /// The rules of all servers together, for text that belongs to no one of them.
    fn redaction(&self) -> Redaction {
        let mut all = self.settings(None).redaction();
        for own in self.file.servers.values() {
            all.redact.extend(own.redact.clone());
            all.keep.extend(own.keep.clone());
            all.vars.extend(own.var.clone());
        }
        all.settings.extend(self.config.servers.iter().flat_map(Configured::settings));
        all
    }

    /// Refuses a fault that could never fire.
    fn check_faults(&self) -> anyhow::Result<()> {
        let of_servers =
            self.config.servers.iter().flat_map(|server| self.settings(Some(&server.name)).fault);
        for fault in of_servers {
            let has_it = |name: &str| fault.is_for(name) && self.settings(Some(name)).fault.contains(&fault);
            let targets: Vec<_> = self.config.servers.iter().filter(|server| has_it(&server.name)).collect();
            let spec = fault.to_string();
            if targets.is_empty() {
                bail!("the fault `{}` selects no server of {}", printable(&spec), self.config.path.display());
            }
            if fault.needs_http() && !targets.iter().any(|server| server.launch.is_http()) {
                bail!(
                    "the fault `{}` needs a server on HTTP; over stdio or WebSocket use error=CODE",
                    printable(&spec)
                );
            }
        }
        Ok(())
    }
}
